"""What one problem's chain answers: runtimes with their intervals, the best rates, and regret."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from evostore.analysis.whatif.chain import Chain, Fit, Flips, hopeful, ratio
from evostore.analysis.whatif.checks import FEWEST_SEEDS
from evostore.analysis.whatif.rates import binomial, flips_of
from evostore.jit import Array

WIDEST = 0.15  # in logarithms: how far an interval may reach from its estimate
STEP = 1.03  # between the rates among which the best is sought
CAUTION = 0.9  # standard errors, by which a rate's drift is marked down
UNSEEN = 0.5  # the share of the estimated time that may go into flips which the log never tried


class Estimate(NamedTuple):
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


class Best(NamedTuple):
    rates: Array
    capped: Array  # A higher rate may be better, but the log has too few such mutations to tell.
    flips: Flips


class Model:
    def __init__(self, chain: Chain, n: int, sign: int) -> None:
        self.chain, self.tally, self.n = chain, chain.tally, n
        self.fitness = sign * self.tally.scores + 0.0  # of each level
        self._logged = np.bincount(self.tally.flips, self.tally.tried, chain.width)
        self._visits = self.tally.by_level()
        self._hopeful = hopeful(chain.fits[0])

    def flips(self, rates: Array, shares: Array | None = None) -> Flips:
        return flips_of(rates, shares, self.n, self.chain.width, self.tally.levels)

    def estimate(self, flips: Flips) -> Estimate:
        """The interval is the jackknife's, and reaches lower by what unseen gains might save."""
        chain = self.chain
        times = [chain.runtime(times, i) for i, times in enumerate(self._remaining(flips))]
        up = down = math.inf
        spent = self._spent(flips, chain.fits[0])
        unseen = (flips.chances @ (self._logged == 0))[flips.row]
        if np.isfinite(times).all() and np.average(unseen, weights=spent) <= UNSEEN:
            least = chain.runtime(chain.remaining(flips, self._hopeful))
            up = _margin(np.log(times))
            down = math.hypot(up, math.log(times[0] / least))
        if down <= WIDEST:
            return Estimate(times[0], times[0] * math.exp(-down), times[0] * math.exp(up))
        worst = np.argmax(spent)
        seeds = self.tally.seeds * (down / (0.8 * WIDEST)) ** 2
        more = f", or go to about {float(f'{seeds:.2g}'):,.0f} seeds" * (down < 2 * WIDEST)
        return Estimate(
            reason="The log has too few of the mutations that matter for an estimate within "
            f"{WIDEST:.0%}. Add runs with c near {flips.mean[flips.row[worst]]:.3g}, above all "
            f"at fitness {self.fitness[worst]:.10g}{more}."
        )

    def _spent(self, flips: Flips, fit: Fit) -> Array:
        """Roughly the time at each level, were it visited as often as in the log."""
        leaves = np.einsum("ik,ik->i", flips.chances[flips.row], fit.shape[self.chain.block])
        return self._visits / np.maximum(fit.ease * leaves, 1e-200)  # type: ignore[no-any-return]

    @cached_property
    def best(self) -> Best:
        """Policy iteration: each block takes the rate that most surely cuts the remaining time."""
        chain, fit, moves = self.chain, self.chain.fits[0], self.chain.moves
        rates = STEP ** -np.arange(math.log(10 * self.n, STEP))[::-1]
        chances = binomial(rates, self.n, chain.width)
        flips = self.flips(np.full(self.tally.levels, 1 / max(self.n, 2)))
        for _ in range(3):
            times = chain.remaining(flips, fit)
            # In units of the level's own wait, so that the levels of a block count alike.
            saved = (times[moves.level] - times[moves.arrival]) * fit.ease[moves.level]
            sums, squares = (chain.by_block(chain.made[0] * x, True) for x in (saved, saved**2))
            drift = ratio(sums, fit.exposure) @ chances.T
            error = np.sqrt(ratio(squares, fit.exposure**2) @ chances.T**2)
            # Where the log shows nothing, the drift and its error are both 0.
            chosen = np.argmax(drift - CAUTION * np.minimum(error, drift), axis=1)
            flips = Flips(chances, chosen[chain.block], rates * self.n)
        usual = sums.sum(axis=1) / (fit.shape * fit.exposure).sum(axis=1)
        unseen = usual[:, None] * (self._hopeful.shape - fit.shape) @ chances.T
        capped = rates[np.argmax(drift + unseen, axis=1)] > 1.5 * rates[chosen]
        return Best(rates[flips.row], capped[chain.block], flips)

    @cached_property
    def least_remaining(self) -> Array:
        """From each level with the best rates: a row for each fit."""
        return self._remaining(self.best.flips)

    @cached_property
    def regret_of_stays(self) -> Array:
        """Its evaluations, less those by which it brought the best rates' finish nearer."""
        tally, times = self.tally, self.least_remaining[0]
        return tally.spent - (times[tally.level] - times[tally.arrival])  # type: ignore[no-any-return]

    def regret(self, algorithm: int) -> Estimate:
        """The mean over its runs of the sum over their stays."""
        tally, own = self.tally, self.tally.algorithm == algorithm
        starts = tally.leaving_out(tally.group, tally.start, tally.levels + 1, own)
        spent = tally.leaving_out(tally.group[tally.run], 0, 1, tally.spent * own[tally.run])[:, 0]
        needed = (starts * np.where(starts > 0, self.least_remaining, 0)).sum(axis=1)
        regrets = ratio(spent - needed, starts.sum(axis=1))
        if np.count_nonzero(np.bincount(tally.group[own])) < FEWEST_SEEDS:
            return Estimate(regrets[0], reason=f"An interval needs {FEWEST_SEEDS} seeds.")
        margin = _margin(regrets)
        return Estimate(regrets[0], regrets[0] - margin, regrets[0] + margin)

    def _remaining(self, flips: Flips) -> Array:
        return np.array([self.chain.remaining(flips, fit) for fit in self.chain.fits])


def _margin(values: Array) -> float:
    """Half of the 95% interval of the first value. Each other one lacks a group of the runs."""
    freedom = len(values) - 2
    return float(special.stdtrit(freedom, 0.975) * math.sqrt(freedom * values[1:].var()))
