import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest


def spec(engine="one-plus-one", problem="onemax", n=20, controller="static", **keys):
    problem = {"name": problem} if isinstance(problem, str) else problem
    parts = {"engine": engine, "problem": problem | {"n": n}, "controller": controller}
    return {"budget": 100_000} | parts | keys


def recording(store, name="mine", **options):
    return store.record(name, **{"problem": "test", "maximize": True} | options)


def record_values(store, values, **options):
    with recording(store, **options) as run:
        run.create(np.zeros((len(values), 1)), values)


def record_populations(store, populations, **options):
    """One run, in which each generation is a fresh set of genomes."""
    with recording(store, **options) as run:
        for genomes in populations:
            run.select(run.create(genomes) if len(genomes) else [])
    return store.runs(run_id=run.id)


def naive_genomes(store, run_id):
    """Follows the public loci from each creation. Holds for bit strings with no crossover."""
    genomes = {}
    for (i,) in store.sql("SELECT individual FROM creations WHERE run_id = ?", [run_id]).rows():
        genomes[i] = store.individual(run_id, i).genome
    query = "SELECT individual, parent, loci FROM mutations WHERE run_id = ? ORDER BY seq"
    for child, parent, loci in store.sql(query, [run_id]).rows():
        genomes[child] = genomes[parent] ^ np.isin(np.arange(len(genomes[parent])), loci)
    return genomes


@contextmanager
def held_by_another_process(path, read_only):
    script = "import duckdb, sys; db = duckdb.connect(sys.argv[1], %s); print(flush=True); input()"
    command = [sys.executable, "-c", script % read_only, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        try:
            yield holder
        finally:
            holder.communicate(b"\n")


@contextmanager
def full_disk(room=100):
    """No file can be written past its first `room` bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
