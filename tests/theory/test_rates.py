import numpy as np
import pytest

from evostore import QueryError, theory

FITNESS = {
    "onemax": lambda x: x.sum(axis=1),
    "leadingones": lambda x: x.cumprod(axis=1).sum(axis=1),
}


def mean_time(problem, rates):
    """From the chain over all strings, with a uniform start."""
    n = len(rates)
    strings = np.arange(2**n)
    fitness = FITNESS[problem](strings[:, None] >> np.arange(n) & 1)
    p, flips = rates[fitness[:-1], None], np.bitwise_count(strings[:-1, None] ^ strings).astype(int)
    moves = p**flips * (1 - p) ** (n - flips) * (fitness >= fitness[:-1, None])
    return np.linalg.solve(np.diag(moves.sum(axis=1)) - moves[:, :-1], np.ones(len(p))).sum() / 2**n


@pytest.mark.parametrize("problem", FITNESS)
@pytest.mark.parametrize("n", [1, 2, 5, 6])
def test_no_other_rate_at_any_level_is_faster(problem, n):
    rates = theory.optimal_rates(problem, n)
    least = mean_time(problem, rates)
    for f in range(n):
        for other in [*np.linspace(0.01, 0.999, 60), rates[f] * 0.999, min(1, rates[f] * 1.001)]:
            assert mean_time(problem, np.where(np.arange(n) == f, other, rates)) > least - 1e-9


def test_the_rates_for_a_long_string_solve_the_chain_over_levels():
    from scipy.stats import binom

    n, rates = 150, theory.optimal_rates("onemax", 150)
    times = np.zeros(n + 1)
    for f in range(n - 1, -1, -1):
        p = np.array([rates[f], rates[f] * 0.99, *np.geomspace(0.002, 0.998, 30)])[:, None]
        mended, spoilt = binom.pmf(range(n - f + 1), n - f, p), binom.pmf(range(f + 1), f, p)
        moves = np.array(
            [np.convolve(a, b[::-1])[f + 1 :] for a, b in zip(mended, spoilt, strict=True)]
        )
        with np.errstate(all="ignore"):
            options = (1 + moves @ times[f + 1 :]) / moves.sum(axis=1)
        times[f] = options[0]
        assert options[0] <= options.min() + 1e-8


@pytest.mark.parametrize(("problem", "n"), [("jump", 5), ("onemax", 10**6), ("leadingones", 0)])
def test_unknown_rates_are_refused(problem, n):
    with pytest.raises(QueryError):
        theory.optimal_rates(problem, n)
