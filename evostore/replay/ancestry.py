"""Walks a family tree. A parent's id is below its child's, so one sweep replaces recursion."""

import numpy as np

from evostore.events.rows import NONE
from evostore.jit import Array, kernel
from evostore.replay.targets import find_targets
from evostore.store.session import Session

UNRELATED = -1
PARENTS = """(
    SELECT individual, parent, 0 AS place FROM mutations
    UNION ALL SELECT individual, unnest(parents), generate_subscripts(parents, 1) FROM crossovers
)"""


class Ancestry:
    """The parents of individual i are `parents[starts[i]:starts[i + 1]]`, in their order."""

    def __init__(self, session: Session, size: int) -> None:
        """Of the first `size` individuals of the one run that the session sees."""
        links = session.frame(f"FROM {PARENTS} WHERE individual < ?", [size])
        children, parents, _ = (x.to_numpy() for x in links.sort("individual", "place"))
        starts = np.concatenate([[0], np.bincount(children, minlength=size).cumsum()])
        self._links = starts, np.array(parents, np.int32)
        self._size = size

    def above(self, ids: Array) -> Array:
        """For everyone, the fewest births from them down to one of `ids`, or UNRELATED."""
        return _up(*self._links, self._zero_at(ids))

    def below(self, ids: Array) -> Array:
        """For everyone, the fewest births from one of `ids` down to them, or UNRELATED."""
        return _down(*self._links, self._zero_at(ids))

    def line(self, last: int, ids: Array, scores: Array, evaluated_ids: Array) -> Array:
        """From a founder to `last`, whose ancestors `ids` are, through each child's best parent.

        Higher scores are better. An individual whose score is NaN takes that of its best parent.
        A DE trial's line goes through its target, which `evaluated_ids` help to recognise.
        """
        everyone = np.full(self._size, np.nan)
        everyone[ids] = scores
        starts, parents = self._links
        padded, is_evaluated = np.append(parents, 0), np.zeros(self._size, np.bool_)
        is_evaluated[evaluated_ids] = True
        ends = padded[starts[:-1]], padded[starts[1:] - 1]
        targets = find_targets(*ends, np.diff(starts), is_evaluated)
        return _line(starts, parents, everyone, targets, last)

    def common(self, ids: Array) -> int | None:
        """The last born of those from whom all `ids` descend. Each counts as its own ancestor."""
        ids = np.unique(ids).astype(np.int64)
        oldest, reach = int(ids[0]), len(ids)
        while True:  # It looks ever further back, so a near answer comes soon.
            first = max(0, oldest - reach)
            if (found := self._common_since(first, ids)) is not None or first == 0:
                return found
            reach *= 2

    def _common_since(self, first: int, ids: Array) -> int | None:
        """A sweep checks all candidates against 64 of `ids`. Those that refute one go first."""
        candidates, unchecked = np.ones(ids[0] + 1 - first, np.bool_), ids
        while _keep_shared(*self._links, np.sort(unchecked[:64]), first, candidates):
            youngest, unchecked = first + int(np.flatnonzero(candidates)[-1]), unchecked[64:]
            descends = self.below(np.array([youngest]))[unchecked] != UNRELATED
            if descends.all():
                return youngest
            unchecked = unchecked[np.argsort(descends, kind="stable")]
        return None

    def _zero_at(self, ids: Array) -> Array:
        depths = np.full(self._size, UNRELATED, np.int32)
        depths[ids] = 0
        return depths


@kernel
def _up(starts: Array, parents: Array, depths: Array) -> Array:
    for child in range(len(depths) - 1, -1, -1):
        if depths[child] != UNRELATED:
            for parent in parents[starts[child] : starts[child + 1]]:
                if depths[parent] == UNRELATED or depths[parent] > depths[child]:
                    depths[parent] = depths[child] + 1
    return depths


@kernel
def _down(starts: Array, parents: Array, depths: Array) -> Array:
    for child in range(len(depths)):
        for parent in parents[starts[child] : starts[child + 1]]:
            if depths[parent] != UNRELATED and not 0 <= depths[child] <= depths[parent]:
                depths[child] = depths[parent] + 1
    return depths


@kernel
def _line(starts: Array, parents: Array, scores: Array, targets: Array, last: int) -> Array:
    chosen = np.full(last + 1, UNRELATED, np.int32)
    for child in range(last + 1):
        for parent in parents[starts[child] : starts[child + 1]]:
            if chosen[child] == UNRELATED or scores[parent] > scores[chosen[child]]:
                chosen[child] = parent
        if targets[child] != NONE:
            chosen[child] = targets[child]
        if np.isnan(scores[child]):
            scores[child] = -np.inf if chosen[child] == UNRELATED else scores[chosen[child]]
    on_line = np.zeros(last + 1, np.bool_)
    while last != UNRELATED:
        on_line[last] = True
        last = chosen[last]
    return np.flatnonzero(on_line)


@kernel
def _keep_shared(starts: Array, parents: Array, ids: Array, first: int, shared: Array) -> bool:
    """Clears `shared[i]` unless all `ids`, up to 64, descend from `first + i`. Is any left?"""
    heirs, everyone = np.zeros(ids[-1] + 1 - first, np.int64), 0  # a bit for each of `ids`
    for bit in range(len(ids)):
        heirs[ids[bit] - first] = 1 << bit
        everyone |= 1 << bit
    for child in range(ids[-1], first, -1):
        if heirs[child - first]:
            for parent in parents[starts[child] : starts[child + 1]]:
                if parent >= first:
                    heirs[parent - first] |= heirs[child - first]
    shared &= heirs[: len(shared)] == everyone
    return bool(shared.any())
