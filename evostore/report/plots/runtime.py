"""The chart of each runtime statistic."""

import polars as pl

from evostore.report.drawing import dots
from evostore.report.drawing.axes import axis
from evostore.report.drawing.charts import Panel, grid
from evostore.report.drawing.figure import Figure, Spec, layer, number, tooltip
from evostore.report.drawing.series import Series

ERT = "expected evaluations (ERT)"
COUNTS = {"runs": "runs", "successes": "successes"}
MOST_RUNS = 200  # of one algorithm that are drawn one by one
SOLVED = pl.when(pl.col("successes") < pl.col("runs")).then(
    pl.format("{}/{} hit", "successes", "runs")
)


def ert(rows: pl.DataFrame, series: Series) -> Figure:
    rows = rows.filter(pl.col("reason").fill_null("no_success") == "no_success")
    rows = rows.with_columns(x="ert", **_interval(rows, "ert"), remark=SOLVED)
    note = "Evaluations spent per success, with 95% intervals. Lower is better."
    return dots.estimates(rows, ERT, COUNTS, note, series, log=True)


def fixed_target(rows: pl.DataFrame) -> Panel:
    lines = rows.drop_nulls("target").with_columns(
        population=0, x="target", y="ert", **_interval(rows, "ert")
    )
    look = {"log_x": False, "log_y": True, "fitness": "x", "of_whole_run": True, "details": COUNTS}
    return Panel("Runtime", lines, ERT, "target fitness", **look)  # type: ignore[arg-type]


def targets(rows: pl.DataFrame, series: Series) -> Figure:
    note = "Evaluations spent per success, with 95% bands. A line ends where no run got further."
    return grid(fixed_target(rows), note, series)


def fixed_budget(rows: pl.DataFrame, series: Series) -> Figure:
    lines = rows.with_columns(x="budget", y="mean_best", **_interval(rows, "mean"))
    details = {"runs": "runs", "ended sooner": "ended_short"}
    panel = Panel("", lines, "mean best fitness", fitness="y", details=details)
    note = "Mean of the best fitness so far, with 95% bands." + _short(rows, "keep their last best")
    return grid(panel, note, series)


def ecdf(rows: pl.DataFrame, series: Series) -> Figure:
    lines = rows.with_columns(x="budget", y="share")
    panel = Panel("", lines, "share of (run, target) pairs", details={"pairs": "pairs"})
    note = "The share of all pairs of a run and a target that were reached."
    return grid(panel, note + _short(rows, "count as misses"), series)


def kaplan_meier(rows: pl.DataFrame, series: Series) -> Figure:
    keys, heights = ["algorithm", "problem", "n", "maximize", "target"], ["solved", "low", "high"]
    start = pl.col("evaluations").min().over(keys[1:]) * 0.9
    firsts = rows.with_columns(x=start, **dict.fromkeys(heights, 0.0)).unique(keys, keep="first")
    # Where all have hit, the interval has shrunk to a point.
    steps = rows.with_columns(pl.col("low", "high").fill_null(pl.col("solved")), x="evaluations")
    stride = 1 + pl.len() // MOST_RUNS
    steps = steps.filter((pl.int_range(pl.len()).reverse() % stride == 0).over(keys))
    lines = pl.concat([firsts, steps], how="vertical_relaxed").with_columns(y="solved")
    panel = Panel("", lines, "chance of a hit", steps=True, details={"at risk": "at_risk"})
    note = "Kaplan-Meier estimates, with 95% bands. A run that missed counts until it ended."
    return grid(panel, note, series, "target")


def hitting_times(rows: pl.DataFrame, series: Series) -> Figure:
    keys = ["algorithm", "problem", "n", "maximize", "target"]
    hit, place = pl.col("hitting_time").is_not_null(), pl.int_range(pl.len()).over(keys)
    rows = rows.drop_nulls("target").with_columns(
        x=pl.coalesce("hitting_time", "evaluations"), hit=hit, runs=pl.len().over(keys)
    )
    rows = rows.sort("x", "run_id").with_columns(
        successes=hit.sum().over(keys), jitter=(place * 0.618 + 0.5) % 1 * 12 - 6, place=place
    )
    note = "A dot for each hit. A triangle marks where a run ended without one."
    if (rows["runs"] > MOST_RUNS).any():
        note += f" Of more than {MOST_RUNS} runs, an even selection by time is drawn."
    rows = rows.filter(pl.col("place") % (1 + (pl.col("runs") - 1) // MOST_RUNS) == 0)
    rows = rows.with_columns(remark=pl.when(pl.col("place") == 0).then(SOLVED))

    def layers(own: pl.DataFrame, y: Spec) -> list[Spec]:
        x = number("x", **axis("evaluations", own.select("x"), log=True))
        shared = {"x": x, "y": y, "color": series.colour()}
        tip = tooltip({"": "algorithm", "run": "run_id", "seed": "seed", "hit at": "hitting_time"})
        look = {"size": 24, "opacity": 0.7, "yOffset": {"expr": "datum.jitter"}, "tooltip": tip}
        marks = {
            True: layer("circle", shared, "datum.hit", **look),
            False: layer("point", shared, "!datum.hit", shape="triangle-right", **look),
        }
        return [*(marks[hit] for hit in sorted(set(own["hit"]))), dots.remarks(y)]

    return dots.by_algorithm(rows, layers, note, series, 24)


def area(rows: pl.DataFrame, series: Series) -> Figure:
    rows = rows.with_columns(x="area", **_interval(rows, "area"), remark="reason")
    details = {"budget": "budget", "lowest fitness": "lowest", "highest fitness": "highest"}
    note = "The best so far, scaled from 0 to 1 and averaged over the budget, with 95% intervals. "
    note += "Higher is better." + _short(rows, "keep their last best")
    return dots.estimates(rows, "area under the attainment function", details, note, series)


def _interval(rows: pl.DataFrame, name: str) -> dict[str, pl.Expr]:
    """All NULL if the intervals were not asked for."""
    ends = {end: f"{name}_{end}" for end in ("low", "high")}
    return {
        k: pl.col(x) if x in rows.columns else pl.lit(None, pl.Float64) for k, x in ends.items()
    }


def _short(rows: pl.DataFrame, fate: str) -> str:
    some = rows["ended_short"].sum()
    return f" Runs that ended sooner, short of the optimum, {fate}." if some else ""
