"""Whether a series does more than wander.

The null is an AR(1) process seen through white noise, fitted to the series. It persists, but has no
cycle and no sudden shift. Against shuffled values, persistence alone would pass for both.
"""

import numpy as np
from scipy import linalg, stats

from evostore.jit import Array


def autocorrelation(x: Array) -> Array:
    """At each lag from 0. A constant series has none, and gets zeros."""
    sums = np.correlate(x - x.mean(), x - x.mean(), "full")[len(x) - 1 :]
    return sums / (sums[0] or 1)  # type: ignore[no-any-return]


def cycle(x: Array) -> float:
    """The p-value of the periodogram's highest peak over the null's spectrum."""
    if np.ptp(x) == 0:
        return 1.0
    excess = _fit(x)[0]
    return float(1 - (1 - np.exp(-excess.max())) ** len(excess))


def shift(x: Array) -> float:
    """The p-value of the clearest step in level, by generalised least squares and Bonferroni."""
    if np.ptp(x) == 0:
        return 1.0
    _, phi, noise = _fit(x)
    n = len(x)
    covariance = (1 - noise) * linalg.toeplitz(phi ** np.arange(n)) + noise * np.eye(n)
    steps = np.tri(n)  # Column t is 1 from t on, so column 0 is the level.
    white = np.linalg.solve(np.linalg.cholesky(covariance), np.column_stack([steps, x]))
    level, rest = white[:, 0], white[:, 1:]
    rest = rest - np.outer(level, level @ rest) / (level @ level)
    rest /= np.linalg.norm(rest, axis=0)
    explained = min(((rest[:, -1] @ rest[:, :-1]) ** 2).max(), 1 - 1e-12)
    return min(1.0, (n - 1) * float(stats.f.sf((n - 2) * explained / (1 - explained), 1, n - 2)))


def _fit(x: Array) -> tuple[Array, float, float]:
    """Whittle's fit: the periodogram over the spectrum, phi, and the noise's share of variance."""
    k = np.arange(1, (len(x) + 1) // 2)
    power = np.abs(np.fft.rfft(x)[k]) ** 2
    phi, noise = (grid.reshape(-1, 1) for grid in np.mgrid[0:0.99:34j, 0:1:21j])
    red = (1 - phi**2) / (1 + phi**2 - 2 * phi * np.cos(2 * np.pi * k / len(x)))
    spectra = (1 - noise) * red + noise
    spectra *= (power / spectra).mean(axis=1, keepdims=True)
    best = np.log(spectra).sum(axis=1).argmin()
    return power / spectra[best], phi[best, 0], noise[best, 0]
