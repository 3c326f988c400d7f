"""How often each operator's children beat their parents, and by how much."""

import numpy as np
import polars as pl

from evostore.analysis.behaviour.summaries import TOTAL, slide
from evostore.analysis.behaviour.trace import (
    SERIES,
    TIMELINE,
    Trace,
    count_up_to,
    in_order,
    series_starts,
)
from evostore.analysis.behaviour.verdicts import VERDICTS, children

COUNTS = {"operator": pl.String, **dict.fromkeys(VERDICTS, pl.Int64), "total_gain": pl.Float64}


def counts(trace: Trace, window: int) -> pl.DataFrame:
    """The children since the timeline's previous row, or those of the last `window` evaluations."""
    parts = [trace.timeline.clear().hstack(pl.DataFrame(schema=COUNTS))]
    for operator, own in children(trace):
        own = in_order(own, *SERIES, "generation", "evaluations")
        ends = count_up_to(own, trace.timeline, "generation")
        first = series_starts(own, trace.timeline)
        if window:
            starts = np.minimum(trace.window(own, window), ends)
        else:
            starts = np.maximum(first, np.concatenate([[0], ends[:-1]]))
        shown = ends > (first if window else starts)
        starts, ends, verdicts = starts[shown], ends[shown], own["verdict"].to_numpy()
        tallies = {}
        for verdict, name in enumerate(VERDICTS):
            places = np.flatnonzero(verdicts == verdict)
            tallies[name] = np.searchsorted(places, ends) - np.searchsorted(places, starts)
        gains = slide(np.array(own["gain"])[None], starts, ends)[TOTAL]
        moments = trace.timeline.filter(shown)
        parts.append(moments.with_columns(operator=pl.lit(operator), **tallies, total_gain=gains))
    return pl.concat(parts).sort(*TIMELINE[:3], "operator")


def with_rates(counted: pl.DataFrame) -> pl.DataFrame:
    judged, gain = pl.col("children"), pl.col("total_gain")
    return counted.with_columns(children=pl.sum_horizontal(VERDICTS[:3])).select(
        pl.exclude(*VERDICTS, "total_gain"),
        *VERDICTS,
        success_rate=pl.when(judged > 0).then(pl.col("better") / judged),
        gain=pl.when(judged > 0).then(gain / judged),
        reason=pl.when(judged == 0).then(
            pl.when(pl.col("unjudged") > 0).then(pl.lit("unjudged")).otherwise(pl.lit("unused"))
        ),
    )


def success(trace: Trace, window: int) -> pl.DataFrame:
    return with_rates(counts(trace, window))
