"""Summaries of sets of scores. They only ever merge, so no rounding error outlives its window."""

import numpy as np

from evostore.jit import Array, helper, kernel

# COUNT leaves out NaN, SQUARES are about the mean, and TIES counts the copies of BEST.
SIZE, COUNT, TOTAL, SQUARES, BEST, TIES, WORST = range(7)
Summary = tuple[float, float, float, float, float, float, float]
NOBODY: Summary = (0.0, 0.0, 0.0, 0.0, np.nan, 0.0, np.nan)
FIELDS = len(NOBODY)


@helper
def one(score: float, copies: float) -> Summary:
    if np.isnan(score):
        return copies, 0.0, 0.0, 0.0, np.nan, 0.0, np.nan
    return copies, copies, copies * score, 0.0, score, copies, score


@helper
def merge(a: Summary, b: Summary) -> Summary:
    size, m, n = a[SIZE] + b[SIZE], a[COUNT], b[COUNT]
    if m == 0 or n == 0:
        c = a if m else b
        return size, c[COUNT], c[TOTAL], c[SQUARES], c[BEST], c[TIES], c[WORST]
    apart = a[TOTAL] * n - b[TOTAL] * m
    squares = a[SQUARES] + b[SQUARES] + apart * apart / (m * n * (m + n))
    best = max(a[BEST], b[BEST])
    ties = a[TIES] * (a[BEST] == best) + b[TIES] * (b[BEST] == best)
    return size, m + n, a[TOTAL] + b[TOTAL], squares, best, ties, min(a[WORST], b[WORST])


@helper
def load(table: Array, i: int) -> Summary:
    """A table has a column for each summary. One with a single row holds plain scores."""
    if len(table) == 1:
        return one(table[0, i], 1.0)
    t = table
    return t[0, i], t[1, i], t[2, i], t[3, i], t[4, i], t[5, i], t[6, i]


@helper
def save(table: Array, i: int, summary: Summary) -> None:
    for field in range(FIELDS):
        table[field, i] = summary[field]


@kernel
def slide(table: Array, starts: Array, ends: Array) -> Array:
    """The summary of each range of columns, in linear time. Neither bound may ever go back."""
    merged = np.empty((FIELDS, len(starts)))
    # A range is a tail of the columns from `first` to `middle`, and the head from there to `end`.
    tails = np.empty((FIELDS, np.max(ends - starts) if len(starts) else 0))
    first = middle = end = 0
    head = NOBODY
    for k in range(len(starts)):
        if starts[k] >= middle:
            first, middle, end, head, tail = starts[k], ends[k], ends[k], NOBODY, NOBODY
            for i in range(middle - 1, first - 1, -1):
                tail = merge(load(table, i), tail)
                save(tails, i - first, tail)
        for i in range(end, ends[k]):
            head = merge(head, load(table, i))
        end = ends[k]
        save(merged, k, merge(load(tails, starts[k] - first), head) if starts[k] < middle else head)
    return merged
