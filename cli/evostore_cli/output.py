"""Data goes to stdout, and everything else to stderr."""

import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from evostore.errors import visible
from evostore_cli.options import Format

if TYPE_CHECKING:
    import polars as pl

MAX_TABLE_ROWS = 200
SHORT_TEXT = 24
GAP = "  "
SUFFIXES = {"csv": ".csv", "json": ".json", "markdown": ".md", "latex": ".tex"}


def say(message: object) -> None:
    print(visible(str(message)), file=sys.stderr)


def show(frame: "pl.DataFrame", form: Format, columns: Sequence[str] = ()) -> None:
    """A table for reading keeps to `columns`, if there are any."""
    if columns and form not in (Format.csv, Format.json):
        frame = frame[list(columns)]
    if form is Format.table:
        _table(frame)
    else:
        show_parts([frame], form)


def show_parts(parts: Iterable["pl.DataFrame"], form: Format) -> None:
    """One table that comes in parts. CSV and JSON hold only one of them at a time."""
    from evostore.report import tables

    sys.stdout.writelines(tables.WRITERS[SUFFIXES[form]](parts))
    sys.stdout.flush()  # now, while a closed pipe is still Typer's to pass over in silence


def show_sentences(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        print(visible(sentence), end="\n\n")


def show_claims(claims: "pl.DataFrame", form: Format) -> None:
    """For reading, a paragraph each: side by side, their sentences would fit no terminal."""
    if form is not Format.table:
        show(claims, form)
        return
    for number, row in enumerate(claims.iter_rows(), 1):
        claim, measure, paper, *estimate, holds_if, verdict = row
        ours, low, high = ("none" if x is None else f"{float(f'{x:.4g}'):g}" for x in estimate)
        print(f"{number:2}. {claim}: {verdict.upper()}\n    {measure} (holds if {holds_if})")
        print(f"    paper: {paper}; ours: {ours} [{low}, {high}]\n")


def _table(frame: "pl.DataFrame") -> None:
    """Laid out here, as Rich's table takes longer than all the rest of most commands."""
    rows = [[visible(_cell(value)) for value in row] for row in (frame.columns, *_ends(frame))]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    # In a narrow terminal long texts wrap, but a number or a short text is never split.
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    while sum(widths) + len(GAP) * (len(widths) - 1) > room and max(widths) > SHORT_TEXT:
        widths[widths.index(max(widths))] -= 1
    numeric = [kind.is_numeric() for kind in frame.dtypes]
    rule = "─" if "─".encode(sys.stdout.encoding or "utf-8", "ignore") else "-"
    for number, row in enumerate(rows):
        for line in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
            print(GAP.join(map(_padded, line, widths, numeric)).rstrip())
        if number == 0:
            print(GAP.join(rule * width for width in widths))
    if len(frame) > MAX_TABLE_ROWS:
        say(f"{MAX_TABLE_ROWS} of {len(frame):,} rows shown. --format csv prints them all.")


def _wrapped(text: str, width: int) -> list[str]:
    return [text] if cell_len(text) <= width else textwrap.wrap(text, width)


def _padded(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def _ends(frame: "pl.DataFrame") -> Iterator[tuple[Any, ...]]:
    if len(frame) <= MAX_TABLE_ROWS:
        yield from frame.iter_rows()
    else:
        yield from frame.head(MAX_TABLE_ROWS // 2).iter_rows()
        yield ("...",) * frame.width
        yield from frame.tail(MAX_TABLE_ROWS // 2).iter_rows()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return "-" if value is None else str(value)
