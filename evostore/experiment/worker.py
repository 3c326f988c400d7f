"""Does one run at a time, in stretches. Between them its events can be taken away."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evostore.engines.run import Aborted
from evostore.engines.setup import Plan, Setup
from evostore.errors import users_traceback
from evostore.events.journal import BUFFER_STEPS, Journal
from evostore.events.segment import Piece

BITS_PER_PAUSE = 1 << 30  # Long genomes get a smaller buffer, so that Ctrl-C is heard soon.
PATIENCE = 1.0  # seconds until a stretch is ended, and until a stop no longer waits for that


class Stretch(NamedTuple):
    piece: Piece | None
    evaluations: int  # in the run so far
    status: str | None = None  # once the run is over
    failure: str | None = None


class Worker:
    def __init__(self, plans: Sequence[Plan], provenance: Mapping[str, Any]) -> None:
        self._plans, self._provenance = plans, provenance
        self._journal: Journal | None = None
        self._stretches: Iterator[Stretch] = iter(())
        self._resumed_at = 0.0
        self._stopped_at: float | None = None

    def begin(self, index: int) -> Piece | None:
        """Returns the run's first event."""
        plan = self._plans[index]
        steps = min(BUFFER_STEPS, BITS_PER_PAUSE // (plan.identity.n or 1))
        self._journal = Journal(plan.identity, self._provenance, steps)
        self._stretches = self._do(plan, self._journal)
        return self._journal.cut()

    def advance(self) -> Stretch:
        self._resumed_at = time.monotonic()
        return next(self._stretches)

    def nudge(self, stop: bool) -> None:
        """Another thread calls this often, so that a slow run shows progress and can be stopped."""
        now, journal = time.monotonic(), self._journal
        if stop and self._stopped_at is None:
            self._stopped_at = now
        if journal and (stop or now - self._resumed_at > PATIENCE):
            journal.pause()
        if journal and self._stopped_at is not None and now - self._stopped_at > PATIENCE:
            journal.head["aborted"] = 1

    def _do(self, plan: Plan, journal: Journal) -> Iterator[Stretch]:
        status, error = "finished", None
        try:
            setup = Setup(journal, plan)
            for pause, populations in enumerate(setup.populations()):
                if self._stopped_at is not None and not setup.finished:
                    raise Aborted
                # The first follows generation 0, which is not worth a piece of its own.
                if pause and not setup.finished:
                    if plan.identity.genome == "bits":
                        journal.offer_keyframe([own[:2] for own in populations], plan.layout.length)
                    yield Stretch(journal.cut(), int(journal.head["evaluations"]))
        except (Aborted, KeyboardInterrupt):
            status = "interrupted"
        except (Exception, SystemExit) as raised:
            status, error = "failed", raised
        journal.end(status, error)
        failure = None if error is None else users_traceback(error)
        yield Stretch(journal.cut(), int(journal.head["evaluations"]), status, failure)
