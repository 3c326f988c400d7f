"""A store's file and its inbox, shared between processes.

DuckDB admits many readers or one writer. So nobody keeps the file open, a producer that finds it in
use leaves its segment in the inbox, and whoever next gets to write drains the inbox first.
"""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from filelock import Timeout

from evostore.errors import EvostoreWarning, StoreError, cannot_write
from evostore.store import locks, names, objectives, upgrade
from evostore.store.delivery.backlog import catch_up
from evostore.store.delivery.inbox import Inbox, sync_folder
from evostore.store.delivery.wills import of_the_dead
from evostore.store.ingest import ingest
from evostore.store.older_format import open_older_format
from evostore.store.schema import FORMAT, log_sql, projections_sql
from evostore.store.session import Busy, Session

if TYPE_CHECKING:
    from evostore.events.segment import Segment

FOREIGN_WRITER_SECONDS = 2.0  # how long a read waits for a writer that is not evostore
READER_SECONDS = 60.0  # how long a rebuild waits for evostore's own reads to end
UPGRADE_SECONDS = 0.5  # how long opening an older store waits for its readers to end
STORAGE_VERSION = "v1.3.0"  # the oldest DuckDB that can read our views
DISK_ERRORS = duckdb.IOException, duckdb.TransactionException, duckdb.FatalException


