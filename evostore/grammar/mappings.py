"""From a bit string to a sentence, by GE (O'Neill and Ryan) or WHGE (Bartoli, Castelli, Medvet).

Both read the grammar from a `table` of integers. There a terminal is the complement of its
number, and a non-terminal or an option is the place of its record:

    the table    the mapping, codon_bits, max_wraps, then the records, the start's first
    a rule       its weight, the counts of its options and of its shortest ones, then both lists
    an option    its length, then its symbols

The sentence grows from the front of `work`, and the stack of open symbols from the back. Each of
those will give a terminal at least, so the limit on a sentence is also the limit on the stack.
"""

from itertools import accumulate

import numpy as np

from evostore.events.bits import ones, popcount
from evostore.grammar.rules import Rules, heights, terminals, weights
from evostore.jit import Array, helper

MAX_TERMINALS = 100_000
WORK = 3 * MAX_TERMINALS
INVALID = -1

MAPPINGS = ("ge", "whge")
MAPPING, CODON_BITS, MAX_WRAPS, START = range(4)
WEIGHT, OPTION_COUNT, SHORTEST_COUNT, OPTIONS = range(4)


def tabulate(rules: Rules, mapping: str, codon_bits: int, max_wraps: int, depth: int) -> Array:
    height, weight = heights(rules), weights(rules, depth)
    # Each rule gets room for the case that all its options are shortest.
    *places, end = accumulate((OPTIONS + 2 * len(own) for own in rules.values()), initial=START)
    code = dict(zip(rules, places, strict=True)) | {t: ~i for i, t in enumerate(terminals(rules))}
    table = [MAPPINGS.index(mapping), codon_bits, max_wraps] + [0] * (end - START)
    for name, options in rules.items():
        every, shortest = [], []
        for option in options:
            every.append(len(table))
            if all(height[symbol] < height[name] for symbol in option):
                shortest.append(len(table))
            table += [len(option), *(code[symbol] for symbol in option)]
        record = [weight[name], len(every), len(shortest), *every, *shortest]
        table[code[name] : code[name] + len(record)] = record
    return np.array(table, np.int64)


@helper
def derive(x: Array, n: int, table: Array, work: Array) -> int:
    """Returns how many terminals, whose numbers are then at the front of `work`, or INVALID."""
    return _whge(x, n, table, work) if table[MAPPING] else _ge(x, n, table, work)


@helper
def _ge(x: Array, n: int, table: Array, work: Array) -> int:
    """Each expansion of the leftmost non-terminal uses up a codon, even if it has no choice."""
    width = table[CODON_BITS]
    codons = n // width
    size, used, top = 0, 0, WORK - 1
    work[top] = START
    while top < WORK:
        symbol, top = work[top], top + 1
        if symbol < 0:
            work[size], size = ~symbol, size + 1
            continue
        if used == codons * (table[MAX_WRAPS] + 1):
            return INVALID
        codon, used = _bits(x, used % codons * width, width), used + 1
        option = table[symbol + OPTIONS + codon % table[symbol + OPTION_COUNT]]
        top -= table[option]
        if size + WORK - top > MAX_TERMINALS:
            return INVALID
        for j in range(table[option]):
            work[top + j] = table[option + 1 + j]
    return size


@helper
def _whge(x: Array, n: int, table: Array, work: Array) -> int:
    """Each non-terminal holds a slice of the genome, which picks its option and is then shared."""
    size, top = 0, WORK - 3
    work[top], work[top + 1], work[top + 2] = START, 0, n
    while top < WORK:
        symbol, start, length, top = work[top], work[top + 1], work[top + 2], top + 3
        if symbol < 0:
            work[size], size = ~symbol, size + 1
            continue
        choices = table[symbol + OPTION_COUNT]
        if length < choices:
            count = _ones_in(x, start, length) if length else ones(x)
            option = table[symbol + OPTIONS + choices + count % table[symbol + SHORTEST_COUNT]]
        else:
            option = table[symbol + OPTIONS + _densest(x, start, length, choices)]
        top -= 3 * table[option]
        if 3 * size + WORK - top > 3 * MAX_TERMINALS:
            return INVALID
        _share(table, option, start, length, work, top)
    return size


@helper
def _densest(x: Array, start: int, length: int, parts: int) -> int:
    """Which of so many even parts of a slice has the highest share of ones."""
    short, longer = length // parts, length % parts
    highest, found, tied, total, at = -1, 0, 0, 0, start
    for j in range(parts):
        count = _ones_in(x, at, short + (j < longer))
        density = count * (short + (j >= longer))  # the share, times short * (short + 1)
        if density > highest:
            highest, found, tied = density, j, 0
        tied += density == highest
        total, at = total + count, at + short + (j < longer)
    for _ in range(total % tied):  # The ones in the whole slice settle a tie.
        density = -1
        while density != highest:
            found += 1
            count = _ones_in(
                x, start + found * short + min(found, longer), short + (found < longer)
            )
            density = count * (short + (found >= longer))
    return found


@helper
def _share(table: Array, option: int, start: int, length: int, work: Array, top: int) -> None:
    """Puts an option's symbols on the stack, each with a part of the slice by its weight."""
    count, weight, claimed = table[option], 0, 0
    if count > length:
        length = 0
    for j in range(count):
        weight += _weight(table, table[option + 1 + j])
    for j in range(count):
        symbol = work[top + 3 * j] = table[option + 1 + j]
        claim = work[top + 3 * j + 2] = _weight(table, symbol) * length // max(weight, 1)
        claimed += claim
    times = length // claimed if claimed else 0
    left = length - times * claimed  # dealt out in turn, to terminals too
    each, extra = left // count, left % count
    for j in range(count):
        part = work[top + 3 * j + 2] * times + each + (j < extra)
        # Always less than the whole, so the derivation ends.
        work[top + 3 * j + 1], work[top + 3 * j + 2] = start, min(part, max(length - 1, 0))
        start += part


@helper
def _weight(table: Array, symbol: int) -> int:
    return 0 if symbol < 0 else int(table[symbol + WEIGHT])


@helper
def _bits(x: Array, start: int, count: int) -> int:
    """From 1 to 32 loci as a number, of which the first is the lowest bit."""
    word, shift = start >> 6, start & 63
    value = int(x[word] >> shift)
    if shift + count > 64:
        value = value & (1 << 64 - shift) - 1 | int(x[word + 1]) << 64 - shift
    return value & (1 << count) - 1


@helper
def _ones_in(x: Array, start: int, length: int) -> int:
    count = 0
    while length > 32:
        count, start, length = count + popcount(_bits(x, start, 32)), start + 32, length - 32
    return count + popcount(_bits(x, start, length))
