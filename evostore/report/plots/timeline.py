"""One run's curves and decisions, one above the other, on one axis of evaluations."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evostore.report.drawing.axes import axis
from evostore.report.drawing.figure import Figure, Spec, figure, layer, number, tooltip, view
from evostore.report.drawing.lines import hover
from evostore.report.drawing.series import COLOURS, fading, palette, picker

WIDTH, HEIGHT = 900, 130
OTHER = "(another reason)"
ZOOM = {
    "name": "zoom",
    "bind": "scales",
    "select": {"type": "interval", "encodings": ["x"], "zoom": "wheel![event.shiftKey]"},
}
DECISION = {
    "reason": "reason",
    "from": "old",
    "to": "new",
    "generation": "generation",
    "evaluations": "x",
    "evidence": "evidence",
    "like it nearby": "alike",
}


class Timeline:
    def __init__(self, evaluations: int, reasons: Sequence[str]) -> None:
        """`reasons` are in order of frequency."""
        self.end, self.views = max(evaluations, 1), list[Any]()
        self.reasons = list(reasons) if len(reasons) <= len(COLOURS) else [*reasons[:9], OTHER]

    def curves(
        self, title: str, rows: pl.DataFrame, labels: Mapping[str, str], closes_in: bool = False
    ) -> None:
        """`labels` names the columns to draw against x. The first is the bolder line."""
        labels = {label: column for label, column in labels.items() if rows[column].count()}
        if not labels:
            return
        y = axis("", rows.select(*labels.values()), closes_in=closes_in)
        tip = tooltip({"generation": "generation", "evaluations": "x", **labels})
        looks: list[Spec] = [{"color": "#1c2127"}, {"color": "#8b95a1", "strokeWidth": 1.2}]
        layers = []
        for column, look in reversed([*zip(labels.values(), looks, strict=False)]):
            at = {"x": self._x(), "y": number(column, **y)}
            layers.append(layer("line", at, interpolate="step-after", clip=True, **look))
            if rows[column].count() == 1:
                layers.append(layer("circle", at, color=look["color"]))
        layers.append(hover(at, tip, pickable=False))
        remark = " (black) and ".join(labels) + " (grey)" * (len(labels) > 1)
        self._add(
            title,
            rows.select("x", "generation", *labels.values()),
            layers,
            remark,
        )

    def parameter(self, title: str, rows: pl.DataFrame) -> None:
        """`rows` are some of its decisions, each with the range and last value of its stretch."""
        shade = (
            pl.when(pl.col("reason").is_in(self.reasons)).then("reason").otherwise(pl.lit(OTHER))
        )
        rows, x, layers = rows.with_columns(why=shade), self._x(), []
        if rows["new_text"].count():
            rows = rows.with_columns(
                pl.coalesce(f"{k}_text", pl.col(f"{k}_value").cast(str)).alias(k)
                for k in ("old", "new")
            )
            y: Spec = {
                "field": "new",
                "type": "nominal",
                "title": None,
                "axis": {"labelLimit": 120},
            }
        else:
            rows = rows.with_columns(old="old_value", new="new_value")
            values = rows.select("low", "high")
            low, high = values.select(pl.min("low"), pl.max("high")).row(0)
            scale = axis("", values, log=bool(low and 0 < 20 * low < high))
            y = number("new", **scale)
            # The last value holds to the end of the run.
            held = rows.tail(1).with_columns(x=self.end, low="last", high="last", why=None)
            rows = pl.concat([rows, held], how="vertical_relaxed")
            span = {"x": x, "y": number("low", **scale), "y2": {"field": "high"}}
            steps: Spec = {"interpolate": "step-after", "clip": True}
            if (rows["low"] < rows["high"]).any():
                layers.append(layer("area", span, color="#dde1e6", **steps))
            line = {"x": x, "y": number("last", **scale)}
            layers.append(layer("line", line, color="#8b95a1", strokeWidth=1, **steps))
        colours = {"domain": self.reasons, "range": palette(len(self.reasons))}
        legend = {"title": "reason", "orient": "top", "columns": 5, "labelLimit": 170}
        why = {"field": "why", "type": "nominal", "scale": colours, "legend": legend}
        at, area = {"x": x, "y": y}, 36 if len(rows) < 300 else 14
        dots = layer("circle", at | {"color": why} | fading(0.9), "datum.why", size=area, clip=True)
        layers += [dots | picker("why"), hover(at, tooltip(DECISION), "datum.why", size=70)]
        self._add(title, rows.select(*DECISION.values(), "why", "low", "high", "last"), layers, "")

    def figure(self, note: str) -> Figure:
        for spec in self.views[-1].layer:
            spec["encoding"]["x"] = self._x() | {"title": "evaluations"}
        chart = figure([[one] for one in self.views], note)
        chart.spacing, chart.padding = 10, 10
        return chart

    def _x(self) -> Spec:
        scale = {"domain": [0, self.end], "nice": False}
        return number("x", title=None, scale=scale, axis={"tickMinStep": 1, "tickCount": 10})

    def _add(self, title: str, rows: pl.DataFrame, layers: list[Spec], remark: str) -> None:
        layers[-1]["mark"]["clip"] = True
        layers[0].setdefault("params", []).append(ZOOM)
        self.views.append(view(title, rows, layers, (WIDTH, HEIGHT), [remark]))
        self.views[-1].title.anchor, self.views[-1].title.frame = "start", "group"
