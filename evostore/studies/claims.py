"""A paper's claim as a range for a measure, and the verdict that an estimate gives on it."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from evostore.report.drawing import charts
from evostore.studies.estimates import Estimate


@dataclass(frozen=True)
class Claim:
    """It says that `measure` lies between `above` and `below`."""

    statement: str
    paper: str  # what the paper gives for the measure, as a value or in a few words
    measure: str
    ours: Estimate
    above: float = -math.inf
    below: float = math.inf

    @property
    def verdict(self) -> str:
        """Decided only if the whole interval is inside the range, or outside it."""
        if self.above < self.ours.low and self.ours.high < self.below:
            return "holds"
        if self.ours.high <= self.above or self.ours.low >= self.below:
            return "does not hold"
        return "undecided"

    @property
    def condition(self) -> str:
        if math.isfinite(self.above) and math.isfinite(self.below):
            return f"{self.above:.4g} to {self.below:.4g}"
        return f"> {self.above:.4g}" if math.isfinite(self.above) else f"< {self.below:.4g}"


Section = tuple[list[Claim], list[Any]]  # some claims of a study, and the panels that show them


@dataclass(frozen=True)
class Findings:
    title: str  # the paper, and the sizes that were run
    claims: list[Claim]
    figure: Any  # an Altair chart

    def table(self) -> pl.DataFrame:
        """A row for each claim. `low` and `high` bound a 95% interval."""
        rows = [
            (c.statement, c.measure, c.paper, *map(float, c.ours), c.condition, c.verdict)
            for c in self.claims
        ]
        names = "claim", "measure", "paper", "ours", "low", "high", "holds_if", "verdict"
        return pl.DataFrame(rows, schema=names, orient="row").fill_nan(None)

    def plot(self, path: str | PathLike[str]) -> None:
        charts.check_path(Path(path))
        charts.save(self.figure, Path(path))
