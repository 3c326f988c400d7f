"""A hash of the user's function that changes with whatever could change its results.

It reads the code that is loaded, not the source file, which may be newer or may not exist.
"""

import dis
import hashlib
import inspect
import random
import site
import sys
import sysconfig
from collections.abc import Iterator
from enum import EnumType
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from evostore.errors import SpecError

LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
WRAPPERS = (staticmethod, classmethod, type(cache(len)))
# Behind `random.gauss`, `numpy.random.normal` and the like. Each process seeds them anew.
SHARED_GENERATORS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
PLAIN = (type(None), bool, int, float, complex, str, bytes)


def fingerprint(function: Any, *more: Any) -> str:
    """Covers its code, and the values, functions and classes that it refers to, to any depth.

    Of an installed library other than its own, only the names count.
    """
    return _Hasher(function).whole((function, *more)).hex()


def compiled_within(function: Any) -> list[tuple[Any, bytes]]:
    """The user's numba functions that it reaches, callees first, each with its own hash."""
    hasher = _Hasher(function)
    hasher.whole(function)
    return hasher.compiled


def modules_within(function: Any) -> set[str]:
    """The modules that it reaches and that are not installed, such as those beside a spec."""
    hasher = _Hasher(function)
    hasher.whole(function)
    return hasher.loose


class _Hasher:
    def __init__(self, function: Any) -> None:
        self._home = (getattr(function, "__module__", None) or "").partition(".")[0]
        self.compiled: list[tuple[Any, bytes]] = []
        self.loose: set[str] = set()
        self._known: dict[int, tuple[Any, bytes]] = {}  # holds each object, so ids stay unique

    def whole(self, value: Any) -> bytes:
        try:
            return self.digest(value)
        except RecursionError:
            raise SpecError("The function refers to data that is nested too deeply.") from None

    def digest(self, value: Any) -> bytes:
        if type(value) in PLAIN:
            text = value if type(value) is bytes else _spelling(value)
            return hashlib.sha256(type(value).__name__.encode() + text).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"cycle"
            parts = b"".join([self.digest(part) for part in self._parts(value)])
            self._known[id(value)] = value, hashlib.sha256(parts).digest()
            if is_jitted(value) and self._is_users(value.__module__, value.__code__.co_filename):
                self.compiled.append(self._known[id(value)])
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind is dict:
            return ["dict", *value.items()]
        if kind in (set, frozenset):  # whose order differs between processes
            return ["set", *sorted(map(self.digest, value))]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value.tobytes()]
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            return [value.co_code, value.co_exceptiontable, value.co_consts, *names]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):  # passed around, so any of its members may be used
            is_users = self._is_users(value.__name__, get_module_path(value))
            members = vars(value) if is_users else {}
            return [value.__name__, *(x for x in sorted(members.items()) if x[0][:2] != "__")]
        if any(value is shared for shared in SHARED_GENERATORS):
            return [kind]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if is_jitted(value) or kind in WRAPPERS:
            return [value.__wrapped__]
        return self._object(value)

    def _function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        if not self._is_users(function.__globals__.get("__name__"), code.co_filename):
            # A library's decorator may hold the user's function.
            return [function.__module__, function.__qualname__, vars(function).get("__wrapped__")]
        steps, scope = list(get_instructions(code)), function.__globals__
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = [(name, scope[name]) for name in sorted(loaded & scope.keys())]
        used += [(m.__name__, m) for m in self._imported(steps, scope.get("__package__"))]
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        used += [(name, cell.cell_contents) for name, cell in cells if _filled(cell)]
        defaults = function.__defaults__, function.__kwdefaults__
        return [code, defaults, list(self._narrowed(used, steps)), vars(function)]

    def _imported(self, steps: list[dis.Instruction], package: str | None) -> Iterator[ModuleType]:
        """The user's modules that a function imports in its body."""
        for i, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                name = "." * steps[i - 2].argval + step.argval
                top = (package or "" if name.startswith(".") else name).partition(".")[0]
                found = top and top != "__main__" and find_spec(top)
                if found and self._is_users(top, found.origin):
                    yield import_module(name, package)

    def _narrowed(self, used: list[tuple[str, Any]], steps: list[dis.Instruction]) -> Iterator[Any]:
        """A module that only occurs as `module.name` counts by those members alone."""
        names = {step.argval for step in steps if step.opcode in dis.hasname}
        passed_on = {
            name
            for step, following in pairwise(steps)
            if step.opname.startswith("LOAD_") and step.opname != "LOAD_CONST"
            if following.opname not in ("LOAD_ATTR", "LOAD_METHOD")
            for name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        }
        opened = []
        for name, value in used:
            if not isinstance(value, ModuleType) or name in passed_on:
                yield value
            elif value not in opened:
                opened.append(value)
                yield value.__name__
                if self._is_users(value.__name__, get_module_path(value)):
                    used += [(key, vars(value)[key]) for key in sorted(names & vars(value).keys())]

    def _class(self, kind: type) -> list[Any]:
        module = sys.modules.get(kind.__module__)
        if isinstance(kind, EnumType):
            return [(member.name, member.value) for member in kind]  # type: ignore[var-annotated]
        if module and not self._is_users(kind.__module__, get_module_path(module)):
            return [kind.__module__, kind.__qualname__]
        members = sorted(vars(kind).items())
        own = [(name, x) for name, x in members if not name.startswith("__") or callable(x)]
        return [kind.__bases__, own]

    def _object(self, value: Any) -> list[Any]:
        """As pickle would take it apart. What it cannot, such as an open file, counts by type."""
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:
            return [type(value), getattr(value, "__dict__", None)]
        if isinstance(recipe, str):
            return [type(value), recipe]
        return [type(value), *recipe[:3], *(list(items or ()) for items in recipe[3:5])]

    def _is_users(self, module: str | None, file: str | None) -> bool:
        is_users = is_user_code(module, file, self._home)
        if is_users and module and not _installed(file):
            self.loose.add(module)
        return is_users


def is_user_code(module: str | None, file: str | None, home: str) -> bool:
    """Whether `module` is not installed, or is in `home`, the package of the user's function."""
    top = (module or "").partition(".")[0]
    is_standard = top != "__main__" and top in sys.stdlib_module_names and _installed(file)
    if top == "evostore" or is_standard:
        return False
    return top in (home, "__main__") or not _installed(file)


def _installed(file: str | None) -> bool:
    return file is None or file.startswith((*LIBRARIES, "<frozen", "built-in", "frozen"))


def get_module_path(module: ModuleType) -> str | None:
    return vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)


def _spelling(value: Any) -> bytes:
    return (hex(value) if type(value) is int else ascii(value)).encode()


def _filled(cell: Any) -> bool:
    return bool(cell != type(cell)())


def get_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from get_instructions(constant)
