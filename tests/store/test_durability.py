"""Each way in which a kill, a disk or one of our libraries could lose events without a word."""

import errno
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import pytest

import evostore
from evostore import EvostoreWarning, RecordError, StoreError
from evostore.store import locks
from evostore.store.delivery import outbox
from evostore.store.delivery.inbox import Damaged, Inbox
from helpers import full_disk, record_values, recording

KILLS = int(os.environ.get("EVOSTORE_KILLS", "10"))
SEED = int(os.environ.get("EVOSTORE_SEED", "0"))


def stored(store):
    """What a copy of the file alone holds."""
    with duckdb.connect(shutil.copy(store.path, "copy.duckdb"), read_only=True) as db:
        return db.sql("SELECT status, evaluations FROM runs").fetchall()


def test_kills_and_crowds_lose_and_double_nothing():
    script = Path(__file__).parent.parent / "ordeals.py"
    printed = subprocess.check_output([sys.executable, script, str(SEED), str(KILLS)], text=True)
    assert re.fullmatch(f"{KILLS} kills.*\n16 writers and 2 readers\na spec completed\n", printed)


def test_a_loop_that_hangs_is_flushed_by_the_clock(store, monkeypatch):
    monkeypatch.setattr(outbox, "SEGMENT_SECONDS", 0.01)
    monkeypatch.setattr(outbox, "TICK", 0.01)
    watcher, deadline = evostore.open(store.path), time.monotonic() + 60
    with recording(store) as run:
        run.select([run.create([0], 1.0)])
        while watcher.runs().table()["status", "evaluations"].rows() != [("running", 1)]:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_a_fast_loop_is_flushed_by_size(store, monkeypatch):
    monkeypatch.setattr(outbox, "SEGMENT_SECONDS", 1e9)
    monkeypatch.setattr(outbox, "SEGMENT_BYTES", 1 << 20)
    with recording(store) as run:
        for genome in np.random.default_rng(0).random((100, 10_000)):
            run.create(genome, 1.0)
        [(status, evaluations)] = stored(store)
    assert status == "running" and evaluations > 0


def test_a_segment_is_synced_before_it_is_named_and_its_folder_after(store, monkeypatch):
    inbox, sync, seen = Inbox(store.path), os.fsync, []

    def watch(descriptor):
        sync(descriptor)
        seen.append((os.fstat(descriptor).st_ino, len(inbox.pending())))

    with duckdb.connect(store.path, read_only=True), recording(store) as run:
        run.create([0], 1.0)
        monkeypatch.setattr(os, "fsync", watch)
        run.flush()
        [segment] = inbox.pending()
        assert seen[-2:] == [(segment.stat().st_ino, 0), (inbox.folder.stat().st_ino, 1)]


@pytest.mark.filterwarnings("ignore:Left out")
def test_no_statistic_counts_an_abandoned_attempt(store):
    for name, seed in np.ndindex(2, 2):
        record_values(
            store, [0.0] * (1 + name + seed) + [5.0], name=f"a{name}", seed=seed, target=5
        )

    def statistics():
        runs = store.runs()
        tables = runs.ert(), runs.fixed_budget([2]), runs.ecdf(), runs.compare()
        return [table.write_json() for table in (*tables, store.sql("FROM ert(5)"))]

    before = statistics()
    with suppress(KeyboardInterrupt), recording(store, "a0", seed=7, target=5) as run:
        run.create([0], -1.0)
        raise KeyboardInterrupt
    with recording(store, "a1", seed=0, target=5) as run:
        run.create([0], -1.0)
        with pytest.warns(EvostoreWarning, match="1 interrupted, 1 running"):
            assert statistics() == before


def test_a_disk_that_is_full_for_a_while_loses_nothing(store):
    with recording(store) as run:
        for room in 100, 30_000:  # for nothing at all, and for a segment but not for the store
            run.create([[0], [1]], [1.0, 2.0])
            told = pytest.raises(StoreError) if room == 100 else pytest.warns(EvostoreWarning)
            with told as what, full_disk(room):
                run.flush()
            assert "disk is full" in str(what.value if room == 100 else what[0].message)
    assert stored(store) == [("finished", 4)]


def test_events_that_a_full_disk_refuses_are_rescued(store, monkeypatch, tmp_path):
    put = Inbox._put

    def refuse(inbox, *arguments):
        if inbox.folder.parent == store.path.parent:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return put(inbox, *arguments)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with (
        duckdb.connect(store.path, read_only=True),
        pytest.raises(StoreError, match=r"disk is full.*Nothing is lost") as told,
        recording(store) as run,
    ):
        run.create([0], 1.0), run.flush(), run.create([1], 2.0)
        monkeypatch.setattr(Inbox, "_put", refuse)
    source, target = re.search("files from (.*) to (.*), and", str(told.value)).groups()
    assert store.runs().table()["evaluations"].item() == 1
    for segment in Path(source).glob("*.segment"):
        shutil.move(segment, target)
    assert len(store.runs()) == 1 and stored(store) == [("finished", 2)]


