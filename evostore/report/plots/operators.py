"""The chart of how each operator's children compare with their parents."""

import polars as pl

from evostore.report.drawing import dots
from evostore.report.drawing.charts import problems
from evostore.report.drawing.figure import Figure, figure, layer, number, tooltip, view

COLOURS = {"better": "#0072b2", "equal": "#ccc", "worse": "#d55e00"}
MOST_OPERATORS = 8
TIP = tooltip({x: x for x in ("algorithm", "operator", "children", *COLOURS, "gain")})
NOTE = "Each child is compared with the best of its parents. The children of all runs are pooled."


def operators(totals: pl.DataFrame) -> Figure:
    """`totals` are those of `Runs.operators`."""
    judged = totals.filter(pl.col("children") > 0)
    order = pl.col("children").rank("ordinal", descending=True)
    each = "algorithm", "problem", "n", "maximize", "population"
    common = judged.filter(order.over(each) <= MOST_OPERATORS)
    keys = ["population"] if common["population"].n_unique() > 1 else []
    rows, titles = [], []
    for title, own in problems(common, *keys):
        own = own.with_columns(
            label=pl.format("{}: {}", "algorithm", "operator"),
            remark=pl.Series([f"{100 * x:.3g}% better" for x in own["success_rate"]]),
        )
        y, height = dots.names("label", own["label"].to_list()), 22 * len(own) + 8
        scale = {"domain": list(COLOURS), "range": list(COLOURS.values())}
        shares = {
            "y": y,
            "x": number(
                "count", stack="normalize", title="share of children", axis={"format": "%"}
            ),
            "color": {"field": "verdict", "type": "nominal", "scale": scale, "title": None},
            "order": {"field": "verdict"},
        }
        stacked = layer("bar", shares, tooltip=TIP)
        stacked["transform"] = [{"fold": list(COLOURS), "as": ["verdict", "count"]}]
        gain = {"y": y | {"axis": None}, "x": number("gain", title="fitness gained per child")}
        gains = layer("bar", gain, color=COLOURS["better"], tooltip=TIP)
        rows.append(
            [
                view(
                    "Against their parents", own, [stacked, dots.remarks(y)], (dots.WIDTH, height)
                ),
                view("Gain", own, [gains], (200, height)),
            ]
        )
        titles.append(title)
    rest = f" Only the {MOST_OPERATORS} commonest operators of each algorithm are drawn."
    return figure(rows, NOTE + rest * (len(common) < len(judged)), titles)
