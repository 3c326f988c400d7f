"""Writes a file or a folder whole or not at all."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from evostore.errors import QueryError, cannot_write


def check_target(path: Path, suffixes: Collection[str] = ()) -> None:
    if suffixes and path.suffix.lower() not in suffixes:
        raise QueryError(f"Cannot write {path}: the name must end in {', '.join(suffixes)}.")
    _check_parent(path)
    if path.is_dir():
        raise QueryError(f"Cannot write {path}: it is a folder.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft, which takes the place of `path` if the block ends well."""
    path = path.resolve()  # so that a link stays one
    draft = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:  # Its own text would name the draft.
        raise QueryError(cannot_write(path, error)) from None
    finally:
        with suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """As `replacing`, for a folder that is new or empty: old files would mix with ours."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise QueryError(f"Cannot write {path}: it exists. Name a new folder, or an empty one.")
    _check_parent(path.resolve())
    with replacing(path) as draft:
        draft.mkdir()
        yield draft


def _check_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise QueryError(f"Cannot write {path}: there is no folder {path.parent}.")
