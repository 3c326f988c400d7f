from contextlib import nullcontext

import numpy as np
import pygad
import pytest

from adapting import check_genes_come_from_parents, check_populations, facts
from evostore import EvostoreWarning

BITS = {"gene_type": int, "gene_space": [0, 1], "num_genes": 5}  # Many children equal a parent.
CASES = {
    "defaults": ({}, "exact"),
    "bits with all history as a cache": (BITS | {"save_solutions": True}, "exact"),
    "parents kept": (
        {"keep_elitism": 0, "keep_parents": -1, "parent_selection_type": "rws"},
        "exact",
    ),
    "best parents kept": (BITS | {"keep_elitism": 0, "keep_parents": 2}, "exact"),
    "chance": ({"crossover_probability": 0.4, "keep_elitism": 0, "keep_parents": 0}, "inferred"),
    "adaptive": ({"mutation_type": "adaptive", "mutation_probability": [0.5, 0.1]}, "exact"),
    "no crossover": ({"crossover_type": None, "keep_elitism": 2}, "exact"),
    "permutations": (
        {"gene_type": int, "gene_space": range(6), "allow_duplicate_genes": False}
        | {"mutation_type": "swap"},
        "exact",
    ),
    "two objectives": ({"parent_selection_type": "nsga2"}, "exact"),
}


def make(populations, calls, **settings):
    def fitness(ga, x, _):
        calls.append(None)
        value = float(np.arange(len(x)) @ x)
        return [value, -float(x @ x)] if ga.parent_selection_type == "nsga2" else value

    def keep(ga, *_):
        if len(populations) == ga.generations_completed:
            members = zip(ga.population.tolist(), ga.last_generation_fitness.tolist(), strict=True)
            populations.append(list(members))

    usual = {"num_genes": 6, "sol_per_pop": 8, "random_seed": 4, "suppress_warnings": True}
    return pygad.GA(5, 4, fitness, on_fitness=keep, on_generation=keep, **usual | settings)


@pytest.mark.parametrize("case", CASES)
def test_a_run_is_unchanged_and_replays(store, case):
    (settings, parentage), outcomes = CASES[case], []
    for recorded in False, True:
        ga = make(populations := [], calls := [], **settings)
        with store.record_pygad("mine", ga, problem="test") if recorded else nullcontext() as run:
            ga.run()
            ga.best_solution()  # It evaluates the population again.
        outcomes.append(repr((populations, len(calls), ga.numpy_random_generator.random())))
    assert outcomes[0] == outcomes[1]
    genome_of = check_populations(store, run, populations)
    creations = "(SELECT count(*) FROM creations)"
    assert facts(store, run, "evaluations", "parentage", "seed", creations) == (
        (len(calls), parentage, 4, 8)
    )
    if case not in ("no crossover", "permutations"):
        check_genes_come_from_parents(store, run, genome_of, "single_point")


def test_a_fitness_that_pygad_carries_over_is_no_evaluation(store):
    """With no crossover it mutates the kept parents in place, and then finds them in its cache."""
    ga = make(populations := [], calls := [], crossover_type=None, keep_elitism=0, keep_parents=-1)
    with store.record_pygad("mine", ga, problem="test") as run:
        ga.run()
    assert facts(store, run, "evaluations") == (len(calls),)
    assert sorted(store.population(run.id).fitness) == sorted(f for _, f in populations[-1])


def test_a_block_in_which_nothing_ran_says_so(store):
    with (
        pytest.warns(EvostoreWarning, match="Nothing was recorded"),
        store.record_pygad("mine", make([], []), problem="test"),
    ):
        pass
