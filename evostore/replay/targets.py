"""Recognises the trials of differential evolution (DE) in a run's births.

In DE each trial competes with one parent, its target, and the other parents only donate genes.
A trial that becomes a target itself has therefore replaced its own target, which is never a
target again. Under any other selection, parents have several children that breed, or breed on
beside them. The test needs neither fitness values nor selection events, so it also holds under
constraints, noise and several objectives.
"""

import numpy as np

from evostore.events.rows import NONE
from evostore.jit import Array

# Below 1, since migration, restarts and GDE3 occasionally keep both a trial and its target.
MIN_AGREEMENT = 0.9
# Under other selection about half of the replacements agree by chance, so fewer prove nothing.
MIN_REPLACEMENTS = 10
MIN_POPULATION_SIZE = 4  # a target and three donors


def find_targets(first: Array, last: Array, parent_counts: Array, is_evaluated: Array) -> Array:
    """Return each individual's target if it is the crossover of a DE trial, else NONE.

    Args:
        first: Each individual's first parent, indexed by the ids of one run.
        last: Each individual's last parent. It is read only for crossovers.
        parent_counts: 0 for a creation, 1 for a mutation, and more for a crossover.
        is_evaluated: Whether each individual has a fitness.
    """
    targets = np.full(len(first), NONE, np.int64)
    children = np.flatnonzero(is_evaluated & (parent_counts > 0))
    origins = _skip_mutations(children, first, parent_counts, is_evaluated)
    # A trial lists its target and its donors, or its target and an unevaluated mutant vector.
    for is_pair in False, True:
        selected = parent_counts[origins] == 2 if is_pair else parent_counts[origins] > 2
        crossovers = origins[selected]
        for candidate, other in ((first, last), (last, first)) if len(crossovers) else ():
            parents = candidate[crossovers]
            has_shape = is_evaluated[parents] & ~(is_pair & is_evaluated[other[crossovers]])
            if has_shape.mean() < MIN_AGREEMENT:
                continue
            predecessors = np.where(selected, candidate[origins], first[origins])
            if _is_one_to_one(children, predecessors, np.flatnonzero(is_evaluated[: children[0]])):
                targets[crossovers[has_shape]] = parents[has_shape]
                break
    return targets


def _skip_mutations(ids: Array, first: Array, parent_counts: Array, is_evaluated: Array) -> Array:
    """Follow each mutant back through unevaluated parents, as a trial may be mutated once more."""
    origins, pending = ids.copy(), np.arange(len(ids))
    while len(pending):
        current = origins[pending]
        pending = pending[(parent_counts[current] == 1) & ~is_evaluated[first[current]]]
        origins[pending] = first[origins[pending]]
    return origins


def _is_one_to_one(children: Array, targets: Array, founders: Array) -> bool:
    """Whether `children`, in order of birth, form parallel lines of replacements of `targets`."""
    is_heir = np.isin(children, targets)
    distinct, first_use = np.unique(targets, return_index=True)
    last_use = len(targets) - 1 - np.unique(targets[::-1], return_index=True)[1]
    heirs, predecessors = np.searchsorted(distinct, [children[is_heir], targets[is_heir]])
    is_only_heir = np.bincount(predecessors)[predecessors] == 1
    replacement_count = np.count_nonzero(is_only_heir & (first_use[heirs] > last_use[predecessors]))
    if replacement_count < MIN_AGREEMENT * len(heirs):
        return False
    if replacement_count < MIN_REPLACEMENTS:  # A short run must have used each founder in turn.
        first_targets = np.sort(targets[: len(founders)])
        return len(founders) >= MIN_POPULATION_SIZE and np.array_equal(first_targets, founders)
    # One line alone, as when each generation recombines a fixed list of parents, is no DE.
    return bool(np.count_nonzero(np.diff(targets)) > len(heirs))
