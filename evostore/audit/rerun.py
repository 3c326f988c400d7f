"""Runs a run's seed again, and compares the events as they come. It stores nothing."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from evostore.audit.claims import Claim
from evostore.audit.differences import Difference, in_rows
from evostore.audit.findings import Fault
from evostore.audit.origin import LIBRARIES
from evostore.engines.setup import Plan
from evostore.events.identity import provenance
from evostore.events.segment import Piece
from evostore.experiment.worker import Worker
from evostore.store.reader import END, Stream


def check_rerun(run_id: int, claim: Claim, plan: Plan, streams: Mapping[str, Stream]) -> None:
    stops = claim.marks[1].seq if len(claim.marks) > 1 else claim.ledger[-1].events
    # A run that was cut short has the first events of a whole one, but for the step in progress.
    end = END if claim.finished else stops - 1
    texts = [text for records, _ in streams["texts"].take(run_id) for text in records["text"]]
    for piece in _pieces(plan):
        found = [*_in_names_and_ending(piece, texts, stops, claim.finished)]
        for name in "steps", "notes":
            logged = streams[name].take(run_id, min(piece.events, end))
            found += in_rows(name, list(logged), piece, end)
        if found:
            seq, detail = min(found, key=lambda difference: difference[0])
            raise Fault(f"{detail}; {_versions(claim, plan)}", seq)
        if piece.events >= end:
            return


def _in_names_and_ending(
    piece: Piece, texts: list[str], stops: int, finished: bool
) -> Iterator[Difference]:
    for number, text in piece.texts:
        if number < len(texts) and texts[number] != text:
            yield (
                min(piece.events, stops),
                f"by here it names {texts[number]!r:.80}, the rerun {text!r:.80}",
            )
    for mark in piece.marks:
        status = json.loads(mark.detail)["status"]
        if mark.seq < stops or (finished and (mark.seq, status) != (stops, "finished")):
            yield min(mark.seq, stops), f"the rerun ends at event {mark.seq}, as {status}"


def _pieces(plan: Plan) -> Iterator[Piece]:
    worker = Worker([plan], {})
    worker.begin(0)
    while True:
        stretch = worker.advance()
        if stretch.status == "interrupted":
            raise KeyboardInterrupt
        if stretch.piece:
            yield stretch.piece
        if stretch.status:
            return


@cache
def _here() -> dict[str, Any]:
    return provenance()


def _versions(claim: Claim, plan: Plan) -> str:
    def listed(made: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
        libraries = {name: settings[name] for name in LIBRARIES if name in settings}
        return {**made.get("versions", {}), "platform": made.get("platform"), **libraries}

    then = listed(claim.details[0]["provenance"], claim.identity.settings)
    now = listed(_here(), plan.identity.settings)
    changed = [
        f"{name} was {then.get(name)} and is {x}" for name, x in now.items() if then.get(name) != x
    ]
    return ", ".join(changed) or "no version differs"
