"""Finds the mutable state that a user-defined function can reach, and saves and restores it."""

import dis
import inspect
import io
import os
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, EnumType
from functools import cache, partial
from itertools import pairwise
from operator import is_
from sys import modules
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import is_jitted

from evostore.fingerprint import (
    PLAIN,
    SHARED_GENERATORS,
    fingerprint,
    get_instructions,
    get_module_path,
    is_user_code,
)

LRU_CACHE = type(cache(len))
RANDOM_MODULES = ("numpy.random", "random", "_random", "secrets", "uuid")
# These names are recognised without their module, which a function may import in its body.
GENERATOR_CONSTRUCTORS = {"default_rng", "RandomState", "SystemRandom", "urandom"}
_MISSING = object()


class _Location(Protocol):
    def read_value(self) -> Any:
        """Returns a shallow copy of the current value."""

    def write_value(self, saved: Any) -> None: ...

    def describe_changes(self, saved: Any) -> Iterable[str]: ...


class _Variables(NamedTuple):
    """Entries of a namespace dict, or all of them if `keys` is None."""

    prefix: str
    namespace: dict[str, Any]
    keys: set[str] | None = None

    def read_value(self) -> dict[str, Any]:
        keys = self.namespace.keys()
        selected = keys if self.keys is None else self.keys & keys
        return {key: self.namespace[key] for key in sorted(selected) if not _is_dunder(key)}

    def write_value(self, saved: dict[str, Any]) -> None:
        for key in self.read_value().keys() - saved.keys():
            del self.namespace[key]
        self.namespace.update(saved)

    def describe_changes(self, saved: dict[str, Any]) -> Iterator[str]:
        current = self.read_value()
        for key in current | saved:
            if current.get(key, _MISSING) is not saved.get(key, _MISSING):
                yield self.prefix + key


class _Attribute(NamedTuple):
    """An attribute that is in no writable dict: of a class, a slot or a closure cell."""

    description: str
    owner: Any
    name: str

    def read_value(self) -> Any:
        if isinstance(self.owner, type):
            return vars(self.owner).get(self.name, _MISSING)
        with suppress(AttributeError, ValueError):  # An empty cell raises ValueError.
            return getattr(self.owner, self.name)
        return _MISSING

    def write_value(self, saved: Any) -> None:
        if saved is _MISSING:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, saved)

    def describe_changes(self, saved: Any) -> list[str]:
        return [] if self.read_value() is saved else [self.description]


class _Collection(NamedTuple):
    description: str
    items: Any

    def read_value(self) -> list[Any]:
        items = self.items
        return [*items, *items.values()] if isinstance(items, dict) else list(items)

    def write_value(self, saved: list[Any]) -> None:
        self.items.clear()
        if isinstance(self.items, dict):
            size = len(saved) // 2
            for key, value in zip(saved[:size], saved[size:], strict=True):
                self.items[key] = value
        elif isinstance(self.items, set):
            self.items.update(saved)
        else:
            self.items.extend(saved)

    def describe_changes(self, saved: list[Any]) -> list[str]:
        current = self.read_value()
        is_same = len(current) == len(saved) and all(map(is_, current, saved))
        return [] if is_same else [self.description]


class _Buffer(NamedTuple):
    description: str
    values: Any

    def read_value(self) -> bytes:
        return bytes(self.values.tobytes())

    def write_value(self, saved: bytes) -> None:
        if isinstance(self.values, array):
            self.values[:] = array(self.values.typecode, saved)
        else:
            self.values[...] = np.frombuffer(saved, self.values.dtype).reshape(self.values.shape)

    def describe_changes(self, saved: bytes) -> list[str]:
        return [] if self.read_value() == saved else [self.description]


