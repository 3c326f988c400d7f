"""Charts of comparisons: effects with their intervals, a matrix of many, and ranks."""

import json
import math
from typing import Any

import altair as alt
import polars as pl

from evostore.errors import QueryError
from evostore.report.drawing import dots
from evostore.report.drawing.charts import in_rows, problems
from evostore.report.drawing.figure import Figure, Spec, figure, layer, number, tooltip, view

MOST_PAIRS = 10  # that get a row each
CELL = 19
EVEN: Spec = {"strokeDash": [3, 3], "color": "#888", "strokeWidth": 0.7}
EFFECT = "chance that the first wins a duel"
DETAILS = {"first": "a", "second": "b", "first wins": "x", "95% from": "low", "to": "high"}
TIP = tooltip(DETAILS | {"adjusted p": "p_adjusted", "verdict": "outcome"})


def compare(rows: pl.DataFrame, level: float) -> Figure:
    if (rows := rows.drop_nulls("effect")).is_empty():
        raise QueryError("There is nothing to draw: no two sides meet on one problem.")
    parts = [(title, _both_ways(own)) for title, own in problems(rows, "context")]
    test = f"Mann-Whitney, Holm-corrected, at level {level:g}"
    if max(len(own) for _, own in parts) <= 2 * MOST_PAIRS:
        note = f"A12 with 95% intervals. Blue is a decided win ({test}); grey is undecided."
        return _effects(parts, note)
    views = [_matrix(title, own) for title, own in parts]
    note = "The chance that a run of the row beats one of the column. "
    note += f"A dot marks a decided pair ({test})."
    return figure(in_rows(views, 2 if views[0].width <= 20 * CELL else 1), note)


def _both_ways(rows: pl.DataFrame) -> pl.DataFrame:
    outcome = pl.coalesce(pl.col("winner") + " wins", pl.lit("undecided"))
    rest = "p_adjusted", outcome.alias("outcome"), pl.col("winner").is_not_null().alias("decided")
    ends = {"x": "effect", "low": "effect_low", "high": "effect_high"}
    turned = {k: 1 - pl.col(ends[x]) for k, x in {"x": "x", "low": "high", "high": "low"}.items()}
    return pl.concat(
        [rows.select(*rest, a="a", b="b", **ends), rows.select(*rest, a="b", b="a", **turned)]
    )


def _effects(parts: list[tuple[str, pl.DataFrame]], note: str) -> Figure:
    better = (pl.col("x") > 0.5) | ((pl.col("x") == 0.5) & (pl.col("a") < pl.col("b")))
    x = {"title": EFFECT, "scale": {"domain": [0, 1]}, "axis": {"format": ".0%", "tickCount": 4}}
    colour = {"condition": {"test": "datum.decided", "value": "#0072b2"}, "value": "#999"}
    views = []
    for title, own in parts:
        own = own.filter(better).sort("x", "a", "b", descending=[True, False, False])
        own = own.with_columns(
            pair=pl.concat_str("a", pl.lit("\nvs "), "b"),
            remark=pl.Series([f"p = {p:.2g}" for p in own["p_adjusted"]]),
        )
        y = dots.names("pair", own["pair"].to_list())
        y["axis"] |= {"labelExpr": "split(datum.label, '\\n')", "labelOffset": -6}
        even = layer("rule", {"x": {"datum": 0.5, "type": "quantitative"}}, **EVEN)
        layers = [*dots.interval(own, {"y": y, "color": colour}, x, TIP), dots.remarks(y), even]
        views.append(view(title, own, layers, (dots.WIDTH, 32 * len(own) + 8)))
    return figure(in_rows(views, 2 if len(views) > 2 else 1), note)


