"""How soon a command answers, beside importing the libraries that it cannot do without."""

import os
import statistics
import subprocess
import sys

import evostore
from benchmarks.measuring import COMMAND, measure, seconds_of

TIMES = 9
SPEC = {"engine": "one-plus-one", "problem": {"name": "onemax", "n": 50}, "budget": 5000}
JOBS = {"--help": ("typer.rich_utils", 1.5), "runs": ("typer, duckdb, polars", 2)}


def start(folder, argument, libraries):
    """With bytecode, as after an installation."""
    store = evostore.open(folder / "runs.duckdb")
    store.run(SPEC | {"seeds": 100})
    environment = os.environ | {"EVOSTORE": str(store.path), "PYTHONDONTWRITEBYTECODE": ""}

    def call(*line):
        return subprocess.run(line, check=True, capture_output=True, env=environment)

    lines = (sys.executable, "-c", f"import {libraries}"), (COMMAND, argument)
    rounds = [[seconds_of(call, *line)[0] for line in lines] for _ in range(1 + TIMES)]
    return [statistics.median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def targets():
    print(f"\n{'Milliseconds from start to exit':52}{'imports':>10}{'command':>10}")
    met = {}
    for argument, (libraries, most) in JOBS.items():
        theirs, ours = measure(start, argument, libraries, cores=2)
        print(f"{f'{argument}, beside {libraries}':52}{1000 * theirs:>10.0f}{1000 * ours:>10.0f}")
        label = f"evostore {argument}: {ours / theirs:.2f} times its imports (target: {most})"
        met[label] = ours <= most * theirs
    return met
