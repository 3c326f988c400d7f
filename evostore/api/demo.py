"""A small comparison of controllers. It uses the public API alone, so it is also an example."""

from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from evostore.api.runs import Runs

BITS, SEEDS, BUDGET = 50, 10, 10_000
SPEC = {
    "name": "demo",
    "seeds": SEEDS,
    "budget": BUDGET,
    "engine": "ga",
    "problem": {"name": "onemax", "n": BITS},
    "controller": ["static", "success-rule", "cerf", "cerf-elitist", "cerf-population"],
}
# cerf-population keeps as few as two members, so all are measured on their latest genomes.
WINDOW = 40

INTRODUCTION = (
    f"A GA looks for {BITS} ones (OneMax), while a controller sets its mutation rate.\n"
    f"Each had {SEEDS} runs of up to {BUDGET:,} evaluations. All below comes from the log."
)
LEGEND = (
    "evaluations per success: all spent, divided by the runs solved. Lower is better.\n"
    f"diversity: the bits in which two of a run's last {WINDOW} genomes differ, on average.\n"
    "dimension: the independent directions in which those genomes vary."
)


def summary(runs: "Runs") -> pl.DataFrame:
    """One row for each controller, the fastest first."""
    controllers = runs.table().select("algorithm", "controller").unique()
    diversity = _at_the_end(runs.diversity(window=WINDOW), "mean_hamming")
    dimension = _at_the_end(runs.intrinsic_dimension(window=WINDOW), "dimension")
    joined = pl.concat([controllers, runs.ert(), diversity, dimension], how="align_left")
    return joined.sort("ert", nulls_last=True).select(
        "controller",
        pl.format("{} of {}", "successes", "runs").alias("solved"),
        pl.col("ert").round().cast(pl.Int64).alias("evaluations per success"),
        pl.col("mean_hamming").round(1).alias("diversity"),
        pl.col("dimension").round(1),
    )


def _at_the_end(curve: pl.DataFrame, measure: str) -> pl.DataFrame:
    last = curve.group_by("algorithm", "run_id").agg(pl.col(measure).last())
    return last.group_by("algorithm").agg(pl.col(measure).median())
