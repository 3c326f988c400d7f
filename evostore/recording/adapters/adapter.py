"""What all adapters share: the `with` block, and the run that it yields."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from numbers import Real
from typing import Any, Self

from evostore.errors import EvostoreWarning, RecordError
from evostore.recording.adapters.hooks import Hooks
from evostore.recording.checkpoints import Checkpoint, Match, find_checkpoint
from evostore.recording.opener import RunOpener
from evostore.recording.recorder import Recorder

# Of what an adapter finds. A resumed run inherits the rest, such as the seed and the target.
CHECKED_ON_RESUME = "problem", "maximize", "instance", "function_id", "budget"


class Adapter(ABC):
    """The run begins once the framework has shown what its first event must say."""

    def __init__(self, opener: RunOpener) -> None:
        self._opener, self._recording = opener, ExitStack()
        self._recorder: Recorder | None = None
        self._hooks = Hooks()

    def __enter__(self) -> Self:
        try:
            self._hooks.before_pickling = self._flush_for_checkpoint
            self._attach()
        except BaseException as error:
            self._hooks.__exit__()
            self._recording.__exit__(type(error), error, error.__traceback__)
            raise
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self._hooks.__exit__()
        if self._recorder is None and error is None:
            warn("Nothing was recorded: the algorithm did not run in this block and thread.")
        if self._recorder is not None and not isinstance(error, RecordError):
            self._recording.callback(self._catch_up)
            if error is None:
                self._recording.callback(self._record_stop_reason)
        self._recording.__exit__(kind, error, traceback)

    @property
    def id(self) -> int:
        """The run's `run_id` in this store."""
        return self._run.id

    @property
    def uuid(self) -> str:
        return self._run.uuid

    def parameter(
        self,
        name: str,
        value: float | str,
        reason: str | None = None,
        evidence: Mapping[str, Any] | None = None,
    ) -> None:
        """Records a parameter of your own, for the individuals that are born from now on."""
        run = self._run
        self._catch_up()
        run.parameter(name, value, reason, evidence)

    def metric(self, name: str, value: float) -> None:
        """Records a number of your own that cost no evaluation."""
        self._run.metric(name, value)

    def set_stop_reason(self, reason: str) -> None:
        """Records why the run ends, in place of the reason that the framework gives."""
        self._run.set_stop_reason(reason)

    def flush(self) -> None:
        """Returns once every event so far is safe on disk."""
        self._run.flush()

    @abstractmethod
    def _attach(self) -> None: ...

    @abstractmethod
    def _catch_up(self) -> None:
        """Ends the generation, if the framework is through with it."""

    def _find_stop_reason(self) -> str | None:
        """The framework's reason, or None if none of its criteria was met."""
        return None

    def _record_stop_reason(self) -> None:
        run = self._run
        if run.stop_reason is None and (reason := self._find_stop_reason()):
            # A loop of restarts ends with a converged optimiser, although its budget ended it.
            is_spent = run.evaluation_count >= (run.identity.budget or math.inf)
            run.set_stop_reason("budget" if reason == "algorithm" and is_spent else reason)

    @property
    def _run(self) -> Recorder:
        if self._recorder is None:
            raise RecordError("The run has not begun: it begins with its first generation.")
        return self._recorder

    def _flush_for_checkpoint(self) -> None:
        """After a kill, a checkpoint that is ahead of the log could not be resumed."""
        if self._recorder is not None and not self._recorder.awaits_configuration:
            self._recorder.flush()

    def _start(self, checkpoint: Checkpoint | None, size: int | None, **found: Any) -> Match | None:
        """Starts the run, or resumes it.

        Args:
            checkpoint: The optimiser's state, if it is used. If no stored run holds that state,
                the run's log is partial, and the caller must skip the earlier evaluations.
            size: The length of the genomes, if it is fixed.
            found: Options of `Store.record`.
        """
        opener = self._opener
        match = find_checkpoint(opener, checkpoint) if checkpoint else None
        # Only the first run of a block is resumed.
        is_requested = checkpoint is None and self._recorder is None
        point = match.point if match else opener.find_requested_point() if is_requested else None
        if point is None:
            recording = opener.open_run(found, is_partial=checkpoint is not None)
        else:
            checked = {name: found[name] for name in CHECKED_ON_RESUME if name in found}
            if match:  # Its events identify the problem, whatever the adapter would call it.
                checked.pop("problem", None)
            elif size is not None and point.attempt.identity.n is None and point.attempt.n:
                checked["n"] = size
            recording = opener.resume_run(point, checked)
        self._recorder = self._recording.enter_context(recording)
        return match

    def _note(self, parameters: Mapping[str, Any], reason: str | None = None) -> None:
        """Records those of a framework's parameters that are numbers or texts."""
        for name, value in parameters.items():
            if isinstance(value, Real | str):
                self._run.parameter(name, value if isinstance(value, str) else float(value), reason)

    def _constrain(self, individuals: list[int], fitness: Any, violations: list[float]) -> None:
        """Call it right after their evaluation. It keeps the infeasible from being the best."""
        self._run.metric("violation", violations, individuals)
        if fitness is not None:
            feasible = [
                float("nan") if v > 0 else f for f, v in zip(fitness, violations, strict=True)
            ]
            self._run.metric("true_fitness", feasible, individuals)


def warn(message: str) -> None:
    warnings.warn(message, EvostoreWarning, 3)
