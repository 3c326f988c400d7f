"""The mutation-based EAs with which Witt compares the (1+1) EA, and randomised local search."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from evostore.engines.control import before_child, brood_size, end_generation, review
from evostore.engines.engine import Layout, engine
from evostore.engines.operators import (
    draw,
    first_population,
    flip_exactly,
    log_mutant,
    mutate,
    shuffled,
)
from evostore.engines.populations import Population, blank, first, pooled, rank, survive
from evostore.engines.run import Run, evaluate, finished
from evostore.engines.setup import Setup
from evostore.errors import SpecError
from evostore.events import rows
from evostore.events.buffer import has_room, log_selection
from evostore.events.genomes import most_words
from evostore.jit import Array, helper, kernel


def _layout(
    n: int, maximize: bool, parents: int, offspring: int, selection: str, mutation: str
) -> Layout:
    if selection == "comma" and offspring < parents:
        raise SpecError(
            f"Comma selection keeps {parents} parents out of only {offspring} offspring. "
            f"Set offspring to {parents} or more, or use plus selection."
        )
    without = ("mutation_rate",) if mutation == "one-bit" else ()
    lowest = {"offspring": parents} if selection == "comma" else {}
    return Layout(n, members=parents, without=without, lowest=lowest)


@engine(parameters=("mutation_rate", "offspring"), layout=_layout)
def mutation_ea(
    setup: Setup,
    parents: Annotated[int, Ge(1), Le(1_000_000)] = 1,
    offspring: Annotated[int, Ge(1), Le(1_000_000)] = 10,
    selection: Literal["plus", "comma"] = "plus",
    mutation: Literal["standard", "one-bit"] = "standard",
) -> Iterator[tuple[Population]]:
    """The (mu+lambda) and (mu,lambda) EAs. With one parent, one child and one bit, it is RLS."""
    one_bit = mutation == "one-bit"
    operator = setup.journal.name("one-bit" if one_bit else "bit-flip")
    population = first_population(setup, parents)
    while not setup.finished:
        yield (population,)
        population = _evolve(setup.run, population, selection == "plus", one_bit, operator)
    yield (population,)


@kernel
def _evolve(run: Run, old: Population, plus: bool, one_bit: bool, operator: int) -> Population:
    mu = len(old.ids)
    while not finished(run) and _generation_fits(run, mu):
        brood, parents = blank(run, brood_size(run)), np.empty((2, brood_size(run)), np.int64)
        born = _breed(run, old, parents[0], parents[1], brood, one_bit, operator)
        # Ranking keeps the order of equals: children first, and otherwise at random.
        children = shuffled(run, first(brood, born))
        review(run, old, children, plus)
        pool = pooled(run, children, shuffled(run, old))
        candidates = born + mu if plus or born < mu else born
        old = survive(run, pool, born, rank(run, pool, np.arange(candidates))[:mu])
        end_generation(run)
    return old


@helper
def _generation_fits(run: Run, mu: int) -> bool:
    m = brood_size(run)
    return has_room(run.log, m + 4, m * (most_words(run.n) + 2) + mu, m + len(run.values))


@helper
def _breed(
    run: Run,
    old: Population,
    places: Array,
    ids: Array,
    children: Population,
    one_bit: bool,
    operator: int,
) -> int:
    """Mutants of uniformly drawn parents. Returns how many, as the run may end among them."""
    for i in range(len(places)):
        places[i] = draw(run, len(old.ids))
        ids[i] = old.ids[places[i]]
    log_selection(run.log, rows.PARENT, ids)
    born = 0
    while born < len(places) and not finished(run):
        parent, child = old.genomes[places[born]], children.genomes[born]
        children.rates[born] = before_child(run, born)
        if one_bit:
            flip_exactly(run, 1, parent, child)
            children.ids[born] = log_mutant(run, operator, ids[born], parent, child)
        else:
            children.ids[born] = mutate(run, operator, ids[born], parent, child)
        children.fitness[born] = evaluate(run, child)
        born += 1
    return born
