"""How a species breeds: pairs cross at two points, then each child is mutated and assessed."""

from typing import NamedTuple

from evostore.engines.collaboration import (
    Method,
    Teams,
    assess,
    own_bits,
)
from evostore.engines.control import before_child
from evostore.engines.operators import cross, draw, log_mutant, mutate
from evostore.engines.populations import (
    BEST,
    Population,
    extreme,
)
from evostore.engines.run import Run, finished
from evostore.events import rows
from evostore.jit import Array, helper


class Names(NamedTuple):
    """Text ids."""

    bit_flip: int
    two_point: int
    elite_copy: int
    scaling_reference: int


@helper
def breed(
    run: Run,
    method: Method,
    teams: Teams,
    names: Names,
    old: Population,
    parents: Array,
    bred: int,
    children: Population,
    scratch: Array,
) -> int:
    """Makes and assesses `bred` children, then any elite. Returns how many the run lasted for."""
    x, mate, crossed, child = scratch[0], scratch[1], scratch[2], scratch[3]
    start = end = born = 0
    while born < len(children.ids) and not finished(run):
        parent = parents[born] if born < bred else extreme(run, old, BEST)
        x_id, rate = old.ids[parent], old.rates[parent]
        own_bits(run, old, parent, x)
        if born == bred:
            run.log.head.rate_seq = rows.NONE  # No rate applies, and no child follows.
            individual = log_mutant(run, names.elite_copy, x_id, x, x)
        else:
            if born % 2 == 0:
                start, end = _cuts(run)
            if end:
                own_bits(run, old, parents[born ^ 1], mate)
                mate_id = old.ids[parents[born ^ 1]]
                x_id = cross(run, names.two_point, x_id, x, mate_id, mate, start, end, crossed)
            rate = before_child(run, born)
            individual = mutate(run, names.bit_flip, x_id, crossed if end else x, child)
        assess(run, method, teams, individual, x if born == bred else child, children, born)
        children.rates[born] = rate
        born += 1
    return born


@helper
def _cuts(run: Run) -> tuple[int, int]:
    """Two distinct places between bits, in order, or zeros for a pair that is not crossed."""
    if run.n < 3 or run.rng.random() >= run.params.crossover_rate:
        return 0, 0
    one, other = 1 + draw(run, run.n - 1), 1 + draw(run, run.n - 2)
    return (one, other + 1) if other >= one else (other, one)
