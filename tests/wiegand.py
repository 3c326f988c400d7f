"""The three functions of two variables, straight from their formulas."""

from math import cos, pi

BOUNDS = {"rosenbrock": 2.048, "rastrigin": 5.12, "offaxis": 65.536}


def value(name, bits):
    text, half, bound = "".join(str(int(bit)) for bit in bits), len(bits) // 2, BOUNDS[name]
    x, y = (-bound + int(part, 2) * 2 * bound / 2**half for part in (text[:half], text[half:]))
    return {
        "rosenbrock": 100 * (x**2 - y) ** 2 + (1 - x) ** 2,
        "rastrigin": 6 + x**2 - 3 * cos(2 * pi * x) + y**2 - 3 * cos(2 * pi * y),
        "offaxis": x**2 + (x + y) ** 2,
    }[name]
