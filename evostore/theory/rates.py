"""The mutation rates with which the (1+1) EA is fastest, for each fitness below the optimum."""

import math
from functools import lru_cache

import numpy as np

from evostore.errors import QueryError, unknown
from evostore.jit import Array, kernel, routine
from evostore.theory.exact import MOST_LEVELS

PROBLEMS = "leadingones", "onemax"
SCAN = 51  # rates tried at each level, since the time may have several dips
GOLDEN = (math.sqrt(5) - 1) / 2


def optimal_rates(problem: str, n: int) -> Array:
    """Item f is the rate at fitness f that makes the expected time to the optimum least."""
    if problem not in PROBLEMS:
        raise QueryError(unknown("problem with known rates", problem, PROBLEMS))
    most = MOST_LEVELS if problem == "onemax" else 10**8
    if not isinstance(n, int | np.integer) or not 1 <= n <= most:
        raise QueryError(f"The rates for {problem} are on offer for n = 1 to {most}, not {n}.")
    return _onemax(int(n)).copy() if problem == "onemax" else 1 / np.arange(1, n + 1)


@lru_cache(maxsize=64)
def _onemax(n: int) -> Array:
    return _solve(n, np.array([math.lgamma(k + 1) for k in range(n + 1)]))


@kernel
def _solve(n: int, log_factorials: Array) -> Array:
    """From the optimum down: each level's best rate, given the least times from those above."""
    times, rates = np.zeros(n + 1), np.ones(n)
    logits = np.linspace(-math.log(4 * n), math.log(n) + 10, SCAN)
    for f in range(n - 1, -1, -1):
        scanned = np.array([_time(f, x, times, log_factorials) for x in logits])
        best, step = np.argmin(scanned), logits[1] - logits[0]
        low, high = logits[best] - step, logits[best] + step
        for _ in range(30):
            left, right = high - GOLDEN * (high - low), low + GOLDEN * (high - low)
            if _time(f, left, times, log_factorials) < _time(f, right, times, log_factorials):
                high = right
            else:
                low = left
        times[f], rates[f] = _time(f, low, times, log_factorials), 1 / (1 + math.exp(-low))
        if n - f > f and 1 + times[n - f] <= times[f]:  # Flipping every bit is better still.
            times[f], rates[f] = 1 + times[n - f], 1.0
    return rates


@routine
def _time(f: int, logit: float, times: Array, log_factorials: Array) -> float:
    """The expected time from fitness f, at the rate with these log odds until it is left."""
    n, p = len(times) - 1, 1 / (1 + math.exp(-logit))
    fewest_mended, mended = _binomial(n - f, p, log_factorials)
    fewest_spoilt, spoilt = _binomial(f, p, log_factorials)
    leaves = later = 0.0
    for i in range(len(mended)):
        most = fewest_mended + i - fewest_spoilt  # the gain if the fewest are spoilt
        for j in range(min(len(spoilt), most)):
            leaves += mended[i] * spoilt[j]
            later += mended[i] * spoilt[j] * times[f + most - j]
    return (1 + later) / leaves


@routine
def _binomial(n: int, p: float, log_factorials: Array) -> tuple[int, Array]:
    """The least count that has a chance worth adding, and the chances from there on."""
    reach = 7 * math.sqrt(n * p * (1 - p)) + 8
    first, last = max(0, int(n * p - reach)), min(n, int(n * p + reach))
    chances, yes, no = np.empty(last - first + 1), math.log(p), math.log1p(-p)
    for k in range(first, last + 1):
        ways = log_factorials[n] - log_factorials[k] - log_factorials[n - k]
        chances[k - first] = math.exp(ways + k * yes + (n - k) * no)
    return first, chances
