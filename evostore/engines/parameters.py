"""Pairs an engine with a controller: which parameters there are, their bounds and first values."""

import sys

import numpy as np

from evostore.controllers.controller import PARAMS, STATE_SIZE, Controller
from evostore.engines.control import LEDGER
from evostore.engines.engine import ENGINES, Engine, Layout
from evostore.errors import SpecError
from evostore.jit import Array
from evostore.parts import Settings

PARAMETERS = PARAMS.names or ()
MAX_POPULATION = 1_000_000
MAX_POPULATION_BITS = 10**9


class Parameters:
    """Raises SpecError if the two do not fit. The controller's values override the engine's."""

    def __init__(
        self,
        layout: Layout,
        engine: Engine,
        settings: Settings,
        controller: Controller,
        controller_settings: Settings,
    ) -> None:
        self._engine, self._controller, self._length = engine.name, controller, layout.length
        self._cost = layout.cost
        self.names = [name for name in engine.traits.parameters if name not in layout.without]
        # With no setting of its own, `static` just leaves the parameters alone, so it always fits.
        idle = controller.idle(controller_settings)
        self._check_pair(() if idle else controller.traits.sets)

        given = {"mutation_rate": 1 / max(layout.length, 1), "takeover": 0, **settings}
        self.values = np.array([given[p] if p in self.names else 0 for p in PARAMETERS], float)
        self.state = np.zeros(STATE_SIZE)
        self.ledger = self._bounds(layout)
        if controller.traits.start and not idle:
            params = self.values.view(PARAMS)[0]
            controller.start(layout.length, params, self.state, controller_settings)
        if fault := self.fault(self.values, self.ledger):
            raise SpecError(fault)
        self.ledger["logged"] = self.values
        if controller.traits.per_child:  # Engines plan a generation by the other parameters.
            self.ledger["lowest"][1:] = self.ledger["highest"][1:] = self.values[1:]

    @property
    def brood(self) -> int:
        """The evaluations of the first generation, as far as the parameters tell."""
        params = self.values.view(PARAMS)[0]
        return max(1, round(params.offspring), round(params.population_size)) * self._cost

    def fault(self, values: Array, ledger: Array) -> str | None:
        """What is wrong with these values."""
        for name, value, (_, lowest, highest, _) in zip(PARAMETERS, values, ledger, strict=True):
            if lowest <= value <= highest:
                continue
            what = f"With the controller {self._controller.name}, {name} is {value:,.10g}"
            if name not in self.names:
                return f"{what}, but the engine {self._engine} has no such parameter."
            if lowest == highest and self._controller.traits.per_child:
                return f"{what}, but a per_child controller may change only mutation_rate."
            limit = f"{what}, but {self._engine} needs it from {lowest:,.10g} to {highest:,.10g}."
            return limit + (self._too_large(value) if value > highest > 1 else "")
        return None

    def _check_pair(self, sets: tuple[str, ...]) -> None:
        if lacking := [name for name in sets if name not in self.names]:
            fitting = [e.name for e in ENGINES.values() if {*sets} <= {*e.traits.parameters}]
            detail = " with these settings" if self._engine in fitting else ""
            raise SpecError(
                f"The controller {self._controller.name} needs {', '.join(lacking)}, which the "
                f"engine {self._engine} does not have{detail}. "
                f"It goes with: {', '.join(fitting) or 'no engine'}."
            )

    def _bounds(self, layout: Layout) -> Array:
        most = min(MAX_POPULATION, MAX_POPULATION_BITS // max(layout.length, 1))
        if layout.members > most:
            raise SpecError(f"{layout.members:,} are too many.{self._too_large(layout.members)}")
        usual = {
            "mutation_rate": (0, 1),
            "crossover_rate": (0, 1),
            "population_size": (1, most),
            "offspring": (1, most),
            "elitism": (0, sys.float_info.max),
            "takeover": (0, most),
        }
        ledger = np.zeros(len(PARAMETERS), LEDGER)
        for i, name in enumerate(PARAMETERS):
            if name in self.names:
                ledger["lowest"][i] = layout.lowest.get(name, usual[name][0])
                ledger["highest"][i] = usual[name][1]
        return ledger

    def _too_large(self, size: float) -> str:
        if size * self._length <= MAX_POPULATION_BITS:
            return ""
        return (
            f" Individuals of {self._length:,} bits would exceed the limit of "
            f"{MAX_POPULATION_BITS:,} bits in a population."
        )
