"""The theory community's benchmark functions on bit strings."""

from typing import Annotated

from annotated_types import Ge, Gt

from evostore.errors import SpecError
from evostore.events.bits import lowest_one, ones
from evostore.jit import Array
from evostore.problems.problem import problem


@problem()
def onemax(x: Array, n: int) -> float:
    """The number of ones."""
    return ones(x)


@problem()
def leadingones(x: Array, n: int) -> float:
    """The number of ones before the first zero."""
    for i in range(len(x)):
        if ~x[i]:
            return 64 * i + lowest_one(~x[i])
    return n


@problem()
def sharp_peak(x: Array, n: int, sigma: Annotated[float, Gt(1)] = 4.0) -> float:
    """sigma at the string of all ones, and 1 everywhere else."""
    return sigma if ones(x) == n else 1.0


def _gap_fits(n: int, gap: int) -> None:
    if gap > n:
        raise SpecError(f"jump gap = {gap} cannot exceed n = {n}.")


@problem(check=_gap_fits)
def jump(x: Array, n: int, gap: Annotated[int, Ge(1)] = 3) -> float:
    """gap + ones, except for a valley of gap - 1 levels just below the optimum."""
    count = ones(x)
    return n - count if n - gap < count < n else gap + count