def test_with_no_room_anywhere_what_was_flushed_stays(store):
    with pytest.raises(StoreError, match=r"disk is full.*flushed is safe"):
        block = recording(store)
        run = block.__enter__()
        run.create([0], 1.0), run.flush(), run.create([1], 2.0)
        with full_disk():
            block.__exit__(None, None, None)
    assert len(store.runs()) == 1 and stored(store) == [("interrupted", 1)]


def test_a_store_is_not_half_made_on_a_full_disk(empty_store):
    with pytest.raises(StoreError, match=r"Cannot create a store.*disk is full"), full_disk(20_000):
        evostore.open("new.duckdb")
    assert not Path("new.duckdb").exists() and len(evostore.open("new.duckdb").runs()) == 0


def test_no_flipped_bit_reads_back_as_other_events(store):
    with duckdb.connect(store.path, read_only=True):
        record_values(store, np.arange(50.0))
    inbox, rng, noticed = Inbox(store.path), random.Random(0), 0
    [path] = inbox.pending()
    sound, data = inbox.read(path), path.read_bytes()
    for bit in rng.sample(range(8 * len(data)), 300):
        path.write_bytes((int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)))
        try:
            assert inbox.read(path) == sound  # as when the bit is one of the zip's dates
        except Damaged:
            noticed += 1
    assert noticed > 200


def test_nothing_that_was_flushed_rests_on_the_write_ahead_log(store, monkeypatch):
    with recording(store) as run:
        run.create([0], 1.0), run.flush()
        assert stored(store) == [("running", 1)]
        with duckdb.connect(store.path, read_only=True):
            run.create([1], 2.0), run.flush()
        [segment], unlink, copies = Inbox(store.path).pending(), Path.unlink, []

        def copy_first(path, **options):
            copies.extend([stored(store)] if path == segment else [])
            unlink(path, **options)

        monkeypatch.setattr(Path, "unlink", copy_first)
    assert copies == [[("finished", 2)]]


def test_a_transaction_with_a_failed_statement_raises(store):
    with store._database.write(wait=True) as session:
        with pytest.raises(duckdb.Error), session.transaction():
            session.db.execute("INSERT INTO _texts VALUES (1, 0, 'lost')")
            with suppress(duckdb.Error):
                session.db.execute("SELECT error('overlooked')")
        assert session.rows("FROM _texts") == []


@pytest.mark.parametrize("act", ["read", "write"])
def test_copying_the_file_lets_no_second_writer_in(store, act):
    database, inbox = store._database, Inbox(store.path)
    with database.read() if act == "read" else database.write(wait=True):
        shutil.copy(store.path, "backup.duckdb")  # which drops DuckDB's own lock
        with pytest.raises(BlockingIOError), locks.exclusive(inbox.lock_file("read")):
            pass
        with database.write(wait=False) as second:
            assert second is None


def test_no_lock_is_held_between_queries(store):
    record_values(store, [1.0])
    store.runs().table(), store.sql("FROM events"), store.merge(store.path)
    script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('CHECKPOINT')"
    subprocess.run([sys.executable, "-c", script, store.path], check=True)
    with store._database.write(wait=False) as session:
        assert session is not None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_waits_for_a_write_and_leaves_the_run_to_its_parent(store):
    writing, order = threading.Event(), []

    def write():
        with store._database.write(wait=True):
            writing.set()
            time.sleep(0.2)
            order.append("written")

    with recording(store) as run:
        run.create([0], 1.0)
        threading.Thread(target=write).start()
        writing.wait()
        if (child := os.fork()) == 0:
            try:
                run.create([1], 2.0)
            except RecordError:
                run.end(None)
                os._exit(0)
            finally:
                os._exit(1)
        order.append("forked")
        assert os.waitpid(child, 0)[1] == 0
        run.create([2], 3.0)
    assert order == ["written", "forked"] and stored(store) == [("finished", 2)]


def test_nan_stays_nan_through_the_inbox(store):
    with duckdb.connect(store.path, read_only=True):
        record_values(store, [np.nan, 0.1 + 0.2, np.nan])
    fitness = store.sql("SELECT isnan(fitness) FROM evaluations ORDER BY seq").to_series()
    assert fitness.to_list() == [True, False, True]
    assert store.runs().table()["best_fitness"].item() == 0.1 + 0.2


def test_no_connection_fetches_an_extension(store):
    settings = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    for opened in store._database.read(), store._database.write(wait=True):
        with opened as session:
            assert session.rows(settings) == [("false",)] * 2
