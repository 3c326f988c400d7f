"""A store of runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.api.runs import Runs
from evostore.api.sql import PART_ROWS, Parameters, Parts, Query, answer, stream
from evostore.api.store.adapters import WithAdapters
from evostore.api.store.auditing import WithAudit
from evostore.api.store.importing import WithImport
from evostore.api.store.lineage import WithLineage
from evostore.api.store.merging import WithMerging
from evostore.api.store.retraction import WithRetraction
from evostore.api.store.why import WithWhy
from evostore.errors import QueryError, unknown
from evostore.store.queries import sandbox
from evostore.store.session import plain

if TYPE_CHECKING:
    from evostore.experiment.spec import Spec
    from evostore.recording.recorder import Recorder


class Store(WithAdapters, WithImport, WithLineage, WithRetraction, WithMerging, WithWhy, WithAudit):
    """It holds no connection, so it never has to be closed and never locks anyone out."""

    def __repr__(self) -> str:
        return f"<Store {self.path}>"

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self._database.drain()

    def run(
        self,
        spec: "str | os.PathLike[str] | Mapping[str, Any] | Spec",
        jobs: int | None = None,
        *,
        shard: str | tuple[int, int] | None = None,
        scheduler: str | None = None,
    ) -> Runs:
        """Does the runs of a spec that are missing or were cut short, and returns all its runs.

        `shard="2/3"` keeps to the second third of them. `scheduler` is the address of Dask's.
        """
        from evostore.experiment.runner import run_spec
        from evostore.experiment.spec import Spec

        checked = spec if isinstance(spec, Spec) else Spec(spec)
        checked = checked if shard is None else checked.shard(shard)
        return Runs(self._database, *run_spec(self._database, checked, jobs, scheduler))

    @contextmanager
    def record(
        self,
        algorithm: str,
        *,
        problem: str,
        maximize: bool | Sequence[bool],
        experiment: str | None = None,
        seed: int | None = None,
        target: float | None = None,
        settings: Mapping[str, Any] | None = None,
        genome: str | None = None,
        n: int | None = None,
        instance: int | None = None,
        budget: int | None = None,
        function_id: int | None = None,
        parentage: str | None = None,
        optimum: float | None = None,
        configuration: Mapping[str, Any] | None = None,
        resume: int | str | None = None,
        resume_generation: int | None = None,
    ) -> "Iterator[Recorder]":
        """Records one run of your own loop. However the `with` block ends, its events are kept.

        Args:
            resume: The `run_id` or `uuid` of a recorded run to continue. The new run starts with a
                copy of its events, and inherits each option that is left out.
            resume_generation: The generation after which the checkpoint was taken. By default, the
                end of a finished run, and the last complete generation of any other.

        Raises:
            RecordError: If an option is invalid, or differs from that of the resumed run.
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        opener = self._create_opener(**options)
        if point := opener.find_requested_point():
            recording = opener.resume_run(point, {})
        else:
            recording = opener.open_run({"problem": problem, "maximize": maximize})
        with recording as run:
            yield run

    def runs(self, where: str | None = None, **columns: Any) -> Runs:
        """The runs that meet an SQL condition and have these values, or one in a list of them."""
        with self._read() as session:
            known = session.db.sql("FROM runs").columns
            conditions, values = [f"(\n{where}\n)" if where else "true"], []
            for column, value in columns.items():
                if column not in known:
                    raise QueryError(unknown("column of runs", column, known))
                options = given if isinstance(given := plain(value), list) else [given]
                tests = [f'"{column}" IS NOT DISTINCT FROM ?'] * len(options)
                conditions.append(f"({' OR '.join(tests) or 'false'})")
                values += options
            query = f"SELECT run_id FROM runs WHERE {' AND '.join(conditions)}"
            found = sandbox.query(session, query, values)
        return Runs(self._database, sorted(set(found["run_id"])))

    def sql(self, query: Query, parameters: Parameters = ()) -> pl.DataFrame:
        """Answers a query, or the one in a `Path`. It builds the curves that the query reads."""
        self._flush()
        return answer(self._database, None, query, parameters)

    def stream(
        self,
        query: Query,
        parameters: Parameters = (),
        *,
        rows: int = PART_ROWS,
        limit: int | None = None,
    ) -> Parts:
        """As `sql`, so many `rows` at a time, up to `limit`. Dates and times come as text."""
        self._flush()
        return stream(self._database, None, query, parameters, rows, limit)

    def export(self, path: str | os.PathLike[str], to: str, *, views: Sequence[str] = ()) -> int:
        """`Runs.export`, for every run."""
        return self.runs().export(path, to, views=views)

    def rebuild(self) -> list[str]:
        """Drops the catalog, the caches and every view and macro, and rebuilds evostore's own.

        Returns:
            The names of the dropped views and macros that this version does not define, except
            those that start with an underscore.
        """
        return self._database.rebuild()
