"""Reads the configuration, problem name, limits and stop reason of a pymoo algorithm."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex.de import Variant
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.algorithm import Algorithm
from pymoo.core.duplicate import DefaultDuplicateElimination, NoDuplicateElimination
from pymoo.core.operator import Operator
from pymoo.core.problem import Problem
from pymoo.core.termination import TerminateIfAll
from pymoo.core.variable import Variable
from pymoo.termination.default import DefaultTermination
from pymoo.termination.fmin import MinimumFunctionValueTermination
from pymoo.termination.max_eval import MaximumFunctionCallTermination
from pymoo.termination.max_gen import MaximumGenerationTermination
from pymoo.termination.max_time import TimeBasedTermination

from evostore.events.identity import label
from evostore.recording.adapters.cma_facts import select_search_options
from evostore.recording.adapters.configuration import (
    SCALARS,
    Settings,
    encode_value,
    find_constant_attributes,
    flatten_settings,
    get_constructor_defaults,
    get_parameter_defaults,
    is_library_code,
    read_settings,
)

LIMITS = MaximumFunctionCallTermination, MaximumGenerationTermination, TimeBasedTermination
DEFAULT_MAX_EVALUATIONS = get_constructor_defaults(DefaultTermination)["n_max_evals"]
DUPLICATE_FLAGS = {DefaultDuplicateElimination: True, NoDuplicateElimination: False}
# The constructors of these two take the termination, the output and other such options.
NOT_CONFIGURATION = {*get_constructor_defaults(Algorithm), "x0", "mating"}
SIZE = re.compile(r"n|d|(n_?|num_)?(dim|var|bit|gene).*|size|n_?items", re.I)
PROBLEM_OPTIONS = {*get_constructor_defaults(Problem)}
PROBLEM_SHAPE = {"n_obj", "n_ieq_constr", "xl", "xu"}  # They count if a subclass lets them be set.


def read_configuration(algorithm: Any) -> Settings:
    """Under the names of the algorithm's own arguments, wherever pymoo has put their values."""
    mating = getattr(algorithm, "mating", None)
    operators = {k: x for k, x in vars(algorithm).items() if isinstance(x, Operator)}
    of_mating = {k: x for k, x in read_settings(mating).items() if x is not None}
    settings = read_settings(algorithm) | operators | of_mating
    if isinstance(mating, Variant):
        parts = [settings.pop(name).value for name in ("selection", "n_diffs", "crossover")]
        if not mating.control.params:
            settings["variant"] = "/".join(map(str, ["DE", *parts]))
        settings["mutation"] = mating.mutation
    elif mating is not None and not is_library_code(type(mating)):
        settings["mating_class"] = type(mating)
    sampling = getattr(getattr(algorithm, "initialization", None), "sampling", None)
    settings["sampling"] = None if isinstance(sampling, np.ndarray) else sampling
    settings["tournament_type"] = getattr(algorithm, "tournament_type", None)
    settings |= select_search_options(getattr(algorithm, "options", {}))  # of CMAES
    if hasattr(algorithm, "sigma0"):  # MOCMAES adapts its `sigma`.
        settings["sigma"] = algorithm.sigma0
    if settings.get("n_offsprings") == settings.get("pop_size"):
        settings["n_offsprings"] = None
    if (kind := type(settings.get("eliminate_duplicates"))) in DUPLICATE_FLAGS:
        settings["eliminate_duplicates"] = DUPLICATE_FLAGS[kind]
    if isinstance(algorithm, PSO) and algorithm.adaptive and algorithm.is_initialized:
        defaults = get_constructor_defaults(PSO)  # It has overwritten its initial values.
        settings |= {name: defaults[name] for name in ("w", "c1", "c2")}
    settings = {name: x for name, x in settings.items() if name not in NOT_CONFIGURATION}
    controlled = getattr(getattr(mating, "control", None), "params", {}).values()

    def read_value(value: Any) -> Any:
        if not isinstance(value, Variable):
            return value
        return None if any(value is variable for variable in controlled) else value.value

    flat = flatten_settings(settings, read_value)
    # Operators repeat their class in `name`, and a survival the algorithm's `ref_dirs`.
    repeated = ".name", ".ref_dirs"
    return {"class": type(algorithm).__name__} | {
        key: value for key, value in flat.items() if not key.endswith(repeated)
    }


