"""The (1+(lambda,lambda)) GA of Doerr and Doerr: mutate hard, then repair by crossover."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from evostore.engines.control import brood_size, end_generation, review
from evostore.engines.engine import engine
from evostore.engines.operators import (
    first_population,
    flip_each,
    flip_exactly,
    log_crossing,
    log_mutant,
)
from evostore.engines.populations import (
    BEST,
    Population,
    between,
    blank,
    extreme,
    first,
    pooled,
    survive,
)
from evostore.engines.run import Run, evaluate, finished
from evostore.engines.setup import Setup
from evostore.events.bits import lowest_one, ones
from evostore.events.buffer import has_room
from evostore.events.genomes import most_words
from evostore.jit import helper, kernel


@engine(parameters=("offspring",))
def one_plus_lambda_lambda(
    setup: Setup, offspring: Annotated[int, Ge(1), Le(1_000_000)] = 4
) -> Iterator[tuple[Population]]:
    """The (1+(lambda,lambda)) GA: a best mutant at rate lambda/n is crossed with the parent."""
    operators = setup.journal.name("k-bit"), setup.journal.name("biased-uniform")
    parent = first_population(setup, 1)
    while not setup.finished:
        yield (parent,)
        parent = _evolve(setup.run, parent, *operators)
    yield (parent,)


@kernel
def _evolve(run: Run, parent: Population, k_bit: int, uniform: int) -> Population:
    while not finished(run) and _generation_fits(run):
        brood = blank(run, 2 * brood_size(run))
        mutants = _mutants(run, parent, brood, k_bit)
        donor = extreme(run, first(brood, mutants), BEST)
        born = _children(run, parent, brood, mutants, donor, uniform)
        # Mutants compete only if the run ended before any child was made.
        start = mutants if born > mutants else 0
        children = between(brood, start, born)
        review(run, parent, children, True)
        winner = start + extreme(run, children, BEST) if run.seen.trend >= 0 else born
        parent = survive(run, pooled(run, first(brood, born), parent), born, np.full(1, winner))
        end_generation(run)
    return parent


@helper
def _generation_fits(run: Run) -> bool:
    m = 2 * brood_size(run)
    return has_room(run.log, m + 3, m * (most_words(run.n) + 3) + 1, len(run.values))


@helper
def _mutants(run: Run, parent: Population, brood: Population, operator: int) -> int:
    """Fills the first half of `brood`. All flip the same number of bits, which is binomial."""
    x, born = parent.genomes[0], 0
    flip_each(run, min(run.params.offspring / run.n, 1.0), brood.genomes[0])
    flips = ones(brood.genomes[0])
    while born < len(brood.ids) // 2 and not finished(run):
        flip_exactly(run, flips, x, brood.genomes[born])
        brood.ids[born] = log_mutant(run, operator, parent.ids[0], x, brood.genomes[born])
        brood.fitness[born] = evaluate(run, brood.genomes[born])
        born += 1
    return born


@helper
def _children(
    run: Run, parent: Population, brood: Population, born: int, donor: int, operator: int
) -> int:
    """Fills the rest. Each takes each bit from the donor with chance 1/lambda."""
    x, y = parent.genomes[0], brood.genomes[donor]
    while born < len(brood.ids) and not finished(run):
        child = brood.genomes[born]
        for i in range(len(x)):
            child[i], differing = x[i], x[i] ^ y[i]
            while differing:
                bit = np.int64(1) << lowest_one(differing)
                differing ^= bit
                if run.rng.random() * run.params.offspring < 1:
                    child[i] ^= bit
        brood.ids[born] = log_crossing(run, operator, parent.ids[0], x, brood.ids[donor], child)
        brood.fitness[born] = evaluate(run, child)
        born += 1
    return born
