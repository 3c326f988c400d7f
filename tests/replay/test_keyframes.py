"""Replay from keyframes against the engines' own populations, and against replay from the start."""

import duckdb
import numpy as np
import pytest

import evostore
from evostore.engines import ENGINES
from evostore.experiment.spec import Spec
from evostore.replay.descent import genomes_of
from evostore.replay.pedigree import pedigrees
from helpers import spec
from replaying import VARIANTS, members, watch

OF_BITS = [name for name, engine in ENGINES.items() if engine.traits.genome == "bits"]
GA = spec({"name": "ga", "population_size": 6}, n=70, budget=150)


@pytest.fixture(autouse=True)
def _often(monkeypatch):
    monkeypatch.setattr("evostore.events.keyframes.SPACING", 60)
    monkeypatch.setattr("evostore.events.keyframes.BIRTHS_PER_WORD", 0)
    monkeypatch.setattr("evostore.experiment.worker.BUFFER_STEPS", 25)
    monkeypatch.setattr("evostore.replay.descent.STRETCH", 45)
    monkeypatch.setattr("evostore.replay.moments.RECENT", 1)


@pytest.mark.parametrize("engine", [*OF_BITS, VARIANTS[0], VARIANTS[4]], ids=str)
def test_keyframes_change_no_answer(store, engine):
    large = engine in ("ge", "coevolution")
    engine = {"name": engine, "population_size": 10} if large else engine
    given = spec(engine, n=70, budget=250)
    store.run(given)
    [plan] = Spec(given).plans.values()
    held, _, digest = watch(plan)
    assert store.runs().table()["digest"].item() == digest
    framed = store.sql("SELECT max(generation) FROM _keyframes").item()
    for generation in {framed, len(held) - 1}:
        for which, own in enumerate(held[generation]):
            found = store.population(1, generation, which)
            assert members(found.ids, found.genomes, found.fitness) == own
    with store._read(1) as session:
        [(_, pedigree)] = pedigrees(session)
        born = np.flatnonzero([pedigree.population_of(i) == 0 for i in range(150)])
        for ids in born, born[1::2], born[-1:]:
            assert (genomes_of(session, ids).decode() == pedigree.genomes(ids).decode()).all()
    assert store.audit()


def test_the_end_of_a_run_needs_none_of_its_early_births(store):
    store.run(GA)
    last = store.population(1).genomes
    with duckdb.connect(store.path) as db:
        db.execute("DELETE FROM _steps WHERE generation < 10")
    assert (store.population(1).genomes == last).all()


def test_a_run_without_its_keyframes_replays_the_same(store):
    store.run(GA)
    last, merged = store.population(1).genomes, evostore.open("merged.duckdb")
    merged.merge(store.path)
    store.rebuild()
    for own in store, merged:
        assert own.sql("FROM _keyframes").is_empty()
        assert (own.population(1).genomes == last).all()


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE _keyframes SET words = [70, xor(words[2], 1)] || words[3:]",
        "UPDATE _keyframes SET individual = individual + 1",
        "UPDATE _keyframes SET generation = 1000",
        "UPDATE _keyframes SET population = NULL",
        "DELETE FROM _keyframes",
        "INSERT INTO _keyframes FROM _keyframes",
    ],
)
def test_an_audit_catches_an_altered_keyframe(store, edit):
    store.run(GA | {"budget": 60})
    with duckdb.connect(store.path) as db:
        db.execute(f"{edit} WHERE rowid = 2")
    [(check, run_id, _, detail)] = store.audit().faults.rows()
    assert (check, run_id) == ("curves", 1) and "keyframe of generation" in detail
