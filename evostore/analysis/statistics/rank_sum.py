"""Two samples by their ranks: Mann and Whitney's test, and the chance that one beats the other."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from evostore.jit import Array

Z = float(special.ndtri(0.975))
MOST_EXACT_WORK = 10**7  # additions: 30 runs against 30, or 5 against 400


class Duels(NamedTuple):
    """The outcomes of all pairs of a run of the first side and a run of the second."""

    sizes: tuple[int, int]
    win_count: int  # of the first side
    tie_count: int
    ranks: tuple[Array, Array] | None  # if all pairs were judged at one horizon; higher is better

    @property
    def effect(self) -> float:
        """A12: the fraction of pairs that the first side wins, where a tie counts half."""
        return (self.win_count + self.tie_count / 2) / math.prod(self.sizes)

    def compute_p_value(self) -> float:
        """Two-sided."""
        if self.ranks is not None:
            return p_value(*self.ranks)
        # Ranks at different horizons cannot be permuted. But they are at most perfectly correlated,
        # so the variance is at most that of one ranking with this fraction of tied pairs.
        pair_count = math.prod(self.sizes)
        tie_factor = 1 - (self.tie_count / pair_count) ** 2
        variance = tie_factor * pair_count * (sum(self.sizes) + 1) / 12
        excess = abs(self.effect - 0.5) * pair_count - 0.5
        return 2 * float(special.ndtr(-excess / math.sqrt(variance))) if excess > 0 else 1.0

    def compute_min_p_value(self, sizes: tuple[int, int]) -> float:
        """The p-value if there were `sizes` runs and one side won every pair."""
        if self.ranks is not None:
            return 2 / math.comb(sum(sizes), min(*sizes, 100))  # Beyond that it is 0 in effect.
        return Duels(sizes, math.prod(sizes), 0, None).compute_p_value()


def count_duels(x: Array, y: Array) -> Array:
    """The number of pairs in which `x` is greater, and the number of ties."""
    ordered = np.sort(y)
    below, not_above = np.searchsorted(ordered, x), np.searchsorted(ordered, x, "right")
    return np.array([below.sum(), (not_above - below).sum()])


def compute_effect_interval(duels: Duels) -> tuple[float, float]:
    """Newcombe's 95% interval (method 5), which also suits samples that do not overlap."""
    value, pairs, others = duels.effect, math.prod(duels.sizes), sum(duels.sizes) / 2 - 1

    def excess(p: float) -> float:
        variance = p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / pairs
        return abs(value - p) - Z * math.sqrt(variance)

    inside = min(max(value, 1e-12), 1 - 1e-12)
    low = optimize.brentq(excess, 0, inside) if value > 0 else 0.0
    return low, optimize.brentq(excess, inside, 1) if value < 1 else 1.0


def p_value(x: Array, y: Array) -> float:
    """Two-sided. Small samples get the exact law, since SciPy's own ignores ties."""
    few, many = sorted((x, y), key=len)
    ranks, m = _doubled_ranks(few, many), len(few)
    if 2 * (m * len(ranks)) ** 2 > MOST_EXACT_WORK:
        from scipy import stats

        if ranks.min() == ranks.max():
            return 1.0
        return float(stats.mannwhitneyu(x, y, method="asymptotic").pvalue)
    ways = np.zeros((m + 1, 2 * m * len(ranks) + 1))  # to choose so many ranks, with such a sum
    ways[0, 0] = 1
    ordered = sorted(ranks.tolist())
    for i, rank in enumerate(ordered, 1):
        # Only the counts that can still reach m, and the sums that can have been reached.
        low, high = max(1, m - len(ordered) + i), min(i, m)
        end = sum(ordered[i - high : i]) + 1
        # NumPy reads the old values where they overlap.
        ways[low : high + 1, rank:end] += ways[low - 1 : high, : end - rank]
    seen, law = ranks[:m].sum(), ways[m]
    return min(1.0, 2 * float(min(law[: seen + 1].sum(), law[seen:].sum()) / law.sum()))


def holm(p: Array) -> Array:
    order = np.argsort(p, kind="stable")
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.asarray(np.minimum(adjusted, 1)[np.argsort(order)])


def _doubled_ranks(x: Array, y: Array) -> Array:
    """Twice the ranks of x, then y, so that the mean rank of equals is whole."""
    _, places, counts = np.unique(np.concatenate([x, y]), return_inverse=True, return_counts=True)
    return np.asarray((2 * np.cumsum(counts) - counts + 1)[places])
