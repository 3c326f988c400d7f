"""User-defined functions of the frozen store. An edit changes their hashes and the runs' keys."""

from enum import IntEnum

import evostore


def trap(x, k=4):
    ones = x.reshape(-1, k).sum(axis=1)
    return sum(k if count == k else k - 1 - count for count in ones)


def count_variables(phenotype):
    return abs(phenotype.count("x") - 5)


class Reason(IntEnum):
    GAIN = 0
    STALL = 1


def grow_rate(seen, params, state, rng, growth=1.05):
    if seen.trend > 0:
        params.mutation_rate = 1 / seen.n
        return Reason.GAIN
    params.mutation_rate = min(params.mutation_rate * growth, 0.25)
    return Reason.STALL


@evostore.controller(reasons=Reason, sets=("offspring",))
def draw_offspring(seen, params, state, rng):
    params.offspring = rng.integers(2, 6)
    return Reason.GAIN if seen.trend > 0 else Reason.STALL
