import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest

import evostore
from evostore import QueryError
from evostore.store import reader
from evostore.store.schema import LOG_TABLES, PROJECTIONS
from helpers import held_by_another_process, record_values, recording, spec

ALTERED = {
    "VARCHAR": "{0} || ' '",
    "BOOLEAN": "{0} IS NOT TRUE",
    "BOOLEAN[]": "[true]",
    "TIMESTAMP": "{0} + INTERVAL 1 SECOND",
    "UINTEGER[]": "list_append({0}, 1)",
}


def tamper(store, *statements):
    with duckdb.connect(store.path) as db:
        for statement in statements:
            db.execute(statement)


def faults(store, **options):
    found = store.audit(integrity_only=True, **options).faults
    return set(found.select("check", "run_id").rows())


def edits(db, table):
    """Each changes one row of a run, whose id is still to be filled in."""
    one = f"WHERE rowid = (SELECT max(rowid) FROM {table} WHERE run_id = {{0}})"
    yield f"DELETE FROM {table} {one}"
    if table not in ("_runs", "_endings", "_retractions", "_progress"):  # They have a key, or sums.
        yield f"INSERT INTO {table} FROM {table} {one}"
    for name, kind, *_ in db.sql(f"DESCRIBE {table}").fetchall():
        value = ALTERED.get(kind, "coalesce({0}, 0) + 1").format(f'"{name}"')
        if name == "run_id":
            value = "run_id + 1000"
        elif kind == "VARCHAR":
            value = f"coalesce({value}, 'x')"
        yield f'UPDATE {table} SET "{name}" = {value} {one}'


@pytest.mark.parametrize(
    "tables, check", [(LOG_TABLES, "digests"), (PROJECTIONS, "catalog")], ids=["log", "catalog"]
)
def test_each_altered_column_and_each_deleted_or_doubled_row_is_caught(store, tables, check):
    with duckdb.connect(store.path) as db:
        planned = [(table, edit) for table in tables for edit in edits(db, table)]
    assert len(planned) > 40
    count = len(planned) + 1
    climbs = store.run(spec(controller="success-rule", budget=9, seeds=count)).ids
    searches = store.run(spec("ga", controller="cerf", budget=90, seeds=count)).ids
    victims = [
        (climbs if table == "_trials" else searches)[i] for i, (table, _) in enumerate(planned)
    ]
    for (table, _), run_id in zip(planned, victims, strict=True):
        if table == "_retractions":
            store.retract(run_id, "a reason")
    assert faults(store) == set()
    tamper(store, *(edit.format(i) for (_, edit), i in zip(planned, victims, strict=True)))
    assert {(c, i) for c, i in faults(store) if i <= 2 * count} == {(check, i) for i in victims}


def test_swapped_events_and_a_removed_run_are_named(store, cli):
    store.run(spec(seeds=4, budget=30))
    with duckdb.connect(store.path) as db:
        query = "SELECT seq FROM _trials WHERE run_id = 2 AND individual IN (7, 8)"
        [(a,), (b,)] = db.sql(query).fetchall()
    swap = f"UPDATE _trials SET seq = {a + b} - seq WHERE run_id = 2 AND seq IN ({a}, {b})"
    gone = [f"DELETE FROM {table} WHERE run_id = 3" for table in (*LOG_TABLES, *PROJECTIONS)]
    tamper(store, swap, *gone)
    status, table, errors = cli("audit --integrity")
    assert status == 1 and "FAILS" in table
    assert "Run 2 fails digests: events 0 to" in errors and "Run 3 fails digests" in errors
    assert cli("audit 1 4 --integrity")[0] == cli("audit --where 'seed = 0' --integrity")[0] == 0
    assert cli("audit 9")[::2] == (
        1,
        f"Error: {store.path} has no run 9. `evostore runs` lists them.\n",
    )


def test_long_runs_are_read_in_windows_and_a_fault_is_placed_in_its_segment(store, monkeypatch):
    monkeypatch.setattr(reader, "WINDOW_BYTES", 50_000)
    with recording(store) as one, recording(store) as other:
        for _ in range(3):
            for run in one, other:
                run.create([[0.5]] * 1000, range(1000))
                run.flush()
    assert faults(store) == set()
    tamper(store, "UPDATE _steps SET fitness = 0 WHERE run_id = 2 AND individual = 1500")
    [(_, run_id, _, detail)] = store.audit(integrity_only=True).faults.rows()
    assert run_id == 2 and detail.startswith("events 2001 to 4000")


def test_a_damaged_file_fails_with_no_traceback(store, cli):
    store.run(spec(n=1000, budget=50_000, stop_at_target=False))
    with duckdb.connect(store.path) as db:
        blocks = "SELECT max(block_id) FROM pragma_storage_info('_trials')"
        [(block,)] = db.sql(blocks).fetchall()
    with store.path.open("r+b") as file:
        file.seek(3 * 4096 + block * 2**18 + 100)  # after the file's three headers
        file.write(b"damage")
    status, _, errors = cli("audit")
    assert status == 1 and "checksum" in errors


def test_what_waits_in_the_inbox_is_audited_too(store):
    with held_by_another_process(store.path, read_only=True):
        record_values(store, [1.0, 2.0])
        assert store.audit(integrity_only=True).verdict.endswith("holds, in 1 run.")


