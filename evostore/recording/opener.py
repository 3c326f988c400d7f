"""Starts or resumes a run, from the user's options and those that an adapter has found."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from evostore.errors import RecordError
from evostore.events.identity import Identity
from evostore.recording.attempts import (
    Attempt,
    ResumePoint,
    StoredRuns,
    find_resume_point,
    inherit_identity,
    read_attempt,
)
from evostore.recording.identity import describe
from evostore.recording.recorder import Recorder

Recording = AbstractContextManager[Recorder]


class RunOpener:
    """The user's options take precedence. One whose value is None counts as left out."""

    def __init__(
        self,
        stored_runs: StoredRuns,
        start: Callable[[Identity, ResumePoint | None], Recording],
        algorithm: str,
        options: Mapping[str, Any],
    ) -> None:
        self.stored_runs, self._start, self.algorithm = stored_runs, start, algorithm
        self.options = {name: value for name, value in options.items() if value is not None}
        run = self.options.pop("resume", None)
        self.resume_generation = self.options.pop("resume_generation", None)
        self.attempt: Attempt | None = None  # the one that `resume` names
        if run is not None:
            with stored_runs.read() as session:
                self.attempt = read_attempt(session, run)
            inherit_identity(self.attempt, algorithm, self.options)  # An adapter starts later.
        elif self.resume_generation is not None:
            raise RecordError("resume_generation requires resume, a run_id or a uuid.")

    def find_requested_point(self) -> ResumePoint | None:
        """Where `resume` and `resume_generation` say to continue, if they are given."""
        if self.attempt is None:
            return None
        with self.stored_runs.read() as session:
            session.restrict([self.attempt.run_id])
            return find_resume_point(session, self.attempt, self.resume_generation)

    def read_last_text(self, parameter: str) -> str | None:
        """The last value of a parameter in the run that `resume` names."""
        assert self.attempt is not None
        query = "SELECT arg_max(new_text, seq) FROM parameter_changes WHERE name = ? AND run_id = ?"
        with self.stored_runs.read() as session:
            text: str | None = session.rows(query, [parameter, self.attempt.run_id])[0][0]
        return text

    def open_run(self, found: Mapping[str, Any], is_partial: bool = False) -> Recording:
        """`is_partial` says that the run began before its log does."""
        if "optimum" in self.options:  # It is the user's default target.
            found = {**found, "target": None}
        identity = describe(self.algorithm, **{**found, **self.options})
        return self._start(replace(identity, resolution="sampled" if is_partial else "full"), None)

    def resume_run(self, point: ResumePoint, found: Mapping[str, Any]) -> Recording:
        """`found` must agree with the attempt, except for a budget, which can only extend its."""
        found, attempt = dict(found), point.attempt
        stored_budget = attempt.identity.budget or 0
        is_spent = point.end_seq == attempt.end_seq and attempt.evaluation_count >= stored_budget
        if found.get("budget") is not None:
            found["budget"] = max(found["budget"], stored_budget)
        elif not is_spent:  # A framework that runs on with no limit has left a spent one behind.
            found.pop("budget", None)
        identity = inherit_identity(attempt, self.algorithm, found | self.options)
        return self._start(identity, point)
