"""Runs the user's SQL where it can read the store and do nothing else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl

from evostore.errors import QueryError
from evostore.store.queries import results
from evostore.store.session import Session, plain

# By default DuckDB fills most of the machine's memory before it uses the disk. A stream tries these
# in turn: a sort over a UNION has to be sent to disk, and some aggregates cannot work there.
SMALL = "SET memory_limit = greatest(4, current_setting('threads')) * 128 || 'MB'"
MEMORY_PLANS = (SMALL, f"{SMALL}; SET debug_force_external = true", "")


class NoRoom(QueryError):
    """A query ran out of memory."""


def query(session: Session, text: str, parameters: Any) -> pl.DataFrame:
    """Locks the session for good."""
    with bound(session, text, parameters) as relation:
        return session.wait_for(lambda: results.whole(relation))


def stream(
    session: Session, text: str, parameters: Any, rows: int, limit: int | None
) -> Iterator[pl.DataFrame]:
    """As `query`, so many `rows` at a time."""
    with bound(session, text, parameters) as relation:
        parts = results.parts(relation if limit is None else relation.limit(limit), rows)
        while (part := session.wait_for(lambda: next(parts, None))) is not None:
            yield part


@contextmanager
def bound(session: Session, text: str, parameters: Any) -> Iterator[duckdb.DuckDBPyRelation]:
    """Locks the session, and yields the query, checked but not yet run."""
    assert not session.writable
    if session.rows("SELECT NOT system.main.current_setting('lock_configuration')")[0][0]:
        session.db.execute("SET lock_configuration = true")
    try:
        text, values = _unterminated(text), by_name(parameters)
        _check_names(_only_query(session, text).named_parameters, values)
        yield session.wait_for(lambda: session.db.sql(text, params=values or None))
    except (duckdb.Error, pl.exceptions.PolarsError, OSError) as error:  # Arrow raises the last.
        raise (NoRoom if "Out of Memory Error" in str(error) else QueryError)(str(error)) from None
    except UnicodeEncodeError:
        raise QueryError("The query is not UTF-8 text.") from None


def by_name(parameters: Any) -> dict[str, Any]:
    """DuckDB names each ? by its place, from 1, and ignores case."""
    values = plain(() if parameters is None else parameters)
    if not isinstance(values, Mapping | list):
        raise QueryError(f"Parameters are a list or a dict, such as [{parameters!r}].")
    pairs = values.items() if isinstance(values, Mapping) else enumerate(values, 1)
    return {str(name).lower(): value for name, value in pairs}


def _check_names(wanted: set[str], given: Mapping[str, Any]) -> None:
    wanted = {name.lower() for name in wanted}
    faults = [f"${name} has no value" for name in sorted(wanted - given.keys())]
    faults += [f"it has no ${name}" for name in given if name not in wanted]
    if faults:
        raise QueryError(
            f"The parameters do not fit the query: {', and '.join(faults)}. "
            "Give one value for each $name or ?, as with --param n=100."
        )


def _unterminated(text: str) -> str:
    """Without its last semicolons: before a comment, they keep it from being a subquery."""
    source = text.encode()
    for at, kind in reversed(duckdb.tokenize(text)):  # `at` counts bytes
        if kind.name != "comment":
            if source[at : at + 1] != b";":
                break
            source = source[:at]
    return source.decode()


def _only_query(session: Session, text: str) -> duckdb.Statement:
    statements = session.db.extract_statements(text)
    if len(statements) != 1:
        raise QueryError(f"Give one query, such as a SELECT, not {len(statements)} statements.")
    [statement] = statements
    if statement.type.name == "MULTI":  # It has a PIVOT in it. Only a query can be a subquery.
        session.db.extract_statements(f"FROM ({statement.query}\n)")
    elif statement.type.name != "SELECT":
        raise QueryError("Give a query, such as a SELECT. SQL cannot change the store.")
    return statement
