"""Where lines come near each other: which of them coincide, and where a label has room."""

from collections import defaultdict

import numpy as np
import polars as pl

from evostore.jit import Array
from evostore.report.drawing.figure import Spec

NEAR = 1.0  # Lines that are never more pixels apart than this look like one.
LABEL = 17  # pixels across, with its margin
PLACES = 200  # along the x axis, at which lines are compared


def in_pixels(name: str, drawn_on: Spec, length: int) -> pl.Expr:
    at, scale = pl.col(name).cast(pl.Float64), drawn_on["scale"]
    at = at if scale["type"] == "linear" else (at + scale.get("constant", 0)).log()
    return ((at - at.min()) / (at.max() - at.min())).fill_nan(0) * length


def heights(lines: list[Array]) -> tuple[Array, Array]:
    """Common places, and each line's height there: NaN beyond its ends. A line is rows of x, y."""
    x = np.unique(np.concatenate([line[:, 0] for line in lines]))
    x = x[np.unique(np.linspace(0, len(x) - 1, PLACES).round().astype(int))]
    return x, np.array([np.interp(x, at[:, 0], at[:, 1], np.nan, np.nan) for at in lines])


def coinciding(lines: list[Array]) -> list[list[int]]:
    """Groups of lines, of which the longest covers the others from end to end."""
    table = heights(lines)[1]
    known, groups = np.isfinite(table), defaultdict[int, list[int]](list)
    for i in np.argsort(-known.sum(axis=1), kind="stable").tolist():
        covers = (k for k in groups if (abs(table[k] - table[i])[known[i]] <= NEAR).all())
        groups[next(covers, i) if known[i].any() else i].append(i)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def label_places(lines: list[Array]) -> list[int]:
    """For each line, the point that is clearest of the other lines and of the labels so far."""
    x, table = heights(lines)
    taken, chosen = np.empty((0, 2)), []
    for i, line in enumerate(lines):
        others = np.delete(table, i, axis=0)[:, np.searchsorted(x, line[:, 0]).clip(0, len(x) - 1)]
        gaps = np.nan_to_num(abs(others - line[:, 1]), nan=np.inf)
        crowd = np.exp(-gaps / (LABEL / 2)).sum(axis=0) - 1e-4 * line[:, 0]
        apart = np.linalg.norm(line[:, None] - taken, axis=2).min(axis=1, initial=LABEL)
        chosen.append(place := int(np.argmin(crowd + 10 * (LABEL - apart))))
        taken = np.vstack([taken, line[place]])
    return chosen
