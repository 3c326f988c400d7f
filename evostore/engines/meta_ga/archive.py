"""The archive of evaluated chromosomes, ranked by Goldberg and Richardson's fitness sharing."""

from typing import NamedTuple

import numpy as np

from evostore.engines.meta_ga.notes import log_metric
from evostore.engines.meta_ga.theta import portion
from evostore.engines.meta_ga.variation import Chromosome
from evostore.events import rows
from evostore.events.bits import copy, popcount
from evostore.events.buffer import Log, log_selection
from evostore.jit import Array, Record, fix_type, helper, routine

# What fills a row beyond its digits. It differs from each, so the Hamming distance of two rows is
# their differing digits plus the difference of their lengths.
PAD = 16
BYTES = 0x0101_0101_0101_0101


class Archive(NamedTuple):
    """A member keeps its slot, and so the distances to it need working out only once."""

    slots: Array  # those in use from the oldest member on, then the free ones
    ids: Array
    fitness: Array
    lengths: Array
    digits: Array
    words: Array  # `digits` again, eight at a time
    distances: Array


class Level(NamedTuple):
    """A population, as an engine yields it."""

    ids: Array
    genomes: list[Array]
    fitness: Array


def empty_archive(room: int, longest: int) -> Archive:
    digits = np.empty((room, (longest + 7) // 8 * 8), np.uint8)
    ids, lengths = np.zeros((2, room), np.int64)
    distances = np.zeros((room, room), np.int32)
    archive = Archive(
        np.arange(room), ids, np.zeros(room), lengths, digits, digits.view(np.int64), distances
    )
    fix_type(archive)
    return archive


def members(archive: Archive, size: int) -> Level:
    slots = archive.slots[:size]
    genomes = [archive.digits[slot, : archive.lengths[slot]] for slot in slots]
    return Level(archive.ids[slots], genomes, archive.fitness[slots])


@routine
def member(archive: Archive, place: int) -> Chromosome:
    slot = archive.slots[place]
    return archive.ids[slot], archive.digits[slot][: archive.lengths[slot]]


@helper
def raw(archive: Archive, place: int) -> float:
    fitness = archive.fitness[archive.slots[place]]
    return -np.inf if np.isnan(fitness) else float(fitness)


@helper
def add(archive: Archive, size: int, individual: int, x: Array, fitness: float) -> None:
    slot = archive.slots[size]
    archive.ids[slot], archive.fitness[slot], archive.lengths[slot] = individual, fitness, len(x)
    row = archive.digits[slot]
    for i in range(len(row)):
        row[i] = PAD
    copy(x, row)
    for other in archive.slots[:size]:
        count = (max(len(x), archive.lengths[other]) + 7) // 8
        distance = _differing_bytes(archive.words[slot], archive.words[other], count)
        archive.distances[slot, other] = archive.distances[other, slot] = distance


@helper
def _differing_bytes(x: Array, y: Array, count: int) -> int:
    total = 0
    for i in range(count):
        # Each byte of the difference is below 32, so adding 31 sets its bit 5 unless it is 0.
        total += popcount((x[i] ^ y[i]) + 31 * BYTES & 32 * BYTES)
    return total


@routine
def choose_pool(log: Log, names: Record, archive: Archive, size: int, theta: Record) -> Array:
    """The places of the members that may breed."""
    shared = _share(log, names.pool_sigma, archive, size, theta)
    pool = _ranked(shared)[: max(2, portion(1 - theta.elitism, size))]
    ids = np.empty(len(pool), np.int64)
    for i, place in enumerate(pool):
        ids[i] = archive.ids[archive.slots[place]]
        if theta.ndr:
            log_metric(log, names.shared_fitness, shared[place], ids[i])
    log_selection(log, rows.PARENT, ids)
    return pool


@routine
def trim(
    log: Log, names: Record, archive: Archive, old: int, size: int, most: int, theta: Record
) -> int:
    """Keeps the `most` best by shared fitness, and returns how many. The first `old` were in."""
    stays = np.ones(size, np.bool_)
    if size > most:
        shared, champion = _share(log, names.archive_sigma, archive, size, theta), 0
        for place in range(size):
            if raw(archive, place) >= raw(archive, champion):
                champion = place
        ranked, room = _ranked(shared), most - 1
        for place in ranked:
            if place != champion:
                stays[place], room = room > 0, room - 1
                if room == -1:
                    log_metric(log, names.archive_cutoff, shared[place], rows.NONE)
    _log_outcome(log, rows.REMOVED, archive, stays, 0, old)
    _log_outcome(log, rows.REJECTED, archive, stays, old, size)
    _log_outcome(log, rows.SURVIVED, archive, stays, old, size)
    slots, kept = archive.slots, 0
    for place in range(size):
        if stays[place]:
            slots[kept], slots[place] = slots[place], slots[kept]
            kept += 1
    return kept


@routine
def _log_outcome(
    log: Log, outcome: int, archive: Archive, stays: Array, start: int, end: int
) -> None:
    ids, count = np.empty(end - start, np.int64), 0
    for place in range(start, end):
        if stays[place] == (outcome == rows.SURVIVED):
            ids[count], count = archive.ids[archive.slots[place]], count + 1
    log_selection(log, outcome, ids[:count])


@routine
def _share(log: Log, sigma_name: int, archive: Archive, size: int, theta: Record) -> Array:
    """Each member's fitness over the count of its niche."""
    slots, distances, crowd, largest = archive.slots, archive.distances, np.ones(size), 0
    if theta.ndr:
        for i in range(size):
            for j in range(i):
                largest = max(largest, distances[slots[i], slots[j]])
        sigma = largest / theta.ndr
        log_metric(log, sigma_name, sigma, rows.NONE)
        # Copies are the same distance from all, and must tie. So all sum in the same order.
        terms = np.full(int(min(sigma, largest)) + 1, np.nan)
        terms[0] = 1
        for i in range(size):
            crowd[i] = 0
            for j in range(size):
                distance = distances[slots[i], slots[j]]
                if distance < len(terms):
                    if np.isnan(terms[distance]):
                        terms[distance] = 1 - (distance / sigma) ** theta.psi
                    crowd[i] += terms[distance]
    shared = np.empty(size)
    for i in range(size):
        fitness = raw(archive, i)  # Dividing a negative one would reward a crowd.
        shared[i] = fitness / crowd[i] if fitness > 0 else fitness * crowd[i]
    return shared


@routine
def _ranked(values: Array) -> Array:
    """Places from the highest value down, and of equals the newest first."""
    ranked = np.empty(len(values), np.int64)
    for i in range(len(values)):
        ahead = 0
        for j in range(len(values)):
            ahead += (values[j] > values[i]) | (values[j] == values[i]) & (j > i)
        ranked[ahead] = i
    return ranked
