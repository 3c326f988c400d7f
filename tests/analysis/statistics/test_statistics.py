"""The runtime curves and their intervals, against naive versions, SciPy and exact means."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evostore import EvostoreWarning, QueryError, theory
from evostore.analysis.statistics import runtime
from evostore.analysis.statistics.scaling import scaling
from helpers import record_values, spec

RNG = np.random.default_rng(0)
HISTORIES = [RNG.integers(0, 40, RNG.integers(3, 25)) for _ in range(9)]


@pytest.fixture(params=[1, -1])
def sign(request, store):
    for values in HISTORIES:
        record_values(store, request.param * values, maximize=request.param > 0)
    return request.param


def attempts(*samples, **columns):
    rows = [
        {"runs": len(hits) + len(misses), "successes": len(hits), "hits": hits, "misses": misses}
        | {"censored_misses": misses}
        | {"ert": (sum(hits) + sum(misses)) / len(hits) if hits else None}
        for hits, misses in samples
    ]
    lists = dict.fromkeys(["hits", "misses", "censored_misses"], pl.List(pl.Int64))
    fixed = dict.fromkeys([*runtime.KEYS, "success_rate", "reason", "budget"])
    return pl.DataFrame(rows, schema_overrides=lists).with_columns(**fixed | columns)


def test_attainment_and_ecdf_count_what_each_run_had_reached(store, sign):
    runs, goals, budgets = store.runs(), [10, 30, 38.5], [1, 4, 20]
    reached = {(z, b): [max(h[:b]) >= z for h in HISTORIES] for z in goals for b in budgets}
    targets = [sign * z for z in goals]
    found = runs.attainment(targets, budgets)
    assert found["share"].to_list() == pytest.approx([np.mean(x) for x in reached.values()])
    short = [sum(len(h) < b and max(h) < z for h in HISTORIES) for z, b in reached]
    assert found["ended_short"].to_list() == short
    ecdf = runs.ecdf(targets, budgets)
    expected = [np.mean([reached[z, b] for z in goals]) for b in budgets]
    assert ecdf["share"].to_list() == pytest.approx(expected)
    assert store.sql("FROM ecdf(targets := ?, budgets := ?)", [targets, budgets]).equals(ecdf)


def test_default_targets_are_the_levels_passed_from_the_median_start(store, sign):
    start = np.median([h[0] for h in HISTORIES])
    levels = sorted({f for h in HISTORIES for f in np.maximum.accumulate(h) if f >= start})
    runs = store.runs()
    assert runs.fixed_target()["target"].to_list() == [sign * level for level in levels]
    longest = max(map(len, HISTORIES))
    assert runs.ecdf()["budget"].to_list() == runs.fixed_budget()["budget"].to_list()
    assert runs.ecdf()["budget"][[0, -1]].to_list() == [1, longest]


def test_default_targets_follow_a_fitness_through_its_decades_and_end_at_the_target(store):
    record_values(store, 10.0 ** -np.linspace(0, 12, 1201), maximize=False, target=1e-8)
    exponents = np.log10(store.runs().fixed_target()["target"].to_numpy())
    assert exponents == pytest.approx(np.linspace(0, -8, 50), abs=0.011)


def test_the_area_is_the_mean_height_of_the_best_so_far(store, sign):
    bounds = tuple(sorted((5 * sign, 35 * sign)))
    heights = [[(np.clip(max(h[: t + 1]), 5, 35) - 5) / 30 for t in range(12)] for h in HISTORIES]
    [row] = store.runs().area(12, bounds).to_dicts()
    areas = np.mean(heights, axis=1)
    assert row["area"] == pytest.approx(areas.mean())
    assert row["area_low"] == pytest.approx(stats.ttest_1samp(areas, 0).confidence_interval().low)
    assert row["ended_short"] == sum(len(h) < 12 for h in HISTORIES)
    assert store.runs().area()["budget"].item() == max(map(len, HISTORIES))


def test_the_area_of_a_fitness_that_falls_through_decades_is_on_a_log_scale(store):
    record_values(store, [np.nan, 1e4, 1e2, 1, 0], maximize=False)
    assert store.runs().area().select("area", "log").row(0) == (pytest.approx(2.5 / 5), True)
    with pytest.raises(QueryError, match="bounds above 0"):
        store.runs().area(bounds=(0, 1), log=True)


def test_kaplan_meier_is_the_product_limit_with_greenwoods_interval(store, sign):
    ends = [next(((i + 1, 1) for i, f in enumerate(h) if f >= 37), (len(h), 0)) for h in HISTORIES]
    going, variance, rows = 1.0, 0.0, store.runs().kaplan_meier(37 * sign).to_dicts()
    assert [row["evaluations"] for row in rows] == sorted({t for t, _ in ends})
    assert 0 < sum(hit for _, hit in ends) < len(ends)
    for row in rows:
        risk = sum(t >= row["evaluations"] for t, _ in ends)
        hits = ends.count((row["evaluations"], 1))
        going *= 1 - hits / risk
        assert (row["at_risk"], row["hits"], row["solved"]) == (
            risk,
            hits,
            pytest.approx(1 - going),
        )
        if 0 < going < 1:
            variance += hits / (risk * (risk - hits))
            power = math.exp(1.959964 * math.sqrt(variance) / -math.log(going))
            assert (row["low"], row["high"]) == pytest.approx(
                (1 - going ** (1 / power), 1 - going**power)
            )


def test_success_rates_and_means_have_scipys_intervals(store, sign):
    for row in store.runs().ert([0, 37 * sign, 50 * sign]).to_dicts():
        expected = stats.binomtest(row["successes"], 9).proportion_ci()
        assert (row["success_low"], row["success_high"]) == pytest.approx(expected)
    bests = [sign * max(h[:3]) for h in HISTORIES]
    found = store.runs().fixed_budget(3).select("mean_low", "mean_high", "q25", "q75").row(0)
    interval = stats.ttest_1samp(bests, 0).confidence_interval()
    assert found == pytest.approx((*interval, *np.quantile(bests, [0.25, 0.75])))


def test_the_median_time_is_null_where_a_miss_could_change_it():
    samples = ([1, 5, 9], [20]), ([1, 5, 9], [7]), ([1, 5], [20, 20]), ([4], [])
    assert runtime.ert(attempts(*samples))["median"].to_list() == [7, None, None, 4]


@pytest.mark.slow
def test_ert_intervals_cover_the_exact_runtime(store):
    times = store.run(spec(n=15, seeds=6000)).table()["hit_at"].to_numpy().reshape(-1, 15)
    found = runtime.ert(attempts(*[(own.tolist(), []) for own in times]))
    exact = theory.onemax_time(15, 1 / 15) + 1
    covered = ((found["ert_low"] < exact) & (exact < found["ert_high"])).sum()
    assert stats.binomtest(covered, 400, 0.95, alternative="less").pvalue > 0.01 and covered < 396


@pytest.mark.parametrize(("runs", "budget"), [(10, 10**6), (15, 2000), (30, 700), (30, 150)])
def test_ert_intervals_cover_under_censoring(runs, budget):
    # Memoryless runs have the same ERT at every budget.
    times = np.random.default_rng(1).geometric(1 / 1000, (500, runs))
    samples = [(t[t <= budget].tolist(), [budget] * int((t > budget).sum())) for t in times]
    found = runtime.ert(attempts(*samples)).drop_nulls("ert")
    covered = ((found["ert_low"] < 1000) & (found["ert_high"] > 1000)).sum()
    assert stats.binomtest(covered, len(found), 0.95, alternative="less").pvalue > 0.01


def test_scaling_finds_the_known_laws(store):
    runs = store.run(
        spec(problem={"name": ["onemax", "leadingones"]}, n=[16, 32, 64, 128], seeds=60)
    )
    leading, ones = runs.scaling().to_dicts()
    assert (leading["model"], ones["model"]) == ("n^2", "n ln n")
    assert leading["exponent_low"] < 2 < leading["exponent_high"] < 2.2
    assert leading["model_coefficient"] == pytest.approx((math.e - 1) / 2, rel=0.06)


def test_scaling_is_weighted_least_squares_and_counts_unsolved_sizes():
    rng, sizes = np.random.default_rng(2), [10, 20, 40, 80]
    samples = [rng.geometric(n**-2.5, 20 + n) for n in sizes]
    given = attempts(*[(x.tolist(), []) for x in samples], ([], [9]), n=pl.Series([*sizes, 160]))
    [row] = scaling(given).to_dicts()
    weights = [x.mean() / stats.sem(x) for x in samples]
    slope, offset = np.polyfit(np.log(sizes), np.log([x.mean() for x in samples]), 1, w=weights)
    assert (row["exponent"], row["coefficient"]) == pytest.approx((slope, math.exp(offset)))
    assert (row["sizes"], row["unsolved_sizes"]) == (4, 1)
    assert scaling(given[:2]).select("exponent", "reason").row(0) == (None, "too_few_sizes")


def test_runs_with_unlike_budgets_are_not_pooled_in_silence(store):
    store.run(spec(seeds=[0], budget=10))
    store.run(spec(seeds=[1], budget=20))
    with pytest.warns(EvostoreWarning, match="differ in budget are pooled: one-plus-one"):
        store.runs().ert()


@pytest.mark.parametrize("values", [None, [np.nan], [np.inf, 1e300], [1e300]])
def test_every_statistic_answers_with_no_runs_or_no_ordinary_fitness(store, values):
    for _ in range(2 if values else 0):
        record_values(store, values)
    runs = store.runs()
    for name in (
        "ert",
        "fixed_target",
        "kaplan_meier",
        "ecdf",
        "area",
        "scaling",
        "compare",
        "ranks",
    ):
        assert len(getattr(runs, name)()) <= 2 * bool(values)
    assert runs.fixed_budget(5)["runs"].to_list() == [2] * bool(values)


def test_runs_that_stopped_at_an_easier_target_are_not_pooled_in_silence(store):
    store.run(spec(seeds=[0], target=15))
    store.run(spec(seeds=[1]))
    assert store.runs().ert()["target"].to_list() == [15, 20]
    with pytest.warns(EvostoreWarning, match="differ in target"):
        store.runs().ert(20)


def test_a_few_outliers_leave_the_interval_in_proportion():
    times = [11, 12, 13] * 5 + [101, 103]
    low, high = runtime.ert(attempts((times, []))).select("ert_low", "ert_high").row(0)
    assert 11 < low < np.mean(times) < high < 200


def test_a_rounded_optimum_is_not_taken_for_the_true_one(store):
    runs = store.run(
        spec(problem="binval", n=100, target=1e30, stop_at_target=False, budget=600, seeds=10)
    )
    assert (runs.table()["best_fitness"] == 2.0**100).any()
    assert runs.fixed_budget(1000)["ended_short"].item() == 10


def test_instances_with_their_own_optima_share_a_row(store):
    for instance, optimum in enumerate([10, 20]):
        record_values(store, [0] * instance + [optimum], instance=instance, optimum=optimum)
    assert store.runs().ert().select("target", "runs", "ert").rows() == [(None, 2, 1.5)]
    with pytest.warns(EvostoreWarning, match="differ in optimum"):
        store.runs().ert(10)
