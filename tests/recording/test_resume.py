"""A run that is recorded in parts has the events of the unbroken run."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import duckdb
import numpy as np
import pytest

import evostore
from evostore import RecordError
from evostore.store import reader
from helpers import recording, spec

GENOMES = {
    "bits": (None, lambda rng, n: rng.random(n) < 0.5),
    "integers": ("integers", lambda rng, n: rng.integers(-(2**40), 2**40, n) >> rng.integers(41)),
    "reals": (None, lambda rng, n: rng.normal(size=n)),
    "integer sequences": ("sequence", lambda rng, n: rng.integers(0, 3, rng.integers(n))),
    "real sequences": ("sequence", lambda rng, n: rng.random(rng.integers(n))),
}


def record_generation(run, seed, draw_genome, births, island_count, objective_count, is_noisy):
    """Makes random calls that depend only on `seed` and on `births`, the island of each id."""
    rng = np.random.default_rng([seed, run.generation])

    def draw_fitness():
        fitness = np.round(rng.normal(run.generation / 4, size=objective_count), 1).tolist()
        return fitness if objective_count > 1 else np.nan if rng.random() < 0.1 else fitness[0]

    def draw_ids(island, count):  # Islands 0 and 1 exchange members. Island 2 has other genomes.
        ids = [i for i, home in enumerate(births) if home // 2 == island // 2]
        return rng.choice(ids, count).tolist() if ids else []

    for _ in range(rng.integers(12)):
        island, action = int(rng.integers(island_count)), rng.integers(9)
        genome, evaluated = draw_genome(rng, 5 + 70 * (island // 2)), None
        fitness, ids = draw_fitness() if rng.random() < 0.8 else None, draw_ids(island, 2)
        operator = f"operator {rng.integers(4)}"
        if action == 0 or not ids:
            evaluated = run.create(genome, fitness, population=island)
            births.append(island)
        elif action <= 2:
            evaluated = run.mutate(ids[0], genome, fitness, operator=operator)
            births.append(births[ids[0]])
        elif action == 3:
            evaluated = run.crossover(ids, genome, fitness, operator=operator, population=island)
            births.append(island)
        elif action == 4:
            run.evaluate(evaluated := ids[0], fitness := draw_fitness())
        elif action == 5:
            run.parents(ids, population=island)
        elif action == 6:
            run.metric(operator, rng.random(), ids[0])
        else:
            name, value = ["mutation_rate", "mode"][rng.integers(2)], [0.5, np.nan, "mode"]
            evidence = {"draw": 1} if rng.random() < 0.5 else None
            run.parameter(name, value[rng.integers(3)], operator, evidence, population=island)
        if is_noisy and evaluated is not None and fitness is not None:
            run.metric("true_fitness", draw_fitness(), evaluated)
    *first, last = rng.permutation(island_count)[: rng.integers(1, island_count + 1)].tolist()
    for island in (*first, last):
        members = draw_ids(island, rng.integers(4))
        run.select(members, population=island, end_generation=island == last)


def get_run(store, run):
    return store.runs(uuid=run.uuid).table().row(0, named=True)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.slow
def test_random_programs_resumed_at_random_generations_have_one_digest(store, seed):
    kind, draw_genome = list(GENOMES.values())[seed % 5]
    island_count, objective_count, is_noisy = 1 + seed % 3, 1 + (seed % 4 == 3), seed % 4 == 1
    options = {"maximize": [seed < 5] * objective_count}
    first_options = {"genome": kind, "settings": {"a": 1}, "configuration": {"b": "c"}}
    first_options |= {"target": 1.0, "budget": 99} if objective_count == 1 else {"seed": seed}

    def record_until(end, births, birth_counts, **more):
        with recording(store, **options, **more) as run:
            while run.generation < end:
                program = island_count, objective_count, is_noisy
                record_generation(run, seed, draw_genome, births, *program)
                birth_counts[run.generation - 1] = len(births)
        return run

    expected = get_run(store, record_until(24, [], {}, **first_options))
    rng, births, birth_counts = np.random.default_rng(seed), [], {}
    run = record_until(rng.integers(1, 12), births, birth_counts, **first_options)
    first = get_run(store, run)
    run = record_until(20, births, birth_counts, resume=run.uuid)
    generation = rng.integers(20)
    del births[birth_counts[generation] :]
    previous, run = run, record_until(24, births, {}, resume=run.id, resume_generation=generation)
    actual = get_run(store, run)
    assert actual["digest"] == expected["digest"]
    assert (actual["resumed_from"], actual["sample"]) == (previous.uuid, first["sample"])


def record_hill_climb(run, end):
    while run.generation < end:
        genome, step = np.arange(20) < run.generation % 20, run.generation
        run.parameter("phase", f"phase {step // 700}")
        run.select([run.mutate(step - 1, genome, step) if step else run.create(genome, 0)])


def test_a_run_of_many_windows_is_copied_exactly_and_passes_the_audit(store, monkeypatch):
    monkeypatch.setattr(reader, "WINDOW_BYTES", 30_000)
    with recording(store) as unbroken:
        record_hill_climb(unbroken, 3000)
    with recording(store, resume=unbroken.id, resume_generation=2500) as run:
        assert (run.generation, run.evaluation_count) == (2501, 2501)
        record_hill_climb(run, 3000)
    assert get_run(store, run)["digest"] == get_run(store, unbroken)["digest"]
    assert store.sql("SELECT uuid FROM samples")["uuid"].to_list() == [run.uuid]
    assert store.audit().ok


def test_the_audit_fails_a_run_that_claims_to_resume_another_sample(store):
    for _ in range(2):
        with recording(store) as other:
            record_hill_climb(other, 2)
    with recording(store, resume=1):
        pass
    with duckdb.connect(store.path) as db:
        [(uuid,)] = db.sql("SELECT uuid FROM _runs WHERE run_id = 1").fetchall()
        old, new = (f'"resumed_from": "{name}"' for name in (uuid, other.uuid))
        db.execute("UPDATE _marks SET detail = replace(detail, ?, ?)", [old, new])
    faults = store.audit(integrity_only=True).faults
    assert ("digests", 3) in faults.select("check", "run_id").rows()


def test_a_finished_run_continues_within_its_open_generation(store):
    def finish_run(run):
        run.select([run.create([2.0], 2, population=1)], population=1)

    with recording(store) as unbroken:
        unbroken.select([unbroken.create([1.0], 1)], end_generation=False)
        finish_run(unbroken)
    with recording(store) as first:
        first.select([first.create([1.0], 1)], end_generation=False)
    with recording(store, resume=first.id) as run:
        finish_run(run)
    assert get_run(store, run)["digest"] == get_run(store, unbroken)["digest"]


KILLED = """
import os, sys, evostore
with evostore.open(sys.argv[1]).record("mine", problem="test", maximize=True, target=3) as run:
    for fitness in range(3):
        run.select([run.create([fitness], fitness)], end_generation=fitness < 2)
    run.flush()
    os.kill(os.getpid(), 9)
