"""Numbers in a table's cells, with either decimal mark. It never guesses what 1,234 means."""

from functools import cached_property

import polars as pl

from evostore.errors import LogError
from evostore.formats.cells import Cells

MISSING = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-"]
GROUPING = {".": ",", ",": "."}  # beside each decimal mark
EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _spelled(decimal: str) -> str:
    whole = rf"\d*|[1-9]\d{{0,2}}([{GROUPING[decimal]}]\d{{3}})+"
    return rf"^[-+]?({whole})([{decimal}]\d*)?([eE][-+]?\d+)?$"


class Numerals:
    def __init__(self, cells: Cells, decimal: str | None) -> None:
        if decimal not in (None, *GROUPING):
            raise LogError(f"A decimal mark is '.' or ',', not {decimal!r}.")
        self._cells, self._decimal = cells, decimal

    def of(self, name: str, whole: bool = False) -> pl.Series:
        """The column as doubles, with null where a value is missing."""
        column = self._cells.columns[name]
        numbers = column.cast(pl.Float64, strict=False)
        if column.dtype != pl.String:
            return numbers
        is_plain = self._cells.separator == "," and self._decimal != "," and not whole
        if numbers.null_count() == column.null_count() and (
            is_plain or not column.str.contains(".", literal=True).any()
        ):
            return numbers
        texts = _bare(column)
        decimal = self._mark(name, texts, whole)
        plain = texts.str.replace_all(GROUPING[decimal], "", literal=True).str.replace(",", ".")
        numbers = plain.cast(pl.Float64, strict=False)
        is_word = texts.str.contains(r"^[-+]?[a-zA-Z]+$")  # such as inf
        wrong = texts.is_not_null() & (numbers.is_null() | ~(is_word | _fits(texts, decimal)))
        for row in wrong.arg_true()[:1]:
            raise LogError(
                f"{self._cells.place(row)} has {column[row][:40]!r} as its {name}, "
                "which is not a number. Correct it, or remove the row."
            )
        return numbers

    def _mark(self, name: str, texts: pl.Series, whole: bool) -> str:
        """What the user says, else what the column shows, else what the whole table does."""
        if mark := self._decimal or _shown(texts):
            return mark
        if not len(unsure := texts.str.contains(EITHER).arg_true()):
            return "."
        example = texts[unsure[0]]
        if whole and not texts.drop_nulls().str.contains(r"[.,]000$").all():
            return GROUPING[example[-4]]
        if self._of_the_table:
            return self._of_the_table
        if self._cells.separator != ";" and not texts.str.contains(",").any():
            return "."
        raise LogError(
            f"{self._cells.place(unsure[0])} has {example!r} as its {name}, where the mark may be "
            "decimal or may group digits. Pass --set decimal=. or --set decimal=, to say which."
        )

    @cached_property
    def _of_the_table(self) -> str | None:
        columns = (c for c in self._cells.columns.values() if c.dtype == pl.String)
        marks = {_shown(_bare(column)) for column in columns} - {None}
        return marks.pop() if len(marks) == 1 else None


def _bare(column: pl.Series) -> pl.Series:
    """Spreadsheets group digits with spaces or apostrophes, and have a minus sign of their own."""
    texts = column.replace(MISSING, None).str.replace_all("\N{MINUS SIGN}", "-")
    # DEAP's fitness is a tuple, so its statistics may be tuples or arrays of one number.
    texts = texts.str.replace(r"^(?:\[\s*(\S+?)\s*\]|\((\S+),\))$", "${1}${2}")
    grouped = texts.str.contains(r"^[-+]?\d{1,3}([\s'\x{2019}]\d{3})+([.,]\d*)?$").fill_null(False)
    return texts.str.replace_all(r"[\s'\x{2019}]", "").zip_with(grouped, texts)


def _fits(texts: pl.Series, decimal: str) -> pl.Series:
    return texts.str.contains(_spelled(decimal))


def _shown(texts: pl.Series) -> str | None:
    """The decimal mark, if some number can be read with it alone."""
    point, comma = _fits(texts, "."), _fits(texts, ",")
    votes = (point & ~comma).sum(), (comma & ~point).sum()
    return None if not any(votes) else "." if votes[0] >= votes[1] else ","
