"""What is known of a framework's objects, kept beside them: a copy would inherit a tag on one."""

import weakref
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class _Entry(weakref.ref):  # type: ignore[type-arg]
    __slots__ = "key", "value"
    key: int
    value: Any


class Table(Generic[T]):
    """By identity, since lists have no hash. An entry goes when its object does."""

    def __init__(self) -> None:
        entries: dict[int, _Entry] = {}
        self._entries, self._forget = entries, lambda entry: entries.pop(entry.key, None)

    def get(self, thing: Any) -> T | None:
        key = id(thing)
        return self._entries[key].value if key in self._entries else None

    def put(self, thing: Any, value: T) -> None:
        key, entries = id(thing), self._entries
        if key not in entries:
            entry = entries[key] = _Entry(thing, self._forget)
            entry.key = key
        entries[key].value = value

    def values(self) -> Iterator[T]:
        return (entry.value for entry in self._entries.copy().values())
