"""Levenshtein distances between the sequences of each frame."""

from array import array
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from evostore.analysis.points import Points
from evostore.jit import Array

# With a hint, RapidFuzz widens a diagonal band as needed: long, similar sequences take linear time.
EXPECTED_DISTANCE = 31


class EditDistances:
    """Distances between rows of `points.words`, reusing those of the previous call."""

    def __init__(self, points: Points) -> None:
        present = np.arange(points.words.shape[1]) < points.lengths[:, None]
        genes = np.split(points.words[present], np.cumsum(points.lengths))[:-1]
        self._sequences = _encode_tokens(genes)
        self._rows: Array = np.empty(0, np.int64)
        self._matrix: Array = np.empty((0, 0), np.int32)

    def compute_matrix(self, rows: Array) -> Array:
        """Return the square matrix of distances between `rows`, which must be sorted and unique."""
        is_known = np.isin(rows, self._rows, assume_unique=True)
        known, new = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        previous = np.searchsorted(self._rows, rows[known])
        old_sequences, new_sequences = ([self._sequences[i] for i in rows[x]] for x in (known, new))
        matrix = np.empty((len(rows), len(rows)), np.int32)
        matrix[np.ix_(known, known)] = self._matrix[np.ix_(previous, previous)]
        # Given the same list twice, RapidFuzz computes only one triangle.
        matrix[np.ix_(new, new)] = _compute_distances(new_sequences, new_sequences)
        matrix[np.ix_(new, known)] = cross = _compute_distances(new_sequences, old_sequences)
        matrix[np.ix_(known, new)] = cross.T
        self._rows, self._matrix = rows, matrix
        return matrix


def compute_edit_distance(a: Array, b: Array) -> int:
    """Return the distance between two genomes."""
    return Levenshtein.distance(*_encode_tokens([a, b]), score_hint=EXPECTED_DISTANCE)


def _encode_tokens(genomes: Sequence[Array]) -> list["array[int]"]:
    """Number the distinct genes from 0: RapidFuzz has a lookup table for tokens below 256."""
    if not genomes:
        return []
    tokens = np.unique(np.concatenate(genomes), return_inverse=True)[1].astype(np.int64)
    parts = np.split(tokens, np.cumsum([len(genome) for genome in genomes]))[:-1]
    return [array("q", part.tobytes()) for part in parts]


def _compute_distances(rows: list["array[int]"], columns: list["array[int]"]) -> Array:
    distances: Array = process.cdist(
        rows, columns, scorer=Levenshtein.distance, dtype=np.int32, score_hint=EXPECTED_DISTANCE
    )
    return distances
