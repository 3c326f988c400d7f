"""Reads the configuration, limits and stop reason of a PyGAD `GA`."""

import time
from itertools import pairwise
from typing import Any

import numpy as np

from evostore.recording.adapters.configuration import Settings, flatten_settings

SETTINGS = (
    *("sol_per_pop", "num_parents_mating", "parent_selection_type", "keep_parents", "keep_elitism"),
    *("crossover_type", "crossover_probability", "mutation_type", "mutation_by_replacement"),
    *("random_mutation_min_val", "random_mutation_max_val", "init_range_low", "init_range_high"),
    *("gene_type", "gene_space", "gene_constraint", "allow_duplicate_genes", "sample_size"),
    "nsga3_num_divisions",
)
# Each of these counts only if the name of that operator starts with that prefix.
OPERATOR_SETTINGS = {
    "K_tournament": ("parent_selection_type", "tournament"),
    "sbx_crossover_eta": ("crossover_type", "sbx"),
    "polynomial_mutation_eta": ("mutation_type", "polynomial"),
}


def read_configuration(ga: Any) -> Settings:
    settings = {name: getattr(ga, name, None) for name in SETTINGS}
    for name, (operator, prefix) in OPERATOR_SETTINGS.items():
        if str(getattr(ga, operator)).startswith(prefix):
            settings[name] = getattr(ga, name)
    for name in "crossover_type", "mutation_type":
        settings[name] = settings[name] or "None"
    if ga.mutation_probability is not None:
        settings["mutation_probability"] = ga.mutation_probability
    elif ga.mutation_control_explicitly_set:
        # PyGAD computes the number from the percentage, which then is the setting.
        is_percentage = not isinstance(ga.mutation_percent_genes, str | None)
        name = "mutation_percent_genes" if is_percentage else "mutation_num_genes"
        settings[name] = getattr(ga, name)
    return flatten_settings(settings)


def read_limits(ga: Any, objective_count: int) -> Settings:
    criteria = ga.stop_criteria or ()
    budgets = [int(limit) for kind, limit, *_ in criteria if kind == "evaluations"]
    targets = [float(limit) for kind, limit, *_ in criteria if kind == "reach"]
    return {
        "budget": min(budgets, default=None),
        "target": min(targets, default=None) if objective_count == 1 else None,
    }


def count_evaluations(ga: Any) -> int:
    """PyGAD counts only those of its last `run`. Earlier ones are estimated."""
    history = list(ga.best_solutions_generations)  # Each call of `run` repeats the last number.
    starts = [number for before, number in pairwise(history) if number == before]
    earlier_count = len(starts) * ga.sol_per_pop + max(starts, default=0) * ga.num_offspring
    return int(ga.num_fitness_evaluations + earlier_count)


def find_stop_reason(ga: Any, generation_count: int) -> str | None:
    """Call it as `run` returns, after `generation_count` generations. PyGAD keeps no reason."""
    reasons = {"budget"} if generation_count == ga.num_generations else set()
    for kind, *limits in ga.stop_criteria or ():
        if kind == "reach" and np.all(np.max(ga.last_generation_fitness, axis=0) >= limits):
            reasons.add("target")
        elif kind == "saturate" and generation_count >= limits[0]:
            best = np.array(ga.best_solutions_fitness[-int(limits[0]) - 1 :])
            if (best == best[0]).all():
                reasons.add("algorithm")
        elif (kind == "evaluations" and ga.num_fitness_evaluations >= limits[0]) or (
            kind == "time" and time.monotonic() - ga.run_start_time >= limits[0]
        ):
            reasons.add("budget")
    return next((reason for reason in ("target", "algorithm", "budget") if reason in reasons), None)
