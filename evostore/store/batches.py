"""Groups runs, so that short ones share the cost of a query and memory stays bounded."""

from collections import defaultdict
from collections.abc import Iterable

from evostore.store.session import Session


def sizes(session: Session) -> list[tuple[int, int]]:
    """Each run's id and number of events."""
    return session.rows("SELECT run_id, max(events) FROM _ledger GROUP BY 1 ORDER BY 1")


def by_events(runs: Iterable[tuple[int, int]], most: int) -> list[list[int]]:
    """Neighbouring ids. Without its last run, each batch has fewer than `most` events."""
    batches, before = defaultdict(list), 0
    for run_id, events in runs:
        batches[before // most].append(run_id)
        before += events
    return list(batches.values())
