import shutil
from pathlib import Path

import duckdb
import numpy as np
import pytest

import evostore
from evostore import EvostoreWarning, QueryError, StoreError
from evostore.store.database import Database
from evostore.store.delivery.inbox import Inbox
from evostore.store.merging import Sources, excerpts
from evostore.store.schema import LOG_TABLES
from helpers import record_values, recording


@pytest.fixture
def new(empty_store):
    return lambda name, like=empty_store: evostore.open(shutil.copy(like, f"{name}.duckdb"))


def contents(store):
    """All that a store says, with no local id."""
    tables = *LOG_TABLES, "improvements"
    runs = "(SELECT run_id, uuid AS name FROM runs)"
    queries = [f"FROM {table} JOIN {runs} USING (run_id)" for table in tables] + ["FROM runs"]
    with store._database.read(getattr(store, "ids", None)) as session:
        return [repr(session.rows(f"SELECT * EXCLUDE (run_id) {q} ORDER BY ALL")) for q in queries]


def evolve(run, rng, generations):
    for _ in range(generations):
        run.parameter("rate", rng.random(), reason=f"why {rng.random()}", evidence={"a": 1})
        parent = run.create(rng.normal(size=3), rng.choice([np.nan, 1.0, -np.inf]))
        run.select([run.mutate(parent, rng.normal(size=3), rng.random(), operator="nudge")])
        run.flush()


def alter(store, sql):
    with duckdb.connect(store.path) as db:
        db.execute(sql)


def test_merging_keeps_every_event_and_digest_and_twice_is_as_once(store, new, monkeypatch):
    monkeypatch.setattr(excerpts, "SEGMENT_BYTES", 1500)
    source, rng = new("source"), np.random.default_rng(0)
    with recording(source, "a") as a, recording(source, "b") as b:
        for run in a, b, a:
            evolve(run, rng, 1)
    source.retract(b.uuid, "wrong seed")
    record_values(store, [1.0])
    before = source.path.read_bytes()
    merged, again = store.merge(source.path), store.merge(source.path, source.path, store.path)
    assert (merged.ids, merged.new, again.ids, again.new) == ([2, 3], 2, [1, 2, 3], 0)
    assert contents(merged) == contents(source) and source.path.read_bytes() == before
    assert store.audit(integrity_only=True).ok


def test_a_run_that_was_still_going_is_completed_by_the_next_merge(store, new):
    source, rng = new("source"), np.random.default_rng(0)
    with recording(source) as run:
        evolve(run, rng, 1)
        early = new("early", source.path)
        surveyed = Sources([source.path], None)
        evolve(run, rng, 1)
    assert contents(store.merge(surveyed)) == contents(early)
    assert store.merge(early.path, source.path).new == 1
    assert store.merge(early.path).new == 0 and contents(store) == contents(source)


def test_a_merge_that_was_cut_off_is_completed_by_the_next(store, new, monkeypatch):
    monkeypatch.setattr(excerpts, "SEGMENT_BYTES", 100)
    with recording(source := new("source")) as run:
        evolve(run, np.random.default_rng(0), 3)
    deliver = Database.deliver

    def deliver_one(*arguments):
        deliver(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "deliver", deliver_one)
        store.merge(source.path)
    assert store.runs().table()["status"].item() == "running"
    assert contents(store.merge(source.path)) == contents(source)


def test_segments_that_wait_on_either_side_count(store, new):
    source = new("source")
    record_values(source, [1.0])
    with duckdb.connect(source.path, read_only=True):
        record_values(source, [2.0, 3.0])
    waiting = Inbox(source.path).pending()
    with duckdb.connect(store.path, read_only=True):
        record_values(store, [4.0])
        assert [store.merge(source.path, where="best_fitness > 0").new for _ in "12"] == [2, 0]
    assert Inbox(source.path).pending() == waiting != []
    assert store.runs().table()["best_fitness"].to_list() == [4, 1, 3]


