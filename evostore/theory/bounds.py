"""Witt's bounds for linear functions. The theorems are numbered as in his paper."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from evostore.errors import QueryError
from evostore.jit import Array


def upper_bound(n: int, p: float, t: float = 1.0) -> float:
    """Theorem 4: the time exceeds this with chance e^-t at most. t = 1 also bounds its mean."""
    u, span = _waiting(n, p), _span(n, p, t)
    # The least of u a/(a-1) (n a u + span/p) over a > 1.
    root = math.sqrt(n * u) + math.sqrt(n * u + span / p)
    return u * root * root


def standard_bound(n: int, t: float = 1.0) -> float:
    """Theorem 5: as `upper_bound`, but tighter, for p = 1/n."""
    if n < 4:
        raise QueryError(f"Theorem 5 needs n of 4 or more, not {n}.")
    return math.e * n * (math.log(n) + 1 + t)


def lower_bound(n: int, p: float) -> float:
    """Theorem 9, for any mutation-based EA, without its factor 1 - o(1): not a bound at one n."""
    check_rate(n, p)
    levels = min(math.log(n), -3 * math.log(p) - 2 * math.log(n))
    return _waiting(n, p) / (1 - p) / p * levels if levels > 0 else 0.0


def leading_term(n: int, p: float) -> float:
    """Theorem 3: (e^c/c) n ln n, for p = c/n."""
    check_rate(n, p)
    return _exp(p * n) / p * math.log(n)


def potential(weights: Sequence[float], p: float | None = None) -> Callable[[Array], Array]:
    """The potential of Theorem 5, or with `p` that of Theorem 4, for `Runs.drift`."""
    n, order = len(weights), sorted(range(len(weights)), key=lambda i: abs(weights[i]))
    if n < 2 or not all(weights):
        raise QueryError("A potential needs two weights or more, and none may be 0.")
    sizes, g = [abs(weights[i]) for i in order], np.ones(n)
    growth = 1 + (1 / (n - 1) if p is None else _best_a(n, p) * p * _waiting(n, p))
    for i in range(1, n):
        if p is None:
            g[i] = g[i - 1] if sizes[i] == sizes[i - 1] else growth**i
        else:
            g[i] = min(growth**i, g[i - 1] * (sizes[i] / sizes[i - 1]))
    by_locus, optimal = g[np.argsort(order)], np.array([weight > 0 for weight in weights])
    return lambda genomes: (genomes != optimal) @ by_locus


def least_drift(n: int, p: float | None = None) -> float:
    """The share of that potential which a step removes on average, at least."""
    return 1 / (math.e * n) if p is None else (1 - 1 / _best_a(n, p)) * p / _waiting(n, p)


def check_rate(n: int, p: float) -> None:
    if not (n >= 1 and 0 < p < 1):
        raise QueryError(f"n must be 1 or more, and p between 0 and 1, not n = {n} and p = {p}.")


def _waiting(n: int, p: float) -> float:
    """Witt's (1-p)^(1-n): the tries until n - 1 given bits all stay as they are."""
    check_rate(n, p)
    return _exp((1 - n) * math.log1p(-p))


def _span(n: int, p: float, t: float) -> float:
    """Witt's, but never below 0, which can only raise the bound."""
    return max(t - math.log(p) + (n - 1) * math.log1p(-p), 0.0)


def _best_a(n: int, p: float) -> float:
    return 1 + math.sqrt(1 + _span(n, p, 1) / (n * p * _waiting(n, p)))


def _exp(power: float) -> float:
    return math.exp(power) if power < 709 else math.inf
