"""Gives each algorithm a look of its own, which is the same in every panel."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import cycle, islice

from evostore.report.drawing.figure import Spec

# The first six are Okabe and Ito's, which the colour-blind can tell apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#332288", "#882255", "#7a7a1e", "#555555"),
)
DASHES = ([1, 0], [7, 3], [2, 2], [8, 3, 2, 3], [4, 4])
_STANDING: ContextVar[tuple[str, ...]] = ContextVar("standing", default=())


def natural(name: str) -> list[tuple[float, str]]:
    """A sort key by which c=2 comes before c=10."""
    parts = re.split(r"(\d+\.?\d*)", name)
    return [(float(part), part) if i % 2 else (0, part) for i, part in enumerate(parts)]


def palette(count: int) -> list[str]:
    return list(islice(cycle(COLOURS), count))


class Series:
    """A few differ in colour and dash. More are numbered too, as no eye tells 20 colours apart."""

    def __init__(self, names: Iterable[str]) -> None:
        own, standing = set(names), _STANDING.get()
        self.names = [*standing, *sorted(own.difference(standing), key=natural)]
        self.numbers = {name: i for i, name in enumerate(self.names, 1)}
        self.numbered = len(self.names) > len(DASHES)

    def __len__(self) -> int:
        return len(self.names)

    @contextmanager
    def everywhere(self) -> Iterator[None]:
        """Within it these names keep their looks, even in a chart that lacks some of them."""
        token = _STANDING.set(tuple(self.names))
        try:
            yield
        finally:
            _STANDING.reset(token)

    def short(self, name: str) -> str:
        return str(self.numbers[name]) if self.numbered else name

    def colour(self, legend: Spec | None = None) -> Spec:
        scale = {"domain": self.names, "range": palette(len(self))}
        return {"field": "algorithm", "type": "nominal", "scale": scale, "legend": legend}

    def lines(self, width: float) -> Spec:
        """The colour and the dash of a line, with a legend that fits into `width`."""
        longest = 60 + 6.3 * max(map(len, self.names))
        legend = {
            "title": None,
            "direction": "vertical",
            "columns": max(1, min(int((width + 50) // longest), len(self))),
            "symbolType": "stroke",
            "symbolSize": 600,
            "symbolStrokeWidth": 2.2,
            "rowPadding": -8,
        }
        if self.numbered:
            place = f"indexof({json.dumps(self.names)}, datum.value) + 1"
            legend["labelExpr"] = f"({place}) + '\u2002' + datum.label"
        step = len(COLOURS) if self.numbered else 1
        dashes = [DASHES[i // step % len(DASHES)] for i in range(len(self))]
        colour = self.colour(legend)
        scale = {"domain": self.names, "range": dashes}
        return {"color": colour, "strokeDash": colour | {"scale": scale}}


def picker(field: str = "algorithm") -> Spec:
    """A click on the legend picks a series, or lets it go again."""
    select = {"type": "point", "fields": [field], "toggle": "true"}
    return {"params": [{"name": "picked", "select": select, "bind": "legend"}]}


def fading(shown: float = 1, hidden: float = 0.06) -> Spec:
    return {"opacity": {"condition": {"param": "picked", "value": shown}, "value": hidden}}
