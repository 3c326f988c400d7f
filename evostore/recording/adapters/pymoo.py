"""Records a pymoo algorithm. Its hooks follow it into the copy that `minimize` makes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual, calc_cv
from pymoo.core.population import Population

from evostore.errors import RecordError
from evostore.recording.adapters import pymoo_facts
from evostore.recording.adapters.adapter import Adapter
from evostore.recording.adapters.hooks import Hooks
from evostore.recording.adapters.pymoo_mating import Origin, Origins, parameters, parentage
from evostore.recording.adapters.table import Table
from evostore.recording.checkpoints import Checkpoint, Solution
from evostore.recording.opener import RunOpener

CONTROLLED = "ParameterControl."  # begins the names under which a child holds its own parameters


@dataclass
class Known:
    id: int
    genes: bytes
    evaluated: bool = False


class PymooRun(Adapter):
    def __init__(self, opener: RunOpener, algorithm: Any) -> None:
        super().__init__(opener)
        if not isinstance(algorithm, Algorithm):
            raise RecordError(f"Expected a pymoo algorithm, not a {type(algorithm).__name__}.")
        self._hooks = Hooks(follow_copies=True)
        self._given = algorithm
        self._algorithm: Any = None  # the one that runs, which may be a copy
        self._complete = False  # whether the generation only waits to be ended
        self._known: Table[Known] = Table()
        self._twins: dict[bytes, Known] = {}  # the members, and those born since, by their genes
        self._origins = Origins(lambda parent: self._judged(parent).id)

    def id_of(self, individual: Any) -> int:
        """The id of a pymoo individual in the run, also after the block."""
        known = self._known.get(individual) or self._twins.get(_key(individual.X))
        if known is None:
            raise RecordError("The run has not met this individual.")
        return known.id

    def _attach(self) -> None:
        self._hooks.set(self._given, "infill", self._infill)
        self._hooks.set(self._given, "advance", self._advance)

    def _catch_up(self) -> None:
        if self._complete:
            self._complete = False
            self._end_generation(self._algorithm.pop)

    def _find_stop_reason(self) -> str | None:
        return pymoo_facts.find_stop_reason(self._algorithm)

    def _infill(self, infill: Any) -> Any:
        with self._watching(infill.__self__) as algorithm:
            infills = infill()
        if self._origins.used:
            self._note(parameters(algorithm))
        return infills

    def _advance(self, advance: Any, infills: Any = None, **keywords: Any) -> Any:
        with self._watching(advance.__self__):
            for child in _listed(infills):
                self._judged(child, fresh=True)
            result = advance(infills, **keywords)
        self._catch_up()
        return result

    def _conclude(self, conclude: Any) -> None:
        """A steady-state algorithm advances many times before this. It calls the callback."""
        self._complete = True
        conclude()

    @contextmanager
    def _watching(self, algorithm: Any) -> Iterator[Any]:
        """Operators are hooked only meanwhile, since algorithms share their default ones."""
        if self._algorithm is None:
            self._begin(algorithm)
        if algorithm is not self._algorithm:
            raise RecordError("A `with` block records one run. Put the block inside your loop.")
        with Hooks() as hooks:
            hooks.set(algorithm.evaluator, "_eval", self._evaluate)
            hooks.set(algorithm, "_post_advance", self._conclude)
            self._origins.watch(algorithm, hooks)
            yield algorithm
        if chosen := self._origins.take_parents():
            self._run.parents(chosen)

    def _begin(self, algorithm: Any) -> None:
        problem, seed = algorithm.problem, algorithm.seed
        if problem is None:
            raise RecordError("The algorithm has no problem yet. Call its `setup` first.")
        if getattr(problem, "vars", None) is not None:
            raise RecordError(
                "Mixed variables cannot be recorded: a genome is an array of numbers."
            )
        self._algorithm, self._constrained = algorithm, problem.has_constraints()
        seed = int(seed) if isinstance(seed, int | np.integer) else None
        members, archive, checkpoint = [], [], None
        sampling = getattr(getattr(algorithm, "initialization", None), "sampling", None)
        if algorithm.is_initialized:
            members = list(_listed(algorithm.pop))
            kept = (x for x in vars(algorithm).values() if isinstance(x, Population | Individual))
            member_ids = {id(member) for member in members}
            archive = [x for group in kept for x in _listed(group) if id(x) not in member_ids]
            # A callback runs before pymoo counts the generation.
            hints = algorithm.n_iter - 2, algorithm.n_iter - 1
            count = algorithm.evaluator.n_eval
            checkpoint = Checkpoint(
                _read_solutions(members), _read_solutions(archive), True, count, hints, seed
            )
        elif self._opener.attempt and isinstance(sampling, Population):
            members = list(sampling)
            checkpoint = Checkpoint(_read_solutions(members))
        match = self._start(
            checkpoint,
            problem.n_var,
            problem=pymoo_facts.format_problem_name(problem),
            maximize=[False] * problem.n_obj,
            seed=seed,
            parentage=parentage(algorithm),
            configuration=pymoo_facts.read_configuration(algorithm),
            **pymoo_facts.read_limits(algorithm),
        )
        if match:
            for member, individual in zip(
                archive + members, match.archive_ids + match.ids, strict=True
            ):
                if individual is not None:
                    known = Known(individual, _key(member.X), evaluated=_is_evaluated(member))
                    self._known.put(member, known)
                    self._twins[known.genes] = known
            # A steady-state algorithm has a generator while its generation goes on.
            if match.is_open and getattr(algorithm, "generator", None) is None:
                self._end_generation(members)
        elif checkpoint:
            self._record_partial_start(members)

    def _record_partial_start(self, members: list[Any]) -> None:
        """The members stand for the last evaluations, worst first, so that no hit is too early."""
        algorithm, evaluated = self._algorithm, [x for x in members if _is_evaluated(x)]
        # It counts nothing if the user evaluates between `ask` and `tell`.
        batch_size = getattr(algorithm, "n_offsprings", None) or len(members)
        count = algorithm.evaluator.n_eval or len(members) + (algorithm.n_iter - 2) * batch_size
        self._run.skip_evaluations(max(count - len(evaluated), 0))
        for member in sorted(evaluated, key=lambda x: (_read_violation(x), x.F[0]), reverse=True):
            self._judged(member, fresh=True)
        self._end_generation(members)

    def _end_generation(self, population: Any) -> None:
        members = [self._judged(member) for member in _listed(population)]
        self._run.select([member.id for member in members])
        self._twins = {member.genes: member for member in members}

    def _evaluate(self, evaluate: Any, problem: Any, things: Any, *args: Any, **kw: Any) -> None:
        evaluate(problem, things, *args, **kw)
        for thing in things:
            self._record_fitness(thing, self._identify(thing, fresh=True))

    def _judged(self, thing: Any, fresh: bool = False) -> Known:
        known = self._identify(thing, fresh)
        if not known.evaluated:
            self._record_fitness(thing, known)
        return known

    def _record_fitness(self, thing: Any, known: Known) -> None:
        if thing.F is None or len(fitness := np.asarray(thing.F).ravel().tolist()) == 0:
            return
        self._run.evaluate(known.id, fitness if len(fitness) > 1 else fitness[0])
        known.evaluated = True
        if self._constrained:
            violation = _read_violation(thing)
            self._constrain([known.id], None if len(fitness) > 1 else fitness, [violation])

    def _identify(self, thing: Any, fresh: bool) -> Known:
        """Children are born only here, so a duplicate that pymoo drops leaves no trace."""
        genes, key, known = thing.X, _key(thing.X), self._known.get(thing)
        if known and known.genes == key:
            return known
        origin = self._origins.pop(thing)
        if known is None and origin is None and not fresh:
            known = self._twins.get(key)
        if known is None:
            known = Known(self._born(origin, genes) if origin else self._run.create(genes), key)
            for name, value in thing.data.items():
                if name.startswith(CONTROLLED) and isinstance(value, float):
                    self._run.metric(name.removeprefix(CONTROLLED), value, known.id)
        elif known.genes != key:
            known = Known(self._run.mutate(known.id, genes, operator="edit"), key)
        self._known.put(thing, known)
        self._twins[key] = known
        return known

    def _born(self, origin: Origin, genes: Any) -> int:
        run, parents = self._run, origin.parents
        if len(parents) == 1:
            return int(run.mutate(parents[0], genes, operator=origin.mutation))
        name = origin.crossover
        if origin.crossed is not None and origin.crossed.tolist() != genes.tolist():
            with suppress(RecordError):  # Before their repair, integer genes may be fractions.
                crossed = run.crossover(parents, origin.crossed, operator=name)
                return int(run.mutate(crossed, genes, operator=origin.mutation))
            name += f" + {origin.mutation}"
        return int(run.crossover(parents, genes, operator=name))


def _is_evaluated(individual: Any) -> bool:
    return individual.F is not None and np.size(individual.F) > 0


def _read_violation(individual: Any) -> float:
    return float(calc_cv(individual.G, individual.H, individual.config))  # `CV` would cache it.


def _read_solutions(individuals: list[Any]) -> list[Solution]:
    return [
        Solution(x.X, float(np.ravel(x.F)[0]) if _is_evaluated(x) else np.nan) for x in individuals
    ]


def _listed(individuals: Any) -> Any:
    if isinstance(individuals, Individual):
        return [individuals]
    return () if individuals is None else individuals


def _key(genes: Any) -> bytes:
    return np.asarray(genes).tobytes()
