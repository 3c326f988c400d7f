import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import evostore
from evostore import theory


def test_bounds_take_their_known_values():
    assert theory.standard_bound(100) == pytest.approx(1795.47, abs=0.01)
    assert theory.upper_bound(100, 0.01) == pytest.approx(5116.03, abs=0.01)
    assert theory.upper_bound(100, 0.02) == pytest.approx(23945.70, abs=0.01)
    assert theory.leading_term(100, 0.02) == pytest.approx(math.exp(2) / 2 * 100 * math.log(100))
    assert theory.lower_bound(100, 0.02) == pytest.approx(0.98**-100 * 50 * math.log(12.5))
    assert (theory.lower_bound(100, 0.5), theory.upper_bound(5000, 0.5)) == (0, math.inf)


@given(st.integers(4, 60), st.floats(0.2, 3), st.floats(1, 5))
def test_the_upper_bound_is_theorem_4_at_its_best_and_exceeds_the_exact_time(n, c, t):
    p = c / n
    u = (1 - p) ** (1 - n)
    span = max(math.log(1 / p) - math.log(u) + t, 0)
    least = optimize.minimize_scalar(
        lambda a: u * a / (a - 1) * (n * a * u + span / p), bounds=(1, 100)
    )
    assert theory.upper_bound(n, p, t) == pytest.approx(least.fun)
    assert theory.onemax_time(n, p) < theory.upper_bound(n, p)


def test_the_chain_on_levels_equals_the_chain_on_strings():
    mean, tail = theory.linear_time([1] * 7, 0.2, 2000)
    assert theory.onemax_time(7, 0.2) == pytest.approx(mean) == tail.sum()
    assert theory.onemax_time(1, 0.25) == 2 == theory.leadingones_time(1, 0.25)


def test_exact_times_match_the_table(shared):
    laws = {"OneMax": theory.onemax_time, "LeadingOnes": theory.leadingones_time}
    with (shared / "algorithms" / "exact_runtimes.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["rate"].endswith("/n")]
    for row in rows:
        n, c = int(row["n"]), float(row["rate"][:-2])
        expected = float(row["expected_evaluations"]) - 1
        assert laws[row["problem"]](n, c / n) == pytest.approx(expected, abs=1e-3)
    assert len(rows) == 45


@given(st.lists(st.integers(-50, 50).filter(bool), min_size=4, max_size=7), st.booleans())
def test_the_potential_has_the_promised_drift_at_every_string(weights, standard):
    n = len(weights)
    p = 1 / n if standard else 0.3
    strings = np.arange(2**n)[:, None] >> np.arange(n) & 1
    x, f = theory.potential(weights, None if standard else p)(strings), strings @ weights
    flips = (strings[:, None] != strings).sum(axis=2)
    accepted = p**flips * (1 - p) ** (n - flips) * (f >= f[:, None])
    drift = (accepted * (x[:, None] - x)).sum(axis=1)
    assert (x == 0).tolist() == (f == f.max()).tolist()
    assert (drift >= theory.least_drift(n, None if standard else p) * x).all()


@pytest.mark.parametrize("p", [0, 1, 2, math.nan])
def test_a_rate_outside_the_theorems_is_refused(p):
    for function in theory.upper_bound, theory.lower_bound, theory.onemax_time:
        with pytest.raises(evostore.QueryError, match="between 0 and 1"):
            function(10, p)
