"""Sums up a comparison in a few sentences."""

from collections import Counter

import polars as pl

from evostore.analysis.statistics.comparison import format_run_requirement
from evostore.report.drawing.charts import title_of

MOST_NAMES = 6
CELL = ["problem", "n", "maximize", "context"]


def verdicts(pairs: pl.DataFrame) -> list[str]:
    """One for each problem."""
    return [_summary(cell) for cell in pairs.partition_by(CELL)]


def _summary(pairs: pl.DataFrame) -> str:
    if len(pairs) == 1:
        return str(pairs["verdict"][0])
    setting = title_of(pairs.select(CELL).row(0, named=True))
    opening = f"On {setting}: " if setting else ""
    sides = list(dict.fromkeys([*pairs["a"], *pairs["b"]]))
    decided = pairs.drop_nulls("winner").select("a", "b", "winner").rows()
    if pairs["runs_needed"].count() == len(pairs):
        return f"{opening}undecided. {format_run_requirement(max(pairs['runs_needed']))}"
    if not decided:
        return f"{opening}undecided. The runs tell none of the {len(sides)} apart."
    wins = Counter(winner for *_, winner in decided)
    beaten = {b if winner == a else a for a, b, winner in decided}
    first, count = wins.most_common(1)[0]
    if count == len(sides) - 1:
        return f"{opening}{first} beats all {count} others."
    unbeaten = sorted(set(sides) - beaten, key=lambda name: (-wins[name], name))
    rest = len(unbeaten) - MOST_NAMES
    names = "; ".join(unbeaten[:MOST_NAMES]) + (f"; and {rest} more" if rest > 0 else "")
    return (
        f"{opening}no single winner. {first} beats {count} of the {len(sides) - 1} others, "
        f"and none beats more. Unbeaten: {names or 'none'}."
    )


def overall(ranks: pl.DataFrame) -> str:
    best = ranks.row(0, named=True)
    opening = f"Across {best['problems']} problems: "
    evidence = f"the best mean rank, {best['mean_rank']:.2f} (p = {best['p']:.2g})"
    if best["critical_difference"] >= len(ranks) - 1:
        return f"{opening}undecided. With so few problems no difference could be significant."
    if not best["beats"]:
        return f"{opening}undecided. No side ranks ahead of another by more than chance allows."
    return (
        f"{opening}{best['name']} has {evidence}, and is ahead of {len(best['beats'])} of the "
        f"{len(ranks) - 1} others by more than the critical difference."
    )
