"""Sees how pymoo's operators make each child."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex import de
from pymoo.core.operator import Operator
from pymoo.core.variable import Variable, get
from pymoo.util.misc import where_is_what

from evostore.recording.adapters.hooks import Hooks
from evostore.recording.adapters.table import Table

PLAIN = "prob", "prob_var", "eta"  # parameters that are not always a Variable


@dataclass
class Origin:
    parents: list[int]  # one, if it was not crossed
    crossover: str
    crossed: Any = None  # its genes before the mutation
    mutation: str = "mutation"


def parentage(algorithm: Any) -> str:
    mating = getattr(algorithm, "mating", None)
    if isinstance(mating, de.Variant):
        return "inferred"  # It shows its parents' genes, so equal members cannot be told apart.
    operators = (getattr(mating, name, None) for name in ("crossover", "mutation"))
    return "exact" if all(isinstance(operator, Operator) for operator in operators) else "unknown"


def parameters(algorithm: Any) -> dict[str, Any]:
    """Of one that differs from child to child, the mean."""
    mating, found = algorithm.mating, {}
    for prefix, owner in (
        ("", mating),
        ("crossover.", mating.crossover),
        ("mutation.", mating.mutation),
    ):
        for name, given in vars(owner).items():
            if (isinstance(given, Variable) or name in PLAIN) and not isinstance(owner, Variable):
                value = get(given)
                if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
                    found[f"mean {prefix}{name}"] = value.mean()
                else:
                    found[prefix + name] = value
    return found


class Origins:
    def __init__(self, identify: Callable[[Any], int]) -> None:
        self._identify = identify
        self._table: Table[Origin | None] = Table()
        self._chosen: list[int] = []
        self._donors: list[Any] = []  # for each of DE's children, the genes of its donors
        self.used = False

    def watch(self, algorithm: Any, hooks: Hooks) -> None:
        kind = parentage(algorithm)
        if kind == "exact":
            hooks.set(algorithm.mating.crossover, "do", self._cross)
            hooks.set(algorithm.mating.mutation, "do", self._mutate)
        elif kind == "inferred":
            hooks.set(de, "de_differential", self._differ)
            hooks.set(algorithm.mating.mutation, "do", partial(self._mutate_trials, algorithm))

    def pop(self, child: Any) -> Origin | None:
        origin = self._table.get(child)
        if origin:
            self._table.put(child, None)
        return origin

    def take_parents(self) -> list[int]:
        chosen, self._chosen = self._chosen, []
        return chosen

    def _cross(self, do: Any, problem: Any, matings: Any, *args: Any, **keywords: Any) -> Any:
        children, name = do(problem, matings, *args, **keywords), _name(do)
        if (places := args[0] if args else keywords.get("parents")) is not None:
            matings = [matings[row] for row in places]
        families = [[self._identify(parent) for parent in mating] for mating in matings]
        self._chosen += [parent for family in families for parent in family]
        genes = [[parent.X.tolist() for parent in mating] for mating in matings]
        for k, child in enumerate(children):
            turn, row = divmod(k, len(families))  # Every mating's first child comes first.
            order = [(turn + i) % len(families[row]) for i in range(len(families[row]))]
            own = child.X.tolist()
            copied = [i for i in order if genes[row][i] == own]
            self._table.put(child, Origin([families[row][i] for i in copied[:1] or order], name))
        return children

    def _mutate(self, do: Any, problem: Any, children: Any, *args: Any, **keywords: Any) -> Any:
        origins = [self.pop(child) for child in children]
        crossed = [np.array(child.X) for child in children]
        mutants, name = do(problem, children, *args, **keywords), _name(do)
        for mutant, origin, genes in zip(mutants, origins, crossed, strict=False):
            if origin:
                origin.crossed, origin.mutation = genes, name
                self._table.put(mutant, origin)
        self.used = True
        return mutants

    def _differ(self, differ: Any, genes: Any, *args: Any, **keywords: Any) -> Any:
        self._donors += list(np.swapaxes(genes, 0, 1).copy())
        return differ(genes, *args, **keywords)

    def _mutate_trials(
        self, algorithm: Any, do: Any, problem: Any, trials: Any, *args: Any, **keywords: Any
    ) -> Any:
        """Trial k crosses member k with its donors. Those came in groups, by their strategy."""
        members = [self._identify(member) for member in algorithm.pop]
        by_genes = {x.tobytes(): i for x, i in zip(algorithm.pop.get("X"), members, strict=True)}
        strategies = get(algorithm.mating.selection, algorithm.mating.n_diffs, size=len(trials))
        groups = where_is_what(zip(*strategies, strict=True)).values()
        donors, self._donors = self._donors, []
        for k, rows in zip((k for group in groups for k in group), donors, strict=True):
            family = [members[k], *(by_genes[x.tobytes()] for x in rows)]
            self._table.put(trials[k], Origin(family, "DE"))
            self._chosen += family
        return self._mutate(do, problem, trials, *args, **keywords)


def _name(method: Any) -> str:
    return str(getattr(method.__self__, "name", type(method.__self__).__name__))
