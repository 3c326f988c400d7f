"""One short-lived connection to a store's file."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import duckdb

from evostore.errors import StoreError
from evostore.store import instances
from evostore.store.schema import FORMAT, OLDER_FORMATS, TABLES

if TYPE_CHECKING:
    import polars as pl


# Half of DuckDB's default. Each write compresses every table's last group again.
ROW_GROUP = 61_440
T = TypeVar("T")


class Busy(StoreError):
    """Another connection holds the file."""


class Outdated(StoreError):
    """One of our own queries does not fit the views in the file."""


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def plain(value: Any) -> Any:
    """Query parameters without NumPy's or Polars' types, which DuckDB does not take."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [plain(item) for item in value]
    for method in "tolist", "to_list":
        if hasattr(value, method):
            return getattr(value, method)()
    return value


class Session:
    """If it is not `writable`, what is added goes to TEMP tables, which the stored views see."""

    projected = True  # whether it has projections to keep up with the log
    format = FORMAT  # of the file
    projection_error: str | None = None  # why its projections are empty, if they are

    def __init__(
        self, path: Path, writable: bool, threads: int | None = None, outlet: Path | None = None
    ) -> None:
        self.path, self.writable, self._outlet = path, writable, outlet
        self._extended: set[str] = set()
        self._only = ""
        self._lenses: list[tuple[str, str]] = []
        self._instance = instances.borrow(threads, self._get_reach())
        self.db = self._instance.cursor()  # Its temporary tables end with it.
        self.db.execute("SET enable_progress_bar = false")  # it would print to stdout

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
            raise KeyboardInterrupt from None  # which is how DuckDB reports Ctrl-C
        if isinstance(error, duckdb.BinderException | duckdb.CatalogException):
            # The user's own SQL never gets here: the sandbox reports its mistakes.
            cause = str(error).partition("\n")[0]
            raise Outdated(
                f"The views in {self.path} do not fit this version of evostore, as when another "
                "build wrote them. Run `evostore rebuild`, or `store.rebuild()`, to make them "
                f"again from the log. ({cause})"
            ) from None

    def close(self) -> None:
        self.db.close()
        instances.hand_back(self._instance, self._get_reach())

    def _get_reach(self) -> instances.Reach:
        return self.path, self._outlet

    def attach(self, options: str = "") -> None:
        self._attach_store(self.path, options)

    def _attach_store(self, path: Path, options: str) -> None:
        mode = f"READ_WRITE, ROW_GROUP_SIZE {ROW_GROUP}" if self.writable else "READ_ONLY"
        # Without TYPE, DuckDB would open a CSV or SQLite file as if it were a database.
        self.db.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb, {mode}{options})")
        if self._outlet:
            self.db.execute(f"SET allowed_directories = [{literal(self._outlet)}]")
        # A store's views are its sender's SQL, which must reach no other file.
        self.db.execute("SET enable_external_access = false; USE store")

    @classmethod
    def open(
        cls, path: Path, writable: bool, threads: int | None = None, outlet: Path | None = None
    ) -> "Session":
        if not path.exists():
            raise StoreError(
                f"There is no store at {path}. Check the path, or run something first."
            )
        return cls(path, writable, threads, outlet).connect_store()

    def connect_store(self) -> Self:
        """Attaches the file and reads its format. Closes the session if either fails."""
        try:
            self.attach()
            self._check_format()
        except BaseException as error:
            self.close()
            if isinstance(error, duckdb.Error):
                raise _explain(self.path, error) from None
            raise
        return self

    def _check_format(self, table: str = "alembic_version") -> None:
        found = [str(row[0]) for row in self.rows(f"SELECT version_num FROM {table}")]
        if len(found) != 1 or found[0] not in (FORMAT, *OLDER_FORMATS):
            self.db.execute("FROM _ledger LIMIT 0")  # other programs use Alembic too
            raise StoreError(
                f"{self.path} has the format {', '.join(found)}, which is newer than this version "
                f"of evostore reads ({FORMAT}). Upgrade evostore to open it."
            )
        [self.format] = found

    def rows(self, query: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        return self.db.execute(query, plain(parameters)).fetchall()

    def frame(self, query: str, parameters: Any = None) -> "pl.DataFrame":
        import polars as pl

        return self.wait_for(lambda: pl.DataFrame(self.db.sql(query, params=plain(parameters))))

    def wait_for(self, query: Callable[[], T]) -> T:
        """Runs a query in another thread, since one that is busy in DuckDB may not hear Ctrl-C."""
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(query)
            try:
                # In slices: once Polars is loaded, Ctrl-C no longer ends a wait without a timeout.
                while wait([answer], timeout=0.05).not_done:
                    pass
                return answer.result()
            finally:
                while not answer.done():
                    self.db.interrupt()
                    wait([answer], timeout=0.05)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.begin()
        try:
            yield
            self.db.execute("SELECT 1")  # raises after a failed statement; COMMIT would not
        except BaseException:
            self.db.rollback()
            raise
        self.db.commit()

    def checkpoint(self) -> None:
        """DuckDB opens a torn write-ahead log with no word, so nothing may rest on it."""
        self.db.execute("CHECKPOINT")

    def append(self, script: str) -> None:
        """Runs SQL that has INSERT statements."""
        if not self.writable:
            script = re.sub(r"(?<=INSERT INTO )\w+", lambda name: self._extend(name[0]), script)
        self.db.execute(script)

    def restrict(self, run_ids: Sequence[int]) -> None:
        """From now on, views and macros see these runs alone, and so cost only what they do."""
        again, low, high = bool(self._only), min(run_ids, default=0), max(run_ids, default=-1)
        self._only = f"run_id BETWEEN {low} AND {high}"
        if high - low + 1 != len(run_ids):
            # As a table, since each view would parse and bind a list again.
            self.db.execute(
                "CREATE OR REPLACE TEMP TABLE _chosen AS SELECT unnest(?::INTEGER[]) AS run_id",
                [json.dumps([*map(int, run_ids)])],
            )
            self._only += " AND run_id IN (FROM _chosen)"
        if again or self.rows(f"SELECT 1 FROM _runs WHERE NOT ({self._only}) LIMIT 1"):
            self.db.execute(";".join(map(self._shadow, TABLES)))

    def look_through(self, lenses: Mapping[str, str]) -> None:
        """From now on, each of these tables shows as its query, which calls it `source`."""
        self._lenses += lenses.items()
        self.db.execute(";".join(map(self._shadow, lenses)))

    def _extend(self, table: str) -> str:
        if table not in self._extended:
            self._extended.add(table)
            self.db.execute(f"CREATE TEMP TABLE {table}_more AS FROM store.main.{table} LIMIT 0")
            self.db.execute(self._shadow(table))
        return f"{table}_more"

    def _shadow(self, table: str) -> str:
        more = f"UNION ALL FROM {table}_more" if table in self._extended else ""
        rows = f"FROM store.main.{table} {more}"
        for lens in (query for name, query in self._lenses if name == table):
            rows = f"WITH source AS ({rows}) {lens}"
        return f"CREATE OR REPLACE TEMP VIEW {table} AS FROM ({rows}) WHERE {self._only or True}"


def _explain(path: Path, error: duckdb.Error) -> StoreError:
    message = str(error).partition("\n")[0]
    if re.search("Could not set lock|already attached|already open|used by another", message):
        return Busy(f"Another program is writing to {path}. Close it and try again. ({message})")
    if isinstance(error, duckdb.CatalogException | duckdb.BinderException):
        return StoreError(f"{path} is a DuckDB database, but not an evostore store.")
    if "not a valid DuckDB database" in message or path.is_dir():
        return StoreError(f"{path} is not an evostore store. Choose another path.")
    return StoreError(f"{path} cannot be opened as an evostore store. {message}")
