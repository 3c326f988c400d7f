"""Importing logs that ioh wrote, beside iohinspector's loading of the same files."""

import json
import shutil
import statistics
import subprocess
import sys
import time

import numpy as np

import evostore
from benchmarks.analysis import peer_python
from benchmarks.measuring import ROUNDS, measure

# The algorithms, functions and sizes; the runs of each, and their length; what is logged.
LOGS = {
    "improvements, 24 functions": (4, range(1, 25), (5, 20), 15, 300, False, False),
    "every evaluation": (4, (1, 2), (5,), 10, 12_500, True, False),
    "every evaluation with positions": (4, (1, 2), (10,), 5, 5000, True, True),
}
COMMAND = sys.executable, "-c", "from evostore_cli.main import main; main()", "import"
PEER = """
import json, sys, time
start, seconds = time.perf_counter(), []
import iohinspector, polars
starting = time.perf_counter() - start
for _ in range(1 + int(sys.argv[2])):
    began, manager = time.perf_counter(), iohinspector.DataManager()
    manager.add_folder(sys.argv[1])
    rows = manager.load(monotonic=False, include_meta_data=True)
    seconds.append(time.perf_counter() - began)
bests = rows.group_by("data_id").agg(polars.min("raw_y"))["raw_y"].sort().to_list()
print(json.dumps([starting + seconds[0], seconds[1:], len(rows), bests]))
"""


def write_logs(folder, algorithms, functions, sizes, runs, budget, always, positions):
    import ioh

    rng = np.random.default_rng(0)
    trigger = ioh.logger.trigger.ALWAYS if always else ioh.logger.trigger.ON_IMPROVEMENT
    steps = np.geomspace(1, 1e-3, budget)[:, None]
    for name in (f"es-{i}" for i in range(algorithms)):
        logger = ioh.logger.Analyzer(
            [trigger], root=str(folder), algorithm_name=name, store_positions=positions
        )
        for problem in (ioh.get_problem(f, 1, n) for f in functions for n in sizes):
            problem.attach_logger(logger)
            for _ in range(runs):
                problem(
                    problem.optimum.x + steps * rng.normal(size=(budget, len(problem.optimum.x)))
                )
                problem.reset()
            problem.detach_logger()
        logger.close()


def both(folder, *design):
    """Ours ends with the runs safe in a store that was empty, and theirs with them in memory."""
    write_logs(logs := folder / "logs", *design)
    empty, seconds = evostore.open(folder / "empty.duckdb").path, []
    for i in range(1 + ROUNDS):
        store = evostore.open(shutil.copy(empty, folder / f"{i}.duckdb"))
        began, runs = time.perf_counter(), store.import_logs(logs)
        seconds.append(time.perf_counter() - began)
    command = [peer_python(folder), "-c", PEER, logs, str(ROUNDS)]
    their_first, theirs, rows, bests = json.loads(subprocess.check_output(command))
    assert rows == store.sql("SELECT count(*) FROM evaluations").item(), "they read other rows"
    np.testing.assert_allclose(runs.table()["best_fitness"].sort(), bests, rtol=1e-12)

    began = time.perf_counter()
    subprocess.run([*COMMAND, logs, "--store", folder / "new"], check=True, capture_output=True)
    first = time.perf_counter() - began
    return rows, statistics.median(seconds[1:]), statistics.median(theirs), first, their_first


def targets():
    print(
        f"\n{'Seconds to import logs of ioh':44}{'libraries loaded':>24}{'from a new process':>24}"
    )
    print(f"{'rows':>44}" + 2 * f"{'evostore':>10}{'iohinspector':>14}")
    met = {}
    for name, design in LOGS.items():
        rows, *times = measure(both, *design, cores=2)
        print(
            f"{name:34}{rows:>10,}" + "{:10.2f}{:14.2f}{:10.2f}{:14.2f}".format(*times), flush=True
        )
        for start, (ours, theirs) in ("warm", times[:2]), ("from a new process", times[2:]):
            met[f"import as fast as iohinspector loads: {name}, {start}"] = ours <= theirs
    return met
