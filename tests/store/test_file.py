import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pytest

import evostore
from evostore import QueryError, StoreError
from evostore.store.schema import TABLES
from helpers import recording, spec


def in_duckdb(path, sql):
    with duckdb.connect(path) as db:
        db.execute(sql)


def in_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE t (x)")


ALEMBIC = "CREATE TABLE alembic_version AS SELECT '0001' AS version_num"
STRANGERS = {
    "empty.duckdb": lambda path: path.touch(),
    "table.csv": lambda path: path.write_text("a,b\n1,2\n" * 5000),
    "lite.db": in_sqlite,
    "other.duckdb": lambda path: in_duckdb(path, "CREATE TABLE runs (x INTEGER)"),
    "migrated.duckdb": lambda path: in_duckdb(path, ALEMBIC),
}


@pytest.mark.parametrize("name", STRANGERS)
def test_a_file_that_is_no_store_is_refused_untouched(name):
    path = Path(name)
    STRANGERS[name](path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match="not an evostore store"):
        evostore.open(path)
    assert path.read_bytes() == before and list(Path().iterdir()) == [path]


def test_a_newer_format_is_refused_untouched(store):
    in_duckdb(store.path, "UPDATE alembic_version SET version_num = '9999'")
    before = store.path.read_bytes()
    for use in lambda: evostore.open(store.path), lambda: store.run(spec()):
        with pytest.raises(StoreError, match="9999, which is newer"):
            use()
    assert store.path.read_bytes() == before


@pytest.mark.parametrize("name", ["runs.duckdb", "it's 50% [é].db", "new/folder/memory"])
def test_a_store_may_have_any_name(name):
    assert evostore.open(name).run(spec()).ert()["successes"].item() == 1


def test_the_path_comes_from_the_environment(monkeypatch, store):
    monkeypatch.setenv("EVOSTORE", "elsewhere.duckdb")
    assert evostore.open().path.name == "elsewhere.duckdb"


def test_a_copy_of_the_file_alone_answers_a_bare_client(store):
    runs = store.run(spec("ga", seeds=2))
    runs.only([1]).build()
    with duckdb.connect(shutil.copy(store.path, "copy.duckdb"), read_only=True) as db:
        assert db.sql("SELECT ert FROM ert(20)").fetchall() == [(runs.ert()["ert"].item(),)]
        for curve, column in ("diversity", "mean_hamming"), ("intrinsic_dimension", "dimension"):
            query = f"SELECT {column}, reason FROM {curve} WHERE run_id = ?"
            assert db.execute(query, [2]).fetchall() == [(None, "not built")]
            assert db.execute(query, [1]).fetchall() == store.sql(query, [1]).rows()
    assert store.sql("SELECT count(*) FROM diversity WHERE reason = 'not built'").item() == 0


OLD_CLIENT = """
import duckdb, sys
db = duckdb.connect("experiments.duckdb", read_only=True)
print(duckdb.__version__[0], [len(db.sql(f"FROM {name}").fetchall()) for name in sys.argv[1:]])
"""


@pytest.mark.skipif("OLD_DUCKDB" not in os.environ, reason=".ci/run installs an old DuckDB")
def test_every_view_and_macro_works_in_an_old_client(store):
    store.run(spec("ga", controller="cerf", budget=200, n=40)).build()
    views = store.sql("SELECT view_name FROM duckdb_views() WHERE database_name = 'store'")
    names = [*views["view_name"], "ert(30)", "fixed_budget(9)", "hitting_times(NULL)"]
    names += ["fixed_target()", "fixed_budget(NULL)", "ecdf()", "attainment(targets := [25, 30])"]
    environment = os.environ | {"PYTHONPATH": os.environ["OLD_DUCKDB"]}
    printed = subprocess.check_output([sys.executable, "-c", OLD_CLIENT, *names], env=environment)
    assert printed.decode().strip() == f"1 {[len(store.sql(f'FROM {name}')) for name in names]}"


def test_projections_rebuild_to_the_same_values(store):
    store.run(spec("ga", controller=["static", "cerf"], budget=500))
    with recording(store, target=1e-300, maximize=False) as run:
        for fitness in 0.1 + 0.2, 1e-300:
            run.select([run.create([fitness], fitness)])
            run.flush()
    queries = [f"FROM {view} ORDER BY ALL" for view in ("runs", "improvements", "diversity")]
    before = [store.sql(query) for query in queries]
    in_duckdb(store.path, "DROP TABLE _runs; DELETE FROM _improvements; DROP VIEW runs")
    store.rebuild()
    assert all(store.sql(query).equals(frame) for query, frame in zip(queries, before, strict=True))
    assert before[0].select("target", "best_fitness", "n").row(-1) == (1e-300, 1e-300, 1)


def test_a_selection_of_runs_restricts_every_table(store):
    tables = store.sql("SELECT table_name FROM duckdb_tables() WHERE database_name = 'store'")
    assert set(tables["table_name"]) == {*TABLES, "alembic_version"}
    store.run(spec(seeds=5))
    assert store.runs(seed=[0, 3]).fitness()["run_id"].unique().sort().to_list() == [1, 4]
    assert store.runs(where="seed > 2 -- the last", n=20).ids == [4, 5]
    assert store.runs(problem="'; DROP").ids == store.runs(seed=[]).ids == []
    with pytest.raises(QueryError, match="Did you mean 'seed'"):
        store.runs(seeds=1)


def test_numpy_and_polars_values_are_taken_like_plain_ones(store):
    runs = store.run(spec(seeds=3), jobs=np.int64(1))
    assert store.runs(run_id=np.array([1, 3]), seed=runs.table()["seed"]).ids == [1, 3]
    assert len(store.events(np.int64(1), limit=np.int64(2))) == 2
    assert len(store.population(1, np.int32(0), np.int64(0))) == 1


def test_a_read_only_store_gives_curves_and_stays_as_it_is(store, monkeypatch):
    runs = store.run(spec("ga", budget=100))
    before = store.path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)  # file modes would not bind a superuser
        curve = runs.diversity()
        for write in runs.build, recording(store).__enter__, lambda: store.run(spec()):
            with pytest.raises(StoreError, match="read-only"):
                write()
    assert store.path.read_bytes() == before
    assert curve.equals(runs.diversity())
