"""Sorts the rows of a table into runs, and refuses an order that could mean two things."""

from collections.abc import Callable

import numpy as np

from evostore.errors import LogError
from evostore.events.rows import MAX_ID
from evostore.formats.logs import Array, firsts
from evostore.formats.roles import NoLog
from evostore.formats.sheet import Sheet

LABELS = "experiment", "algorithm", "problem", "function_id", "n", "instance", "budget", "maximize"
NO_CLOCK = (
    "Which column counts the evaluations? Pass --column evaluation=NAME; or --set spent=N if each "
    "row took N of them; or --set budget=N if each row is a whole run of N."
)
STUCK = (
    "{} has the {} {}, which does not follow on from the earlier rows of its run. "
    "If other columns tell runs apart, pass --column run=NAME,NAME."
)
OTHER_CLOCKS = (
    " If each row is a whole run, pass --column budget={0}. "
    "If it counts one row's evaluations alone, pass --column spent={0}."
)


def generations_of(sheet: Sheet) -> Array | None:
    """Beside a count of evaluations, generations that only some rows have are passed over."""
    if not sheet.of("generation", "evaluation", "spent", "budget"):
        raise NoLog(NO_CLOCK)
    for name in sheet.of("generation") if sheet.of("evaluation") else ():
        if sheet.cells.columns[name].has_nulls():
            return None
    return sheet.clock("generation", MAX_ID)


def timed(sheet: Sheet, generations: Array | None, fitness: Array) -> tuple[Array, Array, Array]:
    """The rows in order, the run of each, and the evaluations up to it."""
    times = sheet.clock("evaluation")
    spent = sheet.clock("spent", MAX_ID) if times is None else None
    rows = np.arange(sheet.size)
    if times is None and spent is None:
        if generations is not None or (budgets := sheet.clock("budget")) is None:
            raise LogError(NO_CLOCK)
        return rows, rows, np.maximum(budgets, 1)

    named, groups = bool(sheet.of("run", "seed")), sheet.groups(sheet.of(*LABELS, "run", "seed"))
    clocks = [clock for clock in (times, generations) if clock is not None]
    if spent is not None and (not clocks or (spent == 1).all()):
        clocks.append(rows)  # A generation may then take many rows.
    elif named:  # A logger may repeat its last row as a run ends.
        again = ~np.any([firsts(x) for x in (groups, *clocks, *fitness.T)], axis=0)
        rows = rows[~again]

    def refusal(row: int) -> str:
        [name] = sheet.of("generation" if times is None else "evaluation")
        message = STUCK.format(sheet.cells.place(rows[row]), name, clocks[0][rows[row]])
        return message + ("" if times is None else OTHER_CLOCKS.format(name))

    order, owners = _into_runs(groups[rows], [clock[rows] for clock in clocks], named, refusal)
    order = rows[order]
    if times is not None:
        return order, owners, np.maximum(times[order], 1)  # Some count a first point as 0.
    assert spent is not None
    spent, opens = spent[order], firsts(owners)
    if np.count_nonzero(~opens) >= 5 and (np.diff(spent, prepend=0) > 0)[~opens].all():
        [name] = sheet.of("spent")
        if "spent" not in sheet.told:
            raise LogError(
                f"Its {name} only rises. If it is a running total, pass --column "
                f"evaluation={name}; if it counts each row's own, pass --column spent={name}."
            )
    totals = np.cumsum(spent)
    return order, owners, np.maximum(totals - (totals - spent)[opens][owners], 1)


def _into_runs(
    groups: Array, clocks: list[Array], named: bool, refusal: Callable[[int], str]
) -> tuple[Array, Array]:
    """The rows in order, and the run of each. Within a run, its `clocks` must go forward.

    Rows of one group have the same labels. If those include a name for the run, their order in
    the file does not matter. A clock that goes back to its start begins another run.
    """
    order = np.argsort(groups, kind="stable")
    opens = firsts(groups[order])
    stuck = _stuck(clocks, order) & ~opens
    if stuck.any():
        shuffled = np.lexsort((*reversed(clocks), groups))
        if named and not (_stuck(clocks, shuffled) & ~opens).any():
            return shuffled, np.cumsum(opens) - 1
        times = clocks[0][order]
        restarts = (times == times[opens][np.cumsum(opens) - 1]) & (times < np.roll(times, 1))
        for place in np.flatnonzero(stuck & ~restarts)[:1]:
            raise LogError(refusal(order[place]))
    return order, np.cumsum(opens | stuck) - 1


def _stuck(clocks: list[Array], order: Array) -> Array:
    """Marks the rows at which no clock went forward, or one went back."""
    steps = np.diff(np.array(clocks)[:, order], prepend=0)
    return (steps < 0).any(axis=0) | (steps == 0).all(axis=0)  # type: ignore[no-any-return]
