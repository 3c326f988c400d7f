"""The shape of an engine: a generator that resumes a compiled loop until the run is over.

`engine(setup, **settings)` yields a tuple of its populations whenever the loop pauses, which it
does between generations when the buffer is full. The caller then empties the buffer.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evostore.jit import F
from evostore.parts import Part, Settings


@dataclass(frozen=True)
class Layout:
    """How an engine's settings shape a run."""

    length: int  # the bits of an individual
    populations: int = 1  # each has its own parameters and controller
    members: int = 1  # how many it holds besides those that its parameters count
    cost: int = 1  # the evaluations in a generation for each child that they count
    without: tuple[str, ...] = ()  # parameters that these settings leave unused
    lowest: Mapping[str, float] = field(default_factory=dict)  # bounds above the usual ones


@dataclass(frozen=True)
class Traits:
    """The options of `@engine`."""

    # A setting named like a parameter is that parameter's first value.
    parameters: tuple[str, ...]
    # `layout(n, maximize, **settings)` returns a Layout, or raises SpecError.
    layout: Callable[..., Layout] | None = None
    genome: str = "bits"
    controller: Any = "static"  # where a spec names none


class Engine(Part):
    kind = "engine"

    def __init__(self, function: Callable[..., Any], traits: Traits) -> None:
        super().__init__(function)
        self.traits = traits

    def __reduce__(self) -> Any:
        return _named, (self.name,)

    def layout(self, n: int, maximize: bool, settings: Settings) -> Layout:
        return self.traits.layout(n, maximize, **settings) if self.traits.layout else Layout(n)


ENGINES: dict[str, Engine] = {}


def _named(name: str) -> Engine:
    return ENGINES[name]


def engine(**traits: Any) -> Callable[[F], F]:
    """Registers an engine, with its Traits."""

    def register(function: F) -> F:
        part = Engine(function, Traits(**traits))
        ENGINES[part.name] = part
        return function

    return register
