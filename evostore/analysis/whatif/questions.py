"""The ways to set the mutation rate that a user can ask about, checked as they are put."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evostore.errors import QueryError, users_traceback

Array = NDArray[Any]
Rates = Callable[[Array, int], Array]
Schedule = str | Callable[..., float] | Mapping[float, float]
Ask = Callable[[str, Any], pl.DataFrame]  # answers a query with parameters
EXPRESSION = """
    SELECT (\n{}\n)::DOUBLE
    FROM (SELECT unnest($1::DOUBLE[]) AS f, f AS fitness, $2::BIGINT AS n)"""


@dataclass(frozen=True)
class Question:
    """`rates(fitness, n)` gives a rate for each fitness. With `shares(n)`, each child draws one."""

    label: str
    rates: Rates | None  # None asks for the best
    shares: Callable[[int], Array] | None = None
    c: float | None = None
    highest_c: float = 0


BEST = Question("best rate at each fitness", None)


def static(c: float) -> Question:
    c = _positive("c", c)
    return Question(f"c = {c:g}", lambda f, n: np.full(len(f), c / n), c=c, highest_c=c)


def mixture(weights: Mapping[float, float]) -> Question:
    if not isinstance(weights, Mapping) or not weights:
        raise QueryError(f"A mix maps each c to its weight, as {{1: 3, 4: 1}}, not {weights!r}.")
    pairs = [(_positive("c", c), _positive("A weight", weight)) for c, weight in weights.items()]
    cs, shares = np.array(pairs).T
    label = "mix " + ",".join(f"{c:g}:{weight:g}" for c, weight in pairs)
    return Question(label, lambda _, n: cs / n, lambda n: shares / shares.max(), None, cs.max())


def heavy_tailed(beta: float) -> Question:
    def cs(n: int) -> Array:
        return np.arange(1.0, max(n // 2, 1) + 1)

    beta = _positive("beta", beta)
    return Question(f"heavy-tailed {beta:g}", lambda _, n: cs(n) / n, lambda n: cs(n) ** -beta)


def scheduled(schedule: Schedule, ask: Ask) -> Question:
    if isinstance(schedule, str):
        label, rates = schedule, _of_expression(schedule, ask)
    elif isinstance(schedule, Mapping) and schedule:
        rates = _of_steps(schedule)
        label = f"in {len(schedule)} steps"
    elif callable(schedule):
        label, rates = getattr(schedule, "__name__", "function"), _of_function(schedule)
    else:
        raise QueryError(
            "A schedule is an SQL expression of f and n, a function of the fitness, or a dict "
            f"from fitness to rate, not {schedule!r:.100}."
        )

    def checked(fitness: Array, n: int) -> Array:
        found = rates(fitness, n)
        for i in np.flatnonzero(~((found > 0) & (found <= 1)))[:1]:
            raise QueryError(
                f"The schedule {label} gives {found[i]:g} at fitness {fitness[i]:.10g}. It must "
                "give the chance that each bit flips, above 0 and at most 1, such as 2 / n."
            )
        return found

    return Question(f"schedule {label}", checked)


def several(given: Any) -> list[Any]:
    """One item, a collection of them, or None."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return [] if given is None else list(given) if is_many else [given]


def _of_expression(text: str, ask: Ask) -> Rates:
    def rates(fitness: Array, n: int) -> Array:
        try:
            found = ask(EXPRESSION.format(text), [fitness, n]).to_series().to_numpy()
            if len(found) != len(fitness):
                raise QueryError("It does not give one number for each fitness.")
        except QueryError as error:
            cause = str(error).partition("\n")[0]
            raise QueryError(f"A schedule is SQL over f and n, as 1 / (f + 1). {cause}") from None
        return found

    rates(np.zeros(0), 1)  # A typo should not have to wait until the log is read.
    return rates


def _of_function(function: Callable[..., float]) -> Rates:
    def rates(fitness: Array, n: int) -> Array:
        levels = [int(f) if f.is_integer() else f for f in fitness.tolist()]  # fit to index a list
        try:
            keywords = {"n": n} if "n" in inspect.signature(function).parameters else {}
            return np.array([float(function(f, **keywords)) for f in levels])
        except Exception as error:
            cause = users_traceback(error)
            raise QueryError(
                f"The schedule, f(fitness) or f(fitness, n), failed.\n{cause}"
            ) from None

    return rates


def _of_steps(steps: Mapping[float, float]) -> Rates:
    """Each rate holds from its fitness up to the next one, and the lowest also below."""
    for key in steps:
        if not isinstance(key, Real) or key != key:
            raise QueryError(f"A schedule's keys are fitness values, not {key!r}.")
    starts, values = np.array([(f, _positive("A rate", steps[f])) for f in sorted(steps)]).T
    return lambda fitness, _: values[np.searchsorted(starts[1:], fitness, side="right")]


def _positive(what: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise QueryError(f"{what} must be a number above 0, not {value!r}.")
    return float(value)
