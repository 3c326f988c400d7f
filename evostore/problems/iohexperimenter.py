"""The bit-string problems of the `ioh` package: an object, or a name such as "ioh:LABS"."""

import math
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from evostore.errors import SpecError, unknown
from evostore.events.bits import unpack
from evostore.fingerprint import fingerprint
from evostore.jit import Array
from evostore.parts import Settings
from evostore.problems.problem import Facts, Objective, Problem, Traits
from evostore.suites import compute_raw_fitness, find_reversal, identify_problem

PROBES = 64


class Probe(NamedTuple):
    """One evaluation, as ioh reports it."""

    raw_y: float
    transformed_y: float
    y: float


def is_ioh(value: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == "ioh" for kind in type(value).__mro__)


class NamedProblem(Problem):
    """Made anew for each run, so any process can do one."""

    python = True

    def __init__(self, name: str) -> None:
        try:
            import ioh
        except ImportError:
            raise SpecError(f"ioh:{name} needs the ioh package: pip install ioh") from None
        suites = ioh.ProblemClass.PBO, ioh.ProblemClass.GRAPH
        known = {str(own): (i, suite) for suite in suites for i, own in suite.problems.items()}
        if name not in known:
            raise SpecError(unknown("ioh problem", name, known))
        self.name, (self._id, self._suite) = name, known[name]
        self._sized = self._suite == ioh.ProblemClass.PBO
        self.traits, self.genomes = Traits(), ("bits",)
        self.types = {"instance": Annotated[int, Ge(1), Le(2**31 - 1)]}
        self.defaults = {"instance": 1}

    def __reduce__(self) -> Any:
        return NamedProblem, (self.name,)

    def make(self, n: int | None, settings: Settings) -> Any:
        import ioh

        try:
            return ioh.get_problem(self._id, settings["instance"], n or 1, self._suite)
        except ValueError as error:
            raise SpecError(f"ioh cannot make {self.name} with n = {n}: {error}") from None

    def default_n(self, settings: Settings) -> int | None:
        return None if self._sized else int(self.make(None, settings).meta_data.n_variables)

    def shown(self, settings: Settings) -> dict[str, Any]:
        return {}  # The instance has a column of its own.

    def facts(self, n: int | None, settings: Settings) -> Facts:
        made = self.make(n, settings)
        return _facts(made, n, _probe(made))

    def objective(self, n: int | None, settings: Settings, genome: str) -> Objective:
        made = self.make(n, settings)
        return _objective(
            made, maximize=True, is_transformed=self._sized and settings["instance"] > 1
        )


class GivenProblem(Problem):
    """The user's object. It stays in their process, where any logger of theirs sees every run."""

    python = True

    def __init__(self, given: Any) -> None:
        import ioh

        is_binary = isinstance(given, ioh.problem.IntegerSingleObjective)
        if not (is_binary and {*given.bounds.lb} == {0} and {*given.bounds.ub} == {1}):
            raise SpecError(
                f"The ioh problem {given.meta_data.name} is not on bit strings with one objective: "
                "it must have integer variables, with the bounds 0 and 1."
            )
        about, self._given = given.meta_data, given
        self.name, self.traits, self.genomes = about.name, Traits(n=about.n_variables), ("bits",)
        self.types, self.defaults = {}, {"instance": about.instance}
        is_native = type(given).__module__.startswith("ioh")
        if is_native and isinstance(given, ioh.problem.PBO | ioh.problem.GraphProblem):
            twin = NamedProblem(self.name).make(about.n_variables, self.defaults)
            if about.optimization_type != twin.meta_data.optimization_type:
                twin.invert()
            self._probes = _probe(twin)
        else:
            # ioh hides a function that it has wrapped, so only its values can show an edit.
            self._probes = _probe(given)
            raw_values = [p.y if p.raw_y == p.transformed_y else p.raw_y for p in self._probes]
            self.code = fingerprint(None if is_native else type(given), raw_values)[:32]

    def __reduce__(self) -> Any:
        raise TypeError("an ioh problem cannot leave its process")

    def facts(self, n: int | None, settings: Settings) -> Facts:
        return _facts(self._given, n, self._probes)

    def objective(self, n: int | None, settings: Settings, genome: str) -> Objective:
        self._given.reset()
        facts = self.facts(n, settings)
        return _objective(self._given, facts.maximize, facts.scale is not None)


@cache
def find_pbo_optimum(function_id: int, n: int) -> float | None:
    """On the raw scale, which is that of instance 1. None if ioh does not know it."""
    import ioh

    made = ioh.get_problem(function_id, 1, n, ioh.ProblemClass.PBO)
    return _verify_optimum(made, _probe(made)) if math.isfinite(made.optimum.y) else None


def _objective(made: Any, maximize: bool, is_transformed: bool) -> Objective:
    def evaluate_genome(x: Array, n: int) -> float:
        y: float = made(unpack(x, n).tolist())  # ioh reads lists faster
        if not is_transformed:
            return y
        info = made.log_info
        return compute_raw_fitness(info.raw_y, info.transformed_y, y, maximize)

    return Objective.in_python(evaluate_genome)


def _probe(made: Any) -> list[Probe]:
    """The last one is at the stated optimum, if that is a bit string."""
    n = made.meta_data.n_variables
    chances = np.linspace(0, 1, PROBES)
    rng = np.random.default_rng(0)
    points = [(rng.random(n) < chance).astype(int).tolist() for chance in chances]
    if len(stated := made.optimum.x) == n and {*stated} <= {0, 1}:
        points.append(stated.tolist())
    probes = []
    for x in points:
        y = float(made(x))
        probes.append(Probe(made.log_info.raw_y, made.log_info.transformed_y, y))
    made.reset()
    return probes


def _verify_optimum(made: Any, probes: list[Probe]) -> float | None:
    """ioh states some optima too low, as for ConcatenatedTrap. That would be a false hit."""
    optimum, sign = float(made.optimum.y), 1 if _is_maximized(made) else -1
    is_bound = math.isfinite(optimum) and all(sign * probe.y <= sign * optimum for probe in probes)
    return optimum if is_bound else None


def _is_maximized(made: Any) -> bool:
    return bool(made.meta_data.optimization_type.name == "MAX")


def _facts(made: Any, n: int | None, probes: list[Probe]) -> Facts:
    about = made.meta_data
    if n != about.n_variables:
        raise SpecError(f"The ioh problem {about.name} has {about.n_variables} bits, not {n}.")
    is_transformed = any(
        probe.raw_y != probe.transformed_y for probe in probes if probe.y == probe.y
    )
    maximize = _is_maximized(made) != bool(find_reversal([probe[:2] for probe in probes]))
    identity = identify_problem(about.name, about.problem_id, n, maximize)
    if identity.suite == "pbo":
        optimum = find_pbo_optimum(about.problem_id, about.n_variables)
    elif (optimum := _verify_optimum(made, probes)) is not None and is_transformed:
        optimum = probes[-1].raw_y if probes[-1].y == optimum else None
    scale = "raw" if is_transformed else None
    return Facts(n, identity.maximize, optimum, about.instance, about.problem_id, scale)
