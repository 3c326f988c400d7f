"""The engine, problem and controller that made a run.

A store's names are only looked up among the built-in parts and ioh's, and nothing is imported on
its word. The user's own functions come from a spec that the user gives.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evostore.audit.claims import Claim
from evostore.audit.findings import Fault, Unchecked
from evostore.controllers import CONTROLLERS, Controller
from evostore.engines import ENGINES, Engine
from evostore.engines.engine import Layout
from evostore.engines.setup import Plan
from evostore.errors import SpecError
from evostore.events.identity import KINDS, Identity, canonical
from evostore.experiment.plans import plan_run
from evostore.experiment.spec import Length
from evostore.parts import Part, Settings, checked
from evostore.problems import PROBLEMS, Problem
from evostore.problems.iohexperimenter import NamedProblem
from evostore.suites import identify_problem

LIBRARIES = ("zlib",)  # whose versions are among a run's settings


@dataclass(frozen=True)
class Origin:
    identity: Identity
    engine: Engine
    layout: Layout
    parts: Mapping[str, Part | str]  # or why one is not at hand
    settings: Mapping[str, Settings]

    @property
    def problem(self) -> Problem:
        return self._part("problem")  # type: ignore[no-any-return]

    @property
    def controller(self) -> Controller:
        return self._part("controller")  # type: ignore[no-any-return]

    @property
    def exact(self) -> bool:
        """Whether two equal doubles may stand for unequal fitness."""
        problem = self.parts["problem"]
        return isinstance(problem, Problem) and problem.traits.order is not None

    def _part(self, kind: str) -> Any:
        if isinstance(part := self.parts[kind], str):
            raise Unchecked(part)
        return part

    def plan(self) -> Plan:
        """The run that these parts and settings give here and now."""
        said, settings = self.identity, self.settings
        assert said.budget
        plan = plan_run(
            said.experiment,  # type: ignore[arg-type]
            (self.problem, {**settings["problem"], "n": said.n}),
            (self.engine, settings["engine"]),
            (self.controller, settings["controller"]),
            said.budget,
            said.target,
            said.settings["stop_at_target"],
        )
        return replace(plan, identity=replace(plan.identity, seed=said.seed))


def find_origin(claim: Claim, plans: Mapping[str, Plan]) -> Origin:
    """`plans` are those of the user's spec, by key."""
    identity, logged = claim.identity, claim.identity.settings
    if not claim.built_in:
        how = "imported" if claim.imported else "recorded"
        raise Unchecked(f"it was {how}, and its problem and algorithm are not in the store")
    if identity.engine not in ENGINES:
        raise Unchecked(f"this version of evostore has no engine {identity.engine:.100}")
    engine = ENGINES[identity.engine]
    if plan := plans.get(identity.key):
        parts = {"engine": engine, "problem": plan.problem, "controller": plan.controller}
        return Origin(identity, engine, plan.layout, parts, plan.identity.settings)
    try:
        n = checked("n", Length | None, identity.n)
        found = {"engine": engine} | {kind: _built_in(kind, identity) for kind in KINDS[1:]}
        settings = {
            kind: part.resolve(logged[kind]) if isinstance(part, Part) else logged[kind]
            for kind, part in found.items()
        }
        layout = engine.layout(n or 0, bool(identity.maximize), settings["engine"])
    except SpecError as error:
        raise Fault(f"no run has these settings: {error}", 0) from None
    return Origin(identity, engine, layout, found, settings)


def _built_in(kind: str, identity: Identity) -> Part | str:
    if kind in identity.settings.get("code", ()):
        return f"its {kind} is somebody's own code; to run that, give its unchanged spec as --spec"
    if kind == "controller":
        name, known = identity.controller or "static", CONTROLLERS
    else:
        name, known = identity.problem.partition("(")[0], PROBLEMS  # type: ignore[assignment]
        if identity.scale is None and _is_transformed(identity):
            return "version 0.1 stored its instance's transformed fitness, which no run has now"
        if identity.function_id is not None:
            with suppress(SpecError):
                return NamedProblem(name)
            return f"the problem {name:.100} needs the ioh package"
    return known.get(name) or f"this version of evostore has no {kind} {name:.100}"


def _is_transformed(identity: Identity) -> bool:
    suite = identify_problem(identity.problem, identity.function_id, None, True).suite
    return suite == "pbo" and (identity.instance != 1 or not identity.maximize)


def check_labels(origin: Origin) -> None:
    said, due = (_facts(identity) for identity in (origin.identity, origin.plan().identity))
    for name in said:
        if said[name] != due[name]:
            raise Fault(f"its {name} is {said[name]:.200}, not {due[name]:.200}", 0)


def _facts(identity: Identity) -> dict[str, str]:
    settings = {name: x for name, x in identity.settings.items() if name not in LIBRARIES}
    return {name: canonical(x) for name, x in (vars(identity) | {"settings": settings}).items()}
