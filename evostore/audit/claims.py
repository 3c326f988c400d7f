"""What each run says of itself in the ledger and in its first and last events. None is trusted."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from evostore.audit.findings import Fault
from evostore.events.identity import EVENTS_VERSION, Identity
from evostore.events.segment import Mark
from evostore.store.session import Session

ENDINGS = "finished", "failed", "interrupted"
LIVES = ["started"], ["started", "ended"], ["started", "ended", "retracted"]
RESUMED_SAMPLES = """
    WITH started AS (
        SELECT run_id, CASE WHEN json_valid(detail)
            THEN detail ->> ['uuid', 'sample', 'resumed_from'] END AS names
        FROM _marks WHERE kind = 'started')
    SELECT a.run_id, b.names[2] FROM started a JOIN started b ON a.names[3] = b.names[1]"""


class Entry(NamedTuple):
    """A row of the ledger."""

    first_seq: int
    events: int
    uuid: str
    digest: str


@dataclass
class Claim:
    ledger: list[Entry] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    resumed_sample: str | None = None  # of the run that it resumes, if the store has that run

    @cached_property
    def details(self) -> list[dict[str, Any]]:
        """Of each mark."""
        return [json.loads(mark.detail) for mark in self.marks]

    @cached_property
    def identity(self) -> Identity:
        return Identity.from_stored(self.details[0])

    @property
    def finished(self) -> bool:
        return len(self.marks) > 1 and self.details[1]["status"] == "finished"

    def listing(self) -> dict[str, Any]:
        """Its row in a list of digests."""
        status = "retracted" if self.retracted else self.details[1]["status"]
        names = "uuid", "key", "experiment", "algorithm", "problem", "n", "instance", "seed"
        row = {name: self.details[0][name] for name in names}
        return {"digest": self.ledger[-1].digest, **row, "status": status}

    @cached_property
    def built_in(self) -> bool:
        return self.identity.is_built_in

    @cached_property
    def imported(self) -> bool:
        return not self.built_in and "format" in self.details[0]["provenance"]

    @property
    def retracted(self) -> bool:
        return self.marks[-1].kind == "retracted"

    def check(self) -> None:
        """That the ledger has no gap, and that the names outside the digest fit those inside."""
        if not self.ledger:
            raise Fault("the ledger has no row for this run")
        events = 0
        for entry in self.ledger:
            if entry.first_seq != events or entry.events <= events:
                raise Fault("the ledger has a gap or an overlap here", events)
            events = entry.events
        if (kinds := [mark.kind for mark in self.marks]) not in LIVES:
            raise Fault(f"its first and last events are {kinds!r:.200}")
        if len(self.marks) > 1 and self.marks[-1].seq + 1 != events:
            raise Fault(f"it is the run's last, but the ledger counts {events}", self.marks[-1].seq)
        for mark in self.marks:
            # A key that comes twice would read one way here and another way in SQL.
            if not _as_written(mark.detail):
                raise Fault("its detail is not JSON as evostore writes it", mark.seq)
        if len(self.marks) > 1 and self.details[1]["status"] not in ENDINGS:
            raise Fault("its status is none that a run can end with", self.marks[1].seq)
        if self.retracted and not isinstance(self.details[2]["reason"], str):
            raise Fault("the retraction has no reason", self.marks[2].seq)
        self._check_names()

    def _check_names(self) -> None:
        started = self.details[0]
        for name in "n", "seed", "instance", "budget":
            if not isinstance(started[name], int | None):
                raise Fault(f"its {name} is no whole number", 0)
        if {entry.uuid for entry in self.ledger} != {started["uuid"]}:
            raise Fault("its uuid differs from the ledger's", 0)
        identity = self.identity
        if self.imported and started["key"] == started["sample"] == started["uuid"]:
            return
        unseeded_sample = started["uuid"]
        if "resumed_from" in started:
            if self.built_in or self.imported or started["resumed_from"] == started["uuid"]:
                raise Fault("it names a run that it cannot have resumed", 0)
            unseeded_sample = started["sample"]
            if self.resumed_sample not in (None, unseeded_sample):
                raise Fault("its sample is not that of the run that it resumes", 0)
        if not any(
            started["key"] == identity.key_in(version)
            and started["sample"]
            == (unseeded_sample if identity.seed is None else identity.sample_in(version))
            for version in range(EVENTS_VERSION, 0, -1)
        ):
            raise Fault("its key or sample does not follow from its experiment and settings", 0)


def _as_written(detail: str) -> bool:
    try:
        return detail.startswith("{") and json.dumps(json.loads(detail)) == detail
    except (ValueError, RecursionError):
        return False


def read_claims(session: Session, only: str) -> dict[int, Claim]:
    claims: dict[int, Claim] = defaultdict(Claim)
    query = "SELECT run_id, {} FROM {} WHERE {} ORDER BY ALL"
    for run_id, *entry in session.rows(query.format(", ".join(Entry._fields), "_ledger", only)):
        claims[run_id].ledger.append(Entry(*entry))
    for run_id, *mark in session.rows(query.format(", ".join(Mark._fields), "_marks", only)):
        claims[run_id].marks.append(Mark(*mark))
    for run_id, sample in session.rows(RESUMED_SAMPLES):
        if run_id in claims:
            claims[run_id].resumed_sample = sample
    return dict(claims)
