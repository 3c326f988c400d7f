"""Makes chromosomes: arrays of hex digits, in which whole chunks follow a header.

Each operator that touches a child logs a birth of its own. Only the last is evaluated.
"""

from typing import Any

import numpy as np

from evostore.engines.meta_ga.notes import log_metric
from evostore.engines.meta_ga.theta import portion
from evostore.engines.operators import draw
from evostore.engines.run import Run, evaluate
from evostore.events import rows
from evostore.events.bits import copy
from evostore.events.buffer import log_birth, log_mates, open_step
from evostore.events.genomes import log_digits
from evostore.jit import Array, Record, helper, routine

SHAPE = rows.record(header="i8", chunk="i8", shortest="i8", longest="i8")  # all in digits
MOST_BIRTHS, MOST_NOTES = 6, 7  # for one child

Chromosome = tuple[int, Array]  # an individual and its digits


@routine
def create(run: Run, shortest: int, longest: int) -> Chromosome:
    x = _random_digits(run, shortest + draw(run, longest - shortest + 1))
    individual = log_birth(run.log, rows.CREATION, 0, rows.NONE)
    log_digits(run.log, x[:0], x)
    return individual, x


@routine
def evaluate_digits(run: Run, x: Array) -> float:
    """Evaluates the last born."""
    log, wide = run.log, np.empty(len(x), np.int64)
    birth = log.steps[log.head.steps - 1]
    if log.head.seq > birth.seq + 1:  # Metrics came between, so it cannot share the birth's step.
        open_step(log, 0, 0, birth.individual, birth.individual)
    copy(x, wide)
    return evaluate(run, wide)


@routine
def breed(
    run: Run, names: Record, shape: Record, theta: Record, p: Chromosome, q: Chromosome
) -> Chromosome:
    """An operator that lacks chunks, or would leave the range of lengths, is skipped."""
    c, mate, y, size = p[1], q[0], q[1], shape.chunk
    child = p
    none: Any = np.int64(rows.NONE)  # As a literal, it would have `_born` compiled for each use.

    if _happens(run, theta.crossover) and min(len(c), len(y)) > 1:
        cut = 1 + draw(run, min(len(c), len(y)) - 1)
        c = _spliced(c, cut, len(c), y[cut:])
        child = _born(run, names, names.one_point, child, mate, c, cut, none)

    if _happens(run, theta.crossover_chunk) and min(_chunks(shape, c), _chunks(shape, y)) > 0:
        at = _start(shape, draw(run, _chunks(shape, c)))
        source = _start(shape, draw(run, _chunks(shape, y)))
        c = _spliced(c, at, at + size, y[source : source + size])
        child = _born(run, names, names.chunk_crossover, child, mate, c, at, source)

    chunks = _chunks(shape, c)
    if _happens(run, theta.swap_chunk) and chunks > 1:
        one = draw(run, chunks)
        at, source = _start(shape, one), _start(shape, (one + 1 + draw(run, chunks - 1)) % chunks)
        half = _spliced(c, at, at + size, c[source : source + size])
        c = _spliced(half, source, source + size, c[at : at + size])
        child = _born(run, names, names.chunk_swap, child, none, c, at, source)

    if _happens(run, theta.add_chunk) and shape.header <= len(c) <= shape.longest - size:
        at = _start(shape, draw(run, chunks + 1))
        c = _spliced(c, at, at, _random_digits(run, size))
        child = _born(run, names, names.chunk_add, child, none, c, at, none)

    if _happens(run, theta.delete_chunk) and len(c) - size >= max(shape.header, shape.shortest):
        at = _start(shape, draw(run, _chunks(shape, c)))
        c = _spliced(c, at, at + size, c[:0])
        child = _born(run, names, names.chunk_delete, child, none, c, at, none)

    if _happens(run, theta.mutation):
        c = _changed(run, c, max(1, portion(theta.mutation_proportion, len(c))))
        child = _born(run, names, names.digit_change, child, none, c, none, none)
    elif _same(c, p[1]):  # A clone would earn its batch the parent's fitness for nothing.
        c = _changed(run, c, 1)
        child = _born(run, names, names.clone_change, child, none, c, none, none)
    return child


@routine
def _born(
    run: Run,
    names: Record,
    operator: int,
    parent: Chromosome,
    mate: int,
    x: Array,
    locus: int,
    source: int,
) -> Chromosome:
    """The places are logged too: between like digits, a difference does not show them."""
    log, crossed = run.log, mate != rows.NONE
    individual = log_birth(log, rows.CROSSOVER if crossed else rows.MUTATION, operator, parent[0])
    if crossed:
        log_mates(log, (mate,))
    log_digits(log, parent[1], x)
    if locus != rows.NONE:
        log_metric(log, names.locus, locus, individual)
    if source != rows.NONE:
        log_metric(log, names.source_locus, source, individual)
    return individual, x


@helper
def _happens(run: Run, chance: float) -> bool:
    return run.rng.random() < chance


@helper
def _chunks(shape: Record, x: Array) -> int:
    return int(max(0, len(x) - shape.header) // shape.chunk)


@helper
def _start(shape: Record, chunk: int) -> int:
    return int(shape.header + chunk * shape.chunk)


@helper
def _same(x: Array, y: Array) -> bool:
    i = 0
    while i < min(len(x), len(y)) and x[i] == y[i]:
        i += 1
    return i == len(x) == len(y)


@routine
def _random_digits(run: Run, count: int) -> Array:
    x = np.empty(count, np.uint8)
    for i in range(count):
        x[i] = draw(run, 16)
    return x


@routine
def _spliced(x: Array, start: int, end: int, inserted: Array) -> Array:
    """x, with `inserted` in place of x[start:end]."""
    y = np.empty(len(x) - (end - start) + len(inserted), np.uint8)
    copy(x[:start], y)
    copy(inserted, y[start:])
    copy(x[end:], y[start + len(inserted) :])
    return y


@routine
def _changed(run: Run, x: Array, count: int) -> Array:
    """x, with other values at `count` distinct loci, which Floyd's algorithm draws."""
    y = x.copy()
    for last in range(len(x) - count, len(x)):
        locus = draw(run, last + 1)
        if y[locus] != x[locus]:
            locus = last
        y[locus] = (x[locus] + 1 + draw(run, 15)) % 16
    return y
