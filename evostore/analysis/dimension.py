"""Intrinsic dimension: the participation ratio, and four forms of TWO-NN (Facco and others).

docs/curves.md defines them. All come from one pass over the pairs, with no distance matrix.
"""

import math

import numpy as np
import polars as pl

from evostore.analysis import points as p
from evostore.analysis.edit_distance import EditDistances
from evostore.events import rows
from evostore.events.bits import popcount
from evostore.jit import Array, Record, helper, kernel, routine
from evostore.replay.frames import Frames

TIE = 1 + 1e-9
MAX_TIES_REAL, MAX_TIES_DISCRETE = 0.2, 0.85
MAX_RATIO = 100.0

RESULT = rows.record(
    size="i8",
    distinct_count="i8",
    points_used="i8",
    participation="f8",
    capped="f8",
    tie_fraction="f8",
    twonn="f8",
    twonn_paper="f8",
    twonn_origin="f8",
    twonn_mle="f8",
    reason="i8",
    twonn_reason="i8",  # for each TWO-NN form that has no value
)


def dimension(frames: Frames, points: p.Points) -> pl.DataFrame:
    results = p.blank(len(points.starts), RESULT)
    lots = np.random.default_rng(0).random((points.ends - points.starts).max())
    _measure(points, lots, results)
    # Mutation changes most reals, so their edit distances mostly equal their lengths.
    if points.is_sequence and points.gene != rows.REAL:
        _measure_sequences(points, lots, results)
    default = "twonn" if points.gene == rows.REAL else "participation"
    return p.table(frames, results).with_columns(default_estimator=pl.lit(default))


def _measure_sequences(points: p.Points, lots: Array, results: Array) -> None:
    distances = EditDistances(points)
    for frame, (start, end) in enumerate(zip(points.starts, points.ends, strict=True)):
        chosen = np.unique(points.members[start:end])
        if len(chosen) < 3:
            results["reason"][frame] = p.TOO_FEW_DISTINCT if len(chosen) else p.EMPTY
            continue
        chosen = np.sort(chosen[np.argsort(lots[: len(chosen)])[: p.MAX_POINTS]])
        matrix = distances.compute_matrix(chosen).astype(float)
        neighbours = np.partition(matrix, (1, 2), axis=1)  # Column 0 is the point itself.
        ratios = np.sort(neighbours[:, 2] / neighbours[:, 1])
        cap = int(points.lengths[chosen].max())
        _estimate_from_sums(matrix.sum(axis=1), (matrix**2).sum(), cap, ratios, results, frame)


@kernel
def _estimate_from_sums(
    sums: Array, squares: float, cap: int, ratios: Array, results: Array, frame: int
) -> None:
    results[frame].reason = p.USABLE
    if len(sums) >= 4:
        _participation(sums, squares, cap, results[frame])
    _two_nn(ratios, False, results[frame])


@kernel
def _measure(points: p.Points, lots: Array, results: Array) -> None:
    seen = np.full(len(points.words), -1)
    for frame in range(len(results)):
        members, result = points.members[points.starts[frame] : points.ends[frame]], results[frame]
        chosen = p.distinct(members, seen, frame)
        result.size, result.distinct_count = len(members), len(chosen)
        if len(chosen) > p.MAX_POINTS:
            in_order = chosen[np.argsort(chosen * 1.0)]  # as floats: numba compiles a sort per type
            chosen = in_order[np.argsort(lots[: len(chosen)])[: p.MAX_POINTS]]
        result.points_used, result.reason = len(chosen), p.obstacle(points, chosen)
        if result.reason == p.USABLE and len(chosen) < 3:
            result.reason = p.TOO_FEW_DISTINCT
        if result.reason == p.USABLE:
            _estimate(points, chosen, result)


@routine
def _estimate(points: p.Points, chosen: Array, result: Record) -> None:
    u, real = len(chosen), points.gene == rows.REAL
    # One row for each word or gene, so that the distances from a point to all others vectorise.
    width = points.words.shape[1]  # Rows of zeros round it up to a multiple of four.
    genes = np.zeros((width + -width % 4, u), np.int64)
    for i in range(u):
        for k in range(width):
            genes[k, i] = points.words[chosen[i], k]
    reals = np.ascontiguousarray(p.centred(points, chosen)[0].T) if real else np.empty((0, 0))
    lengths = points.lengths[chosen]
    # Only the sums and minima of integers vectorise. Doubles from 0 up are in the order of their
    # bits, so those serve as their keys.
    far, many = np.full(u, np.inf), np.full(u, 2**30, np.int32)
    sums, squares, nearest, second = (
        _pairs(points.gene, genes, reals, lengths, np.zeros(u), far, far.view(np.int64))
        if real
        else _pairs(points.gene, genes, reals, lengths, np.zeros(u, np.int64), many, many)
    )
    if u >= 4:
        _participation(sums, squares, _varying(points.gene, genes, lengths), result)
    ratios = np.full(u, np.inf)
    for i in range(u):
        if nearest[i] > 0:
            ratios[i] = math.sqrt(second[i] / nearest[i]) if real else second[i] / nearest[i]
    _two_nn(ratios[np.argsort(ratios)], real, result)


