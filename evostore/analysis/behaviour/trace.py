"""The steps of some runs as arrays, for measures that take one pass over them.

SQL finds a population by joining every selection with every score, which takes ten times as long.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evostore.analysis.cache import Curves
from evostore.progress import progress_bar
from evostore.store.batches import by_events, sizes
from evostore.store.database import Database
from evostore.store.objectives import require_one
from evostore.store.session import Session

BATCH_EVENTS = 4_000_000
LABELS = ["algorithm", "problem", "n", "maximize"]
SERIES = ["run_id", "population"]
TIMELINE = [*SERIES, "generation", "evaluations"]
INDIVIDUALS = "individual, parent, fitness"

Column = NDArray[Any]
Cells = Callable[[pl.DataFrame], Column]  # a number for each row of a timeline


class Trace:
    """Of generations in a row that fall in one of the `cells`, the timeline keeps the last."""

    def __init__(self, session: Session, cells: Cells | None, more: str = INDIVIDUALS) -> None:
        self.session = session
        self.steps = self.read(
            "SELECT run_id, _population(code) AS population, seq, generation, "
            f"evaluation AS evaluations, code, {more} FROM _all_steps"
        )
        ends = last_of_each(self.steps, *SERIES, "generation")
        self.generations = self.steps.select(TIMELINE).with_row_index("last_step").filter(ends)
        self.kept = np.ones(len(self.generations), bool)
        if cells:
            numbered = self.generations.with_columns(cell=cells(self.generations))
            self.kept = last_of_each(numbered, *SERIES, "cell")
        self.timeline = self.generations.filter(self.kept).select(TIMELINE)

    @cached_property
    def signs(self) -> Column:
        """By run_id: 1 if the run maximises, else -1."""
        require_one(self.session)
        runs = self.session.frame("SELECT run_id, maximize FROM _runs")
        signs = np.ones(np.max(runs["run_id"].to_numpy(), initial=0) + 1)
        signs[runs.filter(maximize=False)["run_id"].to_numpy()] = -1
        return signs

    @cached_property
    def zeros(self) -> Column:
        """By run_id: what numbers its individuals through all runs. The last item counts them."""
        run_ids, individuals = arrays(self.steps, "run_id", "individual")
        starts = np.flatnonzero(np.roll(last_of_each(self.steps, "run_id"), 1))
        counts = np.zeros(len(self.signs) + 1, np.int64)
        counts[run_ids[starts] + 1] = np.maximum.reduceat(individuals, starts) + 1
        return np.cumsum(counts)

    def lists(self, condition: str, *order: str) -> tuple[Column, Column]:
        """The words of the steps that meet a condition, and where those of each step start."""
        columns = "run_id, _population(code) AS population, seq, words"
        words = self.read(f"SELECT {columns} FROM _all_steps WHERE {condition}", order)["words"]
        starts = np.concatenate([[0], np.cumsum(words.list.len().to_numpy(), dtype=np.int64)])
        return np.array(words.to_arrow().flatten(), np.uint32), starts

    def read(self, query: str, order: Sequence[str] = (*SERIES, "seq")) -> pl.DataFrame:
        # In one piece, or each column would be copied once more.
        table = self.session.wait_for(lambda: self.session.db.sql(query).to_arrow_table(1 << 30))
        return in_order(pl.DataFrame(table), *order)

    def window(self, rows: pl.DataFrame, width: int) -> Column:
        """For each generation, the first of `rows` within the run's last `width` evaluations."""
        opening = pl.col("evaluations").sub(width).clip(-1)
        return count_up_to(rows, self.timeline.with_columns(opening), "evaluations")


def batches(
    database: Database, ids: Sequence[int], title: str, unsaved: Sequence[Curves] = ()
) -> Iterator[Session]:
    """Sessions that each see a few of the runs, so that memory stays bounded. At least one."""
    with database.read(ids) as session:
        for curves in unsaved:
            curves.add_to(session)
        groups = by_events(sizes(session), BATCH_EVENTS)
        with progress_bar(title, len(ids)) as show:
            done = 0
            for batch in groups or [[]]:
                session.restrict(batch)
                yield session
                show(done := done + len(batch))


def arrays(frame: pl.DataFrame, *names: str) -> tuple[Column, ...]:
    """Always read-only, since numba would compile again for each mixture."""
    columns = tuple(frame[name].to_numpy() for name in names)
    for column in columns:
        column.flags.writeable = False
    return columns


def in_order(frame: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Rows mostly come in order, or in a few ordered stretches, which a stable sort is quick on."""
    frame, back = frame.rechunk(), np.False_
    for column in arrays(frame, *reversed(by)):
        back = (column[1:] < column[:-1]) | (column[1:] == column[:-1]) & back
    return frame[np.argsort(_packed(by, frame)[0], kind="stable")] if back.any() else frame


def last_of_each(frame: pl.DataFrame, *by: str) -> Column:
    """Marks the rows after which one of these columns changes."""
    last = np.zeros(len(frame), bool)
    for column in arrays(frame, *by):
        last[:-1] |= column[1:] != column[:-1]
    last[-1:] = True
    return last


def count_up_to(rows: pl.DataFrame, moments: pl.DataFrame, *on: str) -> Column:
    """For each moment, how many of the sorted `rows` are of an earlier series, or not later."""
    known, wanted = _packed([*SERIES, *on], rows, moments)
    return np.searchsorted(known, wanted, side="right")


def last_up_to(rows: pl.DataFrame, moments: pl.DataFrame, on: str) -> pl.Series:
    """For each moment, the place of its series' last row that is not later, if there is one."""
    known = count_up_to(rows, moments, on)
    return pl.Series(known - 1).set(pl.Series(known == series_starts(rows, moments)), None)


def series_starts(rows: pl.DataFrame, moments: pl.DataFrame) -> Column:
    """For each moment, where its series starts in the sorted `rows`."""
    last = np.flatnonzero(last_of_each(moments, *SERIES))
    known, wanted = _packed(SERIES, rows, moments[last])
    return np.repeat(np.searchsorted(known, wanted), np.diff(last, prepend=-1))


def _packed(by: Sequence[str], *frames: pl.DataFrame) -> list[Column]:
    """One number for each row of each frame, which sorts as these integer columns do."""
    keys = [np.zeros(len(frame), np.int64) for frame in frames]
    for name in by:
        columns = [frame[name].to_numpy() for frame in frames]
        ends = [int(end) for c in columns if len(c) for end in (c.min(), c.max())]
        if len(set(ends)) > 1:
            for key, column in zip(keys, columns, strict=True):
                key *= max(ends) - min(ends) + 1
                key += column
    return keys
