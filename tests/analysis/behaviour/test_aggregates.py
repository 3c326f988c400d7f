import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evostore import EvostoreWarning, QueryError
from helpers import recording, spec


def record(store, values, **options):
    """A generation for each value: its one member's fitness, and a tenth of the metric `m`."""
    with recording(store, **options) as run:
        for value in values:
            child = run.create([0.0], float(value))
            run.metric("m", 10.0 * value)
            run.select([child])


def test_each_point_says_what_it_rests_on(store):
    for i in range(4):
        record(store, [i] * (i + 1))
    summary = store.runs().aggregate("fitness")
    mean, best = summary.filter(measure="mean"), summary.filter(measure="best_so_far")
    assert mean["evaluations", "value", "runs", "ended", "total", "reason"].rows() == [
        (1, 1.5, 4, 0, 4, None),
        (2, 2, 3, 1, 4, None),
        (3, 2.5, 2, 2, 4, None),
        (4, None, 1, 3, 4, "runs_ended"),
    ]
    assert mean["low", "high"].row(0) == tuple(np.quantile([0, 1, 2, 3], [0.25, 0.75]))
    assert best["value", "runs", "ended"].rows() == [(1.5, 4, ended) for ended in range(4)]
    assert store.runs().aggregate("metrics", "generations", min_share=0)["value"][-1] == 30


def test_values_that_are_undefined_count_against_a_point(store):
    for values in [1, 1], [2, np.nan], [3, np.inf]:
        record(store, values)
    rows = store.runs().aggregate("fitness", measures="mean")["value", "undefined", "reason"].rows()
    assert rows == [(2, 0, None), (None, 2, "undefined")]


def test_a_mean_has_students_interval(store):
    for value in (values := [1, 4, 5, 9]):
        record(store, [value])
    row = store.runs().aggregate("fitness", measures="best", average="mean")["low", "high"].row(0)
    assert row == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize("sign", [1, -1])
def test_against_fitness_a_run_counts_at_the_levels_that_it_passed(store, sign):
    for values in [1, 0, 2, 3], [1, 3], [1, 1]:
        record(store, sign * np.array(values), maximize=sign > 0)
    summary = store.runs().aggregate("metrics", "fitness", average="mean")
    assert summary["fitness", "runs", "ended"].rows() == [
        (sign * 1, 3, 0),
        (sign * 2, 1, 1),
        (sign * 3, 2, 1),
    ]
    assert summary["value"].to_list() == pytest.approx(sign * np.array([25 / 3, 20, 30]))
    assert summary["low"].is_null().to_list() == [False, True, False]


def test_unlike_problems_are_not_pooled_and_unfinished_runs_are_left_out(store):
    for value, options in enumerate([{}, {"n": 5}, {"maximize": False}, {"problem": "other"}]):
        record(store, [value], **options)
    with pytest.raises(ZeroDivisionError):
        record(store, (1 / x for x in (1, 0)))
    with pytest.warns(EvostoreWarning, match="1 failed"):
        summary = store.runs().aggregate("metrics")
    assert sorted(summary["value", "total"].rows()) == [(0, 1), (10, 1), (20, 1), (30, 1)]
    assert store.runs(status="failed").aggregate("metrics")["value"].to_list() == [10]


def test_a_run_at_the_optimum_has_not_ended_short(store):
    runs = store.run(spec(seeds=5))
    best = runs.aggregate("fitness", measures="best_so_far", average="mean", points=[5, 50, 5000])
    assert best["ended"].to_list() == [0, 0, 0]
    assert best["value"].to_list() == pytest.approx(runs.fixed_budget([5, 50, 5000])["mean_best"])


def test_the_optimal_controller_lies_on_the_optimal_line(store):
    engines = ["one-plus-one", "mutation-ea"]
    runs = store.run(spec(engines, "leadingones", 12, "fitness-dependent", seeds=8))
    rates = runs.aggregate("parameters", "fitness", measures="mutation_rate")
    assert rates["optimal"].to_list() == (1 / (rates["fitness"] + 1)).to_list()
    rates = rates.filter(pl.col("fitness") > 0)
    assert len(rates) > 15 and rates["value"].to_list() == pytest.approx(rates["optimal"].to_list())


