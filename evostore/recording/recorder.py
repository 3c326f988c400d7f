"""What the user's own loop calls. Each call checks all its arguments before it writes any."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from evostore.errors import RecordError, unknown
from evostore.events import rows
from evostore.events.identity import STOP_REASONS, Identity, provenance
from evostore.events.journal import Journal
from evostore.recording import values
from evostore.recording.attempts import Attempt, ResumePoint, StoredRuns
from evostore.recording.births import Births, mates_of
from evostore.recording.copying import EventCopier, read_genomes, read_windows
from evostore.recording.identity import validate_configuration
from evostore.recording.memory import Archive
from evostore.recording.roster import Rosters
from evostore.recording.stacks import in_use_elsewhere
from evostore.recording.tape import (
    FULL_BYTES,
    NOTE,
    ONE_OF_TWO,
    PARENTS,
    Tape,
    call,
    evaluation,
    survival,
    survival_of_one,
)
from evostore.recording.truth import Truth
from evostore.store.database import Database
from evostore.store.delivery.outbox import Outbox, uninterrupted


class Recorder:
    """One run in progress. `Store.record` makes it. Use it from one thread at a time."""

    def __init__(
        self,
        database: Database,
        identity: Identity,
        replay: Callable[[str], Archive],
        resumed: Attempt | None = None,
    ) -> None:
        database.check_writable()
        self._database, self._outbox = database, Outbox(database)
        self._journal = Journal(identity, provenance(), predecessor=resumed)
        self.uuid, self._objectives = self._journal.uuid, identity.objectives
        self._id: int | None = None
        self._ended = False
        self.stop_reason: str | None = None
        # While True, only `flush` and the end of the run store events.
        self.awaits_configuration = False
        self._open_generation = -1  # the last in which a selection did not end the generation
        self._rosters = Rosters()
        self._parameters: dict[tuple[int, str], str] = {}
        self.resumed_parameters: dict[str, float | str] = {}  # of population 0, at the resume point
        self._tape = Tape()
        self._truth = Truth(self._journal)

        def archive() -> Archive:
            self.flush()  # A read flushes only the runs that its own thread started.
            return replay(self.uuid)

        self._births = Births(self._journal, self._tape, self._rosters, self._truth, archive)
        self._writing = threading.Lock()
        self._outbox.keep_time(self._write_meanwhile)

    @property
    def id(self) -> int:
        """The run's `run_id` in this store."""
        if self._id is None:
            self.flush()
            with self._database.read() as session:
                [(self._id,)] = session.rows("SELECT run_id FROM _runs WHERE uuid = ?", [self.uuid])
        assert self._id is not None
        return self._id

    @property
    def generation(self) -> int:
        """The generation that the next event belongs to."""
        return self._tape.generation

    @property
    def evaluation_count(self) -> int:
        return self._tape.evaluations

    @property
    def identity(self) -> Identity:
        return self._journal.identity

    def set_configuration(self, configuration: Mapping[str, Any]) -> None:
        """For an adapter that set `awaits_configuration`. After a flush it has no effect."""
        with self._writing:
            if self.awaits_configuration:
                formatted = validate_configuration(configuration)
                self._journal.set_identity(replace(self.identity, configuration=formatted))
                self.awaits_configuration = False

    def restore_state(self, point: ResumePoint, runs: StoredRuns) -> None:
        """Copies the events before `point`, as the first call. `Store.record` calls this."""
        journal, copier = self._journal, EventCopier(self._journal)
        self._open_generation = self._tape.generation  # until the copy is complete
        for window in read_windows(runs, point):
            with uninterrupted(), self._writing:
                copier.copy_window(window)
                # Should the copy go no further, its last generation may lack events.
                journal.has_open_selection = window.end_seq < point.end_seq or point.is_open
                self._outbox.add(journal.cut())
                self._outbox.send_if_due()
        states = copier.populations.values()
        ids = [i for state in states for i in (*state.members, state.example) if i is not None]
        with runs.read() as session:
            session.restrict([point.attempt.run_id])
            self._births.restore_state(copier.populations, read_genomes(runs, session, ids))
        journal.head["generation"] = point.next_generation
        self._tape.restore_state(journal, copier.rate_seqs)
        self._truth.restore_state(copier.true_best)
        self._parameters = {key: repr(value) for key, value in copier.parameters.items()}
        self.resumed_parameters = {k: x for (p, k), x in copier.parameters.items() if p == 0}
        self._open_generation = point.next_generation if point.is_open else -1

    def skip_evaluations(self, count: int) -> None:
        """For an adapter: counts evaluations that were made before a partial log began."""
        self._begin()
        with uninterrupted(), self._own_lock():
            self._cut()
            self._journal.head["evaluations"] += count
            self._tape.evaluations += count
            self._truth.skip_evaluations(count)

    def create(self, genome: ArrayLike, fitness: Any = None, *, population: int = 0) -> Any:
        """Records an individual without parents, and returns its id. A 2-D array is a batch."""
        self._begin()
        if (home := self._births.sole) and population is home.number:
            child = self._births.add_one(rows.CREATION, rows.NONE, b"", genome, fitness, "")
            if child is not None:
                return child
        return self._birth(rows.CREATION, None, genome, fitness, "creation", population)

    def mutate(
        self,
        parent: Any,
        genome: ArrayLike,
        fitness: Any = None,
        *,
        operator: str = "mutation",
        population: int | None = None,
    ) -> Any:
        """Records a mutant. A batch takes one parent for each genome, or one for all."""
        # A loop calls this for each evaluation, so the usual case makes no call of our own.
        tape, births = self._tape, self._births
        if self._outbox.due or tape.size() >= FULL_BYTES:
            self._begin()
        try:
            recent = births.memory.recent
            before, home = recent[parent]
            dtype, shape, pack, start, evaluated = births.lanes[home][operator]
            fits = type(genome) is ndarray and genome.dtype is dtype and genome.shape == shape
        except (KeyError, TypeError):
            fits = False
        if fits and type(parent) is int and fitness is not None and population is None:
            if type(fitness) is not float:
                fitness = values.number("fitness", fitness)
            after = genome.tobytes()  # type: ignore[union-attr]
            packed, child = pack(start, parent, fitness, before, after), tape.individuals
            tape.evaluations += 1
            tape.individuals, recent[child] = child + 1, (after, home)
            self._truth.evaluated = (child,)
            tape.write(packed)
            evaluated.append(child)
            return child

        self._begin()
        if population is None and type(parent) in values.INTEGERS:
            born = births.add_one(rows.MUTATION, parent, b"", genome, fitness, operator)
            if born is not None:
                return born
        return self._birth(rows.MUTATION, parent, genome, fitness, operator, population)

    def crossover(
        self,
        parents: Any,
        genome: ArrayLike,
        fitness: Any = None,
        *,
        operator: str = "crossover",
        population: int | None = None,
    ) -> Any:
        """Records a child of several parents. A batch takes a row of them each, or one for all."""
        self._begin()
        if (
            population is None
            and type(parents) is list
            and len(parents) > 1
            and type(parents[0]) is int
        ):
            family = values.individuals("parent", parents, self._tape.individuals)
            mates = mates_of(family)
            child = self._births.add_one(
                rows.CROSSOVER, family[0], mates, genome, fitness, operator
            )
            if child is not None:
                return child
        return self._birth(rows.CROSSOVER, parents, genome, fitness, operator, population)

    def evaluate(self, individual: Any, fitness: Any, *, collaborators: Any = ()) -> None:
        """Records a call of the fitness function, or one for each of a list of individuals."""
        self._begin()
        tape = self._tape
        if type(individual) is int and type(collaborators) is tuple and not collaborators:
            home = self._births.home_of(
                values.individual("individual", individual, tape.individuals)
            )
            is_plain = type(fitness) is float and self._objectives == 1
            score = fitness if is_plain else values.fitness(fitness, self._objectives)
            tape.add(evaluation(home.number, individual, score, ()), 1)
            home.evaluated.append(individual)
            self._truth.evaluated = (individual,)
            return
        ids = values.individuals("individual", individual, self._tape.individuals)
        count = len(ids) if values.is_many(individual) else None
        scores = values.fitnesses(fitness, self._objectives, count)
        partners = values.individuals("collaborator", collaborators, self._tape.individuals)
        homes = [self._births.home_of(i) for i in ids]
        for i, score, home in zip(ids, scores, homes, strict=True):
            self._tape.add(evaluation(home.number, i, score, partners), evaluations=1)
            home.evaluated.append(i)
        self._truth.evaluated = ids[:]

    def parents(self, individuals: Any, *, population: int = 0) -> None:
        """Records who was chosen to breed."""
        self._begin()
        ids = values.individuals("parent", individuals, self._tape.individuals)
        population = values.population(population)
        self._tape.add(call(PARENTS, population, ids))

    def select(self, individuals: Any, *, population: int = 0, end_generation: bool = True) -> None:
        """Sets the population from now on. An id that is listed twice is in it twice."""
        tape, roster = self._tape, self._births.sole
        if (
            type(individuals) is list
            and roster is not None
            and len(individuals) == len(roster.members) == len(roster.evaluated) == 1
            and type(new := individuals[0]) is int
            and 0 <= new < tape.individuals
            and population is roster.number
            and not population
            and end_generation is True
            and not self._outbox.due
        ):  # A (1+1) loop selects once for each evaluation, so this must be quick.
            members = roster.members
            packed = survival_of_one(ONE_OF_TWO, members[0], new, roster.evaluated.pop())
            members[0], self._truth.evaluated = new, ()
            tape.generation += 1
            tape.write(packed)
            return

        self._begin()
        ids = values.individuals("individual", individuals, tape.individuals)
        ends = bool(end_generation)
        if roster is None or population is not roster.number:
            homes = map(self._births.home_of, ids)
            roster = self._births.admit(values.population(population), homes)
        packed = survival(roster, ids, ends)
        del roster.evaluated[:]
        roster.members = ids[:]
        if not ends:
            self._open_generation = tape.generation
        tape.generation += ends
        tape.write(packed)

    def parameter(
        self,
        name: str,
        value: float | str,
        reason: str | None = None,
        evidence: Mapping[str, Any] | None = None,
        *,
        population: int = 0,
    ) -> None:
        """Records a parameter's value, unless that is the value it already has."""
        self._begin()
        journal, population = self._journal, values.population(population)
        name = values.text("A parameter's name", name)
        if isinstance(value, str):
            value = values.text(name, value)
        else:
            is_flag = isinstance(value, bool | np.bool_)
            value = float(value if is_flag else values.number(name, value))
        reason = None if reason is None else values.text("reason", reason)
        seen = None if evidence is None else values.json_object("evidence", evidence)
        if self._parameters.get((population, name)) == repr(value):  # as text, NaN equals itself
            return
        number, text = (0.0, journal.text(value)) if isinstance(value, str) else (value, rows.NONE)
        why = rows.NONE if reason is None else journal.name(reason)
        ids = text, why, rows.NONE if seen is None else journal.text(seen), name == "mutation_rate"
        self._tape.add(
            call(NOTE, population, ids, flags=rows.PARAMETER, name=journal.name(name), value=number)
        )
        self._parameters[population, name] = repr(value)

    def metric(self, name: str, value: Any, individual: Any = None, *, population: int = 0) -> None:
        """Records a number that cost no evaluation: of the population, or of some individuals."""
        is_truth = values.text("A metric's name", name) == "true_fitness"
        self._begin(is_metric=True)
        if individual is None:
            ids, numbers = [rows.NONE], [values.number(name, value)]
            places = [values.population(population)]
        else:
            ids, numbers = self._values_of(individual, name, value)
            places = [self._births.home_of(i).number for i in ids]
        last = self._tape.evaluations
        at = self._truth.claim(ids, numbers, last) if is_truth else [last] * len(ids)
        kind, name_id = rows.TRUE_FITNESS if is_truth else rows.METRIC, self._journal.name(name)
        no_texts = rows.NONE, rows.NONE, rows.NONE, False
        for place, i, when, number in zip(places, ids, at, numbers, strict=True):
            self._tape.add(call(NOTE, place, no_texts, kind, name_id, i, when, number))

    def set_stop_reason(self, reason: str) -> None:
        """Records why the run ends, in place of the reason that its events imply.

        Args:
            reason: "target", "budget" for any external limit, "algorithm" for the algorithm's own
                termination rule, or "unknown".

        Raises:
            RecordError: If `reason` is none of these, or the run has ended.
        """
        self._begin(is_metric=True)
        if reason not in STOP_REASONS:
            raise RecordError(unknown("stop reason", reason, STOP_REASONS))
        self.stop_reason = reason

    def flush(self) -> None:
        """Returns once every event so far is safe on disk."""
        with uninterrupted(), self._own_lock():
            self._cut()
            self._outbox.send()

    def end(self, error: BaseException | None) -> None:
        """Stores the run with the status that `error` implies. `Store.record` calls this."""
        cut_short = "failed" if isinstance(error, Exception) else "interrupted"
        if self._outbox.inherited:
            return
        with uninterrupted(), self._writing:
            self._ended = True
            self._births.lanes, self._births.sole = {}, None  # No short cut asks whether it ended.
            self._cut()
            self._journal.end("finished" if error is None else cut_short, error, self.stop_reason)
            self._cut()
            self._outbox.close()

    def _begin(self, is_metric: bool = False) -> None:
        if self._ended:
            raise RecordError("This run has ended. Record inside its `with` block.")
        if not is_metric:
            self._truth.evaluated = ()
        if self._tape.size() >= FULL_BYTES or self._outbox.due:
            with uninterrupted(), self._own_lock():
                self._write()

    def _own_lock(self) -> threading.Lock:
        if self._outbox.inherited:
            raise RecordError("A run belongs to the process that began it, not to a fork of it.")
        return self._writing

    def _write(self) -> None:
        # Nothing may leave the buffer while a true_fitness can still come.
        if not (self.awaits_configuration or self._truth.awaited(self._tape.evaluations)):
            self._cut()
            self._outbox.send_if_due()

    def _write_meanwhile(self) -> None:
        """In the outbox's thread, while the loop is busy elsewhere, as in a slow evaluation.

        A lock would slow every call. Instead, each call must begin by testing `due`, and then
        waits for `_writing`. That leaves the calls that began earlier, which the stacks show.
        """
        with self._writing:
            if self._outbox.due and not in_use_elsewhere(self):
                self._write()

    def _cut(self) -> None:
        self.awaits_configuration = False
        self._births.memory.age(self._tape.size())
        self._tape.play(self._journal)
        self._journal.has_open_selection = self._open_generation == self._tape.generation
        self._truth.settle()
        self._outbox.add(self._journal.cut())

    def _birth(
        self, birth: int, parents: Any, genome: Any, fitness: Any, operator: str, population: Any
    ) -> Any:
        first = self._tape.individuals
        batch = self._births.add(birth, parents, genome, fitness, operator, population)
        if fitness is not None:
            self._truth.evaluated = range(first, self._tape.individuals)
        return np.arange(first, self._tape.individuals) if batch else first

    def _values_of(self, individual: Any, what: str, value: Any) -> tuple[list[int], list[float]]:
        ids = values.individuals("individual", individual, self._tape.individuals)
        if values.is_many(individual):
            return ids, values.numbers_for(what, value, len(ids))
        return ids, [values.number(what, value)]
