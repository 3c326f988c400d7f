"""The (1+1) EA, as in Witt's "Tight bounds on the optimization time of a randomized search
heuristic on linear functions"."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from annotated_types import Ge

from evostore.engines.control import before_child, end_generation, review
from evostore.engines.engine import Layout, engine
from evostore.engines.operators import admit, first_points, mutate
from evostore.engines.populations import BEST, Population, blank, extreme, first, put
from evostore.engines.run import Run, evaluate_step, finished, log_true_fitness
from evostore.engines.setup import Setup
from evostore.events import rows
from evostore.events.buffer import has_room, log_selection, log_verdict
from evostore.events.genomes import most_words
from evostore.jit import kernel


def _layout(n: int, maximize: bool, initial_points: int) -> Layout:
    return Layout(n, members=initial_points)


@engine(parameters=("mutation_rate",), layout=_layout)
def one_plus_one(
    setup: Setup, initial_points: Annotated[int, Ge(1)] = 1
) -> Iterator[tuple[Population]]:
    """The (1+1) EA: one parent, one mutant, and the mutant stays unless it is worse."""
    bit_flip = setup.journal.name("bit-flip")
    parent = first_points(setup, initial_points)
    if initial_points > 1:
        parent = _keep_a_best(setup.run, parent)
    admit(setup.run, parent)
    while not setup.finished:
        yield (parent,)
        _climb(setup.run, parent, bit_flip)
    yield (parent,)


@kernel
def _keep_a_best(run: Run, points: Population) -> Population:
    # The points are independent draws, so the first of the best is as good as a random one.
    best = extreme(run, points, BEST)
    log_selection(run.log, rows.REJECTED, np.delete(points.ids, best))
    put(points, best, points, 0)
    return first(points, 1)


@kernel
def _climb(run: Run, parent: Population, bit_flip: int) -> None:
    child, words = blank(run, 1), most_words(run.n)
    x, y = parent.genomes[0], child.genomes[0]
    while not finished(run) and has_room(run.log, 1, words, len(run.values)):
        child.rates[0] = before_child(run, 0)
        child.ids[0] = mutate(run, bit_flip, parent.ids[0], x, y)
        child.fitness[0], true_fitness = evaluate_step(run, y)
        review(run, parent, child, True)
        accepted = run.seen.trend >= 0  # Ties go to the child, so plateaus can be crossed.
        log_verdict(run.log, accepted)
        log_true_fitness(run, true_fitness)  # after the verdict, which is part of the child's step
        if accepted:
            put(child, 0, parent, 0)
        end_generation(run)
