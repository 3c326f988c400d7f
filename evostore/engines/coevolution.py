"""Cooperative coevolution, as in Wiegand, Liles and De Jong's "An empirical analysis of
collaboration methods in cooperative coevolutionary algorithms".

Each species has a Run, whose n is its share of the bits. `whole` is a Run whose n is all of them.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le, Len
from numba.typed import List
from pydantic import BeforeValidator

from evostore.engines.breeding import Names, breed
from evostore.engines.collaboration import (
    HEDGE,
    THE_BEST,
    THE_WORST,
    Method,
    assess,
    draw_teams,
    move,
    own_bits,
)
from evostore.engines.control import decide, introduce, review
from evostore.engines.engine import Layout, engine
from evostore.engines.operators import create
from evostore.engines.populations import (
    BEST,
    WORST,
    Population,
    blank,
    first,
    pooled,
    successors,
    survive,
)
from evostore.engines.run import Run, finished
from evostore.engines.scaling import select
from evostore.engines.setup import Setup
from evostore.engines.species import Species, listed, turn_to
from evostore.errors import RunError, SpecError
from evostore.events import rows
from evostore.events.buffer import has_room, log_selection
from evostore.events.genomes import most_words
from evostore.jit import Array, helper, kernel, routine

Rules = Annotated[
    tuple[Literal["best", "worst", "random", "tournament"], ...],
    Len(1, 1000),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
Count = Annotated[int, Ge(1), Le(1000)]
CREDITS = {"optimistic": BEST, "hedge": HEDGE, "pessimistic": WORST}
OUTGROWN = "The controller raised population_size beyond what a generation of coevolution may hold."


def _layout(
    n: int,
    maximize: bool,
    species: int,
    collaborators: Rules,
    pool_size: int | None,
    population_size: int,
    **_: Any,
) -> Layout:
    slots = pool_size or len(collaborators)
    if n % species:
        raise SpecError(
            f"{species} species cannot share {n} bits evenly. Make n a multiple of species."
        )
    if slots < len(collaborators):
        raise SpecError(
            f"pool_size = {slots} has no room for {len(collaborators)} collaborators. "
            "Raise it, or leave it out."
        )
    if species == 1 and (slots > 1 or collaborators != ("best",)):
        raise SpecError("A single species has no collaborators. Leave them and pool_size out.")
    if population_size > (most := _most_members(n, species, slots)):
        raise SpecError(
            f"With n = {n:,}, {species:,} species and a pool of {slots:,}, population_size can be "
            f"at most {most:,}, not {population_size:,}. Lower one of them."
        )
    return Layout(n // species, populations=species, cost=species * slots)


@helper
def _most_members(n: int, species: int, slots: int) -> int:
    """A generation must fit in memory: each evaluation has a string, collaborators and a row."""
    return 10**9 // max(n, 32 * species, 1000) // (species * slots)


@engine(
    parameters=("mutation_rate", "crossover_rate", "population_size", "elitism"), layout=_layout
)
def coevolution(
    setup: Setup,
    species: Count = 2,
    collaborators: Rules = ("best",),
    pool_size: Count | None = None,
    tournament_size: Count = 2,
    credit: Literal["optimistic", "hedge", "pessimistic"] = "optimistic",
    population_size: Annotated[int, Ge(1), Le(1_000_000)] = 100,
    crossover_rate: Annotated[float, Ge(0), Le(1)] = 0.6,
    elitism: bool = False,
    scaling_window: Count = 5,
) -> Iterator[tuple[Population, ...]]:
    """Cooperative coevolution: species evolve a share of the bits each, and are judged together."""
    name = setup.journal.name
    names = Names(*map(name, ("bit-flip", "two-point", "elite-copy", "scaling_reference")))
    pressures = {"best": THE_BEST, "worst": THE_WORST, "random": 1, "tournament": tournament_size}
    rules = [*collaborators, *collaborators[-1:] * ((pool_size or 0) - len(collaborators))]
    method = Method(np.array([pressures[rule] for rule in rules]), CREDITS[credit], name("credit"))
    windows = np.full((species, scaling_window), np.inf)
    each = listed(setup.runs)

    setup.reserve_capacity(*(species * need for need in _needs(setup.run, species, 1, 0)))
    # Nobody has a credit yet, so generation 0 meets one random team.
    everyone = _found(_whole(setup), each, method._replace(slots=np.array([1])))
    while True:
        yield tuple(_members(run, everyone) for run in setup.runs)
        if setup.finished:
            return
        _evolve(_whole(setup), each, everyone, method, windows, names)


def _whole(setup: Setup) -> Run:
    return setup.run._replace(n=setup.run.problem_n)


@kernel
def _members(run: Run, everyone: list[Population]) -> Population:
    """A species with its own bits alone."""
    members = everyone[run.population]
    genomes = blank(run, len(members.ids)).genomes
    for i in range(len(genomes)):
        own_bits(run, members, i, genomes[i])
    return Population(members.ids, genomes, members.fitness, members.rates)


@kernel
def _found(whole: Run, species: list[Species], method: Method) -> Any:
    """Generation 0. If the run ends inside it, some members stay without a credit."""
    everyone, size = List(), int(whole.params.population_size)
    for s in range(len(species)):
        run = turn_to(whole, species, s)
        members, parts = blank(whole, size), blank(run, size).genomes
        for i in range(size):
            members.ids[i], members.fitness[i] = create(run, parts[i], False), np.nan
            move(parts[i], 0, members.genomes[i], s * run.n, run.n)
        everyone.append(members)
    for s in range(len(species)):
        run = turn_to(whole, species, s)
        members, x = everyone[s], blank(run, 1).genomes[0]
        teams = draw_teams(run, whole, everyone, method, size)
        for i in range(size):
            if not finished(run):
                own_bits(run, members, i, x)
                assess(run, method, teams, members.ids[i], x, members, i)
        log_selection(run.log, rows.SURVIVED, members.ids)
        introduce(run, members)
    whole.log.head.generation += 1
    return everyone


@kernel
def _evolve(
    whole: Run,
    species: list[Species],
    everyone: list[Population],
    method: Method,
    windows: Array,
    names: Names,
) -> None:
    """In a generation each species takes a step, and meets the others' newest members."""
    while not finished(whole) and _generation_fits(whole, species, everyone, len(method.slots)):
        for s in range(len(species)):
            if finished(whole):
                break
            run = turn_to(whole, species, s)
            old, size = everyone[s], int(run.params.population_size)
            bred = size - (run.params.elitism != 0 and size > 1)
            parents = select(run, old, windows[s], names.scaling_reference, bred + bred % 2)
            teams = draw_teams(run, whole, everyone, method, size)
            brood, scratch = blank(whole, size), blank(run, 4).genomes
            born = breed(run, method, teams, names, old, parents, bred, brood, scratch)
            # The controller is to judge the mutants, so it does not see the elite among them.
            review(run, old, first(brood, min(born, bred)), bred < size)
            pool = pooled(whole, first(brood, born), old)
            everyone[s] = survive(whole, pool, born, successors(whole, old, born, size))
        whole.log.head.generation += 1
        if not (whole.per_child or finished(whole)):
            for s in range(len(species)):
                decide(turn_to(whole, species, s))


@routine
def _generation_fits(
    whole: Run, species: list[Species], everyone: list[Population], slots: int
) -> bool:
    steps = words = notes = 0
    for s in range(len(species)):
        more = _needs(turn_to(whole, species, s), len(species), slots, len(everyone[s].ids))
        steps, words, notes = steps + more[0], words + more[1], notes + more[2]
    return has_room(whole.log, steps, words, notes)


@helper
def _needs(run: Run, species: int, slots: int, old_size: int) -> tuple[int, int, int]:
    """The most steps, words and notes that one step of a species may write."""
    m = int(run.params.population_size)
    if m > _most_members(run.problem_n, species, slots):
        raise RunError(OUTGROWN)
    words = m * (2 * most_words(run.n) + slots * (species - 1) + 4) + old_size + 1
    return m * (2 + slots) + 4, words, 2 * m + 1 + len(run.values)
