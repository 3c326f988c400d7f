"""Exact times of the (1+1) EA from a uniform start, from its Markov chains."""

from collections.abc import Sequence

import numpy as np

from evostore.errors import QueryError
from evostore.jit import Array
from evostore.theory.bounds import check_rate

MOST_LEVELS = 5000
MOST_BITS = 12


def onemax_time(n: int, p: float) -> float:
    """The mean on OneMax. For p up to 1/2, no linear function is faster (Theorem 6)."""
    from scipy import stats

    check_rate(n, p)
    if n > MOST_LEVELS:
        raise QueryError(f"The exact time is on offer up to n = {MOST_LEVELS}, not {n}.")
    times = np.zeros(n + 1)  # by the number of wrong bits
    for wrong in range(1, n + 1):
        mended = stats.binom.pmf(np.arange(wrong + 1), wrong, p)
        spoilt = stats.binom.pmf(np.arange(wrong), n - wrong, p)
        falls = np.convolve(mended[::-1], spoilt)[:wrong]  # the chance of each lower level
        if not falls.any():
            return np.inf
        times[wrong] = (1 + falls @ times[:wrong]) / falls.sum()
    return float(stats.binom.pmf(np.arange(n + 1), n, 0.5) @ times)


def leadingones_time(n: int, p: float) -> float:
    """The mean on LeadingOnes: each level is visited with chance 1/2."""
    check_rate(n, p)
    return float(np.sum((1 - p) ** -np.arange(n, dtype=float)) / (2 * p))


def linear_time(weights: Sequence[float], p: float, steps: int) -> tuple[float, Array]:
    """The mean on a small linear function, and for t below `steps` the chance to need more."""
    check_rate(n := len(weights), p)
    if n > MOST_BITS:
        raise QueryError(f"The full chain is on offer up to {MOST_BITS} weights, not {n}.")
    strings = np.arange(2**n)
    fitness = (strings[:, None] >> np.arange(n) & 1) @ np.array(weights)
    flips = np.bitwise_count(strings[:, None] ^ strings)
    moves = p**flips * (1 - p) ** (n - flips) * (fitness >= fitness[:, None])
    moves += np.diag(1 - moves.sum(axis=1))
    going = fitness < fitness.max()
    moves, shares = moves[going][:, going], np.full(going.sum(), 0.5**n)
    mean = np.linalg.solve(np.eye(len(moves)) - moves.T, shares).sum()
    tail = np.empty(steps)
    for t in range(steps):
        tail[t], shares = shares.sum(), shares @ moves
    return float(mean), tail
