"""Tells which of the run's individuals a DEAP object is, although DEAP changes them in place."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evostore.errors import RecordError
from evostore.recording.adapters.table import Table
from evostore.recording.adapters.trees import NODES, Vocabulary
from evostore.recording.recorder import Recorder

Encode = Callable[[Any], Any]


class Known:
    """One individual of the run. An object shares it with its clones, until one is changed."""

    __slots__ = "evaluated", "id", "inherited", "snapshot"

    def __init__(self, individual: int, snapshot: Any, inherited: Any) -> None:
        self.id, self.snapshot, self.evaluated = individual, snapshot, False
        self.inherited = inherited  # the weighted values that it had at birth, from its parent


class Reader:
    """How to take a snapshot of an object, which is quick to compare, and how to get its genes."""

    def __init__(self, example: Any, encode: Encode | None) -> None:
        if not hasattr(getattr(example, "fitness", None), "weights"):
            raise RecordError(f"An individual needs a DEAP `fitness`: {type(example)} has none.")
        self.vocabulary = Vocabulary() if hasattr(example, "searchSubtree") and not encode else None
        self.kind = "sequence" if self.vocabulary or isinstance(example, set) else None
        self.snapshot: Callable[[Any], Any]
        self.genes: Callable[[Any], Any] | None = None  # if they are not the snapshot itself
        if encode:
            self.snapshot = lambda individual: np.asarray(encode(individual)).tolist()
        elif vocabulary := self.vocabulary:
            self.snapshot, self.genes = list.copy, vocabulary.encode
        elif isinstance(example, list | set) and all(np.ndim(gene) == 0 for gene in example):
            self.snapshot = list.copy if isinstance(example, list) else sorted
        elif isinstance(example, array | np.ndarray):
            self.snapshot, self.genes = (
                type(example).tobytes,
                np.asarray if np.ndim(example) == 1 else lambda x: np.asarray(x).ravel(),
            )
        else:
            raise RecordError(
                "These individuals are no flat lists, arrays, sets or trees. "
                "Pass encode=, a function that gives an individual's genes as a list of numbers."
            )

    def read_genes(self, individual: Any) -> Any:
        return self.genes(individual) if self.genes else self.snapshot(individual)


class Individuals:
    def __init__(self, run: Recorder, reader: Reader) -> None:
        self._run, self._reader, self._snapshot = run, reader, reader.snapshot
        self._is_list = reader.snapshot is list.copy  # It can be compared with no copy.
        self.table: Table[Known] = Table()
        self._by_values: dict[int, tuple[Any, Known]] = {}
        self.newcomers = False  # whether anyone was evaluated since the last generation ended
        if reader.vocabulary:
            reader.vocabulary.load_nodes(run.resumed_parameters.get(NODES))
        self._listed = len(reader.vocabulary.places) if reader.vocabulary else 0  # nodes of trees

    def restore_ids(self, things: Sequence[Any], ids: Sequence[int | None]) -> None:
        """Makes a checkpoint's objects the stored individuals with these ids."""
        restored: dict[int, Known] = {}
        for thing, individual in zip(things, ids, strict=True):
            if individual is not None:
                known = Known(individual, self._snapshot(thing), thing.fitness.wvalues)
                known.evaluated = thing.fitness.valid
                self.table.put(thing, restored.setdefault(individual, known))

    def identify(self, thing: Any, search: bool = True) -> Known:
        """It records what was done to the object out of sight: its creation, or an edit."""
        known = self.table.get(thing)
        if known is None:
            known = self._original(thing, search)
            if known is None:
                return self.create(thing)
            self.table.put(thing, known)
        if known.snapshot != (thing if self._is_list else self._snapshot(thing)):
            return self.born(thing, [known.id], "edit")
        return known

    def judged(self, thing: Any) -> Known:
        """As `identify`. It also records a fitness that was set out of sight."""
        known = self.identify(thing)
        if not known.evaluated:
            fitness = thing.fitness
            if fitness.wvalues and fitness.wvalues is not known.inherited:
                self.evaluate(known, fitness.values)
        return known

    def create(self, thing: Any) -> Known:
        known = self.born(thing, [], "")
        known.inherited = None
        return known

    def born(self, thing: Any, parents: list[int], operator: str) -> Known:
        snapshot = self._snapshot(thing)
        genes = self._reader.genes(thing) if self._reader.genes else snapshot
        if self._reader.vocabulary:
            self._list_nodes(self._reader.vocabulary)
        if len(parents) > 1:
            child = self._run.crossover(parents, genes, operator=operator)
        elif parents:
            child = self._run.mutate(parents[0], genes, operator=operator)
        else:
            child = self._run.create(genes)
        known = Known(child, snapshot, thing.fitness.wvalues)
        self.table.put(thing, known)
        return known

    def evaluate(self, known: Known, values: Any) -> None:
        if type(values) is tuple and len(values) == 1 and type(values[0]) in (int, float):
            self._run.evaluate(known.id, float(values[0]))
        else:
            values = np.ravel(values).astype(float).tolist()
            self._run.evaluate(known.id, values[0] if len(values) == 1 else values)
        known.evaluated = self.newcomers = True

    def admit(self, members: Sequence[Any], known: list[Known]) -> None:
        """Ends the generation."""
        self._run.select([member.id for member in known])
        self.index_members(members, known)

    def index_members(self, members: Sequence[Any], known: list[Known]) -> None:
        self.newcomers = False
        values = (member.fitness.wvalues for member in members)
        self._by_values = {id(w): (w, k) for w, k in zip(values, known, strict=True) if w}

    def preview(self, population: Sequence[Any]) -> None:
        """Lists the nodes of these trees at once, and not in a change of `nodes` for each."""
        if self._reader.vocabulary:
            for tree in population:
                self._reader.vocabulary.encode(tree)

    def _list_nodes(self, vocabulary: Vocabulary) -> None:
        if len(vocabulary.places) != self._listed:
            self._run.parameter(NODES, vocabulary.text())
            self._listed = len(vocabulary.places)

    def _original(self, copy: Any, search: bool) -> Known | None:
        """Whom an object is a copy of, if it was made without `toolbox.clone`."""
        # A deep copy of a fitness shares the very tuple of values.
        if found := self._by_values.get(id(copy.fitness.wvalues)):
            return found[1]
        if not search:
            return None
        snapshot = self._snapshot(copy)
        return next((known for known in self.table.values() if known.snapshot == snapshot), None)
