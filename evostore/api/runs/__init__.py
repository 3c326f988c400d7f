"""A selection of runs, with all that can be asked of it."""

from collections.abc import Sequence
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evostore.api.runs.behaviour import WithBehaviour
from evostore.api.runs.statistics import WithStatistics
from evostore.api.runs.whatif import WithWhatIf

if TYPE_CHECKING:
    import altair as alt

OVERVIEW = """
    SELECT label AS algorithm, problem, n, status, count(*) AS runs, count(hit_at) AS hits,
        median(evaluations) AS median_evaluations, median(best_fitness) AS median_best
    FROM runs JOIN _labels USING (run_id) GROUP BY label, problem, n, maximize, status
    ORDER BY problem, n, algorithm, status"""


class Runs(WithBehaviour, WithStatistics, WithWhatIf):
    """Curves cover every selected run. Statistics cover the `samples`, and warn of the rest."""

    def plot(
        self, curve: str, path: str | PathLike[str] | None = None, **options: Any
    ) -> "alt.VConcatChart":
        """Draws a curve, a statistic such as "ert" or "ecdf", "compare" or "ranks".

        `options` are those of its own method, and for a curve those of `aggregate`, such as
        `against`. A `path` ends in .png, .svg or .pdf.
        """
        from evostore.api.runs import plotting, statistic_charts

        drawer = statistic_charts if curve in statistic_charts.NAMES else plotting
        return drawer.plot(self, curve, path, **options)  # type: ignore[no-any-return]

    def report(
        self,
        path: str | PathLike[str] = "evostore-report.html",
        *,
        by: str | None = None,
        source: str | PathLike[str] | None = None,
        full: bool = False,
    ) -> Path:
        """Writes one HTML file that compares these runs, or that shows a single run in detail.

        `by` is as in `compare`. With a Markdown `source`, it renders that and its SQL blocks.
        `full` charts the behaviour of every seed, however long that takes.
        """
        from evostore.api.reports import write

        path, own = Path(path).expanduser(), Path(source).expanduser() if source else None
        write(self, self._database.path, path, by, own, full)
        return path

    def export(self, path: str | PathLike[str], to: str, *, views: Sequence[str] = ()) -> int:
        """Writes these runs as "ioh", "csv" or "parquet", and returns how many it wrote.

        Parquet holds every public view, or else `runs` and these `views`.
        """
        from evostore.api.runs.exporting import export

        return export(
            self, Path(path).expanduser(), to, [views] if isinstance(views, str) else views
        )

    def _repr_html_(self) -> str:
        from evostore.report.pages.page import html_table

        return f"<p>{escape(repr(self)[1:-1])}</p>{html_table(self._query(OVERVIEW))}"
