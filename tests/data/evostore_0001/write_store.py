"""Writes store.tar.xz, logs/ and expected/ beside this file. Run it with release 1 of evostore."""

import multiprocessing
import os
import random
import shutil
import signal
import tarfile
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import cma
import ioh
import numpy as np
import pygad
from deap import algorithms, base, creator, tools
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import evostore
from evostore.events import keyframes
from evostore.experiment import worker
from evostore.store import locks
from evostore.store.schema import FORMAT

DIRECTORY = Path(__file__).resolve().parent
STORE_NAME = "release_1.duckdb"
EVENT_VIEWS = (
    *("events", "creations", "mutations", "crossovers"),
    *("evaluations", "metrics", "selections", "parameter_changes"),
)
rng = np.random.default_rng(0)


def run_specs(store):
    # Small intervals give these short runs keyframes.
    keyframes.SPACING, keyframes.BIRTHS_PER_WORD, worker.BUFFER_STEPS = 60, 0, 25
    for path in [*sorted(DIRECTORY.glob("specs/*.toml")), *sorted(DIRECTORY.glob("*.toml"))]:
        store.run(path, jobs=1)
    store.runs(experiment="controlled").build()


def record_genome_kinds(store):
    samplers = {
        "bits": lambda: rng.random(10) < 0.5,
        "integers": lambda: rng.permutation(6),
        "reals": lambda: rng.normal(size=4),
        "sequence": lambda: rng.integers(9, size=rng.integers(2, 7)),
    }
    for kind, sample in samplers.items():
        with store.record(kind, problem=f"sum of {kind}", maximize=True, genome=kind) as run:
            members = [run.create(x := sample(), float(x.sum())) for _ in range(2)]
            run.select(members)
            for generation in range(1, 5):
                run.parameter("mutation_rate", 1 / generation, reason="schedule")
                run.parents(members)
                members = [
                    run.mutate(members[0], x := sample(), float(x.sum())),
                    run.crossover(members, x := sample(), float(x.sum())),
                ]
                run.metric("age", generation)
                run.select(members)


def record_objectives_and_noise(store):
    with store.record("objectives", problem="can", maximize=[True, False], seed=0) as run:
        for _ in range(3):
            sizes = rng.random((5, 2))
            run.select(run.create(sizes, np.column_stack([sizes.prod(axis=1), sizes.sum(axis=1)])))
    with store.record("noisy", problem="noisy sphere", maximize=False, seed=0, target=0.1) as run:
        for x in rng.normal(size=(20, 2)):
            individual = run.create(x, float(x @ x + rng.normal()))
            run.metric("true_fitness", float(x @ x), individual)
            run.select([individual])


def record_frameworks(store):
    strategy = cma.CMAEvolutionStrategy([1.0] * 2, 0.5, {"seed": 1, "tolfun": 1e-2, "verbose": -9})
    with store.record_cma("cma-es", strategy, problem="sphere", seed=1, budget=10_000):
        strategy.optimize(cma.ff.sphere)

    for name, algorithm, problem in ("ga", GA, "sphere"), ("nsga2", NSGA2, "zdt1"):
        optimizer = algorithm(pop_size=6)
        with store.record_pymoo(f"pymoo-{name}", optimizer):
            minimize(get_problem(problem, n_var=3), optimizer, ("n_gen", 5), seed=1)

    creator.create("FitnessMax", base.Fitness, weights=(1.0,))
    creator.create("Individual", list, fitness=creator.FitnessMax)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda x: (sum(x),))
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    toolbox.register("select", tools.selTournament, tournsize=2)
    random.seed(0)
    population = [creator.Individual(random.choices((0, 1), k=12)) for _ in range(6)]
    with store.record_deap("deap-ga", toolbox, population, problem="onemax", genome="bits"):
        algorithms.eaSimple(population, toolbox, cxpb=0.5, mutpb=0.5, ngen=4, verbose=False)

    ga = pygad.GA(3, 2, lambda ga, x, _: -float(x @ x), sol_per_pop=6, num_genes=3, random_seed=1)
    with store.record_pygad("pygad-ga", ga, problem="negated sphere"):
        ga.run()


