import json
import math
import sys

import numpy as np
import pytest

from evostore import QueryError, RecordError
from evostore.store.delivery import outbox
from helpers import recording

X = np.array([0, 1, 1], bool)

MISTAKES = {
    "length 2": lambda run: run.mutate(0, X[:2]),
    "length 4": lambda run: run.create(np.ones((2, 4), bool)),
    "Unknown parent 1": lambda run: run.mutate(1, X),
    "Unknown parent -1": lambda run: run.crossover([0, -1], X),
    "Unknown parent 9": lambda run: run.mutate([0, 9], [X, X]),
    "Unknown individual 5": lambda run: run.select([0, 5]),
    "Unknown collaborator": lambda run: run.evaluate(0, 1.0, collaborators=[3]),
    "must be an integer": lambda run: run.mutate(0.0, X),
    "not the str": lambda run: run.mutate(0, X, fitness="3", operator="new"),
    "not the tuple": lambda run: run.create(X, fitness=(1.0, 2.0)),
    "not the NoneType": lambda run: run.evaluate(0, None),
    "not the complex": lambda run: run.create([X, X], fitness=[1.0, 2j]),
    "cannot hold exactly": lambda run: run.evaluate(0, 2**60 + 1),
    "one fitness each": lambda run: run.create([X, X], fitness=[1.0]),
    "A gene is an integer": lambda run: run.create([2**63 + 1, 1, 0]),
    "not a bit": lambda run: run.mutate(0, [0, 2, 1]),
    "holds bits": lambda run: run.create(["a", "b", "c"]),
    "differ in length": lambda run: run.create([[0, 1], [1]]),
    "two parents": lambda run: run.crossover([0], X),
    "parents for 1 children": lambda run: run.mutate([0], [X, X]),
    "JSON": lambda run: run.parameter("p", 1, reason="new", evidence={"x": object()}),
    "valid Unicode": lambda run: run.metric("\ud800", 1),
    "true_fitness": lambda run: run.metric("true_fitness", 1),
    "population must be": lambda run: run.create(X, population=-1),
}


def test_a_mistake_raises_at_its_call_and_leaves_no_trace(store):
    for mistakes in MISTAKES, {}:
        with recording(store) as run:
            run.select([run.create(X, 1.0)])
            for message, mistake in mistakes.items():
                with pytest.raises(RecordError, match=message):
                    mistake(run)
            run.select([run.mutate(0, ~X, 2.0)])
    assert store.runs().table()["digest"].n_unique() == 1


@pytest.mark.parametrize(
    ("first", "then"),
    [([1, 2], [0.5, 1]), ([0.5, 1], [2**60 + 1, 0]), ([1, 2], np.array([2**63, 0], np.uint64))],
)
def test_a_gene_is_never_rounded(store, first, then):
    with recording(store) as run, pytest.raises(RecordError, match="The gene"):
        run.mutate(run.create(first), then)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ZeroDivisionError, "failed"),
        (KeyboardInterrupt, "interrupted"),
        (SystemExit, "interrupted"),
    ],
)
def test_a_run_that_is_cut_short_keeps_its_events(store, error, status):
    with pytest.raises(error), recording(store) as run:
        run.select([run.create(X, 1.0)])
        raise error
    assert store.runs().table().select("status", "evaluations").row(0) == (status, 1)
    assert (store.population(run.id).genomes == [X]).all()
    with pytest.raises(RecordError, match="has ended"):
        run.create(X)


@pytest.mark.parametrize(("maximize", "best", "hit_at"), [(True, 3.0, 2), (False, -math.inf, 4)])
def test_nan_is_kept_and_is_never_the_best(store, maximize, best, hit_at):
    values = [math.nan, 3.0, math.nan, -math.inf]
    with recording(store, maximize=maximize, target=2) as run:
        run.select(run.create([X] * 4, values))
    np.testing.assert_array_equal(
        store.sql("SELECT fitness FROM evaluations ORDER BY seq")["fitness"].to_list(), values
    )
    runs = store.runs()
    assert runs.table().select("best_fitness", "hit_at").row(0) == (best, hit_at)
    assert store.best(run.id).fitness == runs.fitness()["best"].item() == best


def test_a_run_of_nothing_but_nan_has_no_best(store):
    with recording(store) as run:
        run.select([run.create(X, math.nan)])
    assert store.runs().table()["best_fitness"].item() is None
    with pytest.raises(QueryError, match="no best"):
        store.best(run.id)


def test_an_empty_run_is_stored(store):
    with recording(store) as run:
        pass
    assert store.events(run.id)["kind"].to_list() == ["started", "ended"]
    assert len(store.population(run.id)) == len(store.runs().diversity()) == 0


def test_parameters_keep_their_history_reason_and_evidence(store):
    with recording(store) as run:
        run.select([run.create(X)])
        run.parameter("mutation_rate", 0.1)
        run.parameter("mode", "wide")
        run.select([run.mutate(0, X)])
        run.parameter("mutation_rate", 0.1)
        run.parameter("mutation_rate", 0.2, reason="stall", evidence={"for": np.int64(3)})
        run.parameter("generation", 7)
        run.select([run.mutate(0, X)])
        run.parameter("mutation_rate", 0.4)  # for a generation that never comes
    changes = store.sql("FROM parameter_changes WHERE name = 'mutation_rate' ORDER BY seq")
    assert changes.select("old_value", "new_value", "reason").rows() == [
        (None, 0.1, None),
        (0.1, 0.2, "stall"),
        (0.2, 0.4, None),
    ]
    assert json.loads(changes["evidence"][1]) == {"for": 3}
    assert store.sql("SELECT rate FROM mutations ORDER BY seq")["rate"].to_list() == [0.1, 0.2]
    assert store.parameters(run.id, 0) == {}
    assert store.parameters(run.id, 1) == {"mode": "wide", "mutation_rate": 0.1}
    curve = store.runs().parameters().select("mode", "mutation_rate", "parameter_generation")
    assert curve.rows() == [(None, None, None), ("wide", 0.1, None), ("wide", 0.2, 7)]
    in_force = store.sql("SELECT parameters FROM generations WHERE generation = 1").item()
    assert json.loads(in_force) == {"mode": "wide", "mutation_rate": 0.1}


