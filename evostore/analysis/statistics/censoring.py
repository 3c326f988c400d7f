"""How far each run of one algorithm may be compared with the runs of another."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evostore.jit import Array


def find_horizons(
    lengths: Sequence[int], budgets: Sequence[int | None], is_censored: Sequence[bool]
) -> Array:
    """The evaluation count up to which each run of one side takes part in comparisons.

    A censored run is known up to its length. Any other run is known for ever, but where longer runs
    of its side were censored, it gets the horizon at which it would have been censored too.
    Otherwise the outcome of a run would decide its horizon, and that biases a test.
    """
    cutoffs: dict[int | None, list[int]] = defaultdict(list)
    for length, budget, censored in zip(lengths, budgets, is_censored, strict=True):
        if censored:
            cutoffs[budget].append(length)
    for group in cutoffs.values():
        group.sort()
    last_cutoff = max((group[-1] for group in cutoffs.values()), default=-1)

    def impute_horizon(length: int, budget: int | None) -> float:
        group = cutoffs.get(budget, [])
        if (first := bisect_left(group, length)) < len(group):
            return group[(first + len(group) - 1) // 2]
        return max(budget, length) if budget and length <= last_cutoff else math.inf

    runs = zip(lengths, budgets, is_censored, strict=True)
    return np.array([n if censored else impute_horizon(n, b) for n, b, censored in runs], float)
