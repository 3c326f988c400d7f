"""Checks the numbers, ids and texts that the recorder is given."""

import json
import numbers
import reprlib
from typing import Any

import numpy as np

from evostore.errors import RecordError, RecordTypeError
from evostore.events.rows import MAX_POPULATION

MAX_TEXT = 1 << 20
INTEGERS = int, np.int64  # the usual ones, which take a short cut
Fitness = float | list[float]  # or a value for each of several objectives


def is_many(given: Any) -> bool:
    return isinstance(given, list | tuple | range | set) or getattr(given, "ndim", 0) > 0


def number(what: str, given: Any) -> float:
    if isinstance(given, float):
        return given
    if type(given) in INTEGERS and -(2**53) <= (whole := int(given)) <= 2**53:
        return float(whole)
    if isinstance(given, np.ndarray | np.generic) and given.ndim == 0:
        given = given.item()
    if isinstance(given, bool) or not isinstance(given, numbers.Real):
        kind = type(given).__name__
        raise RecordTypeError(f"{what} must be a number, not the {kind} {reprlib.repr(given)}.")
    if isinstance(given, int) and (given.bit_length() > 1023 or float(given) != given):
        raise RecordError(
            f"{what} is an integer that a double cannot hold exactly, so it might be ranked "
            "wrongly. Pass it as a float if rounding is harmless."
        )
    return float(given)


def fitness(given: Any, objectives: int) -> Fitness:
    if objectives == 1:
        return number("fitness", given)
    if not is_many(given) or isinstance(given, set) or len(given) != objectives:
        raise RecordTypeError(
            f"This run has {objectives} objectives, so a fitness is {objectives} numbers, "
            f"not {reprlib.repr(given)}."
        )
    return [number("An objective", item) for item in _items(given)]


def fitnesses(given: Any, objectives: int, count: int | None) -> list[Fitness]:
    """Of a batch of `count`, or of one individual."""
    listed = [given] if count is None else one_each("fitness", given, count)
    return [fitness(item, objectives) for item in listed]


def numbers_for(what: str, given: Any, count: int) -> list[float]:
    return [number(what, item) for item in one_each(what, given, count)]


def one_each(what: str, given: Any, count: int) -> Any:
    if not is_many(given) or isinstance(given, set):
        raise RecordTypeError(f"A batch of {count} needs a list or array with one {what} each.")
    if len(given) != count:
        raise RecordError(f"A batch of {count} needs one {what} each, but got {len(given)}.")
    return _items(given)


def integer(what: str, given: Any, low: int, high: int) -> int:
    if isinstance(given, bool) or not isinstance(given, int | np.integer):
        raise RecordTypeError(f"{what} must be an integer, not {reprlib.repr(given)}.")
    if not low <= given <= high:
        raise RecordError(f"{what} must be from {low} to {high:,}, not {given}.")
    return int(given)


def population(given: Any) -> int:
    return integer("population", given, 0, MAX_POPULATION)


def individual(what: str, given: Any, born: int) -> int:
    if type(given) is not int:
        given = integer(f"The id of the {what}", given, -(2**63), 2**64)
    if not 0 <= given < born:
        known = f"ids go from 0 to {born - 1}" if born else "nobody has been created yet"
        raise RecordError(f"Unknown {what} {given}: {known}.")
    return int(given)


def individuals(what: str, given: Any, born: int) -> list[int]:
    """It may be the very list that was given."""
    if type(given) is not list:
        given = list(_items(given)) if is_many(given) else [given]
    for item in given:
        if type(item) is not int or not 0 <= item < born:
            return [individual(what, item, born) for item in given]
    return given  # type: ignore[no-any-return]


def text(what: str, given: Any) -> str:
    if not isinstance(given, str):
        raise RecordTypeError(f"{what} must be text, not {reprlib.repr(given)}.")
    if len(given) > MAX_TEXT:
        raise RecordError(f"{what} is longer than {MAX_TEXT:,} characters.")
    try:
        given.encode()
    except UnicodeEncodeError as error:
        raise RecordError(f"{what} is not valid Unicode: {error}.") from None
    return str(given)


def json_object(what: str, given: Any) -> str:
    try:
        written = json.dumps(dict(given), sort_keys=True, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise RecordTypeError(f"{what} must be a dict that JSON can hold: {error}.") from None
    return text(what, written)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it has a {type(value).__name__}")


def _items(given: Any) -> Any:
    return given.tolist() if isinstance(given, np.ndarray) else given
