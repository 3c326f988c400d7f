"""The rules by which populations are renewed, stated apart from the engines' own code."""

import numpy as np

from evostore.audit.consistency.columns import Rows
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import require
from evostore.events import rows
from evostore.jit import Array


def check_accounts(turns: Turns, planned: Array) -> None:
    """Each generation has its planned children, and each is admitted or rejected, at once."""
    history, children = turns.history, turns.children
    last = history.finished & (turns.generation == turns.generation[-1:])
    complete = (turns.born == planned) | (last & (turns.born < planned))
    turns.require(complete, "{} children are born, not {}", turns.born, planned)

    home = np.full(history.births.count, rows.NONE)
    home[children.individual] = turns.of(children)
    entered, rejected = turns.outcome(rows.SURVIVED), turns.outcome(rows.REJECTED)
    verdicts = np.zeros(len(home), np.int64)
    for judged in entered, rejected:
        detail = "individual {} is no child of this generation"
        require(home[judged.individual] == turns.of(judged), judged.seq, detail, judged.individual)
    verdicts[entered.individual] = 1
    verdicts += np.bincount(rejected.individual, minlength=len(home))
    detail = "individual {} must be either admitted or rejected"
    require(verdicts[children.individual] == 1, children.seq, detail, children.individual)


def _sized(turns: Turns, size: Array, where: Array | bool = True) -> None:
    holds = (turns.size == size) | np.logical_not(where)
    turns.require(holds, "the population has {} members, not {}", turns.size, size)


def _admitted(turns: Turns) -> Array:
    """The children that enter, however many copies of each do."""
    return turns.born - turns.total(turns.outcome(rows.REJECTED))


def best_stay(
    turns: Turns, size: Array | int, rivals: Rows, plus: bool = True, ties_to_children: bool = True
) -> None:
    """The best of the `rivals` stay, with the old members if it is `plus` or they are too few."""
    count = turns.total(rivals)
    with_old = plus | (count < size)
    _sized(turns, np.minimum(size, count + turns.size_before))
    entered = np.zeros(turns.history.births.count, np.bool_)
    entered[turns.outcome(rows.SURVIVED).individual] = True
    admitted = turns.total(rivals, entered[rivals.individual])
    turns.require(turns.entered == admitted, "a child enters twice, or without competing")
    turns.require(with_old | (turns.entered == turns.size), "a parent outlives comma selection")

    rejected = turns.extremes(rivals.where(~entered[rivals.individual]))[1]
    removed = turns.extremes(turns.outcome(rows.REMOVED))[1]
    turns.require(rejected <= turns.worst, "a child is rejected, and a worse individual survives")
    detail = "a member is removed, and a worse individual survives"
    turns.require(~with_old | (removed <= turns.worst), detail)
    if ties_to_children:
        detail = "a child is rejected, and a member that is no better stays"
        turns.require(rejected < turns.worst_kept, detail)


def children_replace(
    turns: Turns, planned: Array, elitism: Array | bool = False, takeover: Array | int = 0
) -> None:
    """The children are the new population. Of a brood cut short, they replace the worst."""
    (worst, best), born = turns.extremes(turns.children), turns.born
    bred = turns.generation > 0
    short = born < np.minimum(planned, turns.size_before)
    taken = bred & (best > turns.best_before) & (takeover >= 1)
    restored = bred & (best < turns.best_before) & elitism & ~short
    _sized(turns, np.where(taken, takeover, np.where(short, turns.size_before, born)))
    due = np.where(taken, 1, born - restored)
    turns.require(_admitted(turns) == due, "{} children survive, not {}", _admitted(turns), due)
    turns.require(turns.entered == np.where(taken, takeover, due), "a child enters twice")
    turns.require(~taken | (turns.worst == best), "a child takes over that is not the best")

    rejected = turns.extremes(turns.outcome(rows.REJECTED))[1]
    right = (turns.worst_kept == turns.best_before) & (rejected == worst)
    turns.require(~restored | right, "the best member must return in place of the worst child")
    removed = turns.extremes(turns.outcome(rows.REMOVED))[1]
    detail = "a member is removed, and a worse one stays"
    turns.require(~short | (removed <= turns.worst_kept), detail)
