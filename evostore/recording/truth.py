"""The metric `true_fitness`, which decides `improved` and `hit` in place of a noisy fitness.

It comes after the evaluation that it belongs to, so verdicts are settled as they leave the buffer.
"""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from evostore.errors import RecordError
from evostore.events import rows
from evostore.events.buffer import Log, judge
from evostore.events.journal import Journal
from evostore.jit import Array, Record, kernel


class Truth:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._standard = journal.log.head.copy()  # the target, and the best true fitness so far
        self._in_use = False
        self._first = 1  # the first evaluation that is still in the buffer
        self._skipped_count = 0  # evaluations that were made before the log began
        self._values: dict[int, float] = {}
        self.evaluated: Sequence[int] = ()  # by the last call. Only they can get a true fitness.
        self._open: dict[int, deque[int]] = {}  # their evaluations that have none yet,
        self._opened_at = 0  # if this is still the latest evaluation

    def restore_state(self, true_best: float | None) -> None:
        """After copied events. `true_best` is times the sign, or None if they have none."""
        self._first = int(self._journal.head["evaluations"]) + 1
        if true_best is not None:
            self._in_use, self._standard["best"] = True, true_best

    def skip_evaluations(self, count: int) -> None:
        self._first += count
        self._skipped_count += count

    def awaited(self, last: int) -> bool:
        """Whether a true fitness can still come, where `last` is the latest evaluation."""
        unclaimed = len(self.evaluated) > 0 and any(self._unclaimed(last).values())
        return unclaimed and (self._in_use or len(self.evaluated) == last - self._skipped_count)

    def claim(self, individuals: list[int], values: list[float], last: int) -> list[int]:
        """The evaluations that `values` belong to, where `last` is the latest."""
        if self._journal.identity.objectives > 1:
            raise RecordError("A run with several objectives has no true_fitness.")
        first = last - len(self.evaluated) + 1
        unclaimed = self._unclaimed(last) if self.evaluated else {}
        too_many = any(n > len(unclaimed.get(i, ())) for i, n in Counter(individuals).items())
        if too_many or (first > self._skipped_count + 1 and not self._in_use):
            raise RecordError(
                "true_fitness belongs to an evaluation. From the run's first on, log it with "
                "individual=, right after the call that recorded the fitness."
            )
        self._in_use = True
        evaluations = [unclaimed[individual].popleft() for individual in individuals]
        self._values.update(zip(evaluations, values, strict=True))
        return evaluations

    def settle(self) -> None:
        end = int(self._journal.head["evaluations"]) + 1
        if self._in_use:
            values = np.array([self._values.get(i, np.nan) for i in range(self._first, end)])
            _judge_again(self._journal.log, self._standard, self._first, values)
        self._first, self._values = end, {}
        self.evaluated = ()

    def _unclaimed(self, last: int) -> dict[int, deque[int]]:
        if self._opened_at != last:
            self._open, self._opened_at = {}, last
            for evaluation, individual in enumerate(self.evaluated, last - len(self.evaluated) + 1):
                self._open.setdefault(individual, deque()).append(evaluation)
        return self._open


@kernel
def _judge_again(log: Log, standard: Record, first: int, values: Array) -> None:
    """Decides `improved` and `hit` by `values`, which start at the evaluation `first`."""
    for i in range(log.head.steps):
        step = log.steps[i]
        if step.code & rows.EVALUATED:
            verdict = judge(standard, values[step.evaluation - first])
            step.code = step.code & ~(rows.IMPROVED | rows.HIT) | verdict
