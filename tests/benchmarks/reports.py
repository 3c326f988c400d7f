"""The comparative report on 1,000 runs, as a command: from starting Python to the finished file."""

import shutil
import subprocess
import time

import evostore
from benchmarks.analysis import RUNS
from benchmarks.measuring import COMMAND, measure

SIZES = {"problem": {"name": ["onemax", "leadingones"], "n": [50, 100]}, "budget": 10_000}
JOBS = {
    "20 rates of the (1+1) EA on one problem": RUNS,
    "5 controllers of a GA on 4 problems": SIZES
    | {
        "seeds": 50,
        "engine": "ga",
        "controller": ["static", "success-rule", "cerf", "cerf-elitist", "cerf-population"],
    },
}


def report(folder, spec):
    store = evostore.open(folder / "runs.duckdb")
    assert len(store.run(spec)) == 1000
    command = [COMMAND, "report", "-o", folder / "report.html"]
    # The first compiles. Each has a copy of the store, in which no curve is built yet.
    for name in "first.duckdb", "second.duckdb":
        copy = shutil.copy(store.path, folder / name)
        began = time.perf_counter()
        subprocess.run([*command, "--store", copy], check=True, capture_output=True)
    return time.perf_counter() - began, (folder / "report.html").stat().st_size / 1e6


def targets():
    print(f"\n{'A report on 1,000 runs, two cores':52}{'seconds':>10}{'MB':>10}", flush=True)
    results = [measure(report, spec, cores=2) for spec in JOBS.values()]
    for label, (seconds, size) in zip(JOBS, results, strict=True):
        print(f"{label:52}{seconds:>10.1f}{size:>10.1f}", flush=True)
    seconds, size = map(max, zip(*results, strict=True))
    label = f"report: {seconds:.1f} s and {size:.1f} MB at most (target: under 10 s and 5 MB)"
    return {label: seconds < 10 and size < 5}
