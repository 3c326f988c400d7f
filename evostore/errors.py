"""What a user's mistake raises. Each message names the cause and, where there is one, the fix."""

import os
import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

CONTROL_CODES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != 10}


class EvostoreError(Exception):
    """The base of every error that evostore raises on purpose."""


class SpecError(EvostoreError, ValueError):
    """An experiment's spec cannot be run."""


class RecordError(EvostoreError, ValueError):
    """The recorder refused a call. Nothing of that call was recorded."""


class RecordTypeError(RecordError, TypeError):
    """The recorder was given a value of the wrong type."""


class RunError(EvostoreError):
    """Some runs failed, as when the user's own function raised. The others were done."""


class LogError(EvostoreError, ValueError):
    """Another program's log cannot be imported."""


class QueryError(EvostoreError, ValueError):
    """A question cannot be answered as it was put."""


class StoreError(EvostoreError):
    """The store's file cannot be used."""


class EvostoreWarning(UserWarning):
    """An answer is right, but leaves something out that the user should know of."""


def users_traceback(error: BaseException) -> str:
    """The traceback without our own frames. If it has no others, the fault is ours: all of it."""
    if isinstance(error, RunError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    ours = f"{Path(__file__).parent}{os.sep}", "<frozen "
    frames = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    if frames or isinstance(error, SyntaxError):
        report.stack = traceback.StackSummary.from_list(frames)
    return "".join(report.format()).rstrip()


def visible(text: str) -> str:
    """Stores get passed around, so their texts must not be able to steer a terminal."""
    return text.translate(CONTROL_CODES)


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    choices = list(choices)
    message = f"Unknown {what} {name!r}."
    if nearest := get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5):
        message += f" Did you mean {nearest[0]!r}?"
    return f"{message} Choose from: {', '.join(choices)}." if choices else f"{message} It has none."


def cannot_write(path: Path, error: Exception, act: str = "write to") -> str:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    if full := re.search("No space left on device|Disk quota exceeded|File too large", cause):
        return f"Cannot {act} {path}: the disk is full ({full[0]}). Free some space."
    if re.fullmatch("Permission denied|Read-only file system", cause):
        return f"Cannot {act} {path}: {cause}. Make its folder writable, or choose another."
    return f"Cannot {act} {path}: {cause}."
