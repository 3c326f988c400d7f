"""Events on their way to the store: a piece of one run, and a segment of many, as Arrow tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evostore.events.keyframes import MEMBER, Keyframe
from evostore.events.rows import NOTE, STEP, TRIAL

# The log's tables and the keyframes. Until it is stored, a run_id is a row number in "_ledger".
Segment = dict[str, pa.Table]
Columns = dict[str, NDArray[Any]]
Records = Sequence[tuple[Any, ...]]
Owner = Any  # the run of some rows, or an array with the run of each
Worded = tuple[Owner, Columns, NDArray[np.uint32]]  # rows, and their words


class Mark(NamedTuple):
    """A run's first or last event, or its retraction."""

    seq: int
    generation: int
    kind: str
    detail: str


@dataclass(frozen=True)
class Piece:
    """The events of one run from `first_seq` up to, not including, `events`."""

    uuid: str
    first_seq: int
    events: int
    digest: str
    steps: Columns  # of STEP or of TRIAL
    words: NDArray[np.uint32]
    notes: Columns
    texts: list[tuple[int, str]]
    marks: list[Mark]
    will: "Piece | None" = None  # of a run that goes on: how it ends, should no more of it come
    keyframes: Sequence[Keyframe] = ()

    @classmethod
    def of_mark(cls, uuid: str, digest: str, mark: Mark) -> "Piece":
        empty: Columns = {"individual": np.empty(0, np.int32)}
        words = np.empty(0, np.uint32)
        return cls(uuid, mark.seq, mark.seq + 1, digest, empty, words, empty, [], [mark])

    @property
    def nbytes(self) -> int:
        arrays = [self.words, *self.steps.values(), *self.notes.values()]
        return sum(a.nbytes + 100 for a in arrays) + sum(len(text) for _, text in self.texts)


def join(pieces: Sequence[Piece]) -> Segment:
    """Keeps each run's rows together, which lets DuckDB skip the other runs when it reads one."""
    runs: dict[str, list[Piece]] = {}
    for piece in pieces:
        runs.setdefault(piece.uuid, []).append(piece)
    owned = [(run, piece) for run, own in enumerate(runs.values()) for piece in own]

    ledger = [
        (run, uuid, own[0].first_seq, own[-1].events, own[-1].digest)
        for run, (uuid, own) in enumerate(runs.items())
    ]
    texts = [(run, *text) for run, piece in owned for text in piece.texts]
    marks = [(run, *mark) for run, piece in owned for mark in piece.marks]
    steps = [(run, piece.steps, piece.words) for run, piece in owned]
    notes = [(run, piece.notes) for run, piece in owned]
    keyframes = [(run, *frame) for run, piece in owned for frame in piece.keyframes]
    return assemble(ledger, marks, texts, steps, notes, keyframes)


def assemble(
    ledger: Records,
    marks: Records,
    texts: Records,
    steps: Sequence[Worded],
    notes: Sequence[tuple[Owner, Columns]],
    keyframes: Sequence[Worded] = (),
) -> Segment:
    number, text = pa.int64(), pa.string()
    return {
        "_ledger": _table(ledger, uuid=text, first_seq=number, events=number, digest=text),
        "_marks": _table(marks, seq=number, generation=number, kind=text, detail=text),
        "_texts": _table(texts, id=number, text=text),
        "_steps": _with_words([part for part in steps if "generation" in part[1]], STEP),
        "_trials": _with_words([part for part in steps if "generation" not in part[1]], TRIAL),
        "_notes": pa.table(_concatenate(notes, NOTE)),
        "_keyframes": _with_words(keyframes, MEMBER),
    }


def concatenate(segments: Sequence[Segment]) -> Segment:
    """As one segment, whose ledger may have several rows for a run."""
    firsts = np.cumsum([0, *(len(segment["_ledger"]) for segment in segments)], dtype=np.int32)

    def moved(table: pa.Table, first: np.int32) -> pa.Table:
        return table.set_column(0, "run_id", pa.array(table["run_id"].to_numpy() + first))

    return {
        name: pa.concat_tables(map(moved, (segment[name] for segment in segments), firsts))
        for name in segments[0]
    }


def _with_words(parts: Sequence[Worded], row: np.dtype[Any]) -> pa.Table:
    columns = _concatenate([part[:2] for part in parts], row)
    offsets = np.cumulative_sum(columns.pop("word_count"), dtype=np.int32, include_initial=True)
    words = _joined([part[2] for part in parts], np.dtype("u4"))
    return pa.table({**columns, "words": pa.ListArray.from_arrays(offsets, words)})


def _concatenate(parts: Sequence[tuple[Owner, Columns]], row: np.dtype[Any]) -> Columns:
    parts = [(run, part) for run, part in parts if len(part["individual"])]
    runs = [np.broadcast_to(np.int32(run), len(part["individual"])) for run, part in parts]
    columns = {name: _joined([p[name] for _, p in parts], row[name]) for name in row.names or ()}
    return {"run_id": _joined(runs, np.dtype("i4")), **columns}


def _joined(arrays: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    # Arrow's pool keeps its pages. Fresh ones from the system cost more than the copy itself.
    memory = pa.allocate_buffer(sum(array.nbytes for array in arrays))
    return np.concatenate([np.empty(0, dtype), *arrays], out=np.frombuffer(memory, dtype))


def _table(records: Records, **types: pa.DataType) -> pa.Table:
    schema = pa.schema({"run_id": pa.int32(), **types})
    return pa.table([[record[i] for record in records] for i in range(len(schema))], schema=schema)
