"""Sequences are compared by edit distance, checked against the Wagner-Fischer algorithm."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest

from evostore.analysis import points
from evostore.replay import frames
from helpers import record_populations, recording
from reporting import packed, svg_texts

POSITIONAL = ["mean_hamming", "normalized_hamming", "locus_entropy", "rms_distance"]


@cache
def compute_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        previous, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(previous[j] + (x != y), previous[j + 1] + 1, row[j] + 1))
    return row[-1]


def compute_mean_distance(genomes):
    return np.mean([compute_distance(a, b) for a, b in combinations(map(tuple, genomes), 2)])


def record_evolution(store, alphabet, size=12):
    """Replace a few members in each generation by mutants with one stretch rewritten."""
    rng = np.random.default_rng(0)
    with recording(store, genome="sequence") as run:
        genomes = [rng.choice(alphabet, rng.integers(1, 30)) for _ in range(size)]
        members = run.create(genomes, np.zeros(size)).tolist()
        for _ in range(10):
            run.select(members)
            for slot, parent in rng.choice(size, (3, 2)):
                start, end = np.sort(rng.integers(len(genomes[members[parent]]) + 1, size=2))
                genome, insert = genomes[members[parent]], rng.choice(alphabet, rng.integers(4))
                genomes.append(np.concatenate([genome[:start], insert, genome[end:]]))
                members[slot] = run.mutate(members[parent], genomes[-1], 0.0)
        run.select([*members, members[0]])
    return store.runs(run_id=run.id), genomes


def test_one_insertion_is_a_distance_of_one_wherever_diversity_is_shown(store, cli):
    genome = np.random.default_rng(0).integers(50, size=4000)
    with recording(store, genome="sequence") as run:
        parent = run.create(genome, 1.0)
        run.select([parent, run.mutate(parent, np.insert(genome, 600, 7), 1.0)])
    runs = store.runs()
    [row] = runs.diversity().to_dicts()
    assert (row["mean_edit_distance"], row["normalized_edit_distance"]) == (1, 1 / 4001)
    assert [row[name] for name in [*POSITIONAL, "reason"]] == [None] * 5
    assert store.sql("SELECT mean_edit_distance FROM diversity").item() == 1
    values = runs.aggregate("diversity").drop_nulls("value")["measure", "value"]
    assert set(values.rows()) == {("mean_edit_distance", 1), ("unique_fraction", 1)}
    assert "mean_edit_distance" in cli("curve diversity --format csv")[1]
    assert "(mean edit distance) went from 1 to 1" in str(store.why(run.id))
    loci = store.locus_diversity(run.id)
    assert (loci["locus_entropy"].count(), set(loci["reason"])) == (0, {"variable_length"})
    runs.plot("diversity", "diversity.svg")
    for text in str(svg_texts("diversity.svg")), str(packed(runs.report("report.html"))):
        assert "mean edit distance" in text and "Hamming" not in text


def test_a_shift_without_a_change_of_length_is_two_edits(store):
    genome = np.arange(500)
    for child in np.roll(genome, 1), genome:
        with recording(store, genome="sequence") as run:
            parent = run.create(genome)
            run.select([parent, run.mutate(parent, child)])
    assert store.runs().diversity()["mean_edit_distance"].to_list() == [2, 0]
    explanation = str(store.why(1, 2))
    assert "into 1, at an edit distance of 2." in explanation and "loci" not in explanation
    assert "by an edit distance of 2." in explanation


# Python hashes -1 and -2 alike, and so would RapidFuzz in a list.
@pytest.mark.parametrize("alphabet", [[-1, -2, 2**62, -(2**63)], [0.5, 1e300, -3.0], range(400)])
def test_populations_and_windows_have_the_mean_distance_of_all_pairs(store, monkeypatch, alphabet):
    monkeypatch.setattr(frames, "STRETCH_WORDS", 2000)
    runs, genomes = record_evolution(store, alphabet)
    for row in runs.diversity().to_dicts():
        expected = compute_mean_distance(store.population(1, row["generation"]).genomes)
        assert row["mean_edit_distance"] == pytest.approx(expected)
    for row in runs.diversity(window=5).to_dicts():
        expected = compute_mean_distance(genomes[: row["evaluations"]][-5:])
        assert row["mean_edit_distance"] == pytest.approx(expected)


def test_empty_sequences_and_small_populations(store):
    populations = [[[], []], [], [[1]], [[], [1, 2]]]
    curve = record_populations(store, populations, genome="sequence").diversity()
    assert curve["normalized_edit_distance", "reason"].rows() == [
        (0, None),
        (None, "empty"),
        (None, "too_few"),
        (1, None),
    ]


def test_a_large_population_is_sampled(store, monkeypatch):
    rng = np.random.default_rng(0)
    genomes = [rng.integers(4, size=rng.integers(8, 14)) for _ in range(100)]
    monkeypatch.setattr(points, "MAX_POINTS", 70)
    curve = record_populations(store, [genomes], genome="sequence").diversity()
    assert 0 < abs(curve["mean_edit_distance"].item() / compute_mean_distance(genomes) - 1) < 0.05


def test_intrinsic_dimension_uses_edit_distances(store):
    runs, _ = record_evolution(store, range(4))
    curve = runs.intrinsic_dimension("twonn_mle", min_distinct=3).drop_nulls("dimension")
    assert len(curve) > 5
    for generation, dimension in curve["generation", "dimension"].rows():
        genomes = set(map(tuple, store.population(1, generation).genomes))
        distances = np.sort([[compute_distance(a, b) for b in genomes] for a in genomes])
        expected = (len(genomes) - 1) / np.log(distances[:, 2] / distances[:, 1]).sum()
        assert dimension == pytest.approx(expected)
