"""A built-in engine's run as turns. A turn is one generation of one population."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from evostore.audit.consistency.columns import Rows, spread
from evostore.audit.consistency.fitness import levels
from evostore.audit.consistency.history import History, Selections
from evostore.audit.consistency.numbering import stays
from evostore.audit.findings import Fault, require
from evostore.audit.origin import Origin
from evostore.events import rows
from evostore.jit import Array

STRETCH_MEMBERS = 1 << 20
BELOW, ABOVE = -1, 2**40  # every level: the best and the worst of nobody


class Turns:
    """Most arrays have an item for each turn, in order of generation and then of population."""

    def __init__(self, history: History, origin: Origin, exact: Array | None) -> None:
        self.history, self.settings = history, origin.settings["engine"]
        self.length = origin.layout.length
        self.species = species = origin.layout.populations
        steps, births, done = history.steps, history.births, history.evaluations
        gaps = np.diff(steps.generation, prepend=-1)
        require((gaps <= 1) & (steps.generation >= 0), steps.seq, "a generation is missing")
        last = int(steps.generation[-1]) if steps.count else -1
        require(history.notes.generation <= last, history.notes.seq, "its generation has no births")
        self.count = (last + 1) * species
        self.generation = np.arange(self.count) // species
        self.seq = np.repeat(steps.seq[gaps > 0], species)

        # Those who may enter a population. Others are only steps on the way to a child.
        is_child = births.code & rows.BIRTH == rows.CREATION
        is_child[done.individual] = True
        self.children = births.where(is_child & (births.population < species))
        self.born = self.total(self.children)
        self.scores = np.full(births.count, np.nan)
        self.level = self._rank(None if exact is None else exact[: done.count])

        chosen = history.selections
        self.selections = Selections(*(column[chosen.population < species] for column in chosen))
        self.stays = stays(history)
        self._take_census()

    def _rank(self, exact: Array | None) -> Array:
        """Fills in each individual's score, and returns its level."""
        history, done = self.history, self.history.evaluations
        ties = np.zeros(len(self.scores), np.int64)
        if "credit" in self.settings:
            credits = history.metric("credit")
            self.scores[credits.individual] = history.sign * credits.value
        else:
            self.scores[done.individual] = history.sign * done.fitness
        if exact is None:
            return levels(self.scores)
        side = -1 if self.settings.get("credit") == "pessimistic" else 1
        order = np.argsort(side * exact)
        ties[done.individual[order]] = exact[order]  # Of several, the one that decides comes last.
        return levels(self.scores, ties)

    def of(self, events: Rows | Selections) -> Array:
        return events.generation.astype(np.int64) * self.species + events.population

    def total(self, events: Rows | Selections, weights: Array | None = None) -> Array:
        return np.bincount(self.of(events), weights, self.count).astype(np.int64)

    def extremes(self, events: Rows | Selections) -> tuple[Array, Array]:
        """The worst and the best level among the individuals of these events."""
        worst, best = np.full(self.count, ABOVE), np.full(self.count, BELOW)
        turn, level = self.of(events), self.level[events.individual]
        np.minimum.at(worst, turn, level)
        np.maximum.at(best, turn, level)
        return worst, best

    def outcome(self, outcome: int) -> Selections:
        wanted = self.selections.outcome == outcome
        return Selections(*(column[wanted] for column in self.selections))

    def earlier(self, values: Array, first: Any) -> Array:
        """Those of the generation before."""
        return np.append(np.full(self.species, first), values)[: self.count]

    def parameter(self, name: str) -> Array:
        """Its value by the end of each turn."""
        changes = self.history.changes
        own = changes.where(changes.name == self.history.text_id(name))
        latest = np.zeros(self.count, np.int64)
        latest[self.of(own)] = 1 + np.arange(own.count)
        latest = np.maximum.accumulate(latest.reshape(-1, self.species)).ravel()
        return np.append(0.0, own.value)[latest]

    def require(self, holds: Array, detail: str, *shown: Array) -> None:
        require(holds, self.seq, f"in generation {{}}, {detail}", self.generation, *shown)

    def fault(self, turn: int, detail: str) -> Fault:
        return Fault(f"in generation {self.generation[turn]}, {detail}", self.seq[turn])

    def split(self, events: Rows | Selections, values: Array | None = None) -> list[Array]:
        """For each generation, the individuals of these events, or else their `values`."""
        ends = np.searchsorted(events.generation, np.arange(1, self.count // self.species))
        return np.split(events.individual if values is None else values, ends)

    def is_member(self, individuals: Array, turn: Array) -> Array:
        """Whether each is in the population once its turn is over."""
        births, generation = self.history.births, turn // self.species
        at_home = births.population[individuals] == turn % self.species
        entered = births.generation[individuals] <= generation
        return at_home & entered & (generation < self._leaves[individuals])  # type: ignore[no-any-return]

    @cached_property
    def _leaves(self) -> Array:
        leaves = np.zeros(len(self.scores), np.int64)
        np.maximum.at(leaves, self.stays.individual, self.stays.until)
        return leaves

    def members(self) -> Iterator[tuple[Array, Array]]:
        """Each turn and each member after it, for some whole generations at a time."""
        population, individual, copies, since, until = self.stays
        sizes = self.size.reshape(-1, self.species).sum(axis=1)
        firsts = np.flatnonzero(np.diff(np.cumsum(sizes) // STRETCH_MEMBERS, prepend=-1)).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(sizes)], strict=False):
            present = np.flatnonzero((since < end) & (until > first) & (population < self.species))
            present = np.repeat(present, copies[present])
            begins = np.maximum(since[present], first)
            row, passed = spread(np.minimum(until[present], end) - begins)
            stay = present[row]
            yield (begins[row] + passed) * self.species + population[stay], individual[stay]

    def _take_census(self) -> None:
        self.entered = self.total(self.outcome(rows.SURVIVED))
        growth = self.entered - self.total(self.outcome(rows.REMOVED))
        self.size = growth.reshape(-1, self.species).cumsum(axis=0).ravel()
        self.best = np.full(self.count, BELOW)
        self.worst_kept = np.full(self.count, ABOVE)  # of those who were there before
        for turn, member in self.members():
            np.maximum.at(self.best, turn, self.level[member])
            old = self.history.births.generation[member] < turn // self.species
            np.minimum.at(self.worst_kept, turn[old], self.level[member[old]])
        self.worst = np.minimum(self.worst_kept, self.extremes(self.outcome(rows.SURVIVED))[0])
        self.size_before, self.best_before = self.earlier(self.size, 0), self.earlier(self.best, 0)
