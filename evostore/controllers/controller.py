"""The shape of a controller: `rule(seen, params, state, rng, **settings)` returns its reason."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.random import Generator

from evostore.errors import SpecError
from evostore.events.rows import NONE, record
from evostore.jit import Array, F, Record, helper
from evostore.parts import Part, Settings, numbers, spread
from evostore.pointers import Callback, pointer

# What a controller sees of the last generation. It is logged as the evidence of each change.
# A minimised fitness is negated, so that higher is better and one rule serves both directions.
SEEN = record(
    n="i8",
    generation="i8",
    evaluations="i8",
    before="f8",  # the best fitness in the population that bred
    after="f8",  # the best fitness among its offspring
    fitness="f8",  # the best fitness in the population now
    trend="i8",  # 1 if `after` is better, 0 if equal, -1 if worse
    offspring="i8",
    successes="i8",  # offspring at least as good as `before`
    child="i8",  # with `per_child`: which child of the new generation comes next, from 0
    best_rate="f8",  # with `per_child`: the mutation rate that made the best of the offspring
)

# What a controller may set. Each engine has some of these.
PARAMS = record(
    mutation_rate="f8",  # the chance that each bit flips
    crossover_rate="f8",  # the chance that a pair is crossed
    population_size="f8",
    offspring="f8",  # children in a generation, rounded with halves up
    elitism="f8",  # if not 0, a best that is lost returns in place of a worst member
    takeover="f8",  # if not 0, a gain turns the population into this many copies of the best
)
STATE_SIZE = 16
RULE = types.int64(
    numba.from_dtype(SEEN),
    numba.from_dtype(PARAMS),
    types.float64[::1],
    numba.typeof(np.random.default_rng(0)),
    types.float64[::1],
)

Seen = Record
Params = Record
State = Array  # numbers that the controller keeps between calls, 0 at first


@dataclass(frozen=True)
class Traits:
    """The options of `@controller`."""

    reasons: type[IntEnum] | None = None
    sets: tuple[str, ...] = ("mutation_rate",)  # the parameters that an engine must have
    start: Callable[..., None] | None = None  # `start(n, params, state, **settings)`
    per_child: bool = False  # asked for the mutation rate of each child, not once a generation
    lasts: str | None = None  # a setting that defaults to the generations that the budget allows


class Rule(NamedTuple):
    """A controller as one run calls it."""

    decide: Any
    settings: Array
    reasons: Array  # the text id of each number that `decide` may return
    callback: Callback | None = None  # kept alive here


class Desk(NamedTuple):
    """The memory that a run shares with its controller."""

    seen: Array
    params: Array
    state: Array
    rng: Generator
    name: Callable[[str], int]  # gives the id of a text


class Controller(Part):
    kind = "controller"

    def __init__(self, function: Callable[..., Any], traits: Traits) -> None:
        super().__init__(function)
        self.traits = traits

    def __reduce__(self) -> Any:
        return _named, (self.name,)

    def idle(self, settings: Settings) -> bool:
        return self.name == "static" and self.code is None and not self.changed(settings)

    def start(self, n: int, params: Params, state: State, settings: Settings) -> None:
        assert self.traits.start
        self.traits.start(n, params, state, **settings)

    def prepare(self, settings: Settings) -> None:
        """Raises SpecError if the rule cannot be compiled."""

    def rule(self, settings: Settings, desk: Desk) -> Rule:
        return Rule(self._decide, numbers(settings), self._reasons(desk))

    def _reasons(self, desk: Desk) -> Array:
        known = list(self.traits.reasons or ())
        ids = np.full(max(known, default=0) + 1, NONE)
        for reason in known:
            ids[reason] = desk.name(reason.name.lower())
        return ids

    @cached_property
    def _decide(self) -> Any:
        rule, count = helper(self.function), len(self.defaults)

        def decide(seen: Seen, params: Params, state: State, rng: Any, settings: Array) -> Any:
            return rule(seen, params, state, rng, *spread(settings, count)).value

        return pointer(decide, RULE, f"controller.{self.function.__name__}")


CONTROLLERS: dict[str, Controller] = {}


def _named(name: str) -> Controller:
    return CONTROLLERS[name]


def controller(reasons: type[IntEnum] | None = None, **traits: Any) -> Callable[[F], F]:
    """Declares a rule's reasons and other Traits. One of evostore's own is also registered."""
    if not (reasons is None or isinstance(reasons, type)):
        raise SpecError("Write @controller(), with the brackets. Its first option is an IntEnum.")

    def declare(function: F) -> F:
        vars(function)["traits"] = declared = Traits(reasons, **traits)
        # Only ours: a user's function of the same name must not pass for a built-in one.
        if (function.__module__ or "").startswith("evostore."):
            part = Controller(function, declared)
            CONTROLLERS[part.name] = part
        return function

    return declare
