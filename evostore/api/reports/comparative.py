"""The comparative report: verdicts, runtime, behaviour, the method, and the runs behind them."""

import math
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.api.reports import behaviour, regret, texts
from evostore.api.reports.subsets import PROBLEM, selecting, some_problems
from evostore.errors import QueryError
from evostore.progress import progress_bar
from evostore.report.drawing.charts import MAX_PANELS
from evostore.report.drawing.series import Series
from evostore.report.pages import verdicts
from evostore.report.pages.page import Page
from evostore.report.plots import comparisons, runtime, scaling
from evostore.texts import counted

if TYPE_CHECKING:
    from evostore.api.runs import Runs

LEVEL = 0.05
MOST_PROBLEMS, MOST_LINES = 24, 240  # in one chart
KEYS = ["problem", "n", "algorithm"]
ESTIMATES = "target", "runs", "successes", "ert", "ert_low", "ert_high", "median", "reason"
DIGESTS = """
SELECT run_id, algorithm, problem, n, instance, seed, status, stop_reason, evaluations,
    run_id IN (SELECT run_id FROM samples) AS counted, digest
FROM runs"""


def page(runs: "Runs", by: str, full: bool) -> Page:
    page, samples = Page("Report"), runs.samples()
    if samples.is_empty():
        raise QueryError("There is nothing to compare: no selected run has finished. Try --run.")
    series, problems = Series(samples["algorithm"]), samples.n_unique(PROBLEM)
    page.title = ", ".join(sorted(set(samples["experiment"].drop_nulls()))[:5]) or page.title
    page.add("title", page.title)
    sizes = {"run": len(samples), "algorithm": len(series), "problem": problems}
    counts = [counted(count, noun) for noun, count in sizes.items()]
    page.add("text", "{} of {} on {}. ".format(*counts) + texts.HINT)
    charted = some_problems(samples, max(1, min(MOST_PROBLEMS, MOST_LINES // len(series))))
    if len(charted) < len(samples):
        page.warn(texts.SOME_PROBLEMS.format(charted.n_unique(PROBLEM), problems))

    with series.everywhere(), progress_bar("Reporting", 3) as show:
        _verdicts(page, runs, by, charted)
        show(1)
        _runtime(page, runs, charted, series)
        show(2)
    with series.everywhere():
        for part in behaviour, regret:
            part.add(page, runs, charted, effort=math.inf if full else 1)

    page.add("section", "Method")
    for paragraph in texts.METHOD:
        page.add("text", paragraph)
    opening = f'runs = evostore.open().runs(where="{selecting(runs.ids)}")'
    if objective := runs._database.objective:
        opening += f".objective({objective})"
    page.code(opening, "These runs, in Python")
    page.add("section", "Runs")
    page.add("text", texts.DIGESTS)
    page.table(_filled(runs.sql(DIGESTS)), most=len(runs))
    page.code(DIGESTS)
    return page


def _verdicts(page: Page, runs: "Runs", by: str, charted: pl.DataFrame) -> None:
    page.add("section", "Verdicts")
    pairs = runs.compare(by, level=LEVEL)
    if pairs.is_empty():
        page.add(
            "text", f"Nothing to compare: no finished runs differ in {by} and agree in all else."
        )
        return
    ranks = runs.ranks(by, level=LEVEL) if pairs.n_unique(verdicts.CELL) > 1 else pl.DataFrame()
    ranked = len(ranks) and ranks["problems"][0] > 1
    page.add(
        "verdicts", [*([verdicts.overall(ranks)] if ranked else []), *verdicts.verdicts(pairs)]
    )
    if ranked:
        page.chart(comparisons.ranks(ranks, LEVEL))
    shared = [key for key in PROBLEM if pairs[key].count()]
    drawn = pairs.join(charted, on=shared, how="semi", nulls_equal=True) if shared else pairs
    with page.excusing():
        page.chart(comparisons.compare(drawn, LEVEL))
    first = "problem", "n", "context", "a", "b", "winner", "effect", "effect_low", "effect_high"
    page.table(_filled(pairs.select(*first, pl.exclude(*first, "maximize"))), "Each pair")
    page.code(texts.COMPARE_SQL.format(by=by, level=LEVEL))


def _runtime(page: Page, runs: "Runs", charted: pl.DataFrame, series: Series) -> None:
    page.add("section", "Runtime")
    few, ert = runs.only(charted["run_id"]), runs.ert()
    if ert["target"].count():
        page.add("heading", "Time to the target")
        drawn = ert.join(charted, on=PROBLEM, how="semi", nulls_equal=True)
        if drawn.n_unique([*PROBLEM, "target"]) <= MAX_PANELS:
            page.chart(runtime.ert(drawn, series))
        page.table(_filled(ert.select(*KEYS, *ESTIMATES)))
        page.code(texts.ERT_SQL)
    charts: dict[str, Any] = {
        "Time to each fitness": (few.fixed_target, runtime.targets, "FROM fixed_target()"),
        "Fitness within a budget": (
            few.fixed_budget,
            runtime.fixed_budget,
            "FROM fixed_budget(NULL)",
        ),
        "Targets reached (ECDF)": (few.ecdf, runtime.ecdf, "FROM ecdf()"),
    }
    for heading, (statistic, chart, query) in charts.items():
        page.add("heading", heading)
        with page.excusing():
            page.chart(chart(statistic(), series))
        page.code(query)
    page.add("heading", "Final fitness")
    page.table(runs.sql(texts.FINAL_SQL))
    page.code(texts.FINAL_SQL)

    if ert["n"].n_unique() > 2 and (fits := runs.scaling())["exponent"].count():
        page.add("heading", "Growth with n")
        names = fits.drop_nulls("exponent")["problem"].unique().sort()[:MOST_PROBLEMS].to_list()
        page.chart(scaling.scaling(ert.filter(pl.col("problem").is_in(names)), fits, series))
        page.table(_filled(fits.drop("maximize")))
        page.code("-- runs.scaling() fits these rows.\nFROM ert(NULL)")


def _filled(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that apply to none of its rows."""
    optional = "context", "reason", "instance", "n", "seed", "budget", "runs_needed"
    return frame.drop(k for k in optional if k in frame.columns and not frame[k].count())
