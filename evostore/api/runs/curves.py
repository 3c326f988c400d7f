"""The curves of runs over their generations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from evostore.analysis.behaviour.axes import BESTS
from evostore.analysis.behaviour.logged import MEAN_RATE, RATE
from evostore.analysis.behaviour.trace import LABELS, TIMELINE, last_up_to
from evostore.analysis.cache import BOTH, build
from evostore.api.runs import sources
from evostore.api.runs.lacking import warn_of_curve
from evostore.api.runs.selection import Selection
from evostore.errors import StoreError

if TYPE_CHECKING:
    from evostore.analysis.behaviour.drift import Potential

LABELLED = """
    SELECT run_id, label AS algorithm, problem, n, maximize
    FROM _catalog JOIN _labels USING (run_id) ORDER BY run_id"""


class WithCurves(Selection):
    def curve(self, name: str, **options: Any) -> pl.DataFrame:
        """The table of any curve that `aggregate` and `plot` know by this name."""
        return getattr(self, sources.look_up(name, options).method)(**options)  # type: ignore[no-any-return]

    def improvements(self) -> pl.DataFrame:
        """Each evaluation that beat all before it in its run."""
        self._require_fitness()
        return self._query("FROM improvements ORDER BY run_id, evaluation")

    def fitness(self, window: int | None = None) -> pl.DataFrame:
        """Each generation's size, its best, mean and worst fitness, and the best so far."""
        curve, bests = self._curve("fitness", window=window), self._query(BESTS)
        places = last_up_to(bests, curve.with_columns(population=0), "evaluations")
        curve = curve.with_columns(bests["best_so_far"].gather(places))
        return curve.select(pl.exclude(LABELS), *LABELS)

    def hypervolume(self, reference: Sequence[float] | None = None) -> pl.DataFrame:
        """What each generation dominates up to a `reference` point, and what all so far do."""
        return self._curve("hypervolume", reference=reference)

    def parameters(self) -> pl.DataFrame:
        """The parameter values in force in each generation, one column each."""
        curve = self._curve("parameters")
        if MEAN_RATE in curve.columns and curve[RATE].dtype.is_float():
            curve = curve.with_columns(pl.coalesce(MEAN_RATE, RATE))
        return curve.select(*TIMELINE, *sorted({*curve.columns} - {*TIMELINE, *LABELS}), *LABELS)

    def metrics(self) -> pl.DataFrame:
        """The mean of each metric in each generation that logged any, one column each."""
        return self._curve("metrics")

    def diversity(self, window: int | None = None) -> pl.DataFrame:
        """The diversity of each generation, or of the last `window` genomes evaluated by then."""
        return self._curve("diversity", window=window)

    def phenotype_diversity(self, window: int | None = None) -> pl.DataFrame:
        """The share of distinct phenotypes among each generation's valid members. Not cached."""
        return self._curve("phenotypes", window=window)

    def intrinsic_dimension(
        self, estimator: str | None = None, window: int | None = None, min_distinct: int = 10
    ) -> pl.DataFrame:
        """Each generation's dimension: by default `twonn` for reals, else `participation`."""
        return self._curve(
            "dimension", estimator=estimator, window=window, min_distinct=min_distinct
        )

    def operator_success(self, window: int | None = None) -> pl.DataFrame:
        """As `operators`, for each generation of each run, or for its last `window` evaluations."""
        return self._curve("success", window=window)

    def selection_intensity(self, window: int | None = None) -> pl.DataFrame:
        """How far parents and survivors are above their pool, in its standard deviations."""
        return self._curve("selection", window=window)

    def takeover(self, window: int | None = None) -> pl.DataFrame:
        """The share of each generation's members that have its best fitness."""
        return self._curve("takeover", window=window)

    def takeover_times(self, window: int | None = None) -> pl.DataFrame:
        """For each new best of a population, the generations until no member was worse."""
        return self._curve("takeover_times", window=window)

    def build(self, window: int | None = None) -> None:
        """Stores the diversity and dimension of every run that has ended, for other SQL clients."""
        ended = self._query("SELECT run_id FROM _endings ORDER BY 1")["run_id"].to_list()
        if build(self._database, ended, BOTH, sources.span(window)):
            raise StoreError(f"{self._database.path} is read-only, or another program has it open.")

    def drift(self, potential: "Potential | None" = None) -> pl.DataFrame:
        """How a (1+1) EA's `potential` fell: a row for each parent, up to the run's first hit.

        `potential` maps genomes, one row each, to numbers. By default it is how far the fitness
        is from the target.
        """
        from evostore.analysis.behaviour.drift import drift

        self._require_fitness()
        return drift(self._database, self.ids, potential)

    def _curve(self, name: str, **options: Any) -> pl.DataFrame:
        parts = sources.parts(self._database, self.ids, name, **options)
        curve = pl.concat(parts, how="diagonal_relaxed")
        with self._database.read(self.ids) as session:
            warn_of_curve(session, name, options.get("window"))
            labels = session.frame(LABELLED)
        return curve.join(labels, on="run_id", maintain_order="left")

    def _labels(self) -> pl.DataFrame:
        return self._query(LABELLED)
