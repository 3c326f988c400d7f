"""Reads the configuration, limits and stop reason of a pycma strategy."""

import math
import re
import sys
from collections.abc import Mapping
from traceback import walk_stack
from typing import Any

from evostore.recording.adapters.configuration import (
    Settings,
    encode_value,
    flatten_settings,
    get_parameter_defaults,
)

LIMITS = {"maxfevals", "maxiter", "timeout"}
NOT_SEARCH_OPTIONS = re.compile(
    r"seed|randn|verb.*|vv|ftarget|maxfevals|maxiter|timeout|termination_callback|signals_filename"
)
# pycma computes these from other options, unless they are given.
DERIVED_OPTIONS = {"popsize", "CMA_mirrors", "minstd", "maxstd", "tolstagnation"}
FMIN_OPTIONS = (
    *("restarts", "restart_from_best", "incpopsize", "bipop", "eval_initial_x"),
    *("noise_handler", "noise_change_sigma_exponent", "noise_kappa_exponent"),
)


def select_search_options(options: Mapping[str, Any], restarts: bool = False) -> Settings:
    """A tolerance only says where to stop, unless it also says where to restart."""
    return {
        name: value
        for name, value in options.items()
        if not NOT_SEARCH_OPTIONS.fullmatch(name) and (restarts or not name.startswith("tol"))
    }


def read_configuration(strategy: Any) -> Settings:
    """`sigma0`, and the options that differ from pycma's defaults for this dimension."""
    unevaluated = type(strategy.opts)()
    defaults = type(strategy.opts)().evalall({"N": strategy.N})
    defaults["popsize"] = int(defaults["popsize"])
    given = {
        unevaluated.corrected_key(name)
        for name, value in strategy.inopts.items()
        if not (isinstance(value, str) and value == unevaluated.get(name))
    }
    fmin_options = _read_fmin_options()
    options = select_search_options(strategy.opts, restarts="restarts" in fmin_options)
    options["popsize"] = strategy.popsize
    changed = {
        name: value
        for name, value in options.items()
        if (name in given or name not in DERIVED_OPTIONS)
        and encode_value(value) != encode_value(defaults.get(name))
    }
    return flatten_settings({"sigma0": strategy.sigma0} | changed | fmin_options)


def read_limits(strategy: Any) -> Settings:
    budget, target = strategy.opts["maxfevals"], strategy.opts["ftarget"]
    return {
        "budget": int(budget) if math.isfinite(budget) else None,
        "target": float(target) if math.isfinite(target) else None,
    }


def find_stop_reason(strategy: Any) -> str | None:
    met = strategy.stop(check=False)  # A check would call the user's callback, and count flat ones.
    if met.lastiter != strategy.countiter:  # The loop went on after the last check.
        return None
    if "ftarget" in met:
        return "target"
    if LIMITS & met.keys():
        return "budget"
    return "algorithm" if met.keys() - {"callback"} else None


def _read_fmin_options() -> Settings:
    """The arguments of the `fmin2` that is calling, if any. A strategy does not hold them."""
    for frame, _ in walk_stack(sys._getframe()):
        is_pycma = frame.f_globals.get("__name__") == "cma.evolution_strategy"
        if is_pycma and (options := frame.f_locals.get("fmin_options")):
            defaults = get_parameter_defaults(frame.f_globals["fmin2"])
            return {k: options[k] for k in FMIN_OPTIONS if options[k] != defaults[k]}
    return {}
