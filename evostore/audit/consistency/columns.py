"""Steps and notes by column."""

import numpy as np

from evostore.events import rows
from evostore.jit import Array


class Rows:
    """Some steps or notes. A field is read when it is first asked for."""

    def __init__(self, records: Array, places: Array | slice = slice(None)) -> None:
        self._records, self.places = records, places
        self.count = len(self.seq)

    def __getattr__(self, field: str) -> Array:
        if field == "population":
            column = self.code >> rows.POPULATION_SHIFT
        elif field == "name":
            column = self.code >> rows.NAME_SHIFT & rows.MAX_ID
        else:
            column = np.ascontiguousarray(self._records[field][self.places])
        setattr(self, field, column)
        return column

    def where(self, wanted: Array) -> "Rows":
        if isinstance(self.places, slice):
            return Rows(self._records, np.flatnonzero(wanted))
        return Rows(self._records, self.places[wanted])

    def up_to(self, generation: int) -> "Rows":
        return Rows(self._records[self.places][: np.searchsorted(self.generation, generation)])


def spread(counts: Array) -> tuple[Array, Array]:
    """Each i, counts[i] times, and which of those times it is."""
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
