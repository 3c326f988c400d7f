"""Every generation of a run, replayed a stretch at a time so that memory stays bounded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from evostore.events import rows
from evostore.jit import Array
from evostore.replay.pedigree import NO_GENOMES, Genomes, Pedigree, pedigrees
from evostore.store.session import Session

STRETCH_WORDS = 1 << 21  # about how many words of genomes a stretch holds
EVALUATED = """
    SELECT run_id, population, evaluation, individual, fitness FROM evaluations
    WHERE individual IS NOT NULL ORDER BY ALL"""
# The view `_stays` joins these two, in five times the time that it takes here.
MOVES = """
    SELECT run_id, population, individual, generation, outcome = 'survived' AS entering
    FROM selections WHERE outcome IN ('survived', 'removed')"""
SCORES = "FROM _scores WHERE fitness IS NOT NULL AND individual IS NOT NULL"


@dataclass(frozen=True)
class Frames:
    """Frame i is the genomes `members[starts[i]:ends[i]]`, at the time of row i of `timeline`."""

    timeline: pl.DataFrame  # run_id, population, generation, evaluations
    genomes: Genomes
    members: Array  # rows of `genomes`
    fitness: Array  # of each of `members`; NaN where there is none
    starts: Array
    ends: Array
    is_sequence: bool = False  # Genes can shift, so loci cannot be compared by position.


def get_sequence_runs(session: Session) -> set[int]:
    """Return the ids of the runs whose genome kind is `sequence`."""
    runs = session.rows("SELECT run_id FROM _runs WHERE genome = 'sequence'")
    return {run_id for (run_id,) in runs}


def frames(session: Session, window: int) -> Iterator[Frames]:
    """Each generation's population, or the last `window` genomes evaluated by its end."""
    keys = ["run_id", "population"]
    timelines = session.frame("FROM _timeline ORDER BY ALL").partition_by(keys, as_dict=True)
    sources = session.frame(EVALUATED if window else MOVES).partition_by(keys, as_dict=True)
    scores = {} if window else session.frame(SCORES).partition_by("run_id", as_dict=True)
    born, sequence_runs = dict(pedigrees(session)), get_sequence_runs(session)

    def replay() -> Iterator[Frames]:
        for key, timeline in timelines.items():
            if key not in sources:
                nobody, zeros = np.empty(0, np.int64), np.zeros(len(timeline), np.int64)
                yield Frames(timeline, NO_GENOMES, nobody, np.empty(0), zeros, zeros)
                continue
            run_id, population = key
            is_sequence = run_id in sequence_runs and born[run_id].holds_sequences(population)
            if window:
                batches = _windows(born[run_id], timeline, sources[key], window)
            else:
                batches = _populations(born[run_id], timeline, sources[key], scores.get(key[:1]))
            yield from (replace(batch, is_sequence=is_sequence) for batch in batches)

    return replay()  # All is read by now, so the session need not stay open.


def _populations(
    pedigree: Pedigree, timeline: pl.DataFrame, moves: pl.DataFrame, scores: pl.DataFrame | None
) -> Iterator[Frames]:
    generations, fitness_at = timeline["generation"].to_numpy(), _latest(scores)
    ids, *span = _stays(moves)
    since, until = (np.searchsorted(generations, end) for end in span)
    count = len(timeline) + 1
    sizes = np.cumsum((np.bincount(since, None, count) - np.bincount(until, None, count))[:-1])
    for first, last in _stretches(np.cumsum(sizes), pedigree.words_each(ids)):
        present = np.flatnonzero((since < last) & (until > first))
        begins = np.maximum(since[present], first)
        spans = np.minimum(until[present], last) - begins
        frame = np.repeat(begins - np.cumsum(spans) + spans, spans) + np.arange(spans.sum())
        members, order = np.repeat(ids[present], spans), np.argsort(frame, kind="stable")
        fitness = fitness_at(_moments(members, generations[frame]))
        ends = np.cumsum(sizes[first:last])
        starts = ends - sizes[first:last]
        yield _frames(pedigree, timeline[first:last], members[order], fitness[order], starts, ends)


def _moments(individuals: Array, generations: Array) -> Array:
    """Numbers that sort by individual, then by generation."""
    moments: Array = individuals.astype(np.int64) << 32 | generations
    return moments


def _stays(moves: pl.DataFrame) -> tuple[Array, Array, Array]:
    """For each copy that entered, in order of id: its id, and the generations of entry and exit."""
    at = _moments(moves["individual"].to_numpy(), moves["generation"].to_numpy())
    entering = moves["entering"].to_numpy()
    entries, exits = np.sort(at[entering]), np.sort(at[~entering])
    # An individual's k-th exit ends its k-th stay.
    earliest = exits >> 32 << 32
    k = np.arange(len(exits)) - np.searchsorted(exits, earliest)
    until = np.full(len(entries), rows.MAX_ID)
    until[np.searchsorted(entries, earliest) + k] = exits & rows.MAX_ID
    return entries >> 32, entries & rows.MAX_ID, until


def _latest(scores: pl.DataFrame | None) -> Callable[[Array], Array]:
    """Looks up the last score that an individual had by the end of a generation, or NaN."""
    if scores is None:
        return lambda moments: np.full(len(moments), np.nan)
    at = _moments(scores["individual"].to_numpy(), scores["generation"].to_numpy())
    order = np.lexsort([scores["seq"].to_numpy(), at])
    at, values = at[order], scores["fitness"].to_numpy()[order]

    def look_up(moments: Array) -> Array:
        place = np.searchsorted(at, moments, side="right") - 1
        return np.where((place >= 0) & (at[place] >> 32 == moments >> 32), values[place], np.nan)

    return look_up


def _windows(
    pedigree: Pedigree, timeline: pl.DataFrame, evaluated: pl.DataFrame, window: int
) -> Iterator[Frames]:
    ids, fitness = evaluated["individual"].to_numpy(), evaluated["fitness"].to_numpy()
    ends = np.searchsorted(evaluated["evaluation"], timeline["evaluations"], side="right")
    starts = np.maximum(ends - window, 0)
    for first, last in _stretches(ends, pedigree.words_each(ids)):
        low, high = starts[first], ends[last - 1]
        bounds = starts[first:last] - low, ends[first:last] - low
        yield _frames(pedigree, timeline[first:last], ids[low:high], fitness[low:high], *bounds)


def _stretches(totals: Array, words_each: int) -> Iterator[tuple[int, int]]:
    """Ranges of frames, from the running total of the genomes that they need."""
    stretch = totals // max(1, STRETCH_WORDS // (words_each + 8))
    bounds = [0, *(np.flatnonzero(np.diff(stretch)) + 1).tolist(), len(totals)]
    return pairwise(bounds)


def _frames(
    pedigree: Pedigree,
    timeline: pl.DataFrame,
    ids: Array,
    fitness: Array,
    starts: Array,
    ends: Array,
) -> Frames:
    distinct, members = np.unique(ids, return_inverse=True)
    return Frames(timeline, pedigree.genomes(distinct), members, fitness, starts, ends)
