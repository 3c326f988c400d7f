"""Draws one panel of curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import altair as alt
import polars as pl

from evostore.report.drawing import crowding
from evostore.report.drawing.axes import axis
from evostore.report.drawing.figure import (
    HEIGHT,
    HOVER,
    WIDTH,
    Spec,
    blank,
    layer,
    number,
    tooltip,
    view,
)
from evostore.report.drawing.series import Series, fading, picker

MOST_HOVER_POINTS = 1500
VALID = (pl.col("x").is_finite() & pl.col("y").is_finite()).fill_null(False)


@dataclass(frozen=True)
class Panel:
    """`lines` has the columns of GROUP, x and y, and low and high if it has a band.

    A line is faint where a column `partial` is true. A column `ideal` is drawn dashed, in black.
    """

    title: str
    lines: pl.DataFrame
    y_title: str
    x_title: str = "evaluations"
    log_x: bool = True
    log_y: bool = False
    fitness: str | None = None  # the axis, "x" or "y", that shows fitness
    of_whole_run: bool = False  # It is drawn once, not for each population.
    steps: bool = False  # A value holds until the next one.
    details: Mapping[str, str] = field(default_factory=dict)  # labels and columns, for hover


def size(series: Series, alone: bool) -> tuple[int, int]:
    if series.numbered:
        return (470, 340) if alone else (WIDTH, 290)
    return (440, 290) if alone else (WIDTH, HEIGHT)


def lines_view(
    panel: Panel, rows: pl.DataFrame, series: Series, area: tuple[int, int], legend_width: float
) -> alt.LayerChart:
    """`rows` are the panel's lines on one problem."""
    drawn = rows.filter(VALID)
    if drawn.is_empty():
        return blank(panel.title, "No values: the table's reason column says why")
    banded = "low" in rows.columns and drawn["low"].is_finite().any()
    heights = ["y", "low", "high"] if banded else ["y"]
    heights += ["ideal"] if "ideal" in rows.columns else []
    closes_in = panel.fitness if "maximize" in rows.columns and not rows["maximize"][0] else None
    x = axis(panel.x_title, drawn.select("x"), panel.log_x, closes_in == "x")
    y = axis(panel.y_title, drawn.select(heights), panel.log_y, closes_in == "y")
    kept = dict.fromkeys(["algorithm", "x", *heights, *panel.details.values()])
    kept |= dict.fromkeys({"partial"} & {*rows.columns})
    rows = rows.select(*kept).filter(pl.col("x").is_between(drawn["x"].min(), drawn["x"].max()))
    place_of = pl.col("algorithm").replace_strict(series.numbers, return_dtype=pl.Int32)
    rows = _marked(rows.sort(place_of, "x", maintain_order=True))
    pixels = crowding.in_pixels("x", x, area[0]), crowding.in_pixels("y", y, area[1])
    own = rows.with_row_index().filter(VALID).with_columns(*pixels).partition_by("algorithm")
    lines = [line.select("x", "y").to_numpy() for line in own]
    names = [series.short(line["algorithm"][0]) for line in own]
    remarks = [_coincide([names[i] for i in g], len(names)) for g in crowding.coinciding(lines)]

    look = series.lines(legend_width)
    place = {"x": number("x", **x), "y": number("y", **y)}
    dots = place | {"color": look["color"]} | fading()
    shape = {"interpolate": "step-after" if panel.steps else "linear"}
    layers = [layer("line", place | look | fading(), strokeWidth=1.7, **shape) | picker()]
    if "partial" in kept and rows["partial"].any():
        rows = rows.with_columns(whole=pl.when(~pl.col("partial")).then("y"))
        solid = place | {"y": number("whole", **y)} | look | fading()
        layers[0]["encoding"] |= fading(0.4)
        layers.append(layer("line", solid, strokeWidth=1.7, **shape))
    if "ideal" in heights and rows["ideal"].count():
        ideal = place | {"y": number("ideal", **y)}
        layers.append(
            layer("line", ideal, "datum.ideal", color="black", strokeDash=[4, 3], size=1.2)
        )
    if banded:
        band = dots | {"y": number("low", **y), "y2": {"field": "high"}} | _band(series)
        layers.insert(0, layer("area", band, **shape))
    if rows["dot"].any():
        layers.append(layer("circle", dots, "datum.dot", size=28))
    if series.numbered:
        at = [line["index"][i] for line, i in zip(own, crowding.label_places(lines), strict=True)]
        rows = rows.with_columns(badge=pl.when(pl.int_range(pl.len()).is_in(at)).then(place_of))
        layers += badges(dots, "datum.badge")
    labels = {"": "algorithm", panel.x_title: "x", f"{panel.y_title} ": "y"}
    labels |= {"band from": "low", "to": "high"} if banded else {}
    tip = tooltip(labels | dict(panel.details))
    layers.append(hover(dots, tip, "datum.hover"))
    return view(panel.title, rows, layers, area, remarks)


def badges(encoding: Spec, where: str) -> list[Spec]:
    """Each series' number, in a disc of its colour."""
    digits = encoding | {"text": {"field": "badge"}, "color": {"value": "white"}}
    return [
        layer("circle", encoding, where, size=190, stroke="white", strokeWidth=0.7),
        layer("text", digits, where, fontSize=8.5, fontWeight="bold", dy=0.5),
    ]


def hover(
    encoding: Spec, tip: Spec, where: str = "true", size: int = 220, pickable: bool = True
) -> Spec:
    """Unseen points that show `tip`. Those of a series that was not picked are not there."""
    spec = layer("circle", encoding | {"opacity": {"value": 0}}, where, size=size, tooltip=tip)
    spec["transform"] += [{"filter": {"param": "picked"}}] * pickable
    return spec | {"description": HOVER}


def _band(series: Series) -> Spec:
    """Many bands are faint, until one is picked."""
    picked = {"param": "picked", "empty": False, "value": 0.25}
    usual = {"param": "picked", "value": 0.07 if series.numbered else 0.16}
    return {"opacity": {"condition": [picked, usual], "value": 0}}


def _marked(rows: pl.DataFrame) -> pl.DataFrame:
    """Says which points get a dot, and which a tooltip."""
    alone = ~VALID.shift(1, fill_value=False) & ~VALID.shift(-1, fill_value=False)
    stride = 1 + len(rows) // MOST_HOVER_POINTS
    return rows.with_columns(
        dot=(VALID & (alone | (VALID.sum() < 12))).over("algorithm"),
        hover=(VALID & (VALID.cum_sum(reverse=True) % stride == 1 % stride)).over("algorithm"),
    )


def _coincide(names: Sequence[str], of: int) -> str:
    if len(names) == of:
        return "All lines coincide"
    return f"{', '.join(names[:-1])} and {names[-1]} coincide"