def test_views_and_macros_are_checked_and_never_used(store):
    record_values(store, [1.0, 2.0])
    tamper(
        store,
        "CREATE OR REPLACE VIEW improvements AS FROM _improvements WHERE fitness > 1",
        "CREATE OR REPLACE MACRO _both(steps, trials) AS TABLE SELECT error('it ran')",
        "CREATE MACRO len(x) AS error('it ran')",
        "CREATE MACRO duckdb_functions() AS TABLE SELECT error('it ran')",
        "DROP VIEW metrics",
        "CREATE TABLE my_notes AS SELECT 1",
    )
    assert sorted(store.audit().faults["detail"]) == [
        "the macro len is not evostore's",
        "the table macro _both differs from evostore's",
        "the table macro duckdb_functions is not evostore's",
        "the view improvements differs from evostore's",
        "the view metrics is missing",
    ]
    tamper(store, "DROP TABLE _notes", "CREATE VIEW _notes AS SELECT error('it ran')")
    assert set(store.audit().table["result"]) == {"FAILS", "not checked"}


def test_a_stores_views_reach_no_other_file(store):
    record_values(store, [1.0])
    Path("private.txt").write_text("a secret")
    leak = "SELECT 1 AS run_id, content FROM read_text('private.txt')"
    tamper(store, f"CREATE OR REPLACE VIEW events AS SELECT *, 0 AS seq FROM ({leak})")
    with pytest.raises(duckdb.PermissionException):
        store.events(1)


def test_a_changed_default_of_a_macro_is_caught(store):
    script = (Path(evostore.__file__).parent / "store/sql/curves.sql").read_text()
    [macro] = [part for part in script.split(";") if "min_distinct := 10" in part]
    tamper(store, macro.replace("min_distinct := 10", "min_distinct := 3"))
    assert faults(store) == {("definitions", None)}


def test_a_cached_curve_is_computed_again(store):
    store.run(spec("ga", budget=100, seeds=2)).diversity()
    tamper(store, "UPDATE _diversity SET mean_hamming = 9 WHERE run_id = 2 AND generation = 3")
    [(check, run_id, _, detail)] = store.audit().faults.rows()
    assert (check, run_id) == ("curves", 2) and "mean_hamming = 9.0 in generation 3" in detail
    store.rebuild()
    assert store.audit()


def test_published_digests_catch_what_a_store_cannot_show_of_itself(store, cli, empty_store):
    store.run(spec(seeds=3, budget=30))
    assert cli("audit --integrity --publish digests.csv")[0] == 0
    assert pl.read_csv("digests.csv")["digest"].equals(store.runs().table()["digest"])
    assert faults(store, expect="digests.csv") == set()

    # A forger makes a sound store with another run 2, under the old uuid, and without run 3.
    forged = evostore.open(shutil.copy(empty_store, "forged.duckdb"))
    forged.run(spec(seeds=[0, 7], budget=30))
    old, new = (own.runs().table()["uuid"][1] for own in (store, forged))
    tamper(
        forged,
        f"UPDATE _ledger SET uuid = '{old}' WHERE run_id = 2",
        f"UPDATE _marks SET detail = replace(detail, '{new}', '{old}')",
    )
    forged.rebuild()
    assert faults(forged) == set()
    assert faults(forged, expect="digests.csv") == {("published", 2), ("published", None)}
    line = "audit --integrity --store forged.duckdb --expect digests.csv --publish again.csv"
    assert cli(line)[0] == 1 and not Path("again.csv").exists()

    pl.read_csv("digests.csv").with_columns(key=pl.lit("a" * 32)).write_csv("renamed.csv")
    assert faults(store, runs=2, expect="renamed.csv") == {("published", 2)}
    store.retract(1, "a bug")
    [detail] = store.audit(expect="digests.csv", integrity_only=True).faults["detail"]
    assert detail.endswith("retracted since it was published: a bug")


def test_digests_are_read_however_they_were_saved(store, cli):
    record_values(store, [1.0], name='a;"b",\nc')
    record_values(store, [2.0])
    digests = store.runs().table()["digest"].to_list()
    store.audit(publish="own.md", integrity_only=True)
    texts = [
        Path("own.md").read_text(),
        cli("runs --format csv")[1],
        cli("runs --format json")[1],
        f"\ufeffseed;Digest\r\n1;{digests[0]}\r\n2;{digests[1].upper()}\r\n;\r\n",
        f"# from the paper\n{digests[1]}  mine\n\n{digests[0]}\n",
    ]
    for text in texts:
        Path("given").write_text(text)
        table = store.audit(expect="given", integrity_only=True).table
        assert table.filter(check="published")["result", "runs"].rows() == [("holds", "1-2")]
    for text, message in ("", "no digests"), ("digest\n12ab\n", "line 2"), ("[1]", "not a table"):
        Path("given").write_text(text)
        with pytest.raises(QueryError, match=message):
            store.audit(expect="given")


def test_an_altered_fitness_is_named_with_its_event_where_the_run_can_be_repeated(store):
    store.run(spec(seeds=2, budget=30))
    with recording(store) as run:
        run.create([[0.5]] * 9, range(9))
    [(seq,)] = store.sql("SELECT seq FROM evaluations WHERE run_id = 2 AND individual = 7").rows()
    edit = "UPDATE {} SET fitness = -1 WHERE run_id > 1 AND individual = 7"
    tamper(store, edit.format("_trials"), edit.format("_steps"))
    found = store.audit()
    assert found.faults.filter(check="rerun")["run_id", "seq"].rows() == [(2, seq)]
    assert found.failed("digests", 3) and not found.held("rerun", 3) and not found.failed_any(1)
