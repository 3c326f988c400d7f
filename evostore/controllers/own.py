"""The user's own controller, in plain Python or numba. It has the shape of the built-in ones."""

import ctypes
from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import objmode, types

from evostore.controllers.controller import (
    PARAMS,
    RULE,
    SEEN,
    Controller,
    Desk,
    Params,
    Rule,
    Seen,
    State,
    Traits,
)
from evostore.errors import RunError, SpecError, users_traceback
from evostore.events.rows import NONE
from evostore.fingerprint import fingerprint
from evostore.jit import Array
from evostore.own import Own
from evostore.parts import Settings
from evostore.pointers import Callback, call_back, pointer


def _structure(name: str, row: np.dtype[Any]) -> Any:
    """Python reads its fields fifty times as fast as a NumPy record's. Slots refuse a typo."""
    fields = [(field, np.ctypeslib.as_ctypes_type(row[field])) for field in row.names or ()]
    return type(name, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})


PythonSeen, PythonParams = _structure("seen", SEEN), _structure("params", PARAMS)


class OwnController(Own, Controller):
    given = ("seen", "params", "state", "rng")
    _has_stateful_start = False  # `start` changed a variable that the rule reaches
    _must_repeat_start = False  # and this is a copy in another process, which lacks that change

    def __init__(self, function: Callable[..., Any], traits: Traits | None = None) -> None:
        declared = getattr(function, "traits", None)
        self.traits = traits or (declared if isinstance(declared, Traits) else Traits())
        super().__init__(function)

    def __reduce__(self) -> Any:
        state = {"files": self.files, "_must_repeat_start": self._has_stateful_start}
        return OwnController, (self.function, self.traits), state  # numba's pickle drops attributes

    def fingerprint(self) -> str:
        return fingerprint(self.function, self.traits)

    def start(self, n: int, params: Params, state: State, settings: Settings) -> None:
        try:
            super().start(n, PythonParams.from_buffer(params.base), state, self.keywords(settings))
        except Exception as error:
            raise SpecError(f"The start of {self.name} failed.\n{users_traceback(error)}") from None
        self._has_stateful_start |= bool(self.snapshot.find_changes())

    def rule(self, settings: Settings, desk: Desk) -> Rule:
        if self._must_repeat_start:
            params = desk.params.copy().view(PARAMS)[0]
            self.start(int(desk.seen["n"][0]), params, np.zeros_like(desk.state), settings)
        if self.python:
            return self._in_python(self.keywords(settings), desk)
        decide, reasons = self.compiled(self.keywords(settings), self._compile)
        ids = [desk.name(reason.name.lower()) for reason in reasons] or [NONE]
        return Rule(decide, np.empty(0), np.array(ids))

    def prepare(self, settings: Settings) -> None:
        if not self.python:
            self.compiled(self.keywords(settings), self._compile)

    def _in_python(self, keywords: Settings, desk: Desk) -> Rule:
        function, params = self.function, PythonParams.from_buffer(desk.params)
        seen, reason = desk.seen.view(np.uint8).data, np.array([NONE])
        declared = self.traits.reasons

        def decide() -> None:
            now = PythonSeen.from_buffer_copy(seen)
            why = function(now, params, desk.state, desk.rng, **keywords)
            why = declared(why) if declared and type(why) is int else why
            if not (why is None or isinstance(why, Enum | str)):
                raise RunError(
                    f"The controller returned {why!r:.100}. It must set params, and return its "
                    "reason: a member of an IntEnum, a text or None."
                )
            text = why.name.lower() if isinstance(why, Enum) else why
            reason[0] = NONE if text is None else desk.name(text)

        return build_python_rule(decide, reason)

    def _compile(self, function: Any, constants: tuple[Any, ...]) -> tuple[Any, list[Any]]:
        """The pointer returns a place in the list of reasons, which numba's return type gives."""
        function.compile((*RULE.args[:4], *map(numba.typeof, constants)))
        returned = function.nopython_signatures[0].return_type
        if returned == types.none:

            def decide(seen: Seen, params: Params, state: State, rng: Any, _: Array) -> int:
                function(seen, params, state, rng, *constants)
                return 0

            return pointer(decide, RULE, None), []
        if not isinstance(returned, types.IntEnumMember):
            raise SpecError(
                f"The compiled controller {self.name} returns {returned}. It must set params, and "
                "always return its reason, a member of one IntEnum, or never return anything."
            )
        reasons = list(returned.instance_class)
        numbers = np.array([reason.value for reason in reasons])

        def with_reason(seen: Seen, params: Params, state: State, rng: Any, _: Array) -> int:
            why, place = function(seen, params, state, rng, *constants).value, 0
            while numbers[place] != why:
                place += 1
            return place

        return pointer(with_reason, RULE, None), reasons


def build_python_rule(decide: Callable[[], None], reason: Array) -> Rule:
    """`decide()` must write the text id of its reason to `reason[0]`."""
    callback = Callback(decide)
    return Rule(_python_pointer(), callback.handle, reason, callback)


@cache
def _python_pointer() -> Any:
    def decide(seen: Seen, params: Params, state: State, rng: Any, settings: Array) -> int:
        handle = settings.view(np.int64)[0]
        with objmode():
            call_back(handle)
        return 0

    return pointer(decide, RULE, "controller.python")
