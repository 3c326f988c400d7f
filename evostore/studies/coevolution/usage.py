"""Which collaborator gives a member its best value: over whole runs, and from step to step."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from evostore.api.runs import Runs
from evostore.jit import Array
from evostore.studies.claims import Claim, Section
from evostore.studies.coevolution import rhythm
from evostore.studies.coevolution.lab import FUNCTIONS, MARGIN
from evostore.studies.estimates import Estimate, difference, mean, share
from evostore.studies.figures import axis, chart, lines, panel

POOLS = ("BWR", "BW", "BR")
RATIOS = """
    SELECT problem, rule, avg(share) AS share FROM collaborator_usage JOIN runs USING (run_id)
    GROUP BY problem, rule, run_id ORDER BY run_id"""
COURSES = """
    SELECT problem, list(share ORDER BY generation) AS shares
    FROM collaborator_usage JOIN runs USING (run_id) WHERE rule = 'best' AND population = 0
    GROUP BY problem, run_id ORDER BY run_id"""
LONGEST_LAG = 40
WIDE = {"axis": {"minExtent": MARGIN - 15, "titleX": -40}}


def ratios(runs: dict[str, Runs]) -> Section:
    """The paper's figure 5."""
    found = pl.concat(runs[pool].sql(RATIOS).with_columns(pool=pl.lit(pool)) for pool in POOLS)

    def of(function: str, pool: str, rule: str) -> pl.Series:
        return found.filter(problem=function, pool=pool, rule=rule)["share"]

    def least(function: str) -> Estimate:
        means = [mean(of(function, pool, "best")) for pool in POOLS]
        return Estimate(*map(min, zip(*means, strict=True)))

    measure = "B's share, the least of BWR, BW and BR"
    claims = [
        Claim("Only B is used on rastrigin", "always", measure, least("rastrigin"), above=0.99),
        Claim("B dominates on offaxis", "predominant", measure, least("offaxis"), above=0.5),
        Claim(
            "W is as useful as R on rosenbrock",
            "does not seem to matter",
            "W's share in BW less R's in BR",
            difference(of("rosenbrock", "BW", "worst"), of("rosenbrock", "BR", "random")),
            -0.1,
            0.1,
        ),
        Claim(
            "W overshadows R on rosenbrock",
            "seems to",
            "W's share less R's, in BWR",
            mean(of("rosenbrock", "BWR", "worst") - of("rosenbrock", "BWR", "random")),
            above=0,
        ),
    ]
    means = found.group_by("problem", "pool", "rule").agg(pl.mean("share"))
    return claims, [_bars(function, means.filter(problem=function)) for function in FUNCTIONS]


def _bars(function: str, means: pl.DataFrame) -> Any:
    bars = (
        chart(means.sort("pool", "rule"))
        .mark_bar()
        .encode(
            x=alt.X("share:Q", title="share of members", scale={"domain": [0, 1], "nice": False}),
            y=alt.Y("pool:N", sort=POOLS, title=None, axis={"minExtent": MARGIN}),
            color=alt.Color("rule:N", scale={"scheme": "set2"}, legend={"direction": "horizontal"}),
        )
    )
    return panel(f"Who gives the best value: {function}", bars).properties(height=80)


def over_time(runs: Runs) -> Section:
    """The paper asks whether usage is random, periodic or punctuated. On rastrigin it is fixed."""
    found = runs.sql(COURSES)
    courses = {f: np.array(found.filter(problem=f)["shares"].to_list()) for f in FUNCTIONS[::2]}
    # The first tenth is left out, so that settling in does not count as a shift.
    settled = {f: shares[:, shares.shape[1] // 10 :] for f, shares in courses.items()}
    claims = []
    for f, shares in settled.items():
        memory = mean([rhythm.autocorrelation(own)[1] for own in shares])
        measure = "autocorrelation of B's share from step to step"
        claims.append(Claim(f"CCA-2's usage is random on {f}", "open", measure, memory, -0.1, 0.1))
        for kind, sign, test in (
            ("periodic", "a cycle", rhythm.cycle),
            ("punctuated", "a sudden, lasting shift", rhythm.shift),
        ):
            flagged = share([test(own) < 0.05 for own in shares])
            measure = f"share of runs with {sign} at p < 0.05"
            claims.append(Claim(f"CCA-2's usage is {kind} on {f}", "open", measure, flagged, 0.5))
    return claims, [*(_course(f, shares) for f, shares in courses.items()), _memory(settled)]


def _means(name: str, values: Array, start: int) -> list[dict[str, Any]]:
    return [
        {"series": name, "x": x, "y": y, "low": low, "high": high}
        for x, (y, low, high) in enumerate(map(mean, values.T), start)
    ]


def _course(function: str, shares: Array) -> Any:
    one = [{"series": "one run (seed 0)", "x": x, "y": y} for x, y in enumerate(shares[0], 1)]
    rows = pl.from_dicts(_means("mean of the runs", shares, 1) + one, infer_schema_length=None)
    x, y = axis("generation", nice=False), axis("B's share", domain=[0, 1])
    return panel(f"CCA-2's usage over time: {function}", lines(rows, x, y | WIDE, strokeWidth=1))


def _memory(courses: dict[str, Array]) -> Any:
    rows = []
    for function, shares in courses.items():
        lags = np.array([rhythm.autocorrelation(own) for own in shares])
        rows += _means(function, lags[:, : min(LONGEST_LAG, lags.shape[1] // 3) + 1], 0)
    x, y = axis("lag in generations", nice=False), axis("autocorrelation of B's share")
    return panel("How long usage persists", lines(pl.DataFrame(rows), x, y | WIDE))