def record_ioh_problems(store):
    suites = ioh.ProblemClass
    cec = ioh.get_problem(1104, 1, 2, suites.CEC2013)
    cases = [
        (ioh.get_problem("OneMax", 1, 12, suites.PBO), rng.integers(2, size=(2, 20, 12))),
        (ioh.get_problem(1, 1, 3, suites.BBOB), rng.uniform(-5, 5, (2, 20, 3))),
        (ioh.get_problem(17, 1, 3, suites.BBOB), rng.uniform(-8, 8, (2, 20, 3))),
        (cec, rng.uniform(cec.bounds.lb, cec.bounds.ub, (2, 20, 2))),
    ]
    for problem, repetitions in cases:
        with store.record_ioh("random-search", problem):
            for points in repetitions:
                problem(points.tolist())
                problem.reset()


def import_logs(store):
    logs = DIRECTORY / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    logger = ioh.logger.Analyzer(root=str(logs), folder_name="analyzer", algorithm_name="logged")
    problem = ioh.get_problem("OneMax", 1, 12, ioh.ProblemClass.PBO)
    problem.attach_logger(logger)
    for points in rng.integers(2, size=(3, 30, 12)):
        problem(points.tolist())
        problem.reset()
    logger.close()
    rows = [
        f"tabulated,sphere,2,{seed},{10 * step},{loss:.4f}\n"
        for seed in range(3)
        for step, loss in enumerate(sorted(rng.random(4), reverse=True), 1)
    ]
    (logs / "table.csv").write_text("algorithm,problem,n,seed,evaluations,loss\n" + "".join(rows))
    store.import_logs(logs / "analyzer")
    store.import_logs(logs / "table.csv")


def record_values(store, name, stop=lambda: None):
    with store.record(name, problem="identity", maximize=True, seed=0) as run:
        run.select(run.create([[1.0], [2.0]], [1.0, 2.0]))
        run.flush()
        stop()
    return run


def record_until_killed(path):
    record_values(evostore.open(path), "killed", lambda: os.kill(os.getpid(), signal.SIGKILL))


def record_endings(store):
    store.retract(record_values(store, "retracted").id, "a wrong setting")
    with suppress(KeyboardInterrupt):
        record_values(store, "interrupted", lambda: signal.raise_signal(signal.SIGINT))
    producer = multiprocessing.get_context("spawn").Process(
        target=record_until_killed, args=[store.path]
    )
    producer.start()
    producer.join()
    # A reader's lock keeps that producer's will, and the next run's segments, in the inbox.
    with locks.shared(Path(f"{store.path}.inbox/read.lock")):
        record_values(store, "pending")


def write_archive():
    with tarfile.open(DIRECTORY / "store.tar.xz", "w:xz") as archive:
        for path in Path(STORE_NAME), *sorted(Path(f"{STORE_NAME}.inbox").iterdir()):
            if path.suffix != ".lock":
                entry = tarfile.TarInfo(path.as_posix())  # without the owner's name
                entry.size = path.stat().st_size
                with path.open("rb") as file:
                    archive.addfile(entry, file)


def write_expected(store):
    expected = DIRECTORY / "expected"
    expected.mkdir(exist_ok=True)
    for view in EVENT_VIEWS:
        store.sql(f"FROM {view} ORDER BY ALL").write_parquet(expected / f"{view}.parquet")
    runs = store.sql("SELECT * EXCLUDE (settings, provenance, directions) FROM runs")
    runs.write_csv(expected / "runs.csv")


if __name__ == "__main__":
    assert FORMAT == "evostore_0001", "This script requires release 1 of evostore."
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        store = evostore.open(STORE_NAME)
        run_specs(store)
        record_genome_kinds(store)
        record_objectives_and_noise(store)
        record_frameworks(store)
        record_ioh_problems(store)
        import_logs(store)
        record_endings(store)
        write_archive()
        write_expected(store)
        print(store.audit(rerun=True).table)
