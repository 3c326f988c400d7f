"""Sums up a curve over the runs of each algorithm and problem, and counts who is missing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from evostore.analysis.behaviour.axes import Axis
from evostore.analysis.behaviour.trace import LABELS, SERIES, TIMELINE, last_of_each

AVERAGES = "median", "mean"
BEST = "best_so_far"
LIMITS = {"success_rate": (0, 1), "gain": (0, None)}
COUNTS = ["runs", "ended", "undefined", "total"]


@dataclass(frozen=True)
class Kind:
    """How the rows of a curve are to be read."""

    measures: Sequence[str] = ()  # by default; with none, every column that the user logged
    split: str | None = None  # a column whose values each get their own line
    events: bool = False  # A row tells what happened in a generation, not how things then stood.
    weight: str | None = None  # a column that says how many things a row is the mean of
    early: bool = False  # It depends on the fitness at the start of a generation.
    since: int = 0  # the first generation that is summed up


def per_run(curve: pl.DataFrame, measures: Iterable[str], kind: Kind, axis: Axis) -> pl.DataFrame:
    """Each run's `y` in each cell that it has a row in. `curve` is in order of its timeline."""
    split = pl.col(kind.split) if kind.split else pl.lit(None, pl.String)
    curve = curve.filter(pl.col("generation") >= kind.since) if kind.since else curve
    rows = curve.select(*TIMELINE, split=split, weight=kind.weight or 1)
    rows = rows.with_columns(cell=axis.cells(rows))
    keys, y, weight = [*SERIES, "split", "cell"], pl.col("y"), pl.col("weight")
    mean = (y * weight).sum() / weight.sum() if kind.weight else y.fill_nan(None).mean()
    total = (weight.sum() if kind.weight else pl.lit(1)).cast(pl.Int64)
    parts = [rows.clear().group_by(keys).agg(y=pl.lit(0.0), weight=total, measure=pl.lit(""))]
    for measure in measures:
        own = rows.with_columns(y=curve[measure].cast(pl.Float64))
        if not kind.measures or kind.weight:  # NULL then means that nothing was logged, or bred.
            own = own.drop_nulls("y")
        if axis.in_time and not kind.events:
            own = own if kind.split else own.filter(last_of_each(own, *SERIES, "cell"))
            cells = own.group_by(keys).agg(y=y.last(), weight=total)
        else:
            cells = own.group_by(keys).agg(y=mean, weight=total)
        parts.append(cells.with_columns(y=pl.when(y.is_finite()).then(y), measure=pl.lit(measure)))
    return pl.concat(parts)


def across_runs(
    values: pl.DataFrame, kind: Kind, axis: Axis, average: str, min_share: float
) -> pl.DataFrame:
    """`values` are those of `per_run`."""
    line = [*LABELS, "population", "measure", "split"]
    lasting = axis.in_time and not kind.events
    # A run's best outlives it. No other value does.
    is_best = pl.col("measure").eq(BEST) & bool(kind.measures) & lasting
    values = values.join(axis.runs, on="run_id")
    if lasting:
        following = pl.col("cell").shift(-1).over(*SERIES, "measure", "split")
        end = pl.when(is_best).then("last").otherwise("reached") + 1
        cells = pl.int_ranges("cell", pl.min_horizontal(following, end))
        values = values.sort("cell").with_columns(cell=cells).explode("cell")
    points = values.group_by(*line, "cell").agg(
        **_band(average),
        runs=pl.col("y").count(),
        undefined=pl.col("y").null_count(),
        weight=pl.sum("weight"),
    )

    over = pl.col("reached" if lasting else "entered") < pl.col("cell")
    attendance = (
        axis.points.join(axis.runs, on=LABELS, nulls_equal=True)
        .group_by(*LABELS, "cell", "x")
        .agg(
            total=pl.len(),
            ended=over.sum(),
            short=(over & ~pl.col("is_complete")).sum(),
            cut_off=(over & pl.col("is_cut_off")).sum(),
        )
    )
    points = points.join(attendance, on=[*LABELS, "cell"], nulls_equal=True)
    points = points.cast(dict.fromkeys([*COUNTS, "short", "cut_off"], pl.Int64))
    runs, ended, undefined, total = map(pl.col, COUNTS)
    if lasting:  # A run that has no value yet counts against the point too.
        points = points.with_columns(
            ended=pl.when(is_best).then("short").otherwise(ended),
            undefined=total - runs - pl.when(is_best).then(0).otherwise(ended),
        )
    gone = pl.when(is_best).then("cut_off").otherwise(ended)
    # Runs that passed a cell by, as when they skip a level, say nothing either way.
    thin = (runs == 0) | ((total - gone) * runs < min_share * total * (runs + undefined))
    why = pl.when(gone >= undefined).then(pl.lit("runs_ended")).otherwise(pl.lit("undefined"))
    points = _with_interval(points, kind) if average == "mean" else points
    return points.sort(*line, "cell").select(
        *line[:-1],
        *([pl.col("split").alias(kind.split)] if kind.split else []),
        pl.col("x").alias(axis.against),
        *(pl.when(~thin).then(name).alias(name) for name in ("value", "low", "high")),
        *([pl.col("weight").alias(kind.weight)] if kind.weight else []),
        *COUNTS,
        reason=pl.when(thin).then(why),
    )


def _band(average: str) -> dict[str, pl.Expr]:
    y = pl.col("y")
    if average == "mean":
        # A ratio of sums. A mean of ratios would overrate the runs that left a level at once.
        weight = pl.when(y.is_not_null()).then("weight")
        mean, runs = (y * weight).sum() / weight.sum(), y.count()
        squares = ((y - mean) * weight).pow(2).sum()
        return {"value": mean, "error": (squares * runs / (runs - 1.0)).sqrt() / weight.sum()}
    quartiles = {"value": 0.5, "low": 0.25, "high": 0.75}
    return {name: y.quantile(q, "linear") for name, q in quartiles.items()}


def _with_interval(points: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """Student's 95% interval of each mean."""
    from scipy.special import stdtrit

    t = pl.Series(stdtrit(points["runs"].to_numpy() - 1, 0.975), nan_to_null=True)
    half = pl.col("error") * t
    points = points.with_columns(low=pl.col("value") - half, high=pl.col("value") + half)
    for measure, limits in LIMITS.items() if kind.measures else ():
        ends = pl.col("low", "high")
        inside = pl.when(pl.col("measure") != measure).then(ends).otherwise(ends.clip(*limits))
        points = points.with_columns(inside)
    return points
