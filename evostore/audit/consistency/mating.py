"""That parents come from the population, and are drawn as the engine says."""

from collections.abc import Callable

import numpy as np

from evostore.audit.consistency.chance import Tally
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import require
from evostore.engines.collaboration import SHRINK
from evostore.events import rows
from evostore.jit import Array

# Given members in order of turn and level: their weights on a wheel.
Weigh = Callable[[Array, Array], Array]


def check_parents_were_members(turns: Turns, announced: bool) -> None:
    """If parents are `announced`, the log lists who is chosen to breed before they do."""
    history, chosen = turns.history, turns.outcome(rows.PARENT)
    births, (children, parents) = history.births, history.lineage
    created = births.code & rows.BIRTH == rows.CREATION
    created &= (births.generation > 0) & (births.population < turns.species)
    require(~created, births.seq, "it has no parent, though generation 0 is over")
    was_member = turns.is_member(chosen.individual, turns.of(chosen) - turns.species)
    detail = "individual {} is a parent, but not in the population"
    require(was_member, chosen.seq, detail, chosen.individual)

    turn = turns.of(births)
    across = (turn[children] != turn[parents]) & (births.population[children] < turns.species)
    children, parents = children[across], parents[across]
    seqs, turn = births.seq[children], turn[children]
    require(turns.is_member(parents, turn - turns.species), seqs, detail, parents)
    if announced:
        listed = np.isin(turn << 32 | parents, turns.of(chosen) << 32 | chosen.individual)
        listed |= births.name[children] == history.text_id("elite-copy")
        require(listed, seqs, "individual {} breeds, but was not chosen to", parents)


def equally(turn: Array, member: Array) -> Array:
    return np.ones(len(turn))


def by_level(turns: Turns) -> Weigh:
    """Each level counts once, however many members it has."""
    return lambda turn, member: np.diff(turn << 32 | turns.level[member], prepend=-1) != 0


def pressure(turns: Turns, weigh: Weigh = equally, rivals: int = 1) -> list[Tally]:
    """Each parent is the best of so many `rivals`, who are drawn in proportion to their weights.

    A parent's standing is the chance of drawing a worse one, with half that of an equal one. Under
    the rule, that is one half on average.
    """
    chosen = turns.outcome(rows.PARENT)
    before = turns.of(chosen) - turns.species
    open_choice = turns.worst[before] < turns.best[before]
    drawn = np.sort((before << 32 | turns.level[chosen.individual])[open_choice])
    total = 0.0
    for turn, member in turns.members():
        keys = turn << 32 | turns.level[member]
        order = np.argsort(keys, kind="stable")
        keys, turn = keys[order], turn[order]
        weights = weigh(turn, member[order])
        # Each turn's weights add up to 1, so what precedes it on the wheel is a whole number.
        shares = weights / np.bincount(turn - turn[0], weights)[turn - turn[0]]
        wheel = np.cumulative_sum(shares, include_initial=True)
        own = drawn[np.searchsorted(drawn, keys[0]) : np.searchsorted(drawn, keys[-1], "right")]
        start = wheel[np.searchsorted(keys, own >> 32 << 32)]
        for side in "left", "right":
            total += ((wheel[keys.searchsorted(own, side)] - start) ** rivals).sum() / 2
    what = "the sum of the parents' standings, each from 0 to 1"
    return [Tally("selection", what, len(drawn), len(drawn) / 2, total)]


def wheel_of(turns: Turns, references: Array) -> Weigh:
    """A weight is the lead over the turn's reference. Failing any, the best share the wheel."""

    def weigh(turn: Array, member: Array) -> Array:
        scores, own = np.fmax(turns.scores[member], -np.inf), turn - turn[0]
        leads = np.fmax(SHRINK * scores - SHRINK * references[turn], 0)
        totals = np.bincount(own, leads)[own]
        # The best as doubles: a wheel knows no exact order.
        is_best = scores == scores[np.searchsorted(turn, turn, "right") - 1]
        return np.asarray(np.where((totals > 0) & (totals < np.inf), leads, is_best))

    return weigh
