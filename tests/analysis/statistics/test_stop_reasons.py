"""Why a run ended, and what that does to comparisons and curves."""

import math
from itertools import product
from pathlib import Path

import cma
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from evostore import RecordError
from helpers import record_values, recording, spec

pytestmark = pytest.mark.filterwarnings("ignore::evostore.errors.EvostoreWarning")


def import_trajectories(store, runs, **values):
    """Each run is its algorithm, its fitness values, and optionally a dict of further columns."""
    rows = [
        {"algorithm": name, "run": i, "evaluation": evaluation, "fitness": fitness} | dict(*columns)
        for i, (name, trajectory, *columns) in enumerate(runs)
        for evaluation, fitness in enumerate(trajectory, 1)
    ]
    pl.DataFrame(rows, infer_schema_length=None).write_csv(Path("runs.csv"))
    return store.import_logs("runs.csv", maximize=True, values={"problem": "test"} | values)


def test_built_in_runs_stop_at_their_target_or_their_budget(store):
    store.run(spec())
    store.run(spec(budget=5, seeds=[1]))
    store.run(spec(budget=2000, seeds=[2], stop_at_target=False))
    table = store.runs().table()
    assert table["stop_reason"].to_list() == ["target", "budget", "budget"]
    assert table["hit_at"][2] < 2000


@pytest.mark.parametrize(
    ("generations", "options", "expected"),
    [
        ([[1, 2], [9, 3]], {"target": 9}, "target"),
        ([[9, 2], [1, 3]], {"target": 9}, "unknown"),
        ([[9, 2], [1, 3]], {"target": 9, "budget": 4}, "budget"),
        ([[9, 2], [1, 3]], {"target": 9, "budget": 40}, "algorithm"),
        ([[1, 2], [3, 4]], {"budget": 3}, "budget"),
        ([[1, 2], [3, 4]], {"budget": 5}, "budget"),
        ([[1, 2], [3, 4]], {"budget": 6}, "algorithm"),
        ([[1, 2], [3, 4]], {}, "unknown"),
        ([[1] * 19], {"budget": 20}, "unknown"),
        ([[1] * 10], {"budget": 20}, "algorithm"),
    ],
)
def test_a_recorded_runs_stop_reason_follows_from_its_events(store, generations, options, expected):
    with recording(store, **options) as run:
        for values in generations:
            run.select(run.create(np.zeros((len(values), 1)), values))
    assert store.runs().table()["stop_reason"].item() == expected


def test_a_stated_stop_reason_counts_and_an_unfinished_run_has_none(store):
    with recording(store, budget=100) as run:
        run.create([0.0], 1.0)
        with pytest.raises(RecordError, match="Did you mean 'budget'"):
            run.set_stop_reason("budgets")
        run.set_stop_reason("budget")
    with pytest.raises(KeyError), recording(store) as run:
        run.set_stop_reason("algorithm")
        raise KeyError
    assert store.runs().table()["stop_reason"].to_list() == ["budget", None]
    assert store.audit()


def test_cma_es_that_stops_itself_loses_to_a_large_population_that_hits(store):
    for (name, options), seed in product(
        {"default": {}, "large": {"popsize": 200}}.items(), range(1, 9)
    ):
        strategy = cma.CMAEvolutionStrategy(
            [3.0] * 5, 2, {"seed": seed, "verbose": -9, "ftarget": 1e-8, **options}
        )
        with store.record_cma(name, strategy, problem="rastrigin", target=1e-8, budget=50_000):
            strategy.optimize(cma.ff.rastrigin)
    runs = store.runs()
    assert set(runs.table().filter(algorithm="default")["stop_reason"]) == {"algorithm"}
    assert runs.compare()["winner"].item() == "large"
    assert runs.compare()["p"].item() == runs.compare(budget=50_000)["p"].item()
    assert_frame_equal(runs.area(), runs.area(50_000))
    assert runs.area().sort("area")["algorithm"].to_list() == ["default", "large"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [({"budget": 100}, "late"), ({"stop_reason": "budget"}, "early"), ({}, None)],
)
def test_an_unknown_ending_names_no_winner_that_depends_on_it(store, values, expected):
    early = [("early", [5] * (10 + i)) for i in range(8)]
    late = [("late", [1] * 30 + [9] * (10 + i)) for i in range(8)]
    runs = import_trajectories(store, early + late, **values)
    [row] = runs.compare().to_dicts()
    assert row["winner"] == expected
    if expected is None:
        assert "As logged the first wins 0%, but 100% if the runs that do not say" in row["verdict"]
        assert runs.compare(budget=100)["winner"].item() == "late"


def test_a_length_that_all_runs_share_is_a_budget(store):
    runs = [("early", [5] * 10)] * 8 + [("late", [1] * 30 + [9] * 10)] * 8
    found = import_trajectories(store, runs).compare()
    assert found.select("winner", "budget").row(0) == ("early", 10)


