"""Reads the log's rows as they were written, in order and in bounded memory. It uses no macro."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evostore.events import rows
from evostore.jit import Array
from evostore.store.session import Session

WINDOW_BYTES = 16 << 20
END = 2**63 - 1
# For each stream: its rows, and about how many bytes one takes. A text's seq is its id.
SOURCES = {
    "steps": (
        """FROM _steps UNION ALL BY NAME
        SELECT *, individual AS generation, individual::BIGINT + 1 AS evaluation FROM _trials""",
        "64 + 4 * len(words)",
    ),
    "notes": ("FROM _notes", "100"),
    "texts": ("SELECT run_id, id::BIGINT AS seq, text FROM _texts", "100 + strlen(text)"),
}
# A window is some short runs or a stretch of a long one, which is what DuckDB can skip to.
WINDOWS = """
    WITH blocks AS (
        SELECT run_id, min(seq) AS low, max(seq) AS high, sum({size}) AS bytes
        FROM ({source}) WHERE {only} GROUP BY run_id, seq >> 10
    ), placed AS (
        SELECT *, sum(bytes) OVER (ORDER BY run_id) // $1 AS batch,
            CASE WHEN sum(bytes) OVER (PARTITION BY run_id) > $1
                THEN sum(bytes) OVER (PARTITION BY run_id ORDER BY low) // $1 END AS part
        FROM blocks
    )
    SELECT list_sort(list(DISTINCT run_id)), min(low), max(high)
    FROM placed GROUP BY batch, part ORDER BY min(run_id), min(low)"""


class Rows(NamedTuple):
    records: Array
    words: Array  # of steps


class Stream:
    """The steps, notes or texts of the runs that meet `only`. Take them run by run, ascending."""

    def __init__(self, session: Session, name: str, only: str) -> None:
        source, size = SOURCES[name]
        query = WINDOWS.format(source=source, size=size, only=only)
        windows = session.wait_for(lambda: session.rows(query, [WINDOW_BYTES]))
        self.run_ids = {run_id for run_ids, _, _ in windows for run_id in run_ids}
        self.window_starts: list[int] = [low for _, low, _ in windows]
        self._parts = self._read(session, name, only, windows)
        self._next = next(self._parts, None)

    def peek_seq_range(self) -> tuple[int, int] | None:
        """The first and last `seq` of the rows that are loaded and not yet taken."""
        if self._next is None:
            return None
        seqs = self._next[1].records["seq"]
        return int(seqs[0]), int(seqs[-1])

    def take(self, run_id: int, end: int = END) -> Iterator[Rows]:
        """The run's next rows, up to the event `end`. It passes over those of earlier runs."""
        while self._next and self._next[0] <= run_id:
            run, (records, words) = self._next
            if run == run_id and end != END and records["seq"][-1] >= end:
                count = int(np.searchsorted(records["seq"], end))
                used = int(records["word_count"][:count].sum()) if len(words) else 0
                self._next = run, Rows(records[count:], words[used:])
                if count:
                    yield Rows(records[:count], words[:used])
                return
            self._next = next(self._parts, None)
            if run == run_id:
                yield Rows(records, words)

    def _read(
        self, session: Session, name: str, only: str, windows: list[Any]
    ) -> Iterator[tuple[int, Rows]]:
        for run_ids, low, high in windows:
            query = (
                f"FROM ({SOURCES[name][0]}) WHERE {only} AND seq BETWEEN {low} AND {high} "
                f"AND run_id BETWEEN {run_ids[0]} AND {run_ids[-1]}"
            )
            table = _in_order(session.wait_for(session.db.sql(query).to_arrow_table), low)
            records, words, offsets = _packed(name, table)
            starts = [*np.searchsorted(table["run_id"].to_numpy(), run_ids), len(table)]
            del table
            for run_id, start, end in zip(run_ids, starts, starts[1:], strict=False):
                yield run_id, Rows(records[start:end], words[offsets[start] : offsets[end]])


def _in_order(table: pa.Table, low: int) -> pa.Table:
    """They mostly are, and ORDER BY would take longer than all the rest."""
    places = np.clip(table["seq"].to_numpy() - low, 0, 2**32 - 1)
    order = table["run_id"].to_numpy().astype(np.int64) << 32 | places
    return table.take(np.argsort(order, kind="stable")) if (order[1:] < order[:-1]).any() else table


def _packed(name: str, table: pa.Table) -> tuple[Array, Array, Array]:
    """The records, their words, and where each record's words start."""
    row = {"steps": rows.STEP, "notes": rows.NOTE}.get(name) or [("seq", "i8"), ("text", "O")]
    records, words = np.zeros(len(table), row), np.empty(0, "<u4")
    for field in {*table.column_names} & {*(records.dtype.names or ())}:
        records[field] = table[field].to_numpy()
    if name != "steps":
        return records, words, np.zeros(len(table) + 1, np.int64)
    lists = table["words"].combine_chunks()
    flat, offsets = lists.flatten(), lists.offsets.to_numpy()
    records["word_count"] = np.diff(offsets)
    if flat.null_count:  # No word is ever NULL, so such a step must not pass for any other.
        records["code"][pc.list_parent_indices(lists).filter(flat.is_null())] = -1
    return records, flat.fill_null(0).to_numpy(), offsets - offsets[0]
