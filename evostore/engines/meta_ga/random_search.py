"""The baseline for a meta-GA: every batch is drawn like its first."""

from collections.abc import Iterator

import numpy as np

from evostore.engines.engine import engine
from evostore.engines.meta_ga.archive import Level
from evostore.engines.meta_ga.batches import BatchSize, Length, check_lengths
from evostore.engines.meta_ga.variation import create, evaluate_digits
from evostore.engines.run import Run, finished
from evostore.engines.setup import Setup
from evostore.events import rows
from evostore.events.bits import copy
from evostore.events.buffer import has_room, log_selection
from evostore.events.genomes import most_digit_words
from evostore.jit import Array, kernel


@engine(parameters=(), layout=check_lengths, genome="sequence")
def random_digits(
    setup: Setup, batch_size: BatchSize = 40, min_length: Length = 2, max_length: Length = 3000
) -> Iterator[tuple[Level]]:
    """Random search on hex digits: batches of uniform length and content."""
    ids, lengths = np.zeros((2, batch_size), np.int64)
    digits, fitness = np.empty((batch_size, max_length), np.uint8), np.empty(batch_size)
    words, size = batch_size * (most_digit_words(max_length) + 2), 0
    setup.reserve_capacity(batch_size + 2, 8 * words, 0)  # several batches between pauses
    while not setup.finished:
        size = _search(setup.run, size, ids, lengths, digits, fitness, min_length, words)
        yield (Level(ids[:size], [digits[i, : lengths[i]] for i in range(size)], fitness[:size]),)


@kernel
def _search(
    run: Run,
    size: int,
    ids: Array,
    lengths: Array,
    digits: Array,
    fitness: Array,
    shortest: int,
    words: int,
) -> int:
    """Returns the size of the last batch."""
    while not finished(run) and has_room(run.log, len(ids) + 2, words, 0):
        log_selection(run.log, rows.REMOVED, ids[:size])
        size = 0
        while size < len(ids) and not finished(run):
            ids[size], x = create(run, shortest, digits.shape[1])
            lengths[size], fitness[size] = len(x), evaluate_digits(run, x)
            copy(x, digits[size])
            size += 1
        log_selection(run.log, rows.SURVIVED, ids[:size])
        run.log.head.generation += 1
    return size
