import shutil
import subprocess
import sys

import duckdb
import pytest

from evostore import EvostoreWarning, StoreError
from evostore.store import database, ingest
from evostore.store.delivery.inbox import Inbox
from helpers import held_by_another_process, recording, spec


def record(store, name, segments=1):
    with recording(store, name) as run:
        for i in range(segments):
            if i:
                run.flush()
            run.select(run.create([[i, 0], [i, 1]], [i, i]))
    return run


def test_a_reader_stops_no_producer_and_hides_no_event(store):
    record(store, "before")
    with held_by_another_process(store.path, read_only=True):
        assert [record(store, name, 2).id for name in "ab"] == [2, 3]
        store.run(spec("ga", budget=60))
        assert len(Inbox(store.path).pending()) >= 5
        seen = store.runs().table(), store.runs().diversity(), store.sql("FROM events")
    later = store.runs().table(), store.runs().diversity(), store.sql("FROM events")
    assert all(a.equals(b) for a, b in zip(seen, later, strict=True))
    assert seen[0]["evaluations"].to_list() == [2, 4, 4, 60]
    assert Inbox(store.path).pending() == []


def test_a_foreign_writer_is_named_and_loses_us_nothing(store, monkeypatch):
    monkeypatch.setattr(database, "FOREIGN_WRITER_SECONDS", 0.1)
    with held_by_another_process(store.path, read_only=False) as holder:
        record(store, "a")
        with pytest.raises(StoreError, match=f"Another program.*{holder.pid}"):
            store.runs()
    assert store.runs().table()["status"].to_list() == ["finished"]


def test_a_segment_that_comes_twice_lands_once(store):
    with duckdb.connect(store.path, read_only=True):
        record(store, "a", segments=2)
    copies = {path: shutil.copy(path, path.name) for path in Inbox(store.path).pending()}
    events = store.sql("FROM events")
    for path, copy in copies.items():  # as after a crash between the commit and the delete
        shutil.copy(copy, path)
    assert len(copies) == 2 and store.sql("FROM events").equals(events)


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:300] + bytes([b[300] ^ 1]) + b[301:]]
)
def test_a_damaged_segment_is_set_aside_and_blocks_no_other(store, damage):
    with duckdb.connect(store.path, read_only=True):
        record(store, "hurt", segments=3)
        record(store, "sound")
    inbox = Inbox(store.path)
    second = inbox.pending()[1]
    second.write_bytes(damage(second.read_bytes()))
    with pytest.warns(EvostoreWarning, match="left out"):
        table = store.runs().table()
    assert table.select("algorithm", "status", "evaluations").rows() == [
        ("hurt", "interrupted", 2),
        ("sound", "finished", 2),
    ]
    assert len(list(inbox.folder.glob("*.damaged"))) == 2


def test_a_write_that_fails_midway_stores_nothing_twice(store, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(EvostoreWarning, match="Events wait"):
        patch.setattr(ingest, "script", lambda _: "SELECT error('No space left on device')")
        record(store, "a")
    assert store.sql("SELECT count(*) FROM evaluations").item() == 2


WRITER = """
import evostore, sys
store = evostore.open("new.duckdb")
for seed in range(3):
    with store.record(sys.argv[1], problem="p", maximize=True, seed=seed) as run:
        for i in range(3):
            run.select([run.create([i], i)])
            run.flush()
    assert len(store.population(run.id)) == 1
"""


def test_processes_can_create_and_fill_one_store_at_once():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "abc"]
    assert [writer.wait(timeout=240) for writer in writers] == [0, 0, 0]
    with duckdb.connect("new.duckdb", read_only=True) as db:
        stored = db.sql("SELECT run_id, status, evaluations FROM runs").fetchall()
    assert stored == [(i, "finished", 3) for i in range(1, 10)]
