"""Whatever is recorded comes back, on each kind of genome."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evostore.recording import memory
from helpers import recording

INTEGERS = (
    st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.sampled_from([2**31, -(2**31)])
)
KINDS = {
    "bits": ("bits", st.booleans(), bool),
    "integers": ("integers", INTEGERS, np.int64),
    "reals": ("reals", st.floats(), np.float64),
    "integer sequences": ("sequence", INTEGERS, np.int64),
    "real sequences": ("sequence", st.floats(), np.float64),
}


def exact(genome):
    """Tells -0.0 from 0.0, and one NaN from another."""
    genome = np.asarray(genome)
    return (genome.view(np.int64) if genome.dtype == np.float64 else genome.astype(int)).tolist()


@st.composite
def variant(draw, parent, gene, may_splice):
    child = list(parent)
    change = draw(st.sampled_from(["few", "stretch", "splice" if may_splice else "few"]))
    start, end = sorted(draw(st.integers(0, len(child))) for _ in range(2))
    if change == "splice":
        child[start:end] = draw(st.lists(gene, max_size=4))
    elif change == "stretch":
        child[start:end] = [draw(gene)] * (end - start)
    elif child:
        for locus in draw(st.lists(st.integers(0, len(child) - 1), max_size=3)):
            child[locus] = draw(gene)
    return np.array(child, parent.dtype)


@pytest.mark.parametrize("name", KINDS)
@settings(max_examples=10)
@given(data=st.data())
def test_every_generation_replays_as_it_was_recorded(store, name, data):
    kind, gene, dtype = KINDS[name]
    n = data.draw(st.sampled_from([1, 2, 16, 17, 64, 70]))
    genomes, fitness, parents, generations, verdicts = [], {}, [], [], []
    with recording(store, genome=kind) as run:
        members = []
        for generation in range(data.draw(st.integers(1, 4))):
            evaluated = set()
            for _ in range(data.draw(st.integers(0 if genomes else 1, 5))):
                anyone = st.integers(0, max(0, len(genomes) - 1))
                family = data.draw(st.lists(anyone, max_size=3)) if genomes else []
                base = genomes[family[0]] if family else np.full(n, data.draw(gene), dtype)
                x = data.draw(variant(base, gene, kind == "sequence" and bool(genomes)))
                f = data.draw(st.none() | st.floats())
                if not family:
                    child = run.create(x, f)
                elif len(family) == 1:
                    child = run.mutate(family[0], x, f)
                else:
                    child = run.crossover(family, x, f)
                assert child == len(genomes)
                genomes.append(x)
                parents.append(tuple(family))
                if f is not None:
                    fitness[child] = f
                    evaluated.add(child)
            anyone = st.integers(0, len(genomes) - 1)
            for again in data.draw(st.lists(anyone, max_size=2)):
                fitness[again] = data.draw(st.floats())
                run.evaluate(again, fitness[again])
                evaluated.add(again)
            old, members = Counter(members), sorted(data.draw(st.lists(anyone, max_size=5)))
            run.select(members)
            generations.append((members, [fitness.get(i, np.nan) for i in members]))
            new = Counter(members)
            verdicts += [(generation, i, "removed") for i in (old - new).elements()]
            verdicts += [(generation, i, "survived") for i in (new - old).elements()]
            verdicts += [(generation, i, "rejected") for i in evaluated - {*old, *new}]

    for generation, (ids, scores) in enumerate(generations):
        found = store.population(run.id, generation)
        assert found.ids.tolist() == ids
        assert [exact(x) for x in found.genomes] == [exact(genomes[i]) for i in ids]
        np.testing.assert_array_equal(found.fitness, scores)
    i = data.draw(st.integers(0, len(genomes) - 1))
    found = store.individual(run.id, i)
    assert (exact(found.genome), found.parents) == (exact(genomes[i]), parents[i])

    query = "SELECT generation, individual, outcome FROM selections WHERE run_id = ?"
    assert sorted(store.sql(query, [run.id]).rows()) == sorted(verdicts)
    query = "SELECT individual, parent, loci FROM mutations WHERE run_id = ?"
    for child, parent, loci in store.sql(query, [run.id]).rows():
        a, b = exact(genomes[parent]), exact(genomes[child])
        if len(a) == len(b):
            assert loci == [i for i in range(len(a)) if a[i] != b[i]]
        else:
            tail = max(len(a), len(b)) - loci[-1] - 1
            assert a[: loci[0]] == b[: loci[0]] and a[len(a) - tail :] == b[len(b) - tail :]
    events = store.events(run.id)
    assert events["seq"].to_list() == list(range(len(events)))
    assert events["generation"].is_sorted()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float32, np.float64])
def test_batches_single_calls_and_flushes_give_one_digest(store, dtype):
    x, y, z = (np.random.default_rng(0).random((3, 4, 40)) * 2).astype(int).astype(dtype)
    with recording(store) as run:
        ids = run.create(x, fitness=[1, 2, 3, 4])
        run.select(ids)
        mutants = run.mutate(ids, np.asfortranarray(y))
        children = run.crossover(np.column_stack([ids, mutants]), z)
        run.evaluate(children, np.arange(4.0))
        run.select(children)
    with recording(store) as single:
        single.select([single.create(x[i], i + 1) for i in range(4)])
        for i in range(4):
            single.mutate(i, y[i])
            single.flush()
        children = [single.crossover([i, i + 4], z[i]) for i in range(4)]
        for i, child in enumerate(children):
            single.evaluate(child, i)
        single.select(children)
    assert store.runs().table()["digest"].n_unique() == 1
    assert (store.population(run.id).genomes == z).all()


def test_runs_whose_events_are_interleaved_stay_apart(store):
    with recording(store, "a") as a, recording(store, "b") as b:
        for distance in 1, 2, 3:
            for run, scale in (a, 1.0), (b, 10.0):
                run.select(run.create([[0.0], [distance * scale]]))
                run.flush()
    assert store.runs().diversity()["rms_distance"].to_list() == [1, 2, 3, 10, 20, 30]


def test_a_genome_changed_in_place_is_recorded_as_it_was(store):
    x = np.zeros(5)
    with recording(store) as run:
        parent = run.create(x)
        x[2] = 1.5
        run.mutate(parent, x)
    assert store.sql("SELECT loci FROM mutations")["loci"].to_list() == [[2]]


def test_a_parent_that_has_left_memory_is_replayed_from_the_log(store, monkeypatch):
    monkeypatch.setattr(memory, "LIMIT", 1000)
    genomes = np.random.default_rng(0).random((50, 30)) < 0.5
    with recording(store) as run:
        for some in genomes[:25], genomes[25:]:
            run.select(run.create(some)[-1:])
            run.flush()
        assert 3 not in run._births.memory.recent | run._births.memory._old
        run.mutate(3, genomes[3] ^ (np.arange(30) == 7))
    assert store.sql("SELECT parent, loci FROM mutations").rows() == [(3, [7])]


def test_an_old_parent_is_replayed_in_whichever_thread_records(store, monkeypatch):
    monkeypatch.setattr(memory, "LIMIT", 1000)
    genomes = np.arange(100.0).reshape(50, 2)
    with recording(store) as run, ThreadPoolExecutor(1) as other:
        for some in genomes[:25], genomes[25:]:
            run.create(some)
            run.flush()
        other.submit(run.mutate, 3, [6.0, 0.5]).result()
    assert store.sql("SELECT parent, loci FROM mutations").rows() == [(3, [1])]


def test_a_ragged_batch_of_sequences_comes_back(store):
    sequences = [[], [4], [1, 2, 3]]
    with recording(store, genome="sequence") as run:
        run.select(run.create(sequences))
        run.select(run.mutate(2, store.population(run.id).genomes))
    assert [x.tolist() for x in store.population(run.id).genomes] == sequences
    assert store.runs().table()["n"].item() is None


def test_small_changes_to_long_genomes_take_little_room(store):
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    before = store.path.stat().st_size
    with recording(store) as run:
        parent = run.create(x)
        for _ in range(2000):
            x[rng.integers(5000)] = rng.random()
            parent = run.mutate(parent, x)
    assert store.path.stat().st_size - before < 2000 * x.nbytes / 20
    assert (store.individual(run.id, parent).genome == x).all()
