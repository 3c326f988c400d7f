"""The area under the attainment function, which is the mean area under the runs' best so far."""

import math
from collections.abc import Sequence
from statistics import median

import polars as pl
from scipy import special

from evostore.analysis.statistics.censoring import find_horizons
from evostore.analysis.statistics.intervals import TAIL
from evostore.errors import QueryError
from evostore.store.session import Session

PROBLEM = ["problem", "n", "maximize"]
COLUMNS = {
    "algorithm": pl.String,
    "problem": pl.String,
    "n": pl.Int32,
    "maximize": pl.Boolean,
    "runs": pl.Int64,
    **dict.fromkeys(["area", "area_low", "area_high"], pl.Float64),
    "budget": pl.Int64,
    **dict.fromkeys(["lowest", "highest"], pl.Float64),
    "log": pl.Boolean,
    "ended_short": pl.Int64,
    "reason": pl.String,
}
STEPS = """
    SELECT run_id, algorithm, problem, n, maximize, budget, evaluations, solved, censoring,
        usual_goal, counted_until, evaluation, fitness
    FROM _samples LEFT JOIN _improvements USING (run_id) WHERE resolution != 'final'
    ORDER BY run_id, evaluation"""
DECADES = 3  # a minimised fitness that falls through more than this is read on a log scale


def area(
    session: Session, budget: int | None, bounds: Sequence[float] | None, log: bool | None
) -> pl.DataFrame:
    if bounds is not None and not (
        len(bounds) == 2 and -math.inf < bounds[0] < bounds[1] < math.inf
    ):
        raise QueryError(f"bounds are the lowest and the highest fitness that count, not {bounds}.")
    problems = session.frame(STEPS).partition_by(PROBLEM)
    parts = [_area(steps, budget, bounds, log).select(*COLUMNS) for steps in problems]
    return pl.concat([pl.DataFrame(schema=COLUMNS), *parts], how="vertical_relaxed").sort(
        *PROBLEM, "algorithm"
    )


def _choose_budget(runs: pl.DataFrame) -> int:
    """The horizon that half the runs of every algorithm reach."""
    horizon, sides = math.inf, runs.partition_by("algorithm")
    min_size = median(map(len, sides)) / 2  # A few trial runs do not decide for the others.
    for side in (side for side in sides if len(side) >= min_size):
        is_censored = side["censoring"].eq_missing("budget").to_list()
        horizons = find_horizons(
            side["evaluations"].to_list(), side["budget"].to_list(), is_censored
        )
        horizon = min(horizon, sorted(horizons)[(len(side) - 1) // 2])
    if horizon == math.inf:  # No budget cut off an algorithm.
        horizon = max(runs["evaluations"])
        if not runs["solved"].all():
            horizon = max(horizon, *runs["budget"].fill_null(0))
    return max(1, int(horizon))


def _area(
    steps: pl.DataFrame, budget: int | None, bounds: Sequence[float] | None, log: bool | None
) -> pl.DataFrame:
    maximize, budget = steps["maximize"][0], budget or _choose_budget(steps.unique("run_id"))
    steps = steps.filter(pl.col("counted_until").fill_null(budget) >= budget)
    levels = steps["fitness"].filter(steps["fitness"].is_finite()).to_numpy()
    # A run that stopped at its target is known for ever, but only up to that fitness.
    targets = steps.filter(censoring="target")["usual_goal"].drop_nulls().to_numpy()
    ceiling = targets.min(initial=math.inf)
    levels = levels.clip(max=ceiling) if maximize else levels.clip(min=-ceiling)
    lowest, highest = bounds or (levels.min(initial=math.inf), levels.max(initial=-math.inf))
    positive = lowest if lowest > 0 or bounds else levels[levels > 0].min(initial=math.inf)
    if log is None:
        log = bool(not maximize and lowest >= 0 and highest > positive * 10**DECADES > 0)
    if log and not (lowest >= 0 and positive > 0):
        raise QueryError("A log scale needs bounds above 0, or fitness that is not negative.")
    lowest = positive if log else lowest
    spans = bool(lowest < highest)

    def scaled(value: pl.Expr) -> pl.Expr:
        return value.log() if log else value

    bottom, top = scaled(pl.lit(float(lowest))), scaled(pl.lit(float(highest)))
    height = (scaled(pl.col("fitness").clip(lowest, highest)) - bottom) / (top - bottom)
    since = pl.col("evaluation").clip(None, budget + 1)
    width = since.shift(-1, fill_value=budget + 1) - since
    share = ((height if maximize else 1 - height) * width).sum() / budget if spans else pl.lit(None)
    is_at_top = pl.col("fitness") >= highest if maximize else pl.col("fitness") <= lowest
    runs = steps.group_by("run_id", "algorithm", *PROBLEM).agg(
        share=share.cast(pl.Float64),
        short=((pl.col("evaluations") < budget) & pl.col("censoring").is_not_null()).first()
        & ~(is_at_top & pl.col("censoring").eq_missing("target")).any(),
    )
    rows = runs.group_by("algorithm", *PROBLEM).agg(
        runs=pl.len(), area=pl.mean("share"), sd=pl.std("share"), ended_short=pl.sum("short")
    )
    count = rows["runs"].to_numpy()
    margin = pl.col("sd") * pl.Series(special.stdtrit(count - 1.0, 1 - TAIL) / count**0.5)
    return rows.with_columns(
        area_low=(pl.col("area") - margin).clip(0),
        area_high=(pl.col("area") + margin).clip(None, 1),
        budget=pl.lit(budget),
        lowest=pl.lit(float(lowest) if spans else None),
        highest=pl.lit(float(highest) if spans else None),
        log=pl.lit(log),
        reason=pl.lit(None if spans else "one_fitness"),
    )
