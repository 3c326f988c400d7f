"""Works out who entered, left or was turned away, from the population before and after."""

from array import array

from evostore.events import rows
from evostore.events.buffer import Log, log_selection, open_step
from evostore.jit import Array, helper, routine
from evostore.recording.shapes import Shape


class Roster:
    """One population of a run."""

    __slots__ = "evaluated", "members", "number", "shape"

    def __init__(self, number: int) -> None:
        self.number = number
        self.shape: Shape | None = None
        self.members: list[int] = []  # with one item for each copy
        self.evaluated = array("q")  # since the last selection


class Rosters(dict[int, Roster]):
    def __missing__(self, number: int) -> Roster:
        return self.setdefault(number, Roster(number))


@routine
def log_survival(log: Log, old: Array, new: Array, evaluated: Array) -> None:
    """It overwrites the three lists."""
    if max(len(old), len(new), len(evaluated)) > 1:
        for ids in old, new, evaluated:
            ids.sort()
    _log_sorted(log, old, new, evaluated)


@helper
def _log_sorted(log: Log, old: Array, new: Array, evaluated: Array) -> None:
    rejected = _keep_outsiders(evaluated, old, new)
    removed, entered = _keep_differences(old, new)
    log_selection(log, rows.REMOVED, old[:removed])
    log_selection(log, rows.REJECTED, evaluated[:rejected])
    log_selection(log, rows.SURVIVED, new[:entered])
    if removed + rejected + entered == 0:  # With no event, the generation would vanish.
        open_step(log, rows.UNCHANGED, 0, log.head.individuals, log.head.individuals)
        log.head.seq += 1


@helper
def _keep_outsiders(ids: Array, old: Array, new: Array) -> int:
    """Moves those in neither population to the front, once each, and counts them."""
    kept = i = j = 0
    for individual in ids:
        while i < len(old) and old[i] < individual:
            i += 1
        while j < len(new) and new[j] < individual:
            j += 1
        inside = (i < len(old) and old[i] == individual) or (j < len(new) and new[j] == individual)
        if not inside and (kept == 0 or ids[kept - 1] != individual):
            ids[kept] = individual
            kept += 1
    return kept


@helper
def _keep_differences(old: Array, new: Array) -> tuple[int, int]:
    """Of two sorted multisets, moves what the other lacks to the front of each, and counts it."""
    removed = entered = i = j = 0
    while i < len(old) or j < len(new):
        if j == len(new) or (i < len(old) and old[i] < new[j]):
            old[removed] = old[i]
            removed, i = removed + 1, i + 1
        elif i == len(old) or new[j] < old[i]:
            new[entered] = new[j]
            entered, j = entered + 1, j + 1
        else:
            i, j = i + 1, j + 1
    return removed, entered
