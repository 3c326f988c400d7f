"""Populations of bit strings, and the one order in which all engines rank their members."""

from typing import NamedTuple

import numpy as np

from evostore.engines.run import Run
from evostore.events import rows
from evostore.events.bits import copy, word_count
from evostore.events.buffer import log_selection
from evostore.jit import Array, helper, routine


class Population(NamedTuple):
    ids: Array
    genomes: Array  # packed bits, one row each
    fitness: Array
    rates: Array  # the mutation rate that made each


@routine
def blank(run: Run, size: int) -> Population:
    genomes = np.zeros((size, word_count(run.n)), np.int64)
    return Population(np.empty(size, np.int64), genomes, np.empty(size), np.zeros(size))


@routine
def between(members: Population, start: int, end: int) -> Population:
    ids, genomes, fitness, rates = members
    return Population(ids[start:end], genomes[start:end], fitness[start:end], rates[start:end])


@routine
def first(members: Population, count: int) -> Population:
    return between(members, 0, count)


@helper
def put(source: Population, i: int, target: Population, j: int) -> None:
    target.ids[j], target.fitness[j] = source.ids[i], source.fitness[i]
    target.rates[j] = source.rates[i]
    copy(source.genomes[i], target.genomes[j])


@routine
def pooled(run: Run, children: Population, old: Population) -> Population:
    """The children, then the old members."""
    born = len(children.ids)
    pool = blank(run, born + len(old.ids))
    for i in range(born):
        put(children, i, pool, i)
    for i in range(len(old.ids)):
        put(old, i, pool, born + i)
    return pool


@helper
def compare(run: Run, a: Population, i: int, b: Population, j: int) -> int:
    """1 if a's member i is better than b's member j, -1 if worse, else 0. NaN is worst."""
    x, y, sign = a.fitness[i], b.fitness[j], int(run.log.head.sign)
    if x == y:
        return sign * run.order(a.genomes[i], b.genomes[j], run.data) if run.exact else 0
    if np.isnan(x) or np.isnan(y):
        return int(np.isnan(y)) - int(np.isnan(x))
    return sign if x > y else -sign


@helper
def extreme(run: Run, members: Population, side: int) -> int:
    """The place of the first best member if `side` is BEST, or of the first worst if WORST."""
    found = 0
    for i in range(1, len(members.ids)):
        if compare(run, members, i, members, found) == side:
            found = i
    return found


BEST, WORST = 1, -1


@routine
def rank(run: Run, members: Population, places: Array) -> Array:
    """`places` with the best first, and equals in their given order. It may reuse the array."""
    # A merge sort of our own, since NumPy's cannot ask `compare`.
    size, merged, width = len(places), np.empty(len(places), np.int64), 1
    while width < size:
        for start in range(0, size, 2 * width):
            middle, end = min(start + width, size), min(start + 2 * width, size)
            i, j = start, middle
            for k in range(start, end):
                if j == end or (
                    i < middle and compare(run, members, places[i], members, places[j]) >= 0
                ):
                    merged[k], i = places[i], i + 1
                else:
                    merged[k], j = places[j], j + 1
        places, merged, width = merged, places, 2 * width
    return places


@routine
def successors(run: Run, old: Population, born: int, planned: int) -> Array:
    """The children's places in the pool. Of a brood cut short, they replace the worst members."""
    size = len(old.ids)
    if born >= min(planned, size):
        return np.arange(born)
    chosen, ranked = np.arange(size), rank(run, old, np.arange(size))
    for i in range(born, size):
        chosen[i] = born + ranked[i - born]
    return chosen


@routine
def survive(run: Run, pool: Population, born: int, chosen: Array) -> Population:
    """Logs and returns the next population: the places `chosen` in a pool of `born` children."""
    size = len(pool.ids)
    stays, listed = np.zeros(size, np.bool_), np.empty(size + len(chosen), np.int64)
    for place in chosen:
        stays[place] = True
    for outcome, start, end in (rows.REMOVED, born, size), (rows.REJECTED, 0, born):
        count = 0
        for place in range(start, end):
            if not stays[place]:
                listed[count], count = pool.ids[place], count + 1
        log_selection(run.log, outcome, listed[:count])
    members, count = blank(run, len(chosen)), 0
    for i in range(len(chosen)):
        put(pool, chosen[i], members, i)
        if chosen[i] < born:
            listed[count], count = members.ids[i], count + 1
    log_selection(run.log, rows.SURVIVED, listed[:count])
    return members
