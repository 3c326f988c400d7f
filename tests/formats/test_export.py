import errno
import io
import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evostore import QueryError
from helpers import record_values, recording

INSPECT = """
import json, sys, iohinspector
manager = iohinspector.DataManager()
manager.add_folder(sys.argv[1])
rows = manager.load(monotonic=False, include_meta_data=True).sort("evaluations")
print(json.dumps(rows.select("algorithm_name", "run_id", "evaluations", "raw_y", "evals").rows()))
"""
VALUES = {
    "=a/b <c>": [[5.0, 7.0, 1e-300, 3.0], [math.nan, 2.0, 2.0, 0.1 + 0.2, 9.0]],
    'µ, "x"': [[1e300], [4.0, -1e-300, -2.5, -2.5]],
}


@pytest.fixture
def recorded(store):
    for name, runs in VALUES.items():
        for values in runs:
            record_values(store, values, name=name, maximize=False)
    return store


def first_at_most(target, records):
    return next((time for time, value in records if value <= target), None)


def test_iohinspector_finds_the_hitting_times_of_the_values_recorded(recorded):
    if not (python := os.environ.get("IOHINSPECTOR_PYTHON")):
        pytest.skip("IOHINSPECTOR_PYTHON names no Python that has iohinspector")
    assert recorded.export("out", "ioh") == 4
    done = subprocess.run([python, "-c", INSPECT, "out"], capture_output=True, check=True)
    rows = json.loads(done.stdout)
    for name, runs in VALUES.items():
        for number, values in enumerate(runs, 1):
            own = [row[2:] for row in rows if row[:2] == [name, number]]
            assert own[-1][0] == own[-1][2] == len(values)
            for target in 1e300, 5, 2, 0.3, 0.1 + 0.2, 1e-300, 0.9e-300, 0, -1e-300, -2.5:
                found = first_at_most(target, [row[:2] for row in own])
                assert found == first_at_most(target, enumerate(values, 1))


def test_csv_has_every_evaluation_and_no_formula(recorded, cli):
    assert cli("export all.csv --to csv") == (0, "", "Wrote 4 runs to all.csv.\n")
    table = pl.read_csv("all.csv", schema_overrides={"fitness": pl.Float64})
    values = [value for runs in VALUES.values() for run in runs for value in run]
    np.testing.assert_array_equal(table["fitness"], values)
    assert table["algorithm"][0] == "'=a/b <c>"


def test_ioh_rows_hold_the_parameters_in_force(store):
    with recording(store) as run:
        for generation, fitness in enumerate([1.0, 0.0, 3.0, 2.0]):
            run.parameter("step size", generation / 2)
            run.select([run.create(np.zeros(2), fitness)])
    store.export("out", "ioh")
    [data] = Path("out").rglob("*.dat")
    assert data.read_text() == "evaluations raw_y step_size\n1 1.0 0.0\n3 3.0 1.0\n4 3.0 1.0\n"


def test_an_export_replaces_no_folder_and_leaves_no_draft(recorded):
    Path("out").mkdir()
    Path("out/mine.txt").write_text("kept")
    before = set(Path().rglob("*"))
    for path, to, message in [
        ("out", "ioh", "it exists"),
        ("out", "csv", "must end in .csv"),
        ("none/out", "ioh", "no folder"),
        ("x", "xlsx", "Unknown format"),
        (recorded.path, "ioh", "it is the store"),
    ]:
        with pytest.raises(QueryError, match=message):
            recorded.export(path, to)
    with pytest.raises(QueryError, match="no run is selected"):
        recorded.runs(n=77).export("new", "ioh")
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize(
    "target", ["a --to ioh", "a.zip --to ioh", "a --to parquet", "a.csv --to csv"]
)
def test_a_read_only_folder_is_named_in_place_of_the_draft(recorded, cli, monkeypatch, target):
    (folder := Path("locked").resolve()).mkdir()

    def refusing(call):  # File modes would not bind a superuser.
        def refuse(path, *arguments, **options):
            if str(path).startswith(str(folder)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            return call(path, *arguments, **options)

        return refuse

    monkeypatch.setattr(os, "mkdir", refusing(os.mkdir))
    monkeypatch.setattr(io, "open", refusing(io.open))
    status, _, message = cli(f"export locked/{target}")
    assert status == 1 and f"{folder / target.split()[0]}: Permission denied. Make" in message