def test_a_hit_does_not_shorten_the_default_budget_of_the_area(store):
    fast = [("fast", [0] * (9 + i) + [10]) for i in range(5)]
    slow = [("slow", [4] * (59 + i) + [12]) for i in range(5)]
    found = import_trajectories(store, fast + slow, target=10, budget=100).area()
    assert found.select("budget", "highest", "ended_short").rows() == [(100, 10, 0)] * 2
    assert found["area"].to_list() == pytest.approx([0.89, (0.4 * 61 + 39) / 100])


def test_default_targets_end_where_a_target_stopped_an_algorithm(store):
    fast = [("fast", [0, 3, 5], {"target": 5})] * 2
    slow = [("slow", list(range(10)), {"target": 9})] * 2
    runs = import_trajectories(store, [*fast, *slow, ("slow", [0, 1], {"target": 1})])
    assert runs.fixed_target()["target"].max() == 5


@pytest.mark.parametrize(
    "trial",
    [{"budget": 5}, {"budget": 5, "seeds": range(90, 100)}, {"target": 35}],
    ids=["one_short", "ten_short", "easy_target"],
)
def test_trial_runs_decide_nothing_for_the_others(store, trial):
    controller = {"name": "static", "c": [1, 6]}
    before = store.run(spec(n=60, controller=controller, seeds=20, budget=3000))
    store.run(spec(n=60, **{"seeds": [99], "budget": 3000} | trial))
    [row] = store.runs().compare().to_dicts()
    assert row["winner"] == before.compare()["winner"].item() == "one-plus-one + static"
    assert row["p"] < 1e-6
    assert (row["budget"], row["target"]) == (3000, 60)
    for name, argument in (
        ("fixed_budget", [500]),
        ("area", [None, (20, 60)]),
        ("ecdf", [[50], 500]),
    ):
        assert_frame_equal(getattr(store.runs(), name)(*argument), getattr(before, name)(*argument))


def test_one_short_run_of_another_algorithm_does_not_set_the_areas_budget(store):
    store.run(spec(n=60, controller={"name": "static", "c": [1, 6]}, seeds=4, budget=300))
    store.run(spec("ga", n=60, budget=5))
    assert set(store.runs().area()["budget"]) == {300}


def test_the_rounding_of_a_log_wins_no_duel(store):
    for seed in range(8):
        record_values(store, [0.1, 1 / 3], seed=seed, n=1)
    import_trajectories(store, [("logged", [0.1, 0.3333333333])] * 8, n=1)
    assert store.runs().compare()["effect"].item() == 0.5


def test_each_duel_is_judged_where_its_first_run_was_cut_off(store):
    rng = np.random.default_rng(0)
    runs = [(name, rng.integers(0, 50, rng.integers(3, 30)).tolist()) for name in "ab" * 12]

    def compute_merit(values):
        return next((1000 - i for i, f in enumerate(values) if f >= 48), max(values))

    def judge_duel(x, y):
        end = min(len(x), len(y))
        return np.sign(compute_merit(x[:end]) - compute_merit(y[:end]))

    outcomes = [judge_duel(x, y) for (_, x), (_, y) in product(runs[::2], runs[1::2])]
    with_budgets = [(name, values, {"budget": len(values)}) for name, values in runs]
    found = import_trajectories(store, with_budgets, target=48, stop_reason="budget").compare()
    assert found["effect"].item() == pytest.approx((1 + np.mean(outcomes)) / 2)


def test_too_few_runs_are_named_with_the_number_that_is_needed(store):
    def compare_separated(run_count):
        runs = [
            (name, [offset + i], {"problem_name": f"p{problem}", "experiment": run_count})
            for problem, (name, offset), i in product(
                range(18), [("a", 0), ("b", 50)], range(run_count)
            )
        ]
        pl.DataFrame(
            {"algorithm": name, "fitness": values[0], "budget": 10} | columns
            for name, values, columns in runs
        ).write_csv(f"{run_count}.csv")
        return store.import_logs(f"{run_count}.csv", maximize=True).compare()

    found = compare_separated(5)
    [needed] = set(found["runs_needed"])
    assert "no result could be significant" in found["verdict"][0]
    assert f"at least {needed} runs a side" in found["verdict"][0]
    assert compare_separated(needed - 1)["winner"].count() == 0
    assert compare_separated(needed).select("winner", "runs_needed").unique().rows() == [
        ("b", None)
    ]


@pytest.mark.parametrize(
    ("stop_reason", "solved", "median"), [("algorithm", 0.6, 30), ("budget", 1, None)]
)
def test_only_a_cut_off_run_is_censored(store, stop_reason, solved, median):
    hits = [("a", [0] * (time - 1) + [1], {"stop_reason": "target"}) for time in (10, 20, 30)]
    misses = [("a", [0] * 5, {"stop_reason": stop_reason})] * 2
    runs = import_trajectories(store, hits + misses, target=1, optimum=1)
    assert runs.kaplan_meier()["solved"][-1] == pytest.approx(solved)
    assert runs.ert().select("ert", "median").row(0) == (70 / 3, median)
    short_count = 2 * (stop_reason == "budget")
    assert runs.fixed_budget(50).select("mean_best", "ended_short").row(0) == (0.6, short_count)
    assert runs.ecdf([1], [50]).select("share", "ended_short").row(0) == (0.6, short_count)


