"""The report on one run: its curves, and its controller's decisions."""

import json
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.api.reports import behaviour
from evostore.report.drawing.charts import title_of
from evostore.report.pages.page import Page
from evostore.report.plots.timeline import Timeline

if TYPE_CHECKING:
    from evostore.api.runs import Runs

STRETCHES = 600  # A long run is cut into so many. A screen would not show more.
EVERY_DECISION = 3000  # up to so many
MOST_PARAMETERS, MOST_POPULATIONS, MOST_REASONS = 8, 3, 10
FACTS = """
SELECT status, seed, instance, budget, target, evaluations, generations, best_fitness, hit_at,
    experiment, uuid, digest
FROM runs"""
REASONS = """
SELECT population, name, coalesce(reason, '(none given)') AS reason, count(*) AS decisions,
    min(generation) AS first_generation, max(generation) AS last_generation,
    min(new_value) AS lowest, max(new_value) AS highest
FROM parameter_changes GROUP BY ALL ORDER BY population, name, decisions DESC, reason"""
# Of each stretch, the last decision for each reason. So a rare reason is never lost.
DECISIONS = """
WITH kinds AS (
    SELECT population, name, seq // $stretch AS stretch,
        CASE WHEN list_contains($common, coalesce(reason, '(none given)'))
            THEN coalesce(reason, '') END AS kind,
        count(*) AS alike, max(seq) AS seq, min(new_value) AS low, max(new_value) AS high
    FROM parameter_changes GROUP BY ALL
)
SELECT population, name, generation, coalesce(reason, '(none given)') AS reason, evidence, alike,
    old_value, new_value, old_text, new_text, coalesce(evaluation, 0) AS x,
    min(low) OVER near AS low, max(high) OVER near AS high,
    arg_max(new_value, k.seq) OVER near AS last
FROM (FROM kinds JOIN parameter_changes USING (population, name, seq)) k
ASOF LEFT JOIN (SELECT seq, evaluation FROM evaluations) e ON k.seq >= e.seq
WINDOW near AS (PARTITION BY population, name, stretch) ORDER BY k.seq"""


def page(run: "Runs") -> Page:
    row = run.table().row(0, named=True)
    page = Page(f"Run {row['run_id']}: {row['algorithm']} on {title_of(row | {'target': None})}")
    page.add("title", page.title)
    if row["status"] != "finished":
        page.warn(f"This run is not finished: its status is {row['status']}.")
    reasons = run.sql(REASONS)

    page.add("section", "Timeline")
    hint = "Point at a dot for the decision, its reason and its evidence. Shift and scroll to zoom."
    page.add("text", hint if len(reasons) else "This run logged no parameter.")
    totals = reasons.group_by("reason").agg(pl.sum("decisions"))
    common = totals.sort("decisions", "reason", descending=[True, False])["reason"].to_list()
    timeline = Timeline(row["evaluations"], common)
    populations = _fitness(page, timeline, run, row)
    notes = [_decisions(page, timeline, run, reasons, common[:MOST_REASONS], populations > 1)]
    notes.append(_spread(page, timeline, run, populations > 1))
    if timeline.views:
        page.chart(timeline.figure(" ".join(notes).strip()))
    page.code("FROM generations;\nFROM parameter_changes")

    if len(reasons):
        page.add("section", "Decisions")
        page.table(reasons if populations > 1 else reasons.drop("population"))
        page.code(REASONS)
    page.add("section", "Run")
    facts = run.sql(FACTS).row(0, named=True) | dict(_flat(json.loads(row["settings"] or "{}")))
    known = {name: str(value) for name, value in facts.items() if value is not None}
    page.table(pl.DataFrame({"name": list(known), "value": list(known.values())}))
    page.code(FACTS.replace("digest", "digest, settings"))
    return page


