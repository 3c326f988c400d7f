"""Brings other programs' logs into a store."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from evostore.api.runs import Runs
from evostore.api.store.base import StoreBase
from evostore.errors import EvostoreWarning, LogError
from evostore.progress import progress_bar

FORMATS = "a log of IOHprofiler or COCO, or a CSV or Parquet table"


def existing(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    if not (places := [Path(path).expanduser() for path in paths]):
        raise LogError(f"Name {FORMATS}.")
    for path in (path for path in places if not path.exists()):
        raise LogError(f"There is no file or folder {path}.")
    return places


class Imported(Runs):
    """The runs that the logs hold, of which `new` were not in the store before."""

    faults: Sequence[str] = ()  # each names a file that is truncated, missing or not understood


class WithImport(StoreBase):
    def import_logs(
        self,
        *paths: str | os.PathLike[str],
        maximize: bool | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        values: Mapping[str, object] | None = None,
    ) -> Imported:
        """Imports files, folders and archives. It warns of each file that it cannot read in full.

        `columns` names a table's columns by their role, as in {"fitness": "best"}, and `values`
        gives what a log does not say, as in {"problem": "onemax", "n": 100}.
        """
        from evostore.formats import importer
        from evostore.formats.logs import Reading

        if maximize not in (None, True, False):
            raise LogError(f"maximize must be True or False, not {maximize!r}.")
        named = {k: [x] if isinstance(x, str) else list(x) for k, x in (columns or {}).items()}
        reading = Reading(maximize, named, {k: str(x) for k, x in (values or {}).items()})
        places = existing(paths)
        importer.check(reading)
        self._database.check_writable()

        known = self._imported()
        with progress_bar("Importing", 100) as show:
            reading.show = lambda done, total: show(100 * done // total)
            found = importer.import_logs(self._database, places, reading)
        if not found:
            nothing = f"Found no runs in {', '.join(map(str, places))}. Name {FORMATS}."
            raise LogError("\n".join(reading.faults or [*reading.notes, nothing]))
        for message in dict.fromkeys([*reading.notes, *reading.faults]):
            warnings.warn(message, EvostoreWarning, stacklevel=2)
        ids = self._imported()
        runs = Imported(
            self._database, sorted(map(ids.__getitem__, found)), len(found - known.keys())
        )
        runs.faults = reading.faults
        return runs

    def _imported(self) -> dict[str, int]:
        with self._database.read() as session:
            return dict(session.rows("SELECT uuid, run_id FROM _runs WHERE key = uuid"))
