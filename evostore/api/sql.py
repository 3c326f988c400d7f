"""Answers the user's own SQL."""

import re
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from evostore.analysis.cache import build
from evostore.errors import EvostoreWarning, QueryError
from evostore.store import objectives
from evostore.store.database import Database
from evostore.store.queries import sandbox
from evostore.store.queries.needs import CURVE, needs
from evostore.store.samples import materialize_samples
from evostore.store.session import Session
from evostore.texts import read_text

Query = str | PathLike[str]  # the SQL itself, or the path of a file that has it
Parameters = Sequence[Any] | Mapping[str, Any]
Parts = Generator[pl.DataFrame, None, None]
Ids = Sequence[int] | None
PART_ROWS = 50_000
OF_FITNESS = re.compile(
    r"\b((ert|hitting_times|fixed_target|fixed_budget|attainment|ecdf)\s*\("
    r"|(from|join)\s+(improvements|takeover|parent_selection|default_targets)\b)",
    re.IGNORECASE,
)
OF_SAMPLES = re.compile(
    r"\b((ert|hitting_times|fixed_target|fixed_budget|attainment|ecdf)\s*\(|samples\b)",
    re.IGNORECASE,
)


def answer(database: Database, ids: Ids, query: Query, parameters: Parameters) -> pl.DataFrame:
    text = _text(query)
    with _prepared(database, ids, text, parameters) as session:
        return sandbox.query(session, text, parameters)


def stream(
    database: Database, ids: Ids, query: Query, parameters: Parameters, rows: int, limit: int | None
) -> Parts:
    for name, value, least in ("rows", rows, 1), ("limit", limit or 0, 0):
        if not isinstance(value, Integral) or not least <= int(value) < 2**31:
            raise QueryError(f"{name} must be a whole number from {least} to 2^31, not {value!r}.")
    text, begun = _text(query), False
    for plan in sandbox.MEMORY_PLANS:
        try:
            with _prepared(database, ids, text, parameters) as session:
                session.db.execute(plan)
                for part in sandbox.stream(session, text, parameters, rows, limit):
                    begun = True
                    yield part
            return
        except sandbox.NoRoom:
            if begun or plan == sandbox.MEMORY_PLANS[-1]:
                raise


def _text(query: Query) -> str:
    if isinstance(query, str):
        return query.removeprefix("\ufeff")
    return read_text(Path(query).expanduser(), QueryError)


@contextmanager
def _prepared(database: Database, ids: Ids, text: str, parameters: Parameters) -> Iterator[Session]:
    """A session in which the curves that the query reads are built."""
    unsaved = []
    if CURVE.search(text):
        with database.read(ids) as session:
            needed = needs(session, text, parameters)
        for (curve, window), runs in needed.items():
            unsaved += build(database, sorted(runs), curve, window)
    with database.read(ids) as session:
        for curves in unsaved:
            curves.add_to(session)
        if OF_FITNESS.search(text) and (asked := objectives.question(session)):
            warnings.warn(f"Runs without a fitness are left out. {asked}", EvostoreWarning, 5)
        if OF_SAMPLES.search(text):
            materialize_samples(session)
        yield session
