"""A genome as the words of its birth: its difference from a parent, or all of it.

In memory every genome is an int64 array: packed bits, integers, or the bit patterns of reals.

    LOCI     the changed loci, then their genes
    MASK     the number of mask words, a mask of the changed loci, then their genes
    WHOLE    the length, then every gene
    SPLICE   where the length changed: start, genes removed, genes inserted, then those genes

A gene takes one word (INTEGER) or two (LONG, REAL). A changed BIT takes none, since it flips.
In a birth that is PACKED, the integers are hex digits, four to a word from its lowest bits on.
A TWIN has no words for its genome: the two children of an exchange of bits share one difference.
"""

import numpy as np

from evostore.events import rows
from evostore.events.bits import flip, lowest_one, popcount
from evostore.events.buffer import Log, add_flags, add_word
from evostore.events.rows import MASK_BITS
from evostore.jit import Array, helper

DIGITS_PER_WORD = MASK_BITS // 4


@helper
def _mask_words(length: int) -> int:
    return (length + MASK_BITS - 1) // MASK_BITS


@helper
def most_words(n: int) -> int:
    """The most that a string of n bits can take, in any form."""
    return 3 + _mask_words(n)


@helper
def most_digit_words(n: int) -> int:
    """The most that n hex digits can take, in any form and with one mate."""
    return 6 + 2 * _mask_words(n) + n // DIGITS_PER_WORD


@helper
def _mask_word(x: Array, i: int) -> int:
    first = i * MASK_BITS
    return int(x[first >> 6] >> (first & 63) & (1 << MASK_BITS) - 1)


@helper
def log_bits(log: Log, x: Array, n: int) -> None:
    add_flags(log, rows.WHOLE)
    add_word(log, n)
    for i in range(_mask_words(n)):
        add_word(log, _mask_word(x, i))


@helper
def log_flips(log: Log, parent: Array, child: Array, n: int) -> None:
    mask_size = _mask_words(n)
    flips = 0
    for i in range(len(child)):
        flips += popcount(parent[i] ^ child[i])
    if flips > mask_size:
        add_flags(log, rows.MASK)
        add_word(log, mask_size)
        for i in range(mask_size):
            add_word(log, _mask_word(parent, i) ^ _mask_word(child, i))
        return
    i = 0
    while flips:
        changed = parent[i] ^ child[i]
        while changed:
            bit = lowest_one(changed)
            add_word(log, 64 * i + bit)
            changed ^= np.int64(1) << bit
            flips -= 1
        i += 1


@helper
def log_genes(log: Log, gene: int, parent: Array, child: Array) -> None:
    """Integers or reals. A creation has an empty parent."""
    if gene == rows.INTEGER:
        for i in range(len(child)):
            if not -(2**31) <= child[i] < 2**31:
                gene = rows.LONG
    add_flags(log, gene)
    start, end, sparse = _log_form(log, parent, child)
    for i in range(start, end):
        if not sparse or parent[i] != child[i]:
            add_word(log, child[i])
            if gene != rows.INTEGER:
                add_word(log, child[i] >> 32)


@helper
def log_digits(log: Log, parent: Array, child: Array) -> None:
    """Integers from 0 to 15, in a quarter of the words that `log_genes` would take."""
    start, end, sparse = _log_form(log, parent, child)
    packed = log.steps[log.head.steps - 1].code & rows.FORM != rows.LOCI
    add_flags(log, rows.INTEGER | rows.PACKED * packed)
    full = MASK_BITS if packed else 4
    word = used = 0
    for i in range(start, end):
        if not sparse or parent[i] != child[i]:
            word, used = word | np.int64(child[i]) << used, used + 4  # type: ignore[assignment]
            if used == full:
                add_word(log, word)
                word = used = 0
    if used:
        add_word(log, word)


@helper
def _log_form(log: Log, parent: Array, child: Array) -> tuple[int, int, bool]:
    """Logs all but the genes. Returns their range, and whether only the changed ones are due."""
    n = len(child)
    if len(parent) == n > 0:
        return 0, n, _log_changed_loci(log, parent, child)
    if len(parent):
        start, end = _log_splice(log, parent, child)
        return start, end, False
    add_flags(log, rows.WHOLE)
    add_word(log, n)
    return 0, n, False


