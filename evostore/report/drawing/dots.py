"""Charts with a row for each algorithm or pair: an estimate with its interval, or single runs."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from evostore.report.drawing.axes import axis
from evostore.report.drawing.charts import columns, in_rows, problems
from evostore.report.drawing.figure import Figure, Spec, figure, layer, number, tooltip, view
from evostore.report.drawing.series import Series

WIDTH = 250


def estimates(
    rows: pl.DataFrame,
    title: str,
    details: Mapping[str, str],
    note: str,
    series: Series,
    log: bool = False,
) -> Figure:
    """`rows` have x, low and high, and a `remark` that is printed beside them."""

    def layers(own: pl.DataFrame, y: Spec) -> list[Spec]:
        x = axis(title, own.select("x", "low", "high"), log)
        shared = {"y": y, "color": series.colour()}
        tip = tooltip({"": "algorithm", title: "x", "95% from": "low", "to": "high", **details})
        return [*interval(own, shared, x, tip), remarks(y)]

    return by_algorithm(rows, layers, note, series, 18)


def interval(rows: pl.DataFrame, shared: Spec, x: Spec, tip: Spec) -> list[Spec]:
    span = shared | {"x": number("low", **x), "x2": {"field": "high"}}
    point = shared | {"x": number("x", **x)}
    layers = {
        "low": layer("rule", span, "isValid(datum.low)", strokeWidth=2, tooltip=tip),
        "x": layer("circle", point, "isValid(datum.x)", size=60, opacity=1, tooltip=tip),
    }
    return [spec for column, spec in layers.items() if rows[column].count()]


def remarks(y: Spec) -> Spec:
    words = {"y": y, "x": {"value": WIDTH + 9}, "text": {"field": "remark"}}
    return layer("text", words, "datum.remark", align="left", fontSize=10, color="#555")


def names(field: str, order: Sequence[str], labelled: bool = True) -> Spec:
    ticks = {"labels": labelled, "ticks": False, "domain": False, "grid": True, "labelPadding": 6}
    scale = {"type": "point", "domain": list(order), "padding": 0.6}
    return {"field": field, "type": "nominal", "title": None, "scale": scale, "axis": ticks}


def by_algorithm(
    rows: pl.DataFrame,
    layers: Callable[[pl.DataFrame, Spec], list[Spec]],
    note: str,
    series: Series,
    step: int,
) -> Figure:
    """A panel for each problem and target. Those in a row share their labels."""
    parts, stacked = problems(rows, "target"), []
    for row in in_rows(parts, columns(len(parts)) if len(parts) < 3 else 2 + (len(parts) > 4)):
        present = {name for _, own in row for name in own["algorithm"]}
        order = [name for name in series.names if name in present]
        area = WIDTH, step * len(order) + 8
        stacked.append(
            [
                view(title, own, layers(own, names("algorithm", order, i == 0)), area)
                for i, (title, own) in enumerate(row)
            ]
        )
    return figure(stacked, note)
