"""binval and linear against Python's integers and fractions, which never round."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evostore
from evostore.events.bits import pack
from evostore.problems import PROBLEMS
from helpers import naive_genomes, spec

WEIGHT = st.one_of(
    st.integers(-(2**200), 2**200),
    st.floats(-1e300, 1e300),
    st.sampled_from([2.0**53, 1.0, -1.0, 2.0**-53, 0.1, 0]),
)


def packed(bits):
    return np.frombuffer(pack(np.array(bits, bool)), np.int64).copy()


def value(weights, bits):
    return sum(Fraction(w) for w, bit in zip(weights, bits, strict=True) if bit)


def sign(number):
    return (number > 0) - (number < 0)


@given(st.lists(st.tuples(WEIGHT, st.booleans(), st.booleans()), min_size=1, max_size=150))
def test_linear_rounds_once_and_orders_exactly(terms):
    weights, x, y = map(list, zip(*terms, strict=True))
    linear = PROBLEMS["linear"]
    data = linear.traits.prepare(len(x), weights)
    assert linear.function(packed(x), len(x), data) == float(value(weights, x))
    expected = sign(value(weights, x) - value(weights, y))
    assert linear.traits.order(packed(x), packed(y), data) == expected


@given(st.lists(WEIGHT, min_size=1, max_size=80), st.integers(0, 2**32))
def test_linear_does_not_depend_on_what_it_evaluated_before(weights, seed):
    rng, n, linear = np.random.default_rng(seed), len(weights), PROBLEMS["linear"]
    data, x = linear.traits.prepare(n, weights), np.zeros(n, bool)
    for chance in rng.choice([1 / n, 0.5], 12):
        x, earlier = x ^ (rng.random(n) < chance), x
        assert linear.function(packed(x), n, data) == float(value(weights, x))
        linear.traits.order(packed(x), packed(earlier), data)


@given(st.integers(0, 2**53), st.integers(0, 900), st.sampled_from([-1, 0, 1]))
def test_binval_is_the_nearest_double_even_beside_a_tie(head, shift, nudge):
    number = ((2 * (2**52 | head) + 1) << shift) + nudge
    bits = [number >> i & 1 for i in range(1000)]
    assert PROBLEMS["binval"].function(packed(bits), 1000) == float(number)


@pytest.mark.parametrize(
    ("problem", "weights"),
    [
        ("binval", [2**i for i in range(100)]),
        ("linear", [(-3) ** i for i in range(70)]),
        ("linear", [1e30, -1e-30, 0.1, 0.2, -0.3, 1e30, 1, 0] * 3),
    ],
)
def test_every_verdict_of_a_run_is_exact(store, problem, weights):
    settings = {"name": problem} | ({"weights": weights} if problem == "linear" else {})
    [run] = store.run(spec(problem=settings, n=len(weights))).table().to_dicts()
    values = [value(weights, x) for _, x in sorted(naive_genomes(store, run["run_id"]).items())]
    best = [max(values[:i], default=-np.inf) for i in range(len(values))]
    log = store.sql("FROM evaluations ORDER BY seq")
    accepted = store.sql("SELECT individual FROM selections WHERE outcome = 'survived' ORDER BY 1")

    assert log["fitness"].to_list() == [float(f) for f in values]
    assert log["improved"].to_list() == [f > b for f, b in zip(values, best, strict=True)]
    assert accepted.to_series().to_list() == [i for i, f in enumerate(values) if f >= best[i]]
    assert run["hit_at"] == 1 + values.index(sum(Fraction(w) for w in weights if w > 0))
    assert log["fitness"].to_list().index(run["optimum"]) + 1 < run["hit_at"], "a double would do"
    assert store.runs().ert()["ert"].item() == run["hit_at"]


@pytest.mark.parametrize("engine", ["one-plus-one", "mutation-ea", "one-plus-lambda-lambda"])
def test_binval_is_solved_where_a_double_overflows(store, engine):
    [run_id] = store.run(spec(engine, "binval", 1100, budget=500_000)).ids
    assert store.best(run_id).genome.all()
    assert store.runs().ert()["successes"].item() == 1


def test_weights_must_fit_n(store):
    with pytest.raises(evostore.SpecError, match="3 weights, but n = 20"):
        store.run(spec(problem={"name": "linear", "weights": [1, 2, 3]}))
