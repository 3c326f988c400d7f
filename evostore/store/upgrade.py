"""Brings a file to the current format, and its projections, views and macros with it."""

import re
from collections.abc import Iterable

import duckdb

from evostore.errors import StoreError
from evostore.store import ingest
from evostore.store.objects import (
    StoredObject,
    describe_damage,
    find_altered_tables,
    list_objects,
    list_user_objects,
)
from evostore.store.schema import FORMAT, log_sql, projections_sql
from evostore.store.session import Session

CREATED_NAME = re.compile(r"^CREATE (?:OR REPLACE )?(TABLE|VIEW|MACRO) (\w+)", re.MULTILINE)


def upgrade_store(session: Session) -> None:
    """Upgrades an older store in one transaction. Keyframes and the user's objects are kept.

    Raises:
        StoreError: If that would run or replace an object of the user's, or the log is damaged.
    """
    _upgrade_format(session, drop_user_code=False)


def rebuild_store(session: Session) -> list[str]:
    """Drops all views, macros and caches, and creates this version's from the log.

    Returns:
        The dropped names that this version does not define, except private ones.
    """
    if session.format == FORMAT:
        dropped = list(filter(_is_code, list_objects(session, "store")))
        _replace_objects(session, dropped, keep_keyframes=False)
        dropped = [stored for stored in dropped if not _has_reserved_name(stored)]
    else:
        dropped = _upgrade_format(session, drop_user_code=True)
    return sorted({stored.label for stored in dropped if not stored.label.startswith("_")})


def _upgrade_format(session: Session, drop_user_code: bool) -> list[StoredObject]:
    """Returns the user's objects that it dropped."""
    failure = f"{session.path} cannot be upgraded from the format {session.format}"
    altered = find_altered_tables(session, "store")
    if damage := describe_damage(altered):
        raise StoreError(f"{failure}: {damage}.")

    user_objects = list_user_objects(session, "store")
    dropped = [stored for stored in user_objects if drop_user_code and _is_code(stored)]
    kept = [stored for stored in user_objects if stored not in dropped]
    for stored in kept:
        if stored.shadows_builtin or stored.kind == "trigger" or _has_reserved_name(stored):
            raise StoreError(
                f"{failure}: that would run or replace its {stored.kind} {stored.label}. "
                "Rename or drop it in a DuckDB client"
                f"{', or run `evostore rebuild`, which drops it' * _is_code(stored)}."
            )
    obsolete = [
        stored
        for stored in list_objects(session, "store")
        if stored not in kept and not stored.is_retained
    ]
    try:
        _replace_objects(session, obsolete, keep_keyframes=not (altered or drop_user_code))
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(f"{failure}. `evostore audit` checks its log. ({cause})") from None
    return dropped


def _replace_objects(
    session: Session, obsolete: Iterable[StoredObject], keep_keyframes: bool
) -> None:
    with session.transaction():
        # First, so that no stored macro or trigger runs. A trigger goes before its table.
        for stored in sorted(obsolete, key=lambda stored: stored.kind != "trigger"):
            session.db.execute(stored.format_drop_statement())
        if session.format != FORMAT:
            session.db.execute(log_sql(session.format))
        if keep_keyframes:  # Engines write them, so the log cannot give them back.
            session.db.execute("CREATE TEMP TABLE kept_keyframes AS FROM _keyframes")
        ingest.rebuild(session)
        if keep_keyframes:
            session.db.execute("INSERT INTO _keyframes FROM kept_keyframes")
    session.checkpoint()
    session.format = FORMAT


def _is_code(stored: StoredObject) -> bool:
    """Tables hold data, and may depend on a type."""
    return stored.kind not in ("table", "type") or stored.shadows_builtin


def _has_reserved_name(stored: StoredObject) -> bool:
    """Tables and views share one namespace, and macros have another."""
    return stored.kind not in ("trigger", "type") and any(
        name == stored.label.lower() and (kind == "MACRO") == stored.kind.endswith("macro")
        for kind, name in CREATED_NAME.findall(projections_sql())
    )
