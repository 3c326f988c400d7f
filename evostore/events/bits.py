"""Bit strings packed into int64 words: locus i is bit i % 64 of word i // 64, and the rest is 0."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from evostore.jit import Array, helper


@helper
def word_count(n: int) -> int:
    return (n + 63) // 64


def pack(bits: Array) -> bytes:
    return np.packbits(bits, None, "little").tobytes().ljust(8 * word_count(len(bits)), b"\0")


def unpack(words: Array, n: int) -> Array:
    # int64, because Python's sum() over uint8 wraps at 256.
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n, bitorder="little").astype(np.int64)


def popcount(word: int) -> int:
    return (int(word) & (2**64 - 1)).bit_count()


@intrinsic  # type: ignore[untyped-decorator]
def _ctpop(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


overload(popcount, jit_options={"forceinline": True})(lambda word: lambda word: _ctpop(word))


@helper
def lowest_one(word: int) -> int:
    """The position of the lowest set bit, or 64."""
    return popcount(~int(word) & (int(word) - 1))


@helper
def ones(x: Array) -> int:
    total = 0
    for i in range(len(x)):
        total += popcount(x[i])
    return total


@helper
def flip(x: Array, locus: int) -> None:
    x[locus >> 6] ^= np.int64(1) << (locus & 63)


@helper
def copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]
