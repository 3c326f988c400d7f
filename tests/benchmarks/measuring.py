"""Each measurement is a process of its own. Imports and compiling are not timed."""

import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROUNDS = 3
COMMAND = Path(sys.executable).with_name("evostore")


def seconds_of(job, *arguments):
    """And its answer."""
    began = time.perf_counter()
    answer = job(*arguments)
    return time.perf_counter() - began, answer


def timed(job):
    """The median of the rounds that follow a first one, which warms up; and the answer."""
    seconds, answers = zip(*(seconds_of(job) for _ in range(1 + ROUNDS)), strict=True)
    return statistics.median(seconds[1:]), answers[-1]


def with_evostore(folder, spec, jobs=1):
    import duckdb

    import evostore

    with tempfile.TemporaryDirectory() as scratch:
        evostore.open(Path(scratch, "warm.duckdb")).run(spec | {"seeds": 1, "budget": 2000})
    began = time.perf_counter()
    store = evostore.open(folder / "benchmark.duckdb")
    store.run(spec, jobs=jobs)
    seconds = time.perf_counter() - began
    peak = peak_mb()
    with duckdb.connect(store.path, read_only=True) as bare:  # sees the file, and no inbox
        runtimes = [count for (count,) in bare.sql("SELECT evaluations FROM runs").fetchall()]
        bests = [best for (best,) in bare.sql("SELECT best_fitness FROM runs").fetchall()]
        [(logged,)] = bare.sql("SELECT count(*) FROM evaluations").fetchall()
    return outcome(folder, seconds, runtimes, logged) | {"peak_mb": peak, "bests": bests}


def peak_mb():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def outcome(folder, seconds, runtimes, logged):
    assert logged == sum(runtimes), "the log lacks evaluations"
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return {"rate": logged / seconds, "bytes": size / logged, "runtimes": runtimes}


def check_same_bests(theirs, ours):
    error = statistics.stdev(ours) * (1 / len(ours) + 1 / len(theirs)) ** 0.5
    assert abs(statistics.mean(ours) - statistics.mean(theirs)) < 4 * error, "two algorithms"


def pinned(cores, job, *arguments):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    with tempfile.TemporaryDirectory(dir=".") as folder:  # on disk, which /tmp may not be
        return job(Path(folder), *arguments)


def measure(job, *arguments, cores=1):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(pinned, cores, job, *arguments).result()


def heading(title):
    print(f"\n{title:52}{'evaluations/s':>14}{'bytes each':>12}", flush=True)


def line(label, results):
    rate, size = (statistics.median(r[key] for r in results) for key in ("rate", "bytes"))
    print(f"{label:52}{rate:>14,.0f}{size:>12,.1f}", flush=True)
    return rate, size
