"""The engines' behaviour, read from the store, against theory."""

import csv
import math

import numpy as np
import pytest
from scipy import stats

from helpers import spec

SEEDS = 300


def assert_mean(store, problem, n, c, mean, sd):
    runs = store.run(spec(problem=problem, n=n, controller={"name": "static", "c": c}, seeds=SEEDS))
    [row] = runs.ert().to_dicts()
    assert row["successes"] == SEEDS
    assert row["ert"] == pytest.approx(mean, abs=4 * sd / math.sqrt(SEEDS))


@pytest.mark.parametrize("c", [0.5, 2])
def test_leadingones_takes_its_closed_form_runtime(store, c):
    leave = c / 30 * (1 - c / 30) ** np.arange(30)
    variance = np.sum((3 - 2 * leave) / (4 * leave**2))
    assert_mean(store, "leadingones", 30, c, 1 + np.sum(0.5 / leave), math.sqrt(variance))


@pytest.mark.parametrize(
    ("problem", "n"),
    [("OneMax", 20), ("OneMax", 100), ("OneMax", 200), ("LeadingOnes", 20), ("LeadingOnes", 50)],
)
@pytest.mark.slow
def test_mean_runtimes_match_the_exact_table(store, shared, problem, n):
    with (shared / "algorithms" / "exact_runtimes.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if (r["problem"], r["n"]) == (problem, str(n))]
    static = [row for row in rows if row["rate"].endswith("/n")]
    assert len(static) == 5
    for row in static:
        moments = float(row["expected_evaluations"]), float(row["standard_deviation"])
        assert_mean(store, problem.lower(), n, float(row["rate"][:-2]), *moments)


def test_flips_are_binomial_and_loci_uniform(store):
    store.run(
        spec(problem="sharp-peak", n=130, controller={"name": "static", "c": 6}, budget=50_000)
    )
    loci = store.sql("SELECT loci FROM mutations")["loci"]
    counts = np.bincount(np.minimum(loci.list.len(), 15))
    law = stats.binom(130, 6 / 130)
    expected = len(loci) * np.append(law.pmf(range(15)), law.sf(14))
    assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert stats.chisquare(np.bincount(loci.explode().drop_nulls(), minlength=130)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("selection", "c", "share"),
    [
        ("proportional", 0.5 * math.log(4), lambda q: (4 * q - 1) / 3),
        ("proportional", 0.75 * math.log(4), lambda q: (4 * q - 1) / 3),
        ("proportional", 1.1 * math.log(4), lambda q: 0),
        ("tournament", 0.5, lambda q: 2 - 1 / q),
    ],
)
def test_the_sharp_peak_holds_its_quasispecies_share(store, selection, c, share):
    ga = {
        "name": "ga",
        "population_size": 1000,
        "selection": selection,
        "crossover_rate": 0,
        "start": "ones",
    }
    given = spec(ga, "sharp-peak", 50, {"name": "static", "c": c}, budget=301_000)
    means = store.run(given | {"stop_at_target": False}).fitness()["mean"]
    assert len(means) == 301
    assert (means[-100:].mean() - 1) / 3 == pytest.approx(share((1 - c / 50) ** 50), abs=0.02)


def test_crossover_joins_a_prefix_to_a_suffix_at_its_rate(store):
    ga = {"name": "ga", "population_size": 10, "crossover_rate": 0.6}
    [run_id] = store.run(spec(ga, "sharp-peak", 150, budget=10_010)).ids
    crossovers = store.sql("SELECT individual, parents FROM crossovers ORDER BY seq")
    assert len(crossovers) / 10_000 == pytest.approx(0.6, abs=4 * math.sqrt(0.24 / 5000))
    for (first, parents), (second, swapped) in zip(
        crossovers[:8:2].rows(), crossovers[1:8:2].rows(), strict=True
    ):
        x, y, a, b = (
            store.individual(run_id, i).genome.tolist() for i in (*parents, first, second)
        )
        assert swapped == parents[::-1]
        assert any((a, b) == (x[:k] + y[k:], y[:k] + x[k:]) for k in range(1, 150))


@pytest.mark.parametrize("controller", ["cerf-elitist", "cerf-population"])
def test_elitist_controllers_never_lose_the_best(store, controller):
    curve = store.run(spec("ga", "jump", 20, controller, seeds=5, budget=5000)).fitness()
    assert (curve["best"] == curve["best_so_far"]).all()


@pytest.mark.parametrize("budget", [1, 7, 20, 21, 45])
def test_a_run_stops_exactly_at_its_budget(store, budget):
    runs = store.run(spec("ga", n=100, budget=budget))
    assert runs.table()["evaluations"].item() == budget
    assert len(store.population(runs.ids[0])) == min(budget, 20)


def test_a_run_stops_at_its_hit_which_is_in_the_last_population(store):
    for run in store.run(spec("ga", n=15, seeds=5)).table().to_dicts():
        assert run["hit_at"] == run["evaluations"]
        assert store.population(run["run_id"]).fitness.max() == 15
