"""What all charts share: their frame, their look, and saving them.

Layers are plain Vega-Lite. Altair checks each object that it builds, which a report with hundreds
of them cannot wait for.
"""

import json
import re
import textwrap
from base64 import b64encode
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import altair as alt
import polars as pl
import polars.selectors as cs

Spec = dict[str, Any]
HOVER = "hover"  # describes a layer that only catches the pointer, and is left out of pictures
WIDTH, HEIGHT = 300, 230
INHERITED = re.compile(r"constructor|\w+(String|Of|Property|Enumerable)|__\w+__")
FOOTER: Spec = {
    "orient": "bottom",
    "anchor": "start",
    "fontSize": 11,
    "fontWeight": "normal",
    "color": "#555",
    "offset": 12,
}
CONFIG: Spec = {
    "aria": False,  # It would put the users' titles into expressions unquoted.
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "concat": {"spacing": 24},
    "axis": {
        "gridColor": "#eee",
        "labelFontSize": 11,
        "labelLimit": 420,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
    },
    "legend": {
        "orient": "bottom",
        "labelFontSize": 12,
        "labelLimit": 600,
        "symbolLimit": 0,
        "symbolOpacity": 1,
        "columnPadding": 18,
    },
    "title": {"fontSize": 12, "subtitleFontSize": 10, "subtitleColor": "#555"},
}


class Figure(alt.VConcatChart):
    """An Altair chart that a notebook can show without the network."""

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> Any:
        import vl_convert

        spec = self.to_dict(validate=False)
        return {
            # JupyterLab and VS Code have this version built in. Other viewers take the picture.
            "application/vnd.vegalite.v5+json": spec | {"$schema": schema(5)},
            "image/png": b64encode(vl_convert.vegalite_to_png(still(spec))).decode(),
        }


class View(alt.LayerChart):
    """One panel. Unlike Altair's own class, it takes plain layers."""

    def __init__(self, layer: Sequence[Spec] = (), **properties: Any) -> None:
        super().__init__(**properties)
        self.layer: Any = list(layer)

    def __deepcopy__(self, _: Any) -> "View":
        """Shares the rows. Altair would copy them at each level of a chart that it exports."""
        twin = self.copy(deep=False)
        twin.layer = deepcopy(self.layer)
        return twin


def schema(version: int) -> str:
    return f"https://vega.github.io/schema/vega-lite/v{version}.json"


def figure(rows: Sequence[Sequence[Any]], note: str, titles: Sequence[str] = ()) -> Figure:
    """Rows of views, above a note on the method."""
    # Filled in afterwards, since Altair's constructors take only Altair's own objects.
    whole, stacked = Figure(config=CONFIG), [alt.HConcatChart() for _ in rows]
    for row, views in zip(stacked, rows, strict=True):
        row.hconcat = list(views)
    for row, title in zip(stacked, titles, strict=False):
        row.title = alt.Title(inert(title), anchor="start", fontSize=14)
    whole.vconcat = [*stacked]
    if note:
        width = max(sum(view.width + 50 for view in row) for row in rows)
        whole.title = alt.Title(textwrap.wrap(note, max(85, int(width / 5.6))), **FOOTER)
    return whole


def view(
    title: str,
    rows: pl.DataFrame,
    layers: Sequence[Spec],
    size: tuple[float, float] = (WIDTH, HEIGHT),
    remarks: Sequence[str] = (),
) -> alt.LayerChart:
    # As plain values, since Altair refuses a data frame of more than 5,000 rows.
    values = rows.with_columns(pl.when(cs.float().is_finite()).then(cs.float())).to_dicts()
    chart = View(layers, data={"values": values}, width=size[0], height=size[1])
    lines = [line for remark in remarks for line in textwrap.wrap(remark, int(size[0] / 4.7) + 8)]
    chart.title = alt.Title(inert(title), limit=max(size[0], 420), subtitle=lines or alt.Undefined)
    return chart


def blank(title: str, why: str) -> alt.LayerChart:
    words = layer("text", {"text": {"value": textwrap.wrap(why, 45)}}, color="#777")
    return view(title, pl.DataFrame({"x": [0]}), [words])


def layer(mark: str, encoding: Spec, where: str = "", **properties: Any) -> Spec:
    """`where` is a Vega expression that picks its rows."""
    titled = {k: x | {"title": inert(x["title"])} for k, x in encoding.items() if x.get("title")}
    spec: Spec = {"mark": {"type": mark, **properties}, "encoding": encoding | titled}
    return spec | ({"transform": [{"filter": where}]} if where else {})


def inert(text: str) -> str:
    """Vega looks some texts up in plain objects, where it would find JavaScript's own members."""
    return f"{text} " if INHERITED.fullmatch(text) else text


def number(field: str, **properties: Any) -> Spec:
    return {"field": field, "type": "quantitative", **properties}


def tooltip(fields: Mapping[str, str]) -> Spec:
    """Shows each field under its label, which may be any text."""

    def entry(label: str, field: str) -> str:
        x = f"datum.{field}"
        shown = f"isNumber({x}) ? format({x}, abs({x}) < 1e4 ? '.5~g' : abs({x}) < 1e15 ? ',.0f'"
        # The space keeps a label such as "constructor" or "image" from having a meaning.
        return f"{json.dumps(label + ' ')}: !isValid({x}) ? '-' : {shown} : '.4~e') : {x}"

    return {"expr": "{" + ", ".join(entry(*item) for item in fields.items()) + "}"}


def still(spec: Any) -> Any:
    """Without the layers that only a pointer has use for."""
    if isinstance(spec, list):
        return [still(x) for x in spec if not isinstance(x, dict) or x.get("description") != HOVER]
    if isinstance(spec, dict):
        return {key: x if key == "datasets" else still(x) for key, x in spec.items()}
    return spec
