"""Joins the statistics of `Runs` to their charts."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.errors import QueryError
from evostore.report.drawing import charts
from evostore.report.drawing.figure import Figure
from evostore.report.drawing.series import Series
from evostore.report.plots import attainment, comparisons, regret, runtime, scaling

if TYPE_CHECKING:
    from evostore.api.runs import Runs

BY_ALGORITHM = {
    "ert": runtime.ert,
    "fixed_target": runtime.targets,
    "fixed_budget": runtime.fixed_budget,
    "hitting_times": runtime.hitting_times,
    "kaplan_meier": runtime.kaplan_meier,
    "ecdf": runtime.ecdf,
    "attainment": attainment.attainment,
    "area": runtime.area,
}
COMPARISONS = {"compare": comparisons.compare, "ranks": comparisons.ranks}
NAMES = (*BY_ALGORITHM, "scaling", "regret", *COMPARISONS)
FEW_TARGETS = 3  # They get a panel each. More make a curve.


def plot(runs: "Runs", name: str, path: str | PathLike[str] | None, **options: Any) -> Figure:
    if path is not None:
        charts.check_path(Path(path))
    chart = _chart(runs, name, options)
    if path is not None:
        charts.save(chart, Path(path))
    return chart


def _chart(runs: "Runs", name: str, options: dict[str, Any]) -> Figure:
    if name == "regret":
        return regret.regret(runs.regret(**options | {"by_level": True}))
    rows = getattr(runs, name)(**options)
    if name in COMPARISONS:
        return COMPARISONS[name](rows, options.get("level", 0.05))
    if name == "scaling":
        points = runs.ert()
        return scaling.scaling(points, rows, Series(points["algorithm"]))
    if name == "ert" and options.get("targets") is None and len(rows) and not rows["ert"].count():
        return _chart(runs, "fixed_target", options | {"targets": "auto"})
    if "target" in rows.columns and name != "kaplan_meier" and _aimless(rows):
        raise QueryError("There is nothing to draw: no finished run has a target. Name one.")
    if name == "ert":
        counts = rows.group_by("algorithm", "problem", "n", "maximize").len()["len"]
        name = "fixed_target" if (counts > FEW_TARGETS).any() else name
    return BY_ALGORITHM[name](rows, Series(rows["algorithm"]))


def _aimless(rows: pl.DataFrame) -> bool:
    """A row's target is also NULL where its instances each had their own."""
    if "reason" in rows.columns:
        return bool(not (rows["reason"].fill_null("no_success") == "no_success").any())
    return not rows["target"].count()
