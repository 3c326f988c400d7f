"""Axes that suit their values."""

import math

import numpy as np
import polars as pl

from evostore.report.drawing.figure import Spec

WIDE = 1000  # A minimised fitness that spans more than this factor gets a logarithmic axis.
LABEL = (
    "format(datum.value, datum.value && (abs(datum.value) < 1e-3 || abs(datum.value) >= 1e9)"
    " ? '.4~e' : ',.10~r')"
)


def axis(title: str, values: pl.DataFrame, log: bool = False, closes_in: bool = False) -> Spec:
    """`closes_in` is for a minimised fitness. Values that no logarithm fits get a linear axis."""
    finite = values.cast(pl.Float64).to_numpy().ravel()
    finite = finite[np.isfinite(finite)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (1.0, 10.0)
    least = float(finite[finite > 0].min(initial=math.inf))
    scale: Spec = {"type": "linear", "nice": False, "padding": 6}
    ticks: Spec = {"labelSeparation": 8, "labelExpr": LABEL, "labelFlush": False}
    if log and low > 0:
        scale["type"] = "log"
        ticks |= _round_numbers(low, high)
    elif (log or (closes_in and high / WIDE > least)) and low >= 0 and high > 0:
        first, last = (math.floor(math.log10(x)) for x in (least, high))  # with room for 0
        powers = range(first + 1, last + 1, 1 + (last - first) // 8)
        scale |= {"type": "symlog", "zero": False, "constant": 10.0**first}
        ticks["values"] = [0, *(10.0**power for power in powers)]
        ticks["labelExpr"] = "datum.value ? format(datum.value, '~e') : 0"
    else:
        scale["zero"], ticks["tickCount"] = False, 6
    if low == high:
        room = abs(low) / 2 or 1
        scale["domain"] = [low - room, high + room]
    return {"title": title, "scale": scale, "axis": ticks}


def _round_numbers(low: float, high: float) -> Spec:
    """The sparsest ticks of which there are three."""
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high))
    for digits in (1,), (1, 2, 5), (1, 1.5, 2, 3, 4, 6, 8):
        powers = range(first, last + 1, 1 + (last - first) // 7)
        ticks = [x for p in powers for d in digits if low <= (x := float(f"{d}e{p}")) <= high]
        if len(ticks) >= 3:
            return {"values": ticks}
    return {"values": _even_steps(low, high)} if low < high else {}


def _even_steps(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(k * unit for k in (1, 2, 5, 10) if k * unit >= (high - low) / 6)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
