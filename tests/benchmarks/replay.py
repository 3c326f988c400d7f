"""Nearest neighbours beside faiss, and what replay costs as a run grows."""

import os
import resource

import numpy as np

import evostore
from benchmarks.measuring import measure, seconds_of, timed

LONG = 10**7
RUNS = {
    "one-plus-one, n = 1000": ("one-plus-one", 1000),
    "ga, 500 x 256 bits": ({"name": "ga", "population_size": 500}, 256),
}
SHAPES = {  # members, bits and evaluations
    "100 x 200 bits, 100,000 evaluations": (100, 200, 10**5),
    "ten times the population": (1000, 200, 10**5),
    "ten times the bits": (100, 2000, 10**5),
    "ten times the evaluations": (100, 200, 10**6),
}


def spec(engine, n, budget):
    problem = {"name": "onemax", "n": n}
    return {"engine": engine, "problem": problem, "budget": budget, "stop_at_target": False}


def neighbours(folder, size, n):
    """Seconds for one population's distinct members. Ours also works out every estimator."""
    import faiss

    from evostore.analysis.dimension import dimension
    from evostore.analysis.points import points
    from evostore.replay.frames import frames

    store = evostore.open(folder / "runs.duckdb")
    store.run(spec({"name": "ga", "population_size": size}, n, 10 * size) | {"seeds": 1})
    with store._database.read() as session:
        [stretch] = frames(session, 0)
    packed = [np.packbits(store.population(1, g).genomes.astype(bool), axis=1) for g in range(10)]
    distinct = [np.unique(x, axis=0) for x in packed]

    def search(x):
        index = faiss.IndexBinaryFlat(n)
        index.add(x)
        return index.search(x, 3)[0]  # The first is the point itself.

    theirs, distances = timed(lambda: [search(x) for x in distinct])
    own = points(stretch)
    ours, table = timed(lambda: dimension(stretch, own))
    assert np.allclose(table["tie_fraction"], [(d[:, 1] == d[:, 2]).mean() for d in distances])
    expected = [(len(d) - 1) / np.log(d[:, 2] / d[:, 1]).sum() for d in distances]
    assert np.allclose(table["twonn_mle"], expected), "faiss found other neighbours"
    return theirs / 10, ours / 10


def both_ends(folder, engine, n):
    store = evostore.open(folder / "long.duckdb")
    store.run(spec(engine, n, LONG) | {"seeds": 1})
    (first, _), (last, found) = (timed(lambda g=g: store.population(1, g)) for g in (1, None))
    assert (found.genomes.sum(axis=1) == found.fitness).all()
    return first, last


def curves(folder, size, n, budget):
    def both(name, budget):
        store, engine = evostore.open(folder / name), {"name": "ga", "population_size": size}
        running, runs = seconds_of(store.run, spec(engine, n, budget) | {"seeds": 1})
        return running, seconds_of(runs.build)[0]

    both("warm.duckdb", 2 * size)
    return *both("runs.duckdb", budget), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def targets():
    os.environ["OMP_NUM_THREADS"] = "1"  # for faiss, which is pinned to one core as we are
    print(f"\n{'Two nearest neighbours, ms':52}{'faiss':>10}{'ours':>10}")
    ratios = []
    for size, n in (500, 256), (2000, 1024):
        theirs, ours = measure(neighbours, size, n)
        print(f"{f'{size} x {n} bits':52}{1000 * theirs:>10.2f}{1000 * ours:>10.2f}", flush=True)
        ratios.append(theirs / ours)
    met = {f"neighbours: {min(ratios):.1f} times faiss at least (target: 2)": min(ratios) >= 2}

    print(f"\n{f'A population from {LONG:,} evaluations, s':52}{'first':>10}{'last':>10}")
    for label, run in RUNS.items():
        first, last = measure(both_ends, *run, cores=2)
        print(f"{label:52}{first:>10.2f}{last:>10.2f}", flush=True)
        met[f"last population of {label}: {last / first:.1f} times the first (target: 3)"] = (
            last <= 3 * first
        )

    print(f"\n{'A run of ga, then its curves, s':52}{'run':>10}{'curves':>10}{'MB':>10}")
    peaks = []
    for label, shape in SHAPES.items():
        running, building, peak = measure(curves, *shape, cores=2)
        print(f"{label:52}{running:>10.2f}{building:>10.2f}{peak:>10.0f}", flush=True)
        peaks.append(peak)
    return met | {f"their memory: {max(peaks):.0f} MB (target: under 1,000)": max(peaks) < 1000}
