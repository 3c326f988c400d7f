"""Each logged parameter follows from the rule, worked out again from the fitness values alone."""

import json
import math

import pytest

from helpers import spec


def history(store, runs):
    """For each generation but the first, the best fitness that bred and the best born."""
    born = store.sql("SELECT max(fitness) FROM evaluations GROUP BY generation ORDER BY generation")
    return list(zip(runs.fitness()["best"], born.to_series()[1:], strict=False))


def success_rule(steps, n, factor=1.1, s=4.0):
    p = 1 / n
    for before, after in steps:
        yield p, None
        p = min(p * factor**s, 0.5) if after >= before else max(p / factor, 1 / n**2)


def cerf(steps, n, fitness_ratio=16, patience=1, reopen=False, max_population_size=None):
    fresh = 0, min(0.5, math.log(fitness_ratio) / n), 0, 0
    (low, high, k, ties), m = fresh, 2
    for before, after in steps:
        p = (low + high) / 2
        yield p, max_population_size and m
        if after > before:
            (low, high, k, ties), m = fresh, 2
        elif k >= 10 and (reopen or max_population_size):
            (low, high, k, ties), m = fresh, min(m + 2, max_population_size or m)
        elif after < before:
            high, k, ties = p, k + 1, 0
        elif ties + 1 < patience:
            ties += 1
        else:
            low, k, ties = p, k + 1, 0


@pytest.mark.parametrize(
    ("engine", "name", "settings"),
    [
        ("one-plus-one", "success-rule", {}),
        ("one-plus-one", "success-rule", {"factor": 1.5, "s": 0.2}),
        ("ga", "success-rule", {}),
        ("one-plus-one", "cerf", {}),
        ("ga", "cerf", {"fitness_ratio": 1e30}),
        ("ga", "cerf", {"patience": 3, "reopen": True}),
        ("ga", "cerf-elitist", {"fitness_ratio": 5}),
        ("ga", "cerf-population", {"max_population_size": 9}),
    ],
)
def test_parameters_follow_the_rule(store, engine, name, settings):
    runs = store.run(
        spec(engine, {"name": "jump", "gap": 6}, 40, {"name": name} | settings, budget=4000)
    )
    steps = history(store, runs)
    rule = success_rule if name == "success-rule" else cerf
    rates, sizes = zip(*rule(steps, 40, **settings), strict=True)
    logged = runs.parameters()[1:]
    assert logged["mutation_rate"].to_list() == pytest.approx(rates, rel=1e-12)
    if name == "cerf-population":
        assert logged["population_size"].to_list() == list(sizes)
        assert max(sizes) == 9

    used = store.sql("SELECT DISTINCT generation, rate FROM mutations ORDER BY generation")
    assert used["rate"].equals(logged["mutation_rate"])

    reasons = {1: {"success", "improved"}, 0: {"success", "tied"}, -1: {"failure", "worsened"}}
    changes = store.sql("FROM parameter_changes WHERE reason != 'start'").to_dicts()
    assert changes
    for change in changes:
        seen = json.loads(change["evidence"])
        before, after = steps[change["generation"] - 2]
        trend = (after > before) - (after < before)
        assert (seen["before"], seen["after"], seen["trend"], seen["n"]) == (
            before,
            after,
            trend,
            40,
        )
        assert change["reason"] in reasons[trend] | {"converged"}
        assert change["old_value"] not in (None, change["new_value"])


def test_a_gain_leaves_cerf_population_with_two_copies_of_the_best(store):
    runs = store.run(spec("ga", n=60, controller="cerf-population"))
    gains = [g + 1 for g, (before, after) in enumerate(history(store, runs)) if after > before]
    members = store.sql(
        "SELECT generation, copies FROM members WHERE generation IN ? ORDER BY 1", [gains]
    )
    assert len(gains) > 10
    assert members.rows() == [(generation, 2) for generation in gains]


def test_a_static_rate_is_logged_once(store):
    store.run(spec(controller={"name": "static", "c": 2}))
    changes = store.sql("SELECT name, old_value, new_value, reason FROM parameter_changes")
    assert changes.rows() == [("mutation_rate", None, 0.1, "start")]
