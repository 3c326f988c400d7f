"""The climbs on one problem, as flat arrays."""

from collections.abc import Hashable, Sequence

import numpy as np

from evostore.analysis.whatif.climbs import Climb
from evostore.jit import Array

GROUPS = 40
CUT_OFF = -1


class Tally:
    """Levels count from the worst. The one after the last stands for the target."""

    def __init__(
        self, climbs: Sequence[Climb], algorithms: Sequence[str], seeds: Sequence[Hashable]
    ) -> None:
        # For each run. Runs with one seed share their random numbers, so they stay in one group.
        self.names, self.algorithm = np.unique(np.array(algorithms, object), return_inverse=True)
        places = {seed: i for i, seed in enumerate(dict.fromkeys(seeds))}
        self.seeds, self.groups = len(places), min(len(places), GROUPS)
        self.group = np.array([places[seed] % GROUPS for seed in seeds])
        self.initial = np.array([climb.initial for climb in climbs])
        self.hit = np.array([climb.hit for climb in climbs])
        lengths = np.array([len(climb.scores) for climb in climbs])
        firsts = np.cumsum(lengths) - lengths

        # For each stay.
        scores = np.concatenate([climb.scores for climb in climbs])
        self.scores, self.level = np.unique(scores, return_inverse=True)
        self.levels = len(self.scores)
        self.run = np.repeat(np.arange(len(climbs)), lengths)
        last = np.diff(self.run, append=-1) != 0
        ending = np.where(self.hit, self.levels, CUT_OFF)[self.run]
        self.arrival = np.where(last, ending, np.roll(self.level, -1))
        self.left = self.arrival != CUT_OFF
        exits = np.zeros((2, len(scores)), np.int64)
        exits[:, self.left] = np.hstack([climb.exits for climb in climbs])
        self.exit, self.locus = exits
        self.start = np.where(lengths > 0, np.append(self.level, 0)[firsts], self.levels)

        # For each number of flips that a stay tried.
        self.stay, self.flips, self.tried = np.hstack([climb.tries for climb in climbs])
        self.stay += np.repeat(firsts, [climb.tries.shape[1] for climb in climbs])
        self.spent = np.bincount(self.stay, self.tried, len(scores))
        self.flipped = np.bincount(self.stay, self.tried * self.flips, len(scores))

    def by_level(self, values: Array | None = None) -> Array:
        """Adds up a value of each stay, or counts them."""
        return np.bincount(self.level, values, self.levels)

    def leaving_out(self, group: Array, item: Array | int, items: int, values: Array) -> Array:
        """The sum for each item: in the first row of all runs, then without each group."""
        sums = np.bincount(group * items + item, values, self.groups * items)
        sums = sums.reshape(self.groups, items)
        return sums.sum(axis=0) - np.vstack([np.zeros(items), sums])  # type: ignore[no-any-return]
