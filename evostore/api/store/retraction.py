"""Takes a run out of comparisons, by an event that is appended to it."""

import json

from evostore.api.store.base import RunName, StoreBase
from evostore.errors import QueryError

LONGEST_REASON = 10_000
LAST_EVENT = """
    SELECT uuid, status, retraction, digest, (SELECT max(events) FROM _ledger),
        (SELECT max(generation) FROM _marks)
    FROM runs"""


class WithRetraction(StoreBase):
    def retract(self, run: RunName, reason: str) -> None:
        """Gives a run that has ended the status `retracted`, for good. Its events all stay."""
        from evostore.events.afterword import afterword
        from evostore.events.segment import Mark, join

        if not isinstance(reason, str) or not reason.strip() or len(reason) > LONGEST_REASON:
            raise QueryError(f"Say why, in a reason of 1 to {LONGEST_REASON:,} characters.")
        with self._read(run) as session:
            [(uuid, status, earlier, digest, seq, generation)] = session.rows(LAST_EVENT)
            ended = session.rows("FROM _endings")
        if status == "retracted":
            raise QueryError(f"Run {run} is retracted already: {earlier}")
        if not ended:  # Its producer's next event would find its place taken.
            raise QueryError(
                f"Run {run} has no last event, so no comparison counts it. "
                "If it is still going, retract it once it has ended."
            )
        self._database.check_writable()
        detail = json.dumps({"reason": reason.encode(errors="replace").decode()})
        mark = Mark(seq, generation, "retracted", detail)
        self._database.deliver(join([afterword(uuid, digest, mark)]))
