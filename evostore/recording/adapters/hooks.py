"""Puts functions around an object's methods for a while."""

import os
from collections.abc import Callable
from copy import deepcopy
from operator import call, itemgetter
from threading import get_ident
from typing import Any
from weakref import WeakSet

Around = Callable[..., Any]  # It is given the original, then the arguments.


class Hook:
    """Pickled, or called in another thread or process, it is only the original."""

    __slots__ = "_around", "_hooks", "_method", "original"

    def __init__(self, original: Any, around: Around, hooks: "Hooks", method: str | None) -> None:
        self.original, self._around, self._hooks = original, around, hooks
        self._method = method  # its name, if the original comes from its owner's class

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if self._hooks.thread == get_ident():
            return self._around(self.original, *args, **keywords)
        return self.original(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __reduce__(self) -> Any:
        if self._hooks.thread == get_ident():
            self._hooks.before_pickling()
        if self._method:  # By the name that it is found under: a decorator may have hidden its own.
            return getattr, (self.original.__self__, self._method)
        return itemgetter(0), ((self.original,),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Hook":
        around = self._around if self._hooks.follow_copies else call
        return Hook(deepcopy(self.original, memo), around, self._hooks, self._method)


class Hooks:
    """As a context manager, it takes its hooks off at the end."""

    def __init__(self, follow_copies: bool = False) -> None:
        self.follow_copies = follow_copies
        self.before_pickling: Callable[[], None] = lambda: None
        self.thread: int | None = get_ident()
        _HOOKS.add(self)
        self._places: dict[tuple[int, str], tuple[Any, bool]] = {}

    def set(self, owner: Any, name: str, around: Around) -> None:
        _, is_own = self._places.setdefault((id(owner), name), (owner, name in vars(owner)))
        setattr(owner, name, Hook(getattr(owner, name), around, self, None if is_own else name))

    def __enter__(self) -> "Hooks":
        return self

    def __exit__(self, *error: object) -> None:
        self.thread = None
        for (_, name), (owner, was_own) in self._places.items():
            if isinstance(hook := vars(owner).get(name), Hook):
                setattr(owner, name, hook.original)
                if not was_own:
                    delattr(owner, name)


def _switch_off() -> None:
    """A forked worker has the hooks too, and the same thread id."""
    for hooks in _HOOKS:
        hooks.thread = None


_HOOKS: WeakSet[Hooks] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_switch_off)
