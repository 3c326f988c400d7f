"""What is proved about the (1+1) EA, to draw over measured runtimes.

Times count steps, as Witt's do: a run's `hit_at` less 1. `p` is the chance that each bit flips.
"""

from evostore.theory.bounds import (
    leading_term,
    least_drift,
    lower_bound,
    potential,
    standard_bound,
    upper_bound,
)
from evostore.theory.exact import leadingones_time, linear_time, onemax_time
from evostore.theory.rates import optimal_rates

__all__ = [
    "leading_term",
    "leadingones_time",
    "least_drift",
    "linear_time",
    "lower_bound",
    "onemax_time",
    "optimal_rates",
    "potential",
    "standard_bound",
    "upper_bound",
]
