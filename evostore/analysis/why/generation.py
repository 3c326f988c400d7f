"""One generation: what the controller saw, which rule fired, what it set, and what came of it."""

from collections.abc import Iterator
from itertools import groupby, islice

from evostore.analysis.why import words
from evostore.analysis.why.spans import Explanation, changes
from evostore.analysis.why.words import Row, count
from evostore.store.session import Session

MOST_DECISIONS = 12
SPANS = "SELECT seq, since, until, evaluations, improvements, gain FROM spans WHERE generation = ?"
STANDING = """
    FROM spans QUALIFY seq = max(CASE WHEN generation <= $1 THEN seq END) OVER (PARTITION BY name)
        AND generation < $1
    ORDER BY name"""
EVALUATED = """
    SELECT count(*), {}(fitness) FILTER (NOT isnan(fitness))
    FROM evaluations WHERE population = {} AND {}"""
BESTS = """
    SELECT arg_max(fitness, evaluation) FILTER (generation < $1),
        arg_max(fitness, evaluation) FILTER (generation = $1),
        min(generation) FILTER (generation > $1)
    FROM improvements"""


def one_generation(session: Session, run: Row, population: int, generation: int) -> Explanation:
    def best_of(condition: str) -> tuple[int, float | None]:
        best = "max" if run["maximize"] else "min"
        return session.rows(EVALUATED.format(best, population, condition))[0]

    def effect(change: Row) -> str:
        if not change["evaluations"]:
            return "No evaluation was made under that value."
        _, best = best_of(f"evaluation BETWEEN {change['since'] + 1} AND {change['until']}")
        found = f"{'with' if change['evaluations'] == 1 else 'the best with'} fitness"
        return (
            f"That held for {count(change['evaluations'], 'evaluation')}, {found} "
            f"{words.fitness(best)}, and brought {count(change['improvements'], 'improvement')}."
        )

    made = changes(session, f"population = {population} AND generation = {generation}")
    made = made.join(session.frame(SPANS, [generation]), on="seq", maintain_order="left")
    at_once = groupby(made.to_dicts(), lambda row: (row["since"], row["reason"], row["evidence"]))
    decisions = ([*own] for _, own in at_once)
    paragraphs = [f"Generation {generation:,} of run {run['run_id']}, {words.title(run)}."]
    for own in islice(decisions, MOST_DECISIONS):
        briefest = min(own, key=lambda change: change["evaluations"])
        paragraphs.append(f"{words.decision(own, run['maximize'])} {effect(briefest)}")
    if more := sum(1 for _ in decisions):
        paragraphs.append(f"The table has {count(more, 'more decision')} of this generation.")
    if made.is_empty():
        paragraphs.append("No parameter changed in this generation.")
    if standing := [*map(_standing, session.frame(STANDING, [generation]).to_dicts())]:
        paragraphs.append(f"Still in force: {words.listed(standing)}.")
    evaluated = best_of(f"generation = {generation}")
    paragraphs.append(" ".join(_result(*evaluated, *session.rows(BESTS, [generation])[0])))
    return Explanation(paragraphs, made.drop("by_controller", "since", "until"))


def _standing(change: Row) -> str:
    return (
        f"{change['name']} = {words.value(words.old_and_new(change)[1])} "
        f"(set in generation {change['generation']:,} {words.rule(change['reason'])})"
    )


def _result(
    evaluations: int, best: float | None, before: float | None, now: float | None, later: int | None
) -> Iterator[str]:
    found = f", {'the best ' * (evaluations > 1)}with fitness {words.fitness(best)}"
    yield f"The generation has {count(evaluations, 'evaluation')}{found * (best is not None)}."
    if now is not None and before is not None:
        old, new = words.pair(before, now, words.FITNESS_DIGITS)
        yield f"The best so far went from {old} to {new}."
    elif before is not None:
        then = "and never improved again" if later is None else f"until generation {later:,}"
        yield f"The best so far stayed at {words.fitness(before)}, {then}."
