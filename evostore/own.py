"""What the user's problems and controllers share: a hash of their code, and open settings."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_origin
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba.extending import is_jitted
from pydantic import JsonValue

from evostore.data_files import DataFile, list_digests
from evostore.errors import SpecError
from evostore.external_state import StateSnapshot
from evostore.fingerprint import compiled_within, fingerprint
from evostore.parts import Part, Settings, depth

# A function that counts its calls or fills a cache has changed after a run, but was not edited.
# Each entry holds its function, so that the id in its key stays unique.
_BEFORE_RUNNING: dict[tuple[int, str], tuple[str, StateSnapshot, Any]] = {}
_COMPILED_AS: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


class Own(Part):
    """The first arguments of the function are `given` by the engine, and the rest are settings."""

    given: tuple[str, ...]
    files: tuple[DataFile, ...] = ()

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.python = function, not is_jitted(function)
        named = function.func if isinstance(function, partial) else function
        self.name = re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__))
        self.state = self.fingerprint()
        self._owner = getattr(function, "__self__", function)
        earlier = _BEFORE_RUNNING.get((id(self._owner), self.state))
        self._initial_state = earlier[0] if earlier else self.state
        # The variables as they are in the label, before any run changed them.
        self.snapshot = earlier[1] if earlier else StateSnapshot(function)
        # The last configuration whose calls were slow to replay, and the state that passed.
        self.verified_state: tuple[str, StateSnapshot] | None = None
        self.code = self._initial_state[:32]
        self._compiled: dict[str, Any] = {}

        try:
            self._signature = inspect.signature(function, follow_wrapped=named is function)
            self._signature.bind_partial(*self.given)
        except (TypeError, ValueError):
            shape = f"{self.name}({', '.join(self.given)})"
            raise SpecError(f"The {self.kind} must be a function that takes {shape}.") from None
        rest = list(self._signature.parameters.values())[len(self.given) :]
        self.arguments = {
            a.name: a for a in rest if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)
        }
        self.types = {name: _type(argument) for name, argument in self.arguments.items()}
        # Other defaults, such as arrays, stay with the function, whose hash covers them.
        self.defaults = {
            name: argument.default
            for name, argument in self.arguments.items()
            if type(argument.default) in (bool, int, str) or _is_finite(argument.default)
        }

    def __reduce__(self) -> Any:
        return type(self), (self.function,), {"files": self.files}

    def add_files(self, files: tuple[DataFile, ...]) -> None:
        if files:
            self.files = files
            self._extend_code("files", list_digests(files))

    def _extend_code(self, key: str, value: Any) -> None:
        self.code = hashlib.sha256(json.dumps([self.code, key, value]).encode()).hexdigest()[:32]

    def fingerprint(self) -> str:
        return fingerprint(self.function)

    def note_run(self) -> None:
        if (state := self.fingerprint()) != self._initial_state:
            entry = self._initial_state, self.snapshot, self._owner
            _BEFORE_RUNNING[id(self._owner), state] = entry

    def clear_lru_caches(self) -> None:
        for function in self.snapshot.lru_caches:
            function.cache_clear()

    def refresh(self) -> None:
        """numba freezes global values when it compiles, and the hash is of those they have now."""
        if self.files:
            self.clear_lru_caches()  # One may hold an earlier version of a file.
        for function, state in compiled_within(self.function):
            if _COMPILED_AS.get(function) != state:
                function.recompile()
                _COMPILED_AS[function] = state

    def resolve(self, given: Settings) -> dict[str, Any]:
        for name, argument in self.arguments.items():
            if argument.default is argument.empty and name not in given and name in self.types:
                raise SpecError(f"The {self.kind} {self.name} needs a value for {name}.")
        return super().resolve(given)

    def nesting(self, setting: str) -> int:
        if not (lists := super().nesting(setting)) or setting not in self.arguments:
            return lists
        declared, levels = self.arguments[setting].annotation, 0
        while (get_origin(declared) or declared) in (list, tuple):
            declared, levels = next(iter(get_args(declared)), None), levels + 1
        return max(1, levels, depth(self.arguments[setting].default))

    def keywords(self, settings: Settings) -> dict[str, Any]:
        """The settings that are the function's. Each run gets arrays of its own for lists."""
        return {name: _argument(x) for name, x in settings.items() if name in self.arguments}

    def compiled(self, keywords: Settings, build: Callable[..., Any], purpose: str = "") -> Any:
        """`build(function, constants)`, made once, with a new compilation of the function."""
        key = repr(
            [purpose, {k: x.tolist() if hasattr(x, "tolist") else x for k, x in keywords.items()}]
        )
        if key not in self._compiled:
            # A copy, so that a wrong index raises and does not corrupt the log.
            options = {**self.function.targetoptions, "boundscheck": True}  # type: ignore[attr-defined]
            function = numba.jit(**options)(self.function.py_func)  # type: ignore[attr-defined]
            bound = self._signature.bind(*self.given, **keywords)
            bound.apply_defaults()
            constants = tuple(bound.arguments.values())[len(self.given) :]
            try:
                self._compiled[key] = build(function, constants)
            except numba.core.errors.NumbaError as error:
                raise SpecError(
                    f"numba cannot compile the {self.kind} {self.name}: {error}"
                ) from None
        return self._compiled[key]


def _type(argument: inspect.Parameter) -> Any:
    kind, default = argument.annotation, argument.default
    kind = {"bool": bool, "int": int, "float": float}.get(kind, kind) if type(kind) is str else kind
    if kind in (bool, int, float, str) or get_origin(kind) in (Annotated, Literal):
        return kind
    lists = list, tuple, np.ndarray
    if (get_origin(kind) or kind) in lists or isinstance(default, lists):
        return list[JsonValue]
    return type(default) if type(default) in (bool, float) else JsonValue


def _is_finite(value: Any) -> bool:
    return type(value) is float and bool(np.isfinite(value))


def _argument(value: Any) -> Any:
    try:
        return np.array(value) if isinstance(value, list) else value
    except ValueError:  # Its rows differ in length.
        return [_argument(row) for row in value]
