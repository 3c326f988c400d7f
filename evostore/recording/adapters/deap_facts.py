"""Reads the configuration of a DEAP toolbox, and of the built-in loop that is using it."""

import re
import sys
from traceback import walk_stack
from typing import Any, NamedTuple

from evostore.recording.adapters.configuration import Settings, flatten_settings
from evostore.recording.adapters.hooks import Hook

# Aliases of the fitness function, of the first population, and of DEAP's own utilities.
NOT_OPERATORS = re.compile(
    r"(eval|fitness|compile|init|attr|individual|particle|pop|swarm).*|map|clone|expr|(un)?register"
)
LOOP_ARGUMENTS = "cxpb", "mutpb", "mu", "lambda_"
STRATEGY_SETTINGS = "sigma", "lambda_"
# Of the strategies that do not keep their keyword arguments in `params`.
ELITIST_SETTINGS = "mu", "d", "ptarg", "cp", "cc", "ccov", "pthresh"


class Loop(NamedTuple):
    """A call of one of the `ea` functions in `deap.algorithms`."""

    logbook: Any
    record_count: int  # in the logbook, once it has run out of generations


def read_toolbox_settings(toolbox: Any) -> Settings:
    registered = {
        alias: function.original if isinstance(function, Hook) else function
        for alias, function in vars(toolbox).items()
        if not NOT_OPERATORS.fullmatch(alias)
    }
    strategy: Any = getattr(getattr(registered.get("generate"), "func", None), "__self__", None)
    if not any(kind.__module__ == "deap.cma" for kind in type(strategy).__mro__):
        return flatten_settings(registered, _unwrap_argument)
    settings = {name: getattr(strategy, name, None) for name in STRATEGY_SETTINGS}
    if hasattr(strategy, "sigmas"):
        settings["sigma"] = strategy.sigmas[0]
    elitist = {name: getattr(strategy, name, None) for name in ELITIST_SETTINGS}
    settings |= getattr(strategy, "params", elitist)
    others = {alias: x for alias, x in registered.items() if alias not in ("generate", "update")}
    return (
        flatten_settings(others, _unwrap_argument)
        | {"strategy": type(strategy).__name__}
        | flatten_settings(settings, prefix="strategy.")
    )


def read_loop_settings() -> Settings:
    """Of the outermost function of `deap.algorithms` that is calling, if any."""
    settings: Settings = {}
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") == "deap.algorithms" and frame.f_code.co_name[0] != "<":
            arguments = {name: frame.f_locals.get(name) for name in LOOP_ARGUMENTS}
            settings = {"loop": frame.f_code.co_name} | flatten_settings(arguments)
    return settings


def find_calling_loop() -> Loop | None:
    for frame, _ in walk_stack(sys._getframe()):
        name = frame.f_code.co_name
        if name.startswith("ea") and frame.f_globals.get("__name__") == "deap.algorithms":
            variables = frame.f_locals
            if "logbook" in variables:  # One of them evaluates before it has one.
                return Loop(variables["logbook"], variables["ngen"] + (name != "eaGenerateUpdate"))
    return None


def _unwrap_argument(value: Any) -> Any:
    """An operator's argument may be another operator of the toolbox, or a primitive set."""
    if hasattr(value, "primitives") and hasattr(value, "mapping"):
        return sorted(map(str, value.mapping))
    return value.original if isinstance(value, Hook) else value
