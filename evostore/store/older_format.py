"""Reads a store of an older format that cannot be upgraded now, and leaves its file unchanged.

The file is attached as `source`, and is never on the search path. The session's `store` is a
temporary file: this version's projections, views and macros, over the log's tables in `source`.
A process builds it once for each state of the store's file.
"""

import os
import shutil
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache
from multiprocessing.util import Finalize
from pathlib import Path

import duckdb

from evostore.errors import StoreError, cannot_write
from evostore.store import ingest, instances, locks
from evostore.store.objects import (
    describe_damage,
    find_altered_tables,
    link_source_table,
    list_user_objects,
)
from evostore.store.schema import LOG_TABLES, log_sql, projections_sql
from evostore.store.session import Busy, Session, literal, quote_identifier

FileState = tuple[tuple[int, int, int], ...]
_BUILD_LOCK = threading.Lock()  # so that threads share one build


class ProjectionFile:
    """A temporary file, which is deleted with this object."""

    def __init__(self) -> None:
        directory = tempfile.mkdtemp(prefix="evostore-projections-")
        # Unlike weakref.finalize, it also runs when a worker process exits, and never in a fork.
        Finalize(self, shutil.rmtree, (directory,), {"ignore_errors": True}, exitpriority=0)
        self.path = Path(directory, "projections.duckdb")
        self.error: str | None = None


class OlderFormatSession(Session):
    """If it is `writable`, that applies to `projections` alone."""

    def __init__(
        self, path: Path, projections: ProjectionFile, writable: bool, outlet: Path | None = None
    ) -> None:
        self._projections, self.projection_error = projections, projections.error
        super().__init__(path, writable, outlet=outlet)

    def _get_reach(self) -> instances.Reach:
        return *super()._get_reach(), self._projections.path

    def attach(self, options: str = "") -> None:
        self.db.execute(f"ATTACH {literal(self.path)} AS source (TYPE duckdb, READ_ONLY)")
        self._attach_store(self._projections.path, options)

    def _check_format(self, table: str = "source.main.alembic_version") -> None:
        super()._check_format(table)


def open_older_format(path: Path, outlet: Path | None) -> Session:
    state = _get_file_state(path)
    with locks.no_fork(), _BUILD_LOCK:
        projections = _build_projections(path, state, os.getpid())
    session = OlderFormatSession(path, projections, writable=False, outlet=outlet).connect_store()
    if _get_file_state(path) != state:  # Now that it is attached, no writer can change it.
        session.close()
        raise Busy(f"Another program is writing to {path}. Close it and try again.")
    return session


def _get_file_state(path: Path) -> FileState:
    stats = [file.stat() for file in (path, Path(f"{path}.wal")) if file.exists()]
    return tuple((stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats)


@lru_cache(maxsize=4)
def _build_projections(path: Path, state: FileState, process_id: int) -> ProjectionFile:
    """`state` and `process_id` are cache keys: a fork may outlive its parent's file."""
    try:
        projections = ProjectionFile()
        with OlderFormatSession(path, projections, True).connect_store() as session:
            projections.error = _fill_projections(session)
            session.checkpoint()
    except (OSError, duckdb.IOException, duckdb.FatalException) as error:
        raise StoreError(cannot_write(Path(tempfile.gettempdir()), error)) from None
    return projections


def _fill_projections(session: Session) -> str | None:
    """Returns the error, if the log is too damaged to project. An audit can still read it."""
    altered = find_altered_tables(session, "source")
    session.db.execute(log_sql() + projections_sql())
    for name in LOG_TABLES:
        if name not in altered:
            link_source_table(session, name)
    if damage := describe_damage(altered):
        return damage
    try:
        with session.transaction():
            ingest.rebuild(session)
    except duckdb.DatabaseError as error:
        return str(error).partition("\n")[0]
    if not altered:
        link_source_table(session, "_keyframes")
    for stored in list_user_objects(session, "source"):
        if (stored.kind, stored.schema) == ("table", "main"):
            name = quote_identifier(stored.name)
            with suppress(duckdb.Error):  # as when this version has a view of that name
                session.db.execute(f"CREATE VIEW {name} AS FROM source.main.{name}")
    return None
