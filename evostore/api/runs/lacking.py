"""Says what an answer leaves open because some of its runs were imported from a thinner log."""

import warnings

from evostore.errors import EvostoreWarning, QueryError
from evostore.store.session import Session
from evostore.texts import counted

OF_TIMES = {
    "sampled": "hold only some evaluations, so hitting times and best values are as logged",
    "final": "hold only a final value, which gives no hitting time and no earlier best",
}
OF_POPULATIONS = {
    "fitness": "of their fitness only the best so far is known",
    "hypervolume": "only their hypervolume so far is known",
    **dict.fromkeys(("diversity", "dimension", "takeover"), "only a window can be measured"),
    **dict.fromkeys(("selection", "takeover_times"), "they show no selection"),
}
IMPORTED = """
    SELECT count(*), count_if(genome IS NULL), count_if(resolution != 'full')
    FROM _runs WHERE engine = 'imported'"""


def warn_of_times(session: Session) -> None:
    query = "SELECT resolution, count(*) FROM _samples WHERE resolution != 'full' GROUP BY 1"
    for resolution, count in sorted(session.rows(query)):
        if resolution in OF_TIMES:
            _warn(count, OF_TIMES[resolution])


def warn_of_curve(session: Session, curve: str, window: int | None) -> None:
    [(imported, bare, thinned)] = session.rows(IMPORTED)
    if curve == "success":
        _warn(imported, "hold no parents or operators")
    if curve in ("diversity", "dimension") and bare:
        _warn(bare, "hold no genomes, and so no diversity or dimension")
    if curve in OF_POPULATIONS and not window:
        _warn(imported, f"hold no populations, so {OF_POPULATIONS[curve]}")
    if window:
        _warn(thinned, "lack some evaluations, so a window holds the logged ones only")


def with_generations(session: Session) -> list[int]:
    """From now on, the session sees only these runs."""
    runs = session.rows("SELECT run_id, generations IS NOT NULL FROM _catalog ORDER BY 1")
    kept = [run_id for run_id, has in runs if has]
    if runs and not kept:
        raise QueryError("These runs were imported from logs without generations. Use evaluations.")
    _warn(len(runs) - len(kept), "hold no generations, and are left out")
    session.restrict(kept)
    return kept


def _warn(count: int | None, what: str) -> None:
    if count:
        warnings.warn(f"Imported logs ({counted(count, 'run')}) {what}.", EvostoreWarning, 5)
