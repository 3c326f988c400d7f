import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evostore import EvostoreWarning, QueryError
from evostore.analysis.statistics import rank_sum
from evostore.analysis.statistics.comparison import compare
from evostore.analysis.statistics.contests import Contest
from helpers import record_values, spec

SAMPLE = st.lists(st.integers(0, 5), min_size=2, max_size=6).map(np.array)


@given(SAMPLE, SAMPLE)
def test_small_samples_get_the_exact_permutation_test(x, y):
    exact = stats.mannwhitneyu(x, y, method=stats.PermutationMethod())
    assert rank_sum.p_value(x, y) == pytest.approx(exact.pvalue)
    win_count, tie_count = rank_sum.count_duels(x, y)
    assert win_count + tie_count / 2 == exact.statistic


def test_holm_on_a_worked_case():
    adjusted = rank_sum.holm(np.array([0.04, 0.01, 0.03, 0.005, 0.9]))
    assert adjusted == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])


@pytest.mark.parametrize("sign", [1, -1])
def test_hits_rank_by_time_and_misses_by_fitness_where_the_first_was_cut_off(store, sign):
    rng = np.random.default_rng(0)
    sides = {"a": rng.integers(0, 40, (7, 12)), "b": rng.integers(5, 41, (9, 30))}
    for name, histories in sides.items():
        for values in histories:
            record_values(store, sign * values, name=name, maximize=sign > 0, target=sign * 38)

    def merit(values):
        return next((1000 - i for i, f in enumerate(values[:12]) if f >= 38), max(values[:12]))

    x, y = ([*map(merit, histories)] for histories in sides.values())
    [row] = store.runs().compare().to_dicts()
    assert row["effect"] == np.mean([(i > j) + (i == j) / 2 for i, j in product(x, y)])
    exact = stats.mannwhitneyu(x, y, method=stats.PermutationMethod(n_resamples=np.inf))
    assert row["p"] == row["p_adjusted"] == pytest.approx(exact.pvalue)
    assert (row["budget"], row["target"], row["winner"]) == (12, sign * 38, None)
    assert "undecided" in row["verdict"] and "within 12 evaluations" in row["verdict"]


def test_the_faster_wins_on_each_problem_apart(store):
    controller = {"name": "static", "c": [1, 5]}
    found = store.run(spec(n=[20, 30], controller=controller, seeds=40)).compare()
    assert found.select("n", "winner", "runs_a").rows() == [
        (n, "one-plus-one + static", 40) for n in (20, 30)
    ]
    times = store.runs(n=20).table().partition_by("algorithm")
    assert found["p"][0] == pytest.approx(stats.mannwhitneyu(*(t["hit_at"] for t in times)).pvalue)
    assert found["verdict"][0].startswith("On onemax, n = 20: one-plus-one + static beats one-plus")


@pytest.mark.slow
def test_one_algorithm_beats_itself_no_more_often_than_the_level(store):
    """Also when one side has less than half the budget, which most of its runs use up."""
    for name, first, budget in ("a", 0, 100), ("b", 3000, 250):
        store.run(spec(name=name, seeds=range(first, first + 3000), budget=budget))
    [whole] = store.runs()._contests("experiment", None, None)
    wins = covered = 0
    for start in range(0, 3000, 10):
        sides = {name: courses[start : start + 10] for name, courses in whole.sides.items()}
        [row] = compare([Contest(whole.cell, sides, None, None, False)], 0.05).to_dicts()
        wins += row["winner"] is not None
        covered += row["effect_low"] < 0.5 < row["effect_high"]
    assert wins > 0 and stats.binomtest(wins, 300, 0.05, alternative="greater").pvalue > 0.01
    assert stats.binomtest(covered, 300, 0.95, alternative="less").pvalue > 0.01
    assert "their budgets differ" in row["verdict"]


def test_by_a_setting_or_a_part_all_else_is_held_equal(store):
    controllers = [{"name": "static", "c": [10, 2]}, "cerf"]
    runs = store.run(spec(["one-plus-one", "ga"], controller=controllers, seeds=2, budget=50))
    with pytest.warns(EvostoreWarning, match="4 runs that have no c"):
        found = runs.compare("c").select("context", "a", "b").rows()
    assert found == [("engine=ga", "2", "10"), ("engine=one-plus-one", "2", "10")]
    contexts = [f"controller={name}" for name in ("cerf", "static(c=10)", "static(c=2)")]
    assert runs.compare("engine")["context"].to_list() == contexts
    found = runs.compare("controller")
    assert len(found) == 6 and set(found["runs_a"]) == {2}
    with pytest.raises(QueryError, match="Did you mean 'population_size'"):
        runs.compare("populationsize")


