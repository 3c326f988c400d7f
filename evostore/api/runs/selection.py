"""Some runs of a store: what their curves, statistics and reports all start from."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Self

import polars as pl

from evostore.api.sql import PART_ROWS, Parameters, Parts, Query, answer, stream
from evostore.errors import EvostoreWarning
from evostore.store import objectives
from evostore.store.database import Database
from evostore.store.names import resolve
from evostore.store.samples import materialize_samples
from evostore.store.session import Session

EXCLUDED_RUNS = """
    SELECT list(run_id ORDER BY run_id), coalesce(exclusion,
        CASE WHEN seed IS NULL OR engine = 'imported' THEN 'same_events' ELSE 'same_seed' END)
    FROM _exclusions ANTI JOIN _counted USING (run_id) GROUP BY 2 ORDER BY 2"""
EXCLUSION_TEXTS = {
    "same_seed": "that repeat a seed",
    "same_events": "whose events another run repeats",
    "resumed": "that another run resumes",
    "misrecorded": "that version 0.1 stored with wrong values, and that need recording again",
}
MAX_LISTED_IDS = 30


class Selection:
    def __init__(self, database: Database, ids: Sequence[int], new: int = 0) -> None:
        self._database = database
        self.ids = list(ids)
        self.new = new  # how many of them `Store.run` did just now

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<{len(self)} runs in {self._database.path}>"

    def only(self, ids: Iterable[int]) -> Self:
        """The runs of this selection that have one of these ids."""
        return type(self)(self._database, sorted(set(self.ids).intersection(ids)))

    def objective(self, number: int | None) -> Self:
        """These runs, with this objective as the fitness of those that have several. From 1."""
        if number is not None:
            with self._database.showing(None).read(self.ids) as session:
                objectives.check(session, number)
        return type(self)(self._database.showing(number), self.ids)

    def named(self, names: Mapping[str, str]) -> Self:
        """These runs, with other names in tables and charts, as in {"patient": "Ours"}.

        A key is the label of an algorithm or a problem, or a part of just one.
        """
        database = self._database.naming({})
        if names:
            with database.showing(None).read(self.ids) as session:
                database = database.naming(resolve(session, names))
        return type(self)(database, self.ids)

    def table(self) -> pl.DataFrame:
        """One row for each run."""
        return self._query("FROM runs")

    def samples(self) -> pl.DataFrame:
        """The runs that statistics count: a finished one for each independent draw."""
        with self._sampling(of_fitness=False) as session:
            return session.frame("FROM samples")

    def sql(self, query: Query, parameters: Parameters = ()) -> pl.DataFrame:
        """As `Store.sql`, with views that hold these runs alone."""
        return answer(self._database, self.ids, query, parameters)

    def stream(
        self,
        query: Query,
        parameters: Parameters = (),
        *,
        rows: int = PART_ROWS,
        limit: int | None = None,
    ) -> Parts:
        """As `Store.stream`, with views that hold these runs alone."""
        return stream(self._database, self.ids, query, parameters, rows, limit)

    def _query(self, query: str) -> pl.DataFrame:
        with self._database.read(self.ids) as session:
            return session.frame(query)

    def _require_fitness(self) -> None:
        with self._database.read(self.ids) as session:
            objectives.require_one(session)

    @contextmanager
    def _sampling(self, of_fitness: bool = True) -> Iterator[Session]:
        """For a statistic, which counts the `samples` and warns of the other runs."""
        with self._database.read(self.ids) as session:
            if of_fitness:
                objectives.require_one(session)
            count = materialize_samples(session)
            excluded = session.rows(EXCLUDED_RUNS) if count < len(self) else []
            yield session
        if excluded:
            counts = ", ".join(f"{len(ids)} {EXCLUSION_TEXTS.get(x, x)}" for ids, x in excluded)
            listed = "; ".join(_format_run_ids(ids) for ids, _ in excluded)
            message = f"Left out of {len(self)} runs: {counts}. Their run ids: {listed}."
            warnings.warn(message, EvostoreWarning, stacklevel=4)


def _format_run_ids(run_ids: list[int]) -> str:
    """Sorted ids, with more than five in a row as a range."""
    parts: list[str] = []
    for _, group in groupby(enumerate(run_ids), lambda pair: pair[1] - pair[0]):
        ids = [str(run_id) for _, run_id in group]
        parts += [f"{ids[0]} to {ids[-1]}"] if len(ids) > 5 else ids
    return ", ".join(parts[:MAX_LISTED_IDS] + ["..."] * (len(parts) > MAX_LISTED_IDS))
