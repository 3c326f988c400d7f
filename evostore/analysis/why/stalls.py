"""The longest stretches without an improvement, with the parameters and diversity of the time."""

import json
from collections.abc import Iterator

import polars as pl

from evostore.analysis.why import words
from evostore.analysis.why.convergence import Convergence
from evostore.analysis.why.spread import MEASURES, WINDOW, Spread
from evostore.analysis.why.words import Row, count
from evostore.replay.pedigree import pedigrees
from evostore.store.session import Session

# What follows the hit that was a run's last improvement is no stall.
STALLS = """
    SELECT evaluation + 1 AS first_evaluation,
        lead(evaluation - 1, 1, $evaluations) OVER later AS last_evaluation,
        last_evaluation - evaluation AS evaluations,
        CASE WHEN $generations IS NOT NULL THEN generation END AS first_generation,
        CASE WHEN $generations IS NOT NULL THEN lead(generation, 1, $generations) OVER later
        END AS last_generation,
        fitness, lead(fitness) OVER later AS next_fitness
    FROM improvements WINDOW later AS (ORDER BY evaluation)
    QUALIFY evaluations > 0 AND (next_fitness IS NOT NULL OR evaluation IS DISTINCT FROM $hit_at)
    ORDER BY evaluations DESC, evaluation LIMIT $most"""
IMPROVEMENTS = "FROM improvements ORDER BY evaluation"
PARAMETERS = """
    SELECT name, min(new_value) AS low, max(new_value) AS high,
        weighted_avg(new_value, least(until, $2) - greatest(since, $1 - 1)) AS mean,
        list(DISTINCT new_text ORDER BY new_text) FILTER (new_text IS NOT NULL) AS texts
    FROM spans WHERE least(until, $2) > greatest(since, $1 - 1) GROUP BY name ORDER BY name"""
ADDED = {
    "parameters": pl.String,
    "measure": pl.String,
    "window": pl.Int32,
    "first_diversity": pl.Float64,
    "last_diversity": pl.Float64,
}


def longest_stalls(
    session: Session, run: Row, population: int, most: int
) -> tuple[list[str], pl.DataFrame]:
    ends = {key: run[key] for key in ("evaluations", "generations", "hit_at")}
    stalls = session.frame(STALLS, ends | {"most": most})
    born = dict(pedigrees(session)).get(run["run_id"]) if len(stalls) else None
    spread = Spread(session, born, population) if born else None
    convergence = Convergence(run, session.frame(IMPROVEMENTS), spread) if spread else None
    rows, sentences = stalls.to_dicts(), []
    for place, stall in enumerate(rows, 1):
        during = session.frame(PARAMETERS, [stall["first_evaluation"], stall["last_evaluation"]])
        typical = {row["name"]: row["texts"] or _mean(row) for row in during.to_dicts()}
        stall |= dict.fromkeys(ADDED) | {"parameters": json.dumps(typical, ensure_ascii=False)}
        stall |= spread.during(stall) if spread else {}
        is_unsolved = convergence and not convergence.is_solved(stall)
        repeats = spread.repeats(stall) if spread and is_unsolved else ()
        sentences.append(" ".join([*_sentences(place, stall, during), *repeats]))
    if convergence:
        sentences[:0] = convergence.diagnose_run(rows[0])
    if most and not rows:
        sentences.append("The log shows no stall.")
    return sentences, pl.DataFrame(rows, {**stalls.schema, **ADDED})


def _mean(row: Row) -> float:
    return float(row["low"] if row["low"] == row["high"] else row["mean"])


def _sentences(place: int, stall: Row, parameters: pl.DataFrame) -> Iterator[str]:
    since, until = (
        "" if generation is None else f" in generation {generation:,}"
        for generation in (stall["first_generation"], stall["last_generation"])
    )
    best, better = words.fitness(stall["fitness"]), stall["next_fitness"]
    end = "the log ends"
    if better is not None:
        best, better = words.pair(stall["fitness"], better, words.FITNESS_DIGITS)
        end = f"it became {better}"
    yield (
        f"{'The longest stall' if place == 1 else f'Stall {place}'} took "
        f"{count(stall['evaluations'], 'evaluation')}, from evaluation "
        f"{stall['first_evaluation']:,} on: the best fitness became "
        f"{best}{since}, and stayed there until {end}{until}."
    )
    if len(parameters):
        yield f"Meanwhile {words.listed([*map(_parameter, parameters.to_dicts())])}."
    if stall["measure"]:
        of = f"the last {WINDOW} genomes evaluated" if stall["window"] else "the population"
        first, last = stall["first_diversity"], words.value(stall["last_diversity"], 3)
        course = (
            f"ended at {last}" if first is None else f"went from {words.value(first, 3)} to {last}"
        )
        yield f"The diversity of {of} ({MEASURES[stall['measure']]}) {course}."
    else:
        yield "The log has too few genomes to show its diversity."


def _parameter(row: Row) -> str:
    if row["texts"]:
        return f"{row['name']} was {' or '.join(map(words.value, row['texts'][:5]))}"
    low, high = words.pair(row["low"], row["high"])
    if low == high:
        return f"{row['name']} was {low}"
    return f"{row['name']} averaged {words.value(row['mean'])} (from {low} to {high})"
