"""Whole populations that a long run leaves now and then, so that replay need not start from 0.

They are no events: where they fall depends on when an engine pauses, so no digest covers them.
"""

from typing import NamedTuple

import numpy as np

from evostore.events import rows
from evostore.jit import Array

SPACING = 1 << 17  # births between two keyframes, at least
BIRTHS_PER_WORD = 32  # and so many for each of a keyframe's words, which bounds the disk they take

# A row for each copy of each member. Its words are those of a WHOLE birth of bits.
MEMBER = rows.record(population="i4", generation="i4", individual="i4", word_count="i4")


class Keyframe(NamedTuple):
    members: dict[str, Array]
    words: Array


def spacing(members: int, n: int) -> int:
    return max(SPACING, BIRTHS_PER_WORD * members * _words_each(n))


def keyframe(generation: int, population: int, ids: Array, genomes: Array, n: int) -> Keyframe:
    """One population at the end of a generation, from its packed bits."""
    width = _words_each(n)
    words = np.insert(genomes.view("<u2")[:, : width - 1].astype(np.uint32), 0, n, axis=1)
    values = population, generation, ids, width
    columns = (np.full(len(ids), value, np.int32) for value in values)
    return Keyframe(dict(zip(MEMBER.names or (), columns, strict=True)), words.ravel())


def _words_each(n: int) -> int:
    return 1 + -(-n // rows.MASK_BITS)
