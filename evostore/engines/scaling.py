"""Proportional selection with linear scaling: a weight is the lead over the worst of late."""

import numpy as np

from evostore.engines.collaboration import SHRINK
from evostore.engines.control import score
from evostore.engines.operators import spin
from evostore.engines.populations import BEST, Population, extreme
from evostore.engines.run import Run
from evostore.events import rows
from evostore.events.buffer import log_note, log_selection
from evostore.jit import Array, helper, routine


@routine
def select(run: Run, members: Population, window: Array, metric: int, count: int) -> Array:
    """The places of `count` parents. `window` keeps the worst score of each recent generation."""
    reference = _reference(run, members, window)
    log_note(run.log, rows.METRIC, metric, run.log.head.sign * reference + 0.0, rows.NONE)
    wheel = np.empty(len(members.ids))
    parents, ids = np.empty(count, np.int64), np.empty(count, np.int64)
    _weigh(run, members, reference, wheel)
    for i in range(count):
        parents[i] = spin(run, wheel)
        ids[i] = members.ids[parents[i]]
    log_selection(run.log, rows.PARENT, ids)
    return parents


@helper
def _reference(run: Run, members: Population, window: Array) -> float:
    """The worst finite score in the window, or NaN if it has none."""
    worst = np.inf
    for i in range(len(members.ids)):
        if np.isfinite(members.fitness[i]):
            worst = min(worst, score(run, members.fitness[i]))
    window[run.log.head.generation % len(window)] = worst
    for i in range(len(window)):
        worst = min(worst, window[i])
    return worst if worst < np.inf else np.nan


@helper
def _weigh(run: Run, members: Population, reference: float, wheel: Array) -> None:
    total = 0.0
    for i in range(len(wheel)):
        lead = SHRINK * score(run, members.fitness[i]) - SHRINK * reference
        wheel[i] = total = total + (lead if lead > 0 else 0.0)
    if not 0 < total < np.inf:  # Nobody leads, or some lead without bound: the best share it.
        best, total = score(run, members.fitness[extreme(run, members, BEST)]), 0.0
        for i in range(len(wheel)):
            wheel[i] = total = total + (score(run, members.fitness[i]) == best)
