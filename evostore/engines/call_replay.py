"""Checks that a user-defined function's results depend on its arguments alone.

Calls are recorded in batches. If the function has changed a variable, or can draw from a generator
other than `rng`, the batch is replayed in another order, from the state that the label hashes. A
call counter or a cache gives the same results then; state that influences the run does not.
"""

import pickle
import random
import time
from collections.abc import Callable
from typing import Any

from evostore.errors import RunError
from evostore.external_state import StateSnapshot
from evostore.fingerprint import SHARED_GENERATORS
from evostore.own import Own

BATCH_CALLS = 1 << 14
BATCH_BYTES = 16 << 20
# A replay ends after the longer of these, so that an expensive function repeats only a sample.
REPLAY_SECONDS = 0.5
REPLAY_TIME_SHARE = 0.1
NAMES_SHOWN = 5

Call = tuple[Callable[..., Any], tuple[Any, ...], Any]  # `replay(*inputs)` must equal the output


class CallRecorder:
    """The calls of one function in one run."""

    def __init__(self, part: Own, configuration: str) -> None:
        self._part, self._configuration = part, configuration
        self._calls: list[Call] = []
        self._byte_count = 0
        self._started_at = time.monotonic()
        self._generator_states = _read_shared_generators()
        # Read after the first call too, since a variable may return to its initial value.
        self._first_changes: list[str] | None = None

    def record_call(self, call: Call, byte_count: int = 0) -> None:
        self._calls.append(call)
        self._byte_count += byte_count
        if self._first_changes is None:
            self._first_changes = self._part.snapshot.find_changes()
        if len(self._calls) >= BATCH_CALLS or self._byte_count >= BATCH_BYTES:
            self.check_calls()

    def check_calls(self) -> None:
        """Raises RunError if a call since the last check depended on external state."""
        calls, self._calls, self._byte_count = self._calls, [], 0
        if not calls:
            return
        part, states = self._part, _read_shared_generators()
        changes = list(dict.fromkeys([*(self._first_changes or ()), *part.snapshot.find_changes()]))
        drawn = {name for name, state in states.items() if state != self._generator_states[name]}
        sources = drawn | part.snapshot.random_sources
        if sources or (changes and not self._is_state_verified()):
            if drawn:
                part.clear_lru_caches()  # A cached draw would repeat in this process only.
            if not self._replay_calls(calls):
                # Later runs then start as they would in a new process.
                part.snapshot.restore_state()
                raise RunError(self._describe_failure(changes, sorted(sources)))
        self._started_at, self._generator_states = time.monotonic(), states

    def _is_state_verified(self) -> bool:
        configuration, snapshot = self._part.verified_state or (None, None)
        return bool(
            configuration == self._configuration and snapshot and not snapshot.find_changes()
        )

    def _replay_calls(self, calls: list[Call]) -> bool:
        """Whether each replayed call gives its recorded output."""
        part, now = self._part, time.monotonic()
        deadline = now + max(REPLAY_SECONDS, REPLAY_TIME_SHARE * (now - self._started_at))
        # The last call goes first: its state was the furthest from the initial one.
        order = [calls[-1], *random.Random(0).sample(calls, len(calls))]
        with part.snapshot.preserve_current_state():
            part.snapshot.restore_state()
            for index, (replay, inputs, output) in enumerate(order):
                try:
                    if replay(*inputs) != output:
                        return False
                except Exception:  # The recorded call did not raise.
                    return False
                if index and time.monotonic() > deadline:
                    break
        # Data that a function loads on its first call should not be loaded again for each seed.
        if time.monotonic() > deadline:
            part.verified_state = self._configuration, StateSnapshot(part.function)
        return True

    def _describe_failure(self, changes: list[str], sources: list[str]) -> str:
        causes = [f"on {name}, which has changed" for name in changes[:NAMES_SHOWN]]
        if sources:
            causes.append(f"on a global or unseeded random generator ({', '.join(sources)})")
        fix = (
            "Keep its state in the argument `state`, and draw from the argument `rng`."
            if self._part.kind == "controller"
            else "Keep no state that affects the fitness, and draw noise from an argument `rng`."
        )
        return (
            f"The {self._part.kind} {self._part.name} gave another result for the same arguments, "
            f"so a seed would not repeat its run. It depends {', or '.join(causes)}. {fix}"
        )


def _read_shared_generators() -> dict[str, bytes]:
    states = map(pickle.dumps, SHARED_GENERATORS)
    return dict(zip(("random", "numpy.random"), states, strict=True))
