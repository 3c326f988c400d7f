"""Adds intervals and medians to the runtime statistics that SQL gives; Kaplan-Meier curves."""

import warnings
from collections import Counter

import numpy as np
import polars as pl
from scipy import special

from evostore.analysis.statistics.censoring import find_horizons
from evostore.analysis.statistics.intervals import TAIL, estimate_ert_interval, success_interval
from evostore.jit import Array

KEYS = ["algorithm", "problem", "n", "maximize", "target"]


def ert(attempts: pl.DataFrame) -> pl.DataFrame:
    """Adds the intervals of the ERT and of the success rate, and the median hitting time."""
    found = np.full((len(attempts), 3), np.nan)
    budgets = attempts["budget"].to_list()
    censored = _split_lists(attempts["censored_misses"])
    for row, (hits, misses) in enumerate(times(attempts)):
        median = _median(hits, len(hits) + len(misses), censored[row])
        found[row] = *estimate_ert_interval(hits, misses, budgets[row]), median
    rates = success_interval(attempts["successes"].to_numpy(), attempts["runs"].to_numpy())
    names = "ert_low", "ert_high", "median", "success_low", "success_high"
    added = [
        pl.Series(k, x, nan_to_null=True) for k, x in zip(names, (*found.T, *rates), strict=True)
    ]
    order = "runs", "successes", "ert", *names[:3], "success_rate", *names[3:], "reason"
    return attempts.with_columns(added).select(*KEYS, *order)


def times(attempts: pl.DataFrame) -> list[tuple[Array, Array]]:
    """Each row's hitting times, and the lengths of its runs that missed."""
    return list(zip(_split_lists(attempts["hits"]), _split_lists(attempts["misses"]), strict=True))


def _split_lists(lists: pl.Series) -> list[Array]:
    """Each list as a sorted array."""
    values = lists.list.sort().explode().drop_nulls().to_numpy().astype(float)
    return np.split(values, lists.list.len().cum_sum().to_numpy())[:-1]


def _median(hits: Array, run_count: int, censored: Array) -> float:
    """When half the runs had hit. It is unknown if one was cut off without a hit before that."""
    if 2 * len(hits) <= run_count or (len(censored) and censored[0] < hits[run_count // 2]):
        return np.nan
    return float(hits[run_count // 2] + hits[(run_count - 1) // 2]) / 2


def _find_risk_ends(hits: Array, misses: Array, censored: Array) -> Array:
    """Until when each miss is at risk. One that stopped by its own rule is known not to hit."""
    stopped = list((Counter(misses.tolist()) - Counter(censored.tolist())).elements())
    lengths = [*censored.tolist(), *stopped]
    is_censored = [i < len(censored) for i in range(len(lengths))]
    horizons = find_horizons(lengths, [None] * len(lengths), is_censored)
    return np.asarray(np.minimum(horizons, np.concatenate([hits, misses]).max()))


def fixed_budget(bests: pl.DataFrame) -> pl.DataFrame:
    """Adds Student's interval of the mean."""
    runs = bests["runs"].to_numpy()
    margin = pl.col("sd") * pl.Series(special.stdtrit(runs - 1, 1 - TAIL) / np.sqrt(runs))
    mean, after = pl.col("mean_best"), bests.columns.index("mean_best") + 1
    interval = (mean - margin).alias("mean_low"), (mean + margin).alias("mean_high")
    return bests.select(*bests.columns[:after], *interval, *bests.columns[after:])


def kaplan_meier(attempts: pl.DataFrame) -> pl.DataFrame:
    """A row for each time at which a run hit or ended, with Greenwood's log-log interval."""
    from scipy import stats

    attempts = attempts.filter(pl.col("reason").fill_null("no_success") == "no_success")
    schema = {"row": pl.Int64, "evaluations": pl.Int64, "at_risk": pl.Int64, "hits": pl.Int64}
    parts = [pl.DataFrame(schema=schema | dict.fromkeys(("solved", "low", "high"), pl.Float64))]
    censored = _split_lists(attempts["censored_misses"])
    for row, (hits, lengths) in enumerate(times(attempts)):
        misses = _find_risk_ends(hits, lengths, censored[row])
        curve = stats.ecdf(stats.CensoredData(hits, right=misses)).cdf
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # at 0 and at 1
            band = curve.confidence_interval(1 - 2 * TAIL, method="log-log")
        at, ends = curve.quantiles, np.sort(np.concatenate([hits, misses]))
        columns = {
            "row": row,
            "evaluations": at,
            "at_risk": len(ends) - np.searchsorted(ends, at),
            "hits": np.searchsorted(hits, at, "right") - np.searchsorted(hits, at),
            "solved": curve.probabilities,
            "low": band.low.probabilities,
            "high": band.high.probabilities,
        }
        parts.append(pl.DataFrame(columns).cast(parts[0].schema))
    curves = pl.concat(parts).fill_nan(None)
    return attempts.select(KEYS)[curves["row"]].hstack(curves.drop("row"))
