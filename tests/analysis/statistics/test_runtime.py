import contextlib

import numpy as np
import pytest

from evostore import EvostoreWarning, QueryError
from helpers import record_values, recording, spec


@pytest.mark.parametrize("sign", [1, -1])
def test_statistics_agree_with_a_naive_version_in_both_directions(store, sign):
    rng = np.random.default_rng(0)
    histories = [rng.integers(0, 40, rng.integers(3, 25)) for _ in range(8)]
    for values in histories:
        record_values(store, sign * values, maximize=sign > 0)
    runs = store.runs()
    for target in 0, 20, 36.5, 38, 41:
        hits = [next((i + 1 for i, v in enumerate(h) if v >= target), None) for h in histories]
        assert runs.hitting_times(sign * target)["hitting_time"].to_list() == hits
        spent = sum(hit or len(h) for hit, h in zip(hits, histories, strict=True))
        successes = sum(hit is not None for hit in hits)
        expected = (8, successes, spent / successes if successes else None)
        assert runs.ert([sign * target]).select("runs", "successes", "ert").row(0) == expected
        assert (
            store.sql("SELECT runs, successes, ert FROM ert(?)", [sign * target]).row(0) == expected
        )
    for budget in 1, 10, 1000:
        [row] = runs.fixed_budget(budget).to_dicts()
        bests = [sign * max(h[:budget]) for h in histories]
        assert (row["mean_best"], row["median_best"]) == (np.mean(bests), np.median(bests))
        assert row["ended_short"] == sum(len(h) < budget for h in histories)


def test_an_undefined_statistic_is_null_with_a_reason(store):
    record_values(store, [np.nan, 1.0])
    record_values(store, [2.0, 1.0])
    runs = store.runs()
    assert runs.ert().select("ert", "reason").row(0) == (None, "no_target")
    assert runs.ert(5).select("ert", "reason").row(0) == (None, "no_success")
    assert runs.fixed_budget([1, 2]).select("mean_best", "reason").rows() == [
        (None, "no_fitness_yet"),
        (1.5, None),
    ]


def test_unlike_problems_are_never_pooled(store):
    runs = store.run(spec(problem={"name": "jump", "gap": [1, 2]}, n=[8, 9], seeds=2))
    assert runs.ert().select("problem", "n", "target", "runs").rows() == [
        ("jump(gap=1)", 8, 9, 2),
        ("jump(gap=1)", 9, 10, 2),
        ("jump(gap=2)", 8, 10, 2),
        ("jump(gap=2)", 9, 11, 2),
    ]


def test_a_seed_counts_once_and_its_longest_run_stands_for_it(store):
    full = store.run(spec(seeds=3, name="a")).ert()
    store.run(spec(seeds=3, name="b"))
    store.run(spec(seeds=3, budget=10))
    pilot = store.run(spec(seeds=3, target=15, budget=10**6)).ert()
    with pytest.warns(EvostoreWarning, match="of 12 runs: 9 that repeat"):
        assert store.runs().ert().rows() == pilot.rows() + full.rows()


def test_a_recorded_seed_counts_once_however_it_is_spelled(store):
    for options in {}, {"n": 1}, {"genome": "reals"}, {"settings": {"c": 1.0}}:
        record_values(store, [1.0], **{"seed": 1, "settings": {"c": 1}} | options)
    with pytest.warns(EvostoreWarning, match="3 that repeat"):
        assert store.runs().samples()["run_id"].to_list() == [4]


@pytest.mark.parametrize(("target", "short"), [(15, 3), (20, 0)])
def test_only_the_optimum_is_final_at_a_later_budget(store, target, short):
    assert (
        store.run(spec(seeds=3, target=target)).fixed_budget(10**5)["ended_short"].item() == short
    )


def test_a_run_that_broke_off_is_not_counted_as_a_miss(store):
    record_values(store, [1.0, 5.0])
    with contextlib.suppress(KeyError), recording(store) as run:
        run.create([0.0], 1.0)
        raise KeyError
    with pytest.warns(EvostoreWarning, match="1 failed"):
        assert store.runs().ert(5).select("runs", "ert").row(0) == (1, 2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda runs: runs.ert("90"), "must be a number"),
        (lambda runs: runs.ert(np.nan), "must be a number"),
        (lambda runs: runs.fixed_budget([0]), "1 or more"),
        (lambda runs: runs.diversity(window=0), "1 or more"),
        (lambda runs: runs.intrinsic_dimension("two-nn"), "Did you mean 'twonn'"),
    ],
)
def test_a_question_put_wrongly_is_refused(store, ask, message):
    with pytest.raises(QueryError, match=message):
        ask(store.runs())
