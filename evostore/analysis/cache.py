"""Builds the curves that need replay, and keeps them in the store."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from evostore.progress import progress_bar
from evostore.store.batches import by_events
from evostore.store.database import Database
from evostore.store.session import Session

BOTH = "diversity and dimension"
BATCH_EVENTS = 5_000_000  # short runs are read and saved together, up to this many events


@dataclass(frozen=True)
class Curves:
    """One curve of some runs."""

    curve: str
    window: int
    run_ids: Sequence[int]
    rows: list[pl.DataFrame]

    def add_to(self, session: Session) -> None:
        """Skips the runs that another process built in the meantime."""
        with session.transaction():
            session.db.execute(
                "CREATE OR REPLACE TEMP TABLE new_built AS "
                "SELECT unnest(?::INTEGER[]) AS run_id, ? AS curve, ? AS window_size "
                "EXCEPT FROM _built",
                [self.run_ids, self.curve, self.window],
            )
            if self.rows:
                session.db.register("new_rows", pl.concat(self.rows).to_arrow())
                session.append(
                    f"INSERT INTO _{self.curve} BY NAME SELECT *, {self.window} AS window_size "
                    "FROM new_rows SEMI JOIN new_built USING (run_id) ORDER BY ALL"
                )
            session.append("INSERT INTO _built BY NAME FROM new_built")


def build(
    database: Database, run_ids: Sequence[int] | None, curve: str, window: int
) -> list[Curves]:
    """Returns what it could not keep: if the file is in use or read-only, or a run still going.

    `curve` may be BOTH, which then share one replay.
    """
    database = database.showing(None)  # What is kept must not depend on who asked first.
    names = ["diversity", "dimension"] if curve == BOTH else [curve]
    with database.read(run_ids) as session:
        missing = session.rows(
            "SELECT run_id, max(events), run_id IN (SELECT run_id FROM _endings) "
            "FROM _ledger SEMI JOIN (FROM _not_built($1, $3) UNION FROM _not_built($2, $3)) "
            "USING (run_id) GROUP BY 1 ORDER BY 3, 1",
            [names[0], names[-1], window],
        )
    unsaved, done = [], 0
    with progress_bar(f"Building {curve}", len(missing)) as show:
        for batch, ended in _batches(missing):
            built = [Curves(name, window, batch, []) for name in names]
            for parts in measure(database, batch, names, window):
                for curves, part in zip(built, parts, strict=True):
                    curves.rows.append(part)
                show(done + batch.index(parts[0]["run_id"][0]))
            done += len(batch)
            with database.write(wait=True) if ended else nullcontext() as writer:
                for curves in built:
                    if writer:
                        curves.add_to(writer)
                    else:
                        unsaved.append(curves)
    return unsaved


def _batches(runs: list[tuple[int, int, bool]]) -> Iterator[tuple[list[int], bool]]:
    for ended, alike in groupby(runs, key=lambda run: run[2]):
        for batch in by_events((run[:2] for run in alike), BATCH_EVENTS):
            yield batch, ended


def measure(
    database: Database, batch: list[int], names: list[str], window: int
) -> Iterator[list[pl.DataFrame]]:
    # Imported late, so that reading a curve that is already built needs no numba.
    from evostore.analysis.dimension import dimension
    from evostore.analysis.diversity import diversity
    from evostore.analysis.points import points
    from evostore.replay.frames import frames

    with database.read(batch) as session:
        stretches = frames(session, window)
    measures = {"diversity": diversity, "dimension": dimension}
    for stretch in stretches:
        distinct = points(stretch)
        yield [measures[name](stretch, distinct) for name in names]
