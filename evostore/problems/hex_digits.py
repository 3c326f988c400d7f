"""Problems on hex digits of any length, from Villedieu's post on auto optimisation."""

import zlib

import numpy as np

from evostore.jit import Array, helper, kernel, routine
from evostore.problems.problem import problem

HEADER, PIXEL = 2, 6  # digits
OFFSET = 200
FILTERS = 5
# A pass is its first column and row, then its steps across and down.
PLAIN = np.array([(0, 0, 1, 1)])
ADAM7 = np.array(
    [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
)


@problem(genome="sequence", optimum=None)
def count_f(x: Array, n: int) -> float:
    """The number of digits that are f."""
    count = 0
    for i in range(len(x)):
        count += x[i] == 15
    return count


@problem(
    genome="sequence", optimum=None, python=True, logs=lambda: {"zlib": zlib.ZLIB_RUNTIME_VERSION}
)
def png(x: Array, n: int) -> float:
    """200 + the bytes that interlacing saves in the PNG image which the digits spell."""
    plain, interlaced = streams(x)  # All else in the two files has the same size.
    return max(
        0, OFFSET + len(zlib.compress(plain.data, 9)) - len(zlib.compress(interlaced.data, 9))
    )


@kernel
def streams(x: Array) -> tuple[Array, Array]:
    """What a PNG encoder compresses, without interlacing and with it."""
    pixels = image(x)
    return _stream(pixels, PLAIN), _stream(pixels, ADAM7)


@routine
def image(x: Array) -> Array:
    """Rows of RGB pixels. The header is the width less 1, and only full rows count."""
    count = max(1, (len(x) - HEADER) // PIXEL)
    width = min(count, 1 + _byte(x, 0))
    values = np.empty(count // width * width * 3, np.uint8)
    for i in range(len(values)):
        values[i] = _byte(x, HEADER + 2 * i)
    return values.reshape(count // width, width, 3)


@helper
def _byte(x: Array, at: int) -> int:
    return int(16 * (x[at] if at < len(x) else 0) + (x[at + 1] if at + 1 < len(x) else 0))


@routine
def _stream(pixels: Array, passes: Array) -> Array:
    height, width, _ = pixels.shape
    stream, size = np.empty(4 * height * width, np.uint8), 0
    for p in range(len(passes)):
        x0, y0, dx, dy = passes[p, 0], passes[p, 1], passes[p, 2], passes[p, 3]
        if x0 < width and y0 < height:
            # Zeros above and to the left stand in for the neighbours that a byte lacks.
            down, across = (height - y0 + dy - 1) // dy, (width - x0 + dx - 1) // dx
            lines = np.zeros((1 + down, 3 + 3 * across), np.int64)
            for y in range(down):
                for x in range(across):
                    for colour in range(3):
                        lines[1 + y, 3 + 3 * x + colour] = pixels[y0 + y * dy, x0 + x * dx, colour]
                size = _filter(lines, 1 + y, stream, size)
    return stream[:size]


@helper
def _filter(lines: Array, y: int, stream: Array, size: int) -> int:
    """Appends line y under the filter whose bytes, read as signed, are smallest in sum."""
    best, least = 0, -1
    for kind in range(FILTERS):
        cost = 0
        for i in range(3, lines.shape[1]):
            value = _filtered(kind, lines, y, i)
            cost += min(value, 256 - value)
        if least < 0 or cost < least:
            best, least = kind, cost
    stream[size] = best
    for i in range(3, lines.shape[1]):
        stream[size + i - 2] = _filtered(best, lines, y, i)
    return int(size + lines.shape[1] - 2)


@helper
def _filtered(kind: int, lines: Array, y: int, i: int) -> int:
    a, b, c = lines[y, i - 3], lines[y - 1, i], lines[y - 1, i - 3]
    to_a, to_b, to_c = abs(b - c), abs(a - c), abs(a + b - 2 * c)
    paeth = a if to_a <= min(to_b, to_c) else b if to_b <= to_c else c
    guess = 0 if kind == 0 else a if kind == 1 else b if kind == 2 else (a + b) >> 1
    return int(lines[y, i] - (paeth if kind == 4 else guess) & 255)
