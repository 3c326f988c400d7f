"""A whole run: how often each rule changed a parameter, what it gained, and the longest stalls."""

from collections.abc import Iterator

import polars as pl

from evostore.analysis.why import words
from evostore.analysis.why.spans import Explanation
from evostore.analysis.why.stalls import longest_stalls
from evostore.analysis.why.words import Row, count
from evostore.store.session import Session

MOST_PARAMETERS, MOST_RULES = 20, 10
RULES = """
    SELECT name, reason, count(*) AS fired,
        count(*) FILTER (old_value IS NOT NULL OR old_text IS NOT NULL) AS changed,
        count(*) FILTER (new_value > old_value AND NOT isnan(new_value)) AS raised,
        count(*) FILTER (new_value < old_value AND NOT isnan(old_value)) AS lowered,
        sum(evaluations)::BIGINT AS evaluations, sum(improvements)::BIGINT AS improvements,
        sum(gain) AS gain
    FROM spans GROUP BY name, reason ORDER BY name, fired DESC, reason"""
FIRSTS = "FROM spans WHERE old_value IS NULL AND old_text IS NULL ORDER BY name"


def whole(session: Session, run: Row, population: int, stalls: int) -> Explanation:
    rules = session.frame(RULES)
    sentences, table = longest_stalls(session, run, population, stalls)
    opening = f"Run {run['run_id']} is {words.title(run)}. It {words.outcome(run)}"
    paragraphs = [opening, *_parameters(rules, session.frame(FIRSTS)), *sentences]
    return Explanation(paragraphs, rules, table)


def _parameters(rules: pl.DataFrame, firsts: pl.DataFrame) -> Iterator[str]:
    changing = rules.filter(pl.col("changed").sum().over("name") > 0)
    starts = {row["name"]: row for row in firsts.to_dicts()}
    each = changing.partition_by("name")
    for own in each[:MOST_PARAMETERS]:
        first = starts[name := own["name"][0]]
        lines = [
            f"{name} started at {words.value(words.old_and_new(first)[1])} and changed "
            f"{count(own['changed'].sum(), 'time')}."  # type: ignore[arg-type]
        ]
        lines += map(_rule, own.head(MOST_RULES).to_dicts())
        if len(own) > MOST_RULES:
            lines.append(f"- The table has {count(len(own) - MOST_RULES, 'more reason')}.")
        yield "\n".join(lines)
    if len(each) > MOST_PARAMETERS:
        yield f"The table has {count(len(each) - MOST_PARAMETERS, 'more parameter')} that changed."
    moved = set(changing["name"])
    if fixed := [row for name, row in starts.items() if name not in moved]:
        parts = [
            f"{row['name']} = {words.value(words.old_and_new(row)[1])}"
            + (f" ({words.rule(row['reason'])})" if row["reason"] not in (None, "start") else "")
            for row in fixed
        ]
        yield f"Set once and never changed: {words.listed(parts)}."
    if not starts:
        yield "It logged no parameter, so there is no decision to explain."


def _rule(row: Row) -> str:
    # The log has no event for a rule that fires and leaves the value as it is.
    changed, rule = row["changed"], words.rule(row["reason"])
    actions = ["was first set"] * (row["fired"] > changed)
    actions += [f"changed {count(changed, 'time')}"] * (changed > 0)
    text = f"It {' and then '.join(actions)} {rule}"
    ways = [(way, row[key]) for way, key in (("up", "raised"), ("down", "lowered")) if row[key]]
    moves = ", ".join(f"always {way}" if n == changed > 1 else f"{n:,} {way}" for way, n in ways)
    gain = f", a gain of {words.value(row['gain'])}" if row["improvements"] else ""
    return (
        f"- {text}{f' ({moves})' * bool(moves)}. What was set held for "
        f"{count(row['evaluations'], 'evaluation')} and brought "
        f"{count(row['improvements'], 'improvement')}{gain}."
    )
