"""Estimates with 95% intervals. Each value that goes in must come from a run of its own."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from evostore.analysis.statistics import rank_sum
from evostore.jit import Array

LEVEL = 0.95
TAIL = (1 - LEVEL) / 2


class Estimate(NamedTuple):
    """An interval from -inf to inf says that there are too few values to tell."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    def scaled(self, factor: float) -> "Estimate":
        """`factor` must be positive."""
        return Estimate(*(factor * number for number in self))


def exact(value: float) -> Estimate:
    return Estimate(value, value, value)


def mean(values: Any) -> Estimate:
    """With Student's interval."""
    x = _numbers(values)
    if len(x) < 2:
        return Estimate(float(x[0]) if len(x) else math.nan)
    margin = float(stats.t.isf(TAIL, len(x) - 1) * stats.sem(x))
    return Estimate(float(x.mean()), float(x.mean()) - margin, float(x.mean()) + margin)


def pooled(amounts: Any, sizes: Any) -> Estimate:
    """All the runs' amounts over all their sizes, with Student's interval by the delta method."""
    x, y = _numbers(amounts), _numbers(sizes)
    value = x.sum() / y.sum()
    return mean(value + (x - value * y) / y.mean())


def difference(a: Any, b: Any) -> Estimate:
    """The mean of a less that of b, for independent samples, with Welch's interval."""
    x, y = _numbers(a), _numbers(b)
    value = mean(x).value - mean(y).value
    return _welch(value, x, y)


def ratio(a: Any, b: Any) -> Estimate:
    """The mean of a over that of b, for positive samples, with Welch's interval on a log scale."""
    x, y = _numbers(a), _numbers(b)
    top, bottom = mean(x).value, mean(y).value
    return Estimate(*map(math.exp, _welch(math.log(top / bottom), x / top, y / bottom)))


def product(samples: Any, powers: Any) -> Estimate:
    """The product of the means of independent, positive samples, each to its power."""
    logs = variance = 0.0
    for values, power in zip(samples, powers, strict=True):
        x = _numbers(values)
        logs += power * math.log(x.mean())
        variance += (power * stats.sem(x) / x.mean()) ** 2 if len(x) > 1 else math.inf
    # The smallest sample's degrees of freedom are on the safe side.
    margin = stats.t.isf(TAIL, max(min(map(len, samples)) - 1, 1)) * math.sqrt(variance)
    return Estimate(*np.exp([logs, logs - margin, logs + margin]).tolist())


def _welch(value: float, x: Array, y: Array) -> Estimate:
    if min(len(x), len(y)) < 2:
        return Estimate(value)
    u, v = float(x.var(ddof=1)) / len(x), float(y.var(ddof=1)) / len(y)
    if u + v == 0:
        return exact(value)
    freedom = (u + v) ** 2 / (u**2 / (len(x) - 1) + v**2 / (len(y) - 1))
    margin = float(stats.t.isf(TAIL, freedom)) * math.sqrt(u + v)
    return Estimate(value, value - margin, value + margin)


def median(values: Any) -> Estimate:
    """With the interval between two of the values that assumes no distribution."""
    x = np.sort(_numbers(values))
    if len(x) == 0:
        return Estimate(math.nan)
    outside = int(stats.binom.ppf(TAIL, len(x), 0.5))
    bounds = (float(x[outside - 1]), float(x[-outside])) if outside else ()
    return Estimate(float(np.median(x)), *bounds)


def share(happened: Any) -> Estimate:
    """The share of true values, with Clopper and Pearson's interval."""
    x = _numbers(happened)
    if len(x) == 0:
        return Estimate(math.nan)
    low, high = stats.binomtest(int(x.sum()), len(x)).proportion_ci(LEVEL)
    return Estimate(float(x.mean()), float(low), float(high))


def chance_above(a: Any, b: Any) -> Estimate:
    """A12: the chance that a value of a exceeds one of b, a tie counting half."""
    x, y = _numbers(a), _numbers(b)
    if not (len(x) and len(y)):
        return Estimate(math.nan)
    win_count, tie_count = rank_sum.count_duels(x, y).tolist()
    duels = rank_sum.Duels((len(x), len(y)), win_count, tie_count, (x, y))
    return Estimate(duels.effect, *rank_sum.compute_effect_interval(duels))


def _numbers(values: Any) -> Array:
    """A missing value is an error: dropping it, or putting infinity in, is the study's call."""
    x = np.asarray(values, float)
    assert not np.isnan(x).any()
    return x
