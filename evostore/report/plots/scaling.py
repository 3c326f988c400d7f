"""ERT against n: the measured points, and the model or power law that fits them."""

import altair as alt
import numpy as np
import polars as pl

from evostore.analysis.statistics.scaling import KEYS, MODELS
from evostore.report.drawing.axes import axis
from evostore.report.drawing.charts import in_rows, problems
from evostore.report.drawing.figure import Figure, blank, figure, layer, number, tooltip, view
from evostore.report.drawing.lines import badges, hover
from evostore.report.drawing.series import Series, fading, picker
from evostore.report.plots.runtime import COUNTS, ERT

WIDTH, LINE = 320, 14
NOTE = (
    "Points are ERT with 95% intervals. A line needs three sizes with a success. It is the one "
    "model that fits, or else the fitted power law, labelled with the 95% interval of its "
    "exponent. Sizes with no success are not drawn."
)


def scaling(ert: pl.DataFrame, fits: pl.DataFrame, series: Series) -> Figure:
    rows = ert.drop_nulls("n").rename({"n": "x", "ert": "y"})
    rows = rows.join(fits.drop("reason"), on=list(KEYS), how="left")
    parts = problems(rows)
    views = [_view(title, own, series, WIDTH * min(len(parts), 2)) for title, own in parts]
    return figure(in_rows(views, 2), NOTE)


def _view(title: str, rows: pl.DataFrame, series: Series, legend_width: int) -> alt.LayerChart:
    points = rows.drop_nulls("y")
    if points.is_empty():
        return blank(title, "No run reached a target")
    fitted = points.drop_nulls("exponent").partition_by("algorithm")
    models = [_model(own, series) for own in fitted]
    models.sort(key=lambda model: -model["y"][-1])
    listed = [m.tail(1).with_columns(row=8 + LINE * i) for i, m in enumerate(models)]
    number_of = pl.col("algorithm").replace_strict(series.numbers, return_dtype=pl.Int32)
    points = points.select(
        *("algorithm", "x", "y", "ert_low", "ert_high", *COUNTS),
        badge=pl.when(pl.col("x") == pl.col("x").max().over("algorithm")).then(number_of),
    )
    rows = pl.concat(
        [points, *(m.drop("formula") for m in models), *listed], how="diagonal_relaxed"
    )

    x = axis("n", points.select("x"), log=True)
    x["axis"]["values"] = points["x"].unique().sort().to_list()
    y = axis(ERT, rows.select("y", "ert_low", "ert_high"), log=True)
    look = series.lines(legend_width)
    dots = {"x": number("x", **x), "y": number("y", **y), "color": look["color"]} | fading()
    span = dots | {"y": number("ert_low", **y), "y2": {"field": "ert_high"}}
    words = {"x": {"value": WIDTH + 12}, "text": {"field": "formula"}, "color": look["color"]}
    tip = tooltip({"": "algorithm", "n": "x", "ERT": "y", **COUNTS})
    measured = points["ert_low"].count()
    layers = [
        *([layer("line", dots | look, "!datum.runs", strokeWidth=1.4)] if models else []),
        *([layer("rule", span, "datum.ert_low", strokeWidth=1.5)] if measured else []),
        layer("circle", dots, "datum.runs", size=40) | picker(),
        layer("text", words | fading(), "datum.row", align="left", y={"expr": "datum.row"}),
        *(badges(dots, "datum.badge") if series.numbered else []),
        hover(dots, tip, "datum.runs"),
    ]
    return view(title, rows, layers, (WIDTH, max(250, LINE * len(models) + 8)))


def _model(points: pl.DataFrame, series: Series) -> pl.DataFrame:
    fit, sizes = points.row(0, named=True), points["x"].to_numpy()
    n = np.geomspace(sizes.min(), sizes.max(), 24)
    if fit["model"] is None:
        formula = f"exponent {fit['exponent_low']:z.2f} to {fit['exponent_high']:z.2f}"
        heights = fit["coefficient"] * n ** fit["exponent"]
    else:
        formula = f"{fit['model_coefficient']:.3g} {fit['model']}"
        for plain, raised in {"^1.5": "√n", "^2": "²", "^3": "³", "^4": "⁴", "^n": "ⁿ"}.items():
            formula = formula.replace(plain, raised)
        heights = np.exp(np.log(fit["model_coefficient"]) + MODELS[fit["model"]](n))
    name = fit["algorithm"]
    label = f"{series.short(name)}: {formula}" if series.numbered else formula
    return pl.DataFrame({"algorithm": name, "x": n, "y": heights, "formula": label})
