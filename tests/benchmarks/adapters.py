"""Each other adapter beside its framework alone, and the recorder on each kind of genome."""

import pickle
from contextlib import nullcontext

import numpy as np

import evostore
from benchmarks.measuring import measure, timed

N, SIZE, GENERATIONS, CHILDREN = 20, 100, 100, 50_000


def with_pymoo(store):
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    algorithm = NSGA2(pop_size=SIZE)
    with store.record_pymoo("nsga2", algorithm) if store else nullcontext():
        result = minimize(get_problem("zdt1", n_var=N), algorithm, ("n_gen", GENERATIONS), seed=1)
    return result.F


def with_pygad(store):
    import pygad

    ga = pygad.GA(
        num_generations=GENERATIONS,
        num_parents_mating=SIZE // 2,
        sol_per_pop=SIZE,
        num_genes=N,
        fitness_func=lambda ga, x, index: -float(x @ x),
        random_seed=1,
    )
    with store.record_pygad("ga", ga, problem="sphere") if store else nullcontext():
        ga.run()
    return ga.population


def with_pycma(store):
    import cma

    es = cma.CMAEvolutionStrategy([1.0] * N, 0.5, {"seed": 1, "popsize": SIZE, "verbose": -9})
    with store.record_cma("cma-es", es, problem="ellipsoid") if store else nullcontext():
        for _ in range(GENERATIONS):
            samples = es.ask()
            es.tell(samples, [cma.ff.elli(x) for x in samples])
    return es.mean


def with_ioh(store):
    import ioh

    problem = ioh.get_problem("Sphere", instance=1, dimension=N)
    points = np.random.default_rng(1).uniform(-5, 5, (SIZE * GENERATIONS, N)).tolist()
    with store.record_ioh("random-search", problem) if store else nullcontext():
        return [problem(x) for x in points]


def adapter(folder, job):
    store = evostore.open(folder / "runs.duckdb")
    (alone, expected), (recorded, result) = timed(lambda: job(None)), timed(lambda: job(store))
    assert np.array_equal(result, expected), "recording changed the run"
    count = store.runs().table()["evaluations"][0]
    return 1e6 * alone / count, 1e6 * recorded / count


def genomes(folder, kind):
    """A walk of one gene a step, beside a pickle of each child that is never synced."""
    rng, store = np.random.default_rng(0), evostore.open(folder / "runs.duckdb")
    dtype = {"bits": bool, "reals": float}.get(kind, int)
    walk = [np.ones(100, dtype)]
    for step in range(CHILDREN):
        length = 100 + step % 7 if kind == "sequence" else 100
        walk.append(np.resize(walk[-1], length))
        walk[-1][rng.integers(100)] = rng.integers(2) if kind == "bits" else 1000 * rng.random()

    def pickled():
        with (folder / "log.pickle").open("wb") as file:
            for step, x in enumerate(walk):
                pickle.dump((step - 1, x, 0.0), file)

    def recorded():
        with store.record("walk", problem="flat", maximize=True, genome=kind) as run:
            parent = run.create(walk[0], 0.0)
            for x in walk[1:]:
                parent = run.mutate(parent, x, 0.0)
                run.select([parent])
        return run

    (theirs, _), (ours, run) = timed(pickled), timed(recorded)
    assert np.array_equal(store.population(run.id).genomes[0], walk[-1])
    return 1e6 * theirs / CHILDREN, 1e6 * ours / CHILDREN


def targets():
    def line(label, figures):
        print(f"{label:52}{figures[0]:>10.1f}{figures[1]:>10.1f}", flush=True)

    print(f"\n{'Microseconds for an evaluation':52}{'alone':>10}{'recorded':>10}")
    for job in with_pymoo, with_pygad, with_pycma, with_ioh:
        line(job.__name__.removeprefix("with_"), measure(adapter, job))
    print(f"\n{'Microseconds to keep a child of 100 genes':52}{'pickle':>10}{'recorder':>10}")
    for kind in "bits", "integers", "reals", "sequence":
        line(kind, measure(genomes, kind))
    return {}
