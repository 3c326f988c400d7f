"""Joins an engine, a problem and a controller into one run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from evostore.controllers.controller import PARAMS, SEEN, Controller, Desk, Rule
from evostore.engines.control import OutOfBounds
from evostore.engines.engine import Engine, Layout
from evostore.engines.monitoring import RunMonitor
from evostore.engines.parameters import PARAMETERS, Parameters
from evostore.engines.run import RATE, Run, finished
from evostore.engines.verification import FitnessVerifier
from evostore.errors import RunError
from evostore.events import rows
from evostore.events.buffer import log_note
from evostore.events.identity import Identity
from evostore.events.journal import Journal
from evostore.jit import fix_type
from evostore.parts import Part
from evostore.problems.own import OwnProblem
from evostore.problems.problem import Objective, Problem, no_order


@dataclass(frozen=True)
class Plan:
    """One run to do."""

    identity: Identity
    engine: Engine
    problem: Problem
    controller: Controller
    layout: Layout
    parameters: Parameters

    @property
    def functions(self) -> list[Part]:
        """The problem, its true fitness if it has one, and the controller."""
        parts = self.problem, self.problem.true_fitness, self.controller
        return [part for part in parts if part]

    def build_true_objective(self) -> Objective | None:
        problem, identity = self.problem, self.identity
        if not (isinstance(problem, OwnProblem) and problem.true_fitness):
            return None
        genome = self.engine.traits.genome
        return problem.build_true_objective(identity.n, identity.settings["problem"], genome)

    def prepare(self) -> None:
        """Compiles the user's functions, so that one that cannot be fails before any run."""
        settings = self.identity.settings
        if self.problem.code and not self.problem.python:
            self.problem.objective(self.identity.n, settings["problem"], self.engine.traits.genome)
        self.build_true_objective()
        self.controller.prepare(settings["controller"])


def generator(identity: Identity) -> np.random.Generator:
    # With one stream for all instances, their runs would be copies that count as independent.
    branch = () if identity.instance is None else (1, identity.instance)
    return np.random.default_rng(np.random.SeedSequence(identity.seed, spawn_key=branch))


class Setup:
    """One run of an engine, from its first parameter values on."""

    def __init__(self, journal: Journal, plan: Plan) -> None:
        self.journal, self.plan = journal, plan
        identity = plan.identity
        self._rng = generator(identity)
        settings = plan.problem.for_run(identity.settings["problem"], self._rng)
        objective = plan.problem.objective(identity.n, settings, plan.engine.traits.genome)
        self._monitor = monitor = RunMonitor(plan.functions, identity)
        self._objective = monitor.wrap_objective(plan.problem, objective, settings.get("rng"))
        # A loop needs a pointer for each function. One that it never calls is the fitness again.
        self._true_objective = self._verify = self._objective
        self._true_fitness_name = rows.NONE
        true_fitness = plan.problem.true_fitness
        if true_fitness and (true_objective := plan.build_true_objective()):
            self._true_objective = monitor.wrap_objective(true_fitness, true_objective, None)
            self._true_fitness_name = journal.name("true_fitness")
            journal.head["has_true_fitness"] = 1
        self._verifier = FitnessVerifier(plan.problem, identity)
        if self._verifier.is_needed:
            self._verify = Objective.in_python(self._verifier.verify_fitness)
        self._rules: list[Rule] = []
        optimal = self._objective.optimal
        self._champion = np.empty(0, np.int64) if optimal is None else np.zeros_like(optimal)
        self._runs = [self._begin(i) for i in range(plan.layout.populations)]
        journal.head["population"], journal.head["rate_seq"] = 0, self._runs[0].rate["seq"]

    def _begin(self, population: int) -> Run:
        journal, plan, objective = self.journal, self.plan, self._objective
        identity, first = plan.identity, plan.parameters
        values, state, ledger = first.values.copy(), first.state.copy(), first.ledger.copy()
        rate, seen = np.zeros(1, RATE), np.zeros(1, SEEN)
        seen["n"] = plan.layout.length

        journal.make_room(0, 0, len(values))
        # mutation_rate is logged first.
        rate["seq"] = journal.head["seq"] if "mutation_rate" in first.names else rows.NONE
        journal.head["population"] = population
        for i, name in enumerate(PARAMETERS):
            if name in first.names:
                ledger["name"][i] = text = journal.name(name)
                log_note(journal.log, rows.PARAMETER, text, values[i], journal.name("start"))

        desk = Desk(seen, values, state, self._rng, journal.name)
        rule = plan.controller.rule(identity.settings["controller"], desk)
        self._rules.append(rule := self._monitor.wrap_rule(plan.controller, rule, desk))
        exact = objective.optimal is not None
        to_optimum = exact and identity.target == identity.optimum
        assert identity.budget
        run = Run(
            n=plan.layout.length,
            population=population,
            budget=identity.budget,
            stop_at_target=identity.settings["stop_at_target"],
            rng=self._rng,
            log=journal.log,
            rate=rate[0],
            fitness=objective.fitness,
            problem_n=identity.n or 0,
            data=objective.data,
            exact=exact,
            order=objective.order or no_order(),
            champion=self._champion,
            goal=np.array(objective.optimal if to_optimum else [], np.int64),
            true_fitness=self._true_objective.fitness,
            true_data=self._true_objective.data,
            true_fitness_name=self._true_fitness_name,
            verify=self._verify.fitness,
            verify_data=self._verify.data,
            verification=self._verifier.record,
            rule=rule.decide,
            rule_settings=rule.settings,
            per_child=plan.controller.traits.per_child,
            seen=seen[0],
            state=state,
            params=values.view(PARAMS)[0],
            values=values,
            ledger=ledger,
            reasons=rule.reasons,
        )
        fix_type(run)
        return run

    def reserve_capacity(self, steps: int, words: int, notes: int) -> None:
        """Grows the buffer for these rows, and for a true fitness in each of the steps."""
        self.journal.make_room(steps, words, notes + self.journal.head["has_true_fitness"] * steps)

    @property
    def runs(self) -> list[Run]:
        """The state of each population, in a buffer with the room that a loop last asked for."""
        self.journal.resume()
        if self._runs[0].log is not self.journal.log:
            self._runs = [run._replace(log=self.journal.log) for run in self._runs]
        return self._runs

    @property
    def run(self) -> Run:
        return self.runs[0]

    @property
    def finished(self) -> bool:
        return finished(self._runs[0])

    def populations(self) -> Iterator[tuple[Any, ...]]:
        try:
            yield from self.plan.engine.function(self, **self.plan.identity.settings["engine"])
        except OutOfBounds:
            faults = (self.plan.parameters.fault(run.values, run.ledger) for run in self._runs)
            failure = next(filter(None, faults))
        except RunError as error:
            failure = str(error)
        else:
            failure = ""
        # Also after a failure, which an edited file or external state may have caused.
        if failures := [text for text in (failure, self._monitor.find_failure()) if text]:
            raise RunError("\n".join(failures))
