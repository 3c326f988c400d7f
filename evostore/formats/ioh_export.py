"""Writes runs as IOHprofiler's JSON format, for IOHanalyzer and iohinspector."""

import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from evostore.store.session import Session
from evostore.suites import IOH_IDS

Run = dict[str, Any]  # a row of `samples`
VERSION = "0.3.17"  # IOHanalyzer reads an index as this format only if it says 0.3.3 or later.
MAX_NUMBER = 2**16 - 1  # iohinspector holds a function's id and an instance in 16 bits.
FIRST_OWN_ID = 1001
OURS = "evostore"  # what the format has no place for, and our own reader takes back
FACTS: dict[str, Any] = {
    **dict.fromkeys(("function_id", "instance", "seed", "budget"), int),
    **dict.fromkeys(("target", "optimum"), float),
    "resolution": str,
}
PARAMETERS = """
    SELECT run_id, evaluation, name, new_value AS value
    FROM improvements i JOIN (
        SELECT DISTINCT run_id, name FROM parameter_changes WHERE new_value IS NOT NULL
    ) USING (run_id)
    ASOF JOIN (
        SELECT run_id, name, generation, arg_max(new_value, seq) AS new_value
        FROM parameter_changes WHERE population = 0 GROUP BY ALL
    ) USING (run_id, name, generation)"""


def files(session: Session, runs: list[Run]) -> Iterator[tuple[str, str]]:
    """The name and the text of each file: a folder for each algorithm, as ioh makes them."""
    groups: dict[tuple[Any, ...], dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        groups[run["algorithm"], (run["problem"], run["maximize"])][run["n"] or 0].append(run)
    folders = {name: i for i, name in enumerate(dict.fromkeys(key[0] for key in groups), 1)}
    ids = _function_ids(runs)
    for (algorithm, (problem, maximize)), sizes in groups.items():
        folder, function = f"{folders[algorithm]}_{_safe(algorithm)}", ids[problem, maximize]
        own = [run for alike in sizes.values() for run in alike]
        session.restrict([run["run_id"] for run in own])
        records = _records(session)
        by_run = records.partition_by("run_id", as_dict=True, include_key=False)
        header, scenarios = records.columns[1:], []
        for n, alike in sorted(sizes.items()):
            path = f"data_f{function}_{_safe(problem)}/IOHprofiler_f{function}_DIM{n}.dat"
            none = records.drop("run_id").clear()
            blocks = [_block(run, by_run.get((run["run_id"],), none)) for run in alike]
            yield f"{folder}/{path}", "".join(text for text, _ in blocks)
            scenarios.append({"dimension": n, "path": path, "runs": [run for _, run in blocks]})
        index = {
            "version": VERSION,
            "suite": "unknown_suite",
            "function_id": function,
            "function_name": problem,
            "maximization": maximize,
            "algorithm": {"name": algorithm, "info": "algorithm_info"},
            "attributes": header,
            "scenarios": scenarios,
        }
        name = f"{folder}/IOHprofiler_f{function}_{_safe(problem)}.json"
        yield name, json.dumps(index, indent=1, allow_nan=False) + "\n"


def _safe(name: str) -> str:
    # No dots: the readers replace ".dat" wherever it comes in a path.
    return re.sub(r"[^A-Za-z0-9-]+", "_", name)[:60].strip("_")


def _function_ids(runs: list[Run]) -> dict[tuple[str, bool], int]:
    """IOHanalyzer tells problems apart by their number alone, so no two may share one."""
    ids: dict[tuple[str, bool], int] = {}
    taken, spare = set(), count(FIRST_OWN_ID)
    for run in runs:
        if (key := (run["problem"], run["maximize"])) not in ids:
            number = IOH_IDS.get(key, run["function_id"])
            while number is None or number in taken or not 0 <= number <= MAX_NUMBER:
                number = next(spare)
            ids[key] = number
            taken.add(number)
    return ids


def _records(session: Session) -> pl.DataFrame:
    """Each improvement, with the numeric parameters of its generation."""
    keys = ["run_id", "evaluation"]
    records = session.frame("SELECT run_id, evaluation, fitness AS raw_y FROM improvements")
    values = session.frame(PARAMETERS).partition_by("name", as_dict=True)
    for (name,), own in sorted(values.items()):
        column = re.sub(r"\W", "_", name, flags=re.ASCII)
        # These names mean something else to the readers.
        while column in records.columns or re.fullmatch(r"x\d+|evaluations|data_id|", column):
            column += "_"
        records = records.join(own.select(*keys, pl.col("value").alias(column)), keys, "left")
    return records.sort(keys).rename({"evaluation": "evaluations"})


def _block(run: Run, records: pl.DataFrame) -> tuple[str, dict[str, Any]]:
    """A run's rows, and its entry in the index. Numbers keep every digit."""
    times, bests = records["evaluations"].to_numpy(), records["raw_y"].to_numpy().copy()
    sign = 1 if run["maximize"] else -1
    if run["target"] is not None:
        # A fitness too fine for a double may have been rounded up to the target before the hit.
        early = (times < (run["hit_at"] or math.inf)) & (sign * bests >= sign * run["target"])
        bests[early] = np.nextafter(run["target"], -sign * math.inf)
    rows = records.with_columns(raw_y=bests)
    opening, closing = rows.clear(1), rows.tail(1) if len(rows) else rows.clear(1)
    # iohinspector starts a run at each evaluation 1, and a run's last row gives its length.
    parts = [rows]
    if not len(times) or times[0] > 1:
        parts.insert(0, opening.with_columns(evaluations=pl.lit(1, pl.Int64)))
    if run["evaluations"] > (times[-1] if len(times) else 1):
        parts.append(closing.with_columns(evaluations=pl.lit(run["evaluations"], pl.Int64)))
    # iohinspector drops a row that lacks any number, so only a missing fitness may look like that.
    whole = pl.concat(parts).with_columns(pl.exclude("evaluations", "raw_y").fill_null(math.nan))
    text = whole.write_csv(separator=" ", null_value="None", quote_style="never")

    instance, stored = run["instance"], (*FACTS, "stop_reason", "source_sample")
    if run["resolution"] == "full":
        run = run | {"resolution": "improvements"}
    found, best = (int(times[-1]), bests[-1]) if len(times) else (1, -sign * math.inf)
    return text, {
        "instance": instance if instance is not None and 0 <= instance <= MAX_NUMBER else 1,
        "evals": run["evaluations"],
        "best": {"evals": found, "y": _finite(float(best)), "x": []},
        OURS: {name: run[name] for name in stored if run[name] not in (math.inf, -math.inf)},
    }


def _finite(value: float) -> float:
    """JSON has no infinity."""
    return max(-sys.float_info.max, min(value, sys.float_info.max))
