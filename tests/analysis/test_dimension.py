import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from helpers import record_populations, spec

ESTIMATORS = ["twonn_paper", "twonn_origin", "twonn", "twonn_mle", "participation"]
MARKS = [0, 1, 3, 7, 12, 20, 30, 44, 65, 80]
rng = np.random.default_rng


def path(marks):
    return np.arange(256) < np.array(marks)[:, None]


def estimates(runs, **options):
    return [runs.intrinsic_dimension(name, **options)["dimension"].item() for name in ESTIMATORS]


def naive(genomes):
    x = np.unique(genomes, axis=0)
    u, real = len(x), x.dtype.kind == "f"
    d = squareform(pdist(x) if real else pdist(x, "hamming") * x.shape[1])
    nearest = np.sort(d, axis=1)
    logs = np.sort(np.log(nearest[:, 2] / nearest[:, 1]))
    y, kept = -np.log(1 - np.arange(u) / u), 9 * u // 10
    d = d**2 if real else d
    centred = d - (d.sum(0) + d.sum(1)[:, None]) / (u - 2) + d.sum() / ((u - 1) * (u - 2))
    np.fill_diagonal(centred, 0)
    ratio = (d.sum() / (u * (u - 1))) ** 2 / ((centred**2).sum() / (u * (u - 3)))
    return [
        np.polyfit(logs, y, 1)[0],
        logs @ y / (logs @ logs),
        logs[:kept] @ y[1 : kept + 1] / (logs[:kept] @ logs[:kept]),
        (u - 1) / logs.sum(),
        min(ratio, (x != x[0]).any(axis=0).sum()),
    ]


@pytest.mark.parametrize(
    ("genomes", "kind", "participation"),
    [
        (path(MARKS), "bits", 2.851549),
        ([[0] * t for t in MARKS], "sequence", 2.851549),
        (np.array(MARKS)[:, None] * 1.0, "reals", 1),
        (np.array(MARKS)[:, None] * 1e-310, "reals", 1),
        (np.array(MARKS)[:, None] * 2e306, "reals", 1),
    ],
)
def test_ten_points_on_a_line_give_the_known_values(store, genomes, kind, participation):
    found = estimates(record_populations(store, [genomes], genome=kind))
    assert found == pytest.approx([2.489784, 1.775192, 2.221338, 1.776061, participation], abs=1e-6)


@pytest.mark.parametrize(
    "genomes",
    [
        rng(0).random((80, 150)) < 0.1,
        rng(3).random(200_000) < rng(4).random((12, 1)),  # The squared distances pass 2**31.
        rng(1).integers(0, 4, (60, 90)),
        rng(2).normal(size=(70, 6)) * np.arange(6),
    ],
)
def test_every_estimator_agrees_with_a_naive_version(store, genomes):
    runs = record_populations(store, [np.vstack([genomes, genomes[:9]])])
    assert estimates(runs) == pytest.approx(naive(genomes), rel=1e-9)
    [row] = runs.intrinsic_dimension().to_dicts()
    assert row["estimator"] == ("twonn" if genomes.dtype == float else "participation")
    assert (row["size"], row["distinct_count"]) == (len(genomes) + 9, len(genomes))


def test_a_gas_curve_agrees_with_its_replayed_populations(store):
    runs = store.run(spec({"name": "ga", "population_size": 40}, n=100, budget=400))
    for row in runs.intrinsic_dimension().to_dicts():
        expected = naive(store.population(1, row["generation"]).genomes)
        assert (row["twonn"], row["dimension"]) == pytest.approx((expected[2], expected[4]))


@pytest.mark.parametrize("d", [4, 16, 64])
def test_participation_finds_the_number_of_free_bits(store, d):
    draws = [
        np.repeat(rng(seed).random((500, d)) < 0.5, 256 // d if d > 4 else 1, axis=1)
        for seed in range(20)
    ]
    assert record_populations(store, draws).intrinsic_dimension()[
        "dimension"
    ].mean() == pytest.approx(d, rel=0.03)


def test_twonn_finds_that_a_swiss_roll_is_flat(store):
    t, h = rng(0).uniform(1.5 * np.pi, 4.5 * np.pi, (20, 500)), rng(1).uniform(0, 21, (20, 500))
    runs = record_populations(store, np.stack([t * np.cos(t), h, t * np.sin(t)], axis=-1))
    assert runs.intrinsic_dimension()["dimension"].mean() == pytest.approx(2, rel=0.1)


def test_ties_stop_twonn_but_not_participation(store):
    runs = record_populations(store, [path(range(257)), np.eye(256, dtype=bool)[:12]])
    curve = runs.intrinsic_dimension()
    assert curve["dimension"].to_list() == pytest.approx([2.519531, 12], abs=1e-6)
    assert curve["capped"].to_list() == [False, True]
    assert (
        runs.intrinsic_dimension("twonn").select("dimension", "reason").rows()
        == [(None, "ties")] * 2
    )


def test_what_cannot_be_estimated_is_null_with_a_reason(store):
    x = rng(0).random((20, 2))
    populations = {
        "too_few_distinct": np.vstack([x[:9]] * 2),
        "empty": [],
        "non_finite": [[1.0, 2.0], [math.nan, 2.0]],
        "ties": np.argwhere(np.ones((5, 5))) * 1.0,
        "near_duplicates": np.vstack([x, x + 1e-9]),
    }
    curve = record_populations(store, populations.values(), genome="sequence").intrinsic_dimension()
    assert curve.select("dimension", "reason").rows() == [(None, why) for why in populations]
    runs = record_populations(store, [[[1.0], [1.0, 2.0]]], genome="sequence")
    assert runs.intrinsic_dimension()["dimension", "reason"].rows() == [(None, "variable_length")]


def test_the_least_number_of_points_can_be_lowered(store):
    runs = record_populations(store, [rng(0).random((4, 3))])
    assert estimates(runs, min_distinct=4) == pytest.approx(naive(store.population(1).genomes))
    assert estimates(runs) == [None] * 5


def test_a_large_population_is_sampled_whatever_its_order(store):
    x = rng(0).random((2500, 3))
    first, second = record_populations(store, [x, x[::-1]]).intrinsic_dimension().to_dicts()
    assert (first["distinct_count"], first["points_used"]) == (2500, 2000)
    assert first["dimension"] == second["dimension"] == pytest.approx(3, rel=0.1)
