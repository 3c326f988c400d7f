import math
from collections import Counter
from itertools import combinations, zip_longest

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import entropy

from evostore.replay import frames
from helpers import naive_genomes, record_populations, recording, spec


def naive_discrete(genomes):
    genomes = [tuple(x) for x in genomes]
    distances = [sum(a != b for a, b in zip_longest(x, y)) for x, y in combinations(genomes, 2)]
    loci = [entropy(list(Counter(locus).values()), base=2) for locus in zip_longest(*genomes)]
    return {
        "unique_fraction": len(set(genomes)) / len(genomes),
        "mean_hamming": np.mean(distances),
        "normalized_hamming": np.mean(distances) / len(loci),
        "locus_entropy": np.mean(loci),
    }


def assert_row(row, expected, scale=1):
    assert {name: row[name] / scale for name in expected} == pytest.approx(expected, rel=1e-6)


def test_hand_computed_cases(store):
    bits = np.array([[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 1, 1]], bool)
    [row] = record_populations(store, [bits]).diversity().to_dicts()
    assert_row(row, {"unique_fraction": 0.75, "mean_hamming": 11 / 6, "locus_entropy": 0.702820})
    assert store.locus_diversity(1)["locus_entropy"].to_list() == pytest.approx([0, 0.811278, 1, 1])

    [row] = record_populations(store, [[[0.0, 0], [0, 0], [3, 4], [3, 0]]]).diversity().to_dicts()
    assert_row(row, {"rms_distance": math.sqrt(14), "centroid_distance": 2.190607})
    assert store.locus_diversity(2)["coordinate_std"].to_list() == pytest.approx([math.sqrt(3), 2])


@pytest.mark.parametrize(
    ("kind", "alphabet"),
    [
        ("bits", [0, 1]),
        ("integers", [-2, 0, 5]),
        ("integers", [-(2**63), 0, 2**62]),
    ],
)
def test_discrete_genomes_agree_with_a_naive_version(store, kind, alphabet):
    rng = np.random.default_rng(0)
    populations = [[rng.choice(alphabet, 70) for _ in range(size)] * 2 for size in (3, 9, 20)]
    curve = record_populations(store, populations, genome=kind).diversity()
    for row, genomes in zip(curve.to_dicts(), populations, strict=True):
        assert_row(row, naive_discrete(genomes))


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_reals_agree_with_numpy_at_any_scale(store, scale):
    x = np.random.default_rng(0).normal(5, 1, (30, 4))
    [row] = record_populations(store, [x * scale]).diversity().to_dicts()
    expected = {
        "coordinate_std": x.std(axis=0, ddof=1).mean(),
        "rms_distance": np.sqrt(np.mean(pdist(x) ** 2)),
        "centroid_distance": np.linalg.norm(x - x.mean(axis=0), axis=1).mean(),
    }
    assert_row(row, expected, scale)


def test_what_cannot_be_measured_is_null_with_a_reason(store):
    populations = [[[0.0], [-0.0]], [], [[1.0]], [[1.0], [math.inf]]]
    curve = record_populations(store, populations, genome="sequence").diversity()
    assert curve.select("unique_fraction", "rms_distance", "reason").rows() == [
        (0.5, 0, None),
        (None, None, "empty"),
        (1, None, "too_few"),
        (1, None, "non_finite"),
    ]


def test_copies_count_and_invalid_fitness_does_not(store):
    with recording(store) as run:
        a, b, c = run.create([[0, 0], [1, 1], [1, 0]], [1.0, math.nan, 2.0])
        run.select([a, a, b, c])
    [row] = store.runs().diversity().to_dicts()
    assert_row(row, {"size": 4, "unique_fitness_fraction": 2 / 3, "mean_hamming": 7 / 6})


def test_a_gas_curve_agrees_with_its_replayed_populations(store):
    runs = store.run(spec("ga", n=90, controller="cerf-elitist", budget=210))
    for row in runs.diversity().to_dicts():
        assert_row(row, naive_discrete(store.population(1, row["generation"]).genomes))


def test_a_window_holds_the_last_genomes_evaluated(store, monkeypatch):
    monkeypatch.setattr(frames, "STRETCH_WORDS", 200)
    runs = store.run(spec(problem="leadingones", n=70, budget=150))
    genomes = naive_genomes(store, 1)
    assert set(runs.diversity()["reason"]) == {"too_few"}
    curve = runs.diversity(window=8)
    assert curve["evaluations"].to_list() == list(range(1, 151))
    for row in curve[1:].to_dicts():
        last = range(max(0, row["evaluations"] - 8), row["evaluations"])
        assert_row(row, naive_discrete([genomes[i] for i in last]))
