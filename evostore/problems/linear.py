"""Witt's linear functions, whose values may need more than a double's 53 bits.

Each fitness is the double nearest to the true value, so unequal doubles are in the true order.
Equal ones are settled by the problem's `order`.
"""

import math
import sys

import numpy as np

from evostore.errors import SpecError
from evostore.events.bits import copy, lowest_one, word_count
from evostore.jit import Array, helper
from evostore.problems.problem import problem

Weights = list[int | float] | None
MOST_PARTIALS = 2100  # partial sums share no bit, and doubles span 2,098
# A sum is kept as its number of partials, then those. The data ends with two: that of the last
# genome evaluated, and one for comparisons.
SUM = 1 + MOST_PARTIALS


@helper
def _half_word(x: Array, k: int) -> int:
    return int(x[k >> 1]) >> 32 * (k & 1) & 0xFFFFFFFF if k >= 0 else 0


@helper
def _by_highest_difference(x: Array, y: Array, data: Array) -> int:
    for k in range(2 * len(x) - 1, -1, -1):
        if _half_word(x, k) != _half_word(y, k):
            return 1 if _half_word(x, k) > _half_word(y, k) else -1
    return 0


@problem(order=_by_highest_difference)
def binval(x: Array, n: int) -> float:
    """The string read as a binary number, in which locus i counts 2^i."""
    top = 2 * len(x) - 1
    while top > 0 and _half_word(x, top) == 0:
        top -= 1
    if top >= 32:
        return math.inf
    rest = 0.0  # Of the bits below the top 96, rounding needs to know only whether there are any.
    for k in range(top - 2):
        if _half_word(x, k):
            rest = 0.5
    a, b, c = _half_word(x, top), _half_word(x, top - 1), _half_word(x, top - 2)
    high, low = float(a << 21 | b >> 11), float((b & 0x7FF) << 32 | c) + rest  # both exact
    return (high * 2.0**43 + low) * math.ldexp(1.0, 32 * (top - 2))


def _terms(n: int, weights: Weights = None) -> Array:
    """The doubles in a weight, each weight as that many, the last genome, and the two sums."""
    scratch = np.zeros(word_count(n) + 2 * SUM)
    if weights is None:
        return np.concatenate([[1.0], np.arange(1.0, n + 1), scratch])
    if len(weights) != n:
        raise SpecError(f"linear has {len(weights)} weights, but n = {n}. Leave n out.")
    limit = sys.float_info.max / 4
    if any(abs(w) > limit for w in weights) or sum(abs(float(w)) for w in weights) > limit:
        raise SpecError(f"The sizes of linear's weights must add up to less than {limit:.0e}.")
    columns: list[list[float]] = []
    while not columns or any(weights):
        columns.append([float(w) for w in weights])
        weights = [w - int(float(w)) if isinstance(w, int) else 0 for w in weights]
    return np.concatenate([[len(columns)], np.transpose(columns).flat, scratch])


@helper
def _add_gap(total: Array, x: Array, y: Array, data: Array) -> float:
    """Adds f(x) - f(y) to a sum, and returns the double nearest to that sum."""
    each, partials, count = int(data[0]), total[1:], int(total[0])
    for i in range(len(x)):
        changed = x[i] ^ y[i]
        while changed:
            bit = lowest_one(changed)
            changed ^= np.int64(1) << bit
            sign, first = 1.0 if x[i] >> bit & 1 else -1.0, 1 + (64 * i + bit) * each
            for term in range(first, first + each):
                count = _add(partials, count, sign * data[term])
    total[0] = count
    return _nearest(partials, count)


@helper
def _add(partials: Array, count: int, value: float) -> int:
    """Shewchuk's exact sum: each rounding error is kept as a partial, the smallest first."""
    kept = 0
    for i in range(count):
        total = value + partials[i]
        taken = total - value
        error = (value - (total - taken)) + (partials[i] - taken)
        if error != 0:
            partials[kept], kept = error, kept + 1
        value = total
    partials[kept] = value
    return kept + 1


@helper
def _nearest(partials: Array, count: int) -> float:
    total = 0.0
    for i in range(count - 1, -1, -1):
        rounded = total + partials[i]
        error, total = partials[i] - (rounded - total), rounded
        if error != 0:
            # If that was a tie, the smaller partials decide it.
            pushed = i > 0 and (error > 0) == (partials[i - 1] > 0)
            if pushed and (total + 2 * error) - total == 2 * error:
                total += 2 * error
            break
    return total


@helper
def _by_exact_gap(x: Array, y: Array, data: Array) -> int:
    data[-SUM] = 0
    return int(np.sign(_add_gap(data[-SUM:], x, y, data)))


def _where_positive(n: int, data: Array) -> Array:
    return np.asarray(data[1 :: int(data[0])][:n] > 0)


@problem(
    prepare=_terms,
    order=_by_exact_gap,
    optimum=_where_positive,
    n=lambda weights: len(weights) if weights else None,
)
def linear(x: Array, n: int, data: Array) -> float:
    """The sum of the weights of the ones: any numbers, by default 1 to n."""
    # The sum is exact, so going on from the last genome gives the same as starting from zero.
    last = data[-2 * SUM - len(x) : -2 * SUM].view(np.int64)
    fitness = _add_gap(data[-2 * SUM :], x, last, data)
    copy(x, last)
    return fitness
