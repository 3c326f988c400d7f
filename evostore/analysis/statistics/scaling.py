"""How the ERT grows with n."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from evostore.analysis.statistics.intervals import TAIL, log_error
from evostore.analysis.statistics.runtime import times
from evostore.jit import Array

# Each gives the logarithm of its function, which one constant then scales.
MODELS: dict[str, Callable[[Array], Array]] = {
    "n": np.log,
    "n ln n": lambda n: np.log(n * np.log(n)),
    "n^1.5": lambda n: 1.5 * np.log(n),
    "n^2": lambda n: 2 * np.log(n),
    "n^2 ln n": lambda n: np.log(n**2 * np.log(n)),
    "n^3": lambda n: 3 * np.log(n),
    "n^4": lambda n: 4 * np.log(n),
    "2^n": lambda n: n * math.log(2),
}
KEYS = {"algorithm": pl.String, "problem": pl.String, "maximize": pl.Boolean}
LEVEL = 0.05  # at which a model is rejected
# A named model must also be told apart from itself times n to plus or minus this power, since the
# true growth may lie between two of MODELS or beyond them.
EXPONENT_STEP = 0.5
POWER_LAW = "exponent", "exponent_low", "exponent_high", "coefficient"
COLUMNS = {
    **KEYS,
    "sizes": pl.Int64,
    "unsolved_sizes": pl.Int64,
    **dict.fromkeys(POWER_LAW, pl.Float64),
    "model": pl.String,
    "model_coefficient": pl.Float64,
    "model_p": pl.Float64,
    "candidate_models": pl.String,
    "reason": pl.String,
}


def scaling(attempts: pl.DataFrame) -> pl.DataFrame:
    groups = attempts.filter(pl.col("n") > 1).partition_by(*KEYS, as_dict=True)
    rows = [dict(zip(KEYS, key, strict=True)) | _fit(own) for key, own in groups.items()]
    return pl.DataFrame(rows, schema=COLUMNS).sort("problem", "algorithm")


def _fit(attempts: pl.DataFrame) -> dict[str, Any]:
    """Least squares on log ERT, each size weighted by its precision."""
    solved = attempts.filter(pl.col("successes") > 0)
    sizes = solved["n"].n_unique()
    counts = {"sizes": sizes, "unsolved_sizes": attempts["n"].n_unique() - sizes}
    if attempts["n"].is_duplicated().any():
        return counts | {"reason": "several_targets"}
    if sizes < 3:
        return counts | {"reason": "too_few_sizes"}
    n, y = solved["n"].to_numpy().astype(float), np.log(solved["ert"].to_numpy())
    errors = np.array([log_error(*own) for own in times(solved)])
    measured = bool((errors > 0).all())  # not with single runs, or ones that all take as long
    weights = errors**-2 if measured else np.ones(sizes)

    def misfit(shape: Array) -> tuple[float, float]:
        offset = np.average(y - shape, weights=weights)
        return float(weights @ (y - shape - offset) ** 2), math.exp(offset)

    x = np.log(n) - np.average(np.log(n), weights=weights)
    exponent = float(weights @ (x * y) / (weights @ x**2))
    rest, coefficient = misfit(exponent * np.log(n))
    # Where the points stray from a power law by more than their errors, the interval widens.
    spread = max(rest / (sizes - 2), measured)
    freedom = solved["runs"].to_numpy().min() - 1 if measured else sizes - 2
    margin = special.stdtrit(freedom, 1 - TAIL) * math.sqrt(spread / (weights @ x**2))
    power_law = exponent, exponent - margin, exponent + margin, coefficient
    return counts | dict(zip(POWER_LAW, power_law, strict=True)) | _select_model(attempts, errors)


def _select_model(attempts: pl.DataFrame, errors: Array) -> dict[str, Any]:
    """Name a model if it fits and its rivals are rejected. `errors` are of the solved sizes."""
    solved = attempts.filter(pl.col("successes") > 0)
    if (solved["runs"] < 2).any():
        return {"reason": "too_few_runs"}
    n, ert = solved["n"].to_numpy().astype(float), solved["ert"].to_numpy()
    weights = np.maximum(errors, 1 / ert) ** -2.0  # Runtimes have a resolution of one evaluation.
    freedoms = np.maximum(solved["successes"].to_numpy() - 1, 1)
    unsolved = attempts.filter(successes=0).select("n", "misses").rows()

    def test_model(name: str, power: float = 0) -> tuple[float, float]:
        """Return the p-value and the coefficient of the model times n^power."""
        residuals = np.log(ert) - MODELS[name](n) - power * np.log(n)
        offset = np.average(residuals, weights=weights)
        p = _test_equal_means(residuals, weights, freedoms)
        for size, lengths in unsolved:
            # By Markov's inequality, a run outlasts k times its mean with probability at most 1/k.
            log_mean = offset + MODELS[name](np.array(float(size))) + power * math.log(size)
            p = min(p, math.exp(np.minimum(log_mean - np.log(np.maximum(lengths, 1)), 0).sum()))
        return p, math.exp(offset)

    candidates = [name for name in MODELS if test_model(name)[0] >= LEVEL]
    if not candidates:
        return {"reason": "no_model_fits"}
    result = {"candidate_models": ", ".join(candidates)}
    if len(candidates) > 1:
        return result | {"reason": "several_models_fit"}
    [model] = candidates
    if any(test_model(model, power)[0] >= LEVEL for power in (-EXPONENT_STEP, EXPONENT_STEP)):
        return result | {"reason": "exponent_uncertain"}
    p, coefficient = test_model(model)
    return {"model": model, "model_coefficient": coefficient, "model_p": p, **result}


def _test_equal_means(means: Array, weights: Array, freedoms: Array) -> float:
    """Return the p-value of Welch's one-way ANOVA. `weights` are the means' inverse variances."""
    count = len(means)
    between = weights @ (means - np.average(means, weights=weights)) ** 2 / (count - 1)
    uncertainty = ((1 - weights / weights.sum()) ** 2 / freedoms).sum() / (count**2 - 1)
    statistic = between / (1 + 2 * (count - 2) * uncertainty)
    return float(special.fdtrc(count - 1, 1 / (3 * uncertainty), statistic))
