import math

import numpy as np
import pytest
from scipy import stats

from evostore.studies import estimates
from evostore.studies.claims import Claim
from evostore.studies.estimates import Estimate

RNG = np.random.default_rng(0)
A, B = RNG.exponential(2, 40), RNG.exponential(1, 25)


def test_intervals_are_scipys():
    assert estimates.mean(A)[1:] == pytest.approx(stats.ttest_1samp(A, 0).confidence_interval())
    welch = stats.ttest_ind(A, B, equal_var=False).confidence_interval()
    assert estimates.difference(A, B)[1:] == pytest.approx(welch)
    assert estimates.median(A)[1:] == pytest.approx(stats.quantile_test(A).confidence_interval())
    chance = stats.mannwhitneyu(A.round(), B.round()).statistic / (40 * 25)
    assert estimates.chance_above(A.round(), B.round()).value == pytest.approx(chance)
    assert estimates.share([True] * 20) == pytest.approx((1, 0.025 ** (1 / 20), 1))


@pytest.mark.parametrize(("estimate", "truth"), [("ratio", 2), ("chance_above", 2 / 3)])
def test_intervals_cover_the_truth(estimate, truth):
    rng = np.random.default_rng(1)
    draws = [(rng.exponential(2, 40), rng.exponential(1, 40)) for _ in range(300)]
    found = [getattr(estimates, estimate)(a, b) for a, b in draws]
    assert 0.91 < np.mean([low < truth < high for _, low, high in found]) < 0.99


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.1, 1.9, "holds"),
        (0.9, 1.5, "undecided"),
        (0.5, 2.5, "undecided"),
        (-math.inf, math.inf, "undecided"),
        (0.5, 0.9, "does not hold"),
        (2.1, 3, "does not hold"),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdict):
    assert Claim("", "", "", Estimate(1.5, low, high), above=1, below=2).verdict == verdict
