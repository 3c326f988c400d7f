"""Variation on packed bit strings. Each operator logs the individual that it makes."""

import math

import numpy as np

from evostore.engines.control import introduce
from evostore.engines.populations import Population, blank, compare, first, put
from evostore.engines.run import Run, evaluate, finished
from evostore.engines.setup import Setup
from evostore.events import rows
from evostore.events.bits import copy, flip
from evostore.events.buffer import log_birth, log_mates, log_selection
from evostore.events.genomes import log_bits, log_flips, most_words
from evostore.jit import Array, helper, kernel, routine


def first_population(setup: Setup, size: int, all_ones: bool = False) -> Population:
    """Generation 0: `size` strings, or fewer if the run ends among them."""
    members = first_points(setup, size, all_ones)
    admit(setup.run, members)
    return members


def first_points(setup: Setup, size: int, all_ones: bool = False) -> Population:
    """Evaluated strings that are not yet in the population."""
    setup.reserve_capacity(size + 2, size * (most_words(setup.run.n) + 1), 0)
    return _populate(setup.run, size, all_ones)


@kernel
def _populate(run: Run, size: int, all_ones: bool) -> Population:
    members, born = blank(run, size), 0
    while born < size and not finished(run):
        members.ids[born] = create(run, members.genomes[born], all_ones)
        members.fitness[born] = evaluate(run, members.genomes[born])
        born += 1
    return first(members, born)


@kernel
def admit(run: Run, members: Population) -> None:
    """Ends generation 0 with these members."""
    log_selection(run.log, rows.SURVIVED, members.ids)
    introduce(run, members)
    run.log.head.generation += 1


@helper
def create(run: Run, x: Array, all_ones: bool) -> int:
    """Turns the zeros `x` into a uniform string."""
    for locus in range(run.n):
        # No `if`: a branch on a coin is mispredicted half the time.
        x[locus >> 6] |= np.int64(all_ones or run.rng.random() < 0.5) << (locus & 63)
    individual = log_birth(run.log, rows.CREATION, 0, rows.NONE)
    log_bits(run.log, x, run.n)
    return individual


@helper
def mutate(run: Run, operator: int, parent_id: int, parent: Array, child: Array) -> int:
    """Standard bit mutation. It may flip nothing: redrawing would change every known runtime."""
    copy(parent, child)
    flip_each(run, run.params.mutation_rate, child)
    return log_mutant(run, operator, parent_id, parent, child)


@helper
def flip_each(run: Run, chance: float, x: Array) -> None:
    rate = run.rate
    if chance > 0:
        # The gaps between flips are geometric, so the work is by flips and not by bits.
        if chance != rate.value:
            rate.value, rate.scale = chance, -1 / math.log1p(-chance) if chance < 1 else 0.0
        locus = 0
        while True:
            gap = run.rng.exponential(rate.scale)
            if not gap < run.n - locus:
                break
            locus += int(gap) + 1
            flip(x, locus - 1)


@helper
def flip_exactly(run: Run, count: int, parent: Array, child: Array) -> None:
    copy(parent, child)
    while count:
        locus = draw(run, run.n)
        if (parent[locus >> 6] ^ child[locus >> 6]) >> (locus & 63) & 1 == 0:
            flip(child, locus)
            count -= 1


@helper
def log_mutant(run: Run, operator: int, parent_id: int, parent: Array, child: Array) -> int:
    child_id = log_birth(run.log, rows.MUTATION, operator, parent_id)
    log_flips(run.log, parent, child, run.n)
    return child_id


@helper
def cross(
    run: Run,
    operator: int,
    x_id: int,
    x: Array,
    y_id: int,
    y: Array,
    start: int,
    end: int,
    child: Array,
    twin: bool = False,
) -> int:
    """The loci from `start` up to, not including, `end` come from y, and the rest from x.

    A `twin` directly follows the child of the same cuts with x and y swapped.
    """
    for i in range(len(child)):
        taken = _from(start - 64 * i) & ~_from(end - 64 * i)
        child[i] = x[i] ^ (x[i] ^ y[i]) & taken
    if not twin:
        return log_crossing(run, operator, x_id, x, y_id, child)
    child_id = log_birth(run.log, rows.CROSSOVER | rows.TWIN, operator, x_id)
    log_mates(run.log, (y_id,))
    return child_id


@helper
def _from(bit: int) -> int:
    """A word with ones from this bit on."""
    return 0 if bit >= 64 else -1 << max(bit, 0)


@helper
def log_crossing(run: Run, operator: int, x_id: int, x: Array, y_id: int, child: Array) -> int:
    child_id = log_birth(run.log, rows.CROSSOVER, operator, x_id)
    log_mates(run.log, (y_id,))
    log_flips(run.log, x, child, run.n)
    return child_id


@helper
def draw(run: Run, count: int) -> int:
    """Uniform on 0..count-1. Several times faster than `integers` in compiled code."""
    return int(run.rng.random() * count)


@helper
def shuffle(run: Run, places: Array) -> None:
    for i in range(len(places) - 1, 0, -1):
        j = draw(run, i + 1)
        places[i], places[j] = places[j], places[i]


@routine
def shuffled(run: Run, members: Population) -> Population:
    if len(members.ids) == 1:
        return members
    places, mixed = np.arange(len(members.ids)), blank(run, len(members.ids))
    shuffle(run, places)
    for i in range(len(places)):
        put(members, places[i], mixed, i)
    return mixed


@helper
def contest(run: Run, members: Population, size: int) -> int:
    """The place of the winner of a tournament, whose entrants are drawn with replacement."""
    winner = draw(run, len(members.ids))
    for _ in range(size - 1):
        rival = draw(run, len(members.ids))
        if compare(run, members, rival, members, winner) > 0:
            winner = rival
    return winner


@helper
def spin(run: Run, wheel: Array) -> int:
    """A place drawn in proportion to its weight. `wheel` holds the running total of the weights."""
    low, high, point = 0, len(wheel) - 1, run.rng.random() * wheel[-1]
    while low < high:  # np.searchsorted takes seconds to compile
        middle = (low + high) // 2
        low, high = (low, middle) if point < wheel[middle] else (middle + 1, high)
    return low