def format_problem_name(problem: Any) -> str:
    """Its name, with those parameters of its constructor that do not have their default."""
    kind, attributes = type(problem), vars(problem)
    defaults = get_constructor_defaults(kind, stop_at=Problem)
    arguments = {*get_parameter_defaults(kind.__init__, skip=1)}
    names = (defaults.keys() - PROBLEM_OPTIONS) | (arguments & PROBLEM_SHAPE)
    # It keeps these under other names, or in its bounds.
    renamed = {name for name in (names & arguments) - attributes.keys() if not SIZE.fullmatch(name)}
    if is_library_code(kind):
        with suppress(Exception):  # Its constructor may derive a default from the size.
            size = {name: attributes[name] for name in arguments & {"n_var", "n_obj"}}
            reference = vars(kind(**size))
            defaults |= {name: value for name, value in reference.items() if name != "n_obj"}
            names |= reference.keys() - PROBLEM_OPTIONS if renamed else set()
    elif renamed:
        names |= find_constant_attributes(kind) or {"xl", "xu"}
    parameters = {
        name: encode_value(value)
        for name in names
        if _is_problem_data(value := attributes.get(name), problem.n_var)
    }
    for name in {*parameters}:
        is_size = SIZE.fullmatch(name) and parameters[name] == problem.n_var
        if is_size or "seed" in name or parameters[name] == encode_value(defaults.get(name)):
            del parameters[name]
    return label(problem.name(), parameters)


def read_limits(algorithm: Any) -> Settings:
    """The `budget` and `target` at which the user told the algorithm to stop."""
    budgets, targets = [], []
    for criterion, parent in _walk_criteria(algorithm.termination):
        if isinstance(parent, TerminateIfAll):
            continue
        if isinstance(criterion, MinimumFunctionValueTermination) and algorithm.problem.n_obj == 1:
            targets.append(float(criterion.fmin))
        elif isinstance(criterion, MaximumFunctionCallTermination):
            limit = criterion.n_max_evals
            is_default = isinstance(parent, DefaultTermination) and limit == DEFAULT_MAX_EVALUATIONS
            if limit is not None and np.isfinite(limit) and not is_default:
                budgets.append(int(limit))
    return {"budget": min(budgets, default=None), "target": max(targets, default=None)}


def find_stop_reason(algorithm: Any) -> str | None:
    if not algorithm.termination.has_terminated():
        return None
    criteria = [criterion for criterion, _ in _walk_criteria(algorithm.termination)]
    met = [c for c in criteria if c.has_terminated() and not _get_children(c)]
    if any(isinstance(criterion, MinimumFunctionValueTermination) for criterion in met):
        return "target"
    if any(isinstance(criterion, LIMITS) for criterion in met):
        return "budget"
    # A user's own criterion, or a call of `terminate`, can mean anything.
    is_converged = any(is_library_code(type(c)) and not c.force_termination for c in met)
    return "algorithm" if is_converged else None


def _walk_criteria(criterion: Any, parent: Any = None) -> Iterator[tuple[Any, Any]]:
    yield criterion, parent
    for child in _get_children(criterion):
        yield from _walk_criteria(child, criterion)


def _get_children(criterion: Any) -> Any:
    return getattr(criterion, "criteria", None) or getattr(criterion, "terminations", ())


def _is_problem_data(value: Any, variable_count: int) -> bool:
    if isinstance(value, list):  # Any other list is likely to be a log of calls.
        return len(value) == variable_count or any(map(callable, value))
    return isinstance(value, (*SCALARS, np.generic, np.ndarray, tuple)) or inspect.isfunction(value)
