"""Turns a log's records into the events that an engine would have written, for all runs at once.

A record is an evaluation. If it has a position, it is also the creation of an individual. A run
that went on after its last record closes with a standstill, which carries its length.
"""

from typing import NamedTuple

import numpy as np

from evostore.events import rows
from evostore.events.segment import Columns
from evostore.formats.logs import Array, Log, firsts, improvements, starts_of

GENES = {"bits": rows.BIT, "integers": rows.INTEGER, "reals": rows.REAL}


class Events(NamedTuple):
    """Of all the runs of a log, between the first event and the last of each."""

    steps: Array
    words: Array
    notes: Array
    texts: list[str]
    bounds: Array  # a row for each run and one more: where its steps, words and notes start
    ends: Array  # the seq of each run's last event


def events(log: Log) -> Events:
    size, starts = len(log.owners), starts_of(log.owners, len(log.runs))
    lasts, several = starts[1:] - 1, log.fitness.ndim > 1
    born, closes = np.zeros(size, bool), np.zeros(size, bool)
    if log.placed is not None:
        born[log.placed] = True
    lengths = np.array([run.length for run in log.runs])
    closes[lasts] = lengths > log.evaluations[lasts]

    def before(counts: Array) -> Array:
        """The sum over the earlier records of the same run."""
        sums = np.cumsum(counts) - counts
        return sums - np.repeat(sums[starts[:-1]], np.diff(starts))  # type: ignore[no-any-return]

    texts, noted = _noted(log)
    counts = 1 + noted.sum(axis=1) + born + closes
    seqs = 1 + before(counts)
    shared = {
        "evaluation": log.evaluations,
        # Curves have a point for each generation, so in a log without any, each record is one.
        "generation": before(np.ones(size, int)) if log.generations is None else log.generations,
        "individual": np.where(born, before(born), rows.NONE),
    }

    # Objectives take the words of a step, so then a birth needs its own.
    copies = 1 + closes + (born & several)
    places = np.cumsum(copies) - copies
    steps = np.zeros(copies.sum(), rows.STEP)
    steps["rate_seq"] = steps["parent"] = rows.NONE
    for name, column in (shared | {"seq": seqs}).items():
        steps[name] = np.repeat(column, copies)
    scored, births = places + (born & several), places[born]
    parts = []
    if several:
        steps["evaluation"][births] -= 1
        steps["seq"][births + 1] += 1
        steps["code"][scored], steps["fitness"][scored] = rows.EVALUATED | rows.OBJECTIVES, np.nan
        parts.append((scored, _counted(log.fitness, "reals")))
    else:
        steps["code"][scored], steps["fitness"][scored] = _verdicts(log, starts), log.fitness
    if log.positions is not None and (genome := log.runs[0].identity.genome):
        steps["code"][births] |= rows.CREATION | rows.WHOLE | GENES[genome]
        parts.append((births, _counted(log.positions, genome)))
    ends, closing = seqs[lasts] + counts[lasts], scored[closes] + 1
    steps["code"][closing], steps["individual"][closing] = rows.UNCHANGED, rows.NONE
    steps["seq"][closing] = ends[closes[lasts]] - 1
    steps["evaluation"][closing] = lengths[closes[lasts]]
    words, offsets = _words(steps, parts)

    notes, records = _notes(log, noted, shared | {"seq": seqs + born + 1})
    by_step, by_note = np.append(places[starts[:-1]], len(steps)), np.searchsorted(records, starts)
    return Events(
        steps, words, notes, texts, np.array([by_step, offsets[by_step], by_note]).T, ends
    )


def _verdicts(log: Log, starts: Array) -> Array:
    identities = [run.identity for run in log.runs]
    signs = np.array([1 if own.maximize else -1 for own in identities])
    targets = signs * np.array(
        [None if own.resolution == "final" else own.target for own in identities], float
    )
    scores = log.fitness * signs[log.owners]
    improved, hit = improvements(scores, starts), scores >= targets[log.owners]
    return rows.EVALUATED + rows.IMPROVED * improved + rows.HIT * hit  # type: ignore[no-any-return]


def _counted(values: Array, kind: str) -> Array:
    """A row of words for each row of values: their number, and then they themselves."""
    count = values.shape[1]
    if kind == "bits":
        padded = np.pad(values.astype(bool), ((0, 0), (0, -count % rows.MASK_BITS)))
        packed = np.packbits(np.ascontiguousarray(padded), axis=1, bitorder="little").view("<u2")
    else:
        packed = np.ascontiguousarray(values, "<f8" if kind == "reals" else "<i4").view("<u4")
    return np.column_stack([np.full(len(values), count, np.uint32), packed])


def _words(steps: Array, parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """All words in order, and where each step's start. A part is some steps and their words."""
    for places, own in parts:
        steps["word_count"][places] = own.shape[1]
    offsets = np.cumulative_sum(steps["word_count"], dtype=np.int64, include_initial=True)
    if len(parts) == 1:
        return parts[0][1].ravel(), offsets
    words = np.empty(offsets[-1], np.uint32)
    for places, own in parts:
        words[offsets[places, None] + np.arange(own.shape[1])] = own
    return words, offsets


def _noted(log: Log) -> tuple[list[str], Array]:
    """The names, and which record has a note of which: a parameter has one only as it changes."""
    columns = log.parameters | log.metrics
    noted = np.zeros((len(log.owners), len(columns)), bool)
    for i, (name, values) in enumerate(columns.items()):
        logged = np.flatnonzero(~np.isnan(values))
        if name in log.parameters:
            logged = logged[firsts(values[logged]) | firsts(log.owners[logged])]
        noted[logged, i] = True
    return list(columns), noted


def _notes(log: Log, noted: Array, of_records: Columns) -> tuple[Array, Array]:
    """The notes, and the record that each follows."""
    records, names = np.nonzero(noted)
    notes = np.zeros(len(records), rows.NOTE)
    if len(notes):
        is_parameter = names < len(log.parameters)
        for name, column in of_records.items():
            notes[name] = column[records]
        notes["seq"] += np.arange(len(records)) - np.searchsorted(records, records)
        notes["code"] = np.where(is_parameter, rows.PARAMETER, rows.METRIC)
        notes["code"] |= names << rows.NAME_SHIFT
        notes["value"] = np.array([*(log.parameters | log.metrics).values()])[names, records]
        notes["individual"][is_parameter] = rows.NONE
        notes["text"] = notes["reason"] = notes["evidence"] = rows.NONE
    return notes, records
