"""Theta: the ten parameters of a batch, and the grids on which the meta level searches them."""

import numpy as np

from evostore.events import rows
from evostore.jit import Array, helper

# Each value is one division of integers, and so the same double as the decimal that a user types.
_I = np.arange(10)
GRIDS = {
    "mutation": (2 + _I) / 20,
    "mutation_proportion": _I / 9,
    "crossover": (2 + _I) / 20,
    "elitism": (10 + _I) / 20,
    "ndr": np.roll(np.arange(101.0), -1),  # 0 turns sharing off, so it comes after 100
    "psi": (2 + _I) / 2,
    "add_chunk": _I / 30,
    "delete_chunk": _I / 30,
    "crossover_chunk": _I / 15,
    "swap_chunk": _I / 15,
}
SIZES = np.array([len(grid) for grid in GRIDS.values()])
THETA = rows.record(**dict.fromkeys(GRIDS, "f8"))


def values_at(genes: Array) -> Array:
    return np.array([grid[i] for grid, i in zip(GRIDS.values(), genes, strict=True)])


def nearest_genes(values: Array) -> Array:
    pairs = zip(GRIDS.values(), values, strict=True)
    return np.array([abs(grid - value).argmin() for grid, value in pairs], np.int64)


@helper
def portion(share: float, count: int) -> int:
    """floor(share * count) as exact fractions give it: in doubles, (1 - 0.9) * 100 is below 10."""
    return int(share * count + 1e-9)
