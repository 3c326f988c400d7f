"""Writes runs for other programs, whole or not at all."""

import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from evostore.api.runs.selection import Selection
from evostore.errors import EvostoreWarning, QueryError, StoreError, cannot_write, unknown
from evostore.events import rows
from evostore.formats import ioh_export, parquet
from evostore.progress import progress_bar
from evostore.report.files import check_target, new_folder, replacing
from evostore.report.tables import csv_pieces
from evostore.store.database import DISK_ERRORS

# With noise, the true fitness is what every statistic uses.
EVALUATIONS = """
    SELECT run_id, label AS algorithm, problem, n, instance, function_id, seed, maximize, budget,
        target, optimum, resolution, stop_reason, runs.evaluations AS run_length,
        CASE WHEN generations IS NOT NULL THEN generation END AS generation, evaluation,
        coalesce(truth, fitness) AS fitness, source_sample
    FROM evaluations e JOIN runs USING (run_id) JOIN _labels USING (run_id)
    JOIN (SELECT run_id, source_sample FROM _runs) USING (run_id)
    LEFT JOIN (
        SELECT run_id, evaluation, any_value(value) AS truth FROM _notes
        WHERE code & {KIND} = {TRUE_FITNESS} GROUP BY ALL
    ) USING (run_id, evaluation)
    ORDER BY run_id, evaluation"""
SAMPLES = """
    SELECT s.* EXCLUDE (settings, provenance), source_sample
    FROM samples s JOIN _runs USING (run_id) ORDER BY run_id"""


def export(runs: Selection, path: Path, to: str, views: Sequence[str]) -> int:
    """Returns how many runs it wrote."""
    if to not in WRITERS:
        raise QueryError(unknown("format", to, WRITERS))
    if not runs.ids:
        raise QueryError("There is nothing to export: no run is selected.")
    if path.resolve() == runs._database.path:
        raise QueryError(f"Cannot write {path}: it is the store.")
    if views and to != "parquet":
        raise QueryError(f"Only parquet is written view by view. Leave the views out for {to}.")
    return _parquet(runs, path, views) if views else WRITERS[to](runs, path)


def _csv(runs: Selection, path: Path) -> int:
    check_target(path, [".csv"])
    with runs._sampling() as session:
        samples = session.frame("SELECT run_id FROM samples")["run_id"]
    if samples.is_empty():
        raise QueryError("There is nothing to export: no selected run has finished.")
    parts = runs.only(samples).stream(EVALUATIONS.format_map(vars(rows)))
    with (
        progress_bar("Exporting", len(samples)) as show,
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):

        def shown() -> Iterator[pl.DataFrame]:
            for part in parts:
                yield part
                show((samples < part["run_id"].max()).sum())

        file.writelines(csv_pieces(shown()))
    return len(samples)


def _ioh(runs: Selection, path: Path) -> int:
    with runs._sampling() as session:
        samples = session.frame(SAMPLES).to_dicts()
        kept = [run for run in samples if run["resolution"] != "final" and run["evaluations"]]
        if not kept:
            raise QueryError("There is nothing to export: no finished run has hitting times.")
        with _files_in(path) as write, progress_bar("Exporting", len(kept)) as show:
            done = 0
            for name, text in ioh_export.files(session, kept):
                write(name, text)
                show(done := done + ("\n" + text).count("\nevaluations "))
    if lost := len(samples) - len(kept):
        message = f"Left out {lost} runs that have no hitting times. --to csv takes final values."
        warnings.warn(message, EvostoreWarning, stacklevel=4)
    return len(kept)


def _parquet(runs: Selection, path: Path, views: Sequence[str] = ()) -> int:
    public = parquet.public_views()
    for view in views:
        if view not in public:
            raise QueryError(unknown("view", view, public))
    with new_folder(path) as folder, runs._database.read(runs.ids, folder) as session:
        try:
            parquet.write(session, folder, {"runs", *(views or public)})
        except DISK_ERRORS as error:
            raise StoreError(cannot_write(path, error)) from None
    return len(runs)


@contextmanager
def _files_in(path: Path) -> Iterator[Callable[[str, str], object]]:
    """A folder, or a zip archive, which is what IOHanalyzer's web page takes."""
    if path.suffix.lower() == ".zip":
        check_target(path)
        with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            yield archive.writestr
        return
    with new_folder(path) as folder:

        def write(name: str, text: str) -> None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", newline="")

        yield write


WRITERS: dict[str, Callable[[Selection, Path], int]] = {
    "ioh": _ioh,
    "csv": _csv,
    "parquet": _parquet,
}
