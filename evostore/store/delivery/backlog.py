"""Takes in what waits in the inbox: segments, and the wills of producers that are gone."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from evostore.errors import EvostoreWarning
from evostore.store.delivery.inbox import Damaged, Inbox
from evostore.store.delivery.wills import of_the_dead
from evostore.store.ingest import ingest
from evostore.store.session import Session

if TYPE_CHECKING:
    from evostore.events.segment import Segment

BATCH_BYTES = 64 << 20  # Small segments go in together, as a transaction costs more than they do.


def catch_up(session: Session, inbox: Inbox) -> list[Path]:
    """Returns the files that are of no more use once the session's writes are safe."""
    dead = of_the_dead(inbox)  # first, or a producer's last segment could arrive unseen
    wills = [will for own in dead.values() for will in own]
    paths = [*inbox.in_order(), *wills]
    faults: dict[Path, str] = {}
    for batch in _batches(inbox, paths, faults):
        from evostore.events.segment import concatenate

        pieces = [
            (path, uuid) for path in batch for uuid in batch[path]["_ledger"]["uuid"].to_pylist()
        ]
        for row in ingest(session, concatenate(list(batch.values()))):
            path, uuid = pieces[row]
            if path.suffix != ".will":  # A will for events that never came is no fault.
                faults[path] = f"the events before it in run {uuid} are missing"
    for path, fault in faults.items():
        kept = inbox.set_aside(path) if session.writable else path
        message = f"A segment was left out, as {fault}. All else is stored, and it is kept: {kept}"
        warnings.warn(message, EvostoreWarning, 2)
    if session.writable:
        inbox.sweep()
    return [*paths, *dead]


def _batches(
    inbox: Inbox, paths: list[Path], faults: dict[Path, str]
) -> Iterator[dict[Path, "Segment"]]:
    batch, size = {}, 0
    for path in paths:
        try:
            batch[path] = inbox.read(path)
        except Damaged as error:
            faults[path] = f"it is damaged ({error})"
            continue
        size += sum(table.nbytes for table in batch[path].values())
        if size >= BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
