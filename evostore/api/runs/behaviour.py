"""Curves summed up over seeds, and the record of each operator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl

from evostore.analysis.behaviour.aggregation import AVERAGES, BEST, Kind, across_runs, per_run
from evostore.analysis.behaviour.axes import Axis, Points
from evostore.analysis.behaviour.logged import MEAN_RATE, RATE
from evostore.analysis.behaviour.trace import LABELS, TIMELINE, Trace, batches, in_order
from evostore.api.runs import sources
from evostore.api.runs.curves import WithCurves
from evostore.api.runs.lacking import warn_of_curve, with_generations
from evostore.errors import QueryError, unknown
from evostore.store.objectives import require_one

POINTS, STRETCHES = 150, 40  # Events are counted over stretches, which must be long to hold enough.
MIN_SHARE = 0.5
NO_MEASURES = {*TIMELINE, *LABELS}


class WithBehaviour(WithCurves):
    """These count the `samples`, but take a single run whatever its status."""

    _sampled = False

    def aggregate(
        self,
        curve: str,
        against: str = "evaluations",
        *,
        measures: str | Sequence[str] | None = None,
        points: Points | None = None,
        average: str | None = None,
        min_share: float = MIN_SHARE,
        table: pl.DataFrame | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """A curve over the runs of each algorithm and problem: a `value` from `low` to `high`.

        `against` is evaluations, generations or fitness, and `points` a count or a list of them.
        `average` is median, with quartiles, or mean, with its 95% interval. A point has a value
        only if `min_share` of the runs are there. `table` is the curve, if you have it already.
        """
        kind = sources.look_up(curve, options).kind
        average = usual_average(kind) if average is None else average
        if average not in AVERAGES:
            raise QueryError(unknown("average", average, AVERAGES))
        if not isinstance(min_share, Real) or not 0 <= min_share <= 1:
            raise QueryError(f"min_share must be from 0 to 1, not {min_share!r}.")
        windowed = options.get("window") and curve != "takeover_times"
        kind = replace(kind, events=False, weight=None) if windowed else kind
        if points is None:
            points = STRETCHES if kind.events else POINTS
        runs = self._counted()
        with self._database.read(runs.ids) as session:
            if against == "generations":
                runs = runs.only(with_generations(session))
            warn_of_curve(session, curve, options.get("window"))
            if curve == "fitness":
                require_one(session)
            axis = Axis(session, against, points, kind.early)

        given = [measures] if isinstance(measures, str) else list(dict.fromkeys(measures or ()))
        wanted, values = given or list(kind.measures), []
        if curve == "fitness" and BEST in wanted:
            wanted.remove(BEST)
            shown = [BEST] if axis.in_time or given else []
            values.append(per_run(axis.bests, shown, kind, axis))
        parts: Iterable[pl.DataFrame] = ()
        if table is not None:
            parts = [_own_rows(table, curve, kind, runs.ids)]
        elif wanted or not values:
            # Only a mean over a cell needs all of its rows, and the operators add theirs up.
            cells = axis.cells if kind.weight or (axis.in_time and not kind.events) else None
            parts = sources.parts(self._database, runs.ids, curve, cells, **options)
        known = set()
        for part in parts:
            if curve == "parameters" and MEAN_RATE in part.columns:
                part = part.drop(RATE).rename({MEAN_RATE: RATE})
            numbers = [k for k, t in part.schema.items() if t.is_numeric() and k not in NO_MEASURES]
            known |= {*numbers}
            values.append(per_run(part, [k for k in wanted or numbers if k in numbers], kind, axis))
        for name in [name for name in wanted if name not in known and given]:
            raise QueryError(unknown(f"measure of {curve}", name, sorted(known)))
        summary = across_runs(pl.concat(values), kind, axis, average, min_share)
        return _with_optimal(summary) if (curve, against) == ("parameters", "fitness") else summary

    def operators(self, by_run: bool = False) -> pl.DataFrame:
        """How many of each operator's children were better than their parents, and their gain."""
        from evostore.analysis.behaviour.operators import counts, with_rates

        runs = self if by_run else self._counted()
        with self._database.read(runs.ids) as session:
            warn_of_curve(session, "success", None)
        sessions = batches(self._database, runs.ids, "Judging operators")
        whole = (Trace(session, lambda rows: np.zeros(len(rows))) for session in sessions)
        counted = pl.concat(counts(trace, 0) for trace in whole).drop(TIMELINE[2:])
        keys = [*(["run_id"] if by_run else []), *LABELS, "population", "operator"]
        totals = counted.join(runs._labels(), on="run_id").group_by(keys)
        sums = totals.agg(pl.len().cast(pl.Int64).alias("runs"), pl.exclude("run_id").sum())
        return with_rates(sums.drop("runs") if by_run else sums).sort(keys)

    def _counted(self) -> Self:
        if len(self) == 1 or self._sampled:
            return self
        with self._sampling(of_fitness=False) as session:
            counted = self.only(session.frame("SELECT run_id FROM _counted")["run_id"])
        counted._sampled = True
        return counted


def usual_average(kind: Kind) -> str:
    """The median of something rare, such as a success, is 0."""
    return "mean" if kind.weight else "median"


def _own_rows(table: pl.DataFrame, curve: str, kind: Kind, ids: Sequence[int]) -> pl.DataFrame:
    needed = [*TIMELINE, *filter(None, (kind.split, kind.weight))]
    if not isinstance(table, pl.DataFrame) or not {*needed} <= {*table.columns}:
        raise QueryError(f"A table of {curve} is a data frame with {', '.join(needed)}.")
    rows = table.filter(pl.col("run_id").is_in(ids)).drop_nulls(TIMELINE)
    return in_order(rows.cast(dict.fromkeys(TIMELINE[:3], pl.Int32)), *TIMELINE[:3])


def _with_optimal(summary: pl.DataFrame) -> pl.DataFrame:
    """Adds the (1+1) EA's best mutation rate at each fitness, where it is known."""
    from evostore.theory import exact, rates

    optimal = np.full(len(summary), np.nan)
    known = summary.with_row_index().filter(
        pl.col("problem").is_in(rates.PROBLEMS),
        (pl.col("problem") != "onemax") | (pl.col("n") <= exact.MOST_LEVELS),
        pl.col("fitness").is_between(0, pl.col("n") - 1) & (pl.col("fitness") % 1 == 0),
        measure=RATE,
        maximize=True,
    )
    for (problem, n), own in known.group_by("problem", "n"):
        optimal[own["index"]] = rates.optimal_rates(problem, n)[own["fitness"].cast(int)]
    return summary.with_columns(optimal=pl.Series(optimal, nan_to_null=True))
