"""Small logs in other programs' formats, and what the readers make of them."""

import json
from pathlib import Path

import numpy as np

from evostore.formats.files import collections, files_at
from evostore.formats.finding import logs_in
from evostore.formats.logs import Reading


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(path)


def write_ioh(folder, runs, name="ea"):
    """A run is its rows of an evaluation and a value, which is minimised. Returns the data file."""
    listed = []
    for rows in runs:
        found, best = min(rows, key=lambda row: row[1])
        listed.append({"instance": 1, "evals": rows[-1][0], "best": {"evals": found, "y": best}})
    index = {
        "function_id": 1,
        "function_name": "Sphere",
        "maximization": False,
        "algorithm": {"name": name},
        "scenarios": [{"dimension": 2, "path": "data/f1.dat", "runs": listed}],
    }
    write(f"{folder}/IOHprofiler_f1.json", json.dumps(index))
    blocks = ("evaluations raw_y\n" + "".join(f"{e} {y:.10f}\n" for e, y in rows) for rows in runs)
    return write(f"{folder}/data/f1.dat", "".join(blocks))


def read(path, maximize=None, columns=None, **values):
    """With no store: each run with its records, and the reading with its notes and faults."""
    reading, runs = Reading(maximize, columns or {}, values), []
    for files in collections(files_at(Path(path)), reading):
        for _, log in logs_in(files, reading):
            for i, run in enumerate(log.runs):
                own = np.flatnonzero(log.owners == i)
                records = zip(log.evaluations[own].tolist(), log.fitness[own].tolist(), strict=True)
                runs.append((run, list(records)))
    return runs, reading


def records(path, *options, **values):
    runs, reading = read(path, *options, **values)
    assert not reading.faults
    return [own for _, own in runs]
