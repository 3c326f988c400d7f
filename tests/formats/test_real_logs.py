"""Logs that other people's experiments wrote, against values from cocopp and iohinspector."""

import csv
import json
import math
from collections import Counter, defaultdict

import pytest

SETS = {
    "ioh_json_bbob_positions": 85,
    "ioh_json_multiobjective": 20,
    "ioh_json_pbo_zip": 331,
    "ioh_legacy_pbo_zip": 400,
    "ioh_legacy_params": 38,
    "coco_old_tgz": 270,
    "coco_truncated": 139,
    "coco_new_format": 15,
    "csv_nevergrad": 937,
}


@pytest.mark.parametrize("name", SETS)
def test_every_expected_value_is_matched(name, shared, store, cli):
    def table(line):
        status, out, errors = cli(f"{line} --format json")
        assert status == 0, errors
        return json.loads(out)

    status, _, errors = cli(f"import {shared / 'data' / name}")
    assert status == (name == "coco_truncated") == ("bbobexp_f21.info" in errors), errors
    runs = table("runs")
    assert len(runs) == SETS[name]

    functions = {run["problem"]: run["function_id"] for run in runs}

    def group(row):
        function = functions[row["problem"]]
        function = row["problem"].partition("(")[0] if function is None else function
        return row["algorithm"], str(function), str(row["n"])

    with (shared / "data" / "expected.csv").open(newline="") as file:
        expected = [row for row in csv.DictReader(file) if row["dataset"] == name]
    found = defaultdict(dict, {("runs", None): Counter(map(group, runs))})
    for option, measures in ("target", ("successes", "ert")), ("budget", ("mean_best",)):
        if points := {row["at"] for row in expected if row["measure"] in measures}:
            for row in table("runtime " + " ".join(f"--{option} {at}" for at in points)):
                for measure in measures:
                    found[measure, row[option]][group(row)] = row[measure]
    assert expected
    for row in expected:
        values = found[row["measure"], float(row["at"]) if row["at"] else None]
        value = values[row["algorithm"], row["function"], row["dimension"]]
        assert (math.inf if value is None else value) == pytest.approx(float(row["value"]), 1e-6, 0)
