"""Checks the genomes that the recorder is given, and turns them into bytes."""

import struct
from typing import Any

import numpy as np

from evostore.errors import RecordError, RecordTypeError
from evostore.events import rows
from evostore.jit import Array
from evostore.recording import values

KINDS = ("bits", "integers", "reals", "sequence")
MAX_LENGTH = 10**7


def as_arrays(given: Any, kind: str | None) -> tuple[Array | list[Array], bool]:
    """The genomes, one row each, and whether they came as a batch."""
    try:
        array = _array(given)
    except RecordError:
        raise
    except ValueError:  # rows of unequal length
        array = None
    if array is None or (
        array.dtype == object and array.ndim == 1 and np.ndim(array[:1].tolist()) > 1
    ):
        if kind != "sequence":
            raise RecordError('These genomes differ in length. Record with genome="sequence".')
        return [_numeric(_array(row), dimensions=(1,)) for row in given], True
    array = _numeric(array, dimensions=(1, 2))
    return (array, True) if array.ndim == 2 else (array[None], False)


def _array(given: Any) -> Array:
    array = np.asarray(given)
    if array is not given and array.dtype.kind == "f":  # NumPy's choice, and not always a good one
        if array.size == 0:
            return array.astype(np.int64)
        if (abs(array) >= 2**53).any():
            for gene in np.asarray(given, object).flat:
                values.number("A gene", gene)
    return array


def _numeric(array: Array, dimensions: tuple[int, ...]) -> Array:
    if array.dtype.kind not in "biuf":
        raise RecordTypeError(f"A genome holds bits, 64-bit integers or reals, not {array.dtype}.")
    if array.ndim not in dimensions:
        raise RecordError(
            f"A genome has one dimension, and a batch two, but this has {array.ndim}."
        )
    if array.shape[-1] > MAX_LENGTH:
        raise RecordError(f"A genome holds at most {MAX_LENGTH:,} genes.")
    return array


class Shape:
    """What all the genomes of a population have in common."""

    __slots__ = "_dimensions", "dtype", "gene", "length", "padding"

    def __init__(self, gene: int, length: int | None) -> None:
        self.gene, self.length = gene, length  # The length of sequences is None.
        self.dtype, self._dimensions = _DTYPES[gene], (length,)
        self.padding = bytes(-(length or 0) * self.dtype.itemsize % 8)  # to whole words

    @classmethod
    def of(cls, genomes: Array | list[Array], kind: str | None) -> "Shape":
        dtypes = {genome.dtype.kind for genome in genomes}
        if kind == "bits" or (kind is None and dtypes == {"b"}):
            gene = rows.BIT
        elif kind == "reals" or (kind != "integers" and "f" in dtypes):
            gene = rows.REAL
        else:
            gene = rows.INTEGER
        if kind != "sequence" and len(genomes[0]) == 0:
            raise RecordError('The genome is empty. If that can be, record with genome="sequence".')
        return cls(gene, None if kind == "sequence" else len(genomes[0]))

    def take(self, given: Any) -> bytes | None:
        """Encodes one genome, if that is quick. Whatever is in doubt is left to `encode_all`."""
        if type(given) is np.ndarray:
            if given.dtype is self.dtype and given.shape == self._dimensions:
                return given.tobytes()
            if (
                self.gene == rows.BIT
                and given.dtype.char in "bB"
                and given.shape == self._dimensions
            ):
                return _if_bits(given.tobytes())
            if given.ndim == 1 and given.dtype.kind in "biuf":
                return self.encode_all(given[None])[0] if len(given) <= MAX_LENGTH else None
        elif type(given) is list and 0 < len(given) == (self.length or min(len(given), MAX_LENGTH)):
            return self._listed(given)
        return None

    def _listed(self, genes: list[Any]) -> bytes | None:
        """Several times as fast as by way of an array."""
        try:
            if self.gene == rows.INTEGER:
                return struct.pack(f"{len(genes)}q", *genes)
            if self.gene == rows.BIT:
                return _if_bits(bytes(bytearray(genes)))  # Only bytearray is quick on lists.
        except (TypeError, ValueError, struct.error):
            return None
        exact = {*map(type, genes)} <= {float, np.float64}
        return struct.pack(f"{len(genes)}d", *genes) if exact else None

    def encode_all(self, genomes: Array | list[Array]) -> list[bytes]:
        """Copies, since the caller may go on to change its arrays in place."""
        if isinstance(genomes, list):
            return [self._convert(genome).tobytes() for genome in genomes]
        if self.length not in (None, genomes.shape[1]):
            raise RecordError(
                f"The genome has length {genomes.shape[1]}, but this population's have length "
                f'{self.length}. If lengths may vary, record with genome="sequence".'
            )
        return [genome.tobytes() for genome in self._convert(genomes)]

    def _convert(self, genes: Array) -> Array:
        dtype = self.dtype
        if genes.dtype == dtype or genes.dtype.char in _EXACT[self.gene]:
            return genes.astype(dtype, copy=False)
        with np.errstate(invalid="ignore", over="ignore"):
            converted = genes.astype(dtype)
            exact = (converted == genes) & (converted.astype(genes.dtype) == genes)
        if not exact.all():
            raise RecordError(f"The gene {genes[~exact][0]} {_MISFITS[self.gene]}")
        return converted


def _if_bits(octets: bytes) -> bytes | None:
    return None if octets.translate(None, b"\0\1") else octets


_EXACT = {rows.BIT: "", rows.INTEGER: "?bBhHiI", rows.REAL: "?bBhHiIef"}  # dtypes that always fit
_DTYPES = {rows.BIT: np.dtype(bool), rows.INTEGER: np.dtype("i8"), rows.REAL: np.dtype("f8")}
_MISFITS = {
    rows.BIT: "is not a bit, 0 or 1.",
    rows.INTEGER: 'is not a 64-bit integer. For real genes, record with genome="reals", or for a '
    "sequence make the first genome a float array.",
    rows.REAL: "cannot be held exactly by a double.",
}
