"""What selection did to each population: its fitness, the intensity, and the best's takeover."""

import numpy as np
import polars as pl

from evostore.analysis.behaviour import census as groups
from evostore.analysis.behaviour.census import census
from evostore.analysis.behaviour.summaries import (
    BEST,
    COUNT,
    SIZE,
    SQUARES,
    TIES,
    TOTAL,
    WORST,
    slide,
)
from evostore.analysis.behaviour.trace import SERIES, TIMELINE, Trace, count_up_to, series_starts
from evostore.events import rows
from evostore.jit import Array

# Each intensity: who was chosen, from whom, and the reason if nobody was.
INTENSITIES = {
    "parent": (groups.PARENTS, groups.ELDERS, "no_parents"),
    "survival": (groups.MEMBERS, groups.CANDIDATES, "no_fitness"),
    "offspring": (groups.ADMITTED, groups.NEWCOMERS, "none_admitted"),
}


def fitness(trace: Trace, window: int) -> pl.DataFrame:
    members, signs = _members(trace, window), trace.signs[trace.timeline["run_id"]]
    with np.errstate(invalid="ignore"):
        scores = {
            "best": members[BEST],
            "mean": members[TOTAL] / members[COUNT],
            "worst": members[WORST],
        }
    return trace.timeline.with_columns(
        pl.Series("size", members[SIZE].astype(np.int32)),
        *(pl.Series(name, signs * x + 0.0, nan_to_null=True) for name, x in scores.items()),
    )


def takeover(trace: Trace, window: int) -> pl.DataFrame:
    members = _members(trace, window)
    size, copies = pl.col("size"), pl.col("best_copies")
    return trace.timeline.with_columns(
        size=members[SIZE].astype(np.int32),
        best=pl.Series(trace.signs[trace.timeline["run_id"]] * members[BEST], nan_to_null=True),
        best_copies=members[TIES].astype(np.int32),
    ).with_columns(
        best_share=pl.when(copies > 0).then(copies / size),
        reason=_reason(empty=size == 0, no_fitness=copies == 0),
    )


def takeover_times(trace: Trace, window: int) -> pl.DataFrame:
    """For each new best of a population, the wait until no member is worse."""
    members = _members(trace, window)
    floor = np.where(members[COUNT] == members[SIZE], members[WORST], np.nan)
    levels = trace.timeline.with_columns(
        pl.Series("score", members[BEST], nan_to_null=True),
        pl.Series("floor", floor, nan_to_null=True),
        best=trace.signs[trace.timeline["run_id"]] * members[BEST],
    )
    ceiling = _records(levels, "score")
    # No floor is above its own ceiling, so the first to reach a record cannot come before it.
    floors = _records(levels, "floor").select(
        *SERIES, "floor", then="generation", spent="evaluations"
    )
    met = ceiling.join_asof(
        floors,
        left_on="score",
        right_on="floor",
        by=SERIES,
        strategy="forward",
        check_sortedness=False,
    )
    return met.select(
        *TIMELINE,
        "best",
        takeover_time=pl.col("then") - pl.col("generation"),
        takeover_evaluations=pl.col("spent") - pl.col("evaluations"),
        reason=_reason(run_ended=pl.col("then").is_null()),
    )


def intensity(trace: Trace, window: int) -> pl.DataFrame:
    """By how many standard deviations of their pool the chosen are better than it, on average."""
    wanted = np.ones_like(trace.kept) if window else trace.kept
    tables = list(census(trace, wanted, len(groups.GROUPS)))
    if window:
        ends = np.flatnonzero(trace.kept) + 1
        starts = trace.window(trace.generations, window)
        tables = [slide(table, starts, ends) for table in tables]
    values, reasons = [], []
    for name, (chosen_group, pool_group, lack) in INTENSITIES.items():
        chosen, pool = tables[chosen_group], tables[pool_group]
        with np.errstate(all="ignore"):
            lead = chosen[TOTAL] / chosen[COUNT] - pool[TOTAL] / pool[COUNT]
            # Rounded, so that choosing everyone gives 0 whatever the order of the sums.
            value = np.round(lead / np.sqrt(pool[SQUARES] / pool[COUNT]), 12) + 0.0
        faults = {
            lack: chosen[COUNT] == 0,
            "no_spread": ~(pool[BEST] > pool[WORST]),
            "non_finite": ~np.isfinite(value) | ~np.isfinite(pool[SQUARES]),
        }
        value[np.logical_or.reduce(list(faults.values()))] = np.nan
        values.append(pl.Series(f"{name}_intensity", value, nan_to_null=True))
        why = _reason(**{text: pl.lit(pl.Series(found)) for text, found in faults.items()})
        reasons.append(why.alias(f"{name}_reason"))
    return trace.timeline.with_columns(*values, *reasons)


def _members(trace: Trace, window: int) -> Array:
    """Each population, or the last `window` genomes that were evaluated for it."""
    if not window:
        return census(trace, trace.kept, 1)[groups.MEMBERS]  # type: ignore[no-any-return]
    evaluated = trace.steps.filter(pl.col("code") & rows.EVALUATED != 0)
    ends = count_up_to(evaluated, trace.timeline, "generation")
    starts = np.maximum(ends - window, series_starts(evaluated, trace.timeline))
    return slide(
        (trace.signs[evaluated["run_id"]] * evaluated["fitness"].to_numpy())[None], starts, ends
    )


def _records(levels: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows in which a column is higher than ever before in its population."""
    before = pl.col(name).cum_max().shift().over(SERIES)
    return levels.drop_nulls(name).filter(before.is_null() | (pl.col(name) > before))


def _reason(**faults: pl.Expr) -> pl.Expr:
    return pl.coalesce(pl.when(found).then(pl.lit(text)) for text, found in faults.items())
