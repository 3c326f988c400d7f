"""Reads stored runs back as segments of a bounded size, cut where their ledger was."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from evostore.events.segment import Segment, join
from evostore.store.delivery.outbox import SEGMENT_BYTES
from evostore.store.schema import LOG_TABLES
from evostore.store.session import Session

# Each piece that is wanted, and the segment that it goes in. A run's first one takes its texts.
PIECES = """
    WITH sizes AS (
        SELECT run_id, sum(bytes) AS bytes FROM (
            SELECT run_id, 60 + 4 * len(words) AS bytes FROM _steps
            UNION ALL SELECT run_id, 50 + 4 * len(words) FROM _trials
            UNION ALL SELECT run_id, 100 FROM _notes
            UNION ALL SELECT run_id, strlen(detail) FROM _marks)
        GROUP BY run_id
    ), pieces AS (
        SELECT _ledger.*, CASE WHEN first_seq = start THEN first_text END AS first_text, texts,
            bytes * (events - first_seq) / max(events) OVER (PARTITION BY run_id) AS bytes
        FROM _ledger JOIN wanted USING (uuid) JOIN sizes USING (run_id)
        WHERE first_seq >= start AND events <= stop
    )
    SELECT * EXCLUDE (bytes),
        floor(sum(bytes) OVER (ORDER BY run_id, first_seq) / ?) AS segment
    FROM pieces ORDER BY run_id, first_seq"""


class Span(NamedTuple):
    """The events of a run from `start` up to, not including, `stop`, and likewise texts."""

    uuid: str
    start: int
    stop: int
    first_text: int
    texts: int


def segments(session: Session, spans: Sequence[Span]) -> Iterator[tuple[Segment, int]]:
    """Each with its number of events."""
    session.db.register("wanted", pl.DataFrame(spans, Span._fields, orient="row").to_arrow())
    empty = join([])
    for pieces in session.frame(PIECES, [SEGMENT_BYTES]).partition_by("segment"):
        # With the pieces laid end to end, an event's place is its seq plus its run's shift.
        pieces = pieces.with_row_index("piece").with_columns(
            end=(pl.col("events") - pl.col("first_seq")).cum_sum()
        )
        session.db.register("pieces", pieces.to_arrow())
        tables = {name: _rows(session, name, pieces) for name in LOG_TABLES}
        log = {name: _as(table, empty[name].schema) for name, table in tables.items()}
        yield empty | log, pieces["end"][-1]


def _rows(session: Session, table: str, pieces: pl.DataFrame) -> pa.Table:
    """In order, each with the number of its `piece`."""
    if table == "_ledger":
        return pieces.to_arrow()
    # The bounds are spelt out, so that DuckDB skips the rest of the table.
    runs = f"FROM {table} WHERE run_id BETWEEN {pieces['run_id'][0]} AND {pieces['run_id'][-1]}"
    if table == "_texts":
        query = f"""
            FROM ({runs}) JOIN pieces USING (run_id)
            WHERE id >= first_text AND id < texts ORDER BY piece, id"""
        return session.db.sql(query).to_arrow_table()
    low, high = pieces.select(pl.min("first_seq"), pl.max("events")).row(0)
    rows = session.db.sql(f"""
        SELECT t.*, seq + shift AS place FROM ({runs} AND seq >= {low} AND seq < {high}) t
        JOIN (
            SELECT run_id, min(first_seq) AS low, max(events) AS high,
                max("end") - max(events) AS shift
            FROM pieces GROUP BY run_id) USING (run_id)
        WHERE seq >= low AND seq < high""").to_arrow_table()
    # Not in SQL, where an ASOF JOIN takes several times the time and memory of the whole merge.
    rows = rows.take(np.argsort(rows["place"].to_numpy(), kind="stable"))
    owners = np.searchsorted(pieces["end"].to_numpy(), rows["place"].to_numpy(), side="right")
    return rows.append_column("piece", pa.array(owners))


def _as(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    return rows.select(["piece", *schema.names[1:]]).rename_columns(schema.names).cast(schema)
