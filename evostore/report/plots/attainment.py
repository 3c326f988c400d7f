"""The attainment function, as a map for each algorithm and problem."""

import json

import altair as alt
import numpy as np
import polars as pl

from evostore.errors import QueryError
from evostore.report.drawing.axes import axis
from evostore.report.drawing.charts import MAX_PANELS, in_rows, problems
from evostore.report.drawing.figure import Figure, figure, layer, number, tooltip, view
from evostore.report.drawing.series import Series

ACROSS, AREA = 4, (215, 150)
SHARE = number(
    "share",
    scale={"domain": [0, 1], "range": ["#f4f7fa", "#74b3d8", "#08306b"]},
    legend={
        "type": "gradient",
        "title": "share of runs",
        "format": ".0%",
        "titleFontWeight": "normal",
    },
)


def attainment(rows: pl.DataFrame, series: Series) -> Figure:
    if (count := rows.n_unique(["algorithm", "problem", "n", "maximize"])) > MAX_PANELS:
        raise QueryError(f"A chart holds {MAX_PANELS} maps, not {count}. Select fewer runs.")
    stacked, titles = [], []
    for title, own in problems(rows):
        targets = own["target"].unique().sort()
        maps = own.with_columns(y=pl.col("target").rank("dense") - 1).partition_by(
            "algorithm", as_dict=True
        )
        views = [_map(name, maps[name,], targets) for name in series.names if (name,) in maps]
        stacked += (lines := in_rows(views, ACROSS))
        titles += [title] + [""] * (len(lines) - 1)
    note = "The share of runs that had reached each target. Targets are spaced by their order."
    return figure(stacked, note, titles)


def _map(name: str, rows: pl.DataFrame, targets: pl.Series) -> alt.LayerChart:
    last = pl.col("budget").max() * 1.2
    until = pl.col("budget").shift(-1).fill_null(last).over("y")
    # Neighbours with one share become one rectangle.
    cells = (
        rows.sort("y", "budget")
        .with_columns(until=until)
        .group_by("y", "target", "share", "runs", maintain_order=True)
        .agg(pl.min("budget"), pl.max("until"))
        .with_columns(bottom=pl.col("y") - 0.5, top=pl.col("y") + 0.5)
    )
    x = axis("evaluations", cells.select("budget", "until"), log=True)
    x["scale"]["padding"], x["axis"]["grid"] = 0, False
    ticks = {
        "values": np.unique(np.linspace(0, len(targets) - 1, 5).round()).tolist(),
        "labelExpr": f"{json.dumps([f'{target:.5g}' for target in targets])}[datum.value]",
        "grid": False,
    }
    scale = {"domain": [-0.5, len(targets) - 0.5], "nice": False}
    encoding = {
        "x": number("budget", **x),
        "x2": {"field": "until"},
        "y": number("bottom", title="target fitness", scale=scale, axis=ticks),
        "y2": {"field": "top"},
        "fill": SHARE,
        "stroke": SHARE | {"legend": None},  # or hairlines would show between the rectangles
    }
    tip = tooltip({"target": "target", "within": "budget", "share": "share", "of runs": "runs"})
    chart = view(name, cells, [layer("rect", encoding, strokeWidth=0.6, tooltip=tip)], AREA)
    chart.title.fontSize = 10
    return chart
