"""How evostore compiles its loops. Every compiled function also runs as plain Python."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted, register_jitable, typeof_impl
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]
Record = Any  # one element of a structured array; its fields are attributes


def _on_a_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a terminal, once, why a first use keeps it waiting."""

    given = False

    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        ours = is_jitted(compiled) and str(compiled.__module__).startswith("evostore.")
        if ours and compiled.stats.cache_path and not self.given and _on_a_terminal():
            self.given = True
            print("Compiling for a first use. The result is kept for next time.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: F) -> F:
    """A loop that Python calls. It is cached on disk and lets other threads run meanwhile."""
    # No fastmath: it lets the compiler reorder sums to suit the CPU. One changed bit can flip a
    # selection, and from there a rerun no longer matches its log.
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def routine(function: F) -> F:
    """A part of a kernel that may allocate arrays."""
    return cast(F, register_jitable(_nrt=True, error_model="numpy")(function))


def helper(function: F) -> F:
    """A part of a kernel that neither allocates nor returns an array, so counts no references."""
    options = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
    return cast(F, register_jitable(**options)(function))


def inlined(function: F) -> F:
    """A part of a kernel that returns a tuple with records, which no compiled call can."""
    return cast(F, numba.njit(function, inline="always"))


def fix_type(value: tuple[Any, ...]) -> None:
    """Declares that all tuples of this class have the same type: numba takes 0.3 ms to infer it."""
    if not hasattr(value, "_numba_type_"):
        # A compiled function counts as any with its signature, so one loop serves them all.
        kinds = [
            numba.types.FunctionType(item.nopython_signatures[0])
            if is_jitted(item)
            else numba.typeof(item)
            for item in value
        ]
        fixed = numba.types.NamedTuple(kinds, type(value))
        typeof_impl.register(type(value), lambda *_: fixed)  # for compiling
        type(value)._numba_type_ = fixed  # type: ignore[attr-defined]
