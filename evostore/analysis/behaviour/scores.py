"""Each individual's fitness at any generation: its latest evaluation or credit, as in `members`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from evostore.analysis.behaviour.trace import Trace, arrays, in_order
from evostore.events import rows
from evostore.jit import Array, helper, kernel

CREDITS = f"""
    SELECT run_id, seq, generation, evaluation AS evaluations, individual, value AS fitness,
        {rows.EVALUATED}::BIGINT AS code
    FROM _notes n SEMI JOIN (FROM _texts WHERE text = 'credit') t
        ON t.run_id = n.run_id AND t.id = _name(n.code)
    WHERE n.code & {rows.KIND} = {rows.METRIC} AND individual != {rows.NONE}"""


class Scores(NamedTuple):
    """Individuals are numbered through all runs. Those of i lie from starts[i] to starts[i + 1]."""

    starts: Array
    generations: Array
    values: Array  # times the run's sign, so that higher is better
    first: Array  # for each individual with a score: the evaluations spent by its first


def scores(trace: Trace) -> Scores:
    credits = trace.session.frame(CREDITS)
    events = trace.steps.select(credits.columns)
    events = in_order(pl.concat([events, credits]) if len(credits) else events, "run_id", "seq")
    columns = arrays(events, "run_id", "code", "individual", "generation", "evaluations", "fitness")
    return Scores(*_by_individual(trace.zeros, trace.signs, *columns))


@kernel
def _by_individual(
    zeros: Array,
    signs: Array,
    run_ids: Array,
    codes: Array,
    individuals: Array,
    generations: Array,
    evaluations: Array,
    fitness: Array,
) -> tuple[Array, Array, Array, Array]:
    count = zeros[-1]
    starts, first = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    for k in range(len(codes)):
        if codes[k] & rows.EVALUATED and individuals[k] != rows.NONE:
            starts[zeros[run_ids[k]] + individuals[k]] += 1
    for i in range(count):
        starts[i + 1] += starts[i]
    when, what = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    for k in range(len(codes) - 1, -1, -1):
        if codes[k] & rows.EVALUATED and individuals[k] != rows.NONE:
            i = zeros[run_ids[k]] + individuals[k]
            starts[i] -= 1
            when[starts[i]], what[starts[i]] = generations[k], signs[run_ids[k]] * fitness[k]
            first[i] = evaluations[k]
    return starts, when, what, first


@helper
def latest(scores: Scores, i: int, generation: int) -> int:
    """Where i's score at the end of that generation is, or NONE."""
    low, high = scores.starts[i], scores.starts[i + 1]
    while low < high:
        middle = (low + high) // 2
        if scores.generations[middle] <= generation:
            low = middle + 1
        else:
            high = middle
    return low - 1 if low > scores.starts[i] else rows.NONE


@helper
def score_at(scores: Scores, i: int, generation: int) -> float:
    place = latest(scores, i, generation)
    return np.nan if place == rows.NONE else scores.values[place]
