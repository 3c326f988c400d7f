"""Checks against the frozen store of release 1."""

import os
from pathlib import Path

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

DATA_DIRECTORY = Path(__file__).parent / "data/evostore_0001"
EXPECTED_RUNS = pl.read_csv(DATA_DIRECTORY / "expected/runs.csv")
EVENT_VIEWS = (
    *("events", "creations", "mutations", "crossovers"),
    *("evaluations", "metrics", "selections", "parameter_changes"),
)


def assert_same_runs(store):
    columns = ["run_id", "uuid", "key", "status", "evaluations", "digest"]
    assert store.runs().table()[columns].rows() == EXPECTED_RUNS[columns].rows()


def assert_same_events(store, views=EVENT_VIEWS):
    for view in views:
        expected = pl.read_parquet(DATA_DIRECTORY / f"expected/{view}.parquet")
        columns = ", ".join(f'"{name}"' for name in expected.columns)
        actual = store.sql(f"SELECT {columns} FROM {view} ORDER BY ALL")
        assert_frame_equal(actual, expected, check_exact=True)


def execute_sql(path, sql, read_only=False):
    """Runs SQL in a bare DuckDB client, which upgrades nothing."""
    with duckdb.connect(path, read_only=read_only) as db:
        return db.execute(sql).fetchall()


def read_format(path):
    [(version,)] = execute_sql(path, "FROM alembic_version", read_only=True)
    return version


def read_files(path):
    """The contents of a store and of its inbox, except for the empty lock files."""
    files = [file for file in path.parent.rglob("*") if file.is_file() and file.suffix != ".lock"]
    return {file: file.read_bytes() for file in files}


def deny_writes(monkeypatch):
    """File modes do not bind a superuser. Other checks must pass: Alembic looks for its scripts."""
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK and access(path, mode))
