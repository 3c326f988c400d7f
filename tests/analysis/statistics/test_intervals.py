"""The coverage and width of the ERT's interval on simulated runtimes with a known mean."""

import pytest

from benchmarks.ert_coverage import CASES, measure_coverage


def simulate_coverage(case):
    draw, budget, stuck_fraction = CASES[case]
    return measure_coverage(draw, 15, 600, budget, stuck_fraction)


@pytest.mark.parametrize(
    "case", ["lognormal, sigma 2", "exponential, 5% stuck until 20 times the mean"]
)
def test_intervals_allow_for_slow_runs_that_were_not_sampled(case):
    assert simulate_coverage(case)[0] > 0.87


@pytest.mark.parametrize(
    ("case", "max_ratio"),
    [
        ("OneMax", 1.4),
        ("OneMax, budget 100 times the mean", 1.6),
        ("exponential", 3.6),
        ("exponential, budget 100 times the mean", 5.6),
    ],
)
def test_intervals_of_light_tails_cover_and_stay_informative(case, max_ratio):
    coverage, low, high = simulate_coverage(case)
    assert coverage > 0.925 and high / low < max_ratio
