"""Decides whether a fitness differs from a declared optimum by floating-point rounding alone."""

import sys

import numpy as np

DOUBLE_TOLERANCE = 1e-12
SINGLE_TOLERANCE = 1e-6
SEQUENCE_LENGTH = 100  # replaces n where genome lengths vary


def get_max_rounding_error(optimum: float, n: int | None) -> float:
    """An upper bound on the difference that `is_rounded_optimum` accepts."""
    return max(_get_double_error(optimum, n), SINGLE_TOLERANCE * abs(optimum))


def is_rounded_optimum(fitness: float, optimum: float, n: int | None) -> bool:
    difference = abs(fitness - optimum)
    if not difference <= get_max_rounding_error(optimum, n):
        return False
    if fitness.is_integer() and optimum.is_integer() and abs(optimum) < 2**53:
        return fitness == optimum  # Integer arithmetic is exact in this range.
    # A short binary fraction, such as 0.5, fits a float32 without being the result of one.
    with np.errstate(over="ignore"):
        is_single = float(np.float32(fitness)) == fitness and not (256 * fitness).is_integer()
    return is_single or difference <= _get_double_error(optimum, n)


def _get_double_error(optimum: float, n: int | None) -> float:
    """The error of a sum of n terms. If they cancel to 0, each is taken to have magnitude 1."""
    term_count = n or SEQUENCE_LENGTH
    relative_error = max(DOUBLE_TOLERANCE, term_count * sys.float_info.epsilon)
    return relative_error * (abs(optimum) or term_count)
