"""One run's events as arrays. Nothing here assumes that they make sense."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evostore.audit.claims import Claim
from evostore.audit.consistency.columns import Rows, spread
from evostore.events import rows
from evostore.jit import Array
from evostore.replay.pedigree import Pedigree
from evostore.store.reader import Stream

MOST_BYTES = 128 << 20  # of a run's rows. The checks take up to twenty times as much.
NO_TEXT = -2


class Listed(NamedTuple):
    """Individuals that steps list in their words."""

    row: Array  # among those steps
    place: Array  # within its step, from 0
    word: Array


class Selections(NamedTuple):
    seq: Array
    generation: Array
    population: Array
    individual: Array
    outcome: Array  # never REPLACES


@dataclass(frozen=True, eq=False)
class History:
    claim: Claim
    steps: Rows
    words: Array
    notes: Rows
    texts: list[str]
    end: int  # the events before this one are here

    @property
    def whole(self) -> bool:
        return self.end == self.claim.ledger[-1].events

    @property
    def finished(self) -> bool:
        return self.whole and self.claim.finished

    @property
    def sign(self) -> int:
        return 1 if self.claim.identity.maximize else -1

    def text_id(self, text: str) -> int:
        return self._text_ids.get(text, NO_TEXT)

    @cached_property
    def _text_ids(self) -> dict[str, int]:
        return {text: i for i, text in reversed(list(enumerate(self.texts)))}

    @cached_property
    def offsets(self) -> Array:
        """Where each step's words start, and where the last one's end."""
        return np.cumulative_sum(self.steps.word_count, dtype=np.int64, include_initial=True)

    @cached_property
    def births(self) -> Rows:
        return self.steps.where(self.steps.code & rows.BIRTH != 0)

    @cached_property
    def evaluations(self) -> Rows:
        """Its `seq` is that of the evaluation, not of the step."""
        found = self.steps.where(self.steps.code & rows.EVALUATED != 0)
        found.seq = found.seq + (found.code & rows.BIRTH != 0)  # type: ignore[attr-defined]
        return found

    @cached_property
    def changes(self) -> Rows:
        return self.notes.where(self.notes.code & rows.KIND >= rows.PARAMETER)

    def metric(self, name: str) -> Rows:
        notes = self.notes
        is_metric = notes.code & rows.KIND == rows.METRIC
        return notes.where(is_metric & (notes.name == self.text_id(name)))

    def listed(self, steps: Rows, skip: Array | int, counts: Array) -> Listed:
        """For each of these steps, so many words after its first `skip`."""
        row, place = spread(counts)
        at: Array = (self.offsets[steps.places] + skip)[row] + place
        return Listed(row, place, self.words[at].astype(np.int64))

    def first_words(self, steps: Rows) -> Array:
        return self.words[self.offsets[steps.places]].astype(np.int64)

    @cached_property
    def lineage(self) -> tuple[Array, Array]:
        """Each child and parent, once for each of its parents. The first parents come first."""
        births = self.births
        bred = births.where(births.code & rows.BIRTH != rows.CREATION)
        crossed = births.where(births.code & rows.BIRTH == rows.CROSSOVER)
        mates = self.listed(crossed, 1, self.first_words(crossed))
        children = crossed.individual[mates.row]
        return np.r_[bred.individual, children], np.r_[bred.parent, children - mates.word]

    def parents_of(self, individual: int) -> list[int]:
        births, at = self.births, self.offsets[self.births.places[individual]]  # type: ignore[index]
        birth = births.code[individual] & rows.BIRTH
        mates = self.words[at + 1 : at + 1 + self.words[at]] if birth == rows.CROSSOVER else ()
        first = [] if birth == rows.CREATION else [int(births.parent[individual])]
        return first + [individual - int(back) for back in mates]

    @cached_property
    def collaborators(self) -> Listed:
        """Its rows are evaluations."""
        done = self.evaluations
        apart = done.code & rows.BIRTH == 0
        skip: Array = np.zeros(done.count, np.int64)
        several = apart & (done.code & rows.GENE == rows.OBJECTIVES)
        skip[several] = 1 + 2 * self.first_words(done.where(several))
        return self.listed(done, skip, np.where(apart, done.word_count - skip, 0))

    @cached_property
    def selections(self) -> Selections:
        outcome = self.steps.code & rows.OUTCOME
        steps = self.steps.where((outcome != 0) & (outcome != rows.UNCHANGED))
        outcome, fused = steps.code & rows.OUTCOME, steps.code & rows.BIRTH != 0
        row, place = spread(np.where(fused, 1 + (outcome == rows.REPLACES), steps.word_count))
        outcome, fused = outcome[row], fused[row]
        who = np.where(fused & (place == 1), steps.parent[row], steps.individual[row]).astype("i8")
        who[~fused] -= self.words[(self.offsets[steps.places][row] + place)[~fused]]
        outcome = np.where(outcome == rows.REPLACES, rows.SURVIVED + place, outcome)
        seq = steps.seq[row] + place + 2 * fused
        return Selections(seq, steps.generation[row], steps.population[row], who, outcome)

    @cached_property
    def birth_words(self) -> tuple[Array, Array]:
        """Where each birth's words start, and those words."""
        counts = self.births.word_count
        own = np.repeat(self.steps.code & rows.BIRTH != 0, self.steps.word_count)
        return np.cumulative_sum(counts, dtype=np.int64, include_initial=True), self.words[own]

    @cached_property
    def pedigree(self) -> Pedigree:
        """It checks no bounds, so use it only once the genomes have been checked."""
        return Pedigree(self.births.code, self.births.parent, *self.birth_words)

    @property  # Cached, it would refer to itself, and keep its arrays until the collector came.
    def settled(self) -> "History":
        """Without the last generation, unless the run finished: it may have been cut off."""
        if self.finished or not self.steps.count:
            return self
        last = self.steps.generation[-1]
        steps, notes = self.steps.up_to(last), self.notes.up_to(last)
        words = self.words[: self.offsets[steps.count]]
        return replace(self, steps=steps, words=words, notes=notes)


def read_history(streams: dict[str, Stream], run_id: int, claim: Claim, extra: int) -> History:
    """Of a very long run, its first segments. Each step counts for `extra` bytes more."""
    steps, words, notes = [np.empty(0, rows.STEP)], [np.empty(0, "<u4")], [np.empty(0, rows.NOTE)]
    size = 0
    for entry in claim.ledger:
        if size > MOST_BYTES and entry.events > entry.first_seq + 1:
            end = entry.first_seq
            break
        for records, own in streams["steps"].take(run_id, end := entry.events):
            steps.append(records)
            words.append(own)
            size += records.nbytes + own.nbytes + extra * len(records)
        for records, _ in streams["notes"].take(run_id, end):
            notes.append(records)
            size += records.nbytes
    texts = [text for records, _ in streams["texts"].take(run_id) for text in records["text"]]
    return History(claim, _joined(steps), np.concatenate(words), _joined(notes), texts, end)


def _joined(parts: list[Array]) -> Rows:
    # As bytes, since NumPy would copy records a field at a time.
    return Rows(np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype))
