"""Cerf's critical control: bisect for the highest mutation rate that does not lose the best."""

import math
from enum import IntEnum
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le
from numpy.random import Generator

from evostore.controllers.controller import Params, Seen, State, controller
from evostore.jit import helper

LOW, HIGH, HALVINGS, TIES = range(4)  # places in the state
CONVERGED = 10  # halvings, which leave 0.1% of the interval

Ratio = Annotated[float, Gt(1)]
Patience = Annotated[int, Ge(1)]


class Why(IntEnum):
    IMPROVED = 0
    TIED = 1
    WORSENED = 2
    CONVERGED = 3


@helper
def _reset(n: int, params: Params, state: State, fitness_ratio: float) -> None:
    state[LOW], state[HIGH] = 0.0, min(0.5, math.log(fitness_ratio) / n)
    state[HALVINGS] = state[TIES] = 0
    params.mutation_rate = state[HIGH] / 2


@helper
def _halve(params: Params, state: State, bound: int) -> None:
    state[bound] = params.mutation_rate
    state[HALVINGS] += 1
    state[TIES] = 0
    params.mutation_rate = (state[LOW] + state[HIGH]) / 2


@helper
def _bisect(
    seen: Seen, params: Params, state: State, fitness_ratio: float, patience: int, reopen: bool
) -> Why:
    if seen.trend > 0:
        _reset(seen.n, params, state, fitness_ratio)
        return Why.IMPROVED
    if reopen and state[HALVINGS] >= CONVERGED:
        _reset(seen.n, params, state, fitness_ratio)
        return Why.CONVERGED
    if seen.trend < 0:
        _halve(params, state, HIGH)
        return Why.WORSENED
    state[TIES] += 1
    if state[TIES] >= patience:
        _halve(params, state, LOW)
    return Why.TIED


def _start(n: int, params: Params, state: State, fitness_ratio: float, **_: Any) -> None:
    _reset(n, params, state, fitness_ratio)


def _start_elitist(n: int, params: Params, state: State, **settings: Any) -> None:
    _start(n, params, state, **settings)
    params.elitism = 1


def _start_small(n: int, params: Params, state: State, **settings: Any) -> None:
    # Cerf's listing skips the elitist step when the population grows, and so loses the best.
    _start_elitist(n, params, state, **settings)
    params.population_size = params.takeover = 2


@controller(reasons=Why, start=_start)
def cerf(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    fitness_ratio: Ratio = 16.0,
    patience: Patience = 1,
    reopen: bool = False,
) -> Why:
    """Raises the rate on a tie, lowers it on a loss, and starts afresh on a gain (Cerf)."""
    return _bisect(seen, params, state, fitness_ratio, patience, reopen)


@controller(reasons=Why, sets=("mutation_rate", "elitism"), start=_start_elitist)
def cerf_elitist(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    fitness_ratio: Ratio = 16.0,
    patience: Patience = 1,
    reopen: bool = False,
) -> Why:
    """As cerf, and a best that is lost is restored."""
    return _bisect(seen, params, state, fitness_ratio, patience, reopen)


@controller(
    reasons=Why,
    sets=("mutation_rate", "population_size", "elitism", "takeover"),
    start=_start_small,
)
def cerf_population(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    fitness_ratio: Ratio = 16.0,
    patience: Patience = 1,
    max_population_size: Annotated[int, Ge(2), Le(1_000_000)] = 1024,
) -> Why:
    """As cerf-elitist, from two copies of the best, with two more whenever the rate has settled."""
    why = _bisect(seen, params, state, fitness_ratio, patience, True)
    if why == Why.IMPROVED:
        params.population_size = 2
    elif why == Why.CONVERGED:
        params.population_size = min(params.population_size + 2, max_population_size)
    return why
