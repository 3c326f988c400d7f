"""Draws a lineage: each individual at its birth and fitness, or a band where there are too many."""

import altair as alt
import numpy as np
import polars as pl

from evostore.replay.lineage import Kin
from evostore.report.drawing.axes import axis
from evostore.report.drawing.figure import Figure, Spec, figure, layer, number, tooltip, view

WIDTH = 680
MAX_NODES, MAX_EDGES = 1200, 2500  # More would be a blot.
BINS = 340
GREY, RED, MARKS = "#8d99ae", "#d1495b", ["#00798c", "#edae49"]
DASHED: Spec = {"strokeDash": [5, 3], "strokeWidth": 2}
LINE = "line of descent"


def draw(kin: Kin) -> Figure:
    nodes, x_title, y_title = _placed(kin)
    drawn = nodes.drop_nulls("y")
    x_axis = axis(x_title, nodes[["x"]], log=_rises_early(drawn))
    if np.ptp(nodes["x"].to_numpy()) < 6:  # which would get ticks between the whole numbers
        x_axis["axis"]["values"] = sorted(set(nodes["x"]))
    y_axis = axis(y_title, drawn[["y"]], closes_in=y_title == "fitness" and not kin.maximize)
    place = pl.col("x").log1p() if x_axis["scale"]["type"] != "linear" else pl.col("x")
    share = (place - place.min()) / (place.max() - place.min() + 1e-9)
    nodes = nodes.with_columns(bin=(share * BINS).floor())

    line = nodes.filter(pl.col("individual").is_in(pl.Series(kin.line, dtype=pl.Int32).implode()))
    edges = _edges(nodes) if len(drawn) <= MAX_NODES else None
    parts = {"line": _thinned(line.drop_nulls("y")).with_columns(what=pl.lit(LINE))}
    others = pl.lit(kin.noun) if len(line) < len(nodes) else pl.lit(LINE)
    if edges is None:
        parts["band"] = _band(nodes.drop_nulls("y")).with_columns(what=others)
    else:
        parts["edge"], parts["node"] = (rows.with_columns(what=others) for rows in (edges, drawn))
    parts["mark"] = pl.concat(
        nodes.filter(pl.col("individual").is_in(ids))
        .unique(["x", "y"], maintain_order=True)
        .pipe(lambda rows: rows.gather_every(1 + len(rows) // MAX_NODES))
        .with_columns(what=pl.lit(name))
        for name, ids in kin.marked.items()
    )
    parts["unplaced"] = parts["mark"].filter(pl.col("y").is_null())
    rows = pl.concat(
        [rows.with_columns(part=pl.lit(part)) for part, rows in parts.items()],
        how="diagonal_relaxed",
    ).drop("parents", "bin")
    colours = {kin.noun: GREY, LINE: RED} | dict(zip(kin.marked, MARKS, strict=False))
    colours = {name: colour for name, colour in colours.items() if name in rows["what"]}
    views = [[view(kin.title, rows, _layers(x_axis, y_axis, colours), (WIDTH, 320))]]
    if 3 < nodes["x"].n_unique() < len(nodes) / 2:
        views.append([_births(nodes, x_axis, kin.noun)])
    return figure(views, _note(kin, nodes, edges is None), [kin.run])


def _placed(kin: Kin) -> tuple[pl.DataFrame, str, str]:
    """The order of birth stands in for generations or fitness values that the log lacks."""
    fitness = pl.when(pl.col("fitness").is_finite()).then("fitness")
    timed, scored = kin.graph["generation"].n_unique() > 1, kin.graph["fitness"].is_finite().any()
    nodes = kin.graph.select(
        "individual",
        "parents",
        "operator",
        x="generation" if timed else "individual",
        y=fitness if scored else pl.col("individual").cast(pl.Float64),
    )
    return nodes, "generation" if timed else "individual", "fitness" if scored else "individual"


def _rises_early(drawn: pl.DataFrame) -> bool:
    """Whether a linear axis would squeeze all the progress against its left end."""
    x, y = drawn["x", "y"].cast(pl.Float64).to_numpy().T
    return bool(x.max() > 1000 * (x.min() + 1) and np.ptp(y[x <= x.max() / 20]) > 0.8 * np.ptp(y))


def _edges(nodes: pl.DataFrame) -> pl.DataFrame | None:
    """From each parent, passing over those who have no place. None if there are too many."""
    ends: dict[int, set[tuple[int, float]]] = {}
    edges = set()
    for child, parents, x, y in nodes.select("individual", "parents", "x", "y").iter_rows():
        above = set().union(*(ends.get(parent, ()) for parent in parents))
        ends[child] = above if y is None else {(x, y)}
        if y is not None:
            edges |= {(x, y, *end) for end in above}
        if len(edges) > MAX_EDGES:
            return None
    schema = {"x": pl.Int32, "y": pl.Float64, "x2": pl.Int32, "y2": pl.Float64}
    return pl.DataFrame(sorted(edges), pl.Schema(schema), orient="row")


def _thinned(line: pl.DataFrame) -> pl.DataFrame:
    """Each bin's first, last, lowest and highest point give the same picture as all of them."""
    at, y = pl.int_range(pl.len()), pl.col("y")
    keep = (at == 0) | (at == at.max()) | (at == y.arg_min()) | (at == y.arg_max())
    return line.filter(keep.over("bin"))


def _band(drawn: pl.DataFrame) -> pl.DataFrame:
    y = pl.col("y")
    return drawn.group_by("bin").agg(pl.col("x").mean(), y=y.min(), y2=y.max(), mid=y.median())


def _layers(x_axis: Spec, y_axis: Spec, colours: dict[str, str]) -> list[Spec]:
    scale = {"domain": list(colours), "range": list(colours.values())}
    colour = {"field": "what", "type": "nominal", "scale": scale, "title": None}
    xy = {"x": number("x", **x_axis), "y": number("y", **y_axis), "color": colour}
    hover = tooltip({"individual": "individual", y_axis["title"]: "y", "operator": "operator"})

    def of(part: str, mark: str, more: Spec, **look: object) -> Spec:
        return layer(mark, xy | more, f"datum.part == '{part}'", **look)

    return [
        of("band", "area", {"y2": {"field": "y2"}}, opacity=0.35),
        of("band", "line", {"y": number("mid", **y_axis)}, strokeWidth=1),
        of("edge", "rule", {"x2": {"field": "x2"}, "y2": {"field": "y2"}}, opacity=0.4),
        of("node", "circle", {}, size=16, opacity=0.8, tooltip=hover),
        of("line", "line", {"order": number("individual")}, strokeWidth=2, strokeJoin="round"),
        layer("rule", {"x": xy["x"], "color": colour}, "datum.part == 'unplaced'", **DASHED),
        of("mark", "circle", {}, size=80, opacity=1, stroke="white", tooltip=hover),
    ]


def _births(nodes: pl.DataFrame, x_axis: Spec, noun: str) -> alt.LayerChart:
    rows = nodes.group_by("bin").agg(pl.col("x").mean(), y=pl.len() / pl.col("x").n_unique())
    x_axis = x_axis | {"scale": x_axis["scale"] | {"domain": [nodes["x"].min(), nodes["x"].max()]}}
    xy = {"x": number("x", **x_axis), "y": number("y", title="individuals")}
    area = layer("area", xy, color=GREY, opacity=0.6)
    return view(f"{noun.capitalize()} born in each generation", rows, [area], (WIDTH, 90))


def _note(kin: Kin, nodes: pl.DataFrame, banded: bool) -> str:
    unplaced = nodes["y"].null_count()
    remarks = {
        "The band runs from the lowest to the highest value, around the median.": banded
        and len(kin.line) < len(nodes),
        "A point is an individual, joined to its parents.": not banded,
        "Lower fitness is better.": kin.maximize is False,
        f"Not drawn: {unplaced:,} without a finite fitness.": unplaced,
    }
    return " ".join(remark for remark, applies in remarks.items() if applies)
