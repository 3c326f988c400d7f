"""What every method of `Store` starts from: its file, and a session on one run."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evostore.errors import QueryError
from evostore.store import objectives
from evostore.store.database import Database
from evostore.store.session import Session

if TYPE_CHECKING:
    from evostore.recording.recorder import Recorder

RunName = int | str  # a run_id or a uuid


class StoreBase:
    def __init__(self, path: str | os.PathLike[str] | None, create: bool) -> None:
        chosen = path or os.environ.get("EVOSTORE") or "experiments.duckdb"
        self._database = Database(Path(chosen), create)
        self.path = self._database.path
        self._recording: dict[Recorder, int] = {}  # each open run, and its thread

    def _flush(self) -> None:
        """So that a loop can ask about the run that it is recording."""
        for run, thread in list(self._recording.items()):
            if thread == threading.get_ident():
                run.flush()

    @contextmanager
    def _read(self, run: RunName | None = None, objective: int | None = None) -> Iterator[Session]:
        self._flush()
        with self._database.read() as session:
            if run is not None:
                query = "SELECT run_id FROM _runs WHERE $1 IN (run_id::VARCHAR, uuid)"
                if not (found := session.rows(query, [str(run)])):
                    raise QueryError(f"{self.path} has no run {run}. `evostore runs` lists them.")
                session.restrict(found[0])
                objectives.choose(session, objective)
            yield session
