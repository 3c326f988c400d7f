"""Checks that a run's user-defined functions depend on nothing that its label does not cover."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from evostore.controllers.controller import PARAMS, Desk, Rule
from evostore.controllers.own import build_python_rule
from evostore.engines.call_replay import CallRecorder
from evostore.errors import RunError
from evostore.events.identity import Identity
from evostore.events.rows import NONE
from evostore.jit import Array
from evostore.own import Own
from evostore.parts import Part
from evostore.problems.problem import Objective

_pack_double = struct.Struct("d").pack  # As bytes, NaN equals itself.


class RunMonitor:
    """Raises RunError if a declared file differs from the version in the label."""

    def __init__(self, parts: Sequence[Part], identity: Identity) -> None:
        self._own = own = [part for part in parts if isinstance(part, Own)]
        files = [file for part in own for file in part.files]
        for file in files:
            file.check_contents()
        self._file_versions = [(file, file.version) for file in files]
        configuration = f"{identity.algorithm} {identity.problem} {identity.n}"
        # numba freezes globals, so the only state of a compiled function is numba's generator.
        self._recorders: dict[Part, CallRecorder] = {
            part: CallRecorder(part, configuration)
            for part in own
            if part.python or part.snapshot.random_sources
        }

    def wrap_objective(self, part: Part, objective: Objective, rng: Any) -> Objective:
        """Records the calls of `objective`. `rng` is the generator that it takes, if any."""
        if part not in self._recorders:
            return objective
        record_call = self._recorders[part].record_call
        function = objective.callback.function if objective.callback else objective.evaluate_genome
        generator = rng.bit_generator if isinstance(rng, Generator) else None

        def replay_call(genome: bytes, n: int, rng_state: Any) -> bytes:
            x = np.frombuffer(genome, np.int64).copy()
            if generator is None:
                return _pack_double(function(x, n))
            current, generator.state = generator.state, rng_state
            try:
                return _pack_double(function(x, n))
            finally:
                generator.state = current

        def record_evaluation(x: Array, n: int) -> float:
            inputs = x.tobytes(), n, generator and generator.state
            fitness: float = function(x, n)
            record_call((replay_call, inputs, _pack_double(fitness)), x.nbytes)
            return fitness

        return Objective.in_python(record_evaluation)

    def wrap_rule(self, part: Part, rule: Rule, desk: Desk) -> Rule:
        """Records the calls of `rule`, which reads and writes the memory of `desk`."""
        if part not in self._recorders:
            return rule
        record_call, generator = self._recorders[part].record_call, desk.rng.bit_generator
        reason = rule.reasons if rule.callback else np.array([NONE])
        buffers = [
            array.view(np.uint8).data for array in (desk.seen, desk.params, desk.state, reason)
        ]
        seen, params, state, reason_id = buffers

        def call_compiled() -> None:
            arguments = desk.seen[0], desk.params.view(PARAMS)[0], desk.state, desk.rng
            reason[0] = rule.reasons[rule.decide(*arguments, rule.settings)]

        function = rule.callback.function if rule.callback else call_compiled

        def read_inputs() -> tuple[Any, ...]:
            return generator.state, seen.tobytes(), params.tobytes(), state.tobytes()

        def write_inputs(rng_state: Any, *contents: bytes) -> None:
            generator.state = rng_state
            seen[:], params[:], state[:] = contents

        def read_outputs() -> bytes:
            return b"".join((params, state, reason_id))

        def replay_call(*inputs: Any) -> bytes:
            current, current_reason = read_inputs(), reason[0]
            write_inputs(*inputs)
            try:
                function()
                return read_outputs()
            finally:
                write_inputs(*current)
                reason[0] = current_reason

        def record_decision() -> None:
            inputs = read_inputs()
            function()
            record_call((replay_call, inputs, read_outputs()))

        return build_python_rule(record_decision, reason)

    def find_failure(self) -> str | None:
        """At the end of the run, the reason why its label does not determine its events."""
        try:
            self._check_files()
            for recorder in self._recorders.values():
                recorder.check_calls()
        except RunError as error:
            return str(error)
        return None

    def _check_files(self) -> None:
        try:
            for file, version in self._file_versions:
                file.check_not_written(version)
        except RunError:
            for part in self._own:  # A function may have cached the edited contents.
                part.snapshot.restore_state()
                part.clear_lru_caches()
            raise
