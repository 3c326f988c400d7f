"""An SQL block of the user's Markdown: its options, and the table or chart that it becomes."""

import shlex
from typing import NamedTuple

import polars as pl

from evostore.errors import QueryError, unknown
from evostore.report.drawing.axes import axis
from evostore.report.drawing.charts import Panel, grid
from evostore.report.drawing.dots import names
from evostore.report.drawing.figure import Figure, figure, layer, number, tooltip, view
from evostore.report.drawing.series import Series, fading, picker
from evostore.report.pages.page import Page

COLUMNS = ("x", "y", "color", "facet", "low", "high")
OPTIONS = {
    "table": ("title",),
    "code": (),
    "chart": ("title", "log", *COLUMNS),
    "line": ("title", "log", *COLUMNS),
    "point": ("title", "log", *COLUMNS[:3]),
    "bar": ("title", *COLUMNS[:3]),
}
MOST_POINTS, MOST_BARS, MOST_SERIES = 20_000, 200, 50


class Block(NamedTuple):
    kind: str
    options: dict[str, str]
    query: str


def parse(info: str, query: str) -> Block:
    """`info` is what follows the fence, such as: sql line x=n y=ert log=y"""
    try:
        words = shlex.split(info)[1:]
    except ValueError as error:
        raise QueryError(f"{error} in its options.") from None
    kind = words.pop(0).lower() if words and "=" not in words[0] else "table"
    if kind not in OPTIONS:
        raise QueryError(unknown("kind of block", kind, OPTIONS))
    options = {key: value for key, _, value in (word.partition("=") for word in words)}
    for key, value in options.items():
        if key not in OPTIONS[kind]:
            raise QueryError(unknown(f"option of a {kind}", key, OPTIONS[kind]))
        if not value:
            raise QueryError(f"{key} needs a value, as in {key}=...")
    if options.get("log", "x") not in ("x", "y", "xy"):
        raise QueryError(unknown("log", options["log"], ["x", "y", "xy"]))
    if ("low" in options) != ("high" in options):
        raise QueryError("A band needs both low and high.")
    return Block(kind, options, query)


def show(page: Page, block: Block, rows: pl.DataFrame) -> None:
    if block.kind == "table" or rows.is_empty():
        page.table(rows, block.options.get("title", ""))
    else:
        page.chart(_chart(block, rows))
    page.code(block.query)


def _chart(block: Block, frame: pl.DataFrame) -> Figure:
    kind, of = _roles(block, frame)
    most = MOST_BARS if kind == "bar" else MOST_POINTS
    if len(frame) > most:
        raise QueryError(
            f"This chart holds {most:,} rows, not {len(frame):,}. Group or filter them."
        )
    # By place, since Polars and Vega would each read something into some column names.
    columns = {}
    for role, name in of.items():
        column = frame.to_series(frame.columns.index(name)).alias(role)
        if role in ("color", "facet") or (kind, role) == ("bar", "x"):
            columns[role] = pl.Series(["NULL" if x is None else str(x) for x in column.to_list()])
        elif column.dtype.is_numeric():
            columns[role] = column.cast(pl.Float64)
        else:
            raise QueryError(f"{role} must be a column of numbers, and {name} is not.")
    rows = pl.DataFrame(columns).with_columns(
        algorithm="color" if "color" in of else pl.lit(of["y"]),
        problem="facet" if "facet" in of else pl.lit(block.options.get("title", "")),
    )
    if len(series := Series(rows["algorithm"])) > MOST_SERIES:
        raise QueryError(f"A chart holds {MOST_SERIES} colours, not {len(series)}.")
    if kind != "point" and rows.select("problem", "algorithm", "x").is_duplicated().any():
        raise QueryError(
            f"Several rows have one {of['x']}. Group them, set color or facet, or draw points."
        )
    log, title = block.options.get("log", ""), block.options.get("title", "")
    if kind == "line":
        chart = grid(Panel("", rows, of["y"], of["x"], "x" in log, "y" in log), "", series)
        chart.vconcat[0].title = title if "facet" in of else ""
        return chart
    return _marks(kind, rows, of, series, log, title)


def _roles(block: Block, frame: pl.DataFrame) -> tuple[str, dict[str, str]]:
    """The kind of chart, and the column for each role: by default, in the order of the query."""
    of = {role: name for role, name in block.options.items() if role in COLUMNS}
    for name in of.values():
        if name not in frame.columns:
            raise QueryError(unknown("column", name, frame.columns))
    free = {
        name: kind.is_numeric() for name, kind in frame.schema.items() if name not in of.values()
    }
    numbers, texts = ([k for k, x in free.items() if x == wanted] for wanted in (True, False))
    kind = block.kind
    if kind == "chart":
        x_is_number = (
            frame.schema[of["x"]].is_numeric() if "x" in of else len(numbers) > ("y" not in of)
        )
        kind = "line" if x_is_number else "bar"
    for role, pool in {"x": texts or numbers if kind == "bar" else numbers, "y": numbers}.items():
        if role not in of and not pool:
            raise QueryError(f"The query has no column left for {role}. Add one, and set {role}=.")
        of[role] = of.get(role) or pool.pop(0)
    return kind, {"color": texts[0]} | of if texts else of


def _marks(
    kind: str, rows: pl.DataFrame, of: dict[str, str], series: Series, log: str, title: str
) -> Figure:
    tip = tooltip({of[role]: role for role in ("color", "x", "y") if role in of})
    legend = {"title": None, "columns": 2, "direction": "vertical"} if "color" in of else None
    shared = {"color": series.colour(legend)}
    if kind == "point":
        at = {k: number(k, **axis(of[k], rows.select(k), k in log)) for k in "xy"}
        marks, area = layer("circle", at | shared | fading(0.75), size=40, tooltip=tip), (460, 300)
    else:
        order = rows["x"].unique(maintain_order=True).to_list()
        side = names("x", order) | {"scale": {"domain": order, "padding": 0.2}, "title": of["x"]}
        side |= {"axis": {"ticks": False, "labelPadding": 6}}
        at = {"y": side, "x": number("y", title=of["y"], stack=None)}
        deep = len(series) if rows["x"].is_duplicated().any() else 1
        at |= {"yOffset": {"field": "algorithm", "sort": series.names}} if deep > 1 else {}
        marks = layer("bar", at | shared | fading(), tooltip=tip)
        area = 400, (10 + 12 * deep) * len(order)
    return figure([[view(title, rows, [marks | picker()], area)]], "")
