"""Gathers the pieces of runs into segments, since one write costs the same for many runs."""

import os
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

from evostore.errors import EvostoreWarning, StoreError
from evostore.events.segment import Piece, Segment, join
from evostore.store.database import Database
from evostore.store.delivery.inbox import Inbox
from evostore.store.delivery.wills import Wills

SEGMENT_BYTES = 64 << 20
SEGMENT_SECONDS = 5.0
TICK = 0.25


class Outbox:
    """Threads may share one. While one of them writes, the others fill the next segment."""

    def __init__(self, database: Database, threads: int | None = None) -> None:
        self.due = False  # by size, or once `keep_time` was called, by time
        self._database, self._threads = database, threads
        self._pieces: list[Piece] = []
        self._bytes = 0
        self._sent_at = time.monotonic()
        self._filling, self._sending = threading.Lock(), threading.Lock()
        # Each with its wills. A failed write may have landed, so it is tried again just as it was.
        self._unsent: deque[tuple[Segment, list[Piece]]] = deque()
        self._going: dict[str, Piece] = {}  # the will of each run that has not ended
        self._wills = Wills(database.inbox)
        self._closed = threading.Event()
        self.inherited = False  # by a fork, which must leave the runs to its parent
        _OUTBOXES.add(self)

    def keep_time(self, overdue: Callable[[], None]) -> None:
        """Starts a thread that calls `overdue` while a segment is due and nobody sends it."""

        def tick() -> None:
            while not self._closed.wait(TICK):
                try:
                    if self.due:
                        overdue()
                except StoreError as error:
                    warnings.warn(f"Events wait in memory. {error}", EvostoreWarning, 1)
                with self._filling:
                    self.due |= time.monotonic() - self._sent_at >= SEGMENT_SECONDS

        threading.Thread(target=tick, name="evostore-outbox", daemon=True).start()

    def add(self, piece: Piece | None) -> None:
        if piece:
            with self._filling:
                self._pieces.append(piece)
                self._bytes += piece.nbytes
                self.due |= self._bytes >= SEGMENT_BYTES
                if piece.will:
                    self._going[piece.uuid] = piece.will
                else:
                    self._going.pop(piece.uuid, None)

    def abandon(self, uuid: str) -> None:
        """Ends a run of which no more will come, as `interrupted`."""
        self.add(self._going.get(uuid))

    def send_if_due(self) -> None:
        if self.due:
            with self._sending:
                if self.due:
                    self._send()

    def send(self) -> None:
        with self._sending:
            self._send()

    def close(self) -> None:
        """Ends the runs that are still going, and stores everything."""
        self._closed.set()
        for uuid in list(self._going):
            self.abandon(uuid)
        with self._sending:
            try:
                self._send()
            except StoreError as error:
                raise StoreError(f"{error} {self._rescue()}") from None
            finally:
                self._wills.release()
        self._database.drain()

    def _send(self) -> None:
        with self._filling:
            pieces, wills = self._pieces[:], list(self._going.values())
            self._bytes, self._sent_at, self.due = 0, time.monotonic(), False
        if pieces:
            self._unsent.append((join(pieces), wills))
            with self._filling:
                del self._pieces[: len(pieces)]
        while self._unsent:
            segment, wills = self._unsent[0]
            if wills:
                self._wills.add(join(wills))
            if self._database.deliver(segment, self._threads):
                self._wills.discard(keep=1 if wills else 0)
            self._unsent.popleft()

    def _rescue(self) -> str:
        """Saves what the store's disk would not take, and says how that went."""
        try:
            folder = Path(tempfile.mkdtemp(prefix="evostore-rescued-"))
            elsewhere = Inbox(folder / self._database.path.name)
            try:
                # Named to come after any segment that waits in the store's own inbox.
                stamp = f"rescued-{time.time_ns()}"
                for i, (segment, _) in enumerate(self._unsent):
                    elsewhere.put(segment, f"{stamp}-{i:09}.segment")
            except StoreError:
                shutil.rmtree(folder)
                raise
        except (OSError, StoreError):
            return "All that was flushed is safe, but the events since then could not be stored."
        self._wills.discard(keep=0)  # They would end the runs before these events arrive.
        return (
            f"Nothing is lost: move the .segment files from {elsewhere.folder} to "
            f"{self._database.inbox.folder}, and the next command stores them."
        )


def _disown() -> None:
    for outbox in _OUTBOXES:
        outbox.inherited = outbox.due = True  # so that the next call finds out


_OUTBOXES: WeakSet[Outbox] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Puts off Ctrl-C until the block ends, so that it cannot part events from their digest."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)
