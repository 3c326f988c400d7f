"""Gathers whole runs into a segment, log by log, since most runs are too short to go one by one."""

import json
from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np

from evostore.events.digest import at_once, mark_bytes, row_bytes, text_bytes
from evostore.events.identity import RELEASE
from evostore.events.segment import Columns, Mark, assemble
from evostore.formats.events import Events, events
from evostore.formats.files import File
from evostore.formats.logs import Array, Log
from evostore.formats.naming import Namer, hash_location
from evostore.store.database import Database

RUN_BYTES = 2500  # of rows, that cost the store as much as a run's first and last events


class Batch:
    def __init__(self, started_at: str) -> None:
        """All batches of one import share `started_at`, which marks their runs as independent."""
        self.nbytes, self._started_at = 0, started_at
        self._ledger: list[tuple[Any, ...]] = []
        self._marks: list[tuple[Any, ...]] = []
        self._texts: list[tuple[Any, ...]] = []
        self._steps: list[tuple[Array, Columns, Array]] = []
        self._notes: list[tuple[Array, Columns]] = []
        self._versions = {"evostore": version("evostore")}

    def add(self, log: Log, namer: Namer, file: File) -> list[str]:
        """Returns the uuids of its runs."""
        own, first = events(log), len(self._ledger)
        sealed = list(_sealed(log, own))
        digests, location = [digest for *_, digest in sealed], hash_location(file)
        uuids = namer.uuids(log.prints or [*map(str.encode, digests)], digests, location)
        origin = {
            "format": log.format,
            "file": file.name,
            "generations": log.generations is not None,
            "location": location,
            "run_count": len(uuids),
        }
        provenance = {"versions": self._versions, "release": RELEASE, **origin}
        attempt = json.dumps({"started_at": self._started_at, "provenance": provenance})[1:-2]
        for run, (uuid, (facts, end, digest)) in enumerate(zip(uuids, sealed, strict=True), first):
            # A seed in a foreign log need not name a draw, so each run is a sample of its own.
            names = f'"uuid": "{uuid}", "key": "{uuid}", "sample": "{uuid}"'
            source = f'"index": {run - first}'
            if source_sample := log.runs[run - first].source_sample:
                source += f', "source_sample": {json.dumps(source_sample)}'
            detail = f"{facts[:-1]}, {names}, {attempt}, {source}}}}}"
            self._marks += (run, 0, 0, "started", detail), (run, *end)
            self._ledger.append((run, uuid, 0, end.seq + 1, digest))
            self._texts += ((run, *text) for text in enumerate(own.texts))

        runs, counts = np.arange(first, len(self._ledger)), np.diff(own.bounds, axis=0)
        self._steps.append((runs.repeat(counts[:, 0]), _columns(own.steps), own.words))
        self._notes.append((runs.repeat(counts[:, 2]), _columns(own.notes)))
        self.nbytes += own.steps.nbytes + own.words.nbytes + own.notes.nbytes
        self.nbytes += RUN_BYTES * len(runs)
        return uuids

    def deliver(self, database: Database) -> None:
        if self._ledger:
            segment = assemble(self._ledger, self._marks, self._texts, self._steps, self._notes)
            database.deliver(segment)


def _columns(rows: Array) -> Columns:
    return {name: rows[name] for name in rows.dtype.names or ()}


def _sealed(log: Log, own: Events) -> Iterator[tuple[str, Mark, str]]:
    """For each run, the facts of its first event, its last event, and its digest."""
    arrays = own.steps, own.words, own.notes
    texts, (steps, words, notes) = text_bytes(own.texts), map(row_bytes, arrays)
    spans = pairwise((own.bounds * [array.itemsize for array in arrays]).tolist())
    generations, identity = own.steps["generation"][own.bounds[1:, 0] - 1].tolist(), None
    for run, (a, b), seq, last in zip(log.runs, spans, own.ends.tolist(), generations, strict=True):
        if run.identity is not identity:  # Neighbours mostly share one.
            identity = run.identity
            stored_fields = identity.without()
            facts, opening = json.dumps(stored_fields), mark_bytes(0, 0, "started", stored_fields)
        end, closing = _ending(seq, last, run.status, run.stop_reason)
        marks = opening + closing
        digest = at_once(marks, texts, steps[a[0] : b[0]], words[a[1] : b[1]], notes[a[2] : b[2]])
        yield facts, end, digest


@lru_cache(4096)  # Many short runs end alike.
def _ending(seq: int, generation: int, status: str, stop_reason: str | None) -> tuple[Mark, bytes]:
    """A run's last event, and its bytes for the digest."""
    detail = {"status": status} | ({"stop_reason": stop_reason} if stop_reason else {})
    mark = Mark(seq, generation, "ended", json.dumps(detail))
    return mark, mark_bytes(seq, generation, "ended", detail)
