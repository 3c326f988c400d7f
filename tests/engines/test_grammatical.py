import numpy as np
import pytest
from scipy import stats

from evostore.replay import moments
from helpers import spec
from replaying import check_replay


def run_ge(store, problem, n, generations, controller="static", **settings):
    engine = {"name": "ge", "population_size": 500} | settings
    budget = engine["population_size"] * (generations + 1)
    return store.run(spec(engine, problem, n, controller, budget=budget, stop_at_target=False))


def test_the_defaults_are_the_papers(store):
    runs = store.run({"engine": "ge", "problem": "klandscapes", "budget": 2500})
    in_force = {"mutation_rate": 0.01, "crossover_rate": 0.8, "population_size": 500}
    assert store.parameters(1) == in_force
    assert runs.fitness()["size"].to_list() == [500] * 5
    flips = runs.sql("SELECT len(loci) FROM mutations").to_series()
    assert len(flips) + len(runs.sql("FROM crossovers")) == 2000
    assert len(flips) == pytest.approx(400, abs=60) and flips.mean() == pytest.approx(2.56, abs=0.3)
    bred = "SELECT parent FROM mutations UNION ALL SELECT unnest(parents) FROM crossovers"
    chosen = "SELECT individual FROM selections WHERE outcome = 'parent'"
    assert sorted(runs.sql(bred).to_series()) == sorted(runs.sql(chosen).to_series())


def test_crossover_takes_a_stretch_between_two_different_uniform_points(store):
    blind = {"tournament_size": 1, "tournament_over": "individuals"}
    runs = run_ge(store, "sharp-peak", 5, 1, population_size=16_000, crossover_rate=1, **blind)
    with store._read(1) as session:
        genome = moments.everyone(session)
    genomes = [genome(i)[0] for i in range(32_000)]
    stretches = [
        tuple(np.flatnonzero(genomes[child] != genomes[x]))
        for child, (x, y) in runs.sql("SELECT individual, parents FROM crossovers").rows()
        if (genomes[x] != genomes[y]).all()
    ]
    counts = [stretches.count(tuple(range(p, q))) for q in range(5) for p in range(q)]
    assert sum(counts) == len(stretches) > 300 and stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("over", ["levels", "individuals"])
def test_parents_are_drawn_with_the_chances_of_the_tournament(store, over):
    runs = run_ge(store, "leadingones", 30, 1, population_size=4000, tournament_over=over)
    fitness = store.population(1, 0).fitness
    _, level, sizes = np.unique(fitness, return_inverse=True, return_counts=True)
    lots = np.ones(len(sizes)) if over == "levels" else sizes
    chances = np.diff((np.cumsum([0, *lots]) / lots.sum()) ** 3)
    parents = runs.sql("SELECT individual FROM selections WHERE outcome = 'parent'").to_series()
    counts = np.bincount(level[parents], minlength=len(sizes))
    assert stats.chisquare(counts, chances * len(parents)).pvalue > 0.001
    top = np.flatnonzero(level == np.flatnonzero(sizes > 5)[-1])
    assert stats.chisquare(np.bincount(parents, minlength=4000)[top]).pvalue > 0.001


def test_the_best_of_parents_and_children_survive_and_invalid_ones_come_last(store):
    problem, scramble = {"name": "parity", "mapping": "ge"}, {"name": "static", "rate": 0.5}
    runs = run_ge(store, problem, 256, 4, scramble, population_size=60, crossover_rate=0)
    assert np.isnan(store.population(1, 1).fitness).any()
    for g in range(1, 5):
        children = runs.sql("SELECT fitness FROM evaluations WHERE generation = ?", [g])["fitness"]
        pool = np.sort([*store.population(1, g - 1).fitness, *children.to_numpy()])
        np.testing.assert_array_equal(np.sort(store.population(1, g).fitness), pool[:60])


def test_a_tie_at_the_cut_favours_neither_age(store):
    run_ge(store, "sharp-peak", 64, 1, population_size=2000)
    assert (store.population(1).ids < 2000).mean() == pytest.approx(0.5, abs=0.035)


def test_replay_holds_at_the_edges(store):
    engines = {"name": "ge", "population_size": [1, 6, 30], "crossover_rate": 1}
    check_replay(store, spec(engines, n=[1, 2], budget=21, stop_at_target=False))
    problem = {"name": ["parity", "klandscapes"], "mapping": "ge"}
    check_replay(store, spec({"name": "ge", "population_size": 9}, problem, 70, budget=100))