class _LibraryObject(NamedTuple):
    """It may own a lock or a connection, so a change is detected but not undone."""

    description: str
    value: Any

    def read_value(self) -> Any:
        # A generator's position cannot be read, so it always counts as changed.
        return object() if inspect.isgenerator(self.value) else fingerprint(None, self.value)

    def write_value(self, saved: Any) -> None:
        pass

    def describe_changes(self, saved: Any) -> list[str]:
        return [] if self.read_value() == saved else [self.description]


class StateSnapshot:
    """The globals, closure cells, defaults and attributes that `function` reaches, as they are."""

    def __init__(self, function: Any) -> None:
        scanner = _Scanner(function)
        self.random_sources, self.lru_caches = scanner.random_sources, scanner.lru_caches
        self._saved = scanner.saved

    def find_changes(self) -> list[str]:
        """Describes each variable that differs from the snapshot, as in "the global COUNT"."""
        changes = (text for item, saved in self._saved for text in item.describe_changes(saved))
        return list(dict.fromkeys(changes))

    def restore_state(self) -> None:
        _write_changed(self._saved)

    @contextmanager
    def preserve_current_state(self) -> Iterator[None]:
        """Undoes the block's changes to the snapshot's variables."""
        current = [(location, location.read_value()) for location, _ in self._saved]
        try:
            yield
        finally:
            _write_changed(current)


def _write_changed(values: list[tuple[_Location, Any]]) -> None:
    for location, saved in values:
        if any(location.describe_changes(saved)):
            location.write_value(saved)