def test_default_curves_end_where_a_budget_cut_the_algorithm_off(store):
    record_values(store, range(10), name="cut", budget=10)
    record_values(store, range(10), name="stopped", budget=100)
    record_values(store, range(100), name="long", budget=100)
    runs, expected = store.runs(), {"cut": 10, "stopped": 100, "long": 100}
    bests = runs.aggregate("fitness", measures="best_so_far").drop_nulls("value")
    for curve in runs.ecdf(), runs.fixed_budget(), bests.rename({"evaluations": "budget"}):
        assert dict(curve.group_by("algorithm").agg(pl.max("budget")).rows()) == expected


@pytest.mark.parametrize(
    ("spacings", "speedup", "expected"),
    [((1, 100), 1, None), ((50, 200), 1, None), ((1, 100), 10, "b")],
)
def test_a_sparse_log_does_not_lose_by_its_late_rows(store, spacings, speedup, expected):
    rng, rows = np.random.default_rng(0), []
    for (name, spacing, rate), run in product(
        zip("ab", spacings, (1, speedup), strict=True), range(20)
    ):
        hit_at = rng.uniform(210, 290) / rate
        rows += [(name, run, t, int(t >= hit_at)) for t in range(spacing, 401, spacing)]
    pl.DataFrame(rows, ["algorithm", "run", "evals", "reward"], orient="row").write_csv("a.csv")
    assert store.import_logs("a.csv", values={"target": 1}).compare()["winner"].item() == expected


@pytest.mark.parametrize(("short_loss", "expected"), [(5, None), (0, "short")])
def test_a_final_value_does_not_win_by_its_larger_budget(store, short_loss, expected):
    rows = [f"short,{i},100,{short_loss}\nlong,{i},1000,1\n" for i in range(8)]
    Path("a.csv").write_text("algorithm,seed,evaluations,loss\n" + "".join(rows))
    assert store.import_logs("a.csv").compare()["winner"].item() == expected


def simulate_run(rng, rate, stall_probability, budget):
    """The improvements and the length of a climb to fitness 8, which may stall and stop itself."""
    times, fitness = [1], [int(rng.integers(3))]
    while fitness[-1] < 8:
        stalls = rng.random() < stall_probability
        if (time := times[-1] + int(rng.geometric(rate)) + 20 * stalls) > budget or stalls:
            return times, fitness, min(time, budget)
        times.append(time)
        fitness.append(fitness[-1] + 1)
    return times, fitness, times[-1]


BUDGET_MIXES = {
    "equal": ([60], [60]),
    "unequal": ([40], [400]),
    "one_short": ([400] * 9 + [3], [400]),
    "two_levels": ([30] * 8 + [400] * 2, [30] * 2 + [400] * 8),
    "scattered": (range(20, 70, 5), range(50, 150, 10)),
}


@pytest.mark.parametrize("is_budget_declared", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_compare_names_the_worse_side_no_more_often_than_its_level(store, is_budget_declared):
    """Side a is never the worse at any time: it is either b's equal, or b with a faster clock."""
    rng, level, trial_count, rows = np.random.default_rng(0), 0.1, 100, []
    scenarios = list(product(BUDGET_MIXES, (0, 0.2), (1, 2)))
    for (mix, stall_probability, speedup), trial, side, i in product(
        scenarios, range(trial_count), range(2), range(10)
    ):
        if speedup > 1 and trial >= trial_count // 5:
            continue
        budgets = BUDGET_MIXES[mix][side]
        budget = budgets[i % len(budgets)]
        rate = 0.1 * (speedup if side == 0 else 1)
        times, fitness, length = simulate_run(rng, rate, stall_probability, budget)
        labels = f"{mix} {stall_probability} {speedup}", trial + 1, "ab"[side], i, budget, length
        rows += [(*labels, *record) for record in zip(times, fitness, strict=True)]
    names = "problem", "n", "algorithm", "run", "budget", "run_length", "evaluation", "fitness"
    table = pl.DataFrame(rows, names, orient="row")
    table.drop([] if is_budget_declared else "budget").write_parquet("simulation.parquet")
    values = {"target": 8, "resolution": "improvements"}
    found = store.import_logs("simulation.parquet", maximize=True, values=values).compare()

    # Each trial stands alone, so its p-value is taken without the correction for the others.
    significant = found.filter(pl.col("p") <= level)
    for (problem,), trials in found.group_by("problem"):
        wins = significant.filter(problem=problem)["effect"]
        wrong_count = len(wins) if problem.endswith(" 1") else (wins < 0.5).sum()
        test = stats.binomtest(wrong_count, len(trials), level, alternative="greater")
        assert test.pvalue > 0.01 / len(scenarios), problem
    is_null = pl.col("problem").str.ends_with(" 1")
    null_count = len(found.filter(is_null))
    margin = 2.33 * math.sqrt(level * (1 - level) * null_count)
    assert len(significant.filter(is_null)) <= level * null_count + margin
    assert (
        len(significant.filter(~is_null, pl.col("effect") > 0.5)) > len(found.filter(~is_null)) / 3
    )
