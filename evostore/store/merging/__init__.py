"""Copies runs between stores. They go in as segments, so each event lands once, as ever."""

import warnings
from collections.abc import Sequence
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from evostore.errors import EvostoreWarning, StoreError
from evostore.progress import progress_bar
from evostore.store import ingest
from evostore.store.database import Database
from evostore.store.merging.excerpts import Span, segments
from evostore.store.merging.foreign import Foreign
from evostore.store.queries import sandbox
from evostore.store.session import Session

HISTORIES = """
    SELECT uuid, list((events, digest) ORDER BY events), bool_or(seq IS NOT NULL),
        coalesce(max(texts), 0)
    FROM _ledger l LEFT JOIN (FROM _marks WHERE kind = 'retracted') m
        ON m.run_id = l.run_id AND m.seq = l.first_seq
    LEFT JOIN (SELECT run_id, count(*) AS texts FROM _texts GROUP BY 1) t ON t.run_id = l.run_id
    GROUP BY uuid ORDER BY min(l.run_id)"""
# A run's ledger has no gap and no overlap, and its uuid is its own and that of its first event.
MUDDLED = """
    SELECT uuid FROM _ledger l
    LEFT JOIN (SELECT run_id, try(detail ->> 'uuid') AS named FROM _marks WHERE seq = 0)
        USING (run_id)
    QUALIFY uuid IS DISTINCT FROM named OR run_id != min(run_id) OVER (PARTITION BY uuid)
        OR first_seq != lag(events, 1, 0) OVER (PARTITION BY run_id ORDER BY events)"""


class History(NamedTuple):
    """A run as one store has it."""

    path: Path
    ledger: list[tuple[int, str]]  # the events so far and their digest, after each piece
    retracted: bool
    texts: int

    @property
    def events(self) -> int:
        return self.ledger[-1][0]

    def agrees_with(self, other: "History") -> bool:
        """Whether one is the start of the other, retractions aside."""
        own = (run.ledger[:-1] if run.retracted else run.ledger for run in (self, other))
        shorter, longer = sorted(own, key=lambda ledger: ledger[-1])
        return shorter[-1] in longer


class Sources:
    """The runs of some stores. Once it is made, they are known to be readable."""

    def __init__(self, paths: Sequence[Path], where: str | None) -> None:
        self.runs: dict[str, list[History]] = {}
        self.chosen: set[str] = set()
        self.databases: dict[Path, Foreign] = {}
        with progress_bar("Reading", len(paths)) as show:
            for done, path in enumerate(paths):
                show(done)
                source = Foreign(path, create=False)
                self.databases[source.path] = source
                with source.read() as session:
                    self._survey(session, where)

    def _survey(self, session: Session, where: str | None) -> None:
        found = _histories(session)
        chosen = set(found)
        if where:
            ingest.rebuild(session)
            query = f"SELECT uuid FROM runs WHERE (\n{where}\n)"
            chosen = set(sandbox.query(session, query, ())["uuid"])
        for (uuid,) in session.rows(MUDDLED):
            if uuid in chosen:
                raise _refusal(uuid, f"{session.path} has a damaged ledger for the run")
            found.pop(uuid, None)
        for uuid, run in found.items():
            self.runs.setdefault(uuid, []).append(run)
        self.chosen |= chosen


def merge(target: Database, sources: Sources) -> tuple[list[int], int]:
    """The ids that the chosen runs have in `target`, and how many runs it lacked all or part of."""
    with target.read() as session:
        stored = _histories(session)
    wanted: dict[Path, list[Span]] = {}
    for uuid, offers in sources.runs.items():
        have = stored.get(uuid)
        if uuid not in sources.chosen:  # A retraction still follows a run that was merged before.
            offers = [run for run in offers if have and run.retracted and run.agrees_with(have)]
        run = reduce(partial(_longer, uuid), offers, have)
        if run and run is not have:
            start, first_text = (have.events, have.texts) if have else (0, 0)
            span = Span(uuid, start, run.events, first_text, run.texts)
            wanted.setdefault(run.path, []).append(span)
    if wanted:
        target.check_writable()
    total, done = sum(span.stop - span.start for spans in wanted.values() for span in spans), 0
    with progress_bar("Merging", total) as show:
        for path, spans in wanted.items():
            with sources.databases[path].read() as session:
                for segment, events in segments(session, spans):
                    target.deliver(segment)
                    show(done := done + events)
    with target.read() as session:
        ids = session.rows("SELECT run_id, uuid FROM _runs ORDER BY run_id")
    new = {span.uuid for spans in wanted.values() for span in spans}
    return [i for i, uuid in ids if uuid in sources.chosen or uuid in new], len(new)


def _histories(session: Session) -> dict[str, History]:
    return {uuid: History(session.path, *rest) for uuid, *rest in session.rows(HISTORIES)}


def _longer(uuid: str, first: History | None, second: History) -> History:
    if first is None:
        return second
    if not first.agrees_with(second):
        raise _refusal(uuid, f"{first.path} and {second.path} hold different runs")
    if first.retracted and second.retracted and first.ledger[-1] != second.ledger[-1]:
        message = f"Run {uuid} was retracted twice. The reason in {first.path} is kept."
        warnings.warn(message, EvostoreWarning, 2)
    return second if second.events > first.events else first


def _refusal(uuid: str, fault: str) -> StoreError:
    return StoreError(
        f"Nothing was merged: {fault} with the uuid {uuid}. `evostore audit` shows what was "
        "altered, and --where can leave that uuid out."
    )
