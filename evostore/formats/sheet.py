"""A table whose columns have roles, read as the values that each role takes."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from evostore.errors import LogError
from evostore.events.identity import label
from evostore.formats import nevergrad, roles
from evostore.formats.cells import read_cells
from evostore.formats.files import File
from evostore.formats.logs import MAX_COUNT, Array, Reading, attribute
from evostore.formats.numerals import Numerals

DIRECTIONS = {
    **dict.fromkeys(("true", "t", "1", "yes", "max", "maximize", "maximise"), True),
    **dict.fromkeys(("false", "f", "0", "no", "min", "minimize", "minimise"), False),
}


class Sheet:
    def __init__(self, file: File, reading: Reading) -> None:
        self.cells = cells = read_cells(file, partial(roles.is_known, reading=reading))
        self.size, self.told = len(cells.lines), reading.columns.keys()
        preset = nevergrad.preset(cells)
        self.format = "nevergrad" if preset else "csv" if cells.separator else "parquet"
        self.roles = roles.assign(list(cells.columns), preset, reading)
        for role in "algorithm", "problem", "experiment", "run", "seed":
            if not any(cells.columns[name].count() for name in self.of(role)):
                self.roles.pop(role, None)
        for role, value in reading.values.items():
            if role in roles.ROLES:
                self.roles[role] = [name := f"--set {role}"]
                cells.columns[name] = pl.repeat(value, self.size, eager=True).alias("")
        self._numerals = Numerals(cells, reading.values.get("decimal"))

    def of(self, *played: str) -> list[str]:
        return [name for role in played for name in self.roles.get(role, ())]

    def numbers(self, name: str) -> pl.Series:
        return self._numerals.of(name)

    def numbers_if_any(self, name: str) -> pl.Series | None:
        with suppress(LogError):
            return self.numbers(name)
        return None

    def counts(self, role: str, least: int = 0, most: int = MAX_COUNT) -> pl.Series | None:
        """Whole numbers, summed over the role's columns. None if no row has any."""
        total = None
        for name in self.of(role):
            numbers = self._numerals.of(name, whole=True).fill_nan(None)
            fit = numbers.is_between(least, most) & (numbers % 1 == 0)
            self.require(name, fit.fill_null(True), f"a whole number from {least} to {most:,}")
            if numbers.count():
                total = numbers if total is None else total + numbers.fill_null(0)
        return None if total is None else total.cast(pl.Int64)

    def clock(self, role: str, most: int = MAX_COUNT) -> Array | None:
        """Counts that every row must have."""
        if (counts := self.counts(role, 0, most)) is None:
            return None
        self.require(self.of(role)[0], counts.is_not_null(), "a whole number")
        return counts.to_numpy()

    def require(self, name: str, holds: pl.Series, what: str) -> None:
        for row in (~holds).arg_true()[:1]:
            value = self.cells.columns[name][row]
            found = "nothing" if value is None else repr(str(value)[:40])
            raise LogError(
                f"{self.cells.place(row)} has {found} as its {name}, not {what}. "
                "Correct it, or remove the row."
            )

    def texts(self, name: str) -> pl.Series:
        # The apostrophe is what keeps a spreadsheet from running such a cell.
        return self.cells.columns[name].cast(pl.String).str.replace(r"^'([=+\-@])", "$1")

    def values(self, name: str, rows: Array) -> list[Any]:
        """As settings: numbers if the whole column has them."""
        numbers = self.numbers_if_any(name)
        column = self.texts(name) if numbers is None else numbers.fill_nan(None)
        return [x if isinstance(x, str) else attribute(x) for x in column.gather(rows)]

    def labels(self, role: str, rows: Array) -> list[str] | None:
        """The first column gives the name, and the others its settings."""
        if not (names := self.of(role)):
            return None
        first, *more = names
        self.require(first, self.cells.columns[first].is_not_null(), "a name")
        columns = self.texts(first).gather(rows), *(self.values(name, rows) for name in more)
        return [
            label(own, {k: x for k, x in zip(more, values, strict=True) if x is not None})
            for own, *values in zip(*columns, strict=True)
        ]

    def lookalikes(self) -> Iterator[tuple[str, str, str]]:
        """A column and two of its names that may be one, spelled in two ways."""
        for name in self.of("algorithm", "problem", "run"):
            seen: dict[str, str] = {}
            for text in self.texts(name).drop_nulls().unique(maintain_order=True):
                folded = unicodedata.normalize("NFKC", text).casefold().rstrip(".").split()
                if (first := seen.setdefault("".join(folded), text)) != text:
                    yield name, first, text
                    break

    def directions(self, rows: Array) -> list[bool | None]:
        for name in self.of("maximize"):
            words = self.texts(name).str.to_lowercase()
            self.require(name, words.is_in(list(DIRECTIONS)).fill_null(True), "true or false")
            return [DIRECTIONS.get(word) for word in words.gather(rows)]
        return [None] * len(rows)

    def read_choices(self, role: str, choices: Sequence[str], rows: Array) -> list[str | None]:
        """The role's value in each of `rows`, or None where it is none of `choices`."""
        for name in self.of(role):
            texts = self.texts(name).str.to_lowercase().gather(rows)
            return [text if text in choices else None for text in texts]
        return [None] * len(rows)

    def groups(self, names: list[str]) -> Array:
        """For each row, the first that has the same cells in these columns."""
        if not names:
            return np.zeros(self.size, np.int64)
        frame = pl.DataFrame({str(i): self.cells.columns[name] for i, name in enumerate(names)})
        first = pl.col("index").first().over(frame.columns)
        return frame.with_row_index().select(first).to_series().to_numpy().astype(np.int64)
