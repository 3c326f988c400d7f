"""The data files of IOHprofiler and COCO: rows of numbers, with a header line before each run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from evostore.errors import LogError
from evostore.formats.logs import Array, counts

EVALUATIONS = "evaluations"
Naming = Callable[[str], tuple[str, ...]]  # the columns that a header stands for


@dataclass
class Blocks:
    """Row i is in the block `owners[i]`. A cell that a row lacks is NaN."""

    headers: list[str]
    owners: Array
    columns: dict[str, Array]
    cut: bool = False  # if the file ends within a row, which is then left out

    def __getitem__(self, rows: Array | slice) -> "Blocks":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Blocks(self.headers, self.owners[rows], columns, self.cut)


def read_blocks(data: bytes, naming: Naming, needed: tuple[str, ...]) -> Blocks:
    """The first column holds the evaluations. Every row must reach the `needed` ones."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data or data[:1].isdigit():
        raise LogError("It does not start with a header line." if data else "It is empty.")
    mark = data[:1] if data[:1] in b'%"' else data[:3]
    first, *others = data.split(b"\n" + mark)
    parts = [part.partition(b"\n") for part in (first[len(mark) :], *others)]
    headers = [(mark + header).decode(errors="replace") for header, _, _ in parts]
    bodies = [body.strip() for _, _, body in parts]
    cut = not data.endswith(b"\n") and (not bodies[-1] or _is_cut(bodies[-1]))
    if cut:
        bodies[-1] = bodies[-1].rpartition(b"\n")[0]

    names = {header: naming(header) for header in set(headers)}
    pieces = []
    for own, alike in groupby(range(len(headers)), lambda i: names[headers[i]]):
        if filled := [i for i in alike if bodies[i]]:
            pieces.append(_rows(own, needed, filled, [bodies[i] for i in filled]))
    empty = np.empty(0, np.int64), {name: np.empty(0) for name in (EVALUATIONS, *needed)}
    owners, columns = stacked(pieces or [empty])
    # Some loggers count a first point as evaluation 0.
    columns[EVALUATIONS] = np.maximum(counts(columns[EVALUATIONS], "Evaluations"), 1)
    return Blocks(headers, owners, columns, cut)


def stacked(pieces: list[tuple[Array, dict[str, Array]]]) -> tuple[Array, dict[str, Array]]:
    if len(pieces) == 1:
        return pieces[0]
    names = dict.fromkeys(name for _, columns in pieces for name in columns)
    return np.concatenate([owners for owners, _ in pieces]), {
        name: np.concatenate(
            [own[name] if name in own else np.full(len(rows), np.nan) for rows, own in pieces]
        )
        for name in names
    }


def _is_cut(body: bytes) -> bool:
    """Whether the last row lacks cells, or decimals that the rows before it all have."""
    *before, last = (line.split() for line in body.rsplit(b"\n", 5)[-5:])
    if not (before := [row for row in before if row]):
        return len(last) < 2
    decimals = {len(row[-1].partition(b".")[2]) for row in before}
    fixed = len(decimals) == 1 and min(decimals) >= 6
    short = fixed and len(last[-1].partition(b".")[2]) < min(decimals) and b"n" not in last[-1]
    return len(last) < min(map(len, before)) or short


def _rows(
    names: tuple[str, ...], needed: tuple[str, ...], blocks: list[int], bodies: list[bytes]
) -> tuple[Array, dict[str, Array]]:
    if lacking := [name for name in needed if name not in names]:
        raise LogError(f"Its header has no column {lacking[0]}.")
    extra = len(bodies[0].partition(b"\n")[0].split()) - len(names)
    names = (EVALUATIONS, *names[1:], *(f"x{i}" for i in range(extra)))
    reach = max(map(names.index, needed))
    frame = _parse(bodies, len(names), reach)
    if frame is None:
        bodies = list(map(_tidied, bodies))
        if (frame := _parse(bodies, len(names), reach)) is None:
            raise LogError(_what_is_wrong(bodies, len(names), reach))
    columns: dict[str, Array] = {}
    for name, column in zip(names, frame.get_columns(), strict=True):
        if name not in columns and column.null_count() < len(column):
            columns[name] = column.to_numpy()
    return np.repeat(blocks, [body.count(b"\n") + 1 for body in bodies]), columns


def _parse(bodies: list[bytes], width: int, reach: int) -> pl.DataFrame | None:
    """None unless each row has numbers, one space apart, up to the column `reach` at least."""
    schema = pl.Schema(dict.fromkeys(map(str, range(width)), pl.Float64))
    text = b"\n".join([" ".join(schema).encode(), *bodies])
    try:
        frame = pl.read_csv(text, separator=" ", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    gaps = [column.null_count() for column in frame.get_columns()]
    untidy = any(gaps) and (b"  " in text or b"\n " in text)  # An empty cell would shift the rest.
    return None if untidy or any(gaps[: reach + 1]) else frame


def _tidied(body: bytes) -> bytes:
    # ioh writes None for a value that is missing or infinite, and Windows has words of its own.
    body = re.sub(rb"None|-?nan(\(ind\))?|[+-]?1\.#(IND|QNAN)\S*", b"nan", body)
    body = re.sub(rb"1\.#INF\S*", b"inf", body)
    return b"\n".join(b" ".join(line.split()) for line in body.split(b"\n") if line.strip())


def _what_is_wrong(bodies: list[bytes], width: int, reach: int) -> str:
    for line in (line for body in bodies for line in body.split(b"\n")):
        cells = line.decode(errors="replace").split(" ")
        if (
            not reach < len(cells) <= width
            or pl.Series(cells).cast(float, strict=False).has_nulls()
        ):
            return f"It has a row that is not {width} numbers: {' '.join(cells)[:100]!r}."
    return "Its rows are not numbers."
