"""Every query, through the API and as a command, on a store and on one with ten times the runs.

No peer has most of these, so the baseline is what a user with no log would do: run it all again.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl

import evostore
from benchmarks.measuring import COMMAND, measure, seconds_of

SEEDS = 10
# In a small process between, since a child's peak memory starts at its parent's.
WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""
GA = {
    "engine": {"name": "ga", "population_size": 50},
    "problem": {"name": "leadingones", "n": 120},
    "controller": ["static", "cerf-elitist"],
    "budget": 10_000,
}
CLIMBER = {"engine": "one-plus-one", "problem": {"name": "onemax", "n": 150}, "budget": 10**5}

# Each command line, and the same through the API.
ON_GA = {
    "runs": lambda store: store.runs().table(),
    "events 1": lambda store: store.events(1),
    "population 1": lambda store: store.population(1).table(),
    "lineage 1": lambda store: store.lineage(1),
    "curve fitness": lambda store: store.runs().fitness(),
    "curve parameters": lambda store: store.runs().parameters(),
    "curve diversity": lambda store: store.runs().diversity(),
    "curve dimension": lambda store: store.runs().intrinsic_dimension(),
    "curve success": lambda store: store.runs().operator_success(),
    "curve selection": lambda store: store.runs().selection_intensity(),
    "curve takeover": lambda store: store.runs().takeover(),
    "curve fitness --aggregate": lambda store: store.runs().aggregate("fitness"),
    "operators": lambda store: store.runs().operators(),
    "runtime --target 30": lambda store: store.runs().ert([30]),
    "compare": lambda store: store.runs().compare(),
    "sql 'SELECT rate, count(*) FROM mutations GROUP BY 1'": lambda store: store.sql(
        "SELECT rate, count(*) FROM mutations GROUP BY 1"
    ),
    "why 1": lambda store: store.why(1),
    "audit --integrity": lambda store: store.audit(integrity_only=True),
    "audit": lambda store: store.audit(),
    "report": lambda store: store.runs().report(),
    "export out --to ioh": lambda store: store.export("out", "ioh"),
    "export out --to parquet": lambda store: store.export("out", "parquet"),
    "export out.csv --to csv": lambda store: store.export("out.csv", "csv"),
    "merge ../other.duckdb": lambda store: store.merge("../other.duckdb"),
}
ON_CLIMBER = {"whatif --c 2": lambda store: store.runs().whatif(2)}


def command(line):
    """Its output, and its peak memory in MB."""
    call = [sys.executable, "-c", WATCHER, COMMAND, *shlex.split(line)]
    done = subprocess.run(call, check=True, capture_output=True)
    return done.stdout, int(done.stderr.split()[-1]) / 1024


def queries(folder, spec, seeds, jobs):
    """Each has a copy of the store, in which no curve is built yet."""

    def afresh():
        os.chdir(folder)
        shutil.rmtree("work", ignore_errors=True)
        Path("work").mkdir()
        os.chdir("work")
        return evostore.open(shutil.copy(original.path, "experiments.duckdb"))

    folder, found = folder.resolve(), {}
    warm = evostore.open(folder / "warm.duckdb")
    warm.run(spec | {"seeds": 2})
    evostore.open(folder / "other.duckdb").run(spec | {"seeds": seeds, "name": "other"})
    original = evostore.open(folder / "original.duckdb")
    running = seconds_of(original.run, spec | {"seeds": seeds})[0]
    for line, ask in globals()[jobs].items():
        afresh()
        ask(evostore.open(shutil.copy(warm.path, "warm.duckdb")))  # It compiles and imports.
        by_api, answer = seconds_of(ask, afresh())
        afresh()
        table, began = isinstance(answer, pl.DataFrame), time.perf_counter()
        printed, peak = command(line + " --format csv" * table)
        found[line] = by_api, time.perf_counter() - began, peak
        if table:
            assert pl.read_csv(printed, infer_schema=False).shape == answer.shape, line
    os.chdir(folder.parent)
    return running, found


def targets():
    growths, peaks = {}, {}
    for spec, seeds, jobs in (GA, SEEDS, "ON_GA"), (CLIMBER, 10 * SEEDS, "ON_CLIMBER"):
        small, large = (measure(queries, spec, k * seeds, jobs, cores=2) for k in (1, 10))
        print(f"\n{f'Seconds, two cores: {seeds} seeds, and {10 * seeds}':40}", end="")
        print(f"{'API':>16}{'command':>16}{'MB':>8}")
        print(f"{'baseline: run them again':40}{small[0]:8.2f}{large[0]:8.2f}")
        for line in small[1]:
            (api, cli, _), (api_10, cli_10, peaks[line]) = small[1][line], large[1][line]
            figures = "".join(f"{x:8.2f}" for x in (api, api_10, cli, cli_10))
            print(f"{line[:39]:40}{figures}{peaks[line]:8.0f}", flush=True)
            growths[line] = api_10 / api
    steepest, largest = (max(found, key=found.get) for found in (growths, peaks))
    growth, peak = growths[steepest], peaks[largest]
    return {
        f"ten times the runs: {growth:.1f} times the time at most, {steepest} (target: 12)": growth
        <= 12,
        f"their memory: {peak:.0f} MB at most, {largest} (target: under 1,000)": peak < 1000,
    }
