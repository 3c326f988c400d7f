import threading
import time

import duckdb
import pytest

from evostore import QueryError, StoreError
from evostore.store import database
from helpers import held_by_another_process, record_values


def alter(store, sql):
    with duckdb.connect(store.path) as db:
        db.execute(sql)


def test_a_rebuild_waits_for_a_read_to_end(store):
    record_values(store, [1.0, 2.0])
    alter(store, "DELETE FROM _improvements")
    parts = store.stream("FROM evaluations", rows=1)
    next(parts)
    rebuilding = threading.Thread(target=store.rebuild)
    rebuilding.start()
    time.sleep(0.3)
    waited = rebuilding.is_alive()
    assert len(list(parts)) == 1
    rebuilding.join()
    assert waited and store.sql("FROM improvements")["fitness"].to_list() == [1.0, 2.0]


def test_a_rebuild_gives_up_on_a_file_that_stays_in_use(store, monkeypatch):
    with held_by_another_process(store.path, True), pytest.raises(StoreError, match="in use"):
        store.rebuild()
    monkeypatch.setattr(database, "READER_SECONDS", 0.1)
    parts = store.stream("FROM range(2)", rows=1)
    next(parts)
    with pytest.raises(StoreError, match="stream"):
        store.rebuild()
    parts.close()


@pytest.mark.parametrize(
    "change", ["CREATE OR REPLACE VIEW events AS SELECT 1", "DROP VIEW events"]
)
def test_views_of_another_build_name_the_fix(store, cli, change):
    record_values(store, [1.0])
    before = cli("events 1")
    alter(store, change)
    status, _, message = cli("events 1")
    assert status == 1 and "`evostore rebuild`" in message
    assert cli("rebuild")[0] == 0 and cli("events 1") == before


def test_a_mistake_in_the_users_sql_is_not_blamed_on_the_store(store):
    for ask in store.runs, lambda condition: store.sql(f"FROM runs WHERE {condition}"):
        with pytest.raises(QueryError, match="nonsense"):
            ask("nonsense = 1")


def test_segments_that_old_projections_cannot_take_land_after_a_rebuild(store):
    with held_by_another_process(store.path, True):
        record_values(store, [1.0, 2.0])
    alter(store, "ALTER TABLE _improvements DROP COLUMN fitness")
    with pytest.raises(StoreError, match="rebuild"):
        store.runs()
    store.rebuild()
    assert not store._database.inbox.pending()
    assert store.runs().table()["best_fitness"].to_list() == [2.0]