def test_the_success_rate_at_each_level_is_unbiased(store):
    runs = store.run(spec(problem="leadingones", n=10, seeds=200))
    rates = runs.aggregate("success", "fitness", measures="success_rate")
    exact = 0.1 * 0.9 ** rates["fitness"].to_numpy()
    assert len(rates) == 10 and np.mean(rates["value"].to_numpy() / exact) == pytest.approx(1, 0.1)
    assert ((rates["low"] < pl.Series(exact)) & (rates["high"] > pl.Series(exact))).sum() >= 8


def test_metrics_of_any_name_stay_apart(store):
    names = ["generation", "metric_generation", "*", "^a$", "best_so_far", "value", "cell", "y"]
    with recording(store) as run:
        for i, name in enumerate(names):
            run.metric(name, [i, np.nan, i + 2], run.create(np.zeros((3, 1)), [1, 2, 3]))
    summary = store.runs().aggregate("metrics", "generations")
    assert sorted(summary["value"]) == list(range(1, 9))
    assert len(store.runs().plot("metrics", against="generations").vconcat[0].hconcat) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"curve": "fitnes"}, "Did you mean 'fitness'"),
        ({"against": "generation"}, "Did you mean 'generations'"),
        ({"measures": "maen"}, "Did you mean 'mean'"),
        ({"average": "mode"}, "Unknown average"),
        ({"min_share": 2}, "from 0 to 1"),
        ({"points": 10**12}, "points is"),
        ({"points": range(10**12)}, "points is"),
        ({"points": [1.5]}, "whole numbers"),
        ({"points": [np.nan], "against": "fitness"}, "finite numbers"),
        ({"window": 0}, "A window"),
        ({"estimator": "twonn"}, "does not apply"),
        ({"table": pl.DataFrame({"a": [1]})}, "data frame with run_id"),
    ],
)
def test_a_wrong_argument_is_explained(store, arguments, message):
    with pytest.raises(QueryError, match=message):
        store.run(spec(budget=5)).aggregate(**{"curve": "fitness"} | arguments)


def test_the_commands_print_what_the_methods_return(store, cli):
    runs = store.run(spec("ga", seeds=3))
    status, output, notes = cli("curve takeover --against generations --points 9 --format json")
    assert (status, json.loads(output)) == (
        0,
        runs.aggregate("takeover", "generations", points=9).to_dicts(),
    )
    assert "some runs have ended" in notes
    status, output, _ = cli("operators --format json --plot a.svg")
    assert (status, json.loads(output)) == (0, runs.operators().to_dicts())
    assert "bit-flip + one-point" in Path("a.svg").read_text()


@pytest.mark.parametrize("more", ["", "--aggregate"])
def test_a_curve_that_is_printed_and_drawn_is_computed_once(store, cli, monkeypatch, more):
    from evostore.api.runs import sources

    store.run(spec("ga", seeds=3))
    calls, parts = [], sources.parts
    monkeypatch.setattr(sources, "parts", lambda *a, **k: calls.append(1) or parts(*a, **k))
    assert cli(f"curve selection --plot a.svg {more}")[0] == 0 and len(calls) == 1
    assert "Runs behind each point" in Path("a.svg").read_text()


def test_a_chart_draws_the_numbers_of_the_aggregate(store):
    runs = store.run(spec(controller="success-rule", seeds=5, budget=60))
    summary = runs.aggregate("parameters", "fitness").drop_nulls("value")
    rates, counts = runs.plot("parameters", against="fitness").vconcat[0].hconcat
    drawn = pl.DataFrame(rates.data["values"]).drop_nulls("y")
    assert np.allclose(drawn["x", "y", "ideal"], summary["fitness", "value", "optimal"])
    assert drawn["whole"].is_null().to_list() == (summary["ended"] > 0).to_list()
    assert drawn["partial"].any() and not drawn["partial"].all()
    assert [row["y"] for row in counts.data["values"]][: len(summary)] == summary["runs"].to_list()
