"""Finds a child's parents from its genes, where a framework does not show them."""

import numpy as np

from evostore.jit import Array

TRIES = 8  # One of two parents gave half of the genes or more, so it is among the likeliest.


def sources(parents: Array, children: Array) -> list[list[int]]:
    """For each child, the rows of the one or two parents that have all its genes, or none."""
    return [_sources(parents != child, k % len(parents)) for k, child in enumerate(children)]


def _sources(lacks: Array, usual: int) -> list[int]:
    counts = lacks.sum(axis=1)
    if counts.min() == 0:
        return [usual if counts[usual] == 0 else int(counts.argmin())]
    for first in np.argsort(counts, kind="stable")[:TRIES]:
        mates = np.flatnonzero(~lacks[:, lacks[first]].any(axis=1))
        if len(mates):
            return [int(first), int(mates[counts[mates].argmin()])]
    return []
