"""The part of the comparative report that sets each (1+1) EA against the best rates."""

from typing import TYPE_CHECKING

import polars as pl

from evostore.analysis.whatif import answers
from evostore.analysis.whatif.checks import FEWEST_SEEDS
from evostore.api.reports.behaviour import MOST_PROBLEMS, READING_BUDGET, stated
from evostore.api.reports.subsets import PROBLEM, affordable, selecting
from evostore.report.pages.page import Page
from evostore.report.plots.regret import regret

if TYPE_CHECKING:
    from evostore.api.runs import Runs

# A generation has one evaluation, unless a recorded loop never ended any.
ONE_AT_A_TIME = (pl.col("evaluations") < 2 * pl.col("generations")) | (pl.col("generations") == 0)


def add(page: Page, runs: "Runs", samples: pl.DataFrame, effort: float) -> None:
    likely = samples.filter(
        ONE_AT_A_TIME.any().over("algorithm"),
        pl.col("target").is_not_null(),
        pl.len().over(*PROBLEM, "algorithm") >= FEWEST_SEEDS,
        resolution="full",
        parentage="exact",
    )
    if likely.is_empty():
        return
    chosen = _enough_seeds(likely, 3 * READING_BUDGET * effort)
    cases = runs.only(chosen["run_id"])._cases(None)
    if cases and not any(case.runs for case in cases):
        return
    page.add("section", "Regret")
    if few := stated(page, runs, chosen, likely, "Against the best rates"):
        totals = answers.regret(cases)
        if totals["regret"].count():
            with page.excusing():
                page.chart(regret(answers.regret_by_level(cases)))
        optional = (name for name in ("instance", "reason") if not totals[name].count())
        page.table(totals.drop("maximize", *optional))
        page.code(f'evostore.open().runs(where="{selecting(few.ids)}").regret()', "In Python")


def _enough_seeds(samples: pl.DataFrame, budget: float) -> pl.DataFrame:
    """Fewer problems rather than few seeds, since with those the model would only refuse."""
    for problems in range(MOST_PROBLEMS, 0, -1):
        chosen = affordable(samples, pl.col("evaluations"), budget, problems)
        wanted = FEWEST_SEEDS * (3 if problems > 1 else 1)
        if len(chosen) == len(samples) or chosen["place"].n_unique() >= wanted:
            return chosen
    return chosen.clear()
