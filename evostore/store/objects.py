"""Lists, checks and links the tables, views and macros in a file, and runs none of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import duckdb

from evostore.store.instances import CONFIG
from evostore.store.schema import LOG_TABLES, OLDER_FORMATS, log_sql, script
from evostore.store.session import Session, quote_identifier

# The tables that an upgrade reads. It rebuilds all others.
RETAINED_TABLES = ("alembic_version", *LOG_TABLES, "_keyframes")
TABLE_DEFINITIONS = """
    SELECT table_name, sql FROM duckdb_tables() WHERE database_name = ? AND schema_name = 'main'"""
OBJECTS = """
    WITH callables AS MATERIALIZED (
        SELECT database_name, schema_name, replace(function_type, '_', ' ') AS kind,
            function_name AS name, internal, 'function' AS namespace
        FROM duckdb_functions()
        UNION ALL SELECT database_name, schema_name, 'type', type_name, internal, 'type'
        FROM duckdb_types()
    )
    SELECT DISTINCT kind, schema_name, name, table_name, schema_name = 'main' AND shadows FROM (
        SELECT database_name, schema_name, kind, name, '' AS table_name, (namespace, lower(name))
            IN (SELECT (namespace, lower(name)) FROM callables WHERE internal) AS shadows
        FROM callables WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, 'table', table_name, '', false
        FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, 'view', view_name, '', false
        FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, 'trigger', trigger_name, table_name, false
        FROM duckdb_triggers()
    ) WHERE database_name = ? ORDER BY ALL"""


class StoredObject(NamedTuple):
    kind: str  # table, view, macro, table macro, type or trigger
    schema: str
    name: str
    table: str  # of a trigger
    shadows_builtin: bool

    @property
    def label(self) -> str:
        return self.name if self.schema == "main" else f"{self.schema}.{self.name}"

    @property
    def is_retained(self) -> bool:
        return self.kind == "table" and self.label in RETAINED_TABLES

    def format_drop_statement(self) -> str:
        schema, name = f"store.{quote_identifier(self.schema)}", quote_identifier(self.name)
        if self.kind == "trigger":
            return f"DROP TRIGGER {name} ON {schema}.{quote_identifier(self.table)}"
        return f"DROP {'MACRO TABLE' if self.kind == 'table macro' else self.kind} {schema}.{name}"


def list_objects(session: Session, database: str) -> list[StoredObject]:
    with _hide_stored_macros(session):
        return [StoredObject(*row) for row in session.rows(OBJECTS, [database])]


def list_user_objects(session: Session, database: str) -> list[StoredObject]:
    """The objects of an older store that its format does not define."""
    defined = OLDER_FORMATS[session.format]
    return [
        stored
        for stored in list_objects(session, database)
        if stored.label not in defined.get(stored.kind.removeprefix("table "), "").split()
        and not stored.is_retained
    ]


def find_altered_tables(session: Session, database: str) -> list[str]:
    """Those of `RETAINED_TABLES` that are missing or have another definition.

    Whole definitions are compared, since a view or a generated column would run when it is read.
    """
    with _hide_stored_macros(session):
        actual = dict(session.rows(TABLE_DEFINITIONS, [database]))
    return [name for name in RETAINED_TABLES if actual.get(name) != _get_definitions()[name]]


def describe_damage(altered_tables: list[str]) -> str | None:
    """Why a store with these altered tables cannot be projected. It can do without keyframes."""
    names = [name for name in altered_tables if name != "_keyframes"]
    return f"the table {names[0]} is missing or differs from evostore's" if names else None


def link_source_table(session: Session, name: str) -> None:
    """Replaces the session's empty table by a view of the one in the database `source`."""
    session.db.execute(f"DROP TABLE {name}; CREATE VIEW {name} AS FROM source.main.{name}")


@cache
def _get_definitions() -> dict[str, str]:
    with duckdb.connect(config={**CONFIG}) as db:
        db.execute(log_sql() + script("tables"))
        return dict(db.execute(TABLE_DEFINITIONS, ["memory"]).fetchall())


@contextmanager
def _hide_stored_macros(session: Session) -> Iterator[None]:
    """Takes the file off the search path, where its macros shadow built-in functions."""
    [(database,)] = session.rows("SELECT system.main.current_database()")
    session.db.execute("USE memory")
    yield
    session.db.execute(f"USE {database}")
