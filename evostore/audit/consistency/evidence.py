"""What the controller must have seen each time that it was asked, by the events alone."""

from typing import NamedTuple

import numpy as np

from evostore.audit.consistency.columns import Rows
from evostore.audit.consistency.flips import in_force
from evostore.audit.consistency.rules import Rules
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import require
from evostore.controllers.controller import SEEN
from evostore.events import rows
from evostore.jit import Array

EVIDENCE = "before", "after", "trend", "offspring", "successes", "child", "best_rate"


class Questions(NamedTuple):
    """Each time that the controller was asked."""

    seq: Array
    turn: Array  # which the answer governs
    seen: Array
    changes: Rows  # all that its answers changed
    answered: Array  # the question behind each of those
    tied: Array  # whether best children of unlike rates left `best_rate` open


def questions(turns: Turns, rules: Rules, per_child: bool) -> Questions:
    """Raises a Fault if a change has other evidence."""
    history, species = turns.history, turns.species
    changes = history.changes.where(history.changes.code & rows.KIND == rows.DECISION)
    reviews, tied = _reviews(turns, rules), np.zeros(turns.count, np.bool_)
    if per_child:
        asking = _asking(turns)
        seq, turn = asking.seq, turns.of(asking)
        tied = _find_best_rates(turns, rules, changes, reviews)
        seen = reviews[turn - species]
        seen["child"] = np.arange(len(turn)) - np.searchsorted(turn, turn)
        seen["evaluations"] = asking.evaluation - (asking.code & rows.EVALUATED != 0)
        answered = np.searchsorted(seq, changes.seq)
    else:  # Nobody bred generation 0, so the first question follows generation 1.
        turn = np.arange(2 * species, turns.count)
        seq, seen = turns.seq[turn], reviews[species:][: len(turn)]
        seen["evaluations"] = np.searchsorted(history.evaluations.generation, turn // species)
        answered = np.searchsorted(turn, turns.of(changes))
    in_turn = np.r_[turn, -1][answered] == turns.of(changes)
    in_time = changes.seq < np.r_[seq, -1][answered]
    require(in_turn & in_time, changes.seq, "a parameter changes when no controller is asked")

    due = seen[answered]
    kept = changes.code & rows.KEPT != 0
    logged = {name: getattr(changes, name) for name in EVIDENCE}
    logged["evaluations"] = changes.evaluation
    logged["fitness"] = np.where(kept, changes.before, changes.after)
    for name, values in logged.items():
        detail = f"its evidence has {name} = {{}}, but the events give {{}}"
        require(values == due[name], changes.seq, detail, values, due[name])
    return Questions(seq, turn, seen, changes, answered, tied[turn - species])


def _asking(turns: Turns) -> Rows:
    """The births before which a rate is asked for: each child's mutation, or else the child."""
    history, births = turns.history, turns.history.births
    asks = births.code & rows.BIRTH == rows.MUTATION
    asks &= births.name != history.text_id("elite-copy")
    crossed = turns.children.where(turns.children.code & rows.BIRTH == rows.CROSSOVER)
    asks[crossed.individual] = births.generation[crossed.parent] < crossed.generation
    return births.where(asks)


def _reviews(turns: Turns, rules: Rules) -> Array:
    """What each turn showed."""
    seen, judged = np.zeros(turns.count, SEEN), rules.judged
    bred = turns.generation > 0
    new = np.where(bred, turns.extremes(judged)[1], turns.best)
    old = np.where(bred, turns.best_before, new)
    score_of = np.full(len(turns.level) + 2, -np.inf)
    score_of[turns.level] = np.fmax(turns.scores, -np.inf)
    before, after, trend = score_of[old], score_of[new], np.sign(new - old)
    # Where rounding hid a difference, the worse of the two is shown one step lower.
    lower, hidden = np.nextafter(before, -np.inf), before == after
    seen["before"] = before = np.where(hidden & (trend > 0), lower, before)
    seen["after"] = after = np.where(hidden & (trend < 0), lower, after)
    seen["fitness"] = np.where(rules.elitist & (trend < 0), before, after)
    seen["n"], seen["generation"], seen["trend"] = turns.length, turns.generation, trend
    seen["offspring"] = turns.total(judged) * bred
    as_good = turns.level[judged.individual] >= old[turns.of(judged)]
    seen["successes"] = turns.total(judged, as_good) * bred
    return seen


def _find_best_rates(turns: Turns, rules: Rules, changes: Rows, reviews: Array) -> Array:
    """Of several best children's rates, takes the logged one. Returns the turns with several."""
    births, judged = turns.history.births, rules.judged
    is_best = turns.level[judged.individual] == turns.extremes(judged)[1][turns.of(judged)]
    best = judged.where(is_best & (judged.generation > 0))
    crossed = best.code & rows.BIRTH == rows.CROSSOVER
    of_mutants = crossed & (births.generation[best.parent] == best.generation)
    rates = in_force(turns.history, "mutation_rate", births)
    rates, turn = rates[np.where(of_mutants, best.parent, best.individual)], turns.of(best)
    logged = np.full(turns.count, np.nan)
    logged[turns.of(changes) - turns.species] = changes.best_rate
    reviews["best_rate"][turn] = rates
    fits = rates == logged[turn]
    reviews["best_rate"][turn[fits]] = rates[fits]
    return np.bincount(turn, rates != reviews["best_rate"][turn], turns.count) > 0
