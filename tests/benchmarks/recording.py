"""What recording adds to a user's loop, beside ioh's logger and DEAP's History."""

import array
import gc
import random
import time
from contextlib import nullcontext
from functools import partial
from statistics import median

import numpy as np

from benchmarks.measuring import ROUNDS, measure

RUNTIME = 12_000  # of each (1+1) EA. Ours is timed on many, one after another in a single run.
REPEATS = {100: 40, 1000: 15}
SIZE, N, GENERATIONS = 500, 256, 30


def timed(job, *arguments):
    gc.collect()  # so that nobody pays for the garbage of the one before
    began = time.perf_counter()
    result = job(*arguments)
    return time.perf_counter() - began, result


def warm_store(folder):
    import evostore

    store = evostore.open(folder / "benchmark.duckdb")
    with store.record("warm", problem="warm", maximize=True) as run:
        run.select([run.create([True], 1.0)])
    return store


def trajectory(n):
    """The (1+1) EA's children on OneMax, with their fitness and whether they were accepted."""
    rng = np.random.default_rng(n)
    x = rng.random(n) < 0.5
    steps = [(x, float(x.sum()), True)]
    for _ in range(RUNTIME - 1):
        y = x ^ (rng.random(n) < 1 / n)
        steps.append((y, float(y.sum()), bool(y.sum() >= x.sum())))
        x = y if steps[-1][2] else x
    return steps, x


def single_calls(folder, n):
    """Microseconds that ioh's logger and the recorder add to an evaluation."""
    import duckdb
    import ioh

    store, (steps, last) = warm_store(folder), trajectory(n)
    points = [x.astype(int).tolist() for x, _, _ in steps]  # ioh reads a list faster than an array

    def with_ioh(logged):
        problem = ioh.get_problem("OneMax", 1, n, ioh.ProblemClass.PBO)
        if logged:
            always = [ioh.logger.trigger.ALWAYS]
            logger = ioh.logger.Analyzer(always, root=str(folder), store_positions=True)
            problem.attach_logger(logger)
        for x in points:
            problem(x)
        if logged:
            logger.close()

    def with_recorder():
        with store.record("ea", problem="onemax", maximize=True) as run:
            parent = run.create(steps[0][0])
            for _ in range(REPEATS[n]):
                for x, fitness, accepted in steps:
                    child = run.mutate(parent, x, fitness)
                    if accepted:
                        parent = child
                    run.select([parent])
        return run

    theirs, ours = [], []
    for _ in range(ROUNDS):
        theirs.append(timed(with_ioh, True)[0] - timed(with_ioh, False)[0])
        seconds, run = timed(with_recorder)  # The loop's own cost is counted against us.
        ours.append(seconds)

    with next(folder.rglob("*.dat")).open() as lines:
        logged = [float(line.split(maxsplit=2)[1]) for line in lines if line[0].isdigit()]
    with duckdb.connect(store.path, read_only=True) as bare:  # sees the file, and no inbox
        query = "SELECT fitness FROM evaluations WHERE run_id = 2 ORDER BY seq"
        stored = bare.sql(query).fetchnumpy()["fitness"]
    assert stored.tolist() == logged * REPEATS[n], "the two logs differ"
    assert (store.population(run.id).genomes == [last]).all()
    return 1e6 * median(theirs) / RUNTIME, 1e6 * median(ours) / len(stored)


def deap(folder, genome):
    """Microseconds that History and the adapter add to an evaluation of `eaSimple`."""
    from deap import algorithms, base, creator, tools

    store = warm_store(folder)
    creator.create("Fitness", base.Fitness, weights=(1.0,))
    typecode = {"typecode": "b"} if genome is array.array else {}
    creator.create("Individual", genome, fitness=creator.Fitness, **typecode)

    def evolve(witness):
        toolbox = base.Toolbox()
        toolbox.register("evaluate", lambda x: (sum(x),))
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=1 / N)
        toolbox.register("select", tools.selTournament, tournsize=3)
        random.seed(0)
        members = [creator.Individual(random.choices((0, 1), k=N)) for _ in range(SIZE)]
        if witness == "history":
            history = tools.History()
            history.update(members)
            toolbox.decorate("mate", history.decorator)
            toolbox.decorate("mutate", history.decorator)
        record = partial(store.record_deap, "ga", toolbox, members, problem="onemax", genome="bits")
        with record() if witness == "evostore" else nullcontext() as run:
            _, book = algorithms.eaSimple(members, toolbox, 0.5, 0.2, GENERATIONS, verbose=False)
        births = history.genealogy_index if witness == "history" else run
        return sorted(map(list, members)), sum(book.select("nevals")), births

    (plain, (members, count, _)), *others = (
        timed(evolve, w) for w in (None, "history", "evostore")
    )
    (theirs, (*same, births)), (ours, (*also_same, run)) = others
    assert same == also_same == [members, count], "these are different runs"
    assert sorted(store.population(run.id).genomes.tolist()) == members
    query = "SELECT max(individual) + 1 FROM events WHERE run_id = ?"
    assert store.sql(query, [run.id]).item() == births, "the two genealogies differ"
    return 1e6 * (theirs - plain) / count, 1e6 * (ours - plain) / count


def targets():
    print(f"\n{'Microseconds that recording adds to an evaluation':52}{'peer':>14}{'evostore':>12}")
    met = {}
    for label, job, argument, share in [
        ("mutate and select, beside ioh, n = 100", single_calls, 100, 0.5),
        ("mutate and select, beside ioh, n = 1000", single_calls, 1000, 0.1),
        (f"DEAP on lists, beside History, {SIZE} x {N} bits", deap, list, 0.5),
        ("the same on arrays, which History copies faster", deap, array.array, None),
    ]:
        theirs, ours = measure(job, argument)
        print(f"{label:52}{theirs:>14,.1f}{ours:>12,.1f}", flush=True)
        if share:
            met[f"{label}: {ours / theirs:.3f} of it (target: {share} or less)"] = (
                ours <= share * theirs
            )
    return met
