"""An `ioh` logger. It sees evaluations and nothing else: no parents, and no population."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import ioh
from ioh.iohcpp import suite

from evostore.errors import RecordError
from evostore.problems.iohexperimenter import find_pbo_optimum
from evostore.recording.adapters.adapter import Adapter
from evostore.recording.opener import RunOpener
from evostore.suites import ProblemIdentity, compute_raw_fitness, find_reversal, identify_problem

INTEGERS = ioh.problem.IntegerSingleObjective, suite.IntegerBase
REALS = ioh.problem.RealSingleObjective, suite.RealBase
BITS = ioh.problem.PBO, ioh.problem.GraphProblem, suite.PBO, suite.Submodular
SBOX = ioh.problem.SBOX, suite.SBOX
METADATA = "name", "problem_id", "instance", "n_variables", "optimization_type"
MAX_WAITING = 10_000  # evaluations with one and the same value
# A point, its raw_y, transformed_y and y, and the watched attributes.
Evaluation = tuple[Any, tuple[float, float, float], dict[str, Any]]


class Logger(ioh.logger.AbstractLogger):
    def __init__(self, log: Callable[[Any, Any], None]) -> None:
        super().__init__([ioh.logger.trigger.ALWAYS], [])
        self._log = log

    def __call__(self, evaluation: Any) -> None:
        self._log(self, evaluation)

    def attach_suite(self, name: str) -> None:
        """ioh demands it."""


class IohRuns(Adapter):
    """Each `reset` of a problem, and each problem of a suite, begins another run."""

    def __init__(self, opener: RunOpener, source: Any, logger: Any) -> None:
        super().__init__(opener)
        if not isinstance(source, INTEGERS + REALS):
            raise RecordError(f"Expected an ioh problem or suite, not a {type(source).__name__}.")
        count = source.state.evaluations if hasattr(source, "state") else 0
        if count and opener.attempt is None:
            raise RecordError(
                "The problem has been evaluated already. Call its `reset` first, or pass the run "
                "that it continues as `resume`."
            )
        if opener.attempt and count > opener.attempt.evaluation_count:
            raise RecordError(
                f"The problem has been evaluated {count} times, but run {opener.attempt.run_id} "
                f"has only {opener.attempt.evaluation_count} evaluations."
            )
        self.uuids: list[str] = []
        self._source, self._theirs = source, logger
        self._kind = "reals" if isinstance(source, REALS) else "integers"
        if isinstance(source, BITS):
            self._kind = "bits"
        self._watched: list[tuple[Any, str]] = []
        self._maximize = False
        # A wrapped problem's first evaluations wait here until they show the direction of raw_y.
        self._waiting: list[Evaluation] = []
        self._about: Any = None
        # ioh holds bare pointers to these.
        self._ours = Logger(self._log)
        self._both = ioh.logger.Combine([self._ours, *([] if logger is None else [logger])])

    def watch(self, owner: Any, names: str | Iterable[str]) -> None:
        """Records these attributes as parameters, as they are at each evaluation."""
        for name in [names] if isinstance(names, str) else names:
            if not hasattr(owner, name):
                raise RecordError(f"The {type(owner).__name__} has no attribute {name!r}.")
            self._watched.append((owner, name))

    def set_stop_reason(self, reason: str) -> None:
        """Records why the run of the last evaluation ends."""
        self._begin_waiting_run(force=True)
        super().set_stop_reason(reason)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self._source.detach_logger()
        # The problems of a suite keep their pointers to the logger, which is about to be freed.
        for problem in () if hasattr(self._source, "state") else self._source:
            problem.detach_logger()
        self._begin_waiting_run(force=True)
        super().__exit__(kind, error, traceback)

    def _attach(self) -> None:
        self._source.attach_logger(self._both)

    def _catch_up(self) -> None:
        """There are no generations."""

    def _log(self, logger: Any, seen: Any) -> None:
        if self._hooks.thread is None:
            return
        watched = {name: getattr(owner, name) for owner, name in self._watched}
        evaluation = seen.x, (seen.raw_y, seen.transformed_y, seen.y), watched
        if seen.evaluations == 1 or self._about is None:
            self._begin_waiting_run(force=True)
            self._recording.close()
            # A copy, since the next problem of a suite takes this one's memory.
            self._about = SimpleNamespace(**{k: getattr(logger.problem, k) for k in METADATA})
        elif not self._waiting:
            self._record_evaluation(evaluation)
            return
        self._waiting.append(evaluation)
        self._begin_waiting_run(force=len(self._waiting) >= MAX_WAITING)

    def _record_evaluation(self, evaluation: Evaluation) -> None:
        x, values, watched = evaluation
        if watched:
            self._note(watched)
        self._run.create(x, compute_raw_fitness(*values, self._maximize))

    def _begin_waiting_run(self, force: bool) -> None:
        if not (waiting := self._waiting):
            return
        about, suite_name = self._about, "sbox" if isinstance(self._source, SBOX) else None
        is_reversed = find_reversal([values[:2] for _, values, _ in (waiting[0], waiting[-1])])
        maximize = (about.optimization_type.name == "MAX") != bool(is_reversed)
        identity = identify_problem(
            about.name, about.problem_id, about.n_variables, maximize, suite_name
        )
        if force or identity.suite or is_reversed is not None:
            self._waiting = []
            self._begin(about, identity)
            for evaluation in waiting:
                self._record_evaluation(evaluation)

    def _begin(self, about: Any, identity: ProblemIdentity) -> None:
        self._maximize, is_pbo = identity.maximize, identity.suite == "pbo"
        self._start(
            None,
            about.n_variables,
            problem=identity.name,
            maximize=identity.maximize,
            optimum=find_pbo_optimum(about.problem_id, about.n_variables) if is_pbo else None,
            instance=about.instance,
            function_id=about.problem_id,
            genome=self._kind,
            parentage="unknown",
        )
        self.uuids.append(self.uuid)
