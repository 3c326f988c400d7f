"""Measures how often the ERT's 95% interval covers the true ERT, on simulated runtimes."""

import math

import numpy as np

from evostore.analysis.statistics.intervals import estimate_ert_interval

REPETITIONS = 4000
MEAN = 1000
STUCK_FRACTION = 0.05


def draw_exponential(rng, shape):
    return rng.geometric(1 / MEAN, shape)


def draw_coupon_collector(rng, shape, n=100):
    """The runtime of randomised local search on OneMax from all zeros, scaled to MEAN."""
    probabilities = np.arange(1, n + 1) / n
    times = sum(rng.geometric(probability, shape) for probability in probabilities)
    return times * MEAN / (1 / probabilities).sum()


def make_lognormal(sigma):
    return lambda rng, shape: rng.lognormal(math.log(MEAN) - sigma**2 / 2, sigma, shape)


def measure_coverage(draw, run_count, repetitions, budget=None, stuck_fraction=0.0):
    """Return the coverage, and the median ratios of both limits to the estimate.

    `budget` must be so far above MEAN that only stuck runs reach it.
    """
    rng = np.random.default_rng(0)
    expected = MEAN + (budget or 0) * stuck_fraction / (1 - stuck_fraction)
    rows = []
    for times in draw(rng, (repetitions, run_count)).astype(float):
        is_stuck = rng.random(run_count) < stuck_fraction
        hits, misses = np.sort(times[~is_stuck]), np.full(is_stuck.sum(), budget, float)
        estimate = (hits.sum() + misses.sum()) / len(hits)
        rows.append([*estimate_ert_interval(hits, misses, budget), estimate])
    low, high, estimate = np.transpose(rows)
    coverage = np.mean((low <= expected) & (expected <= high))
    return coverage, np.median(low / estimate), np.median(high / estimate)


CASES = {
    "OneMax": (draw_coupon_collector, None, 0),
    "OneMax, budget 100 times the mean": (draw_coupon_collector, 100 * MEAN, 0),
    "exponential": (draw_exponential, None, 0),
    "exponential, budget 100 times the mean": (draw_exponential, 100 * MEAN, 0),
    "lognormal, sigma 1": (make_lognormal(1), None, 0),
    "lognormal, sigma 2": (make_lognormal(2), None, 0),
    **{
        f"{name}, 5% stuck until {factor} times the mean": (draw, factor * MEAN, STUCK_FRACTION)
        for name, draw in (("exponential", draw_exponential), ("OneMax", draw_coupon_collector))
        for factor in (20, 100)
    },
}

if __name__ == "__main__":
    print("| runtimes | 5 runs | 15 runs | 50 runs |\n|---|---|---|---|")
    for name, (draw, budget, stuck_fraction) in CASES.items():
        results = (
            measure_coverage(draw, run_count, REPETITIONS, budget, stuck_fraction)
            for run_count in (5, 15, 50)
        )
        cells = (f"{share:.0%} ({low:.2g} to {high:.3g})" for share, low, high in results)
        print(f"| {name} | {' | '.join(cells)} |")
