"""The functions of two variables in Wiegand, Liles and De Jong's study of collaboration.

x is the first half of the bits and y the second, each in plain binary with its highest bit first.
"""

import math
from typing import Any

import numpy as np

from evostore.errors import SpecError
from evostore.jit import Array, helper
from evostore.problems.problem import problem

LONGEST = 100  # Neighbours on a much finer grid would be the same double.
ONE_IS_ON_GRID = 9  # bits: 1 lies 381/512 of the way from -2.048 to 2.048


@helper
def _scaled(code: Any, bits: int, thousandths: int) -> Any:
    """The bound is a whole number, so that one division does all the rounding and 1 is exact."""
    return (code / (1 << bits - 1) - 1) * thousandths / 1000


@helper
def _point(genome: Array, n: int, thousandths: int) -> tuple[float, float]:
    x = y = 0
    bits = n // 2
    for i in range(bits):
        x = 2 * x + (genome[0] >> i & 1)
        y = 2 * y + (genome[bits + i >> 6] >> (bits + i & 63) & 1)
    return _scaled(x, bits, thousandths), _scaled(y, bits, thousandths)


def _halves(n: int) -> None:
    if n % 2 or n > LONGEST:
        raise SpecError(
            f"Two variables share the bits, so n must be even and at most {LONGEST}, not {n}."
        )


def _bits(code: int, n: int) -> Array:
    return np.array([digit == "1" for digit in f"{code:0{n}b}"])


def _origin(n: int, data: Array) -> Array:
    return np.tile(_bits(1 << n // 2 - 1, n // 2), 2)


@helper
def _valley(x: Any, y: Any) -> Any:
    return 100 * (x * x - y) ** 2 + (1 - x) ** 2


def _valley_floor(n: int, data: Array) -> Array:
    bits = n // 2
    if bits >= ONE_IS_ON_GRID:
        return np.tile(_bits(381 << bits - ONE_IS_ON_GRID, bits), 2)
    grid = _scaled(np.arange(1 << bits), bits, 2048)
    return _bits(int(_valley(grid[:, None], grid).argmin()), n)


@problem(maximize=False, optimum=_valley_floor, n=32, check=_halves)
def rosenbrock(genome: Array, n: int) -> float:
    """100 (x^2 - y)^2 + (1 - x)^2 within ±2.048, minimised."""
    x, y = _point(genome, n, 2048)
    return _valley(x, y)  # type: ignore[no-any-return]


@helper
def _ripple(x: float) -> float:
    """3 + x^2 - 3 cos(2 pi x), in a form that rounds to 0 only at 0."""
    return x * x + 6 * math.sin(math.pi * x) ** 2


@problem(maximize=False, optimum=_origin, n=32, check=_halves)
def rastrigin(genome: Array, n: int) -> float:
    """6 + x^2 - 3 cos(2 pi x) + y^2 - 3 cos(2 pi y) within ±5.12, minimised."""
    x, y = _point(genome, n, 5120)
    return _ripple(x) + _ripple(y)


@problem(maximize=False, optimum=_origin, n=32, check=_halves)
def offaxis(genome: Array, n: int) -> float:
    """x^2 + (x + y)^2 within ±65.536, minimised."""
    x, y = _point(genome, n, 65536)
    return x * x + (x + y) ** 2
