"""Which panels show the aggregate of each curve."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evostore.errors import QueryError
from evostore.report.drawing.bands import DETAILS, GROUP, attendance, band
from evostore.report.drawing.charts import Panel

MOST_MEASURES, MOST_OPERATORS = 16, 4
X_TITLES = {"evaluations": "evaluations", "generations": "generation", "fitness": "best so far"}
AVERAGES = {"median": "Median and middle half of the runs", "mean": "Mean with its 95% interval"}
INTENSITY = "standard deviations"
TITLES = {  # of the panel, and of its y axis
    "best_so_far": ("Best so far", "fitness"),
    "best": ("Population best", "fitness"),
    "mean": ("Population mean", "fitness"),
    "worst": ("Population worst", "fitness"),
    "hypervolume": ("Hypervolume of the population", "hypervolume"),
    "hypervolume_so_far": ("Hypervolume of all so far", "hypervolume"),
    "mean_edit_distance": ("Diversity", "mean edit distance"),
    "mean_hamming": ("Diversity", "mean Hamming distance"),
    "rms_distance": ("Diversity", "RMS distance"),
    "unique_fraction": ("Distinct genomes", "share of the population"),
    "unique_phenotype_fraction": ("Distinct phenotypes", "share of valid members"),
    "twonn": ("Intrinsic dimension by TWO-NN", "TWO-NN"),
    "success_rate": ("Success rate", "share of children that beat their parents"),
    "gain": ("Gain", "fitness gained per child"),
    "parent_intensity": ("Selection of parents", INTENSITY),
    "survival_intensity": ("Survival among members and offspring", INTENSITY),
    "offspring_intensity": ("Survival among offspring", INTENSITY),
    "best_share": ("Share of the best", "share of the population"),
    "takeover_time": ("Takeover time", "generations"),
}


def panels(curve: str, summary: pl.DataFrame, against: str, chosen: bool = False) -> list[Panel]:
    """Unless the user has `chosen` the measures, those that show nothing are left out."""
    logged = curve in ("parameters", "metrics")
    shown = []
    for title, y_title, measure, rows in _parts(_by_operator(summary), logged):
        lines = band(rows, against)
        fitness = "x" if against == "fitness" else "y" if y_title == "fitness" else None
        panel = Panel(title, lines, y_title, X_TITLES[against], against == "evaluations")
        log_y = (logged or curve == "success") and _spans_decades(lines)
        whole = measure == "best_so_far" and not logged
        shown.append(
            replace(panel, log_y=log_y, fitness=fitness, of_whole_run=whole, details=DETAILS)
        )
    if not chosen and curve != "dimension":  # That TWO-NN has no value is a finding.
        shown = [panel for panel in shown if panel.lines["y"].count()] or shown[:1]
    if not chosen and curve == "parameters":
        shown = [panel for panel in shown if _varies(panel.lines)] or shown
    if len(shown) > MOST_MEASURES:
        raise QueryError(f"A chart holds {MOST_MEASURES} measures, not {len(shown)}. Name some.")
    return shown


def with_attendance(shown: list[Panel]) -> list[Panel]:
    """Adds a panel that counts the runs, if some are ever missing."""
    if bands := [panel.lines for panel in shown if not panel.of_whole_run]:
        # A count of 0 throughout, as of an import, would seem to deny its best so far.
        lines = attendance(bands).filter((pl.col("y") > 0).any().over(GROUP))
        if (lines["y"] < lines["total"]).any():
            last = shown[-1]
            fitness = "x" if last.fitness == "x" else None
            counts = "Runs behind each point", lines, "runs", last.x_title, last.log_x
            return [*shown, Panel(*counts, fitness=fitness, details={"of": "total"})]
    return shown


def note(summary: pl.DataFrame, average: str, min_share: float, window: int | None) -> str:
    def has(condition: pl.Expr, *columns: str) -> bool:
        return {*columns} <= {*summary.columns} and not summary.filter(condition).is_empty()

    operators = pl.col("operator").n_unique().over(GROUP)
    sentences = {
        f"{AVERAGES[average]}.": has(pl.col("total") > 1),
        "A line is faint where some runs have ended or have no value, and stops where fewer than "
        f"{min_share:.0%} remain.": has(pl.col("ended") + pl.col("undefined") > 0),
        "A run counts at the levels that it passed through.": "fitness" in summary.columns,
        "A run that has ended keeps its best so far.": has(
            (pl.col("measure") == "best_so_far") & (pl.col("ended") > 0)
        ),
        "Dashed black: the optimal rate of the (1+1) EA.": has(pl.col("optimal") > 0, "optimal"),
        f"Only the {MOST_OPERATORS} commonest operators of each algorithm are drawn.": has(
            operators > MOST_OPERATORS, "operator"
        ),
        f"Reference: {_references(summary)}.": "reference" in summary.columns,
        f"Measured on the last {window} evaluations.": window,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _references(summary: pl.DataFrame) -> str:
    points = summary.get_column("reference", default=pl.Series([], dtype=pl.String)).drop_nulls()
    return "; ".join(f"({point})" for point in points.unique(maintain_order=True))


def _parts(summary: pl.DataFrame, logged: bool) -> Iterator[tuple[str, str, str, pl.DataFrame]]:
    """The titles, the measure and the rows of each panel."""
    places = {} if logged else {measure: i for i, measure in enumerate(TITLES)}
    for measure in sorted(set(summary["measure"]), key=lambda x: (places.get(x, -1), x)):
        rows = summary.filter(measure=measure)
        if logged or measure != "dimension":
            title, y_title = TITLES[measure] if measure in places else (measure, "value")
            yield title, y_title, measure, rows
            continue
        for estimator in sorted(set(rows["estimator"])):
            if estimator != "twonn" or "twonn" not in summary["measure"]:
                yield "Intrinsic dimension", estimator, measure, rows.filter(estimator=estimator)


def _by_operator(summary: pl.DataFrame) -> pl.DataFrame:
    """Gives each algorithm's commonest operators a line each."""
    if "operator" not in summary.columns or summary["operator"].n_unique() < 2:
        return summary
    count = "children" if "children" in summary.columns else "runs"  # Windows have no count.
    uses = summary.group_by(*GROUP, "operator").agg(uses=pl.sum(count)).sort("operator")
    common = uses.filter(
        pl.col("uses").rank("ordinal", descending=True).over(GROUP) <= MOST_OPERATORS
    )
    summary = summary.join(common, on=[*GROUP, "operator"], how="semi", nulls_equal=True)
    return summary.with_columns(algorithm=pl.format("{}: {}", "algorithm", "operator"))


def _spans_decades(lines: pl.DataFrame) -> bool:
    values = pl.concat([lines[name] for name in ("y", "ideal") if name in lines.columns])
    low, high = values.min(), values.max()
    return isinstance(low, float) and isinstance(high, float) and 0 < 30 * low < high


def _varies(lines: pl.DataFrame) -> bool:
    values = pl.concat([lines[name] for name in ("y", "low", "high")]).drop_nulls()
    return values.n_unique() > 1 or ("ideal" in lines.columns and lines["ideal"].count() > 0)
