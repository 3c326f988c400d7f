"""How one compiled loop calls any problem or controller: compiled or Python, ours or the user's."""

from collections.abc import Callable
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np

from evostore.jit import Array


def pointer(adapter: Callable[..., Any], signature: Any, name: str | None) -> Any:
    """Compiles `adapter`. Without a `name` it is not cached, as the cache would miss an edit."""
    if name:
        # numba files its cache by this name. Two processes that fill one file can swap entries.
        adapter.__qualname__ = name
    # A dispatcher, since numba swallows the exceptions of any other kind of function pointer.
    compiled = numba.njit(signature, cache=bool(name), error_model="numpy")(adapter)
    # numba looks this up whenever a loop resumes, which would take longer than a short run.
    [result] = compiled.overloads.values()
    compiled.get_compile_result = lambda _: result
    result.library.get_pointer_to_function = cache(result.library.get_pointer_to_function)
    return compiled


class Callback:
    """A Python function that compiled code can call by `handle`, for as long as this lives."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.handle: Array = np.array([id(self)]).view(np.float64)
        _CALLBACKS[id(self)] = self


_CALLBACKS: WeakValueDictionary[int, Callback] = WeakValueDictionary()


def call_back(handle: int, *arguments: Any) -> Any:
    return _CALLBACKS[handle].function(*arguments)