class Database:
    objective: int | None = None  # the one that reads show as the fitness, of several

    def __init__(self, path: Path, create: bool) -> None:
        self.path = path.expanduser().resolve()
        if "?" in str(self.path):  # DuckDB would look for its write-ahead log in the wrong place
            raise StoreError(f"A store's path cannot have a question mark in it: {self.path}")
        self.inbox = Inbox(self.path)
        self.names: Mapping[str, str] = {}  # that reads show in place of these labels
        self._needs_upgrade = False  # as of the last session
        self._upgrade_error: StoreError | None = None
        if create and not self.path.exists():
            self._create()
        self._check()

    def _check(self) -> None:
        """Refuses a file that is no store, and upgrades an older store if it can be written."""
        self._open_when_free(partial(self._open_file, None)).close()
        # Processes that open it at once are each other's readers for a moment.
        deadline = time.monotonic() + UPGRADE_SECONDS
        while self._needs_upgrade and self._writable():
            self.drain()
            if not self._needs_upgrade or self._upgrade_error or time.monotonic() > deadline:
                break
            time.sleep(0.05)

    def _create(self) -> None:
        """Builds the store under another name, so that nobody ever sees half of one."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.inbox.lock("write"), locks.no_fork():
                if self.path.exists():
                    return
                draft = self.inbox.folder / "new-store.draft"
                for leftover in self.inbox.folder.glob(f"{draft.name}*"):
                    leftover.unlink()
                with Session(draft, writable=True) as session:
                    session.attach(f", STORAGE_VERSION '{STORAGE_VERSION}'")
                    with session.transaction():
                        session.db.execute(log_sql() + projections_sql())
                    session.checkpoint()
                draft.rename(self.path)
                sync_folder(self.path.parent)
        except (OSError, *DISK_ERRORS) as error:
            raise StoreError(cannot_write(self.path, error, "create a store at")) from None

    def showing(self, objective: int | None) -> "Database":
        other = copy(self)
        other.objective = objective
        return other

    def naming(self, names: Mapping[str, str]) -> "Database":
        other = copy(self)
        other.names = names
        return other

    @contextmanager
    def read(
        self,
        run_ids: Sequence[int] | None = None,
        outlet: Path | None = None,
        allow_damaged: bool = False,
    ) -> Iterator[Session]:
        """Sees all that was flushed, or only `run_ids`. It can write files only in `outlet`.

        With `allow_damaged`, an older store whose log cannot be projected has empty projections.
        """
        self.drain(wait=False)
        if self._writable():
            with suppress(OSError):  # A full disk must not stop a read.
                self.inbox.folder.mkdir(exist_ok=True)  # A copied store has none for its locks.
        try:
            with locks.shared(self.inbox.lock_file("read")), self._open_to_read(outlet) as session:
                if session.projection_error and not allow_damaged:
                    raise StoreError(
                        f"{self.path} has the format {session.format}, and its catalog cannot be "
                        f"rebuilt: {session.projection_error}. `evostore audit` checks its log."
                    )
                catch_up(session, self.inbox)
                if run_ids is not None:
                    session.restrict(run_ids)
                    names.show(session, self.names)
                    objectives.choose(session, self.objective)
                yield session
        finally:
            self.drain()  # This read may have kept a producer out.

    @contextmanager
    def write(self, wait: bool, threads: int | None = None) -> Iterator[Session | None]:
        """Yields None if the file is in use or read-only, or cannot be upgraded.

        It waits only for our own writers.
        """
        with self._alone(wait, threads) as session:
            if session and not self._ensure_upgraded(session):
                session = None
            spent = catch_up(session, self.inbox) if session else []
            yield session
            if session:
                session.checkpoint()
                for path in spent:
                    path.unlink(missing_ok=True)

    def _ensure_upgraded(self, session: Session) -> bool:
        """Returns whether the file has the current format. A failed upgrade is not repeated."""
        if session.format != FORMAT and not self._upgrade_error:
            try:
                upgrade.upgrade_store(session)
            except StoreError as error:
                self._upgrade_error = error
        self._needs_upgrade = session.format != FORMAT
        return not self._needs_upgrade

    def rebuild(self) -> list[str]:
        """Returns the names of the views and macros that it dropped and did not create again.

        The inbox comes last, since projections that are out of date cannot take its segments.
        """
        self._check_permissions()
        with self._alone(wait=True, patience=READER_SECONDS) as session:
            if session is None:
                raise StoreError(
                    f"{self.path} is in use. Close any program that has it open, "
                    "let any query or stream end, and try again."
                )
            dropped = upgrade.rebuild_store(session)
        self.drain()
        return dropped

    @contextmanager
    def _alone(
        self, wait: bool, threads: int | None = None, patience: float = 0.0
    ) -> Iterator[Session | None]:
        """It gives our own readers `patience` seconds to end."""
        deadline = time.monotonic() + patience
        try:
            with ExitStack() as stack:
                session = None
                while self._writable() and session is None:
                    try:
                        with ExitStack() as held:
                            held.enter_context(self.inbox.lock("write").acquire(blocking=wait))
                            held.enter_context(locks.no_fork())
                            held.enter_context(locks.exclusive(self.inbox.lock_file("read")))
                            session = held.enter_context(Session.open(self.path, True, threads))
                            stack.enter_context(held.pop_all())
                    except (Timeout, Busy):
                        break
                    except BlockingIOError:
                        if time.monotonic() >= deadline:
                            break
                        time.sleep(0.05)  # with no lock held, as a reader may need one to end
                yield session
        except (OSError, *DISK_ERRORS) as error:
            raise StoreError(cannot_write(self.path, error)) from None

    def deliver(self, segment: "Segment", threads: int | None = None) -> bool:
        """Returns once the segment is safe on disk: True if in the file, False if beside it."""
        trouble = None
        try:
            with self.write(wait=False, threads=threads) as session:
                # Our earlier segments were drained just now, unless they are damaged.
                if session and not ingest(session, segment):
                    return True
        except (StoreError, duckdb.Error) as error:
            trouble = error
        self.inbox.put(segment)
        if trouble:
            warnings.warn(f"Events wait in {self.inbox.folder}. {trouble}", EvostoreWarning, 2)
        return False

    def check_writable(self) -> None:
        self._check_permissions()
        if self._upgrade_error:
            self._upgrade_error = None  # Try again: the user may have removed the cause.
            self.drain()
        if self._upgrade_error:
            raise self._upgrade_error

    def _check_permissions(self) -> None:
        if not self._writable():
            raise StoreError(
                f"{self.path} or its folder is read-only. Make it writable, or use another store."
            )

    def _writable(self) -> bool:
        places = self.path, self.path.parent, *filter(Path.exists, [self.inbox.folder])
        return all(os.access(place, os.W_OK) for place in places)

    def drain(self, wait: bool = True) -> None:
        unsettled = Path(f"{self.path}.wal").exists()  # as after a kill before the checkpoint
        can_upgrade = self._needs_upgrade and not self._upgrade_error
        if unsettled or can_upgrade or self.inbox.pending() or of_the_dead(self.inbox):
            # If the file cannot take them, as on a full disk, the segments are safe where they are.
            with suppress(StoreError, duckdb.Error), self.write(wait):
                pass

    def _open_to_read(self, outlet: Path | None = None) -> Session:
        def open_session() -> Session:
            session = self._open_file(outlet)
            if session.format == FORMAT:
                return session
            session.close()
            return open_older_format(self.path, outlet)

        return self._open_when_free(open_session)

    def _open_file(self, outlet: Path | None) -> Session:
        session = Session.open(self.path, writable=False, outlet=outlet)
        self._needs_upgrade = session.format != FORMAT
        return session

    def _open_when_free(self, attempt: Callable[[], Session]) -> Session:
        with suppress(Busy):
            return attempt()
        # With the lock in hand, whoever still holds the file is not evostore.
        with ExitStack() as stack:
            if os.access(self.inbox.folder, os.W_OK):
                stack.enter_context(self.inbox.lock("write").acquire(poll_interval=0.002))
            deadline = time.monotonic() + FOREIGN_WRITER_SECONDS
            while time.monotonic() < deadline:
                with suppress(Busy):
                    return attempt()
                time.sleep(0.05)
            return attempt()
