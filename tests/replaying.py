"""Compares what the log replays with what an engine held, generation by generation."""

from unittest.mock import patch

import numpy as np
import pytest

from evostore.controllers import CONTROLLERS
from evostore.engines import ENGINES
from evostore.engines.parameters import PARAMETERS
from evostore.engines.setup import Setup
from evostore.events.journal import Journal
from evostore.experiment.spec import Spec
from evostore.replay import frames
from evostore.store.database import Database

VARIANTS = [
    {"name": "ga", "population_size": 7, "elitism": True, "selection": "proportional"},
    {"name": "ga", "population_size": 1},
    {"name": "ga", "population_size": 4, "crossover_rate": 1, "tournament_size": 3},
    {"name": "one-plus-one", "initial_points": 5},
    {"name": "mutation-ea", "parents": 5, "offspring": 1},
    {"name": "mutation-ea", "parents": 5, "offspring": 7, "selection": "comma"},
    {"name": "mutation-ea", "offspring": 1, "mutation": "one-bit"},
    {"name": "one-plus-lambda-lambda", "offspring": 20},
]


def example(engine, problem="onemax", n=70):
    """A spec of the engine with every controller that fits it."""
    traits = ENGINES[engine].traits
    fitting = [c.name for c in CONTROLLERS.values() if {*c.traits.sets} <= {*traits.parameters}]
    problem = {"name": problem, "n": n} if traits.genome == "bits" else "png"
    return {
        "engine": engine,
        "problem": problem,
        "controller": ["static", *fitting],
        "budget": 1503,
    }


def members(ids, genomes, fitness):
    numbers = [None if np.isnan(f) else float(f) for f in fitness]
    return sorted(zip(map(int, ids), [[*map(int, x)] for x in genomes], numbers, strict=True))


def watch(plan):
    """Runs an engine with a buffer so small that it pauses after every generation."""
    journal = Journal(plan.identity, {}, buffer_steps=1)
    setup, n = Setup(journal, plan), plan.layout.length
    held, values = [], []
    for populations in setup.populations():
        if journal.cut() is None:
            continue  # It paused only to ask for a larger buffer.
        held.append([])
        for ids, genomes, fitness, *_ in populations:
            if plan.identity.genome == "bits":
                genomes = [[int(x[i // 64]) >> i % 64 & 1 for i in range(n)] for x in genomes]
            held[-1].append(members(ids, genomes, fitness))
        values.append([dict(zip(PARAMETERS, run.values, strict=True)) for run in setup.runs])
    journal.end("finished")
    return held, values, journal.cut().digest


def replayed(store, run_ids):
    """The members of each run, generation and population."""
    with patch.object(frames, "STRETCH_WORDS", 500):
        with Database(store.path, create=False).read(run_ids) as session:
            stretches = frames.frames(session, window=0)
        found = {}
        for stretch in stretches:
            ids, genomes = stretch.genomes.ids, stretch.genomes.decode()
            moments = stretch.timeline.select("run_id", "generation", "population").rows()
            for moment, start, end in zip(moments, stretch.starts, stretch.ends, strict=True):
                rows = stretch.members[start:end]
                found[moment] = members(ids[rows], genomes[rows], stretch.fitness[start:end])
    return found


def check_replay(store, given):
    runs = store.run(given)
    table, found = runs.table().to_dicts(), replayed(store, runs.ids)
    curves = runs.fitness(), runs.parameters(), runs.diversity(), runs.intrinsic_dimension()
    for run in table:
        plan = Spec(given).plans[run["key"]]
        held, values, digest = watch(plan)
        run_id = run["run_id"]
        assert run["digest"] == digest, "the buffer's size changed the events"
        assert run["generations"] == len(held) - 1
        moments = {(g, p): own for (r, g, p), own in found.items() if r == run_id}
        assert {g for g, _ in moments} == set(range(len(held)))
        assert {p for _, p in moments} == set(range(len(held[-1])))
        assert moments == {(g, p): held[g][p] for g, p in moments}
        _check_curves(run, plan, moments, values, *(c.filter(run_id=run_id) for c in curves))

    middle = len(held) // 2
    for which, own in enumerate(held[middle]):
        one = store.population(run_id, middle, which)
        assert members(one.ids, one.genomes, one.fitness) == own
    gaps = "SELECT count(*) = max(seq) + 1 AND count(*) = count(DISTINCT seq) FROM events"
    assert runs.sql(f"{gaps} GROUP BY run_id").to_series().all()
    assert runs.ert()["runs"].sum() == len(runs)


def _check_curves(run, plan, moments, values, *curves):
    fitness, parameters, diversity, dimension = (
        {(row["generation"], row["population"]): row for row in curve.to_dicts()}
        for curve in curves
    )
    for (g, p), own in moments.items():
        numbers = sorted((f for *_, f in own if f is not None), reverse=run["maximize"]) or [None]
        row = fitness[g, p]
        assert (row["size"], row["best"], row["worst"]) == (len(own), numbers[0], numbers[-1])
        assert numbers == [None] or row["mean"] == pytest.approx(np.mean(numbers))

        distinct = len({tuple(genome) for _, genome, _ in own})
        assert not own or diversity[g, p]["unique_fraction"] == distinct / len(own)
        assert not own or dimension[g, p]["distinct_count"] == distinct
        assert (dimension[g, p]["dimension"] is None) == (dimension[g, p]["reason"] is not None)

        # What is set after one generation governs the next, unless it is set for each child.
        moment = g if plan.controller.traits.per_child else max(g - 1, 0)
        for name in plan.parameters.names:
            assert parameters[g, p][name] == values[moment][p][name]
