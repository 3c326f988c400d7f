"""The settings on which `whatif` is checked against real runs, and a plain (1+1) EA to make those.

The method's constants were chosen on DEVELOPMENT alone. HELD_OUT has other sizes, rates and seeds,
and nine more problems. Whoever tunes the method on it must draw up a new one.
"""

from typing import NamedTuple

import numba
import numpy as np


@numba.njit
def onemax(x):
    return x.sum()


@numba.njit
def leadingones(x):
    i = 0
    while i < len(x) and x[i]:
        i += 1
    return i


@numba.njit
def jump2(x):
    return len(x) - x.sum() if len(x) - 2 < x.sum() < len(x) else 2 + x.sum()


@numba.njit
def jump3(x):
    return len(x) - x.sum() if len(x) - 3 < x.sum() < len(x) else 3 + x.sum()


@numba.njit
def binval(x):
    return sum([x[i] * 2.0**i for i in range(len(x))])


@numba.njit
def linear(x):
    return sum([x[i] * (i + 1) for i in range(len(x))])


@numba.njit
def needle(x):
    return 1 + 3 * x.min()


@numba.njit
def royal_road(x):
    return sum([x[i] & x[i + 1] & x[i + 2] for i in range(0, len(x), 3)])


@numba.njit
def twomax(x):
    return max(x.sum(), len(x) - x.sum())


@numba.njit
def halved(x):
    """OneMax with plateaus of two levels."""
    return x.sum() // 2


@numba.njit
def dummies(x):
    """Only the first half of the bits count."""
    return x[: len(x) // 2].sum()


@numba.njit
def ising_ring(x):
    return sum([x[i] == x[i - 1] for i in range(len(x))])


@numba.njit
def leading_pairs(x):
    return leadingones(x) // 2


@numba.njit
def two_weights(x):
    return x.sum() + x[: len(x) // 2].sum()


@numba.njit
def rugged(x):
    """OneMax in which every other step leads down."""
    wrong = len(x) - x.sum()
    return len(x) - (wrong if wrong == 0 else wrong + 1 if wrong % 2 else wrong - 1)


@numba.njit
def prefix_and_ones(x):
    """LeadingOnes on one half, plus OneMax on the other."""
    return leadingones(x[: len(x) // 2]) + x[len(x) // 2 :].sum()


BUILT_IN = {
    onemax: {"name": "onemax"},
    leadingones: {"name": "leadingones"},
    jump2: {"name": "jump", "gap": 2},
    jump3: {"name": "jump", "gap": 3},
    binval: {"name": "binval"},
    linear: {"name": "linear"},
    needle: {"name": "sharp-peak"},
}


class Plan(NamedTuple):
    seed: int
    problems: dict  # for each, how many settings, and its sizes
    logs: list  # of controllers
    c: list
    beta: list


def static(*c):
    return {"name": "static", "c": list(c)}


DEVELOPMENT = Plan(
    seed=1,
    problems={
        onemax: (12, [30, 100]),
        leadingones: (10, [20, 50]),
        jump2: (14, [12, 20]),
        binval: (4, [8, 20]),
        royal_road: (4, [12]),
        twomax: (6, [40]),
        halved: (6, [20]),
    },
    logs=[[static(1)], [static(2)], ["heavy-tailed"], [static(1), "success-rule"]],
    c=[0.5, 1.59, 2, 3, 5],
    beta=[1.5],
)
HELD_OUT = Plan(
    seed=2,
    problems={
        onemax: (36, [24, 64, 150, 250]),
        leadingones: (32, [16, 36, 64, 80]),
        jump2: (14, [10, 16, 26]),
        jump3: (7, [8, 11]),
        binval: (8, [6, 16, 48]),
        linear: (4, [10, 40]),
        needle: (4, [6, 9]),
        royal_road: (4, [9, 18]),
        twomax: (6, [28, 70]),
        halved: (4, [14, 30]),
        dummies: (6, [50, 90]),
        ising_ring: (4, [12, 20]),
        leading_pairs: (4, [12, 24]),
        two_weights: (4, [20, 60]),
        rugged: (6, [12, 20]),
        prefix_and_ones: (6, [24, 48]),
    },
    logs=[
        [static(0.8)],
        [static(1.3)],
        [static(2.4)],
        [static(0.6, 2.2)],
        [{"name": "heavy-tailed", "beta": 2}],
        [{"name": "success-rule", "factor": 1.05}, static(1.1)],
        ["log-normal", static(1.2)],
        ["fitness-dependent", static(0.9)],
        [{"name": "cerf", "reopen": True}, static(1.5)],
    ],
    c=[0.3, 0.5, 0.7, 1, 1.4, 1.8, 2.5, 3, 4, 7],
    beta=[1.3, 2.5],
)


class Setting(NamedTuple):
    fitness: object
    n: int
    controllers: list
    seeds: range
    question: dict  # the keywords of `runs.whatif`

    @property
    def optimum(self):
        return float(self.fitness(np.ones(self.n, np.int64)))

    @property
    def spec(self):
        own = {"name": self.fitness, "optimum": self.optimum}
        return {
            "engine": "one-plus-one",
            "problem": BUILT_IN.get(self.fitness, own) | {"n": self.n},
            "controller": self.controllers,
            "seeds": list(self.seeds),
            "budget": 30_000,
        }


def settings(plan):
    """Each has seeds of its own, so that no two answers share their luck."""
    rng, first = np.random.default_rng(plan.seed), plan.seed * 10**6

    def one_of(options):
        return options[rng.integers(len(options))]

    for fitness, (count, sizes) in plan.problems.items():
        for _ in range(count):
            n, low, high = one_of(sizes), *rng.choice([c for c in plan.c if c <= 4], 2).tolist()
            others = [
                {"beta": one_of(plan.beta)},
                {"mix": {low: 2, high + 1: 1}},
                {"schedule": {0: high / n, 0.8 * n: low / n}},
                {"best": True},
            ]
            question = one_of([{"c": one_of([c for c in plan.c if c < n / 2])}] * 6 + others)
            seeds = range(first, first := first + one_of([50, 100, 200]))
            yield Setting(fitness, n, one_of(plan.logs), seeds, question)


@numba.njit
def real_runs(fitness, n, optimum, starts, rates, odds, runs, rng):
    """From the fitness `starts[i]` on, a child has `rates[i, j]`, with cumulative `odds[j]`."""
    times, flipped = np.ones(runs), np.empty(n, np.int64)
    scales = -1 / np.log1p(-rates)  # of the gaps between flips
    for run in range(runs):
        x = rng.integers(0, 2, n)
        f = fitness(x)
        step = np.searchsorted(starts[1:], f, side="right")
        while f < optimum:
            scale, count = scales[step, np.searchsorted(odds, rng.random())], 0
            locus = int(scale * rng.standard_exponential())
            while locus < n:
                x[locus] ^= 1
                flipped[count], count = locus, count + 1
                locus += 1 + int(scale * rng.standard_exponential())
            times[run] += 1
            child = fitness(x) if count else f
            if child > f:
                f, step = child, np.searchsorted(starts[1:], child, side="right")
            elif child < f:
                for i in range(count):
                    x[flipped[i]] ^= 1
    return times