def _fitness(page: Page, timeline: Timeline, run: "Runs", row: dict[str, Any]) -> int:
    """Returns the number of populations."""
    closes_in, best = not row["maximize"], run.improvements()
    best = best.select("generation", "fitness", x="evaluation")
    if len(best):
        best = best.vstack(
            best.tail(1).with_columns(
                x=pl.lit(row["evaluations"], pl.Int64),
                generation=pl.lit(row["generations"], pl.Int32),
            )
        )
        timeline.curves("Fitness", _thinned(best), {"best so far": "fitness"}, closes_in)
    curves = _each_population(run.fitness())
    if len(curves) > MOST_POPULATIONS:
        page.warn(f"Curves are drawn for {MOST_POPULATIONS} of the {len(curves)} populations.")
    for population, own in curves[:MOST_POPULATIONS]:
        title = _titled("Fitness of the population", population, len(curves) > 1)
        if (own["size"] > 1).any():
            timeline.curves(title, own, {"best": "best", "mean": "mean"}, closes_in)
        elif not own["size"].sum():  # An imported log has no population.
            continue
        elif len(curves) > 1 or own["best"].ne_missing(own["best_so_far"]).any():
            timeline.curves(title, own, {"fitness": "best"}, closes_in)
    return len(curves)


def _decisions(
    page: Page,
    timeline: Timeline,
    run: "Runs",
    reasons: pl.DataFrame,
    common: list[str],
    several: bool,
) -> str:
    if reasons.is_empty():
        return ""
    count, stretch = int(reasons["decisions"].sum()), 1
    if count > EVERY_DECISION:
        stretch += run.sql("SELECT max(seq) FROM parameter_changes").item() // STRETCHES
    rows = run.sql(DECISIONS, {"stretch": stretch, "common": common})
    rows = rows.with_columns(pl.col("evidence").map_elements(_in_lines, pl.String))
    each = sorted(rows.partition_by("population", "name"), key=len, reverse=True)
    changed = [own for own in each if len(own) > 1] or each
    if len(changed) > MOST_PARAMETERS:
        page.warn(
            f"Of {len(changed)} parameters, the {MOST_PARAMETERS} that changed most are drawn."
        )
    for own in changed[:MOST_PARAMETERS]:
        timeline.parameter(_titled(own["name"][0], own["population"][0], several), own)
    if stretch == 1:
        return ""
    return (
        f"{len(rows):,} of {count:,} decisions are drawn: in each of {STRETCHES} stretches, "
        "the last for each reason. The grey band spans all values of a stretch."
    )


def _spread(page: Page, timeline: Timeline, run: "Runs", several: bool) -> str:
    row = run.table()
    window = behaviour.window_for(run)
    if row.select(behaviour.replay_cost(window)).item() > behaviour.REPLAY_BUDGET:
        return "Diversity and dimension are left out of so long a run: `evostore curve` draws them."
    measures: dict[str, Any] = {
        "Diversity": (
            run.diversity,
            {
                "mean edit distance": "mean_edit_distance",
                "mean Hamming distance": "mean_hamming",
                "RMS distance": "rms_distance",
            },
        ),
        "Intrinsic dimension": (
            run.intrinsic_dimension,
            {"dimension": "dimension", "TWO-NN": "twonn"},
        ),
    }
    for title, (curve, labels) in measures.items():
        for population, own in _each_population(curve(window=window))[:MOST_POPULATIONS]:
            timeline.curves(_titled(title, population, several), own, labels)
    return f"Diversity and dimension are those of the last {window} genomes." if window else ""


def _each_population(curve: pl.DataFrame) -> list[tuple[int, pl.DataFrame]]:
    parts = curve.drop_nulls("population").rename({"evaluations": "x"}).partition_by("population")
    return [(own["population"][0], _thinned(own)) for own in parts]


def _thinned(rows: pl.DataFrame) -> pl.DataFrame:
    """The first row, and the last of each stretch."""
    if len(rows) <= 2 * STRETCHES:
        return rows
    stretch = pl.col("x") * 2 * STRETCHES // (pl.col("x").max() + 1)
    return rows.filter(stretch.is_last_distinct() | (pl.int_range(pl.len()) == 0))


def _titled(title: str, population: int, several: bool) -> str:
    return f"{title}, population {population}" if several else title


def _in_lines(evidence: str) -> str:
    seen = json.loads(evidence)
    lines = [
        f"{name} = {x:.10g}" if isinstance(x, float) else f"{name} = {x}"
        for name, x in (_flat(seen) if isinstance(seen, dict) else [("value", seen)])
        if x is not None
    ]
    return "\n".join(lines)[:1000]


def _flat(settings: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    return [
        pair
        for name, x in settings.items()
        for pair in (_flat(x, f"{prefix}{name}.") if isinstance(x, dict) else [(prefix + name, x)])
    ]
