"""Flattens a framework's objects into settings that are equal for all seeds of a configuration."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from evostore.fingerprint import LIBRARIES, get_instructions

Settings = dict[str, Any]
MAX_DEPTH = 4
MAX_LISTED_ITEMS = 6  # A longer list is stored as its hash.
SCALARS = bool, int, float, str
# Names of values that vary within one configuration.
RUN_STATE = re.compile(
    r"_.*|.*seed.*|rng|random_state|verbose|x0|centroid|g|gen|generation|iteration", re.I
)


def flatten_settings(
    settings: Mapping[str, Any], unwrap: Callable[[Any], Any] = lambda x: x, prefix: str = ""
) -> Settings:
    """Each value under its name, and a component's own settings under "name.setting".

    `unwrap` takes a value out of a framework's wrapper. A value of None is left out.
    """
    flat: Settings = {}
    for name, value in settings.items():
        if (value := unwrap(value)) is None or RUN_STATE.fullmatch(str(name)):
            continue
        key = f"{prefix}{name}"
        flat[key] = encode_value(value)
        if key.count(".") < MAX_DEPTH:
            flat |= flatten_settings(read_settings(value), unwrap, f"{key}.")
    return flat


def encode_value(value: Any) -> Any:
    """A value as JSON can hold it. A function or an object becomes its name."""
    if isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value).tolist()
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, SCALARS):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(value, range):
        return repr(value)
    if isinstance(value, Mapping):
        value = sorted(([str(key), item] for key, item in value.items()), key=lambda pair: pair[0])
    if isinstance(value, set | frozenset):
        value = sorted(map(encode_value, value), key=repr)
    if isinstance(value, list | tuple):
        items = [encode_value(item) for item in value]
        if len(items) > 2 and items.count(items[0]) == len(items):
            return items[0]  # One value for each gene, whatever the size of the problem.
        is_short = repr(items).count(",") < MAX_LISTED_ITEMS
        return items if is_short else _hash_text("list", repr(items))
    return get_component_name(value)


def get_component_name(component: Any) -> str:
    while isinstance(component, partial):
        component = component.func
    name = str(getattr(component, "__name__", type(component).__name__))
    if name == "<lambda>" and isinstance(component, FunctionType):
        code = component.__code__  # Not its bytecode, which depends on the version of Python.
        constants = [value for value in code.co_consts if isinstance(value, SCALARS)]
        return _hash_text("lambda", repr((code.co_names, constants)))
    return name


def read_settings(component: Any) -> Settings:
    """The arguments that are bound to a function, or that an object was constructed with."""
    if isinstance(component, partial):
        return read_settings(component.func) | _read_bound_arguments(component)
    if isinstance(component, FunctionType):
        return _read_captured_values(component)
    if inspect.ismethod(component):
        return read_settings(component.__self__)
    if isinstance(component, type | Enum | np.ndarray | list) or inspect.ismodule(component):
        return {}
    attributes, kind = getattr(component, "__dict__", {}), type(component)
    names = {*get_constructor_defaults(kind), *find_constant_attributes(kind)}
    return _remove_data({name: x for name, x in attributes.items() if name in names}, kind)


def get_constructor_defaults(kind: type, stop_at: type = object) -> Settings:
    """The parameters of the constructors of a class, and of its bases before `stop_at`."""
    defaults: Settings = {}
    for base in reversed(kind.__mro__[: kind.__mro__.index(stop_at)]):
        if isinstance(constructor := vars(base).get("__init__"), FunctionType):
            defaults |= get_parameter_defaults(constructor, skip=1)
    return defaults


def get_parameter_defaults(function: Any, skip: int = 0) -> Settings:
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def find_constant_attributes(kind: type) -> set[str]:
    """The attributes that a user-defined class assigns in its constructor and nowhere else."""
    constructed, reassigned = set[str](), set[str]()
    for base in kind.__mro__:
        for name, method in () if is_library_code(base) else vars(base).items():
            if isinstance(method, FunctionType):
                names = constructed if name == "__init__" else reassigned
                names.update(_find_operands(method.__code__, "STORE_ATTR"))
    return constructed - reassigned


def is_library_code(definition: Any) -> bool:
    module = inspect.getmodule(definition)
    if module is None or module.__name__ == "__main__":
        return False
    path = getattr(module, "__file__", None)
    return path is None or path.startswith(LIBRARIES)


def _read_bound_arguments(function: "partial[Any]") -> Settings:
    names: list[str] = []
    with suppress(TypeError, ValueError):  # A built-in function may have no signature.
        names = list(get_parameter_defaults(function.func))
    names += [f"arg{index}" for index in range(len(names), len(function.args))]
    arguments = dict(zip(names, function.args, strict=False)) | function.keywords
    return _remove_data(arguments, function.func)


def _remove_data(settings: Settings, owner: Any) -> Settings:
    """A container that user-defined code is given is mostly a log, or an instance's data."""

    def is_data(value: Any) -> bool:
        if isinstance(value, np.ndarray | list):
            size = value.size if isinstance(value, np.ndarray) else len(value)
            return not 1 < size <= MAX_LISTED_ITEMS
        return isinstance(value, dict | set)

    is_library = is_library_code(owner)
    return {name: value for name, value in settings.items() if is_library or not is_data(value)}


def _read_captured_values(function: FunctionType) -> Settings:
    """The scalars that a function reads but never assigns, and the function that it wraps."""
    code, captured = function.__code__, {}
    if not is_library_code(function):
        names = _find_operands(code, "LOAD_GLOBAL")
        captured = {name: function.__globals__.get(name) for name in names}
        captured |= get_parameter_defaults(function)
        captured = {name: x for name, x in captured.items() if isinstance(x, SCALARS)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell may still be empty.
            if isinstance(cell.cell_contents, (*SCALARS, FunctionType, partial)):
                captured[name] = cell.cell_contents
    assigned = {*_find_operands(code, "STORE_GLOBAL"), *_find_operands(code, "STORE_DEREF")}
    return {name: value for name, value in captured.items() if name not in assigned}


def _find_operands(code: CodeType, operation: str) -> Iterator[str]:
    return (item.argval for item in get_instructions(code) if item.opname == operation)


def _hash_text(prefix: str, text: str) -> str:
    return f"{prefix}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
