"""Pairwise tests, and their verdicts in words."""

from itertools import combinations, count
from typing import Any

import numpy as np
import polars as pl

from evostore.analysis.statistics.contests import IF_CUT_OFF, Contest, Standing
from evostore.analysis.statistics.rank_sum import compute_effect_interval, holm
from evostore.progress import progress_bar

COLUMNS = {
    "problem": pl.String,
    "n": pl.Int32,
    "maximize": pl.Boolean,
    **dict.fromkeys(["context", "a", "b"], pl.String),
    **dict.fromkeys(["runs_a", "runs_b"], pl.Int64),
    "target": pl.Float64,
    "budget": pl.Int64,
    **dict.fromkeys(["effect", "effect_low", "effect_high", "p", "p_adjusted"], pl.Float64),
    **dict.fromkeys(["winner", "verdict"], pl.String),
    "runs_needed": pl.Int64,
}
NOTABLE_SPREAD = 0.05  # between the effects of two readings


def compare(contests: list[Contest], level: float) -> pl.DataFrame:
    """Holm's correction covers the whole table, so `level` bounds the chance of any false win."""
    pairs = [(contest, pair) for contest in contests for pair in combinations(contest.sides, 2)]
    rows: list[dict[str, Any]] = []
    standings = []
    with progress_bar("Comparing", len(pairs)) as show:
        for contest, (a, b) in pairs:
            standings.append(standing := contest.standing((a, b)))
            rows.append(contest.cell._asdict() | {"a": a, "b": b} | _test(standing))
            show(len(rows))
    tested = [(row, s) for row, s in zip(rows, standings, strict=True) if s.readings]
    adjusted = holm(np.array([row["p"] for row, _ in tested]))
    first_readings = [standing.readings[""] for _, standing in tested]
    lowest = holm(np.array([duels.compute_min_p_value(duels.sizes) for duels in first_readings]))
    for (row, _), duels, p, min_p in zip(tested, first_readings, adjusted, lowest, strict=True):
        row["p_adjusted"] = p
        if p <= level and row["effect"] != 0.5:
            row["winner"] = row["a" if row["effect"] > 0.5 else "b"]
        elif min_p > level:
            row["runs_needed"] = next(
                n for n in count(1) if duels.compute_min_p_value((n, n)) * len(tested) <= level
            )
    for row, standing in zip(rows, standings, strict=True):
        row["verdict"] = _verdict(row, standing)
    return pl.DataFrame(rows, schema=COLUMNS)


def _test(standing: Standing) -> dict[str, Any]:
    """A winner must win under every reading, which holds the level whichever of them is true."""
    if not (readings := list(standing.readings.values())):
        return {"runs_a": 0, "runs_b": 0}
    lows, highs = zip(*map(compute_effect_interval, readings), strict=True)
    is_tied = standing.effect == 0.5
    return {
        "runs_a": readings[0].sizes[0],
        "runs_b": readings[0].sizes[1],
        "target": standing.target,
        "budget": standing.budget,
        "effect": standing.effect,
        "effect_low": min(lows),
        "effect_high": max(highs),
        "p": 1.0 if is_tied else max(duels.compute_p_value() for duels in readings),
    }


def _verdict(row: dict[str, Any], standing: Standing) -> str:
    size = f"n = {row['n']}" if row["n"] else None
    setting = ", ".join(filter(None, (row["problem"], size, row["context"])))
    opening = f"On {setting}: " if setting else ""
    if "p" not in row:
        return f"{opening}{row['a']} and {row['b']} share no instance, so they are not compared."
    first, second, chances = row["a"], row["b"], [row[f"effect{k}"] for k in ("", "_low", "_high")]
    effects = {condition: duels.effect for condition, duels in standing.readings.items()}
    if row["effect"] < 0.5:
        first, second, chances = second, first, [1 - chances[k] for k in (0, 2, 1)]
        effects = {condition: 1 - effect for condition, effect in effects.items()}
    claim = (
        f"{first} beats {second}"
        if row.get("winner")
        else f"undecided between {first} and {second}"
    )
    evidence = "the first wins {:.0%} of duels between their runs (95% interval {:.0%} to {:.0%}"
    evidence = evidence.format(*chances) + f"; adjusted p = {row['p_adjusted']:.2g})"
    verdict = f"{opening}{claim}; {evidence}, {'; '.join([_basis(standing), *standing.remarks])}."
    if row.get("runs_needed"):
        verdict += f" {format_run_requirement(row['runs_needed'])}"
    elif np.ptp([*effects.values()]) >= NOTABLE_SPREAD and not row.get("winner"):
        logged = effects.pop("")
        others = ", and ".join(f"{x:.0%} if {condition}" for condition, x in effects.items())
        verdict += f" As logged the first wins {logged:.0%}, but {others}."
        if IF_CUT_OFF in effects:
            verdict += " If they stopped by their own rule, pass the budget that they had."
    return verdict


def format_run_requirement(runs_needed: int) -> str:
    return (
        "With so few runs no result could be significant, even if one side won every duel: "
        f"at least {runs_needed} runs a side are needed."
    )


def _basis(standing: Standing) -> str:
    goal = "their target" if standing.target is None else f"{standing.target:.10g}"
    time, runs = f"the time to reach {goal}", sum(standing.readings[""].sizes)
    if standing.hits == runs:
        return f"by {time}"
    if not standing.by_fitness:
        return f"by {time} alone, which {standing.hits} of {runs} runs did"
    fitness = "the best fitness"
    if standing.budget is not None:
        fitness += f" within {standing.budget:,} evaluations"
    return f"by {time}, else {fitness}" if standing.hits else f"by {fitness}"
