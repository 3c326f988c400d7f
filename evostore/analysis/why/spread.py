"""How varied a run's genomes were at a few moments, which often says why it stalled."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evostore.analysis.diversity import diversity
from evostore.analysis.points import points
from evostore.analysis.why.words import Row, count
from evostore.jit import Array
from evostore.replay import moments
from evostore.replay.frames import Frames, get_sequence_runs
from evostore.replay.pedigree import Pedigree
from evostore.store.session import Session

WINDOW, TRIED = 30, 200
MEASURES = {
    "mean_edit_distance": "mean edit distance",
    "mean_hamming": "mean Hamming distance",
    "rms_distance": "RMS distance",
    "unique_fraction": "share of distinct genomes",
}
LATEST = """
    SELECT individual FROM evaluations
    WHERE population = ? AND evaluation BETWEEN ? AND ? AND individual IS NOT NULL
    ORDER BY evaluation DESC LIMIT ?"""


class Spread:
    """Of one population of the session's run."""

    def __init__(self, session: Session, born: Pedigree, population: int) -> None:
        self._session, self._born, self._population = session, born, population
        self._is_sequence = bool(get_sequence_runs(session)) and born.holds_sequences(population)

    def during(self, stall: Row) -> Row:
        """When it began, and just before it ended. A lone parent has only its latest offspring."""
        first, last = stall["first_generation"], stall["last_generation"]
        groups = []
        if first is not None and self._session.rows("FROM selections LIMIT 1"):
            last = max(first, last - (stall["next_fitness"] is not None))
            groups = [self._members(first), self._members(last)]
        window = WINDOW if min(map(len, groups), default=0) < 2 else None
        if window:
            times = stall["first_evaluation"] - 1, stall["last_evaluation"]
            groups = [self._latest(0, time, WINDOW) for time in times]
        if not len(groups[1]):
            return {}
        found = self._measure(groups)
        for measure in MEASURES:
            if found[measure][1] is not None:
                ends = zip(("first_diversity", "last_diversity"), found[measure], strict=True)
                return {"measure": measure, "window": window, **dict(ends)}
        return {}

    def repeats(self, stall: Row) -> Iterator[str]:
        """Speaks up if most of its evaluations went to genomes that it had just seen."""
        tried = self._latest(stall["first_evaluation"], stall["last_evaluation"], TRIED)
        if len(tried) >= WINDOW and (share := self._measure([tried])["unique_fraction"][0]) < 0.5:
            distinct = count(round(share * len(tried)), "distinct genome")
            yield f"Its last {len(tried)} evaluations tried only {distinct}."

    def measure_population(self, generation: int, measure: str) -> float | None:
        members = self._members(generation)
        return self._measure([members])[measure].item() if len(members) > 1 else None

    def _members(self, generation: int) -> Array:
        ids, copies, _ = moments.members(self._session, generation, self._population)[1]
        return np.repeat(ids.to_numpy(), copies.to_numpy())

    def _latest(self, first: int, last: int, most: int) -> Array:
        found = self._session.frame(LATEST, [self._population, first, last, most])
        return found["individual"].to_numpy()

    def _measure(self, groups: Sequence[Array]) -> pl.DataFrame:
        distinct, members = np.unique(np.concatenate(groups), return_inverse=True)
        bounds = np.cumsum([0, *map(len, groups)])
        timeline = pl.DataFrame({"moment": range(len(groups))})
        genomes, fitness = self._born.genomes(distinct), np.zeros(len(members))
        frames = Frames(
            timeline, genomes, members, fitness, bounds[:-1], bounds[1:], self._is_sequence
        )
        return diversity(frames, points(frames))
