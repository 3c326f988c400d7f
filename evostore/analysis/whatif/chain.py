"""The Markov chain over fitness levels that the logged mutations imply.

At level i, k flips gain with the chance ease[i] * shape[block of i, k]. A level alone has too few
gains to tell the shape, and a time is one over a chance, which turns noise into bias.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from evostore.analysis.whatif.tally import Tally
from evostore.jit import Array, kernel

FEWEST_BLOCKS, GAINS_PER_BLOCK = 10, 500
THIN, MISFIT = 3, 0.001  # expected gains; a p-value
ROUNDS = 6  # of fitting ease and shape in turn


class Flips(NamedTuple):
    """Each level's row of `chances`: of 0, 1, ... flips, and last of more than the log holds."""

    chances: Array
    row: Array
    mean: Array  # the flips of each row, on average


class Fit(NamedTuple):
    ease: Array
    shape: Array
    exposure: Array  # the gains that each entry of `shape` would have had, were it 1
    weight: Array  # of each move: the share of its level's tries with those flips that made it


class Moves(NamedTuple):
    """The distinct gains, in order of level."""

    level: Array
    flips: Array
    arrival: Array


class Chain:
    """`fits` has the fit to all runs, then one without each group of them."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.width = width = int(tally.flips.max()) + 2
        group, left, ends = tally.group[tally.run], tally.left, tally.levels + 1
        cells, cell = np.unique(tally.level[tally.stay] * width + tally.flips, return_inverse=True)
        keys = (tally.level * width + tally.exit) * ends + tally.arrival
        moves, move = np.unique(keys[left], return_inverse=True)
        self.moves = Moves(moves // ends // width, moves // ends % width, moves % ends)
        self._level, self._flips = np.divmod(cells, width)
        self._cell = np.searchsorted(cells, moves // ends)
        self.tried = tally.leaving_out(group[tally.stay], cell, len(cells), tally.tried)
        self.made = tally.leaving_out(group[left], move, len(moves), np.ones(len(move)))
        self._pool(alone=np.zeros(tally.levels, bool))
        self._pool(alone=self._misfits())
        self.fits = [self._fit(*counts) for counts in zip(self.tried, self.made, strict=True)]

        # Runs that begin with a best of several strings lend their mutations, but not their start.
        points = np.zeros(len(tally.names), np.int64)
        np.maximum.at(points, tally.algorithm, tally.initial)
        plain = points[tally.algorithm] == points.min()
        self._starts = tally.leaving_out(tally.group, tally.start, ends, plain)
        self._initial = tally.initial[plain].mean()

    def by_block(self, values: Array, of_moves: bool = False) -> Array:
        """Adds up a value of each cell, or of each move, by block and flips."""
        places = self._place[self._cell] if of_moves else self._place
        sums = np.bincount(places, values, (self.block[-1] + 1) * self.width)
        return sums.reshape(-1, self.width)

    def remaining(self, flips: Flips, fit: Fit) -> Array:
        """The expected evaluations from each level to the target."""
        return _remaining(flips, fit, self.block, self.moves)

    def runtime(self, remaining: Array, fit: int = 0) -> float:
        starts = self._starts[fit]
        used = starts > 0
        return float(self._initial + starts[used] @ remaining[used] / (starts.sum() or np.nan))

    def _pool(self, alone: Array) -> None:
        self.block = _blocks(self.tally, alone)
        self._place = self.block[self._level] * self.width + self._flips

    def _misfits(self) -> Array:
        """The levels that are left by other numbers of flips than their block, as at a gap."""
        fit, levels = self._fit(self.tried[0], self.made[0]), self.tally.levels
        due = self.tried[0] * fit.ease[self._level] * fit.shape.flat[self._place]
        found = np.bincount(self._cell, self.made[0], len(due))
        # Pearson's test, with each level's thin cells as one.
        cell = np.where(due < THIN, self._level, levels + np.arange(len(due)))
        level = np.concatenate([np.arange(levels), self._level])
        due, found = (np.bincount(cell, x, len(level)) for x in (due, found))
        misfit = np.bincount(level, (found - due) ** 2 / np.maximum(due, 1))
        freedom = np.maximum(np.bincount(level, due > 0) - 1, 1)
        return special.chdtrc(freedom, misfit) < MISFIT  # type: ignore[no-any-return]

    def _fit(self, tried: Array, made: Array) -> Fit:
        levels = self.tally.levels
        gains, pooled = np.bincount(self.moves.level, made, levels), self.by_block(made, True)
        shape = np.ones_like(pooled)
        for _ in range(ROUNDS):
            ease = ratio(gains, np.bincount(self._level, tried * shape.flat[self._place], levels))
            exposure = self.by_block(tried * ease[self._level])
            shape = ratio(pooled, exposure)
        return Fit(ease, shape, exposure, ratio(made, tried[self._cell]))


def ratio(a: Array, b: Array) -> Array:
    """0 where `b` is."""
    return np.divide(a, b, out=np.zeros(np.shape(a)), where=b > 0)


def hopeful(fit: Fit) -> Fit:
    """As if flips that were tried too seldom to show a gain did as well as their neighbours."""
    both = []
    for order in slice(1, None), slice(None, 0, -1):
        shape = fit.shape.copy()
        filled, exposure = shape[:, order], fit.exposure[:, order]
        for k in range(1, filled.shape[1]):
            # Two neighbours, since odd and even numbers of flips often differ.
            near = filled[:, max(0, k - 2) : k].mean(axis=1)
            filled[:, k] += near * np.exp(-near * exposure[:, k]) * (filled[:, k] == 0)
        both.append(shape)
    return fit._replace(shape=np.maximum(*both))


def _blocks(tally: Tally, alone: Array) -> Array:
    """Neighbouring levels share a block, up to about the same share of gains and of time."""
    gains, spent = tally.by_level(tally.left), tally.by_level(tally.spent)
    size = (gains / gains.sum() + spent / spent.sum()) / 2
    size = np.where(alone, np.inf, size * max(FEWEST_BLOCKS, gains.sum() / GAINS_PER_BLOCK))
    block, filled = np.zeros(tally.levels, np.int64), size[-1]
    for i in range(tally.levels - 2, -1, -1):
        apart = filled + size[i] / 2 > 1
        block[i], filled = block[i + 1] - apart, size[i] if apart else filled + size[i]
    return block - block[0]  # type: ignore[no-any-return]


@kernel
def _remaining(flips: Flips, fit: Fit, block: Array, moves: Moves) -> Array:
    times, m = np.zeros(len(block) + 1), len(moves.level) - 1
    for i in range(len(block) - 1, -1, -1):
        chances, leaves = flips.chances[flips.row[i]], 0.0
        for k in range(len(chances)):
            leaves += chances[k] * fit.shape[block[i], k]
        total = later = 0.0
        while m >= 0 and moves.level[m] == i:
            if fit.weight[m] > 0:
                # Never 0: where no logged gain could happen, they still say where a gain leads.
                weight = fit.weight[m] * (chances[moves.flips[m]] + 1e-200)
                total, later = total + weight, later + weight * times[moves.arrival[m]]
            m -= 1
        times[i] = 1 / (fit.ease[i] * leaves) + later / total if total else np.inf
    return times
