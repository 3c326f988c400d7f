"""A store of release 1: upgraded, or read as it is."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import evostore
from evostore import StoreError
from evostore.store import ingest
from evostore.store.schema import FORMAT
from helpers import full_disk, held_by_another_process, record_values
from release_1 import (
    EXPECTED_RUNS,
    assert_same_events,
    assert_same_runs,
    deny_writes,
    execute_sql,
    read_files,
    read_format,
)

OLD_FORMAT = "evostore_0001"
KEYFRAMES = "FROM _keyframes ORDER BY ALL"
STORED_MACRO = "CREATE MACRO json_transform(x, y) AS error('it ran')"


@pytest.fixture
def path(release_1_store_path):
    return release_1_store_path


@pytest.fixture(params=["read-only", "held open"])
def block_writes(request, path, monkeypatch):
    @contextmanager
    def block_store_writes():
        if request.param == "held open":
            with held_by_another_process(path, read_only=True):
                yield
        else:
            with monkeypatch.context() as patch:
                deny_writes(patch)
                yield

    return block_store_writes


def list_faults(store):
    return store.audit(integrity_only=True).faults["check", "run_id", "detail"].rows()


def test_opening_upgrades_the_file_keeps_keyframes_and_ingests_the_inbox(path):
    keyframes = execute_sql(path, KEYFRAMES, read_only=True)
    evostore.open(path)
    assert read_format(path) == FORMAT and list(read_files(path)) == [path]
    assert keyframes and execute_sql(path, KEYFRAMES) == keyframes
    expected = EXPECTED_RUNS["status", "digest"].rows()
    assert execute_sql(path, "SELECT status, digest FROM runs") == expected


def test_an_upgrade_shows_progress_and_reads_no_old_projection_or_view(path, monkeypatch):
    @contextmanager
    def record_progress(title, total):
        yield lambda done: fractions.append(done / total)

    fractions = []
    monkeypatch.setattr(ingest, "progress_bar", record_progress)
    monkeypatch.setattr(ingest, "REBUILD_BATCH_EVENTS", 5000)
    execute_sql(
        path,
        "DROP TABLE _runs; ALTER TABLE _progress DROP COLUMN hit_at; DELETE FROM _improvements;"
        "CREATE OR REPLACE MACRO _both(steps, trials) AS TABLE SELECT error('it ran')",
    )
    store = evostore.open(path)
    assert len(fractions) > 1 and fractions == sorted(set(fractions)) and fractions[-1] == 1
    assert_same_runs(store)
    assert list_faults(store) == []


def test_an_upgrade_on_a_full_disk_loses_nothing_and_is_repeated_before_a_write(path):
    with full_disk():
        store = evostore.open(path)
    assert read_format(path) == OLD_FORMAT
    assert_same_runs(store)
    record_values(store, [1.0])
    assert read_format(path) == FORMAT


def test_an_upgrade_keeps_the_users_objects_and_rebuild_drops_views_and_macros(path, cli):
    execute_sql(
        path,
        "CREATE TABLE notes AS SELECT 7 AS x; CREATE MACRO metrics(x) AS 2 * x;"
        "CREATE VIEW _draft AS SELECT metrics(x) FROM notes; CREATE SCHEMA paper;"
        'CREATE VIEW paper."table 1" AS FROM runs; CREATE MACRO pick() AS TABLE FROM notes',
    )
    store = evostore.open(path)
    assert read_format(path) == FORMAT and store.sql("FROM _draft").item() == 14
    assert len(list_faults(store)) == 4
    status, _, message = cli(f"rebuild --store {path}")
    assert status == 0 and message.endswith("define: metrics, paper.table 1, pick.\n")
    assert list_faults(store) == [] and store.sql("FROM notes").item() == 7
    assert store.rebuild() == []


@pytest.mark.parametrize(
    ("sql", "name"),
    [(STORED_MACRO, "json_transform"), ("CREATE TYPE JSON AS INTEGER", "JSON")],
    ids=["macro", "type"],
)
@pytest.mark.slow
def test_an_object_that_shadows_a_builtin_blocks_the_upgrade_until_rebuild(path, sql, name):
    execute_sql(path, sql)
    store = evostore.open(path)
    assert_same_runs(store)
    [(check, _, detail)] = list_faults(store)
    assert check == "definitions" and f"{name} is not evostore's" in detail
    with pytest.raises(StoreError, match=f"{name}.*evostore rebuild"):
        record_values(store, [1.0])
    assert read_format(path) == OLD_FORMAT
    assert store.rebuild() == [name]
    assert read_format(path) == FORMAT and list_faults(store) == []
    record_values(store, [1.0])


def test_a_users_table_with_a_reserved_name_is_never_dropped(path):
    execute_sql(path, "DROP VIEW takeover; CREATE TABLE takeover AS SELECT 7")
    store = evostore.open(path)
    with pytest.raises(StoreError, match="replace its table takeover"):
        store.rebuild()
    execute_sql(path, "ALTER TABLE takeover RENAME TO notes")
    record_values(store, [1.0])
    assert read_format(path) == FORMAT and store.sql("FROM notes").item() == 7


@pytest.mark.parametrize(
    ("sql", "expected_fault"),
    [
        ("UPDATE _steps SET fitness = 99 WHERE run_id = 22", ("digests", 22)),
        ("UPDATE _marks SET detail = '{' WHERE run_id = 3", ("digests", 3)),
        ("INSERT INTO _marks FROM _marks WHERE run_id = 4", ("digests", 4)),
        ("DROP TABLE _notes; CREATE VIEW _notes AS SELECT error('it ran')", ("definitions", None)),
    ],
    ids=["fitness", "invalid JSON", "duplicate event", "view"],
)
@pytest.mark.slow
def test_a_tampered_log_opens_and_fails_the_audit(path, sql, expected_fault):
    execute_sql(path, sql)
    faults = list_faults(evostore.open(path))
    assert expected_fault in [fault[:2] for fault in faults] and "it ran" not in str(faults)


def test_a_log_that_cannot_be_projected_gives_no_answer(path):
    execute_sql(path, "UPDATE _marks SET detail = '{' WHERE run_id = 3")
    with pytest.raises(StoreError, match="evostore audit"):
        evostore.open(path).runs()
    assert read_format(path) == OLD_FORMAT


def test_a_store_that_cannot_be_written_is_read_unchanged_with_one_rebuild(
    path, block_writes, monkeypatch
):
    def query_results(store):
        runs = store.runs(experiment="controlled")
        objective = store.runs(algorithm="objectives").objective(2)
        frames = runs.table(), runs.diversity(), runs.ert([5]), objective.fixed_budget([10])
        return [frame.write_csv() if i else frame.rows() for i, frame in enumerate(frames)]

    execute_sql(path, "CREATE TABLE notes AS SELECT 7; DELETE FROM _improvements")
    before, rebuilds, rebuild = read_files(path), [], ingest.rebuild
    monkeypatch.setattr(ingest, "rebuild", lambda session: rebuilds.append(rebuild(session)))
    with block_writes():
        store = evostore.open(path)
        assert_same_runs(store)
        assert_same_events(store, ["evaluations"])
        assert store.sql("FROM notes").item() == 7
        assert len(store.sql(KEYFRAMES)) > 0
        assert store.export("exported", "parquet", views=["metrics"]) == len(EXPECTED_RUNS)
        results, audit = query_results(store), store.audit([10, 50])
        assert audit and audit.held("digests", 50) and audit.held("curves", 10)
    assert read_files(path) == before and len(rebuilds) == 1
    assert query_results(store) == results and read_format(path) == FORMAT


def test_the_users_views_in_a_read_only_store_can_be_queried(path, monkeypatch):
    execute_sql(path, "CREATE VIEW run_count AS SELECT count(*) FROM runs")
    deny_writes(monkeypatch)
    assert evostore.open(path).sql("FROM source.run_count").item() >= 49


def test_a_change_to_a_read_only_store_is_seen(path, monkeypatch):
    deny_writes(monkeypatch)
    store = evostore.open(path)
    assert len(store.runs(status="retracted")) == 1
    execute_sql(path, "DELETE FROM _marks WHERE kind = 'retracted'")
    assert len(store.runs(status="retracted")) == 0


def test_recording_goes_to_the_inbox_while_a_reader_holds_the_file(path):
    with held_by_another_process(path, read_only=True):
        store = evostore.open(path)
        record_values(store, [1.0, 5.0])
        assert store.runs(algorithm="mine").table()["best_fitness"].item() == 5
        assert read_format(path) == OLD_FORMAT
    evostore.open(path)
    assert execute_sql(path, "SELECT best_fitness FROM runs WHERE algorithm = 'mine'") == [(5,)]


@pytest.mark.parametrize("where", [None, "evaluations > 0"])
def test_a_merge_leaves_its_older_source_unchanged(path, store, where):
    execute_sql(path, STORED_MACRO)
    before = read_files(path)
    store.merge(path, where=where)
    assert read_files(path) == before
    assert_same_runs(store)


@pytest.mark.skipif(os.name != "posix", reason="it forks and sends SIGKILL")
@pytest.mark.slow
def test_sigkill_and_concurrent_opens_during_an_upgrade_lose_nothing(path):
    script = Path(__file__).parents[1] / "upgrade_crashes.py"
    command = [sys.executable, script, path, os.environ.get("EVOSTORE_SEED", "0")]
    (temp_directory := Path("temp").resolve()).mkdir()
    subprocess.run(command, check=True, env=os.environ | {"TMPDIR": str(temp_directory)})
    assert list(temp_directory.iterdir()) == []
