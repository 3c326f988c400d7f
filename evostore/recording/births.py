"""Checks and records creations, mutations and crossovers."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from evostore.errors import RecordError
from evostore.events import rows
from evostore.events.journal import Journal
from evostore.jit import Array
from evostore.recording import values
from evostore.recording.copying import PopulationState
from evostore.recording.lanes import Lane, lane
from evostore.recording.memory import Archive, Entry, Memory
from evostore.recording.roster import Roster, Rosters
from evostore.recording.shapes import Shape, as_arrays
from evostore.recording.tape import BIRTH, Tape, evaluation, header
from evostore.recording.truth import Truth

Family = Sequence[int]  # a child's parents
_WORD = struct.Struct("=q").pack


class Births:
    def __init__(
        self,
        journal: Journal,
        tape: Tape,
        rosters: Rosters,
        truth: Truth,
        replay: Callable[[], Archive],
    ) -> None:
        self._journal, self._tape, self._rosters, self._replay = journal, tape, rosters, replay
        self._truth = truth
        self.memory = Memory(rosters, self._recall)
        self._objectives = journal.identity.objectives
        self._archive: Archive | None = None
        self._archived = 0  # individuals
        self.sole: Roster | None = None  # while the run has one population
        self._operators: dict[str, int] = {}
        self.lanes: dict[int, dict[str, Lane]] = {}  # by population and operator

    def restore_state(
        self, populations: Mapping[int, PopulationState], genomes: Mapping[int, tuple[Array, int]]
    ) -> None:
        """`genomes` has those of each population's members and of its example."""
        for number, state in populations.items():
            roster = self.admit(number, ())
            roster.members, roster.evaluated = sorted(state.members.elements()), state.evaluated
            if state.example is not None:
                roster.shape = Shape.of([genomes[state.example][0]], self._journal.identity.genome)
        for individual, stored in genomes.items():
            self.memory.recent[individual] = self._encode_entry(*stored)

    def home_of(self, individual: int) -> Roster:
        return self.sole or self._rosters[self.memory[individual][1]]

    def admit(self, population: int, homes: Iterable[Roster]) -> Roster:
        """Checks that individuals from these homes have the genomes of `population`."""
        shapes = [home.shape for home in {*homes, self._rosters.get(population)} if home]
        known = {(shape.gene, shape.length): shape for shape in shapes if shape}
        if len(known) > 1:
            raise RecordError(f"Population {population} cannot mix unlike kinds of genome.")
        roster = self._rosters[population]
        roster.shape = next(iter(known.values()), None)
        self.sole = roster if len(self._rosters) == 1 else None
        return roster

    def add_one(
        self, birth: int, parent: int, mates: bytes, genome: Any, fitness: Any, operator: str
    ) -> int | None:
        """The usual call, in a fraction of the time. It leaves any other to `add`, with None."""
        if birth == rows.CREATION:
            before, home, name = b"", self.sole, 0
        elif type(operator) is str and operator in self._operators and parent in self.memory.recent:
            before, number = self.memory.recent[parent]
            home, name = self._rosters[number], self._operators[operator]
        else:
            return None
        if home is None or home.shape is None or (after := home.shape.take(genome)) is None:
            return None
        if fitness is not None and (type(fitness) is not float or self._objectives > 1):
            fitness = values.fitness(fitness, self._objectives)
        child = self._write(birth, name, parent, mates, before, after, fitness, home)
        if fitness is not None:
            self._truth.evaluated = (child,)
        return child

    def add(
        self, birth: int, parents: Any, genome: Any, fitness: Any, operator: str, population: Any
    ) -> bool:
        """Returns whether the children came as a batch."""
        arrays, batch = as_arrays(genome, self._journal.identity.genome)
        count = len(arrays)
        scores: Sequence[values.Fitness | None] = [None] * count
        if fitness is not None:
            scores = values.fitnesses(fitness, self._objectives, count if batch else None)
        operator = values.text("operator", operator)
        families = _families(birth, parents, count, self._tape.individuals)
        if population is not None or birth == rows.CREATION:
            population = values.population(population)
        if count == 0:
            return batch
        if birth == rows.CREATION:
            bases = [(b"", population)] * count
            homes = [self._rosters.get(population) or Roster(population)] * count
        else:
            bases = [self.memory[family[0]] for family in families]
            homes = [self._rosters[home] for _, home in bases]
        shape = homes[0].shape or Shape.of(arrays, self._journal.identity.genome)
        genomes = shape.encode_all(arrays)
        homes[0].shape = shape
        place = self.admit(homes[0].number if population is None else population, homes)
        places = homes if population is None else [place] * count

        name = 0
        if birth != rows.CREATION:
            name = self._operators[operator] = self._journal.name(operator)
        if birth == rows.MUTATION and shape.length and self._objectives == 1:
            self.lanes.setdefault(homes[0].number, {})[operator] = lane(homes[0], name)
        for i, family in enumerate(families):
            parent, mates = family[0] if family else rows.NONE, mates_of(family)
            self._write(birth, name, parent, mates, bases[i][0], genomes[i], scores[i], places[i])
        return batch

    def _write(
        self,
        birth: int,
        name: int,
        parent: int,
        mates: bytes,
        before: bytes,
        genome: bytes,
        fitness: values.Fitness | None,
        home: Roster,
    ) -> int:
        tape, shape = self._tape, home.shape
        assert shape is not None
        child, flags, value, objectives = tape.individuals, birth | shape.gene, 0.0, b""
        if isinstance(fitness, float):
            flags, value = flags | rows.EVALUATED, fitness
        elif fitness is not None:
            objectives = evaluation(home.number, child, fitness, ())
        a, b, c = len(mates) >> 3, len(before) + 7 >> 3, len(genome) + 7 >> 3
        start = header(BIRTH, home.number, a, b, c, flags, name, shape.length or 0, parent, value)
        gap = shape.padding
        packed = b"".join((start, mates, before, gap if b else b"", genome, gap, objectives))
        self.memory.recent[child] = genome, home.number
        tape.individuals = child + 1
        tape.evaluations += fitness is not None
        tape.write(packed)
        if fitness is not None:
            home.evaluated.append(child)
        return child

    def _recall(self, individual: int) -> Entry:
        if self._archive is None or individual >= self._archived:
            self._archive, self._archived = self._replay(), self._tape.individuals
        return self._encode_entry(*self._archive(individual))

    def _encode_entry(self, genome: Array, population: int) -> Entry:
        home = self._rosters[population]
        assert home.shape is not None
        return home.shape.encode_all([genome])[0], population


def mates_of(family: Family) -> bytes:
    return b"".join(map(_WORD, family[1:]))


def _families(birth: int, parents: Any, count: int, born: int) -> Sequence[Family]:
    """The parents of each of `count` children."""
    if birth == rows.CREATION:
        return [[]] * count
    if birth == rows.MUTATION:
        shared = not values.is_many(parents)
        families = [[i] for i in values.individuals("parent", parents, born)]
    else:
        shared = not (values.is_many(parents) and any(map(values.is_many, parents)))
        listed = [parents] if shared else parents
        families = [values.individuals("parent", family, born) for family in listed]
        if count and min(map(len, families)) < 2:
            raise RecordError("A crossover needs two parents or more. For one, use mutate.")
    if not shared and len(families) != count:
        raise RecordError(f"Got parents for {len(families)} children, but {count} genomes.")
    return families * count if shared else families
