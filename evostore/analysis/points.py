"""What diversity and dimension share: which genomes are equal, and which frames can be measured."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from evostore.events import rows
from evostore.jit import Array, routine
from evostore.replay.frames import Frames

REASONS = (
    "empty",
    "variable_length",
    "non_finite",
    "too_few",
    "too_few_distinct",
    "ties",
    "near_duplicates",
)
EMPTY, VARIABLE_LENGTH, NON_FINITE, TOO_FEW, TOO_FEW_DISTINCT, TIES, NEAR_DUPLICATES = range(7)
USABLE = -1
MAX_POINTS = 2000  # Measures that compare all pairs use a fixed draw of at most this many.


class Points(NamedTuple):
    """The distinct genomes of some frames, in the order of their bytes."""

    gene: int
    words: Array
    lengths: Array
    finite: Array
    members: Array  # rows of `words`
    starts: Array
    ends: Array
    is_sequence: bool


def points(frames: Frames) -> Points:
    genomes = frames.genomes
    words, finite = genomes.words, np.ones(len(genomes.ids), bool)
    if genomes.gene == rows.REAL:
        reals = words.view(np.float64)
        finite[:] = np.isfinite(reals).all(axis=1)
        words = np.where(reals == 0, 0, words)  # -0.0 equals 0.0
    keyed = np.column_stack([words, genomes.lengths])
    as_bytes = keyed.view(f"V{8 * keyed.shape[1]}").ravel()
    _, first, row = np.unique(as_bytes, return_index=True, return_inverse=True)
    return Points(
        genomes.gene,
        words[first],
        genomes.lengths[first],
        finite[first],
        row[frames.members],
        frames.starts,
        frames.ends,
        frames.is_sequence,
    )


@routine
def distinct(values: Array, seen_in: Array, frame: int) -> Array:
    """`values` without repeats. `seen_in` holds the last frame in which each value occurred."""
    found, count = np.empty(len(values), np.int64), 0
    for value in values:
        if seen_in[value] != frame:
            seen_in[value], found[count] = frame, value
            count += 1
    return found[:count]


@routine
def obstacle(points: Points, chosen: Array) -> int:
    """Why these genomes have no distances by position, or USABLE."""
    if len(chosen) == 0:
        return EMPTY
    if points.is_sequence:
        return VARIABLE_LENGTH
    if points.gene == rows.REAL:
        for i in chosen:
            if points.lengths[i] != points.lengths[chosen[0]]:
                return VARIABLE_LENGTH
        for i in chosen:
            if not points.finite[i]:
                return NON_FINITE
    return USABLE


@routine
def centred(points: Points, chosen: Array) -> tuple[Array, int]:
    """Real genomes less their mean, in units of 2**exponent that keep their squares in range."""
    reals = points.words.view(np.float64)
    x = np.empty((len(chosen), points.lengths[chosen[0]]))
    for i in range(len(x)):
        for j in range(x.shape[1]):
            # From the first point, since a mean is rounded. Halved, so that it cannot overflow.
            x[i, j] = reals[chosen[i], j] / 2 - reals[chosen[0], j] / 2
    largest = 0.0
    for value in x.flat:
        largest = max(largest, abs(value))
    exponent = max(math.frexp(largest)[1], -1000)
    scale = math.ldexp(1.0, -exponent)
    for j in range(x.shape[1]):
        total = 0.0
        for i in range(len(x)):
            x[i, j] *= scale
            total += x[i, j]
        for i in range(len(x)):
            x[i, j] -= total / len(x)
    return x, exponent + 1


def table(frames: Frames, results: Array) -> pl.DataFrame:
    """A kernel's records beside their timeline. NaN becomes NULL, and reasons become words."""
    words = pl.Series([*REASONS, None])  # USABLE is the last
    columns = [
        words[results[name]].alias(name)
        if name.endswith("reason")
        else pl.Series(name, results[name].copy(), nan_to_null=True)
        for name in results.dtype.names or ()
    ]
    return frames.timeline.hstack(columns)


def blank(count: int, dtype: np.dtype[np.void]) -> Array:
    results = np.empty(count, dtype)
    for name in dtype.names or ():
        results[name] = np.nan if dtype[name].kind == "f" else USABLE
    return results
