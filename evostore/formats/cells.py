"""The cells of a CSV or Parquet file, as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from evostore.errors import LogError
from evostore.formats.files import File

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines, of which the earlier ones are titles or comments
MAX_COLUMNS = 20_000
SPARE = 3  # columns beyond the header's, which a row may have if it leaves them empty


@dataclass
class Cells:
    """A column is text, unless a Parquet file has a type for it. An empty cell is null."""

    columns: dict[str, pl.Series]
    lines: pl.Series  # of each row in the file
    separator: str | None  # None in a Parquet file

    def place(self, row: int) -> str:
        return f"{'Line' if self.separator else 'Row'} {self.lines[int(row)]}"


def read_cells(file: File, known: Callable[[str], bool]) -> Cells:
    """`known` tells the names that a header is likely to have."""
    data = file.read()
    try:
        if file.suffix == ".parquet" or data.startswith(b"PAR1"):
            frame = pl.read_parquet(data)
            columns = [c for c in frame.get_columns() if not c.dtype.is_nested()]
            return _tidied([c.name for c in columns], list(map(_plain, columns)), 1, None)
        return _csv(data, known)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        cause = str(error).partition("\n")[0][:200]
        raise LogError(f"It is truncated, or no table that can be read: {cause}") from None


def _plain(column: pl.Series) -> pl.Series:
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def _csv(data: bytes, known: Callable[[str], bool]) -> Cells:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise LogError("It is not UTF-8 text. Save it as CSV with that encoding.")
    if not text.strip():
        raise LogError("It is empty.")
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", HEADER_WITHIN)

    def fit(choice: tuple[int, str]) -> tuple[int, int]:
        names = _split(lines[choice[0]], choice[1])
        return sum(map(known, names)), sum(map(bool, names))

    choices = [(i, mark) for i in range(len(lines[:HEADER_WITHIN])) for mark in SEPARATORS]
    top, separator = max(choices, key=fit)
    names, body = _split(lines[top], separator), "\n".join(lines[top + 1 :])
    if len(names) > MAX_COLUMNS:
        raise LogError(f"It has more than {MAX_COLUMNS:,} columns.")
    last = _split(body.rpartition("\n")[2], separator)
    if any(last) and len(last) < len(names):
        line = text.count("\n") + 1
        raise LogError(f"It is truncated: line {line} has {len(last)} cells of {len(names)}.")
    if f'{separator} "' in body:  # Polars would take a quote after a space for part of the cell.
        padded = rf'(?m)(^|[{separator}]) *("[^"\n]*") *(?=[{separator}]|$)'
        body = re.sub(padded, r"\1\2", body)
    numbered = [str(i) for i in range(len(names) + SPARE)]
    source = f"{separator.join(numbered)}\n{body}".encode()
    frame = pl.read_csv(source, separator=separator, infer_schema=False)
    cells = _tidied(names, frame.get_columns()[: len(names)], top + 2, separator)
    spilt = frame.select(pl.any_horizontal(pl.col(numbered[-SPARE:]).str.strip_chars() != ""))
    for row in spilt.to_series().arg_true()[:1]:
        raise LogError(
            f"Line {top + 2 + row} has more cells than its header's {len(names)}. "
            f"Put quotes around a cell that holds {separator!r}."
        )
    return cells


def _split(line: str, separator: str) -> list[str]:
    rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _tidied(names: list[str], columns: list[pl.Series], first: int, separator: str | None) -> Cells:
    """Without unnamed columns, empty rows, or the headers of files that were joined."""
    named: dict[str, pl.Series] = {}
    kept = pl.repeat(False, len(columns[0]) if columns else 0, eager=True)
    differs = kept.clone()
    for name, column in zip(names, columns, strict=True):
        column = column.alias("")  # Polars would take a name such as ^a$ for a pattern.
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        if name and not re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
            if name in named and not named[name].equals(column):
                raise LogError(f"It has two columns named {name!r}. Rename one.")
            named[name], kept = column, kept | column.is_not_null()
            differs |= column.ne_missing(name) if column.dtype == pl.String else True
    kept &= differs
    lines = pl.int_range(first, first + len(kept), eager=True).filter(kept)
    return Cells({name: column.filter(kept) for name, column in named.items()}, lines, separator)
