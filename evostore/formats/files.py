"""Finds the files in folders and archives. An archive is unpacked into a temporary folder."""

import gzip
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from evostore.errors import LogError
from evostore.formats.logs import Reading

MAX_BYTES = 2 << 30  # of one file, and of an archive with all that is nested in it
MAX_MEMBERS = 200_000
MAX_DEPTH = 3
ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".tbz2", ".bz2", ".txz", ".xz")
INDEXES, TABLES = (".json", ".info"), (".csv", ".tsv", ".parquet")
DATA = (".dat", ".tdat", ".cdat", ".idat")
DAMAGE = zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, ValueError
Member = tuple[str, int, Callable[[], Any]]  # its name, its stated size, and what opens it


@dataclass(frozen=True)
class File:
    """`name` leads from `root`, which users know as `shown`, and which no log may point out of."""

    root: Path
    name: str
    shown: str
    origin: str  # the name of what the user gave
    named: bool = False  # by the user, and not just found

    def __str__(self) -> str:
        return str(PurePosixPath(self.shown, self.name))

    @cached_property
    def path(self) -> Path:
        return self.root / self.name

    @cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def beside(self, relative: str) -> "File":
        name = _inside(self.name.rpartition("/")[0] or ".", relative)
        return replace(self, name=name, named=False)

    def read(self, size: int = -1) -> bytes:
        path = self.path
        if not path.is_file():
            raise LogError("It is missing, so its runs are left out.")
        if path.stat().st_size > MAX_BYTES:
            raise LogError(f"It is larger than {MAX_BYTES >> 30} GiB. Split it between runs.")
        with path.open("rb") as file:
            return file.read(size)


def _inside(*parts: str) -> str:
    joined = os.path.join(*(part.replace("\\", "/") for part in parts))  # noqa: PTH118
    name = os.path.normpath(joined).replace("\\", "/")
    if name.startswith("/") or name.partition("/")[0] == ".." or name[1:2] == ":" or "\0" in name:
        raise LogError(f"It names {parts[-1]}, which is outside of what is being imported.")
    return name


def files_at(path: Path) -> list[File]:
    if not path.is_dir():
        return [File(path.parent, path.name, str(path.parent), path.stem, named=True)]
    return _walk(path, str(path), path.resolve().name)


def _walk(root: Path, shown: str, origin: str) -> list[File]:
    def refuse(error: OSError) -> None:
        raise LogError(f"The folder {error.filename} cannot be read: {error.strerror}.")

    names = []
    for folder, _, files in os.walk(root, onerror=refuse):
        prefix = Path(folder).relative_to(root).as_posix()
        names += [f"{prefix}/{name}".removeprefix("./") for name in files]
    return [File(root, name, shown, origin) for name in sorted(names) if _wanted(name)]


def _wanted(name: str) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))
    return not hidden and name.lower().endswith((*INDEXES, *TABLES, *DATA, *ARCHIVES))


@dataclass
class Allowance:
    """What an archive and those within it may still expand to."""

    bytes: int
    members: int

    def spend(self, size: int, members: int = 0) -> None:
        self.bytes, self.members = self.bytes - size, self.members - members
        if self.bytes < 0 or self.members < 0:
            raise LogError(
                f"It expands past {MAX_BYTES >> 30} GiB or {MAX_MEMBERS:,} files. "
                "If you trust it, unpack it and import the folder."
            )


def collections(
    files: list[File], reading: Reading, allowance: Allowance | None = None, depth: int = 0
) -> Iterator[list[File]]:
    """The plain files, and then those of each archive, which last until the next are asked for."""
    yield [file for file in files if file.suffix not in ARCHIVES]
    for archive in (file for file in files if file.suffix in ARCHIVES):
        left = allowance or Allowance(MAX_BYTES, MAX_MEMBERS)
        with TemporaryDirectory(prefix="evostore-") as folder:
            inner = []
            with reading.of(archive):
                if depth == MAX_DEPTH:
                    raise LogError(f"It lies within {MAX_DEPTH} other archives. Unpack them.")
                _unpack(archive.path, Path(folder), left)
                inner = _walk(Path(folder), str(archive), archive.origin)
                if archive.named and archive.suffix == ".gz" and len(inner) == 1:
                    inner = [replace(inner[0], named=True)]
            yield from collections(inner, reading, left, depth + 1)


def _unpack(archive: Path, folder: Path, left: Allowance) -> None:
    """Writes only regular files, by itself, so no link or special name can lead elsewhere."""
    try:
        with _members(archive, left) as members:
            for name, stated, opener in members:
                if _wanted(name := _inside(name)):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with opener() as source, (folder / name).open("wb") as target:
                        _copy(source, target, stated, left)
    except LogError:
        raise
    except (*DAMAGE, RuntimeError) as error:  # RuntimeError: a password, or an unknown method
        cause = str(error).partition("\n")[0].rstrip(":")
        raise LogError(f"It is truncated, or no archive that can be read ({cause}).") from None


def _copy(source: IO[bytes], target: IO[bytes], paid: int, left: Allowance) -> None:
    while chunk := source.read(1 << 20):
        left.spend(max(0, len(chunk) - paid))
        paid = max(0, paid - len(chunk))
        target.write(chunk)


@contextmanager
def _members(archive: Path, left: Allowance) -> Iterator[Iterator[Member]]:
    """Each size is spent before anything of that member is read."""
    name = archive.name.lower()
    if name.endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            listed = zipped.infolist()
            left.spend(sum(entry.file_size for entry in listed), len(listed))
            files = (entry for entry in listed if not entry.is_dir())
            yield ((e.filename, e.file_size, partial(zipped.open, e)) for e in files)
    elif name.endswith(".gz") and not tarfile.is_tarfile(archive) and ".tar" not in name:
        yield iter([(archive.stem, 0, partial(gzip.open, archive))])
    else:
        with tarfile.open(archive) as tar:
            yield _tar_members(tar, left)


def _tar_members(tar: tarfile.TarFile, left: Allowance) -> Iterator[Member]:
    for entry in tar:
        left.spend(entry.size, 1)
        if entry.isfile():
            yield entry.name, entry.size, partial(tar.extractfile, entry)
    # tarfile takes the end of a truncated file for the end of the archive.
    source: Any = tar.fileobj
    source.seek(tar.offset)
    if source.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError("its end is missing")
    while chunk := source.read(1 << 20):  # A checksum is only compared at the very end.
        left.spend(len(chunk))
