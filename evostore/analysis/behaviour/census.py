"""Follows each population through its selections, and sums up groups of its members."""

from typing import NamedTuple

import numpy as np

from evostore.analysis.behaviour.scores import Scores, score_at, scores
from evostore.analysis.behaviour.summaries import FIELDS, NOBODY, Summary, merge, one, save
from evostore.analysis.behaviour.trace import SERIES, Trace, arrays, last_of_each
from evostore.events import rows
from evostore.jit import Array, helper, kernel

# The population at a generation's end; the one before it, and the parents chosen from that; those
# who were judged for a place, and those of them who got one; and the elders with the newcomers.
GROUPS = MEMBERS, ELDERS, PARENTS, NEWCOMERS, ADMITTED, CANDIDATES = range(6)


class Roll(NamedTuple):
    """A multiset. Its distinct members are `listed[:size[0]]`, and i is at `places[i]` there."""

    copies: Array
    places: Array
    listed: Array
    size: Array


def census(trace: Trace, wanted: Array, groups: int) -> Array:
    """A table of summaries for each of the first `groups`, with the `wanted` generations."""
    words, starts = trace.lists(
        f"code & {rows.BIRTH} = 0 AND code & {rows.OUTCOME} != 0", *SERIES, "seq"
    )
    steps = arrays(trace.steps, "code", "individual", "parent")
    times, ends = arrays(trace.generations, "generation", "last_step")
    zeros, final = (
        trace.zeros[trace.generations["run_id"]],
        last_of_each(trace.generations, *SERIES),
    )
    tables = np.empty((groups, FIELDS, wanted.sum()))
    _follow(steps, words, starts, times, ends, zeros, final, wanted, scores(trace), tables)
    return tables


@kernel
def _follow(
    steps: tuple[Array, ...],
    words: Array,
    starts: Array,
    generations: Array,
    last_steps: Array,
    zeros: Array,
    final: Array,
    wanted: Array,
    scores: Scores,
    tables: Array,
) -> None:
    count, room = len(scores.first), len(words) + 2 * len(steps[0])
    roll = Roll(
        np.zeros(count, np.int32),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.zeros(1, np.int64),
    )
    ids, outcomes = np.empty(room, np.int64), np.empty(room, np.int8)
    judged_in = np.full(count, -1)
    step = lists = column = 0
    for row in range(len(generations)):
        now, end = generations[row], last_steps[row] + 1
        moves, lists = _moves(steps, step, end, words, starts, lists, zeros[row], ids, outcomes)
        selecting = wanted[row] and len(tables) > 1
        if selecting:
            parents = newcomers = NOBODY
            for k in range(moves):
                i = ids[k]
                if outcomes[k] == rows.PARENT and roll.copies[i]:
                    parents = merge(parents, one(score_at(scores, i, now - 1), 1.0))
                elif outcomes[k] in (rows.SURVIVED, rows.REJECTED) and not roll.copies[i]:
                    if judged_in[i] != row:
                        newcomers = merge(newcomers, one(score_at(scores, i, now), 1.0))
                    judged_in[i] = row
            save(tables[PARENTS], column, parents)
            save(tables[NEWCOMERS], column, newcomers)
            save(tables[ELDERS], column, _sum_up(roll, scores, now - 1))
            save(tables[CANDIDATES], column, merge(_sum_up(roll, scores, now), newcomers))
        # Entries first: a member may enter and leave within a generation.
        for outcome in rows.SURVIVED, rows.REMOVED:
            for k in range(moves):
                if outcomes[k] == outcome:
                    _change(roll, ids[k], 1 if outcome == rows.SURVIVED else -1)
        if selecting:
            admitted = NOBODY
            for k in range(roll.size[0]):
                i = roll.listed[k]
                if judged_in[i] == row:
                    admitted = merge(admitted, one(score_at(scores, i, now), float(roll.copies[i])))
            save(tables[ADMITTED], column, admitted)
        if wanted[row]:
            save(tables[MEMBERS], column, _sum_up(roll, scores, now))
            column += 1
        if final[row]:
            for k in range(roll.size[0]):
                roll.copies[roll.listed[k]] = 0
            roll.size[0] = 0
        step = end


@helper
def _moves(
    steps: tuple[Array, ...],
    first: int,
    end: int,
    words: Array,
    starts: Array,
    lists: int,
    zero: int,
    ids: Array,
    outcomes: Array,
) -> tuple[int, int]:
    """Writes out the `selections` in some steps. Returns their number, and the next list's."""
    codes, individuals, parents = steps
    moves = 0
    for s in range(first, end):
        outcome, i = codes[s] & rows.OUTCOME, zero + individuals[s]
        if outcome == rows.REPLACES:
            ids[moves], ids[moves + 1] = i, zero + parents[s]
            outcomes[moves], outcomes[moves + 1], moves = rows.SURVIVED, rows.REMOVED, moves + 2
        elif outcome and codes[s] & rows.BIRTH:
            ids[moves], outcomes[moves], moves = i, outcome, moves + 1
        elif outcome:
            for w in range(starts[lists], starts[lists + 1]):
                ids[moves], outcomes[moves], moves = i - words[w], outcome, moves + 1
            lists += 1
    return moves, lists


@helper
def _change(roll: Roll, i: int, by: int) -> None:
    if not roll.copies[i]:
        roll.places[i], roll.listed[roll.size[0]] = roll.size[0], i
        roll.size[0] += 1
    roll.copies[i] += by
    if not roll.copies[i]:
        roll.size[0] -= 1
        last = roll.listed[roll.size[0]]
        roll.places[last], roll.listed[roll.places[i]] = roll.places[i], last


@helper
def _sum_up(roll: Roll, scores: Scores, generation: int) -> Summary:
    total = NOBODY
    for k in range(roll.size[0]):
        i = roll.listed[k]
        total = merge(total, one(score_at(scores, i, generation), float(roll.copies[i])))
    return total
