"""What every reader makes of a file: its runs, and the records that were logged of them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evostore.errors import LogError
from evostore.events.identity import Identity, canonical, format_configuration

Array = NDArray[Any]
ENGINE = "imported"
RESOLUTIONS = "full", "improvements", "sampled", "final"
MAX_COUNT = 2**53  # beyond it, a double no longer counts
CONFIGURING = re.compile(
    r"(pop(ulation)?|offspring|tourn(ament)?|swarm|elite|step)\W?_?size|mu|lambda_?|sigma0?|cr"
    r"|(mutation|crossover|learning)\W?_?(rate|prob(ability)?)|cxpb|mutpb|indpb|elitism"
    r"|num_workers|batch_mode|variant|config(uration)?",
    re.IGNORECASE,
)


class Run(NamedTuple):
    identity: Identity
    length: int  # in evaluations
    status: str = "finished"
    stop_reason: str | None = None  # if the log states it
    source_sample: str | None = None  # the draw that evostore exported it from


@dataclass
class Log:
    """Record i is of the run `owners[i]`. They come by run, and then by evaluation."""

    format: str
    runs: list[Run]
    owners: Array
    evaluations: Array
    fitness: Array  # a row for each, if there are several objectives
    generations: Array | None = None
    placed: Array | None = None  # the records that have a position
    positions: Array | None = None  # a row for each of those
    parameters: dict[str, Array] = field(default_factory=dict)  # NaN where nothing was logged
    metrics: dict[str, Array] = field(default_factory=dict)
    # What tells each run from others, if not all its events: a file that is missing may come back.
    prints: list[bytes] | None = None


@dataclass
class Reading:
    """What the user said about the logs, and what there is to tell them."""

    maximize: bool | None = None
    columns: Mapping[str, list[str]] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    show: Callable[[int, int], None] = field(default=lambda done, total: None)

    def fault(self, file: object, message: object) -> None:
        self.faults.append(f"{file}: {message}")

    def note(self, file: object, message: object) -> None:
        self.notes.append(f"{file}: {message}")

    @contextmanager
    def of(self, file: object) -> Iterator[None]:
        """A file that cannot be read is a fault, and does not keep the others out."""
        try:
            yield
        except LogError as error:
            self.fault(file, error)
        except OSError as error:
            self.fault(file, f"It cannot be read: {error.strerror or error}.")

    def direction(self, stated: bool | None, likely: bool | None = None) -> bool:
        """The user's word settles what the file leaves open, but cannot overrule it."""
        if stated is not None and self.maximize not in (None, stated):
            sense, option = ("maximises", "--minimize") if stated else ("minimises", "--maximize")
            raise LogError(f"This log {sense}. Import it without {option}.")
        for choice in stated, self.maximize, likely:
            if choice is not None:
                return choice
        raise LogError(
            "Nothing says whether a higher or a lower value is better. "
            "Pass --maximize or --minimize."
        )


def describe(**facts: Any) -> Identity:
    """No log of these formats knows a run's parents, and none can be rerun from a seed."""
    unknown: dict[str, Any] = dict.fromkeys(
        ("experiment", "controller", "seed", "budget", "target")
    )
    for name, most in ("n", 2**31), ("instance", 2**63), ("function_id", 2**63):
        if abs(facts.get(name) or 0) >= most:
            raise LogError(f"Its {name} is too large: {facts[name]}.")
    return Identity(**unknown | facts, engine=ENGINE, parentage="unknown")


def select_configuration(settings: Mapping[str, Any]) -> dict[str, str] | None:
    """Those of a log's settings whose names show that they configure the algorithm."""
    return format_configuration({k: x for k, x in settings.items() if CONFIGURING.fullmatch(k)})


def attribute(value: Any) -> Any:
    """A setting as JSON holds it. Logs write numbers as text, or whole ones as 10.0."""
    try:
        number = float(value) if isinstance(value, str | float) else None
    except ValueError:
        return value
    if number is None:
        return value
    if not abs(number) < MAX_COUNT or "_" in str(value):
        return str(value)
    return int(number) if number.is_integer() else number


def counts(numbers: Array, what: str) -> Array:
    fit = (numbers >= 0) & (numbers <= MAX_COUNT) & (numbers == np.floor(numbers))
    if not fit.all():
        raise LogError(f"{what} must be whole numbers from 0, not {numbers[~fit][0]:g}.")
    return numbers.astype(np.int64)


def starts_of(owners: Array, runs: int) -> Array:
    """Where each run's records start, and where the last one's end."""
    return np.searchsorted(owners, np.arange(runs + 1))


def prints(about: Sequence[object], owners: Array, *columns: Array) -> list[bytes]:
    """For `Log.prints`: what is said of each run, and its records."""
    each = np.split(np.column_stack(columns), starts_of(owners, len(about))[1:-1])
    return [canonical(x).encode() + own.tobytes() for x, own in zip(about, each, strict=True)]


def in_order(owners: Array, evaluations: Array, scores: Array) -> Array | slice:
    """Sorts records by run and evaluation. Of those that share both, the best stays."""
    onward = (owners[1:] > owners[:-1]) | (owners[1:] == owners[:-1]) & (
        evaluations[1:] > evaluations[:-1]
    )
    if onward.all():
        return slice(None)
    order = np.lexsort((-scores, evaluations, owners))
    return order[firsts(owners[order]) | firsts(evaluations[order])]


def firsts(values: Array) -> Array:
    """Marks the first value, and each that differs from the one before."""
    marks = np.ones(len(values), bool)
    marks[1:] = values[1:] != values[:-1]
    return marks


def improvements(scores: Array, starts: Array) -> Array:
    """Marks the scores above all before them in their run. NaN never is."""
    best, bounds = np.empty_like(scores), starts.tolist()
    for start, end in pairwise(bounds):
        np.fmax.accumulate(scores[start:end], out=best[start:end])
    marks = firsts(best)
    marks[starts[starts < len(marks)]] = True
    return marks & (best == best)  # type: ignore[no-any-return]


def take_positions(columns: dict[str, Array]) -> Array | None:
    """Removes the columns x0, x1, ... or x1, x2, ..., and returns them as one."""
    names: list[str] = []
    first = int("x0" not in columns)
    while (name := f"x{first + len(names)}") in columns:
        names.append(name)
    return np.stack([columns.pop(name) for name in names], axis=1) if names else None


def genome_of(positions: Array | None) -> str | None:
    """Logs write bits and integers as they write reals."""
    if positions is None or not positions.size:
        return None
    for sample in positions[:1], positions:  # One row is mostly enough to tell.
        if not ((sample == np.floor(sample)) & (abs(sample) < 2**31)).all():
            return "reals"
    return "bits" if positions.min() >= 0 and positions.max() <= 1 else "integers"
