"""How many bits a mutation rate, or a mix of rates, would flip."""

import numpy as np
from scipy import special

from evostore.analysis.whatif.chain import Flips
from evostore.jit import Array


def flips_of(rates: Array, shares: Array | None, n: int, width: int, levels: int) -> Flips:
    """`rates` are those of the levels, or with `shares`, those from which each child draws."""
    if shares is None:
        distinct, row = np.unique(rates, return_inverse=True)
        return Flips(binomial(distinct, n, width), row, distinct * n)
    parts = np.array_split(np.arange(len(rates)), 1 + len(rates) * width // 10**6)
    chances = sum(shares[part] @ binomial(rates[part], n, width) for part in parts)
    mean = np.average(rates * n, weights=shares, keepdims=True)
    return Flips(np.atleast_2d(chances / shares.sum()), np.zeros(levels, np.int64), mean)


def binomial(rates: Array, n: int, width: int) -> Array:
    """For each rate, the chances of 0, 1, ... flips, and last of any more."""
    k, p = np.arange(width - 1), rates[:, None]
    ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
    chances = np.exp(ways + special.xlogy(k, p) + special.xlog1py(n - k, -p))
    return np.hstack([chances, special.bdtrc(width - 2, n, p)])
