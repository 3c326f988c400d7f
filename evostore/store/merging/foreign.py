"""Reads the log of a store that may be anyone's, and changes nothing in it or beside it.

A file's views and macros are code, and a macro can stand in for any function. So the file is never
on the search path. The session's `store` is in memory: our own views, over the file's plain tables.
"""

from functools import partial
from pathlib import Path

from evostore.errors import StoreError
from evostore.store.database import Database
from evostore.store.objects import find_altered_tables, link_source_table
from evostore.store.schema import LOG_TABLES, log_sql
from evostore.store.session import Session, literal


class Guest(Session):
    """It has the log alone, until `ingest.rebuild` makes the rest."""

    projected = False

    def attach(self, options: str = "") -> None:
        self.db.execute(
            f"ATTACH {literal(self.path)} AS source (TYPE duckdb, READ_ONLY);"
            "SET enable_external_access = false; SET lock_configuration = true;"
            f"ATTACH ':memory:' AS store; USE store; {log_sql()}"
        )
        altered = find_altered_tables(self, "source")
        for name in "alembic_version", *LOG_TABLES:
            if name in altered:
                raise StoreError(f"{self.path} is not an evostore store: it lacks our {name}.")
            link_source_table(self, name)
            if name not in LOG_TABLES:  # first, as another format has other tables
                self._check_format()


class Foreign(Database):
    def _check(self) -> None:
        """Each read does, at a cost that is not worth paying twice."""

    def _open_to_read(self, outlet: Path | None = None) -> Session:
        """Every format has the same log, and this session reads nothing else."""
        return self._open_when_free(partial(Guest.open, self.path, writable=False))

    def _writable(self) -> bool:
        return False