def _matrix(title: str, rows: pl.DataFrame) -> alt.LayerChart:
    """The strongest side comes first. Columns have the numbers of the rows."""
    means = rows.group_by("a").agg(pl.mean("x")).sort("x", "a", descending=[True, False])
    order = means["a"].to_list()
    place = f"(indexof({json.dumps(order)}, datum.value) + 1)"

    def side(field: str, label: str, **more: object) -> Spec:
        ticks = {"labelExpr": label, "ticks": False, "domain": False, "labelPadding": 4, **more}
        scale = {"domain": order, "paddingInner": 0.06}
        return {"field": field, "type": "nominal", "title": None, "scale": scale, "axis": ticks}

    cells = {
        "x": side("b", place, orient="top", labelAngle=0, labelFontSize=10),
        "y": side("a", f"datum.label + '\u2002' + {place}"),
    }
    scale = {
        "domain": [0, 0.5, 1],
        "range": ["#d55e00", "#f5f5f5", "#0072b2"],
        "interpolate": "lab",
    }
    legend = {
        "title": "the row wins",
        "format": ".0%",
        "values": [0, 0.5, 1],
        "titleFontWeight": "normal",
    }
    layers = [
        layer("rect", cells | {"fill": number("x", scale=scale, legend=legend)}, tooltip=TIP),
        layer("circle", cells, "datum.decided", color="white", size=22, opacity=1, tooltip=TIP),
    ]
    return view(title, rows, layers, (CELL * len(order), CELL * len(order)))


def ranks(rows: pl.DataFrame, level: float) -> Figure:
    """Demšar's critical-difference diagram."""
    if rows.is_empty():
        raise QueryError("There is nothing to draw: there is no problem on which all sides ran.")
    k, first, means = len(rows), rows.row(0, named=True), rows["mean_rank"].to_list()
    # Each side is joined to those after it that it does not beat.
    ends = [k - 1 - len(beaten) for beaten in rows["beats"].to_list()]
    bars = [(i, j) for i, j in enumerate(ends) if j > i and j > max(ends[:i], default=0)]
    width, top, half = max(320, 22 * k), 16 + 7 * len(bars), math.ceil(k / 2)

    def at(rank: float) -> float:
        return (rank - 1) / (k - 1) * width

    gap = first["critical_difference"]
    reach = at(1 + min(gap, k - 1))
    rules = [(0.0, -34, reach, -34), (0.0, -38, 0.0, -30), (reach, -38, reach, -30)]
    words = [
        (0.0, -45, f"critical difference {gap:.2f}" + ", beyond the axis" * (gap > k - 1), "left")
    ]
    for i, (name, mean) in enumerate(zip(rows["name"], means, strict=True)):
        left = i < half
        y, edge = top + 17 * (i if left else k - 1 - i), -12 if left else width + 12
        rules += [(at(mean), 0, at(mean), y), (at(mean), y, edge, y)]
        text = f"{name}\u2002{mean:.2f}" if left else f"{mean:.2f}\u2002{name}"
        words.append((edge + (-4 if left else 4), y, text, "right" if left else "left"))
    joins = [
        (at(means[i]) - 3, 10 + 7 * n, at(means[j]) + 3, 10 + 7 * n)
        for n, (i, j) in enumerate(bars)
    ]

    def in_pixels(mark: str, keys: str, values: list[Any], **look: Any) -> Spec:
        fields = keys.split()
        unscaled = {key: number(key, scale=None, axis=None) for key in "xy"}
        spec = layer(mark, unscaled | {key: {"field": key} for key in fields[2:3]}, **look)
        spec["encoding"] |= {"y2": {"field": "y2"}} if mark == "rule" else {}
        return spec | {"data": {"values": [dict(zip(fields, x, strict=True)) for x in values]}}

    ticks = {
        "orient": "top",
        "grid": False,
        "values": [*range(1, k + 1, 1 + k // 30)],
        "format": "d",
    }
    x = number("mean_rank", title=None, scale={"domain": [1, k], "nice": False}, axis=ticks)
    tip = tooltip({"": "name", "mean rank": "mean_rank"})
    layers = [
        in_pixels("rule", "x y x2 y2", rules, color="#555", strokeCap="square"),
        in_pixels("rule", "x y x2 y2", joins, color="#0072b2", strokeWidth=4, strokeCap="round"),
        in_pixels("text", "x y text align", words, fontSize=12, align={"expr": "datum.align"}),
        layer("circle", {"x": x, "y": {"value": 0}}, color="#222", opacity=1, tooltip=tip),
    ]
    note = (
        f"Mean ranks over {first['problems']} problems; 1 is best. A bar joins sides that are not "
        f"told apart at level {level:g} ({'sign test' if k == 2 else 'Friedman'} "
        f"p = {first['p']:.2g}, then Nemenyi)."
    )
    return figure([[view("", rows.drop("beats"), layers, (width, top + 17 * half - 8))]], note)
