"""Reads a run as a climb: the fitness levels that it stayed at, and what it tried at each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evostore.analysis.behaviour.trace import arrays, in_order
from evostore.events import rows
from evostore.events.bits import copy, lowest_one, ones, popcount, word_count
from evostore.events.genomes import apply_birth
from evostore.jit import Array, kernel
from evostore.store.session import Session

STEPS = f"""
    SELECT run_id, seq, code, individual, parent, fitness, words FROM _all_steps
    WHERE code & {rows.BIRTH | rows.EVALUATED} != 0"""


class Steps(NamedTuple):
    code: Array
    individual: Array
    parent: Array
    fitness: Array
    start: Array  # of its words
    end: Array


@dataclass(frozen=True)
class Climb:
    """A stay lasts from one gain to the next. A score is a fitness, negated if it is minimised."""

    initial: int  # evaluations before the first mutation
    hit: bool
    scores: Array  # of each stay
    exits: Array  # two rows: the flips that ended each stay, and the last of their loci
    tries: Array  # three rows: a stay, a number of flips, and how often it was tried
    noisy: bool  # A copy of its parent got another fitness.
    rounded: bool  # A gain left the fitness as it was.
    drifted: bool  # Within a stay, flipping the same one bit was both a tie and a gain.


# With a climb come counts that add up over runs: how many more ones were flipped than chance has
# it, the variance of that, and how often each locus was flipped.
Reading = tuple[Climb, Array] | None


def climbs(
    session: Session, runs: dict[int, dict[str, Any]], target: float | None
) -> Iterator[tuple[int, Reading]]:
    """Each run that the session sees, up to its target. None if it is no (1+1) EA on bits."""
    table = session.wait_for(lambda: session.db.sql(STEPS).to_arrow_table(1 << 30))
    lists = table["words"].combine_chunks()
    offsets, words = lists.offsets.to_numpy().astype(np.int64), np.array(lists.values)
    frame = pl.DataFrame(table.drop_columns("words"))
    frame = in_order(frame.with_columns(start=offsets[:-1], end=offsets[1:]), "run_id", "seq")
    ids, *columns = arrays(frame, "run_id", *Steps._fields)
    firsts = np.flatnonzero(np.diff(ids, prepend=-1))
    for first, end in zip(firsts, [*firsts[1:], len(ids)], strict=False):
        run, own = runs[ids[first]], Steps(*(column[first:end] for column in columns))
        yield run["run_id"], _climb(own, words, run["n"], 1 if run["maximize"] else -1, target)


def _climb(steps: Steps, words: Array, n: int, sign: int, target: float | None) -> Reading:
    evaluated = np.flatnonzero(steps.code & rows.EVALUATED)
    verdicts, scores = steps.code[evaluated], sign * steps.fitness[evaluated]
    scores[np.isnan(scores)] = -np.inf
    hits = np.flatnonzero(verdicts & rows.HIT if target is None else scores >= sign * target)
    count = hits[0] + 1 if len(hits) else len(scores)
    if not count or (steps.individual[evaluated[:count]] != np.arange(count)).any():
        return None
    born = np.flatnonzero(steps.code & rows.BIRTH)[:count]
    births = Steps(*(column[born] for column in steps))
    initial = int(np.count_nonzero(births.code & rows.BIRTH == rows.CREATION))
    if not initial or not _one_line(births, words, initial, n):
        return None
    levels = np.maximum.accumulate(scores[:count])[initial - 1 :]
    before, after = levels[:-1], scores[initial:count]
    if (scores[births.parent[initial:]] != before).any():
        return None

    binary, flips, locus, loci, lean = _mutations(births, words, initial, n)
    if not binary:
        return None
    gains, ties = after > before, after == before
    rounded = (ties & (verdicts[initial:count] & rows.IMPROVED != 0)).any()
    stays: Array = np.cumsum(gains) - gains
    cells, counts = np.unique(stays * (n + 1) + flips, return_counts=True)
    single = np.where(flips == 1, stays * n + locus, -1)
    passed = np.append(before[gains], levels[-1])
    climb = Climb(
        initial=initial,
        hit=bool(len(hits)),
        scores=passed[:-1] if len(hits) else passed,
        exits=np.array([flips[gains], locus[gains]]),
        tries=np.array([*np.divmod(cells, n + 1), counts]),
        noisy=bool((~ties & (flips == 0)).any()),
        rounded=bool(rounded),
        drifted=bool(np.isin(single[ties], single[gains & (flips == 1)]).any()),
    )
    return climb, np.append(lean, loci)


def _one_line(births: Steps, words: Array, initial: int, n: int) -> bool:
    """After the strings that start it, each is a mutant of the last one, or of its parent."""
    codes, parents = births.code[initial:], births.parent[initial:]
    follows = (parents[1:] == parents[:-1]) | (parents[1:] == births.individual[initial:-1])
    return bool(
        (births.code & rows.GENE <= rows.INTEGER).all()
        and ((codes & rows.BIRTH == rows.MUTATION) & (codes & rows.FORM != rows.SPLICE)).all()
        and (words[births.start[:initial]] == n).all()
        and (parents[:1] < initial).all()
        and follows.all()
    )


@kernel
def _mutations(
    births: Steps, words: Array, initial: int, n: int
) -> tuple[bool, Array, Array, Array, Array]:
    """Whether all genes are 0 or 1; each mutation's flips and last locus; a Reading's counts."""
    count, packed = len(births.code) - initial, births.code[0] & rows.GENE == rows.BIT
    flips, locus = np.zeros(count, np.int64), np.zeros(count, np.int64)
    loci, lean, binary = np.zeros(n, np.int64), np.zeros(2), True
    size, stride = (word_count(n), 64) if packed else (n, 1)
    x, y, share = np.zeros(size, np.int64), np.zeros(size, np.int64), 0.0
    for t in range(count):
        i, parent = initial + t, births.parent[initial + t]
        if t == 0 or parent == i - 1:
            code, at, end = births.code[parent], births.start[parent], births.end[parent]
            apply_birth(code, words, at, end, x, n)
            share = ones(x) / n
        copy(x, y)
        apply_birth(births.code[i], words, births.start[i], births.end[i], y, n)
        for j in range(size):
            change = x[j] ^ y[j]
            if not packed and (x[j] | y[j]) >> 1:
                binary = False
            elif change:
                lean[0] += popcount(change & x[j])
                while change:
                    locus[t] = stride * j + lowest_one(change)
                    change &= change - 1
                    loci[locus[t]] += 1
                    flips[t] += 1
        lean[0] -= flips[t] * share
        lean[1] += flips[t] * share * (1 - share)
    return binary, flips, locus, loci, lean
