"""Starts a recorded run, for `Store.record` and for the adapters."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from evostore.api.store.replaying import WithReplay
from evostore.store.session import Session

if TYPE_CHECKING:
    from evostore.events.identity import Identity
    from evostore.recording.attempts import ResumePoint, StoredRuns
    from evostore.recording.opener import RunOpener
    from evostore.recording.recorder import Recorder


class WithRecording(WithReplay):
    def _create_opener(self, algorithm: str, **options: Any) -> "RunOpener":
        from evostore.recording.opener import RunOpener

        return RunOpener(self._get_stored_runs(), self._start_recording, algorithm, options)

    def _get_stored_runs(self) -> "StoredRuns":
        from evostore.events.rows import BIT
        from evostore.recording.attempts import StoredRuns
        from evostore.replay.descent import genomes_of

        def read_genomes(session: Session, ids: Any) -> Any:
            genomes = genomes_of(session, ids)
            return genomes.decode().astype(bool) if genomes.gene == BIT else genomes.decode()

        return StoredRuns(self._read, read_genomes)

    @contextmanager
    def _start_recording(
        self, identity: "Identity", point: "ResumePoint | None"
    ) -> "Iterator[Recorder]":
        from evostore.recording.recorder import Recorder
        from evostore.replay import moments

        def replay_run(uuid: str) -> Any:
            with self._read(uuid) as session:
                return moments.everyone(session)

        run = Recorder(self._database, identity, replay_run, point.attempt if point else None)
        error = None
        try:
            if point:
                run.restore_state(point, self._get_stored_runs())
            self._recording[run] = threading.get_ident()
            yield run
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._recording.pop(run, None)
            run.end(error)
