"""Compares a file's tables, views and macros with those of a new store, without using any.

A stored macro takes the place of a built-in function of its name. So the session first leaves the
store's catalog, and from then on names only tables in it.
"""

import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from evostore.audit.findings import Audit, Fault, Unchecked
from evostore.store.database import Database
from evostore.store.objects import find_altered_tables, list_user_objects
from evostore.store.queries.sandbox import SMALL
from evostore.store.schema import FORMAT, TABLES, script
from evostore.store.session import Session

Definitions = dict[tuple[str, str], str]  # by kind and name
# DuckDB keeps these names as a set, and lists them in another order each time that it saves them.
EXCLUDED = re.compile(r'(?<= EXCLUDE \()[\w", .]+(?=\))')
OBJECTS = """
    SELECT kind, CASE WHEN schema_name = 'main' THEN name ELSE schema_name || '.' || name END,
        coalesce(string_agg(sql, ';' ORDER BY sql), '')
    FROM (
        SELECT database_name, schema_name, 'table' AS kind, table_name AS name, sql
        FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, 'view', view_name, sql
        FROM duckdb_views() WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, replace(function_type, '_', ' '),
            function_name, concat(parameters::VARCHAR, macro_definition)
        FROM duckdb_functions() WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, 'type', type_name, ''
        FROM duckdb_types() WHERE NOT internal
        UNION ALL SELECT database_name, schema_name, 'trigger', trigger_name, sql
        FROM duckdb_triggers()
    ) WHERE database_name = 'store' GROUP BY ALL"""


def check_definitions(audit: Audit, session: Session) -> set[str]:
    """Returns the names of those that are wrong. Unless a table is, the session then has ours."""
    _distrust(session)
    is_current = session.format == FORMAT
    wrong = _differences(session) if is_current else _find_older_differences(session)
    for (kind, name), how in wrong.items():
        audit.note("definitions", None, Fault(f"the {kind} {name:.100} {how}"))
    if not wrong:
        skipped = None if is_current else Unchecked(describe_older_format(session))
        audit.note("definitions", None, skipped)
    names = {name for _, name in wrong}
    if not names & {*TABLES}:
        _use_ours(session)
    return names


def describe_older_format(session: Session) -> str:
    return f"the file's catalog and views have the older format {session.format}, and are not used"


def _distrust(session: Session) -> None:
    """From now on, no query of this session reaches the file's macros."""
    session.db.execute("USE memory")
    session.db.execute(f"{SMALL}; SET lock_configuration = true")


def _differences(session: Session) -> dict[tuple[str, str], str]:
    """What is wrong with each definition that is not ours. A user's own tables do no harm."""
    ours = _ours()
    found, wrong = _read(session, ours), {}
    for key in sorted(ours.keys() | found.keys()):
        if key not in found:
            wrong[key] = "is missing"
        elif key in ours and found[key] != ours[key]:
            wrong[key] = "differs from evostore's"
        elif key not in ours and key[0] != "table":
            wrong[key] = "is not evostore's"
    return wrong


def _find_older_differences(session: Session) -> dict[tuple[str, str], str]:
    """This version lacks an older format's views and macros, so it can check only their names."""
    altered = find_altered_tables(session, "source")
    wrong = {("table", name): "is missing or differs from evostore's" for name in altered}
    for stored in list_user_objects(session, "source"):
        if stored.kind != "table":
            wrong[stored.kind, stored.label] = "is not evostore's"
    return wrong


def _use_ours(session: Session) -> None:
    """Gives the store's tables their plain names again, under views and macros of our own."""
    for table in TABLES:  # Pending segments have given some of them theirs.
        session.db.execute(f"CREATE TEMP VIEW IF NOT EXISTS {table} AS FROM store.main.{table}")
    session.db.execute(script("events"))


@cache
def _ours() -> Definitions:
    # From a file, since DuckDB words a definition a little otherwise once it has stored it.
    with (
        TemporaryDirectory() as folder,
        Database(Path(folder, "new.duckdb"), create=True).read() as session,
    ):
        return _read(session, None)


def _read(session: Session, ours: Definitions | None) -> Definitions:
    found = {
        (kind, name): EXCLUDED.sub(_in_order, sql) for kind, name, sql in session.rows(OBJECTS)
    }
    for kind, name in found.keys() & (ours or found).keys():
        if kind.endswith("macro"):
            found[kind, name] += _signature(session, kind, name)
    return found


def _in_order(names: re.Match[str]) -> str:
    return ", ".join(sorted(names[0].split(", ")))


def _signature(session: Session, kind: str, name: str) -> str:
    """DuckDB lists no macro's defaults, but shows them when a call does not fit."""
    try:
        session.db.sql(f"{'SELECT' if kind == 'macro' else 'FROM'} store.main.{name}(misfit := 0)")
    except duckdb.Error as error:
        return str(error)
    return ""
