"""Finds the logs among some files, and gives each to the reader of its format."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from posixpath import dirname

from evostore.errors import LogError
from evostore.formats import best_so_far, info, ioh_json, tables
from evostore.formats.files import DATA, INDEXES, File
from evostore.formats.listed import Entry
from evostore.formats.logs import Log, Reading

Index = Callable[[File, Reading], dict[File, list[Entry]]]
Reader = Callable[[File, list[Entry], Reading], Log | None]
INDEXED: dict[str, tuple[Index, Reader]] = {
    ".json": (ioh_json.index, ioh_json.read),
    ".info": (info.index, best_so_far.read),
}


def logs_in(files: list[File], reading: Reading) -> Iterator[tuple[File, Log]]:
    listed: dict[File, tuple[Reader, list[Entry]]] = {}
    for file in (file for file in files if file.suffix in INDEXES):
        index, reader = INDEXED[file.suffix]
        with reading.of(file):
            for data, entries in index(file, reading).items():
                listed.setdefault(data, (reader, []))[1].extend(entries)

    known = {_stem(data) for data in listed}
    others = [file for file in files if file.suffix not in INDEXES and _stem(file) not in known]
    _report_strays([file for file in others if file.suffix in DATA], known, reading)
    tabular = [file for file in others if file.suffix not in DATA]
    for done, file in enumerate([*listed, *tabular]):
        reading.show(done, len(listed) + len(tabular))
        log = None
        with reading.of(file):
            if file in listed:
                reader, entries = listed[file]
                log = reader(file, entries, reading) if entries else None
            else:
                log = tables.read(file, reading)
        if log:
            yield file, log


def _stem(file: File) -> str:
    """What a data file shares with its twins, such as .tdat."""
    return f"{file.shown}/{file.name[: -len(file.suffix) or None]}"


def _report_strays(strays: list[File], known: set[str], reading: Reading) -> None:
    """Beside listed files they are leftovers. Anywhere else, their index is missing."""
    folders = {dirname(stem) for stem in known}
    first: dict[str, File] = {}
    for file in strays:
        first.setdefault(dirname(_stem(file)), file)
    for folder, file in first.items():
        if folder in folders:
            reading.note(file, "No index lists it or others like it, so they are left out.")
        elif file.named or _is_data(file):
            reading.fault(
                file,
                "Its index, a .json or .info file, is missing or cannot be read. "
                "Import the folder that holds both.",
            )


def _is_data(file: File) -> bool:
    """Other programs write .dat files too."""
    with suppress(OSError, LogError):
        return file.read(20).startswith((b"evaluations", b'"function', b"% f"))
    return False
