"""The generational GA of Cerf's "Critical control of a genetic algorithm".

It keeps his order, in which mutation comes before crossover.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from evostore.engines.control import before_child, end_generation, review
from evostore.engines.engine import Layout, engine
from evostore.engines.operators import contest, cross, draw, first_population, mutate, spin
from evostore.engines.populations import (
    BEST,
    WORST,
    Population,
    blank,
    extreme,
    first,
    pooled,
    successors,
    survive,
)
from evostore.engines.run import Run, evaluate, finished
from evostore.engines.setup import Setup
from evostore.errors import RunError, SpecError
from evostore.events import rows
from evostore.events.buffer import has_room, log_selection
from evostore.events.genomes import most_words
from evostore.jit import Array, helper, kernel, routine

PROPORTIONAL = 0  # in place of a tournament's size
NO_WHEEL = (
    "Proportional selection needs a maximised fitness that is finite and not negative. "
    'Use selection = "tournament".'
)


def _layout(n: int, maximize: bool, selection: str, **_: Any) -> Layout:
    if selection == "proportional" and not maximize:
        raise SpecError(NO_WHEEL)
    return Layout(n)


@engine(
    parameters=("mutation_rate", "crossover_rate", "population_size", "elitism", "takeover"),
    layout=_layout,
)
def ga(
    setup: Setup,
    population_size: Annotated[int, Ge(1), Le(1_000_000)] = 20,
    selection: Literal["tournament", "proportional"] = "tournament",
    tournament_size: Annotated[int, Ge(1), Le(1000)] = 2,
    crossover_rate: Annotated[float, Ge(0), Le(1)] = 0.7,
    elitism: bool = False,
    start: Literal["uniform", "ones"] = "uniform",
) -> Iterator[tuple[Population]]:
    """A generational GA: select, mutate, cross pairs at one point, and replace everyone."""
    operators = setup.journal.name("bit-flip"), setup.journal.name("one-point")
    tournament = tournament_size if selection == "tournament" else PROPORTIONAL
    population = first_population(setup, int(setup.run.params.population_size), start == "ones")
    while not setup.finished:
        yield (population,)
        population = _evolve(setup.run, population, tournament, *operators)
    yield (population,)


@kernel
def _evolve(
    run: Run, old: Population, tournament: int, bit_flip: int, one_point: int
) -> Population:
    while not finished(run) and _generation_fits(run, old):
        parents = _select(run, old, tournament)
        brood, pair = blank(run, len(parents)), blank(run, 2)
        children = first(brood, _breed(run, old, parents, brood, pair, bit_flip, one_point))
        review(run, old, children, run.params.elitism != 0)
        old = _replace(run, old, children, len(parents))
        end_generation(run)
    return old


@helper
def _generation_fits(run: Run, old: Population) -> bool:
    m = int(run.params.population_size) + 1
    words = m * (2 * most_words(run.n) + 5) + 2 * len(old.ids) + int(run.params.takeover)
    return has_room(run.log, 2 * m + 4, words, m + len(run.values))


@routine
def _select(run: Run, old: Population, tournament: int) -> Array:
    """The places in `old` of population_size parents, drawn with replacement."""
    size = len(old.ids)
    parents = np.empty(int(run.params.population_size), np.int64)
    ids, wheel, total = np.empty(len(parents), np.int64), np.empty(size), 0.0
    for i in range(size if tournament == PROPORTIONAL else 0):
        wheel[i] = total = total + old.fitness[i]
        if not (old.fitness[i] >= 0 and total < np.inf):
            raise RunError(NO_WHEEL)
    for i in range(len(parents)):
        parents[i] = spin(run, wheel) if total > 0 else contest(run, old, tournament)
        ids[i] = old.ids[parents[i]]
    log_selection(run.log, rows.PARENT, ids)
    return parents


@helper
def _breed(
    run: Run,
    old: Population,
    parents: Array,
    children: Population,
    pair: Population,
    bit_flip: int,
    one_point: int,
) -> int:
    """Makes and evaluates a child for each parent. Returns how many, as the run may end first."""
    m = len(parents)
    cut = born = 0
    while born < m and not finished(run):
        side = born % 2
        if side == 0:
            crossed = born + 1 < m and run.n > 1 and run.rng.random() < run.params.crossover_rate
            cut = 1 + draw(run, run.n - 1) if crossed else 0
        # A crossed pair is mutated before either child is made.
        mutants, place = (pair, 0) if cut else (children, born)
        for k in range(2 * (1 - side) if cut else 1):
            parent = parents[born + k]
            mutants.rates[place + k] = before_child(run, born + k)
            mutants.ids[place + k] = mutate(
                run, bit_flip, old.ids[parent], old.genomes[parent], mutants.genomes[place + k]
            )
        child = children.genomes[born]
        if cut:
            x, y = pair.genomes[side], pair.genomes[1 - side]
            x_id, y_id, children.rates[born] = pair.ids[side], pair.ids[1 - side], pair.rates[side]
            children.ids[born] = cross(
                run, one_point, x_id, x, y_id, y, cut, run.n, child, twin=side == 1
            )
        children.fitness[born] = evaluate(run, child)
        born += 1
    return born


@routine
def _replace(run: Run, old: Population, children: Population, planned: int) -> Population:
    born, trend = len(children.ids), run.seen.trend
    chosen = successors(run, old, born, planned)
    if run.params.takeover >= 1 and trend > 0:
        chosen = np.full(int(run.params.takeover), extreme(run, children, BEST))
    elif run.params.elitism and trend < 0 and len(chosen) == born:
        chosen[extreme(run, children, WORST)] = born + extreme(run, old, BEST)
    return survive(run, pooled(run, children, old), born, chosen)
