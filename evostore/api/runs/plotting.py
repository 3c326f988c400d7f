"""Joins the aggregates of `Runs` to the panels of report/."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.analysis.behaviour.axes import AXES
from evostore.api.runs.behaviour import MIN_SHARE, usual_average
from evostore.api.runs.sources import CURVES
from evostore.errors import QueryError, unknown
from evostore.report.drawing import charts
from evostore.report.drawing.figure import Figure
from evostore.report.plots import panels, runtime
from evostore.report.plots.operators import operators

if TYPE_CHECKING:
    from evostore.api.runs import Runs

NAMES = (*CURVES, "operators", "overview")


def plot(runs: "Runs", curve: str, path: str | PathLike[str] | None, **options: Any) -> Figure:
    """The option `table` may also be the aggregate itself."""
    if curve not in NAMES:
        raise QueryError(unknown("curve", curve, NAMES))
    if path is not None:
        charts.check_path(Path(path))
    if not len(runs := runs._counted()):
        raise QueryError("There is nothing to draw: no finished run is selected.")
    drawer = {"operators": _operators, "overview": _overview}.get(curve)
    chart = drawer(runs, **options) if drawer else _curve(runs, curve, **options)
    if path is not None:
        charts.save(chart, Path(path))
    return chart


def _curve(runs: "Runs", curve: str, against: str = "evaluations", **options: Any) -> Figure:
    table = options.get("table")
    if (
        isinstance(table, pl.DataFrame)
        and {"measure", "total"} <= {*table.columns}
        and ("run_id" not in table.columns)
    ):
        summary, against = table, next(name for name in AXES if name in table.columns)
    else:
        summary = runs.aggregate(curve, against, **options)
    if summary.is_empty():
        lack = {"parameters": "numeric parameter", "metrics": "metric", "success": "operator"}
        raise QueryError(
            f"There is nothing to draw: these runs logged no {lack.get(curve, 'population')}"
            + (" at any fitness." if against == "fitness" else ".")
        )
    shown = panels.panels(curve, summary, against, bool(options.get("measures")))
    if curve == "phenotypes":
        alike: dict[str, Any] = options | {"measures": "unique_fraction", "table": None}
        shown[:0] = panels.panels(
            "diversity", runs.aggregate("diversity", against, **alike), against
        )
    return charts.draw(panels.with_attendance(shown), _note(curve, summary, options))


def _operators(runs: "Runs", table: pl.DataFrame | None = None, **options: Any) -> Figure:
    if options:
        raise QueryError(f'{", ".join(options)}: for operators over time, draw "success".')
    return operators(runs.operators() if table is None else table)


def _overview(runs: "Runs", **options: Any) -> Figure:
    spread, dimension = (runs.aggregate(name, **options) for name in ("diversity", "dimension"))
    shown = [
        *panels.panels("diversity", spread, "evaluations")[:1],
        *panels.panels("dimension", dimension, "evaluations"),
        runtime.fixed_target(runs.fixed_target()),
    ]
    return charts.draw(shown, _note("dimension", dimension, options))


def _note(curve: str, summary: pl.DataFrame, options: dict[str, Any]) -> str:
    average = options.get("average") or usual_average(CURVES[curve].kind)
    min_share = options.get("min_share", MIN_SHARE)
    return panels.note(summary, average, min_share, options.get("window"))
