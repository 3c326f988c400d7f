"""Hands the result of any query to Polars, with no value lost or changed."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

import polars as pl
from duckdb import DuckDBPyRelation as Relation

from evostore.store.session import quote_identifier

# Polars has no such types, or reads them wrongly.
FOREIGN = re.compile(r"\b(INTERVAL|UNION|UHUGEINT|BIGNUM|BIT|VARIANT|GEOMETRY|TIME WITH)\b")
# It has these, but panics at the values that Python's calendar and clock lack.
TEMPORAL = re.compile(r"\b(DATE\b|TIME)")
OUT_OF_RANGE = r"infinity|\(BC\)|\d{5}-\d\d-|24:00:00"
SUM = "HUGEINT"  # the type of every sum of integers, which Arrow lacks


def whole(relation: Relation) -> pl.DataFrame:
    relation = relation.materialize().project("*")  # which numbers any repeated column names
    types = _types(relation)

    def out_of_range(name: str) -> bool:
        odd = f"regexp_matches({quote_identifier(name)}::VARCHAR, '{OUT_OF_RANGE}')"
        return bool(relation.filter(odd).project("1").limit(1).fetchall())

    odd = [name for name, kind in types.items() if TEMPORAL.search(kind) and out_of_range(name)]
    return _with_sums(pl.DataFrame(_portable(relation, odd)), types, narrow=True)


def parts(relation: Relation, rows: int) -> Iterator[pl.DataFrame]:
    """At least one. All have the same types, which therefore cannot depend on the values."""
    relation = relation.project("*")
    types = _types(relation)
    times = [name for name, kind in types.items() if TEMPORAL.search(kind)]
    with _portable(relation, times).to_arrow_reader(rows) as reader:
        part = next(reader, None) or reader.schema.empty_table()
        while part is not None:
            yield _with_sums(pl.DataFrame(part), types, narrow=False)
            part = next(reader, None)


def _types(relation: Relation) -> dict[str, str]:
    return dict(zip(relation.columns, map(str, relation.types), strict=True))


def _portable(relation: Relation, as_text: Collection[str]) -> Relation:
    def column(name: str, kind: str) -> str:
        cast = "::VARCHAR" if name in as_text or kind == SUM or FOREIGN.search(kind) else ""
        return f"{quote_identifier(name)}{cast} AS {quote_identifier(name)}"

    return relation.project(", ".join(column(*pair) for pair in _types(relation).items()))


def _with_sums(frame: pl.DataFrame, types: dict[str, str], narrow: bool) -> pl.DataFrame:
    for i, kind in enumerate(types.values()):
        if kind == SUM:
            frame.replace_column(i, integers := frame.to_series(i).cast(pl.Int128))
            if narrow:
                with suppress(pl.exceptions.InvalidOperationError):
                    frame.replace_column(i, integers.cast(pl.Int64))
    return frame
