"""Verifies a fitness at the target or near a declared optimum, before it is logged."""

import math
from functools import cached_property

import numpy as np

from evostore.errors import RunError
from evostore.events import rows
from evostore.events.bits import flip
from evostore.events.identity import Identity
from evostore.jit import Array
from evostore.problems.own import OwnProblem
from evostore.problems.problem import Objective, Problem
from evostore.problems.rounding import get_max_rounding_error, is_rounded_optimum

VERIFICATION = rows.record(
    threshold="f8",  # a fitness times the sign is verified from here on; NaN if none is
    fitness="f8",  # the last one passed to the verifier
    result="f8",  # the value to log for it
)
HIT_REPETITIONS = 64  # Discrete noise often repeats a value once.
MIN_STEP_RATIO = 1000  # of the change by one bit flip to a rounding error


class FitnessVerifier:
    """Verifies the function that decides hits: the true fitness, if the problem has one."""

    def __init__(self, owner: Problem, identity: Identity) -> None:
        self._owner, self._identity = owner, identity
        self._problem = problem = owner.true_fitness or owner
        self._is_true_fitness = problem is not owner
        self._sign = 1 if identity.maximize else -1
        self._rng = np.random.default_rng([identity.seed or 0, 1])  # not a stream of the run
        self._hit_threshold = self._optimum_threshold = math.nan
        if identity.target is not None and isinstance(problem, OwnProblem) and problem.may_be_noisy:
            self._hit_threshold = self._sign * identity.target
        # The optimum of a built-in problem is computed, not declared.
        if identity.optimum is not None and (problem.code or problem.python):
            error = get_max_rounding_error(identity.optimum, identity.n)
            self._optimum_threshold = self._sign * identity.optimum - error
        self.record = np.array([(self._get_threshold(), math.nan, math.nan)], VERIFICATION)[0]

    @property
    def is_needed(self) -> bool:
        return not math.isnan(self.record.threshold)

    def verify_fitness(self, x: Array, n: int) -> float:
        """Returns the value to log for `record.fitness`: the optimum, if rounding missed that.

        Raises:
            RunError: If it is beyond the optimum, or is a first hit that `x` does not repeat.
        """
        fitness = result = float(self.record.fitness)
        optimum, score = self._identity.optimum, self._sign * fitness
        if optimum is not None and score >= self._optimum_threshold and fitness != optimum:
            is_rounded = is_rounded_optimum(fitness, optimum, self._identity.n)
            if score > self._sign * optimum:
                if not is_rounded:
                    raise RunError(self._describe_excess(fitness, optimum))
            elif is_rounded and self._is_isolated_peak(x, n, fitness, abs(fitness - optimum)):
                result = optimum
            else:
                self._optimum_threshold = math.nextafter(score, math.inf)
        if self._sign * result >= self._hit_threshold:
            self._check_hit_repeats(x, n, fitness)
            self._hit_threshold = math.nan
        self.record.threshold = self._get_threshold()
        return result

    def _get_threshold(self) -> float:
        return float(np.fmin(self._hit_threshold, self._optimum_threshold))

    def _is_isolated_peak(self, x: Array, n: int, fitness: float, error: float) -> bool:
        """Distinguishes a rounding error from a real difference, such as a very small weight."""
        if type(self._problem) is not OwnProblem or self._identity.genome != "bits":
            return True
        neighbor = x.copy()
        for locus in range(n):
            flip(neighbor, locus)
            loss = self._sign * (fitness - self._evaluate_unlogged(neighbor, n))
            if loss != 0 and loss < MIN_STEP_RATIO * error:
                return False
            flip(neighbor, locus)
        return True

    def _check_hit_repeats(self, x: Array, n: int, fitness: float) -> None:
        assert isinstance(self._problem, OwnProblem)
        initial_state = self._rng.bit_generator.state
        for _ in range(HIT_REPETITIONS):
            if (repeated := self._evaluate_unlogged(x, n)) != fitness:
                fix = (
                    "true_fitness must be deterministic."
                    if self._is_true_fitness
                    else 'Give the noise-free function as true_fitness = "module:name".'
                )
                raise RunError(
                    f"The fitness {fitness!r} reaches target = {self._identity.target!r}, but the "
                    f"same genome then gave {repeated!r}, so the hit may be noise. {fix}"
                )
            has_drawn = self._rng.bit_generator.state != initial_state
            if not (has_drawn or self._problem.snapshot.random_sources):
                return

    def _evaluate_unlogged(self, x: Array, n: int) -> float:
        """An evaluation outside the log, which leaves the function's call counter unchanged."""
        assert isinstance(self._problem, OwnProblem)
        with self._problem.snapshot.preserve_current_state():
            return self._objective.evaluate_genome(x, n)

    @cached_property
    def _objective(self) -> Objective:
        owner, identity = self._owner, self._identity
        assert isinstance(owner, OwnProblem) and identity.genome
        build = owner.build_true_objective if self._is_true_fitness else owner.objective
        settings = dict(identity.settings["problem"])
        if "rng" in owner.arguments:
            settings["rng"] = self._rng
        return build(identity.n, settings, identity.genome)

    def _describe_excess(self, fitness: float, optimum: float) -> str:
        name = "true fitness" if self._is_true_fitness else "fitness"
        side = "above" if self._identity.maximize else "below"
        fix = 'Correct optimum, or give a noise-free function as true_fitness = "module:name".'
        if not isinstance(self._problem, OwnProblem):
            fix += " To set either for an ioh problem, call it from a function of your own."
        return f"The {name} {fitness!r} is {side} optimum = {optimum!r}. {fix}"
