"""A run's digest, as docs/format.md defines it: for those who write events and those who check."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evostore.events.identity import canonical
from evostore.events.segment import Mark

FORM = b"evostore digest 1"
STREAMS = "marks", "texts", "steps", "words", "notes"
# What a mark holds besides its facts. It differs when the run is repeated, so it is not digested.
OF_THE_ATTEMPT = frozenset(
    ("experiment", "uuid", "key", "sample", "started_at", "provenance", "resumed_from")
) | {"seconds", "error", "open_generation"}


class Digest:
    """Takes a run's events in order, in portions of any size."""

    def __init__(self) -> None:
        self._streams = {name: hashlib.sha256() for name in STREAMS}

    def add_mark(self, mark: Mark) -> None:
        self._streams["marks"].update(_digested(mark))

    def add_texts(self, texts: Iterable[str]) -> None:
        self._streams["texts"].update(text_bytes(texts))

    def add_rows(self, stream: str, rows: NDArray[Any]) -> None:
        self._streams[stream].update(row_bytes(rows))

    def copy(self) -> "Digest":
        other = Digest()
        other._streams = {name: stream.copy() for name, stream in self._streams.items()}
        return other

    def so_far(self) -> str:
        return _combined(self._streams.values())


def at_once(*streams: bytes | memoryview) -> str:
    """The digest of a whole run from the bytes of its STREAMS, for those with many short runs."""
    return _combined(map(hashlib.sha256, streams))


def _combined(hashes: Iterable[Any]) -> str:
    return hashlib.sha256(FORM + b"".join([own.digest() for own in hashes])).hexdigest()


def text_bytes(texts: Iterable[str]) -> bytes:
    return "".join(map(json.dumps, texts)).encode()


def row_bytes(rows: NDArray[Any]) -> memoryview:
    """Steps, words or notes. It makes their NaNs alike, as DuckDB may not keep them apart."""
    for name in rows.dtype.names or ():
        if rows.dtype[name].kind == "f":
            column = rows[name]
            column[np.isnan(column)] = np.nan
    return rows.view(np.uint8).data


def mark_bytes(seq: int, generation: int, kind: str, detail: dict[str, Any]) -> bytes:
    facts = {k: v for k, v in detail.items() if k not in OF_THE_ATTEMPT}
    return canonical([seq, generation, kind, facts]).encode()


def chained(digest: str, mark: Mark) -> str:
    """The digest after a mark that is appended later, by someone who has not read the events."""
    return hashlib.sha256(FORM + digest.encode() + _digested(mark)).hexdigest()


def _digested(mark: Mark) -> bytes:
    return mark_bytes(mark.seq, mark.generation, mark.kind, json.loads(mark.detail))