def test_a_setting_is_not_credited_with_what_another_engine_did(store):
    store.run(spec("ga", controller={"name": "static", "c": 2}))
    store.run(spec())
    assert store.runs().compare("c").is_empty()


def test_recorded_runs_compare_by_their_settings(store):
    for sigma, size in product((1, 2), (5, 6)):
        record_values(store, [sigma], settings={"sigma": sigma, "size": size})
    found = store.runs().compare("sigma").select("context", "a", "b", "effect").rows()
    assert found == [("size=5", "1", "2", 0), ("size=6", "1", "2", 0)]


def test_problems_compare_by_time_alone(store):
    store.run(spec(problem={"name": ["onemax", "leadingones"]}, n=30, seeds=15))
    assert store.runs().compare("problem").select("problem", "winner").row(0) == (None, "onemax")
    for problem in "x", "y":
        record_values(store, [1.0], problem=problem)
    with pytest.raises(QueryError, match="time to a target"):
        store.runs(engine="mine").compare("problem")


def test_only_shared_instances_meet(store):
    for name, instance, value in ("a", 1, 1), ("a", 2, 9), ("b", 1, 2), ("c", 3, 0):
        record_values(store, [value], name=name, instance=instance)
    found = store.runs().compare()
    assert found.select("runs_a", "effect").rows() == [(1, 0), (0, None), (0, None)]
    assert "1 of 2 instances" in found["verdict"][0] and "share no instance" in found["verdict"][1]


def test_a_budget_that_is_asked_for_never_exceeds_one_that_cut_a_run_off(store):
    record_values(store, [1, 2], name="cut", budget=2)
    record_values(store, [1, 1, 1, 5], name="long", budget=4)
    record_values(store, [3], name="stopped")
    found = store.runs().compare(budget=4).select("a", "b", "budget", "effect").rows()
    assert found == [("cut", "long", 2, 1), ("cut", "stopped", 2, 0), ("long", "stopped", 4, 1)]


def test_ranks_follow_friedman_and_nemenyi(store):
    scores = np.random.default_rng(3).normal([0, 1, 4], 1, (8, 3))
    for problem, row in enumerate(scores):
        for name, value in zip("abc", row, strict=True):
            record_values(store, [value], name=name, problem=f"f{problem}")
    for name in "ab":
        record_values(store, [1.0], name=name, problem="partial")
    with pytest.warns(EvostoreWarning, match="leave out 1 problems"):
        found = store.runs().ranks()
    means = stats.rankdata(-scores, axis=1).mean(axis=0)
    assert dict(found.select("name", "mean_rank").rows()) == dict(zip("abc", means, strict=True))
    assert found["p"][0] == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    gap = found["critical_difference"][0]
    assert gap == pytest.approx(2.343 * math.sqrt(3 * 4 / (6 * 8)), rel=1e-3)  # the tabled q
    assert found["beats"][0].to_list() == [
        x for x, m in zip("ab", means[:2], strict=True) if m - means[2] > gap
    ]


def test_an_easy_instance_does_not_decide_the_contest(store):
    for name, easy, hard, bonus in ("a", 8, 1, 0), ("b", 1, 8, 1):
        for instance in [1] * easy + [2] * hard:
            record_values(store, [10 * (instance == 1) + bonus], name=name, instance=instance)
    assert store.runs().compare().select("runs_a", "runs_b", "effect").row(0) == (2, 2, 0.25)


def test_variants_with_one_optimum_compare_by_fitness_and_others_say_that_they_do_not(store):
    def scaled(x, k=1):
        return k * x.sum()

    given = {"seeds": 3, "budget": 5}
    found = store.run(spec(problem={"name": scaled, "k": [1, 9]}, **given)).compare("k")
    assert found["effect"].item() == 0
    found = store.run(spec(problem={"name": "jump", "gap": [2, 3]}, **given)).compare("gap")
    assert "by the time to reach their target alone, which 0 of 6 runs did" in found["verdict"][0]


@pytest.mark.parametrize("values", ["xy", [{"c": 1}, {"c": 2}]])
def test_a_recorded_setting_may_be_named_like_a_column(store, values):
    for value in values:
        record_values(store, [1.0], settings={"controller": value})
    assert len(store.runs().compare("controller")) == 1
