"""The user's own grammar: `fitness(phenotype, **settings)` gets the list of its terminals."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from evostore.errors import SpecError
from evostore.events.rows import UNMAPPED
from evostore.grammar import Mapper
from evostore.grammar.mappings import INVALID, WORK, derive
from evostore.jit import Array
from evostore.parts import Part, Settings
from evostore.pointers import pointer
from evostore.problems.grammatical import GENOME_BITS
from evostore.problems.own import OwnProblem, compiled_number, number
from evostore.problems.problem import FITNESS, Facts, Objective

MAPPING = Part(Mapper)  # for the types and defaults of its settings


class GrammarProblem(OwnProblem):
    given = ("phenotype",)

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        for name in "grammar", *MAPPING.types:
            if name in self.arguments:
                raise SpecError(
                    f"With a grammar, {name} is a setting of the mapping. "
                    f"Give the argument {name} of {self.name} another name."
                )
        self.genomes = ("bits",)
        self.types |= {"grammar": str} | MAPPING.types
        self.defaults |= MAPPING.defaults
        self.traits = replace(self.traits, n=self.traits.n or GENOME_BITS)

    def facts(self, n: int | None, settings: Settings) -> Facts:
        assert n
        _mapper(settings).check(n)
        return super().facts(n, settings)

    def logged(self, settings: Settings) -> Settings:
        return {"grammar": _mapper(settings).settings}

    def objective(self, n: int | None, settings: Settings, genome: str) -> Objective:
        keywords, mapper = self.keywords({**settings, "n": n}), _mapper(settings)
        if not self.python:
            names = mapper.terminals
            built = self.compiled(keywords, lambda f, rest: _compile(f, rest, names), repr(names))
            data = np.concatenate([np.zeros(WORK, np.int64), mapper.table])
            return Objective(built, data.view(np.float64))

        def evaluate(x: Array, n: int) -> float:
            phenotype = mapper.phenotype(x, n)
            return UNMAPPED if phenotype is None else number(self.function(phenotype, **keywords))

        return Objective.in_python(evaluate)


_shared_mapper = lru_cache(maxsize=8)(Mapper)  # Runs that differ only in seed follow one another.


def _mapper(settings: Settings) -> Mapper:
    return _shared_mapper(settings["grammar"], *(settings[name] for name in MAPPING.types))


def _compile(function: Any, constants: tuple[Any, ...], terminals: list[str]) -> Any:
    # numba takes no list of strings as a constant, so each terminal is a slice of one string.
    text, starts = "".join(terminals), np.cumsum([0, *map(len, terminals)])

    def evaluate(x: Array, n: int, data: Array) -> Any:
        work = data.view(np.int64)
        size = derive(x, n, work[WORK:], work)
        if size == INVALID:
            return UNMAPPED
        phenotype = [text[starts[i] : starts[i + 1]] for i in work[:size]]
        return compiled_number(function(phenotype, *constants))

    return pointer(evaluate, FITNESS, None)
