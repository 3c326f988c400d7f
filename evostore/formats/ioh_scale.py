"""Makes the rows of an ioh log agree with the best that its index names.

A row's `raw_y` lacks the penalty of the constraints, and may run against the stated direction.
"""

from typing import Any, NamedTuple

import numpy as np

from evostore.formats.logs import Array
from evostore.suites import identify_problem

ROUNDING = 2e-10  # Rows have ten decimals, and ioh skips improvements that are smaller.
BBOB_BOUND = 5
# By function id: the factor of the squared distance from the bounds. That of f16 is divided by n.
BBOB_PENALTY_FACTORS = {4: 100.0, 16: 10.0, 17: 10.0, 18: 10.0, 23: 1.0, 24: 1e4}


class Records(NamedTuple):
    raw_y: Array
    starts: Array  # the first row of each run, and the end of the last
    best_rows: Array  # each run's row that the index names as its best, or -1


def is_reversed(facts: dict[str, Any], records: Records) -> bool:
    """Whether each run's best is its worst row, as after `invert()`."""
    raw_y, starts, best_rows = records
    if _is_penalized(facts) or (best_rows < 0).any():
        return False
    scores = raw_y if facts["maximize"] else -raw_y
    lowest, highest = (f.reduceat(scores, starts[:-1]) for f in (np.fmin, np.fmax))
    bests = scores[best_rows]
    return bool((bests <= lowest + ROUNDING).all() and (bests < highest - ROUNDING).any())


def compute_penalties(facts: dict[str, Any], positions: Array) -> Array | float:
    """What BBOB adds at each of `positions` for leaving the bounds."""
    function = facts["function_id"]
    if not (_is_penalized(facts) and positions.size):
        return 0.0
    factor = BBOB_PENALTY_FACTORS[function] / (positions.shape[1] if function == 16 else 1)
    return np.asarray(factor * (np.maximum(abs(positions) - BBOB_BOUND, 0) ** 2).sum(axis=1))


def apply_penalties(records: Records, penalties: Array, sign: int) -> Array:
    """The fitness. A row that still beats its run's best has an unknown penalty, so is NaN."""
    raw_y, starts, best_rows = records
    with np.errstate(invalid="ignore"):  # A value may be infinite.
        fitness = np.where(abs(penalties) > 0, raw_y - sign * abs(penalties), raw_y)
        bests = np.repeat(np.where(best_rows < 0, np.nan, fitness[best_rows]), np.diff(starts))
        return np.where(sign * (fitness - bests) > ROUNDING + 1e-9 * abs(bests), np.nan, fitness)


def _is_penalized(facts: dict[str, Any]) -> bool:
    problem = identify_problem(facts["problem"], facts["function_id"], None, facts["maximize"])
    return problem.suite == "bbob" and facts["function_id"] in BBOB_PENALTY_FACTORS
