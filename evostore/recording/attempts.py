"""A stored run that is to be resumed: whether it can be, from where, and with which options."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evostore.errors import RecordError
from evostore.events import rows
from evostore.events.identity import Identity
from evostore.jit import Array
from evostore.recording import values
from evostore.recording.identity import describe
from evostore.store.session import Session

# The outcomes that only `select` writes.
SELECTION_OUTCOMES = rows.REJECTED, rows.SURVIVED, rows.REMOVED, rows.UNCHANGED
INHERITED_OPTIONS = (
    *("problem", "maximize", "experiment", "seed", "target", "settings", "genome", "n"),
    *("instance", "budget", "function_id", "parentage", "optimum"),
)
# The copied events, or the sample that they belong to, depend on these.
FIXED_FIELDS = (
    *("algorithm", "problem", "maximize", "seed", "target", "optimum", "genome", "n"),
    *("instance", "function_id"),
)
CATALOG = """
    SELECT run_id, status, problem, n, evaluations, is_misrecorded FROM _catalog
    WHERE $1 IN (run_id::VARCHAR, uuid)"""
EVENTS = """(
    SELECT seq, generation, code FROM _all_steps UNION ALL SELECT seq, generation, 0 FROM _notes)"""


class StoredRuns(NamedTuple):
    """Read access to the store. Genomes are rebuilt by the layers above this one."""

    read: Callable[[], AbstractContextManager[Session]]
    read_genomes: Callable[[Session, Array], Array]  # of ascending ids from one population


@dataclass(frozen=True)
class Attempt:
    run_id: int
    uuid: str
    sample: str
    identity: Identity
    problem: str  # `problem` and `n` as the catalog shows them
    n: int | None
    evaluation_count: int
    is_finished: bool
    seconds: float
    end_seq: int  # of its `ended` event
    complete_generation_count: int
    last_generation: int  # that has an event, or -1


@dataclass(frozen=True)
class ResumePoint:
    attempt: Attempt
    end_seq: int  # The events before this one are copied.
    next_generation: int

    @property
    def is_open(self) -> bool:
        """Whether the next generation already has copied events."""
        is_whole = self.end_seq == self.attempt.end_seq
        return is_whole and self.next_generation == self.attempt.last_generation


def read_attempt(session: Session, run: Any) -> Attempt:
    """Restricts the session to that run.

    Raises:
        RecordError: If there is no such run, or it cannot be resumed.
    """
    if not isinstance(run, str):
        run = values.integer("resume, unless it is a uuid,", run, 0, rows.MAX_ID)
    if not (found := session.rows(CATALOG, [str(run)])):
        raise RecordError(
            f"resume={run!r} is no run of {session.path}. `evostore runs` lists them."
        )
    [(run_id, status, problem, n, evaluation_count, is_misrecorded)] = found
    session.restrict([run_id])
    marks = session.rows("SELECT seq, detail FROM _marks ORDER BY seq")
    started = json.loads(marks[0][1])
    identity = Identity.from_stored(started)
    obstacles = {
        "one of evostore's engines made it. `run` repeats such a run": identity.is_built_in,
        "it is imported": "format" in started["provenance"],
        "it is retracted": status == "retracted",
        "it is still running": status == "running",
        "release 1 recorded its fitness on another scale": is_misrecorded,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise RecordError(f"Run {run_id} cannot be resumed: {obstacle}.")
    end_seq, ended = marks[1][0], json.loads(marks[1][1])
    [(generation, code)] = session.rows(
        f"SELECT coalesce(max(generation), -1), coalesce(arg_max(code, seq), 0) FROM {EVENTS}"
    )
    is_complete = code & rows.OUTCOME in SELECTION_OUTCOMES and "open_generation" not in ended
    return Attempt(
        run_id=run_id,
        uuid=started["uuid"],
        sample=started["sample"],
        identity=identity,
        problem=problem,
        n=n,
        evaluation_count=evaluation_count,
        is_finished=status == "finished",
        seconds=ended["seconds"],
        end_seq=end_seq,
        complete_generation_count=max(generation + is_complete, 0),
        last_generation=generation,
    )


def find_resume_point(session: Session, attempt: Attempt, generation: Any) -> ResumePoint:
    """The end of `generation`, or the default point for None. The session sees only `attempt`."""
    complete_count = attempt.complete_generation_count
    if generation is None:
        is_whole = attempt.is_finished or complete_count == 0
        generation = complete_count if is_whole else complete_count - 1
    else:
        generation = values.integer("resume_generation", generation, 0, rows.MAX_ID)
        last = attempt.last_generation if attempt.is_finished else complete_count - 1
        if generation > last:
            stored = f"its last is {last}" if last >= 0 else "it has none"
            raise RecordError(
                f"resume_generation={generation} is no complete generation of run "
                f"{attempt.run_id}: {stored}."
            )
    return get_generation_end(session, attempt, generation)


def get_generation_end(session: Session, attempt: Attempt, generation: int) -> ResumePoint:
    """For a generation that has not ended, the end of the stored events."""
    query = f"SELECT min(seq) FROM {EVENTS} WHERE generation > ?"
    [(end_seq,)] = session.rows(query, [generation])
    next_generation = min(generation + 1, attempt.complete_generation_count)
    return ResumePoint(attempt, end_seq or attempt.end_seq, next_generation)


def inherit_identity(attempt: Attempt, algorithm: str, options: Mapping[str, Any]) -> Identity:
    """The attempt's identity, with those of `options` that may change.

    Raises:
        RecordError: If any other option differs from the attempt's.
    """
    stored = attempt.identity
    inherited = {name: getattr(stored, name) for name in INHERITED_OPTIONS}
    requested = describe(algorithm, **inherited | dict(options))
    for name in FIXED_FIELDS:
        value, stored_value = getattr(requested, name), getattr(stored, name)
        if value not in (stored_value, getattr(attempt, name, stored_value)):
            raise RecordError(
                f"Run {attempt.run_id} has {name}={getattr(attempt, name, stored_value)!r}, so it "
                f"cannot be resumed with {name}={value!r}."
            )
    source = requested if "configuration" in options else stored
    return replace(
        stored,
        experiment=requested.experiment,
        budget=requested.budget,
        parentage=requested.parentage,
        configuration=source.configuration,
    )
