"""How spread out a population is. docs/curves.md defines the measures."""

import math

import numpy as np
import polars as pl

from evostore.analysis import points as p
from evostore.analysis.edit_distance import EditDistances
from evostore.events import rows
from evostore.jit import Array, Record, kernel, routine
from evostore.replay.frames import Frames
from evostore.replay.pedigree import Genomes

RESULT = rows.record(
    size="i8",
    unique_fraction="f8",
    unique_fitness_fraction="f8",
    mean_edit_distance="f8",
    normalized_edit_distance="f8",
    mean_hamming="f8",
    normalized_hamming="f8",
    locus_entropy="f8",
    coordinate_std="f8",
    rms_distance="f8",
    centroid_distance="f8",
    reason="i8",
)


def diversity(frames: Frames, points: p.Points) -> pl.DataFrame:
    if points.gene == rows.INTEGER and not points.is_sequence:
        points = points._replace(words=_small_symbols(points.words))
    levels = np.unique(frames.fitness, return_inverse=True)[1]
    levels[np.isnan(frames.fitness)] = -1
    results = p.blank(len(points.starts), RESULT)
    _measure(points, levels, results)
    if points.is_sequence:
        _measure_sequences(points, results)
    return p.table(frames, results)


def per_locus(genomes: Array, is_sequence: bool) -> pl.DataFrame:
    """The entropy or deviation at each locus, found by measuring it as a population of its own."""
    m, n = len(genomes), max(map(len, genomes), default=0)
    real = m > 0 and genomes[0].dtype.kind == "f"
    genes, present = np.zeros((n, m), np.int64), np.zeros((n, m), np.int32)
    for i, genome in enumerate(genomes):
        genes[: len(genome), i], present[: len(genome), i] = genome.view(np.int64), 1
    loci, everyone = pl.DataFrame({"locus": np.arange(n)}), np.arange(n * m)
    measure = "coordinate_std" if real else "locus_entropy"
    if n == 0:
        return loci
    if is_sequence:
        undefined = pl.lit(None, pl.Float64).alias(measure)
        return loci.with_columns(undefined, reason=pl.lit(p.REASONS[p.VARIABLE_LENGTH]))
    cells = Genomes(
        everyone, genes.reshape(-1, 1), present.ravel(), rows.REAL if real else rows.INTEGER
    )
    starts = m * np.arange(n)
    frames = Frames(loci, cells, everyone, np.zeros(n * m), starts, starts + m)
    measured = diversity(frames, p.points(frames))
    return measured.select("locus", measure)


def _measure_sequences(points: p.Points, results: Array) -> None:
    """Fill in the mean edit distance over all pairs of members, comparing distinct genomes only."""
    distances = EditDistances(points)
    for result, start, end in zip(results, points.starts, points.ends, strict=True):
        members = points.members[start:end]
        if len(members) < 2:
            result["reason"] = p.TOO_FEW if len(members) else p.EMPTY
            continue
        longest = points.lengths[members].max()
        distinct, copies = np.unique(members, return_counts=True)
        if len(distinct) > p.MAX_POINTS:
            members = np.random.default_rng(0).choice(np.sort(members), p.MAX_POINTS, replace=False)
            distinct, copies = np.unique(members, return_counts=True)
        total = copies @ distances.compute_matrix(distinct) @ copies
        result["mean_edit_distance"] = mean = total / (len(members) * (len(members) - 1))
        result["normalized_edit_distance"], result["reason"] = mean / max(longest, 1), p.USABLE


def _small_symbols(genes: Array) -> Array:
    """The same genomes over an alphabet of 0, 1, 2, ..., so that an array can count them."""
    low, high = int(genes.min(initial=0)), int(genes.max(initial=0))
    if high - low < max(genes.size, 256):
        return genes - low
    return np.unique(genes, return_inverse=True)[1].reshape(genes.shape)


@kernel
def _measure(points: p.Points, levels: Array, results: Array) -> None:
    genome_seen, level_seen = np.full(len(points.words), -1), np.full(len(levels), -1)
    alphabet = 0
    if points.gene == rows.INTEGER and points.words.size and not points.is_sequence:
        alphabet = points.words.max() + 1
    tally = np.zeros(alphabet + 1, np.int64)
    c_log_c = np.zeros((points.ends - points.starts).max() + 1)
    for c in range(1, len(c_log_c)):
        c_log_c[c] = c * math.log2(c)

    for frame in range(len(results)):
        start, end, result = points.starts[frame], points.ends[frame], results[frame]
        members, size = points.members[start:end], end - start
        result.size, result.reason = size, p.obstacle(points, members)
        if size == 0:
            continue
        result.unique_fraction = len(p.distinct(members, genome_seen, frame)) / size
        valid = levels[start:end][levels[start:end] >= 0]
        if len(valid):
            result.unique_fitness_fraction = len(p.distinct(valid, level_seen, frame)) / len(valid)
        if result.reason != p.USABLE:
            continue
        if size == 1:
            result.reason = p.TOO_FEW
        if points.gene != rows.REAL:
            _discrete(points, members, tally, c_log_c, result)
        elif size > 1:
            _spatial(points, members, result)


@routine
def _discrete(
    points: p.Points, members: Array, tally: Array, c_log_c: Array, result: Record
) -> None:
    """Both measures follow from how often each symbol stands at each locus, with no pairs."""
    m, n = len(members), points.lengths[members].max()
    agreeing, entropy = m * m * n, 0.0  # ordered pairs that agree, summed over the loci
    if m > 1 and points.gene == rows.BIT:
        for c in _ones_per_locus(points.words, members)[:n]:
            agreeing -= 2 * c * (m - c)
            entropy += c_log_c[m] - c_log_c[c] - c_log_c[m - c]
    elif m > 1:
        absent = len(tally) - 1  # a locus past the end of a sequence is a symbol of its own
        for locus in range(n):
            for i in members:
                tally[points.words[i, locus] if locus < points.lengths[i] else absent] += 1
            agreeing, here = agreeing - m * m, c_log_c[m]
            for i in members:
                symbol = points.words[i, locus] if locus < points.lengths[i] else absent
                agreeing, here = agreeing + tally[symbol] ** 2, here - c_log_c[tally[symbol]]
                tally[symbol] = 0
            entropy += here
    result.locus_entropy = entropy / (m * max(n, 1))
    if m > 1:
        result.mean_hamming = (m * m * n - agreeing) / (m * (m - 1))
        result.normalized_hamming = result.mean_hamming / max(n, 1)


@routine
def _ones_per_locus(words: Array, members: Array) -> Array:
    counts = np.zeros(64 * words.shape[1], np.int64)
    for i in members:
        for w in range(words.shape[1]):
            word = words[i, w]
            for bit in range(64):
                counts[np.uint64(64 * w + bit)] += word >> bit & 1  # unsigned, so it vectorises
    return counts


@routine
def _spatial(points: p.Points, members: Array, result: Record) -> None:
    x, exponent = p.centred(points, members)
    m, n = x.shape
    variances, to_centroid = np.zeros(n), 0.0
    for i in range(m):
        square = 0.0
        for j in range(n):
            square += x[i, j] ** 2
            variances[j] += x[i, j] ** 2 / (m - 1)
        to_centroid += math.sqrt(square)
    result.coordinate_std = math.ldexp(np.sqrt(variances).sum() / max(n, 1), exponent)
    result.rms_distance = math.ldexp(math.sqrt(2 * variances.sum()), exponent)
    result.centroid_distance = math.ldexp(to_centroid / m, exponent)
