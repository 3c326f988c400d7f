"""The mutation-based EAs and the (1+(lambda,lambda)) GA, against their rules and exact means."""

import math

import numpy as np
import pytest
from scipy import stats

import evostore
from helpers import spec


def test_rls_is_a_coupon_collector(store):
    rls = {"name": "mutation-ea", "offspring": 1, "mutation": "one-bit"}
    times = store.run(spec(rls, n=30, seeds=300)).table()["hit_at"]
    waits = np.cumsum(30 / np.arange(1, 31))
    expected = 1 + stats.binom.pmf(np.arange(1, 31), 30, 0.5) @ waits
    assert times.mean() == pytest.approx(expected, abs=4 * times.std() / math.sqrt(300))
    assert store.sql("SELECT DISTINCT len(loci), rate FROM mutations").rows() == [(1, None)]


@pytest.mark.parametrize("selection", ["plus", "comma"])
def test_the_best_survive_and_children_win_ties(store, selection):
    engine = {"name": "mutation-ea", "parents": 4, "offspring": 6, "selection": selection}
    store.run(spec(engine, n=60, budget=4 + 6 * 50))
    born = store.sql("SELECT generation, fitness, individual FROM evaluations")
    held = store.sql("SELECT generation, fitness, individual FROM members")
    for g in range(1, 51):
        children = [(f, True) for f in born.filter(generation=g)["fitness"]]
        old = [(f, False) for f in held.filter(generation=g - 1)["fitness"]]
        first_child = born.filter(generation=g)["individual"].min()
        kept = [(f, i >= first_child) for _, f, i in held.filter(generation=g).rows()]
        assert sorted(kept) == sorted(children + old * (selection == "plus"))[-4:]


def test_comma_selection_needs_enough_offspring(store):
    engine = {"name": "mutation-ea", "parents": 5, "offspring": 4, "selection": "comma"}
    with pytest.raises(evostore.SpecError, match="keeps 5 parents out of only 4"):
        store.run(spec(engine))


def test_the_climb_starts_from_a_best_of_the_initial_points(store):
    store.run(spec({"name": "one-plus-one", "initial_points": 9}, n=60, budget=10))
    points = store.sql("SELECT fitness FROM evaluations WHERE generation = 0 ORDER BY seq")
    assert len(points) == 9
    assert store.sql("SELECT parent FROM mutations").item() == points["fitness"].arg_max()


def test_lambda_lambda_crosses_the_parent_with_its_best_mutant(store):
    engine = {"name": "one-plus-lambda-lambda", "offspring": 5}
    [run_id] = store.run(spec(engine, "linear", 300, budget=1 + 10 * 200)).ids
    mutants = store.sql(
        "SELECT arg_max(individual, (fitness, -individual)) AS best, count(DISTINCT len(loci)) AS "
        "sizes, max(len(loci)) AS flips, any_value(parent) AS parent FROM mutations m "
        "JOIN evaluations USING (individual) GROUP BY m.generation ORDER BY m.generation"
    )
    pairs = store.sql("SELECT DISTINCT generation, parents FROM crossovers ORDER BY generation")
    assert pairs["parents"].to_list() == [[*row] for row in mutants.select("parent", "best").rows()]
    assert (mutants["sizes"] == 1).all()
    assert stats.binomtest(mutants["flips"].sum(), 200 * 300, 5 / 300).pvalue > 1e-4

    taken = offered = 0
    for child, parents in store.sql("SELECT individual, parents FROM crossovers LIMIT 15").rows():
        z, x, y = (store.individual(run_id, i).genome for i in (child, *parents))
        assert (z == x)[x == y].all()
        taken, offered = taken + int((z != x).sum()), offered + int((x != y).sum())
    assert stats.binomtest(taken, offered, 1 / 5).pvalue > 1e-4