class _Scanner:
    """A breadth-first search, so that each object is described by its shortest path."""

    def __init__(self, function: Any) -> None:
        self.saved: list[tuple[_Location, Any]] = []
        self.random_sources: set[str] = set()
        self.lru_caches: list[Any] = []
        self._home = (getattr(function, "__module__", None) or "").partition(".")[0]
        self._queue = deque([("the attribute self", function)])
        visited = {}  # holds each object, so ids stay unique
        while self._queue:
            description, value = self._queue.popleft()
            if type(value) not in PLAIN and id(value) not in visited:
                visited[id(value)] = value
                self._visit_value(description, value)

    def _visit_value(self, description: str, value: Any) -> None:
        self._detect_random_source(value)
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif is_jitted(value) or isinstance(value, LRU_CACHE | staticmethod | classmethod):
            self._enqueue_values(description, [value.__wrapped__])
            if isinstance(value, LRU_CACHE) and self._is_user_defined(value):
                self.lru_caches.append(value)
        elif isinstance(value, ModuleType):
            self._visit_module(value, None)
        elif isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, property):
            self._enqueue_values(description, [value.fget, value.fset])
        elif isinstance(value, partial):
            self._enqueue_values(description, [value.func])
            self._enqueue_values("an argument of functools.partial", [value.args, value.keywords])
        elif inspect.isroutine(value) and hasattr(value, "__self__"):
            self._enqueue_values(description, [getattr(value, "__func__", None), value.__self__])
        else:
            self._visit_object(description, value)

    def _visit_function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        if not is_user_code(scope.get("__name__"), code.co_filename, self._home):
            self._enqueue_values(function.__name__, [vars(function).get("__wrapped__")])
            return
        instructions = list(get_instructions(code))
        names = {item.argval for item in instructions if item.opcode in dis.hasname}
        self.random_sources |= names & GENERATOR_CONSTRUCTORS
        global_names = {item.argval for item in instructions if item.opname.endswith("_GLOBAL")}
        variables = _Variables("the global ", scope, global_names)
        references = {
            key: (variables.prefix + key, x) for key, x in self._save_location(variables).items()
        }
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            location = _Attribute(f"the closure variable {name}", cell, "cell_contents")
            references[name] = location.description, self._save_location(location)
        for item in instructions:
            if item.opname == "IMPORT_NAME" and item.argval in modules:
                references.setdefault(item.argval, ("", modules[item.argval]))
        for description, value in references.values():
            if isinstance(value, ModuleType):
                self._visit_module(value, names)
            else:
                self._enqueue_values(description, [value])
        # `np.random` is a random source, but `rng.random` in a function that uses `np` is not.
        for item, following in pairwise(instructions):
            if following.opcode in dis.hasname and item.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                _, owner = references.get(item.argval, ("", None))
                if isinstance(owner, ModuleType) and following.argval in vars(owner):
                    self._detect_random_source(vars(owner)[following.argval])

        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items():
            self._enqueue_values(f"the default argument {name}", [value])
        self._visit_variables(_Variables(f"the attribute {function.__name__}.", vars(function)))
        self._enqueue_values(function.__name__, [vars(function).get("__wrapped__")])

    def _visit_module(self, module: ModuleType, names: set[str] | None) -> None:
        self._detect_random_source(module)
        if is_user_code(module.__name__, get_module_path(module), self._home):
            self._visit_variables(_Variables(f"the global {module.__name__}.", vars(module), names))

    def _visit_class(self, kind: type) -> None:
        if isinstance(kind, EnumType) or not self._is_user_defined(kind):
            return
        self._enqueue_values(kind.__name__, kind.__bases__)
        for name, value in vars(kind).items():
            location = _Attribute(f"the attribute {kind.__name__}.{name}", kind, name)
            if not _is_dunder(name) or callable(value):
                self._enqueue_values(location.description, [self._save_location(location)])

    def _visit_object(self, description: str, value: Any) -> None:
        kind = type(value)
        if isinstance(value, Enum | io.IOBase | np.memmap | np.number | MemberDescriptorType):
            return
        if kind.__module__.startswith("evostore.") or value is _MISSING:
            return
        has_attributes = kind is SimpleNamespace or self._is_user_defined(kind)
        if isinstance(value, tuple | frozenset):
            self._enqueue_values(description, value)
        elif isinstance(value, list | dict | set | deque | bytearray):
            self._enqueue_values(description, self._save_location(_Collection(description, value)))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            if value.flags.writeable:
                self._save_location(_Buffer(description, np.asarray(value)))
        elif isinstance(value, array):
            self._save_location(_Buffer(description, value))
        elif not has_attributes and not any(value is shared for shared in SHARED_GENERATORS):
            self._save_location(_LibraryObject(description, value))
        if has_attributes:
            self._visit_attributes(description, value)

    def _visit_attributes(self, description: str, value: Any) -> None:
        namespace = getattr(value, "__dict__", {})
        self._visit_variables(_Variables(f"{description}.", namespace))
        self._enqueue_values(description, [type(value), namespace.get("__wrapped__")])
        for kind in filter(self._is_user_defined, type(value).__mro__):
            for name, member in vars(kind).items():
                if isinstance(member, MemberDescriptorType):
                    slot = _Attribute(f"{description}.{name}", value, name)
                    self._enqueue_values(slot.description, [self._save_location(slot)])

    def _visit_variables(self, variables: _Variables) -> None:
        for key, value in self._save_location(variables).items():
            self._enqueue_values(variables.prefix + key, [value])

    def _detect_random_source(self, value: Any) -> None:
        if isinstance(value, ModuleType):
            module = value.__name__
        else:
            is_named = isinstance(value, type) or inspect.isroutine(value)
            module = getattr(value if is_named else type(value), "__module__", None) or ""
        for source in RANDOM_MODULES:
            if f"{module}.".startswith(f"{source}."):
                self.random_sources.add(source.lstrip("_"))
        if value is os.urandom:
            self.random_sources.add("urandom")

    def _is_user_defined(self, definition: Any) -> bool:
        module = modules.get(definition.__module__)  # A module beside a spec is not registered.
        return not module or is_user_code(module.__name__, get_module_path(module), self._home)

    def _save_location(self, location: _Location) -> Any:
        self.saved.append((location, value := location.read_value()))
        return value

    def _enqueue_values(self, description: str, values: Iterable[Any]) -> None:
        self._queue.extend((description, value) for value in values if type(value) not in PLAIN)


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")
