"""Rounds a column of numbers as a paper would print it."""

import math

import polars as pl

SMALL, LARGE = 1e-3, 1e15  # Beyond these, a number gets an exponent.
GROUPED = 10_000  # A column that reaches this has commas between its thousands.


def for_print(column: pl.Series) -> list[str | None]:
    """One number of decimals for all, so that they line up.

    It gives the largest four significant digits and the smallest three, less the zeros that all
    would end in. Whole numbers keep every digit.
    """
    whole = column.dtype.is_integer()
    values = (column if whole else column.alias("").cast(pl.Float64)).to_list()
    plain = [abs(x) for x in values if x and (whole or SMALL <= abs(x) < LARGE)] or [1]
    low, high = (math.floor(math.log10(x)) for x in (min(plain), max(plain)))
    decimals = max(0, 2 - low, 3 - high)
    while decimals and all(round(x, decimals) == round(x, decimals - 1) for x in plain):
        decimals -= 1
    commas = "," if max(plain) >= GROUPED else ""

    def printed(x: float) -> str:
        if whole:
            return f"{x:{commas}}"
        if not math.isfinite(x):
            return str(x).replace("nan", "NaN")
        if x == 0 or SMALL <= abs(x) < LARGE:
            return f"{x:z{commas}.{decimals}f}"
        digits, power = f"{x:.2e}".split("e")
        return f"{digits}e{int(power)}"

    return [None if x is None else printed(x) for x in values]
