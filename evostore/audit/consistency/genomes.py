"""That each birth's words make a genome. Replay checks no bounds, so this comes before any."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evostore.audit.consistency.history import History
from evostore.audit.findings import Fault
from evostore.events import rows
from evostore.events.bits import popcount
from evostore.events.genomes import DIGITS_PER_WORD, genome_start, holder
from evostore.jit import Array, helper, kernel

STRETCH_WORDS = 1 << 21
BROKEN = -1


class Sizes(NamedTuple):
    """Of each individual."""

    lengths: Array
    changes: Array  # the genes in which it differs from its first parent


def measure(history: History) -> Sizes:
    births = history.births
    sizes = Sizes(*np.zeros((2, births.count), np.int64))
    at = _measure(births.code, births.parent, *history.birth_words, *sizes)
    if at < births.count:
        raise Fault(f"the genome of individual {at} cannot be replayed", births.seq[at])
    return sizes


def replayed(history: History, teams: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Some rows of these ids at a time, the words of their genomes, and the lengths of those."""
    pedigree = history.pedigree
    count = max(1, STRETCH_WORDS // (teams.shape[1] * (pedigree.words_each(teams.ravel()) + 1)))
    for start in range(0, len(teams), count):
        part = slice(start, start + count)
        ids, places = np.unique(teams[part], return_inverse=True)
        genomes = pedigree.genomes(ids)
        yield part, genomes.words[places], genomes.lengths[places]


@kernel
def _measure(
    codes: Array, parents: Array, offsets: Array, words: Array, lengths: Array, changes: Array
) -> int:
    """Returns how many births are sound."""
    for i in range(len(codes)):
        code, before = codes[i], 0
        if code & rows.BIRTH != rows.CREATION:
            before = lengths[parents[i]]
            if _kind(code) != _kind(codes[parents[i]]):
                return i
        elif code & rows.FORM != rows.WHOLE:
            return i
        own = words[genome_start(code, words, offsets[i]) : offsets[i + 1]]
        if holder(codes, i) != i:
            # Replay looks only one birth back for the difference.
            paired = (
                code & codes[i - 1] & rows.BIRTH == rows.CROSSOVER and holder(codes, i - 1) == i - 1
            )
            if (
                not paired
                or code & rows.FORM
                or _kind(codes[i - 1]) != rows.BIT
                or lengths[i - 1] != before
            ):
                return i
            lengths[i], changes[i], used = before, changes[i - 1], 0
        else:
            lengths[i], changes[i], used = _form(code, own, before)
        if used == BROKEN or used + _gene_words(code, changes[i]) != len(own):
            return i
    return len(codes)


@helper
def _kind(code: int) -> int:
    return rows.INTEGER if code & rows.GENE == rows.LONG else code & rows.GENE


@helper
def _gene_words(code: int, genes: int) -> int:
    if code & rows.GENE == rows.BIT:
        return 0
    if code & rows.PACKED:
        return (genes + DIGITS_PER_WORD - 1) // DIGITS_PER_WORD
    return genes if code & rows.GENE == rows.INTEGER else 2 * genes


@helper
def _form(code: int, words: Array, before: int) -> tuple[int, int, int]:
    """The child's length, its new genes, and the words that come before those genes."""
    form, bits = code & rows.FORM, code & rows.GENE == rows.BIT
    if form == rows.LOCI:
        count, last = len(words) // (1 + _gene_words(code & ~rows.PACKED, 1)), -1
        for i in range(count):
            if not last < np.int64(words[i]) < before:
                return 0, 0, BROKEN
            last = np.int64(words[i])  # type: ignore[assignment]
        return before, count, BROKEN if code & rows.PACKED else count
    if len(words) < (3 if form == rows.SPLICE else 1):
        return 0, 0, BROKEN
    first = int(np.int64(words[0]))
    if form == rows.MASK:
        count = _ones(words[1 : 1 + first], before)
        return before, count, BROKEN if count == BROKEN else 1 + first
    if form == rows.SPLICE:
        removed, inserted = int(np.int64(words[1])), int(np.int64(words[2]))
        fits = first + removed <= before and not bits
        return before - removed + inserted, inserted, 3 if fits else BROKEN
    if not bits:
        return first, first, 1
    fits = _ones(words[1:], first) != BROKEN and code & rows.BIRTH == rows.CREATION
    return first, first, len(words) if fits else BROKEN


@helper
def _ones(mask: Array, length: int) -> int:
    """Those in a mask of `length` loci."""
    if len(mask) != (length + rows.MASK_BITS - 1) // rows.MASK_BITS:
        return BROKEN
    count = 0
    for i in range(len(mask)):
        if np.int64(mask[i]) >> min(rows.MASK_BITS, length - rows.MASK_BITS * i):
            return BROKEN
        count += popcount(np.int64(mask[i]))  # type: ignore[arg-type]
    return count
