"""Checks that an engine, a problem and a controller fit together, and names their run."""

from dataclasses import replace
from typing import Any

from evostore.controllers import Controller
from evostore.engines import ENGINES, Engine
from evostore.engines.parameters import Parameters
from evostore.engines.setup import Plan
from evostore.errors import SpecError
from evostore.events.identity import Identity, label
from evostore.parts import Part, Settings
from evostore.problems import Problem


def plan_run(
    experiment: str,
    problem_variant: tuple[Problem, Settings],
    engine_variant: tuple[Engine, Settings],
    controller_variant: tuple[Controller, Settings],
    budget: int,
    target: float | None,
    stop_at_target: bool,
) -> Plan:
    """The run, but for its seed."""
    problem, problem_settings = problem_variant[0], dict(problem_variant[1])
    engine, engine_settings = engine_variant
    controller, controller_settings = controller_variant[0], dict(controller_variant[1])
    n = _length(problem, problem_settings.pop("n"), problem_settings, engine)
    facts = problem.facts(n, problem_settings)
    if problem.traits.order and target not in (None, facts.optimum):
        facts = replace(facts, optimum=None)  # Nothing would tell it from a value rounded to it.
    layout = engine.layout(n or 0, facts.maximize, engine_settings)
    parameters = Parameters(layout, engine, engine_settings, controller, controller_settings)
    # In the settings and so in the label: with another budget, it is another algorithm.
    if (lasts := controller.traits.lasts) and controller_settings[lasts] is None:
        controller_settings[lasts] = max(2, budget // parameters.brood)

    settings: dict[str, Any] = {
        "engine": engine_settings,
        "problem": problem_settings,
        "controller": controller_settings,
        "stop_at_target": stop_at_target,
        **problem.logged(problem_settings),
    }
    if code := {part.kind: part.code for part in (problem, controller) if part.code}:
        settings["code"] = code
    names = [_label(engine, engine_settings), _label(controller, controller_settings)]
    steered = bool(parameters.names) or not controller.idle(controller_settings)
    identity = Identity(
        experiment=experiment,
        engine=engine.name,
        controller=controller.name if steered else None,
        algorithm=" + ".join(names) if steered else names[0],
        problem=_label(problem, problem_settings),
        seed=None,
        budget=budget,
        target=facts.optimum if target is None else target,
        genome=engine.traits.genome,
        settings=settings,
        **vars(facts),
    )
    return Plan(identity, engine, problem, controller, layout, parameters)


def _length(problem: Problem, given: int | None, settings: Settings, engine: Engine) -> int | None:
    if engine.traits.genome not in problem.genomes:
        fitting = [e.name for e in ENGINES.values() if e.traits.genome in problem.genomes]
        raise SpecError(
            f"The engine {engine.name} does not make the genomes that the problem {problem.name} "
            f"takes. That problem goes with: {', '.join(fitting)}."
        )
    if engine.traits.genome == "sequence":
        if given is not None:
            raise SpecError(f"{problem.name} takes no n with {engine.name}, whose lengths vary.")
        return None
    if (n := given or problem.default_n(settings)) is None:
        raise SpecError(f"The problem {problem.name} needs n, its number of bits, such as n = 100.")
    return n


def _label(part: Part, settings: Settings) -> str:
    name = f"{part.name}@{part.code[:8]}" if part.code else part.name
    return label(name, part.shown(settings))
