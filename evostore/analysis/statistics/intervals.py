"""95% confidence intervals for the ERT and the success rate."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from evostore.jit import Array

TAIL = 0.025
RESAMPLES = 2000
MOST_RESAMPLED = 2000  # runs; beyond that the bootstrap adds nothing to the normal interval
FEWEST_RUNS = 5
WIDEST = 3  # times Student's quantile
FAST_FRACTION = 0.2  # of the runs, which the fit of the upper tail ignores
# Any sample could hide rare runs that last a huge budget. This factor on the upper margin of log
# ERT bounds the allowance for them, so that a generous budget leaves the interval informative.
MAX_WIDENING = 2


def success_interval(successes: Array, runs: Array) -> tuple[Array, Array]:
    """Clopper and Pearson's."""
    low = special.betaincinv(successes, runs - successes + 1, TAIL)
    high = special.betaincinv(successes + 1, runs - successes, 1 - TAIL)
    return np.where(successes > 0, low, 0.0), np.where(successes < runs, high, 1.0)


def log_error(hits: Array, misses: Array) -> float:
    """The standard error of the ERT's logarithm, by the delta method."""
    spent, hit = _pool_runs(hits, misses)
    return float(_compute_log_erts(np.ones((1, len(spent))), spent, hit)[1][0])


def estimate_ert_interval(hits: Array, misses: Array, budget: int | None) -> tuple[float, float]:
    """Return the limits of a studentised bootstrap of log ERT, widened for what it cannot resample.

    Args:
        hits: The hitting times, in ascending order.
        misses: The evaluations of each run that ended without a hit.
        budget: The largest budget that the runs declared, if any.
    """
    spent, hit = _pool_runs(hits, misses)
    if len(hits) == 0 or len(spent) < FEWEST_RUNS:
        return np.nan, np.nan
    [value], [error] = _compute_log_erts(np.ones((1, len(spent))), spent, hit)
    least = float(special.stdtrit(len(spent) - 1, 1 - TAIL))
    below = above = least
    if len(spent) <= MOST_RESAMPLED and error > 0:
        values, errors = _compute_log_erts(_draw_resample_counts(len(spent)), spent, hit)
        usable = errors > 1e-6 * error
        ratios = np.sort((values[usable] - value) / errors[usable])
        place = int(TAIL * len(ratios))
        # Resamples that miss all of a few outliers have almost no spread, and absurd ratios.
        below, above = np.clip([ratios[-1 - place], -ratios[place]], least, WIDEST * least)
    low, high = np.exp(value - below * error), np.exp(min(value + above * error, 700))
    if len(misses):
        # Few successes say more about the success rate than resampling them can.
        rates = np.array(success_interval(np.array(len(hits)), np.array(len(spent))))
        slow, fast = hits.mean() + misses.mean() * (1 / rates - 1)
        low, high = min(low, fast), max(high, slow)
    else:
        max_high = np.exp(min(value + MAX_WIDENING * above * error, 700))
        high = max(high, min(_allow_for_unsampled_runs(hits, budget), max_high))
    return max(float(low), 1.0), float(high)


def _allow_for_unsampled_runs(hits: Array, budget: int | None) -> float:
    """Return an upper limit of the ERT of runs that all hit, if slower ones were not sampled."""
    size = len(hits)
    if budget is not None:
        # As many runs as the success rate's interval allows may be stuck until the budget.
        return float(hits.mean() + budget * (TAIL ** (-1 / size) - 1))
    # The runtime beyond the longest hit, under a lognormal tail at the upper limit of its sigma.
    scores, weights = _get_tail_regression(size)
    offset, sigma = weights @ np.log(np.maximum(hits[-len(scores) :], 1))
    log_excess = offset + sigma**2 / 2 + special.log_ndtr(sigma - scores[-1])
    return float(hits.mean() + math.exp(min(log_excess, 700)))


@lru_cache(maxsize=64)
def _get_tail_regression(size: int) -> tuple[Array, Array]:
    """Return the normal scores of the slower runs, and the weights that fit a line to their logs.

    The fastest runs are left out, since lucky hits say nothing about the upper tail. The weights
    give the intercept, and the slope scaled to the upper confidence limit of a standard deviation.
    """
    scores = special.ndtri((np.arange(int(FAST_FRACTION * size), size) + 0.5) / size)
    weights = np.linalg.pinv(np.column_stack([np.ones(len(scores)), scores]))
    weights[1] *= math.sqrt((size - 1) / special.chdtri(size - 1, 1 - TAIL))
    return scores, weights


def _pool_runs(hits: Array, misses: Array) -> tuple[Array, Array]:
    return np.concatenate([hits, misses]), np.arange(len(hits) + len(misses)) < len(hits)


def _compute_log_erts(counts: Array, spent: Array, hit: Array) -> tuple[Array, Array]:
    """Log ERT and its standard error, for each row of how often each run counts."""
    unit, size = spent.mean(), len(spent)
    x = spent / unit
    total, successes, squares, hit_total = np.array([x, hit, x * x, x * hit]) @ counts.T
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = squares / total**2 + (1 - 2 * hit_total / total) / successes
        variance = np.where(variance > 1e-14, variance * size / (size - 1 or np.nan), 0)
        return np.log(unit * total / successes), np.where(successes > 0, np.sqrt(variance), 0)


@lru_cache(maxsize=8)
def _draw_resample_counts(size: int) -> Array:
    """Seeded, so that the same runs always give the same interval."""
    draws = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    places = (draws + size * np.arange(RESAMPLES)[:, None]).ravel()
    return np.bincount(places, minlength=draws.size).reshape(draws.shape).astype(float)
