"""A DE trial is compared with its target, and any other child with its best parent."""

import random
from itertools import pairwise

import numpy as np
import pytest
from deap import base, benchmarks, creator, tools
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from evostore import EvostoreWarning
from helpers import recording

SIZE, GENERATIONS = 8, 15
LAYOUTS = {
    "target first": lambda run, target, donors, _: [target, *donors],
    "target last": lambda run, target, donors, _: [*donors, target],
    "crossed donor": lambda run, target, donors, v: [target, run.crossover(donors, v)],
    "mutated donor first": lambda run, target, donors, v: [run.mutate(donors[0], v), target],
}


def count_better(store, run_id):
    return store.runs(run_id=run_id).operators()["better"].sum()


def record_de(store, layout, selects=True, is_random_order=False):
    """Return the run's id, and each successful trial's target and gain."""
    rng, successes = np.random.default_rng(0), {}
    with recording(store, maximize=False) as run:
        x = rng.normal(size=(SIZE, 4))
        ids = run.create(x, (x**2).sum(axis=1)).tolist()
        for _ in range(GENERATIONS):
            if selects:
                run.select(ids)
            for i in rng.integers(SIZE, size=SIZE) if is_random_order else range(SIZE):
                a, b, c = rng.choice(np.delete(np.arange(SIZE), i), 3, replace=False)
                mutant = x[a] + 0.6 * (x[b] - x[c])
                trial = np.where(rng.random(4) < 0.7, mutant, x[i])
                parents = LAYOUTS[layout](run, ids[i], [ids[a], ids[b], ids[c]], mutant)
                child = run.crossover(parents, trial, float((trial**2).sum()))
                if (gain := (x[i] ** 2).sum() - (trial**2).sum()) > 0:
                    successes[child] = ids[i], gain
                    x[i], ids[i] = trial, child
    return run.id, successes


@pytest.mark.parametrize(
    ("layout", "selects", "is_random_order"),
    [*((layout, True, False) for layout in LAYOUTS), ("target first", False, True)],
)
def test_recorded_trials_are_compared_with_their_targets(store, layout, selects, is_random_order):
    record_de(store, layout)  # A second run in the batch offsets the individuals' indices.
    run_id, successes = record_de(store, layout, selects, is_random_order)
    table = store.runs().operators(by_run=True).filter(run_id=run_id)
    assert (table["children"].sum(), table["better"].sum()) == (SIZE * GENERATIONS, len(successes))
    total_gain = (table["gain"] * table["children"]).sum()
    assert total_gain == pytest.approx(sum(gain for _, gain in successes.values()))
    assert store.runs(run_id=run_id).operator_success()["better"].sum() == len(successes)

    line = [max(successes)]
    while line[0] in successes:
        line.insert(0, successes[line[0]][0])
    assert store.lineage(run_id, line[-1])["individual"].to_list() == line


@pytest.mark.parametrize(("problem", "generations"), [("sphere", 2), ("sphere", 20), ("g1", 20)])
def test_pymoo_trials_are_better_when_they_replace_their_targets(store, problem, generations):
    algorithm, populations = DE(pop_size=12), []

    def keep_population(state):
        populations.append({member.X.tobytes() for member in state.pop})

    with store.record_pymoo("de", algorithm) as run:
        termination = "n_gen", generations
        minimize(get_problem(problem), algorithm, termination, seed=1, callback=keep_population)
    expected = sum(len(new - old) for old, new in pairwise(populations))
    assert count_better(store, run.id) == expected > 0
    if problem == "sphere":
        with pytest.warns(EvostoreWarning, match="inferred"):
            assert (store.lineage(run.id)["fitness"].drop_nulls().diff() < 0).all()


def test_deap_trials_are_compared_with_their_targets(store):
    def add_difference(y, a, b, c):
        y[:] = [p + 0.5 * (q - r) for p, q, r in zip(a, b, c, strict=True)]
        return y

    def cross_binomial(x, y):
        x[:] = [q if random.random() < 0.8 else p for p, q in zip(x, y, strict=True)]
        return x

    creator.create("TrialFitness", base.Fitness, weights=(-1.0,))
    creator.create("Trial", list, fitness=creator.TrialFitness)
    toolbox, expected = base.Toolbox(), 0
    toolbox.register("mutate", add_difference)
    toolbox.register("mate", cross_binomial)
    toolbox.register("select", tools.selRandom, k=3)
    toolbox.register("evaluate", benchmarks.sphere)
    random.seed(0)
    population = [creator.Trial(random.gauss(0, 1) for _ in range(5)) for _ in range(SIZE)]
    with store.record_deap("de", toolbox, population, problem="sphere") as run:
        for member in population:
            member.fitness.values = toolbox.evaluate(member)
        for _ in range(GENERATIONS):
            run.select(population)
            for i, target in enumerate(population):
                a, b, c = map(toolbox.clone, toolbox.select(population))
                trial = toolbox.mate(toolbox.clone(target), toolbox.mutate(a, a, b, c))
                trial.fitness.values = toolbox.evaluate(trial)
                if trial.fitness > target.fitness:
                    population[i], expected = trial, expected + 1
        run.select(population)
    assert count_better(store, run.id) == expected > 0


@pytest.mark.parametrize(
    "scheme", ["comma", "plus", "steady state", "fixed parents", "two parents, one to one"]
)
def test_other_crossovers_are_compared_with_their_best_parent(store, scheme):
    rng, expected = np.random.default_rng(0), 0
    with recording(store) as run:
        values = [*rng.normal(size=SIZE)]
        members = run.create(np.zeros((SIZE, 1)), values).tolist()
        for _ in range(4 * GENERATIONS):
            run.select(members)
            children = []
            for i in range({"steady state": 1, "comma": 3 * SIZE}.get(scheme, SIZE)):
                parents = rng.choice(members, 3, replace=False).tolist()
                if scheme == "fixed parents":
                    parents = sorted(members[:3])
                elif scheme.startswith("two"):
                    parents = [members[i], members[i - 1]]
                values.append(np.mean([values[j] for j in parents]) + rng.normal())
                children.append(run.crossover(parents, [0.0], values[-1]))
                expected += values[-1] > max(values[j] for j in parents)
            if scheme.startswith("two"):
                pairs = zip(members, children, strict=True)
                members = [max(pair, key=values.__getitem__) for pair in pairs]
            else:
                pool = children + members * (scheme in ("plus", "steady state"))
                members = sorted(pool, key=values.__getitem__, reverse=True)[:SIZE]
    assert count_better(store, run.id) == expected
