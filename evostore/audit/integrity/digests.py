"""Computes each run's digest again, at every point where the ledger noted it."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise

from evostore.audit.claims import Claim
from evostore.audit.findings import Audit, Fault
from evostore.events.digest import Digest, chained
from evostore.progress import progress_bar
from evostore.store.reader import SOURCES, Stream
from evostore.store.session import Session


def check_digests(audit: Audit, session: Session, claims: dict[int, Claim], only: str) -> None:
    streams = {name: Stream(session, name, only) for name in SOURCES}
    run_ids = {*claims}.union(*(stream.run_ids for stream in streams.values()))
    uuids = Counter(claim.ledger[0].uuid for claim in claims.values() if claim.ledger)
    done, total = 0, sum(len(claim.ledger) for claim in claims.values())
    with progress_bar("Checking digests", total) as show:
        for run_id in sorted(run_ids):
            claim = claims.get(run_id, Claim())
            with audit.checking("digests", run_id):
                claim.check()
                if uuids[claim.ledger[0].uuid] > 1:
                    raise Fault("another run has the same uuid", 0)
                for _ in _follow_ledger(run_id, claim, streams):
                    show(done := done + 1)


def check_none_is_missing(audit: Audit, claims: dict[int, Claim]) -> None:
    """Run ids count from 1, so a gap shows a removal. That of the last run leaves no trace."""
    ids = [0, *sorted(run_id for run_id in claims if run_id > 0)]
    for before, after in pairwise(ids):
        if after > before + 1:
            others = f", and so are those up to {after - 1}" * (after > before + 2)
            audit.note("digests", before + 1, Fault(f"the run is gone from the log{others}"))


def _follow_ledger(run_id: int, claim: Claim, streams: dict[str, Stream]) -> Iterator[None]:
    digest, texts, marks, appended = Digest(), _texts(streams["texts"], run_id), claim.marks[:], []
    for entry in claim.ledger:
        for records, words in streams["steps"].take(run_id, entry.events):
            digest.add_rows("steps", records)
            digest.add_rows("words", words)
        for records, _ in streams["notes"].take(run_id, entry.events):
            digest.add_rows("notes", records)
        while marks and marks[0].seq < entry.events:
            if (mark := marks.pop(0)).kind == "retracted":
                appended.append(mark)
            else:
                digest.add_mark(mark)
        # A text has no seq, so only the digest tells how many there were by now.
        while reduce(chained, appended, digest.so_far()) != entry.digest:
            if (text := next(texts, None)) is None:
                span = f"events {entry.first_seq} to {entry.events - 1}"
                raise Fault(f"{span}, or the run's texts, do not match the ledger's digest")
            digest.add_texts([text])
        yield
    beyond = [r["seq"][0] for name in ("steps", "notes") for r, _ in streams[name].take(run_id)]
    if beyond := beyond + [mark.seq for mark in marks]:
        raise Fault(f"the ledger ends before it, at {claim.ledger[-1].events - 1}", min(beyond))
    if next(texts, None) is not None:
        raise Fault("it has a text that no digest covers")


def _texts(stream: Stream, run_id: int) -> Iterator[str]:
    numbered = (row for records, _ in stream.take(run_id) for row in records.tolist())
    for expected, (number, text) in enumerate(numbered):
        if number != expected:
            raise Fault(f"text {min(number, expected)} is missing or comes twice")
        yield text
