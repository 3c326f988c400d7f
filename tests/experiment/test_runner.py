import os
import signal
import threading
import time

import pytest

import evostore
from evostore.engines import hill_climbing
from evostore.store.delivery import outbox
from helpers import spec


def test_jobs_and_segment_size_change_no_digest(store, monkeypatch):
    given = spec(
        ["one-plus-one", "ga"], "leadingones", 150, ["static", "cerf"], seeds=3, budget=40_000
    )
    one = store.run(given, jobs=1).table()
    monkeypatch.setattr(outbox, "SEGMENT_BYTES", 3 << 20)
    two = evostore.open("other.duckdb").run(given | {"name": "other"}, jobs=2).table()
    columns = "run_id", "algorithm", "seed", "digest", "evaluations", "best_fitness", "hit_at"
    assert one.select(columns).equals(two.select(columns))
    assert one["digest"].n_unique() == 12


def test_a_generation_may_be_larger_than_the_buffer(store):
    runs = store.run(spec({"name": "ga", "population_size": 40_000}, n=100, budget=120_000))
    assert runs.fitness()["size"].to_list() == [40_000] * 3


def test_running_again_does_only_what_is_missing(store):
    first = store.run(spec(seeds=3))
    again, wider = store.run(spec(seeds=3)), store.run(spec(seeds=5))
    assert [(runs.ids, runs.new) for runs in (first, again, wider)] == [
        ([1, 2, 3], 3),
        ([1, 2, 3], 0),
        ([1, 2, 3, 4, 5], 2),
    ]


def test_ctrl_c_stores_a_prefix_and_the_next_attempt_completes_it(store, monkeypatch):
    given = spec(problem="sharp-peak", n=60, seeds=2, budget=200_000)
    climb = hill_climbing._climb

    def press_ctrl_c(*arguments):
        climb(*arguments)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(1)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(hill_climbing, "_climb", press_ctrl_c)
        store.run(given, jobs=1)
    [cut] = store.runs().table().to_dicts()
    assert cut["status"] == "interrupted" and 0 < cut["evaluations"] < 200_000

    runs = store.run(given)
    assert (runs.new, runs.table()["evaluations"].to_list()) == (2, [200_000] * 2)
    whole = store.population(runs.ids[0], cut["generations"])
    assert (store.population(cut["run_id"]).genomes == whole.genomes).all()


def test_an_engine_that_raises_leaves_a_failed_run(store, monkeypatch):
    monkeypatch.setattr(hill_climbing, "_climb", lambda *_: 1 / 0)
    with pytest.raises(evostore.RunError, match="ZeroDivisionError"):
        store.run(spec(), jobs=1)
    assert store.runs().table().select("status", "evaluations").rows() == [("failed", 1)]


def test_provenance_names_no_person_or_machine(store):
    provenance = store.run(spec()).table()["provenance"].item()
    assert "numba" in provenance
    assert f'"{os.uname().nodename}"' not in provenance and os.sep not in provenance
