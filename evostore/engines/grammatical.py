"""The EA of "Observing the population dynamics in GE by means of the intrinsic dimension".

Where the paper is silent it follows Medvet's JGEA. It sees only bits: the problem has the grammar.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from evostore.engines.control import before_child, end_generation, review
from evostore.engines.engine import engine
from evostore.engines.operators import cross, draw, first_population, mutate, shuffle
from evostore.engines.populations import Population, blank, compare, first, pooled, rank, survive
from evostore.engines.run import Run, evaluate, finished
from evostore.engines.setup import Setup
from evostore.events import rows
from evostore.events.buffer import has_room, log_selection
from evostore.events.genomes import most_words
from evostore.jit import Array, helper, kernel, routine

ALONE = -1  # in place of a second parent


@engine(
    parameters=("mutation_rate", "crossover_rate", "population_size"),
    controller={"name": "static", "rate": 0.01},
)
def ge(
    setup: Setup,
    population_size: Annotated[int, Ge(1), Le(1_000_000)] = 500,
    crossover_rate: Annotated[float, Ge(0), Le(1)] = 0.8,
    tournament_size: Annotated[int, Ge(1), Le(1000)] = 3,
    tournament_over: Literal["levels", "individuals"] = "levels",
) -> Iterator[tuple[Population]]:
    """Grammatical evolution's (m + m) EA: each child is crossed at two points, or else mutated."""
    operators = setup.journal.name("bit-flip"), setup.journal.name("two-point")
    tournament = tournament_size, tournament_over == "levels"
    population = first_population(setup, int(setup.run.params.population_size))
    while not setup.finished:
        yield (population,)
        population = _evolve(setup.run, population, *tournament, *operators)
    yield (population,)


@kernel
def _evolve(
    run: Run, old: Population, rivals: int, over_levels: bool, bit_flip: int, two_point: int
) -> Population:
    while not finished(run) and _generation_fits(run, old):
        m = int(run.params.population_size)
        parents, brood = _select(run, old, m, rivals, over_levels), blank(run, m)
        children = first(brood, _breed(run, old, parents, brood, bit_flip, two_point))
        review(run, old, children, True)
        pool = pooled(run, children, old)
        places = np.arange(len(pool.ids))
        shuffle(run, places)  # so that chance, and not age, settles a tie at the cut
        old = survive(run, pool, len(children.ids), rank(run, pool, places)[:m])
        end_generation(run)
    return old


@helper
def _generation_fits(run: Run, old: Population) -> bool:
    m = int(run.params.population_size)
    words = m * (most_words(run.n) + 5) + len(old.ids)
    return has_room(run.log, m + 4, words, m + len(run.values))


@routine
def _select(run: Run, old: Population, m: int, rivals: int, over_levels: bool) -> Array:
    """For each of m children, the places in `old` of its two parents, or of one and ALONE."""
    size = len(old.ids)
    ranked = rank(run, old, np.arange(size))
    # Members of equal fitness form a level. Level j is ranked[starts[j] : starts[j + 1]].
    level_of, starts, levels = np.empty(size, np.int64), np.empty(size + 1, np.int64), 0
    for i in range(size):
        if i == 0 or compare(run, old, ranked[i - 1], old, ranked[i]):
            starts[levels], levels = i, levels + 1
        level_of[i], starts[levels] = levels - 1, i + 1

    parents, ids, count = np.empty((m, 2), np.int64), np.empty(2 * m, np.int64), 0
    for child in range(m):
        parents[child, 1] = ALONE
        crossed = run.n > 1 and run.rng.random() < run.params.crossover_rate
        for side in range(2 if crossed else 1):
            best = levels
            for _ in range(rivals):
                best = min(best, draw(run, levels) if over_levels else level_of[draw(run, size)])
            winner = ranked[starts[best] + draw(run, starts[best + 1] - starts[best])]
            parents[child, side], ids[count], count = winner, old.ids[winner], count + 1
    log_selection(run.log, rows.PARENT, ids[:count])
    return parents


@helper
def _breed(
    run: Run, old: Population, parents: Array, children: Population, bit_flip: int, two_point: int
) -> int:
    """Makes and evaluates the children. Returns how many, as the run may end first."""
    born = 0
    while born < len(parents) and not finished(run):
        # Asked for a crossed child too, since a controller may count on seeing each number.
        children.rates[born] = before_child(run, born)
        i, j, child = parents[born, 0], parents[born, 1], children.genomes[born]
        x_id, x = old.ids[i], old.genomes[i]
        if j == ALONE:
            children.ids[born] = mutate(run, bit_flip, x_id, x, child)
        else:
            p, q = draw(run, run.n), draw(run, run.n - 1)
            p, q = (q, p) if q < p else (p, q + 1)
            y_id, y = old.ids[j], old.genomes[j]
            children.ids[born] = cross(run, two_point, x_id, x, y_id, y, p, q, child)
        children.fitness[born] = evaluate(run, child)
        born += 1
    return born