@helper
def _log_changed_loci(log: Log, parent: Array, child: Array) -> bool:
    n = len(child)
    mask_size = _mask_words(n)
    changes = 0
    for i in range(n):
        changes += parent[i] != child[i]
    if changes == n:
        add_flags(log, rows.WHOLE)
        add_word(log, n)
    elif changes > mask_size:
        add_flags(log, rows.MASK)
        add_word(log, mask_size)
        for first in range(0, n, MASK_BITS):
            mask = 0
            for i in range(first, min(first + MASK_BITS, n)):
                mask |= int(parent[i] != child[i]) << (i - first)
            add_word(log, mask)
    else:
        for i in range(n):
            if parent[i] != child[i]:
                add_word(log, i)
    return changes < n


@helper
def _log_splice(log: Log, parent: Array, child: Array) -> tuple[int, int]:
    shorter = min(len(parent), len(child))
    start = tail = 0
    while start < shorter and parent[start] == child[start]:
        start += 1
    while start + tail < shorter and parent[-1 - tail] == child[-1 - tail]:
        tail += 1
    add_flags(log, rows.SPLICE)
    add_word(log, start)
    add_word(log, len(parent) - tail - start)
    add_word(log, len(child) - tail - start)
    return start, len(child) - tail


@helper
def _word(words: Array, at: int) -> int:
    """Widened, since numba's arithmetic on unsigned words would stay unsigned."""
    return np.int64(words[at])  # type: ignore[return-value]


@helper
def holder(codes: Array, birth: int) -> int:
    """The birth whose words hold this one's difference from its parent."""
    return birth - int(codes[birth] & (rows.TWIN | rows.GENE) == rows.TWIN | rows.BIT)


@helper
def genome_start(code: int, words: Array, at: int) -> int:
    """Skips a crossover's mates."""
    return at + 1 + _word(words, at) if code & rows.BIRTH == rows.CROSSOVER else at


@helper
def child_length(code: int, words: Array, at: int, parent_length: int) -> int:
    if code & rows.FORM == rows.WHOLE:
        return _word(words, at)
    if code & rows.FORM == rows.SPLICE:
        return parent_length - _word(words, at + 1) + _word(words, at + 2)
    return parent_length


@helper
def _change(x: Array, locus: int, code: int, words: Array, genes: int, i: int) -> None:
    """Gives this locus the i-th of the genes that start at the word `genes`."""
    if code & rows.GENE == rows.BIT:
        flip(x, locus)
    elif code & rows.PACKED:
        x[locus] = _word(words, genes + i // DIGITS_PER_WORD) >> 4 * (i % DIGITS_PER_WORD) & 15
    elif code & rows.GENE == rows.INTEGER:
        x[locus] = (_word(words, genes + i) ^ 0x80000000) - 0x80000000  # restores the sign
    else:
        x[locus] = _word(words, genes + 2 * i) | _word(words, genes + 2 * i + 1) << 32


@helper
def apply_birth(code: int, words: Array, at: int, end: int, x: Array, length: int) -> None:
    """Turns the parent's genome `x`, of `length` genes and zeros after them, into the child's."""
    form, gene = code & rows.FORM, code & rows.GENE
    if form == rows.LOCI:
        count = (end - at) // (1 if gene == rows.BIT else 2 if gene == rows.INTEGER else 3)
        for i in range(count):
            _change(x, _word(words, at + i), code, words, at + count, i)
    elif form == rows.MASK:
        genes, count = at + 1 + _word(words, at), 0
        for i in range(_word(words, at)):
            mask = _word(words, at + 1 + i)
            while mask:
                _change(x, MASK_BITS * i + lowest_one(mask), code, words, genes, count)
                mask, count = mask & mask - 1, count + 1
    elif form == rows.SPLICE:
        start, removed, inserted = _word(words, at), _word(words, at + 1), _word(words, at + 2)
        _shift(x, start + removed, length, inserted - removed)
        for i in range(inserted):
            _change(x, start + i, code, words, at + 3, i)
    else:
        for i in range(len(x)):
            x[i] = 0
        if gene != rows.BIT:
            for i in range(_word(words, at)):
                _change(x, i, code, words, at + 1, i)
        else:
            for i in range(end - at - 1):
                x[i * MASK_BITS >> 6] |= _word(words, at + 1 + i) << (i * MASK_BITS & 63)


@helper
def _shift(x: Array, start: int, end: int, by: int) -> None:
    if by > 0:
        for i in range(end - 1, start - 1, -1):
            x[i + by] = x[i]
    else:
        for i in range(start, end):
            x[i + by] = x[i]
        for i in range(end + by, end):
            x[i] = 0
