"""The part of the comparative report that reads every event, and so keeps to some of the runs."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.api.reports.subsets import PROBLEM, affordable, selecting
from evostore.errors import StoreError
from evostore.report.pages.page import Page

if TYPE_CHECKING:
    from evostore.api.runs import Runs

WINDOW = 30
MOST_PROBLEMS = 4
FEW_RECORDS = 1000
# In evaluations read from the log. Each budget is worth about two seconds.
READING_BUDGET = 600_000
REPLAY_BUDGET = 1_000_000
LEVELS = "FROM parameters JOIN generations USING (run_id, population, generation)"
BIRTHS = """-- runs.operators() compares each of these children with its parents.
FROM (FROM mutations UNION ALL BY NAME FROM crossovers)"""
VECTORS = """-- runs.hypervolume() measures the objectives of these rows.
FROM evaluations"""


def window_for(runs: "Runs") -> int | None:
    """Populations as small as a (1+1) EA's are measured on their latest genomes."""
    small = (pl.col("evaluations") < 10 * pl.col("generations")).fill_null(True)
    return WINDOW if runs.table().select(small.any()).item() else None


def replay_cost(window: int | None) -> pl.Expr:
    generations = pl.col("generations").fill_null(0) + 1
    members = window or pl.col("evaluations") / generations
    length = 1 + pl.col("n").fill_null(100) / 500
    return pl.col("evaluations") + generations * members * length


def add(page: Page, runs: "Runs", samples: pl.DataFrame, effort: float) -> None:
    page.add("section", "Behaviour")
    # An imported log costs by its records, which are few unless it is full.
    logged = pl.when(resolution="full").then("evaluations")
    samples = samples.with_columns(logged.otherwise(pl.col("evaluations").clip(0, FEW_RECORDS)))
    chosen = affordable(samples, pl.col("evaluations"), READING_BUDGET * effort, MOST_PROBLEMS)
    if few := stated(page, runs, chosen, samples, "Parameters, operators and fitness"):
        _chart(page, few, "parameters", "FROM parameters")
        _chart(page, few, "parameters", LEVELS, against="fitness")
        _chart(page, few, "operators", BIRTHS)
        _chart(page, few, "fitness", "FROM generations")
        directions = few.table().filter(pl.col("directions").list.len() > 1)
        if several := few.only(directions["run_id"]).objective(None):
            _chart(page, several, "hypervolume", VECTORS)

    window = window_for(runs.only(samples["run_id"]))
    chosen = affordable(samples, replay_cost(window), REPLAY_BUDGET * effort, MOST_PROBLEMS)
    if few := stated(page, runs, chosen, samples, "Diversity and dimension"):
        span = window or 0
        with suppress(StoreError):  # If it can keep them, both curves share one replay.
            few.build(window)
        _chart(page, few, "diversity", f"FROM diversity_over({span})", window=window)
        query = f"FROM intrinsic_dimension_by(NULL, span := {span})"
        _chart(page, few, "dimension", query, window=window)


def stated(page: Page, runs: "Runs", chosen: pl.DataFrame, of: pl.DataFrame, what: str) -> "Runs":
    page.add("heading", what)
    shown, problems = chosen.n_unique(PROBLEM), of.n_unique(PROBLEM)
    if chosen.is_empty():
        page.add("note", "These runs are too long for a quick report. Use --full to draw this.")
        return runs.only([])
    if shown < problems:
        page.add("note", f"This part shows {shown} of {problems} problems. Use --where for others.")
    if len(chosen) < len(of := of.join(chosen, PROBLEM, "semi", nulls_equal=True)):
        seeds = chosen["place"].n_unique()
        first = "the first seed" if seeds == 1 else f"the first {seeds} seeds"
        page.add(
            "note",
            f"To stay quick, this part uses {first} of each algorithm: "
            f"{len(chosen):,} of {len(of):,} runs. Use --full for all.",
        )
    return runs.only(chosen["run_id"])


def _chart(page: Page, runs: "Runs", curve: str, query: str, **options: Any) -> None:
    with page.excusing():
        page.chart(runs.plot(curve, **options))
        page.code(f"{query}\nWHERE {selecting(runs.ids)}")
