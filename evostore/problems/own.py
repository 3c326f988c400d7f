"""The user's own fitness function: `fitness(x, **settings)`, in plain Python or numba."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from evostore.data_files import DataFile
from evostore.errors import RunError, SpecError
from evostore.events.bits import unpack
from evostore.jit import Array, routine
from evostore.own import Own
from evostore.parts import Settings
from evostore.pointers import pointer
from evostore.problems.problem import FITNESS, Facts, Objective, Problem, Traits


class OwnProblem(Own, Problem):
    given = ("x",)
    true_fitness: "OwnProblem | None" = None

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.genomes = "bits", "sequence"
        self.types |= {"maximize": bool, "optimum": float | None}
        self.defaults = {"maximize": True, "optimum": None} | self.defaults
        self.types.pop("n", None)  # A function may ask for n, which is never a setting.
        self.types.pop("rng", None)  # Nor is the generator, which only Python can hand over.
        self.python |= "rng" in self.arguments
        self.traits = Traits(n=self.defaults.pop("n", None))

    def __reduce__(self) -> Any:
        constructor, arguments, state = super().__reduce__()
        return constructor, arguments, state | {"true_fitness": self.true_fitness}

    @property
    def may_be_noisy(self) -> bool:
        return "rng" in self.arguments or bool(self.snapshot.random_sources)

    def set_true_fitness(self, function: Callable[..., Any]) -> None:
        """`function` takes those settings of this problem that it names."""
        self.true_fitness = true_fitness = type(self)(function)
        if "rng" in true_fitness.arguments:
            raise SpecError(
                f"true_fitness must be deterministic, but {true_fitness.name} takes rng. "
                "Remove that argument."
            )
        available = {"n", *self.arguments, *self.types}
        for name, argument in true_fitness.arguments.items():
            if argument.default is argument.empty and name not in available:
                raise SpecError(
                    f"The true_fitness {true_fitness.name} takes {name}, which is not a setting "
                    f"of {self.name}. Give {name} a default, or add it to {self.name}."
                )
        self._extend_code("true_fitness", true_fitness.code)

    def add_files(self, files: tuple[DataFile, ...]) -> None:
        super().add_files(files)
        if self.true_fitness:
            self.true_fitness.add_files(files)

    def build_true_objective(self, n: int | None, settings: Settings, genome: str) -> Objective:
        assert self.true_fitness
        # A default that is not a plain number or string is not among the stored settings.
        defaults = {name: argument.default for name, argument in self.arguments.items()}
        return self.true_fitness.objective(n, defaults | dict(settings), genome)

    def for_run(self, settings: Settings, rng: np.random.Generator) -> Settings:
        return {**settings, "rng": rng.spawn(1)[0]} if "rng" in self.arguments else settings

    def facts(self, n: int | None, settings: Settings) -> Facts:
        return Facts(n, settings["maximize"], settings["optimum"])

    def shown(self, settings: Settings) -> dict[str, Any]:
        """The optimum only says where to stop. It does not make another problem."""
        shown = super().shown(settings)
        return {name: x for name, x in shown.items() if name in self.arguments or name != "optimum"}

    def objective(self, n: int | None, settings: Settings, genome: str) -> Objective:
        keywords, function = self.keywords({**settings, "n": n}), self.function
        decode = _bits if genome == "bits" else _digits
        if not self.python:
            built = self.compiled(keywords, lambda f, rest: _compile(f, rest, genome), genome)
            return Objective(built, np.empty(0))
        return Objective.in_python(lambda x, n: number(function(decode(x, n), **keywords)))


def _bits(x: Array, n: int) -> Array:
    bits = unpack(x, n)
    bits.setflags(write=False)
    return bits


def _digits(x: Array, n: int) -> Array:
    digits = x.copy()
    digits.setflags(write=False)
    return digits


def number(fitness: Any) -> float:
    if isinstance(fitness, float):
        return fitness
    if isinstance(fitness, np.ndarray | np.generic) and fitness.ndim == 0:
        fitness = fitness.item()
    if isinstance(fitness, int | Integral) and float(fitness) != fitness:
        raise RunError(INEXACT)
    if not isinstance(fitness, int | Real):
        raise RunError(f"The fitness function returned {fitness!r:.100}, which is not one number.")
    return float(fitness)


INEXACT = (
    "The fitness function returned an integer that a double cannot hold, so selection could miss "
    "a difference. Return float(...) to accept the rounding, or use the exact problem linear."
)


@routine
def compiled_number(fitness: float) -> float:
    if isinstance(fitness, int) and int(float(fitness)) != fitness:
        raise RunError(INEXACT)
    return fitness


def _compile(function: Any, constants: tuple[Any, ...], genome: str) -> Any:
    decode = _compiled_bits if genome == "bits" else _compiled_digits

    def evaluate(x: Array, n: int, data: Array) -> Any:
        return compiled_number(function(decode(x, n), *constants))

    return pointer(evaluate, FITNESS, None)


@routine
def _compiled_bits(x: Array, n: int) -> Array:
    bits = np.empty(64 * len(x), np.int64)
    for i in range(len(x)):
        for bit in range(64):
            bits[64 * i + bit] = x[i] >> bit & 1
    return bits[:n]


@routine
def _compiled_digits(x: Array, n: int) -> Array:
    return x.copy()
