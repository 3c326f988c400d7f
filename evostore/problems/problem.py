"""The shape of a problem: `fitness(x, n, **settings)`, on packed bits or on an array of digits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numba import objmode, types

from evostore.events.bits import pack
from evostore.jit import Array, F, helper
from evostore.parts import Part, Settings, numbers, spread
from evostore.pointers import Callback, call_back, pointer

GENOME, DATA = types.int64[::1], types.float64[::1]
FITNESS = types.float64(GENOME, types.int64, DATA)
ORDER = types.int64(GENOME, GENOME, DATA)


@dataclass(frozen=True)
class Facts:
    """What is known of a problem before a run."""

    n: int | None
    maximize: bool
    optimum: float | None = None
    instance: int | None = None
    function_id: int | None = None
    scale: str | None = None


@dataclass(frozen=True)
class Objective:
    """A problem as one run calls it."""

    fitness: Any
    data: Array  # the run's own copy, so a problem may keep scratch space in it
    order: Any = None
    optimal: Array | None = None  # where there is an `order`: an optimal genome
    callback: Callback | None = None  # kept alive here

    @classmethod
    def in_python(cls, function: Callable[[Array, int], float]) -> "Objective":
        """`function(x, n)` must not keep x, which the engine goes on to change."""
        callback = Callback(function)
        return cls(_python_pointer(), callback.handle, callback=callback)

    def evaluate_genome(self, x: Array, n: int) -> float:
        """Calls the problem from Python."""
        if self.callback:
            return float(self.callback.function(x, n))
        return float(self.fitness(x, n, self.data))


def all_ones(n: int, data: Array) -> Array:
    return np.ones(n, bool)


@dataclass(frozen=True)
class Traits:
    """The options of `@problem`."""

    maximize: bool = True
    # The best fitness, None if it is unknown, or a function of (n, data) that gives optimal bits.
    optimum: float | Callable[[int, Array], Array] | None = all_ones
    # The default n, or a function of the settings that gives it or None.
    n: int | Callable[..., int | None] | None = None
    genome: str = "bits"  # or "sequence": hex digits, of any length
    # `check(n, **settings)` raises SpecError.
    check: Callable[..., None] | None = None
    # For settings that are not numbers: `prepare(n, **settings)` declares them and makes an array
    # of 8-byte items. The problem is then `fitness(x, n, data)`, with that array seen as float64.
    prepare: Callable[..., Array] | None = None
    # `order(x, y, data)` is the exact sign of f(x) - f(y), asked when their doubles are equal.
    order: Callable[..., int] | None = None
    # `logs(**settings)` gives further entries for the run's settings, which replay will need.
    logs: Callable[..., Settings] | None = None
    python: bool = False  # the function cannot be compiled


class Problem(Part):
    kind = "problem"
    true_fitness: "Problem | None" = None  # decides `improved` and `hit` for a noisy problem

    def __init__(self, function: Callable[..., float], traits: Traits) -> None:
        super().__init__(function, traits.prepare)
        self.traits, self.python = traits, traits.python
        self.genomes: tuple[str, ...] = (traits.genome,)
        self._prepared: tuple[Any, Array] = None, np.empty(0)

    def __reduce__(self) -> Any:
        return _named, (self.name,)

    def default_n(self, settings: Settings) -> int | None:
        return self.traits.n(**settings) if callable(self.traits.n) else self.traits.n

    def facts(self, n: int | None, settings: Settings) -> Facts:
        """Raises SpecError if the settings do not fit."""
        traits, optimum = self.traits, self.traits.optimum
        if traits.check:
            traits.check(n, **settings)
        data = self._data(n, settings)
        if callable(optimum):
            assert n
            arguments = (data,) if traits.prepare else settings.values()
            optimum = float(self.function(_packed(optimum(n, data)), n, *arguments))
        return Facts(n, traits.maximize, optimum)

    def logged(self, settings: Settings) -> Settings:
        return self.traits.logs(**settings) if self.traits.logs else {}

    def for_run(self, settings: Settings, rng: np.random.Generator) -> Settings:
        """The settings for `objective`, with whatever comes from the run's seed."""
        return settings

    def objective(self, n: int | None, settings: Settings, genome: str) -> Objective:
        if self.python:
            return Objective.in_python(lambda x, n: self.function(x, n, **settings))
        data = self._data(n, settings)
        if self.traits.order is None:
            return Objective(self._fitness, data)
        assert n and callable(self.traits.optimum)
        return Objective(self._fitness, data, self._order, _packed(self.traits.optimum(n, data)))

    def _data(self, n: int | None, settings: Settings) -> Array:
        if self.traits.prepare is None:
            return numbers(settings)
        made_for, data = self._prepared  # Runs that differ only in seed follow one another.
        if made_for != (n, settings):
            data = self.traits.prepare(n, **settings).view(np.float64)
            self._prepared = (n, dict(settings)), data
        return data.copy()

    @cached_property
    def _fitness(self) -> Any:
        fitness, count = helper(self.function), len(self.defaults)

        def with_settings(x: Array, n: int, data: Array) -> Any:
            return fitness(x, n, *spread(data, count))

        def with_data(x: Array, n: int, data: Array) -> Any:
            return fitness(x, n, data)

        adapter = with_data if self.traits.prepare else with_settings
        return pointer(adapter, FITNESS, f"problem.{self.function.__name__}")

    @cached_property
    def _order(self) -> Any:
        order = self.traits.order
        assert order
        return pointer(lambda x, y, data: order(x, y, data), ORDER, f"order.{order.__name__}")


def _packed(bits: Array) -> Array:
    return np.frombuffer(pack(bits), np.int64).copy()


@cache
def no_order() -> Any:
    return pointer(lambda x, y, data: 0, ORDER, "order.none")


@cache
def _python_pointer() -> Any:
    def evaluate(x: Array, n: int, data: Array) -> Any:
        handle = data.view(np.int64)[0]
        with objmode(fitness="float64"):
            fitness = call_back(handle, x, n)
        return fitness

    return pointer(evaluate, FITNESS, "problem.python")


PROBLEMS: dict[str, Problem] = {}


def _named(name: str) -> Problem:
    return PROBLEMS[name]


def problem(**traits: Any) -> Callable[[F], F]:
    """Registers a problem. By default it is maximised, with its optimum at all ones: see Traits."""

    def register(function: F) -> F:
        part = Problem(function, Traits(**traits))
        PROBLEMS[part.name] = part
        return function

    return register