"""


def test_a_killed_run_is_resumed_from_its_last_complete_generation_in_another_store(
    store, empty_store
):
    other = shutil.copy(empty_store, "other.duckdb")
    assert subprocess.run([sys.executable, "-c", KILLED, other]).returncode == -signal.SIGKILL
    [(uuid, status)] = evostore.open(other).sql("SELECT uuid, status FROM runs").rows()
    store.merge(other)
    with recording(store, resume=uuid, budget=9) as run:
        assert (status, run.generation, run.mutate(1, [3], 3)) == ("interrupted", 2, 2)
    assert store.sql("SELECT hit_at, budget FROM samples").rows() == [(3, 9)]


def test_recorded_runs_of_release_1_can_be_resumed(release_1_store_path):
    store = evostore.open(release_1_store_path)
    runs = store.runs("controller IS NULL AND status = 'finished' AND engine != 'imported'").table()
    resumed_count = 0
    for old in runs.unique("engine", maintain_order=True).tail(5).iter_rows(named=True):
        maximize = [direction == "maximize" for direction in old["directions"]]
        options = {"problem": old["problem"], "maximize": maximize, "resume": old["uuid"]}
        if "engine" not in json.loads(old["settings"]):
            with store.record(old["engine"], **options) as run:
                resumed_count += 1
            assert get_run(store, run)["digest"] == old["digest"]
    assert resumed_count >= 3


def test_invalid_resumes_are_refused_before_anything_is_written(store, tmp_path):
    with recording(store, seed=1, target=5) as first:
        record_hill_climb(first, 2)
    with recording(store) as retracted:
        pass
    store.retract(retracted.id, "a test")
    with suppress(ZeroDivisionError), recording(store) as failed:
        record_hill_climb(failed, 2)
        failed.create(np.ones(20, bool))
        raise ZeroDivisionError
    [built_in] = store.run(spec(budget=2)).table()["run_id"].head(1)
    (table := tmp_path / "log.csv").write_text("evaluations,fitness\n1,2\n")
    [imported] = store.import_logs(table, maximize=True, values={"problem": "test"}).table()[
        "run_id"
    ]
    with recording(store) as running:
        cases = {
            "algorithm='other'": {"name": "other"},
            r"algorithm='mine\(a=1\)'": {"settings": {"a": 1}},
            "problem='other'": {"problem": "other"},
            "maximize=False": {"maximize": False},
            "seed=2": {"seed": 2},
            "target=6": {"target": 6},
            "n=3": {"n": 3},
            "its last is 1": {"resume_generation": 2},
            "no complete generation": {"resume": failed.id, "resume_generation": 2},
            "from 0": {"resume_generation": -1},
            "requires resume": {"resume": None, "resume_generation": 0},
            "is no run": {"resume": 999},
            "must be an integer": {"resume": True},
            "retracted": {"resume": retracted.id},
            "engines": {"resume": built_in},
            "imported": {"resume": imported},
            "still running": {"resume": running.id},
        }
        run_count = len(store.runs())
        for message, options in cases.items():
            with (
                pytest.raises(RecordError, match=message),
                recording(store, **{"resume": first.id} | options),
            ):
                pass
    assert len(store.runs()) == run_count
