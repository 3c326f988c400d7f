"""How the runs of a process that was killed come to be `interrupted`.

Before a producer stores events of a run that goes on, it leaves a will in the inbox: a segment with
the last event that the run should get if it went no further. It holds a lock for as long as it
lives. Whoever finds wills with no lock ingests them, and only one that fits the ledger's end lands.
"""

from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from filelock import FileLock

from evostore.errors import StoreError, cannot_write
from evostore.store.delivery.inbox import Inbox
from evostore.store.locks import is_held

if TYPE_CHECKING:
    from evostore.events.segment import Segment


class Wills:
    """Those of one producer."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._name = inbox, uuid4().hex
        self._life: FileLock | None = None
        self._files: list[Path] = []
        self._count = 0

    def add(self, will: "Segment") -> None:
        if self._life is None:
            try:
                life = self._inbox.lock(self._name)
                life.acquire()
            except OSError as error:
                raise StoreError(cannot_write(self._inbox.folder, error)) from None
            self._life = life
        self._count += 1
        self._files.append(self._inbox.put(will, f"{self._name}.{self._count}.will"))

    def discard(self, keep: int) -> None:
        """All but the newest `keep`, once the file itself has gone past them."""
        while len(self._files) > keep:
            self._files.pop(0).unlink(missing_ok=True)

    def release(self) -> None:
        if self._life:
            self._life.release()
            Path(self._life.lock_file).unlink(missing_ok=True)
            self._life = None


def of_the_dead(inbox: Inbox) -> dict[Path, list[Path]]:
    """The lock of each producer that is gone, with its wills."""
    locks = {inbox.lock_file(path.name.partition(".")[0]) for path in inbox.folder.glob("*.will")}
    # Listed again, since until the lock was tried its producer could add and discard wills.
    dead = [lock for lock in sorted(locks) if not is_held(lock)]
    return {lock: sorted(inbox.folder.glob(f"{lock.stem}.*.will")) for lock in dead}
