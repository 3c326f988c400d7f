"""Baselines that give each child a mutation rate of its own."""

import math
from enum import IntEnum
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, Lt
from numpy.random import Generator

from evostore.controllers.controller import Params, Seen, State, controller
from evostore.errors import RunError, SpecError

CENTRE = 0  # the place in the state of the value around which the rates are spread


class Draw(IntEnum):
    DRAWN = 0


class Level(IntEnum):
    FITNESS = 0


class Half(IntEnum):
    LOW_WON = 0
    HIGH_WON = 1
    RANDOM = 2
    FIRST_HALF = 3
    SECOND_HALF = 4


def _start_two_rate(n: int, params: Params, state: State) -> None:
    if n < 8 or params.offspring % 2:
        raise SpecError("two-rate needs an even number of offspring, and n of 8 or more.")
    state[CENTRE], params.mutation_rate = 2, 1 / n


@controller(
    reasons=Half, sets=("mutation_rate", "offspring"), start=_start_two_rate, per_child=True
)
def two_rate(seen: Seen, params: Params, state: State, rng: Generator) -> Half:
    """Tries r/2n and 2r/n, and moves r towards the winner (Doerr, Giessen, Witt and Yang)."""
    why, r = Half.FIRST_HALF, state[CENTRE]
    if seen.child == 0 and seen.generation > 0:
        up = seen.best_rate > r / seen.n
        why = Half.HIGH_WON if up else Half.LOW_WON
        if rng.random() < 0.5:
            up, why = rng.random() < 0.5, Half.RANDOM
        state[CENTRE] = r = min(max(2 * r if up else r / 2, 2), seen.n / 4)
    if seen.child < params.offspring / 2:
        params.mutation_rate = r / (2 * seen.n)
        return why
    params.mutation_rate = 2 * r / seen.n
    return Half.SECOND_HALF


@controller(reasons=Draw, per_child=True)
def heavy_tailed(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    beta: Annotated[float, Ge(1.01), Le(100)] = 1.5,
) -> Draw:
    """Draws a/n, with a power law on a up to n/2 (Doerr, Le, Makhmara and Nguyen)."""
    a = rng.zipf(beta)
    while a > max(seen.n // 2, 1):
        a = rng.zipf(beta)
    params.mutation_rate = a / seen.n
    return Draw.DRAWN


def _start_log_normal(n: int, params: Params, state: State, first_rate: float, **_: Any) -> None:
    state[CENTRE] = params.mutation_rate = first_rate


@controller(reasons=Draw, start=_start_log_normal, per_child=True)
def log_normal(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    first_rate: Annotated[float, Gt(0), Lt(1)] = 0.2,
    learning_rate: Annotated[float, Ge(0), Le(10)] = 0.22,
) -> Draw:
    """Varies the rate that made the last best child, even a rejected one (Baeck and Schuetz)."""
    if seen.child == 0 and seen.generation > 0:
        state[CENTRE] = seen.best_rate
    odds = (1 - state[CENTRE]) / state[CENTRE] * math.exp(rng.normal(0.0, learning_rate))
    params.mutation_rate = min(max(1 / (1 + odds), 1 / seen.n), 0.5)
    return Draw.DRAWN


# Per child, as only then is a controller asked before generation 1.
@controller(reasons=Level, per_child=True)
def fitness_dependent(seen: Seen, params: Params, state: State, rng: Generator) -> Level:
    """Sets 1/(f + 1), the best rate on LeadingOnes (Boettcher, Doerr and Neumann)."""
    if seen.fitness < 0:
        raise RunError("fitness-dependent needs a maximised fitness that is not negative.")
    params.mutation_rate = 1 / (seen.fitness + 1)
    return Level.FITNESS
