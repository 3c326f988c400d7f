"""What engines, problems and controllers share: a name, and settings read off their signature."""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar, Literal, get_args, get_origin

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from pydantic import JsonValue, TypeAdapter, ValidationError

from evostore.errors import SpecError, unknown
from evostore.jit import Array

Settings = Mapping[str, Any]
LISTS = (list, tuple, range, np.ndarray)
LONGEST_SHOWN = 60


class Part:
    """A function whose keyword arguments are its settings, and whose docstring describes it."""

    kind: ClassVar[str]
    python = False  # whether a run calls back into Python, and so holds the GIL
    code: str | None = None  # a hash of the user's code; ours is covered by EVENTS_VERSION

    def __init__(self, function: Callable[..., Any], declaring: Any = None) -> None:
        """`declaring` is the function that has the settings, if it is another."""
        self.function = function
        self.name = function.__name__.replace("_", "-")
        self.summary = (inspect.getdoc(function) or "").partition("\n")[0]
        arguments = inspect.signature(declaring or function).parameters.values()
        self.types = {a.name: a.annotation for a in arguments if a.default is not a.empty}
        self.defaults = {a.name: a.default for a in arguments if a.default is not a.empty}

    def resolve(self, given: Settings) -> dict[str, Any]:
        """All settings, checked, in the order of the signature."""
        resolved = dict(self.defaults)
        for name, value in given.items():
            resolved[name] = checked(f"{self.name} {name}", self.types[name], value)
        return resolved

    def changed(self, settings: Settings) -> dict[str, Any]:
        usual = self.defaults.items()
        return {name: value for name, value in settings.items() if (name, value) not in usual}

    def shown(self, settings: Settings) -> dict[str, Any]:
        """The settings for a label. A long value, such as a list of weights, shows as a hash."""
        shown = self.changed(settings)
        for name, value in shown.items():
            if len(text := json.dumps(value)) > LONGEST_SHOWN:
                shown[name] = "sha_" + hashlib.sha256(text.encode()).hexdigest()[:12]
        return shown

    def nesting(self, setting: str) -> int:
        """How deep the lists in one value of this setting go. One more level makes a grid."""
        kind = self.types.get(setting)
        return any(get_origin(option) in (list, tuple) for option in (kind, *get_args(kind)))


def register_all(package: str, folders: Iterable[str]) -> None:
    """Imports each module of a package, so that a new part needs no mention anywhere else."""
    for module in iter_modules(folders):
        import_module(f"{package}.{module.name}")


def depth(value: Any) -> int:
    """The levels of lists around every item."""
    if isinstance(value, np.ndarray | range):
        return getattr(value, "ndim", 1)
    return 1 + min(map(depth, value), default=0) if isinstance(value, LISTS) else 0


def numbers(settings: Settings) -> Array:
    """None becomes NaN."""
    return np.array(list(settings.values()), np.float64)


spread = to_fixed_tuple  # the first items of an array as a tuple, in compiled code


def checked(what: str, annotation: Any, value: Any) -> Any:
    """`value` as the type that `annotation` asks for."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if get_origin(annotation) is Literal and value not in get_args(annotation):
        raise SpecError(unknown(what, value, get_args(annotation)))
    if isinstance(value, bool) and annotation not in (bool, JsonValue):
        raise SpecError(f"{what} cannot be {str(value).lower()}.")
    try:
        return TypeAdapter(annotation, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].replace("Input", "it")
        raise SpecError(f"{what} cannot be {value!r:.200}: {problem}.") from None
