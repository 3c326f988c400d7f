"""Judges each pair of runs at the last evaluation at which both are known.

A run that hit the target by then beats one that did not. Hits rank by their time, and misses by
their best fitness. So a run that was cut off is never dropped, and never taken for a slow hit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evostore.analysis.statistics.censoring import find_horizons
from evostore.analysis.statistics.facets import Run
from evostore.analysis.statistics.rank_sum import Duels, count_duels
from evostore.jit import Array

MAX_HORIZONS = 64  # More are rounded down to so many, which bounds the time for a pair of sides.


class Course(NamedTuple):
    """One run. Its scores are its improvements, with higher better."""

    run: Run
    times: Array
    scores: Array
    delays: Array  # by how much each time may be too late: the unlogged evaluations before it

    def compute_score(self, fitness: float) -> float:
        return fitness if self.run["maximize"] else -fitness

    def find_hitting_time(self, target: float | None) -> float:
        if target is None:
            return math.inf
        if target == self.run["target"]:  # which the producer judged exactly
            return float(self.run["hit_at"] or math.inf)
        place = np.searchsorted(self.scores, self.compute_score(target))
        return float(self.times[place]) if place < len(self.times) else math.inf

    def find_best_scores(self, horizons: Array) -> Array:
        counts = np.searchsorted(self.times, horizons, "right")
        return np.concatenate([[-math.inf], self.scores])[counts]

    def round_scores(self, decimals: int) -> "Course":
        with np.errstate(over="ignore"):  # A value that large has no decimals.
            rounded = self.scores.round(decimals)
        return self._replace(scores=np.where(np.isfinite(rounded), rounded, self.scores))

    def remove_delays(self) -> "Course":
        """This run, had each improvement come as early as its log allows."""
        if not self.delays.any():
            return self
        return Course(
            self.run | {"target": None}, self.times - self.delays, self.scores, self.delays
        )


def find_duel_horizons(
    courses: list[Course], hits: Array, split: int, censoring: Sequence[str], budget: int | None
) -> Array:
    """`split` is the size of the first side. `censoring` lists the reasons that censor a miss."""
    lengths, budgets = ([c.run[key] for c in courses] for key in ("evaluations", "budget"))
    censored = [
        hit == math.inf and c.run["censoring"] in censoring
        for c, hit in zip(courses, hits.tolist(), strict=True)
    ]
    sides = [
        find_horizons(lengths[side], budgets[side], censored[side])
        for side in (slice(split), slice(split, None))
    ]
    last = min(budget or math.inf, *(side.max() for side in sides))
    horizons = np.minimum(np.concatenate(sides), last)
    if len(grid := np.unique(horizons)) > MAX_HORIZONS:
        grid = grid[np.linspace(0, len(grid) - 1, MAX_HORIZONS).astype(int)]
    return np.asarray(grid[np.searchsorted(grid, horizons, "right") - 1])


def judge_pairs(
    courses: list[Course], hits: Array, horizons: Array, split: int, by_fitness: bool
) -> Duels:
    grid = np.unique(horizons)
    scores = np.zeros((len(courses), len(grid)))
    # Instances may differ by an offset, and then a miss is measured from the optimum.
    optima = {course.run["optimum"] for course in courses}
    for i in np.flatnonzero(hits >= grid[0]) if by_fitness else ():
        origin = courses[i].run["optimum"] if len(optima) > 1 and None not in optima else 0
        scores[i] = courses[i].find_best_scores(grid) - courses[i].compute_score(origin)

    counts, is_first = np.zeros(2, np.int64), np.arange(len(courses)) < split
    for horizon, bests in zip(grid, scores.T, strict=True):
        times = np.where(hits <= horizon, hits, math.inf)
        score_ranks = np.unique(np.where(times < math.inf, 0, bests), return_inverse=True)[1]
        ranks = np.unique(-times, return_inverse=True)[1] * len(courses) + score_ranks
        # The pairs that are known up to this horizon, less those that are known beyond it.
        for sign, is_known in (1, horizons >= horizon), (-1, horizons > horizon):
            counts += sign * count_duels(ranks[is_known & is_first], ranks[is_known & ~is_first])
    sizes, (win_count, tie_count) = (split, len(courses) - split), counts.tolist()
    return Duels(
        sizes, win_count, tie_count, None if grid[1:].size else (ranks[:split], ranks[split:])
    )
