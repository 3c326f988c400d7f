"""`scaling` names a model only if it fits and its rivals are rejected."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evostore.analysis.statistics import scaling


def fit_samples(samples, misses=()):
    """`samples` and `misses` map each size to its hitting times and its unsuccessful runs."""
    rows = [
        {"n": n, "runs": len(x), "successes": len(x), "ert": np.mean(x), "hits": x, "misses": []}
        for n, x in ((n, np.ceil(x).astype(int).tolist()) for n, x in samples.items())
    ]
    rows += [
        {"n": n, "runs": len(x), "successes": 0, "ert": None, "hits": [], "misses": x}
        for n, x in dict(misses).items()
    ]
    lists = dict.fromkeys(["hits", "misses"], pl.List(pl.Int64))
    attempts = pl.DataFrame(rows, schema_overrides=lists).with_columns(
        algorithm=pl.lit("a"), problem=pl.lit("p"), maximize=True
    )
    return scaling.scaling(attempts).row(0, named=True)


def draw_samples(rng, exponent, sizes, run_count, shape=1):
    return {n: rng.gamma(shape, 100 * n**exponent / shape, run_count) for n in sizes}


@pytest.mark.parametrize(("exponent", "run_count"), [(0, 5), (0, 30), (2, 5), (2.5, 20), (5, 20)])
def test_a_wrong_model_is_named_no_more_often_than_the_level(exponent, run_count):
    rng = np.random.default_rng(0)
    rows = [fit_samples(draw_samples(rng, exponent, (10, 20, 40), run_count)) for _ in range(100)]
    wrong_count = sum(row["model"] not in (None, f"n^{exponent}") for row in rows)
    assert stats.binomtest(wrong_count, 100, 0.05, alternative="greater").pvalue > 0.01
    assert all((row["model"] is None) == (row["reason"] is not None) for row in rows)


def test_precise_runtimes_name_their_model_and_noisy_ones_keep_it_as_a_candidate():
    rng, sizes = np.random.default_rng(0), (16, 32, 64, 128)
    precise = [fit_samples(draw_samples(rng, 2, sizes, 30, shape=20)) for _ in range(40)]
    assert sum(row["model"] == "n^2" for row in precise) >= 34
    noisy = [fit_samples(draw_samples(rng, 2, sizes, 4)) for _ in range(40)]
    assert sum("n^2" in (row["candidate_models"] or "").split(", ") for row in noisy) >= 34
    assert sum(row["reason"] == "several_models_fit" for row in noisy) >= 30


def test_models_are_rejected_by_misfit_and_by_unsolved_sizes():
    linear = {n: [50 * n] * 3 for n in (10, 20, 40)}
    assert fit_samples(linear)["model_coefficient"] == pytest.approx(50)
    assert fit_samples(linear, {80: [3000] * 3})["model"] == "n"  # The budget was too small.
    assert fit_samples(linear, {80: [10**6] * 3})["reason"] == "no_model_fits"
    assert fit_samples(linear | {80: [50] * 3})["reason"] == "no_model_fits"
    row = fit_samples({n: [50 * n] for n in (10, 20, 40)})
    assert (row["exponent"], row["model"], row["reason"]) == (
        pytest.approx(1),
        None,
        "too_few_runs",
    )


def test_the_test_of_fit_is_welchs_anova():
    rng = np.random.default_rng(0)
    groups = [rng.normal(0, size, size) for size in (4, 9, 20, 6)]
    columns = np.array([(x.mean(), stats.sem(x) ** -2, len(x) - 1) for x in groups]).T
    assert scaling._test_equal_means(*columns) == pytest.approx(
        stats.f_oneway(*groups, equal_var=False).pvalue
    )
