"""Fills the pages of reports from a selection of runs."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from evostore.api.reports import comparative, single
from evostore.errors import EvostoreWarning, QueryError
from evostore.report.files import check_target
from evostore.report.pages import documents

if TYPE_CHECKING:
    from evostore.api.runs import Runs


def write(
    runs: "Runs", store: Path, path: Path, by: str | None, source: Path | None, full: bool
) -> None:
    for own, what in (store, "the store"), (source, "the report's source"):
        if own and own.exists() and path.exists() and path.samefile(own):
            raise QueryError(f"Cannot write {path}: it is {what}. Choose another name.")
    check_target(path, (".html", ".htm"))
    if source and by:
        raise QueryError("by applies to the comparative report, not to your own Markdown.")
    if not source and not len(runs):
        raise QueryError("There is nothing to report: no run is selected.")
    if not source:
        runs._require_fitness()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EvostoreWarning)
        if source:
            page = documents.render(source, runs.sql)
        elif len(runs) == 1 and not by:
            page = single.page(runs)
        else:
            page = comparative.page(runs, by or "algorithm", full)
    # What a statistic warns of, the report's reader must learn too.
    for message, kind in dict.fromkeys((str(w.message), w.category) for w in caught):
        if kind is EvostoreWarning:
            page.warn(message)
        warnings.warn(message, kind, stacklevel=3)
    page.save(path)
