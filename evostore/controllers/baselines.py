"""Baselines that decide once a generation."""

from enum import IntEnum
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le
from numpy.random import Generator

from evostore.controllers.controller import Params, Seen, State, controller
from evostore.errors import SpecError
from evostore.jit import helper


class Static(IntEnum):
    STATIC = 0


class Clock(IntEnum):
    SCHEDULED = 0


class Outcome(IntEnum):
    SUCCESS = 0
    FAILURE = 1


def _at_c_over_n(n: int, params: Params, state: State, c: float, rate: float | None) -> None:
    if rate is not None and c != 1:
        raise SpecError("static takes c or rate, not both.")
    if c > n:
        raise SpecError(f"static c = {c:g} gives a rate above 1 at n = {n}. Keep c at most n.")
    params.mutation_rate = c / n if rate is None else rate


@controller(reasons=Static, start=_at_c_over_n)
def static(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    c: Annotated[float, Ge(0)] = 1.0,
    rate: Annotated[float, Ge(0), Le(1)] | None = None,
) -> Static:
    """Keeps the mutation rate at c/n, or at `rate`."""
    return Static.STATIC


@controller(reasons=Outcome)
def success_rule(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    factor: Annotated[float, Gt(1)] = 1.1,
    s: Annotated[float, Gt(0)] = 4.0,
) -> Outcome:
    """Holds the success rate near 1/(s + 1) (Doerr, Doerr and Lengler)."""
    if seen.trend >= 0:  # A tie is a success: counting only gains drives the rate to its floor.
        params.mutation_rate = min(params.mutation_rate * factor**s, 0.5)
        return Outcome.SUCCESS
    params.mutation_rate = max(params.mutation_rate / factor, 1 / seen.n**2)
    return Outcome.FAILURE


def _at_one_half(n: int, params: Params, state: State, **_: Any) -> None:
    params.mutation_rate = 0.5


@controller(reasons=Clock, start=_at_one_half, lasts="generations")
def schedule(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    generations: Annotated[int, Ge(2), Le(2**63 - 1)] | None = None,
) -> Clock:
    """Lowers the rate from 1/2 to 1/n over so many generations (Baeck and Schuetz)."""
    progress = min(seen.generation / (generations - 1), 1.0)  # type: ignore[operator]
    params.mutation_rate = 1 / (2 + (seen.n - 2) * progress)
    return Clock.SCHEDULED


def _with_one_child(n: int, params: Params, state: State, **_: Any) -> None:
    params.offspring = 1


@helper
def _adjust(seen: Seen, params: Params, factor: float, s: float, most: float) -> Outcome:
    if seen.trend > 0:
        params.offspring = max(params.offspring / factor, 1.0)
        return Outcome.SUCCESS
    params.offspring = min(params.offspring * factor ** (1 / s), most)
    return Outcome.FAILURE


@controller(reasons=Outcome, sets=("offspring",), start=_with_one_child)
def self_adjusting(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    factor: Annotated[float, Gt(1)] = 1.5,
    s: Annotated[float, Gt(0)] = 4.0,
) -> Outcome:
    """Fewer offspring after a gain, else more, up to n: for the (1+(lambda,lambda)) GA."""
    return _adjust(seen, params, factor, s, seen.n)


@controller(reasons=Outcome, sets=("offspring",), start=_with_one_child)
def self_adjusting_comma(
    seen: Seen,
    params: Params,
    state: State,
    rng: Generator,
    factor: Annotated[float, Gt(1)] = 1.5,
    s: Annotated[float, Gt(0)] = 1.0,
    max_offspring: Annotated[int, Ge(1), Le(1_000_000)] = 10_000,
) -> Outcome:
    """The same rule, paced for the (1,lambda) EA (Hevia Fajardo and Sudholt)."""
    return _adjust(seen, params, factor, s, max_offspring)
