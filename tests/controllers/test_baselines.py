"""The baselines' logged rates and broods, worked out again from the fitness values alone."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evostore
from helpers import spec

N = 40
PLATEAU = {"problem": "sharp-peak", "n": N}


def broods(store):
    """For each generation but the first: its parent's fitness, and its children in order."""
    born = store.sql(
        "SELECT e.generation, fitness, rate FROM evaluations e LEFT JOIN mutations "
        "USING (individual) WHERE e.generation > 0 ORDER BY evaluation"
    )
    return list(zip(store.runs().fitness()["best"], born.partition_by("generation"), strict=False))


def winning_rates(brood):
    return set(brood.filter(pl.col("fitness") == pl.col("fitness").max())["rate"])


def test_the_schedule_falls_to_one_over_n_and_stays(store):
    store.run(spec(controller={"name": "schedule", "generations": 50}, budget=80, **PLATEAU))
    expected = [1 / (2 + (N - 2) * t / 49) for t in range(50)] + [1 / N] * 29
    assert [brood["rate"].item() for _, brood in broods(store)] == pytest.approx(expected)


def test_a_schedule_that_lasts_the_budget_is_another_algorithm_with_another_budget(store):
    for budget in 100, 200:
        store.run(spec("mutation-ea", controller="schedule", budget=budget))
    assert store.runs().table()["algorithm"].to_list() == [
        "mutation-ea + schedule(generations=10)",
        "mutation-ea + schedule(generations=20)",
    ]


def test_fitness_dependent_follows_the_parent_from_the_first_step(store):
    store.run(spec(problem="leadingones", controller="fitness-dependent", seeds=[1]))
    steps = broods(store)
    assert [brood["rate"].item() for _, brood in steps] == [1 / (f + 1) for f, _ in steps]


def test_fitness_dependent_refuses_a_negative_fitness(store):
    problem = {"name": "linear", "weights": [-1] * 20}
    with pytest.raises(evostore.RunError, match="not negative"):
        store.run(spec(problem=problem, controller="fitness-dependent"))


def test_heavy_tailed_draws_its_power_law(store):
    store.run(spec(controller="heavy-tailed", budget=30_001, **PLATEAU))
    counts = store.sql(
        f"SELECT count(*) FROM mutations GROUP BY round(rate * {N}) ORDER BY min(rate)"
    )
    law = np.arange(1, N // 2 + 1) ** -1.5
    assert stats.chisquare(counts.to_series(), 30_000 * law / law.sum()).pvalue > 1e-4


def test_two_rate_follows_the_winner_three_times_in_four(store):
    given = spec("mutation-ea", "onemax", 200, "two-rate", budget=40_001, stop_at_target=False)
    store.run(given)
    steps, followed = [brood for _, brood in broods(store)], []
    centres = [round(400 * brood["rate"][0], 9) for brood in steps]
    assert centres[0] == 2
    for brood, r, following in zip(steps, centres, centres[1:], strict=False):
        assert brood["rate"].to_list() == pytest.approx([r / 400] * 5 + [r / 100] * 5)
        lower, higher = max(r / 2, 2), min(2 * r, 50)
        assert following in (lower, higher)
        if len(winners := winning_rates(brood)) == 1:
            followed.append(following == (higher if winners.pop() > r / 200 else lower))
    assert stats.binomtest(sum(followed), len(followed), 0.75).pvalue > 1e-4


def test_log_normal_varies_the_rate_of_the_best_child(store):
    controller = {"name": "log-normal", "first_rate": 0.1}
    store.run(spec("mutation-ea", "linear", 5000, controller, budget=201))
    centre, shifts = 0.1, []
    for _, brood in broods(store):
        rates = brood["rate"].to_numpy()
        shifts += list(np.log(rates / (1 - rates)) - math.log(centre / (1 - centre)))
        [centre] = winning_rates(brood)
    assert stats.kstest(shifts, stats.norm(0, 0.22).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("engine", "controller", "s", "most", "phases"),
    [
        ("one-plus-lambda-lambda", "self-adjusting", 4, N, 2),
        ({"name": "mutation-ea", "selection": "comma"}, "self-adjusting-comma", 1, 10_000, 1),
    ],
)
def test_the_brood_shrinks_on_a_gain_and_grows_otherwise(
    store, engine, controller, s, most, phases
):
    store.run(spec(engine, "leadingones", N, controller))
    size, steps = 1.0, broods(store)[:-1]
    assert len(steps) > 30
    for parent, brood in steps:
        count = math.floor(size + 0.5)
        assert len(brood) == phases * count
        gained = brood["fitness"][-count:].max() > parent
        size = max(size / 1.5, 1) if gained else min(size * 1.5 ** (1 / s), most)


def test_a_schedule_counts_the_evaluations_of_all_species_and_collaborators(store):
    engine = {"name": "coevolution", "population_size": 10, "pool_size": 2}
    runs = store.run(spec(engine, "rastrigin", 32, "schedule", budget=2000, stop_at_target=False))
    assert runs.parameters()["mutation_rate"].min() == pytest.approx(1 / 16)
