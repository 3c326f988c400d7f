"""Which way of collaborating ends best: by credit rule, pool size, pressure and elitism."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import altair as alt
import polars as pl

from evostore.api.runs import Runs
from evostore.api.store import Store
from evostore.studies.claims import Claim, Section
from evostore.studies.coevolution.lab import CAUTIOUS, CREDITED, FUNCTIONS, MARGIN, ends
from evostore.studies.estimates import Estimate, chance_above, median
from evostore.studies.figures import axis, chart, panel

MEASURES = ("final", "champion", "best_seen")
MEDIUM = 0.64  # Vargha and Delaney's medium effect. Less than that counts as no gain.
FLOOR = 1e-9


class Table:
    """The results of every run. Of several comparisons, a claim rests on the least favourable."""

    def __init__(self, store: Store, runs: dict[str, Runs]) -> None:
        self.ends = {name: ends(store, own) for name, own in runs.items()}

    def of(self, name: str, function: str, measure: str) -> pl.Series:
        return self.ends[name].filter(problem=function)[measure]

    def chances(
        self, names: Sequence[str], rivals: Sequence[str], on: Sequence[str], measure: str
    ) -> tuple[str, list[Estimate]]:
        found = [
            chance_above(self.of(rival, function, measure), self.of(name, function, measure))
            for name, rival, function in product(names, rivals, on)
        ]
        return f"chance that {' or '.join(names)} beats {' or '.join(rivals)} on {measure}", found

    def gain(
        self,
        claim: str,
        paper: str,
        name: str,
        rivals: list[str],
        on: Sequence[str],
        measure: str = "final",
    ) -> Claim:
        text, found = self.chances([name], rivals, on, measure)
        least = Estimate(*map(min, zip(*found, strict=True)))
        return Claim(claim, paper, text + ", the least" * (len(found) > 1), least, above=0.5)

    def no_gain(
        self, claim: str, paper: str, name: str, rivals: list[str], on: Sequence[str]
    ) -> Claim:
        text, found = self.chances([name], rivals, on, "final")
        most = Estimate(*map(max, zip(*found, strict=True)))
        return Claim(claim, paper, text + ", the most" * (len(found) > 1), most, below=MEDIUM)


def results(store: Store, runs: dict[str, Runs]) -> Section:
    table = Table(store, runs)
    claims = [*credit(table), *pool_size(table), *pressure(table), *elitism(table)]
    return claims, [panel(f, medians(table, f)).properties(height=460) for f in FUNCTIONS]


def credit(table: Table) -> Iterator[Claim]:
    """Not on `final`, where min <= mean <= max would favour optimism whatever evolved."""
    for pool, f in product(CREDITED, FUNCTIONS):
        claim, rivals = (
            f"Optimistic credit is best with {pool} on {f}",
            [f"{pool} {c}" for c in CAUTIOUS],
        )
        yield table.gain(claim, "generally best", pool, rivals, [f], "champion")


def pool_size(table: Table) -> Iterator[Claim]:
    for f in FUNCTIONS:
        yield table.gain(f"A second collaborator helps on {f}", "significant", "RR", ["R"], [f])
    claim = "A third collaborator helps on rosenbrock"
    yield table.gain(claim, "clearly superior", "RRR", ["RR"], ["rosenbrock"])
    claim = "Five collaborators beat one on all three functions"
    yield table.gain(claim, "in general", "RRRRR", ["R"], FUNCTIONS)
    claim = "With five collaborators the CCA is level with the GA on all three"
    yield table.no_gain(claim, "insignificant difference", "GA", ["RRRRR"], FUNCTIONS)


def pressure(table: Table) -> Iterator[Claim]:
    for f, paper in ("rastrigin", "0.54 against 3.46"), ("offaxis", "2.85 against 295.07"):
        yield table.gain(f"A best collaborator helps on {f}", paper, "BR", ["RW"], [f])
    for pool in "BR", "BW":
        claim = f"A best collaborator, as in {pool}, gains nothing on rosenbrock"
        yield table.no_gain(claim, "56.51 and 57.67", pool, ["RW"], ["rosenbrock"])
    for strong, weak in ("T", "R"), ("TT", "RR"):
        claim = f"Pressure gains nothing on rosenbrock with a pool of {len(weak)}"
        yield table.no_gain(claim, "unimportant", strong, [weak], ["rosenbrock"])
    claim = "Pool size matters more than pressure on rosenbrock"
    yield table.gain(claim, "far more", "RRRRR", ["T"], ["rosenbrock"])
    for f in FUNCTIONS:
        claim = f"Adding R or W to B does not hurt on {f}"
        yield table.no_gain(claim, "no significant degradation", "B", ["BR", "BW"], [f])


def elitism(table: Table) -> Iterator[Claim]:
    claim = "An elite helps CCA-2 on all three functions"
    yield table.gain(claim, "not studied", "BR elitist", ["BR"], FUNCTIONS)
    claim = "With an elite, CCA-2 beats CCA-1 on rosenbrock"
    yield table.gain(claim, "not studied", "BR elitist", ["B elitist"], ["rosenbrock"])


def medians(table: Table, function: str) -> Any:
    rows = [
        {"method": name, "measure": measure}
        | median(table.of(name, function, measure).clip(FLOOR))._asdict()
        for name, measure in product(table.ends, MEASURES)
    ]
    x = axis("result (lower is better)", "log", nice=False, padding=10)
    x["axis"] |= {"format": "~e", "tickCount": 6}
    rules = {"grid": True, "tickBand": "extent", "minExtent": MARGIN}
    base = chart(pl.DataFrame(rows)).encode(
        y=alt.Y("method:N", sort=list(table.ends), title=None, axis=rules),
        yOffset=alt.YOffset("measure:N", sort=MEASURES),
        color=alt.Color("measure:N", sort=MEASURES, legend={"direction": "horizontal"}),
    )
    return alt.layer(
        base.mark_rule().encode(x=alt.X("low:Q", **x), x2="high:Q"),
        base.mark_point(filled=True, opacity=1).encode(x=alt.X("value:Q", **x)),
    )
