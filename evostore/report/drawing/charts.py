"""Lays out panels of curves, problem by problem, and saves charts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from evostore.errors import QueryError
from evostore.report.drawing.bands import GROUP, PROBLEM
from evostore.report.drawing.figure import Figure, figure, still
from evostore.report.drawing.lines import Panel, lines_view, size
from evostore.report.drawing.series import Series
from evostore.report.files import check_target, replacing

__all__ = [
    "Panel",
    "check_path",
    "columns",
    "draw",
    "grid",
    "in_rows",
    "problems",
    "save",
    "title_of",
]

FORMATS = (".png", ".svg", ".pdf")
MAX_ROWS = 24
MAX_PANELS = 72


def check_path(path: Path) -> None:
    check_target(path, FORMATS)


def save(chart: Any, path: Path) -> None:
    import vl_convert

    spec, kind = still(chart.to_dict(validate=False)), path.suffix.lower()
    with replacing(path) as draft:
        if kind == ".svg":
            draft.write_text(vl_convert.vegalite_to_svg(spec), encoding="utf-8")
        elif kind == ".pdf":
            draft.write_bytes(vl_convert.vegalite_to_pdf(spec))
        else:
            draft.write_bytes(vl_convert.vegalite_to_png(spec, scale=2))


def draw(panels: Sequence[Panel], note: str) -> Figure:
    """A row of these panels for each problem and population."""
    groups = pl.concat([panel.lines.select(GROUP) for panel in panels], how="vertical_relaxed")
    found = groups.select(PROBLEM).unique().sort(PROBLEM).to_dicts()
    if not found:
        raise QueryError("There is nothing to draw: these runs have no generation.")
    if len(found) > MAX_ROWS:
        raise QueryError(
            f"A chart has a row for each problem and population, and holds {MAX_ROWS}, not "
            f"{len(found)}. Select fewer runs, or draw the curve's table yourself."
        )
    series = Series(groups["algorithm"])
    area = size(series, len(panels) == 1)
    rows, titles = [], []
    for problem in found:
        *alike, own = [pl.col(key).eq_missing(value) for key, value in problem.items()]
        several = groups.filter(alike)["population"].n_unique() > 1
        titles.append(title_of(problem | ({} if several else {"population": None})))
        rows.append(
            [
                lines_view(p, p.lines.filter(*alike, own), series, area, area[0] * len(panels))
                for p in sorted(panels, key=lambda panel: several and panel.of_whole_run)
                if problem["population"] == 0 or not p.of_whole_run
            ]
        )
    return figure(rows, note, titles)


def grid(panel: Panel, note: str, series: Series | None = None, *keys: str) -> Figure:
    """One panel for each problem, and each value of `keys`, side by side."""
    parts = problems(panel.lines, *keys)
    series = series or Series(panel.lines["algorithm"])
    across = columns(len(parts))
    area = size(series, across < 3)
    views = [
        lines_view(replace(panel, title=title), rows, series, area, area[0] * across)
        for title, rows in parts
    ]
    return figure(in_rows(views, across), note)


def problems(rows: pl.DataFrame, *keys: str) -> list[tuple[str, pl.DataFrame]]:
    """The title and the rows of each panel."""
    by = [key for key in ("problem", "n", "maximize", *keys) if key in rows.columns]
    parts = rows.sort(by, maintain_order=True).partition_by(by) if len(rows) else []
    if not parts:
        raise QueryError("There is nothing to draw: no finished run has such a value.")
    if len(parts) > MAX_PANELS:
        raise QueryError(f"A chart holds {MAX_PANELS} panels, not {len(parts)}. Select fewer runs.")
    return [(title_of(part.select(by).row(0, named=True)), part) for part in parts]


def columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def in_rows(views: Sequence[Any], across: int) -> list[Sequence[Any]]:
    return [views[i : i + across] for i in range(0, len(views), across)]


def title_of(of: dict[str, Any]) -> str:
    forms = {
        "problem": "{}",
        "n": "n = {}",
        "maximize": "minimised" if of.get("maximize") is False else "",
        "population": "population {}",
        "target": "target {:.10g}",
        "context": "{}",
    }
    parts = [form.format(of[key]) for key, form in forms.items() if of.get(key) is not None]
    return ", ".join(filter(None, parts))