def test_where_makes_a_smaller_store_and_retractions_follow(store, cli):
    for value in 1.0, 2.0, 3.0:
        record_values(store, [value], name=f"secret{value}")
    line = "merge experiments.duckdb --store paper.duckdb --where"
    line += " \"best_fitness > 1 AND status = 'finished'\""
    assert cli(line) == (0, "", "paper.duckdb: 2 runs merged, 0 stored already.\n")
    assert b"secret1" not in Path("paper.duckdb").read_bytes()
    store.retract(1, "never published"), store.retract(2, "a bug")
    assert cli(line)[2] == "paper.duckdb: 1 runs merged, 1 stored already.\n"
    assert contents(evostore.open("paper.duckdb")) == contents(store.runs(run_id=[2, 3]))


def test_of_two_retractions_the_first_is_kept(store, new):
    record_values(store, [1.0])
    other = new("other", store.path)
    store.retract(1, "mine"), other.retract(1, "theirs")
    with pytest.warns(EvostoreWarning, match="retracted twice"):
        assert store.merge(other.path).table()["retraction"].item() == "mine"


def test_two_runs_with_one_uuid_are_refused_and_nothing_is_merged(store, new, monkeypatch):
    a, b = new("a"), new("b")
    record_values(a, [0.0])
    with monkeypatch.context() as patch:
        patch.setattr("evostore.events.journal.uuid4", lambda: "twin")
        record_values(a, [1.0]), record_values(b, [2.0])
    for target, sources in (store, [a.path, b.path]), (b, [a.path]):
        before = target.path.read_bytes()
        with pytest.raises(StoreError, match="different runs with the uuid twin"):
            target.merge(*sources)
        assert target.path.read_bytes() == before
    assert b.merge(a.path, where="uuid != 'twin'").table()["best_fitness"].to_list() == [0]


def test_nothing_that_the_other_store_defines_is_run_or_believed(store, new):
    record_values(source := new("source"), [1.0, 2.0])
    expected = contents(source)
    functions = "len(x)", "max(x)", "list(x)", "strlen(x)", "json_transform(x, y)", "_name(x)"
    alter(
        source,
        "".join(f"CREATE OR REPLACE MACRO {f} AS error('ran');" for f in functions)
        + "CREATE MACRO duckdb_tables() AS TABLE SELECT error('ran');"
        + "CREATE OR REPLACE VIEW runs AS SELECT error('ran') AS uuid;"
        + "UPDATE _progress SET best_fitness = 99",
    )
    assert contents(store.merge(source.path, where="best_fitness = 2")) == expected


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            "DROP TABLE alembic_version; CREATE VIEW alembic_version AS SELECT error('ran')",
            "not an",
        ),
        (
            "DROP TABLE _texts; CREATE TABLE _texts "
            "(run_id INTEGER, id INTEGER, text VARCHAR AS (error('ran' || id)))",
            "not an evostore store",
        ),
        ("UPDATE alembic_version SET version_num = '9'; ALTER TABLE _texts ADD x INT", "newer"),
        ("UPDATE _ledger SET uuid = 'other'", "damaged"),
        ("INSERT INTO _ledger FROM _ledger", "damaged"),
    ],
)
def test_a_store_whose_log_is_not_as_we_wrote_it_is_refused(store, new, sql, message):
    record_values(source := new("source"), [1.0])
    alter(source, sql)
    with pytest.raises(StoreError, match=message):
        store.merge(source.path)
    alter(source, "CHECKPOINT")  # It is let go of.
    assert len(store.runs()) == 0


def test_a_mistake_leaves_no_store_behind(store, cli):
    Path("notes.txt").write_text("no store\n" * 999)
    for arguments, message in [
        ("experiments.duckdb typo.duckdb", "There is no store at"),
        ("notes.txt", "not an evostore store"),
        ("experiments.duckdb --where 'sead = 1'", '"seed"'),
    ]:
        status, _, errors = cli(f"merge {arguments} --store new.duckdb")
        assert status == 1 and message in errors and not Path("new.duckdb").exists()
    with pytest.raises(QueryError, match="path of each store"):
        store.merge([store.path])
