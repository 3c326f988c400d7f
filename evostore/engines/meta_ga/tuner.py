"""The meta level: a small GA on grid indices, which picks theta and is scored by the batch.

It acts once a batch, so it is plain Python, and can write its evidence as JSON.
"""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from evostore.engines.meta_ga.archive import Level
from evostore.engines.meta_ga.notes import log_metric
from evostore.engines.meta_ga.theta import GRIDS, SIZES, THETA, nearest_genes, values_at
from evostore.events import rows
from evostore.events.buffer import Log, log_birth, log_mates, log_note, log_selection
from evostore.events.genomes import log_genes
from evostore.events.journal import Journal
from evostore.jit import Array, Record, kernel

POPULATION = 1
EXPLORED = 10  # entries before any is bred
PARENTS = 5
KEPT = 20
REDRAW = 0.1
MOST_STEPS, MOST_WORDS, MOST_NOTES = 6, 64, len(GRIDS) + KEPT + 2  # for one batch


@dataclass
class Entry:
    id: int
    genes: Array
    score: float = math.nan


class Tuner:
    def __init__(
        self,
        journal: Journal,
        names: Record,
        rng: Generator,
        mode: str,
        start: Array,
        locked: Collection[str],
        delta: float,
    ) -> None:
        self._journal, self._names, self._rng = journal, names, rng
        self._mode, self._delta = mode, delta
        self._start, self._start_genes = start, nearest_genes(start)
        self._free = np.array([name not in locked for name in GRIDS])
        self._parameters = np.array([journal.name(name) for name in GRIDS])
        self._entries: list[Entry] = []  # the best first, and of equals the newest
        self._values = np.full(len(GRIDS), np.nan)
        self.theta: Record = self._values.view(THETA)[0]
        self._current = self._create(self._start_genes)
        self._set(start, "start", {})

    @property
    def level(self) -> Level:
        entries = self._entries
        return Level(
            _ids(*entries), [e.genes for e in entries], np.array([e.score for e in entries])
        )

    def propose(self) -> None:
        """Sets theta for the next batch."""
        if not self._entries:
            return  # The start values have yet to be tried.
        if self._mode == "fixed":
            self._current = self._create(self._start_genes)
            return
        drawn = np.where(self._free, self._rng.integers(SIZES), self._start_genes)
        if self._mode == "random" or len(self._entries) < EXPLORED:
            self._current, reason, evidence = self._create(drawn), "random", dict[str, Any]()
        else:
            self._current, evidence = self._breed(drawn)
            reason = "bred"
        values = np.where(self._free, values_at(self._current.genes), self._start)
        self._set(values, reason, evidence)

    def reward(self, score: float, best: float) -> None:
        """Ages the entries by a share of the `best` fitness so far, then admits the batch's."""
        ageing = abs(best) / self._delta
        ageing = ageing if math.isfinite(ageing) else 0.0
        for entry in self._entries:
            entry.score -= ageing
        self._current.score = score
        self._entries.append(self._current)
        self._entries.sort(key=lambda entry: (entry.score, entry.id), reverse=True)
        dropped = self._entries.pop().id if len(self._entries) > KEPT else rows.NONE
        log, (ids, _, credits) = self._journal.log, self.level
        _log_verdict(log, self._names, self._current.id, score, ageing, dropped, ids, credits)

    def _create(self, genes: Array) -> Entry:
        return Entry(_log_entry(self._journal.log, 0, _ids(), genes[:0], genes), genes)

    def _breed(self, drawn: Array) -> tuple[Entry, dict[str, Any]]:
        log, names, rng = self._journal.log, self._names, self._rng
        a, b = (self._entries[i] for i in rng.integers(PARENTS, size=2))
        genes = np.where(rng.random(len(GRIDS)) < 0.5, a.genes, b.genes)
        child = Entry(_log_entry(log, names.uniform, _ids(a, b), a.genes, genes), genes)
        redrawn = self._free & (rng.random(len(GRIDS)) < REDRAW)
        if redrawn.any():
            genes = np.where(redrawn, drawn, genes)
            child = Entry(_log_entry(log, names.redraw, _ids(child), child.genes, genes), genes)
        return child, {
            "parents": [a.id, b.id],
            "scores": [p.score if math.isfinite(p.score) else None for p in (a, b)],
            "redrawn": [name for name, chosen in zip(GRIDS, redrawn, strict=True) if chosen],
        }

    def _set(self, values: Array, reason: str, evidence: dict[str, Any]) -> None:
        if (values != self._values).any():
            journal = self._journal
            texts = (
                journal.name(reason),
                journal.text(json.dumps({"entry": self._current.id} | evidence)),
            )
            _change(journal.log, self._parameters, self._values, values, *texts)


def _ids(*entries: Entry) -> Array:
    return np.array([entry.id for entry in entries], np.int64)


@kernel
def _log_entry(log: Log, operator: int, parents: Array, before: Array, genes: Array) -> int:
    log.head.population = POPULATION
    birth = (rows.CREATION, rows.MUTATION, rows.CROSSOVER)[len(parents)]
    if birth == rows.CROSSOVER:
        log_selection(log, rows.PARENT, parents)
    individual = log_birth(log, birth, operator, parents[0] if len(parents) else rows.NONE)
    if birth == rows.CROSSOVER:
        log_mates(log, parents[1:])
    log_genes(log, rows.INTEGER, before, genes)
    log.head.population = 0
    return individual


@kernel
def _log_verdict(
    log: Log,
    names: Record,
    entry: int,
    score: float,
    ageing: float,
    dropped: int,
    kept: Array,
    credits: Array,
) -> None:
    """A `credit` is a member's fitness in the curves, yet no evaluation, so never a run's best."""
    log.head.population = POPULATION
    log_metric(log, names.ageing, ageing, rows.NONE)
    log_metric(log, names.score, score, entry)
    for i in range(len(kept)):
        log_metric(log, names.credit, credits[i], kept[i])
    if dropped not in (entry, rows.NONE):
        log_selection(log, rows.REMOVED, np.full(1, dropped))
    log_selection(log, rows.REJECTED if dropped == entry else rows.SURVIVED, np.full(1, entry))
    log.head.population = 0


@kernel
def _change(log: Log, names: Array, values: Array, new: Array, reason: int, evidence: int) -> None:
    """The parameters belong to the archive's population, which they govern."""
    for i in range(len(values)):
        if values[i] != new[i]:
            values[i] = new[i]
            log_note(log, rows.PARAMETER, names[i], new[i], reason).evidence = evidence
