"""Tables as CSV, JSON, Markdown and LaTeX. In each of them, a text stays text."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from evostore.errors import visible
from evostore.report.files import check_target, replacing
from evostore.report.numbers import for_print

SLICE = 50_000  # rows that are turned into text at a time
MARKDOWN = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "\n": "<br>"}
GREEK = [*range(0x3B1, 0x3BF), 0x3C0, 0x3C1, *range(0x3C3, 0x3CA), *map(ord, "ΓΔΘΛΞΠΣΦΨΩ")]
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[*"},  # A \\ before them would take them as its own.
    **{"≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "∞": r"$\infty$", "√": r"$\surd$"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
for letter in map(chr, GREEK):  # pdfLaTeX has them in formulas only.
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    LATEX[letter] = f"$\\{name.title() if letter.isupper() else name.lower()}$"


def save_table(frame: pl.DataFrame, path: str | PathLike[str]) -> None:
    """Writes a .csv, .json, .md or .tex file, whole or not at all."""
    path = Path(path).expanduser()
    check_target(path, WRITERS)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(WRITERS[path.suffix.lower()]([frame]))


def to_csv(frame: pl.DataFrame) -> str:
    """Numbers keep every digit, and lists are JSON."""
    return "".join(csv_pieces([frame]))


def csv_pieces(parts: Iterable[pl.DataFrame]) -> Iterator[str]:
    """One table, from parts that have the same columns."""
    for i, part in enumerate(parts):
        if i == 0:
            yield _csv(pl.DataFrame([[name] for name in part.columns]))
        yield from map(_csv, part.iter_slices(SLICE))


def _csv(rows: pl.DataFrame) -> str:
    def cells(column: pl.Series) -> pl.Series:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            texts = [None if value is None else _json(value) for value in column.to_list()]
            return pl.Series(texts, dtype=pl.String)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            # An apostrophe keeps a spreadsheet from running the cell as a formula.
            return column.cast(str).str.replace(r"^([=+\-@\t\r])", "'$1")
        return column

    # Renamed, since Polars would take a name such as ^a$ for a pattern.
    columns = {str(i): cells(column.alias("")) for i, column in enumerate(rows.get_columns())}
    return pl.DataFrame(columns).write_csv(include_header=False)


def json_pieces(parts: Iterable[pl.DataFrame]) -> Iterator[str]:
    """One array of objects."""
    before = "["
    for rows in (rows for part in parts for rows in part.iter_slices(SLICE)):
        yield before + ",\n".join(map(_json, rows.iter_rows(named=True)))
        before = ",\n"
    yield "[]\n" if before == "[" else "]\n"


def _json(value: Any) -> str:
    return json.dumps(_plain(value), default=str)


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, and null would lose them, so they become text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value


def to_markdown(frame: pl.DataFrame) -> str:
    """A GitHub-flavoured table, with numbers rounded for print."""
    header, *rows = _grid(frame, _markdown_text, str, "-")
    rule = [
        "-" * (len(title) - 1) + (":" if kind.is_numeric() else "-")
        for title, kind in zip(header, frame.dtypes, strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _markdown_text(text: str) -> str:
    marks = r"[\\`*\[\]|~$<>&\n]|(?<![^\W_])_|_(?![^\W_])"  # Within a word, _ means nothing.
    return re.sub(marks, lambda mark: MARKDOWN.get(mark[0], f"\\{mark[0]}"), text)


def to_latex(frame: pl.DataFrame) -> str:
    """A `tabular` for the booktabs package, with numbers rounded for print."""
    grid = _grid(frame, _latex_text, _latex_number, "--")
    header, *rows = (" & ".join(row) + r" \\" for row in grid)
    sides = "".join("r" if kind.is_numeric() else "l" for kind in frame.dtypes)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_text(text: str) -> str:
    text = "".join(LATEX.get(sign, sign) for sign in text)
    text = re.sub(r"([-,])(?=\1)", r"\1{}", text)  # Doubled, they would become one other sign.
    if "\n" in text:
        return r"\begin{tabular}[t]{@{}l@{}}" + text.replace("\n", r"\\") + r"\end{tabular}"
    return text


def _latex_number(number: str) -> str:
    number = re.sub(r"e(.+)", r" \\times 10^{\1}", number).replace("inf", r"\infty")
    return number if number == "NaN" else f"${number.replace(',', '{,}')}$"


def _grid(
    frame: pl.DataFrame, text: Callable[[str], str], number: Callable[[str], str], null: str
) -> list[Sequence[str]]:
    """The header and the rows, padded so that the source reads as a table too."""

    def words(value: Any) -> str:
        value = _json(value) if isinstance(value, list | dict) else str(value)
        return text(visible(value.replace("\r\n", "\n")))

    columns = []
    for column in frame.get_columns():
        is_number = column.dtype.is_numeric()
        values, write = (for_print(column), number) if is_number else (column.to_list(), words)
        cells = [words(column.name), *(null if x is None else write(x) for x in values)]
        width = max(3, min(40, max(map(len, cells))))
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
    return list(zip(*columns, strict=True)) or [()]


WRITERS: dict[str, Callable[[Iterable[pl.DataFrame]], Iterable[str]]] = {
    ".csv": csv_pieces,
    ".json": json_pieces,
    ".md": lambda parts: [to_markdown(pl.concat(parts))],
    ".tex": lambda parts: [to_latex(pl.concat(parts))],
}
