"""The chart of the best rate at each fitness, and of what each algorithm lost against it."""

import polars as pl

from evostore.errors import QueryError
from evostore.report.drawing.charts import Panel, draw
from evostore.report.drawing.figure import Figure

MOST_LEVELS = 200  # of one line
NOTE = (
    "The black dashes are the best rate that the log can vouch for, times n. Regret is the "
    "evaluations of a run beyond what those rates would have needed: it is lost where a line rises."
)


def regret(levels: pl.DataFrame) -> Figure:
    """`levels` are those of `Runs.regret(by_level=True)`."""
    rows = levels.drop_nulls("regret")
    if rows.is_empty():
        reason = levels["reason"][0] if len(levels) else "No finished run is selected."
        raise QueryError(f"There is no regret to draw. {reason}")
    problem = "problem", "n", "maximize"
    name = pl.format("{}, target {}", "problem", "target")
    name = pl.coalesce(pl.format("{}, instance {}", name, "instance"), name)
    alone = pl.struct("instance", "target").n_unique().over(problem) == 1
    rows = rows.with_columns(problem=pl.when(alone).then("problem").otherwise(name))
    back = pl.int_range(pl.len()).reverse()
    rows = rows.filter((back % (1 + pl.len() // MOST_LEVELS) == 0).over(*problem, "algorithm"))
    rows = rows.with_columns(population=0, x="fitness")
    rates = rows.with_columns(y=pl.when(pl.col("flips") > 0).then("flips"), ideal="best_c")
    lost = rows.with_columns(y="regret_so_far")
    details = {"evaluations here": "evaluations", "lost here": "regret"}
    panels = [
        Panel("Mutation strength", rates, "bits flipped per child", "fitness", False, True, "x"),
        Panel("Regret", lost, "evaluations lost so far", "fitness", False, details=details),
    ]
    return draw(panels, NOTE)
