"""The grids on which runs are lined up: of evaluations, of generations, or of fitness."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
import polars as pl

from evostore.analysis.behaviour.trace import LABELS, Column, last_of_each
from evostore.errors import QueryError, unknown
from evostore.store.objectives import require_one
from evostore.store.session import Session

AXES = {"evaluations": "evaluations", "generations": "generation", "fitness": "generation"}
MOST_POINTS = 10_000
Points = int | Iterable[float]

RUNS = """
    SELECT run_id, label AS algorithm, problem, n, maximize, evaluations, generations,
        _score(best_fitness, maximize) AS fitness,
        (best_fitness = optimum OR stop_reason = 'algorithm') IS TRUE AS is_complete,
        (NOT is_complete AND stop_reason = 'budget') IS TRUE AS is_cut_off
    FROM _catalog JOIN _labels USING (run_id) ORDER BY run_id"""
BESTS = """
    SELECT run_id, 0 AS population, generation, evaluation AS evaluations, fitness AS best_so_far
    FROM improvements ORDER BY run_id, evaluation"""


class Axis:
    """Each run has a grid, and a row of its curve falls in one cell of that.

    In time, cell k ends at point k. In fitness, it starts there, and a row falls where the run's
    best so far was: at the end of its generation, or if `early` at the start.
    """

    def __init__(self, session: Session, against: str, points: Points, early: bool) -> None:
        if not isinstance(against, str) or against not in AXES:
            raise QueryError(unknown("axis", against, AXES))
        self.against, self._early = against, early
        self.in_time = against != "fitness"
        if not self.in_time:
            require_one(session)
        self.bests = session.frame(BESTS)
        self._grids: dict[int, Column] = {}
        self._levels: dict[int, tuple[Column, Column]] = {}
        wanted, runs = _checked(points, self.in_time), session.frame(RUNS)
        # A generation is not the same to two algorithms, so each has a grid of its own.
        alike = runs.partition_by(LABELS if against == "generations" else LABELS[1:]) or [runs]
        lined_up = [self._line_up(own, wanted) for own in alike]
        self.runs, self.points = (pl.concat(frames) for frames in zip(*lined_up, strict=True))

    def _line_up(self, runs: pl.DataFrame, wanted: int | Column) -> tuple[pl.DataFrame, ...]:
        """The runs with the last cell that each `reached` and `entered`, and their `x` by cell."""
        sign = 1 if self.in_time or runs["maximize"].all() else -1
        if self.in_time:
            grid = self._times(int(np.max(runs[self.against].to_numpy(), initial=0)), wanted)
        else:
            bests = self.bests.join(runs, on="run_id", how="semi", maintain_order="left")
            grid = _levels(sign * bests["best_so_far"].to_numpy(), wanted, sign)
            for (run_id,), own in bests.partition_by("run_id", as_dict=True).items():
                cells = np.searchsorted(grid, sign * own["best_so_far"].to_numpy(), "right") - 1
                self._levels[run_id] = own["generation"].to_numpy(), np.append(-1, cells)
        self._grids |= dict.fromkeys(runs["run_id"], grid)
        ends = runs[self.against].cast(pl.Float64).fill_null(-np.inf).to_numpy()
        reached = np.searchsorted(grid, ends, "right") - 1
        entered = np.searchsorted(grid, ends) if self.in_time else reached
        cells = pl.DataFrame({"cell": np.arange(len(grid)), "x": sign * grid + 0})
        return (
            runs.select("run_id", *LABELS, "is_complete", "is_cut_off").with_columns(
                reached=reached, entered=entered, last=pl.lit(len(grid) - 1, pl.Int64)
            ),
            runs.select(LABELS).unique().join(cells, how="cross"),
        )

    def _times(self, longest: int, wanted: int | Column) -> Column:
        first = int(self.against == "evaluations")
        if not isinstance(wanted, int):
            return wanted.astype(np.int64)
        if longest - first < wanted:
            return np.arange(first, longest + 1)
        steps = np.geomspace(longest, 1, wanted) if first else np.linspace(longest, 0, wanted)
        return np.unique(steps.round().astype(np.int64))

    def cells(self, rows: pl.DataFrame) -> Column:
        """Each run's rows must be together. Those off the grid get a cell beyond its ends."""
        run_ids, moments = rows["run_id"].to_numpy(), rows[AXES[self.against]].to_numpy()
        cells, start = np.empty(len(rows), np.int64), 0
        for end in (np.flatnonzero(last_of_each(rows, "run_id")) + 1).tolist():
            run_id, own = int(run_ids[start]), moments[start:end]
            if self.in_time:
                cells[start:end] = np.searchsorted(self._grids[run_id], own)
            else:
                since, levels = self._levels.get(run_id, (own[:0], np.full(1, -1)))
                cells[start:end] = levels[np.searchsorted(since, own - self._early, "right")]
            start = end
        return cells


def _levels(scores: Column, wanted: int | Column, sign: int) -> Column:
    """Even steps through the levels that the runs passed, which suits any scale of fitness."""
    if not isinstance(wanted, int):
        return np.sort(sign * wanted)
    levels = np.unique(scores[np.isfinite(scores)])
    return levels[:: -(-len(levels) // wanted) or 1]


def _checked(points: Points, whole: bool) -> int | Column:
    if isinstance(points, Integral) and 1 <= int(points) <= MOST_POINTS:
        return int(points)
    if isinstance(points, Iterable):
        given = [x for x, _ in zip(points, range(MOST_POINTS + 1), strict=False)]
        if 1 <= len(given) <= MOST_POINTS and all(
            isinstance(x, Real) and (0 <= x < 2**62 and x % 1 == 0 if whole else np.isfinite(x))
            for x in given
        ):
            return np.unique(np.array(given, float))
    kind = "whole numbers from 0" if whole else "finite numbers"
    raise QueryError(f"points is a count from 1 to {MOST_POINTS:,}, or a list of as many {kind}.")
