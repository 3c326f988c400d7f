"""Locks that a process cannot lose by accident, and that end when it does.

DuckDB's own lock is dropped when the process closes any descriptor of the file, as happens when a
second thread ends its read, or when it copies the file. These are on files of their own.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Waits for whoever has it alone. It needs no right to write, and does without a file."""
    with ExitStack() as stack:
        if sys.platform != "win32":  # There, DuckDB's lock cannot be dropped.
            with suppress(OSError):
                stack.enter_context(_flock(path, os.O_RDONLY, fcntl.LOCK_SH))
        yield


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Raises BlockingIOError if anyone shares it."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            stack.enter_context(_flock(path, os.O_RDWR, fcntl.LOCK_EX | fcntl.LOCK_NB))
        yield


def is_held(path: Path) -> bool:
    """Whether a living process has this FileLock. Where that cannot be told, it is taken to."""
    try:
        if sys.platform == "win32":
            path.unlink()  # refused while it is open
        else:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


@contextmanager
def _flock(path: Path, mode: int, operation: int) -> Iterator[None]:
    owner, descriptor = os.getpid(), os.open(path, mode | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        if os.getpid() == owner:  # Closing is not enough, if a fork has the descriptor too.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


_writers: list[int] = []  # the threads that have a store open for writing
_quiet = threading.Condition(threading.Lock())


@contextmanager
def no_fork() -> Iterator[None]:
    """Makes other threads wait with a fork. A child that closed the file would undo writes."""
    with _quiet:
        _writers.append(threading.get_ident())
    try:
        yield
    finally:
        with _quiet:
            _writers.remove(threading.get_ident())
            _quiet.notify_all()


def _await_quiet() -> None:
    _quiet.acquire()
    _quiet.wait_for(lambda: set(_writers) <= {threading.get_ident()})


if sys.platform != "win32":
    import filelock  # noqa: F401  # first, so that its own hook runs after ours: writers need it

    os.register_at_fork(
        before=_await_quiet, after_in_parent=_quiet.release, after_in_child=_quiet.release
    )