def test_true_fitness_decides_improvements_and_hits(store):
    with recording(store, target=5) as run:
        for noisy, true in (9.0, 1.0), (0.0, 2.0), (10.0, 1.5), (3.0, 5.0):
            run.metric("true_fitness", true, individual=run.create(X, noisy))
            run.flush()
    evaluations = store.sql("SELECT fitness, improved, hit FROM evaluations ORDER BY seq")
    assert evaluations.rows() == [
        (9, True, False),
        (0, True, False),
        (10, False, False),
        (3, True, True),
    ]
    assert store.runs().improvements()["fitness"].to_list() == [1, 2, 5]
    assert store.runs().table().select("best_fitness", "hit_at").row(0) == (5, 4)


def test_true_fitness_does_not_depend_on_when_events_are_written(store, monkeypatch):
    for due in True, False:
        always = property(lambda _, due=due: due, lambda *_: None)
        monkeypatch.setattr(outbox.Outbox, "due", always, raising=False)
        with recording(store) as run:
            a = run.create(X, 5.0)
            run.metric("violation", 0, a)
            run.metric("true_fitness", 1.0, a)
            run.evaluate([a, a], [9.0, 0.0])
            run.metric("true_fitness", [0.5, 2.0], [a, a])
            with pytest.raises(RecordError, match="right after"):
                run.metric("true_fitness", 3.0, a)
    assert store.runs().table()["digest"].n_unique() == 1
    assert (
        store.runs().improvements().select("evaluation", "fitness").rows() == [(1, 1), (3, 2)] * 2
    )


def test_a_loop_may_catch_ctrl_c_anywhere_and_go_on(store, monkeypatch):
    monkeypatch.setattr(outbox, "SEGMENT_SECONDS", 1000)

    def strike(frame, event, _):  # Python handles a signal as a call begins or returns.
        nonlocal countdown
        countdown -= event in ("call", "c_return")
        if countdown == 0:
            raise KeyboardInterrupt

    expected, struck = {}, 0
    with recording(store) as run:
        run.select([run.create([0.0])])
        for k in range(1, 150):
            countdown = k
            try:
                sys.setprofile(strike)
                run.select([run.mutate(0, np.array([-1.0]), 1.0)])
                run.select((run.mutate(0, [-1.0], 1.0),))  # with no short cut
                sys.setprofile(None)
            except KeyboardInterrupt:
                struck += 1
            generation, child = run.generation, run.mutate(0, [float(k)], float(k))
            run.select([child])
            expected[generation] = (child, 1, k)
    assert 20 < struck < 149
    members = store.sql("SELECT generation, individual, copies, fitness FROM members").rows()
    assert sorted((g, tuple(rest)) for g, *rest in members if g in expected) == [*expected.items()]


def test_an_errors_message_stays_out_of_the_store(store):
    with pytest.raises(OSError), recording(store):
        raise OSError("private/path")
    assert store.runs().table()["error"].item() == "OSError"


def test_species_keep_their_own_genomes_and_log_their_collaborators(store):
    with recording(store, maximize=False) as run:
        a, b = run.create(X), run.create([0.5, 0.25], population=1)
        run.evaluate(b, 2.0, collaborators=[a])
        run.metric("credit", 2.0, individual=b)
        run.select([a], end_generation=False)
        run.select([b], population=1)
        child = run.mutate(b, [0.5, 0.0])
        with pytest.raises(RecordError, match="cannot mix"):
            run.select([child])
        run.select([child], population=1)
    assert store.population(run.id, 1, population=1).genomes.tolist() == [[0.5, 0.0]]
    assert store.population(run.id, 1).genomes.tolist() == [[0, 1, 1]]
    assert store.sql("SELECT population, collaborators FROM evaluations").rows() == [(1, [a])]
    assert store.sql("SELECT population, individual, name, value FROM metrics").rows() == [
        (1, b, "credit", 2)
    ]
    assert store.runs().diversity().select("population", "generation").rows() == [
        (0, 0),
        (1, 0),
        (1, 1),
    ]


def test_a_loop_can_ask_about_the_run_that_it_is_recording(store):
    with recording(store) as run:
        for size in 2, 3:
            run.select(run.create([X] * size))
            assert len(store.population(run.id)) == size
            assert store.runs(status="running").diversity()["size"][-1] == size
    assert store.runs().diversity()["size"].to_list() == [2, 3]


def test_labels_differ_whenever_settings_do(store):
    for value in 1, "1", True, "true", 1.5, [1], None, "a, b=2":
        with recording(store, settings={"a": value}):
            pass
    assert store.runs().table()["algorithm"].n_unique() == 8


@pytest.mark.parametrize(
    "option", [{"genome": "bit"}, {"seed": "1"}, {"maximize": "no"}, {"target": math.nan}]
)
def test_a_run_described_wrongly_is_not_started(store, option):
    with pytest.raises(RecordError, match=next(iter(option))), recording(store, **option):
        pass
    assert len(store.runs()) == 0
