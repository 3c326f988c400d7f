"""What the studies' figures share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from evostore.jit import Array
from evostore.report.drawing.figure import FOOTER
from evostore.studies.estimates import Estimate

LEGEND = {
    "title": None,
    "orient": "bottom",
    "direction": "vertical",
    "labelLimit": 300,
    "symbolOpacity": 1,
}


def chart(rows: pl.DataFrame) -> alt.Chart:
    # As plain values, since Altair refuses a data frame of more than 5,000 rows.
    return alt.Chart({"values": rows.to_dicts()})


def axis(title: str, kind: str = "linear", **scale: Any) -> dict[str, Any]:
    ticks = {"axis": {"labelSeparation": 8, "labelOverlap": "greedy"}} if kind == "log" else {}
    return {"title": title, "scale": {"type": kind, "zero": False, **scale}, **ticks}


def lines(rows: pl.DataFrame, x: dict[str, Any], y: dict[str, Any], **mark: Any) -> Any:
    """The columns `x` and `y` for each `series`, in a band from any `low` to `high`."""
    order = rows["series"].unique(maintain_order=True).to_list()
    base = chart(rows).encode(x=alt.X("x:Q", **x), color=alt.Color("series:N", sort=order))
    layers = [base.mark_line(**mark).encode(y=alt.Y("y:Q", **y))]
    if "low" in rows.columns:
        layers.insert(0, base.mark_area(opacity=0.18).encode(y=alt.Y("low:Q", **y), y2="high:Q"))
    return alt.layer(*layers)


def measured(
    points: Iterable[tuple[str, float, Estimate]],
    curves: Iterable[tuple[str, float, float]],
    x: dict[str, Any],
    y: dict[str, Any],
) -> Any:
    """Points with their intervals, over dashed curves of theory. Each is (series, x, y)."""
    rows = [{"series": name, "x": at, **found._asdict()} for name, at, found in points]
    theory = [{"series": name, "x": at, "value": value} for name, at, value in curves]
    order = list(dict.fromkeys(row["series"] for row in rows + theory))
    shared: dict[str, Any] = {"x": alt.X("x:Q", **x), "color": alt.Color("series:N", sort=order)}
    dots, height = alt.Chart({"values": rows}).encode(**shared), alt.Y("value:Q", **y)
    return alt.layer(
        alt.Chart({"values": theory})
        .mark_line(strokeDash=[5, 3], strokeWidth=1.5)
        .encode(y=height, **shared),
        dots.mark_rule().encode(y=alt.Y("low:Q", **y), y2="high:Q"),
        dots.mark_point(filled=True, opacity=1).encode(y=height),
    )


def solved(times: Mapping[str, Array], x: dict[str, Any]) -> Any:
    """The share of each series' runs that were over by each time. Infinity is never."""
    rows, end = [], max(own[np.isfinite(own)].max(initial=1) for own in times.values())
    for name, own in times.items():
        at = np.unique([*np.sort(own)[:: max(1, len(own) // 200)], own.max(), end])
        rows += [(name, float(t), float(np.mean(own <= t))) for t in at if 0 < t < np.inf]
    frame = pl.DataFrame(rows, schema=["series", "x", "y"], orient="row")
    return lines(frame, x, axis("share of runs solved", domain=[0, 1]), interpolate="step-after")


def panel(title: str, *layers: Any) -> Any:
    return alt.layer(*layers).properties(width=300, height=220, title=alt.Title(title, fontSize=12))


def figure(rows: Sequence[Sequence[Any]], note: str | list[str]) -> Any:
    """Panels in a grid, each with a legend of its own, above a note on the method."""
    config = {"view": {"stroke": None}, "axis": {"gridColor": "#eee"}, "legend": LEGEND}
    own: dict[str, Any] = {"color": "independent", "strokeDash": "independent"}
    stacked = [alt.hconcat(*row).resolve_scale(**own) for row in rows]
    whole = alt.vconcat(*stacked, title=alt.Title(note, **FOOTER), config=config)
    return whole.resolve_scale(**own)
