import hashlib
import re
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.dataset as ds
import pytest

from evostore import QueryError, StoreError
from evostore.formats import parquet
from helpers import full_disk, record_values, recording


def read(view, folder="out"):
    """Through Arrow's reader, which Dask uses."""
    table = ds.dataset(f"{folder}/{view}", partitioning="hive").to_table()
    return pl.DataFrame(table).drop("run_group", strict=False)


def test_every_public_view_reads_back_as_the_store_has_it(store, cli, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_EVENTS", 20)
    for seed in 0, 1, 0:  # The last replaces the first as a sample, from another group.
        with recording(store, "007", seed=seed) as run:
            run.parameter("mutation_rate", 0.5, "start", {"a": 1})
            a, b = run.create([[0, 1], [1, 1]], [1.0, np.nan])
            run.select([a, b])
            run.select([run.mutate(a, [0, 0], seed), run.crossover([a, b], [1, 1], -np.inf)])
            run.metric("m", 2.0)
    assert cli("export out --to parquet") == (0, "", "Wrote 3 runs to out.\n")
    views = store.sql("FROM duckdb_views() WHERE database_name = 'store' AND view_name[1] != '_'")
    assert {path.name for path in Path("out").iterdir()} == {*views["view_name"], "SHA256SUMS"}
    with store._database.read() as session:
        for view in views["view_name"]:
            theirs, ours = read(view), session.frame(f"FROM {view}")
            assert theirs.columns == ours.columns
            assert sorted(map(repr, theirs.rows())) == sorted(map(repr, ours.rows())), view
    groups = pl.read_parquet("out/runs")["run_group"]
    assert groups.to_list() == [0, 0, 1] and read("samples")["run_id"].to_list() == [2, 3]
    assert pl.read_parquet("out/evaluations/run_group=1")["run_id"].unique().to_list() == [3]


def test_filters_find_nan_and_checksums_cover_every_file(store):
    record_values(store, [1.0, np.nan, 2.0]), record_values(store, [9.0])
    assert store.runs(run_id=1).export("it's [out]", "parquet", views=["evaluations"]) == 1
    folder = Path("it's [out]").rename("out")
    lazy = pl.scan_parquet("out/evaluations")
    for test in pl.col("fitness").is_nan(), pl.col("fitness") > 5:  # In Polars, NaN is greatest.
        assert lazy.filter(test).collect()["evaluation"].to_list() == [2]
    listed = dict(re.findall(r"(\w+)  (.+)", (folder / "SHA256SUMS").read_text()))
    assert listed == {
        hashlib.sha256((folder / name).read_bytes()).hexdigest(): name
        for name in ("runs/part-0.parquet", "evaluations/run_group=0/part-0.parquet")
    }


def test_an_export_that_fails_leaves_nothing(store):
    record_values(store, [1.0])
    before = set(Path().iterdir())
    with full_disk(), pytest.raises(StoreError, match="the disk is full"):
        store.export("out", "parquet")
    with pytest.raises(QueryError, match="Did you mean 'evaluations'"):
        store.export("out", "parquet", views="evaluation")
    with pytest.raises(QueryError, match="Only parquet"):
        store.export("out.csv", "csv", views=["runs"])
    assert set(Path().iterdir()) == before
