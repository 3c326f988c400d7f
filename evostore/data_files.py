"""The files that a spec declares as inputs of a user-defined function."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evostore.errors import RunError, SpecError

FileVersion = tuple[int, int, int]  # modification time, size and inode


@dataclass
class DataFile:
    name: str  # relative to the spec's directory, so that the hash is the same on every machine
    path: Path
    digest: str
    version: FileVersion | None  # at which the contents last had `digest`

    def __reduce__(self) -> Any:
        return _locate_copy, (self.name, self.path, self.digest)

    def check_contents(self) -> None:
        """Raises RunError unless the file has the contents that are in the label."""
        try:
            version = _get_version(self.path)
            if version != self.version and _hash_contents(self.path) != self.digest:
                raise self._build_error("differs from the version in the run's label")
        except OSError as error:
            raise self._build_error(f"cannot be read where the run is ({error.strerror})") from None
        self.version = version

    def check_not_written(self, version: FileVersion | None) -> None:
        """Raises RunError after any write, since a run may have read an edit that was reverted."""
        if not self.path.is_file() or _get_version(self.path) != version:
            raise self._build_error("was modified during the run")

    def _build_error(self, cause: str) -> RunError:
        return RunError(
            f"The file {self.name}, listed in files, {cause}. Keep it unchanged while the spec "
            "runs, on every worker, and run the spec again."
        )


def read_data_files(given: Any, directory: Path) -> tuple[DataFile, ...]:
    """Hashes the value of the spec key `files`. Relative paths start at `directory`."""
    names = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise SpecError(
            f'files must be one list of paths, such as ["data.csv"], got {given!r:.200}.'
        )
    return tuple(_read_data_file(Path(name), directory) for name in names)


def list_digests(files: Iterable[DataFile]) -> list[tuple[str, str]]:
    """Names and digests, independent of the order of `files`."""
    return sorted({(file.name, file.digest) for file in files})


def _read_data_file(given: Path, directory: Path) -> DataFile:
    path = directory / given
    if path.is_relative_to(directory):
        name = Path(os.path.normpath(path.relative_to(directory))).as_posix()
    else:
        name = path.name
    try:
        if path.exists() and not path.is_file():
            raise SpecError(f"files lists {path}, which is not a regular file. List each file.")
        version = _get_version(path)
        return DataFile(name, path, _hash_contents(path), version)
    except OSError as error:
        raise SpecError(
            f"Cannot read {path}, listed in files: {error.strerror}. "
            "A relative path starts at the spec's directory."
        ) from None


def _locate_copy(name: str, path: Path, digest: str) -> DataFile:
    """On another machine the file has the same path, or is in the worker's directory."""
    return DataFile(name, path if path.is_file() else Path(name).absolute(), digest, None)


def _get_version(path: Path) -> FileVersion:
    status = path.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino


def _hash_contents(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