@routine
def _pairs(
    gene: int,
    genes: Array,
    reals: Array,
    lengths: Array,
    sums: Array,
    distances: Array,
    keys: Array,
) -> tuple[Array, float, Array, Array]:
    """Each point's sum of distances, the sum of all their squares, and each point's least two.

    `distances` is scratch space that starts out far, and `keys` the same memory as integers.
    """
    u, squares, nearest, second = len(lengths), 0.0, keys.copy(), keys.copy()
    for i in range(1, u):
        earlier = distances[:i]
        _distances(gene, genes, reals, lengths, i, earlier)
        total = squared = sums[i]  # still 0
        for j in range(i):
            d = earlier[j]
            total, squared, sums[j] = total + d, squared + d * d, sums[j] + d
        sums[i], squares = total, squares + 2.0 * squared
        _meet(keys[:i], nearest, second)
    kind = distances.dtype
    return sums * 1.0, squares, nearest.view(kind) * 1.0, second.view(kind) * 1.0


@helper
def _meet(distances: Array, nearest: Array, second: Array) -> None:
    """Brings all points' two least distances up to date with those from the next point."""
    i, ties = len(distances), 0
    least = runner_up = far = nearest[i]
    for j in range(i):
        second[j] = min(second[j], max(nearest[j], distances[j]))
        nearest[j], least = min(nearest[j], distances[j]), min(least, distances[j])
    for j in range(i):
        ties += distances[j] == least
        runner_up = min(runner_up, far if distances[j] == least else distances[j])
    nearest[i], second[i] = least, least if ties > 1 else runner_up


@helper
def _distances(gene: int, genes: Array, reals: Array, lengths: Array, i: int, out: Array) -> None:
    """From point i: the number of positions that differ, or the squared Euclidean distance."""
    for j in range(len(out)):
        out[j] = 0
    if gene == rows.BIT:
        for k in range(0, len(genes), 4):  # Four at once, since storing is the slow part.
            a, b, c, d = genes[k, i], genes[k + 1, i], genes[k + 2, i], genes[k + 3, i]
            for j in range(len(out)):
                half = popcount(genes[k, j] ^ a) + popcount(genes[k + 1, j] ^ b)
                out[j] += half + popcount(genes[k + 2, j] ^ c) + popcount(genes[k + 3, j] ^ d)
    elif gene == rows.REAL:
        for k in range(len(reals)):
            x = reals[k, i]
            for j in range(len(out)):
                out[j] += (reals[k, j] - x) * (reals[k, j] - x)
    else:
        for k in range(len(genes)):
            symbol, present = genes[k, i], k < lengths[i]
            for j in range(len(out)):
                out[j] += (genes[k, j] != symbol) | ((k < lengths[j]) != present)


@routine
def _varying(gene: int, genes: Array, lengths: Array) -> int:
    count, shortest, longest = 0, lengths.min(), lengths.max()
    for k in range(len(genes)):
        differences = 0
        for value in genes[k]:
            differences |= value ^ genes[k, 0]
        count += (
            popcount(differences)
            if gene == rows.BIT
            else int(differences != 0 or shortest <= k < longest)
        )
    return count


@routine
def _participation(sums: Array, squares: float, cap: int, result: Record) -> None:
    """(trace C)^2 / trace(C^2), made unbiased by Szekely and Rizzo's U-centring."""
    u, total = len(sums), sums.sum()
    q = squares - 2 * (sums * sums).sum() / (u - 2) + total**2 / ((u - 1) * (u - 2))
    value = (total / (u * (u - 1))) ** 2 * u * (u - 3) / q
    capped = q <= 1e-9 * squares or value > cap
    result.participation, result.capped = cap if capped else value, capped


@routine
def _two_nn(ratios: Array, real: bool, result: Record) -> None:
    """`ratios` are the sorted ratios of each point's second to its first neighbour's distance."""
    u, kept = len(ratios), 9 * len(ratios) // 10
    x, ties = np.log(ratios), 0
    while ties < u and ratios[ties] <= TIE:
        x[ties] = 0.0
        ties += 1
    result.tie_fraction = ties / u
    result.twonn_reason = p.TIES
    if result.tie_fraction > (MAX_TIES_REAL if real else MAX_TIES_DISCRETE):
        return
    if real and ratios[kept - 1] > MAX_RATIO:
        result.twonn_reason = p.NEAR_DUPLICATES
        return
    y = -np.log(1 - np.arange(u) / u)
    result.twonn = _slope(x[:kept], y[1 : kept + 1])
    if math.isinf(x[-1]):  # Two points are so close that their distance rounds to 0.
        result.twonn_reason = p.NEAR_DUPLICATES
        return
    result.twonn_origin, result.twonn_mle = _slope(x, y), (u - 1) / x.sum()
    if ratios[-1] > ratios[0] * TIE:
        result.twonn_paper = _slope(x - x.mean(), y)


@routine
def _slope(x: Array, y: Array) -> float:
    """Least squares through the origin. NaN if every x is 0."""
    return float((x * y).sum() / (x * x).sum())
