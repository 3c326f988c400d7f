"""Tests that random draws fit their chances, at a level that holds for the audit as a whole.

For draws in [0, 1] whose means are known beforehand, exp(s * sum) over its binomial moment
generating function has a mean of at most 1. That holds however each mean depends on earlier draws,
and wherever the run stops. So by Ville's inequality it reaches 1/p with a chance of at most p.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from evostore.audit.findings import Audit, Fault
from evostore.events.identity import Identity, canonical

FALSE_ALARM = 1e-6  # the chance that any test fails in a sound store
MOST_TALLIES = 256  # of one run
SLOPES = np.outer([-1, 1], 2.0 ** np.arange(-16, 4, 0.5)).ravel()


class Tally(NamedTuple):
    check: str
    what: str
    draws: float
    expected: float
    found: float

    @property
    def surprise(self) -> float:
        """-log of a bound on the p-value."""
        mean = self.expected / self.draws
        logs = SLOPES * self.found - self.draws * np.log1p(mean * np.expm1(SLOPES))
        return float(logs.max()) - math.log(len(SLOPES))

    def report(self, audit: Audit, run_id: int, scope: str = "") -> None:
        if not audit.failed(self.check, run_id):
            odds = int(min(self.surprise / math.log(10), 300))
            numbers = f"{self.found:,.0f}, where {self.expected:,.1f} is expected (p < 1e-{odds})"
            audit.note(self.check, run_id, Fault(f"{self.what}{scope}: {numbers}"))


class Trial:
    """Judges each run, and then all seeds of a configuration, which shows a smaller bias."""

    def __init__(self, runs: int) -> None:
        self._limit = math.log(2 * max(runs, 1) * MOST_TALLIES / FALSE_ALARM)
        self._pools: dict[str, dict[int | None, tuple[int, list[Tally]]]] = defaultdict(dict)

    def judge(self, audit: Audit, run_id: int, identity: Identity, tallies: list[Tally]) -> None:
        tallies = [tally for tally in tallies if tally.draws]
        if unlikely := [tally for tally in tallies if tally.surprise > self._limit]:
            for tally in sorted(unlikely, key=lambda tally: -tally.surprise):
                tally.report(audit, run_id)
            return
        # Runs with one seed share their draws, so only one of them may count.
        pool = canonical([identity.algorithm, identity.problem, identity.n, identity.instance])
        self._pools[pool].setdefault(identity.seed, (run_id, tallies))

    def conclude(self, audit: Audit) -> None:
        for pool in self._pools.values():
            sums: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(3))
            for _, tallies in pool.values():
                for tally in tallies:
                    sums[tally[:2]] += tally[2:]
            for names, numbers in sums.items():
                if (tally := Tally(*names, *numbers)).surprise > self._limit:
                    for run_id, _ in pool.values():
                        tally.report(audit, run_id, f", over {len(pool)} seeds")
