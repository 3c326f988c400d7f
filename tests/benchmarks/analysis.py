"""Runtime statistics beside iohinspector, and population curves beside scikit-dimension."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import evostore
from benchmarks.engines import GA
from benchmarks.measuring import ROUNDS, measure, timed

N, BUDGET, LOWEST = 200, 4000, 151  # 50 targets, from LOWEST to N
RUNS = {
    "seeds": 50,
    "budget": BUDGET,
    "engine": "one-plus-one",
    "problem": {"name": "onemax", "n": N},
    "controller": {"name": "static", "c": [round(0.5 + 0.1 * i, 1) for i in range(20)]},
}


def write_ioh(runs, folder):
    """As ioh's Analyzer logs by default: the improvements alone."""
    steps = runs.improvements().partition_by("run_id", as_dict=True)
    for i, own in enumerate(runs.table().partition_by("algorithm")):
        (place := folder / str(i)).mkdir(parents=True)
        listed = []
        with (place / "runs.dat").open("w") as file:
            for run in own.to_dicts():
                rows = steps[run["run_id"],].select("evaluation", "fitness")
                file.write(
                    "evaluations raw_y\n" + rows.write_csv(separator=" ", include_header=False)
                )
                best = {"evals": rows["evaluation"][-1], "y": run["best_fitness"], "x": []}
                listed.append({"instance": 1, "evals": run["evaluations"], "best": best})
        index = {
            "version": "0.3.18",
            "suite": "PBO",
            "function_id": 1,
            "function_name": "OneMax",
            "maximization": True,
            "algorithm": {"name": own["algorithm"][0], "info": ""},
            "attributes": ["evaluations", "raw_y"],
            "scenarios": [{"dimension": N, "path": "runs.dat", "runs": listed}],
        }
        (place / "IOHprofiler_f1_OneMax.json").write_text(json.dumps(index))


def peer_python(folder):
    if given := os.environ.get("IOHINSPECTOR_PYTHON"):
        return given
    subprocess.run([sys.executable, "-m", "venv", folder / "peer"], check=True)
    python = folder / "peer" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "-q", "iohinspector", "polars<2"], check=True)
    return python


def runtime_statistics(folder):
    runs = evostore.open(folder / "runs.duckdb").run(RUNS)
    write_ioh(runs, folder / "ioh")
    script = Path(__file__).with_name("iohinspector_peer.py")
    command = [peer_python(folder), script, folder / "ioh", LOWEST - 1, N, BUDGET]
    peer = json.loads(subprocess.check_output([*map(str, command)]))
    targets = sorted({target for _, target, _ in peer["ert"][1]})
    budgets = sorted({budget for _, budget, _ in peer["ecdf"][1]})
    # Its ECDF is the height between two bounds. On whole numbers, that is the share of targets.
    jobs = {
        "ert": (lambda: runs.ert(targets, intervals=False), "target", "ert"),
        "fixed_budget": (
            lambda: runs.fixed_budget(budgets, intervals=False),
            "budget",
            "mean_best",
        ),
        "ecdf": (lambda: runs.ecdf(range(LOWEST, N + 1), budgets), "budget", "share"),
    }
    found = {}
    for name, (job, x, y) in jobs.items():
        seconds, table = timed(job)
        ours = np.array(table.sort("algorithm", x).select(x, pl.col(y).fill_null(np.inf)))
        theirs = np.array([row[1:] for row in sorted(peer[name][1])])
        assert np.allclose(ours, theirs), f"iohinspector's {name} differs"
        found[name] = peer[name][0], seconds
    return found, peer["loading"], timed(lambda: runs.ert(targets))[0]


def population_curves(folder):
    from scipy.spatial.distance import pdist
    from skdim.id import TwoNN

    def ours(name):
        runs = evostore.open(folder / name).run(GA | {"seeds": 10})
        began = time.perf_counter()
        runs.build()
        curves = runs.diversity(), runs.intrinsic_dimension("twonn")
        return time.perf_counter() - began, curves

    rounds = [ours(f"{i}.duckdb") for i in range(1 + ROUNDS)][1:]
    diversity, dimension = (curve.filter(run_id=1) for curve in rounds[0][1])
    store = evostore.open(folder / "0.duckdb")
    populations = [store.population(1, g).genomes.astype(bool) for g in diversity["generation"]]

    def theirs():
        rows = []
        for x in populations:
            distinct = np.unique(np.packbits(x, axis=1), axis=0)
            points = np.unpackbits(distinct, axis=1).astype(np.float64)
            # It measures Euclidean distance, the root of Hamming's, which doubles the dimension.
            rows.append(
                (pdist(x, "hamming").mean() * x.shape[1], TwoNN().fit(points).dimension_ / 2)
            )
        return np.array(rows)

    seconds, expected = timed(theirs)
    assert np.allclose(
        np.column_stack([diversity["mean_hamming"], dimension["dimension"]]), expected
    )
    return seconds, statistics.median(taken for taken, _ in rounds) / 10


def targets():
    def line(label, theirs, ours):
        print(
            f"{label:52}{1000 * theirs:>10.0f}{1000 * ours:>10.0f}{theirs / ours:>8.1f}", flush=True
        )
        return theirs / ours

    print(f"\n{'Analysis':52}{'peer, ms':>10}{'ours':>10}{'ratio':>8}", flush=True)
    (found, loading, with_intervals), met = measure(runtime_statistics), {}
    for name, (theirs, ours) in found.items():
        loaded = line(f"{name} of 1,000 runs; the peer's are in memory", theirs, ours)
        ratio = line("  each from its own files", theirs + loading, ours)
        label = f"{name}: {ratio:.1f} times iohinspector (target: 10), {loaded:.1f} if loaded"
        met[label] = ratio >= 10
    line(
        "ert with our bootstrap intervals, from the files",
        found["ert"][0] + loading,
        with_intervals,
    )
    ratio = line("diversity and dimension of a 500 x 256 GA's run", *measure(population_curves))
    return met | {f"curves: {ratio:.1f} times SciPy and skdim (target: 10)": ratio >= 10}
