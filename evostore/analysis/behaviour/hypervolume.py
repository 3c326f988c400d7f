"""The volume that a population dominates, and that all evaluations so far do."""

from collections.abc import Iterator, Sequence
from typing import Any

import moocore
import numpy as np
import polars as pl
from numpy.typing import NDArray

from evostore.analysis.behaviour.trace import SERIES, TIMELINE, batches
from evostore.errors import QueryError
from evostore.store.database import Database
from evostore.store.session import Session

Points = NDArray[np.float64]  # one row each, with every objective turned so that lower is better
MARGIN = 0.1  # of each objective's range, by which the default reference lies beyond the worst
MEASURES = {"hypervolume": pl.Float64, "hypervolume_so_far": pl.Float64, "front_size": pl.Int32}
RANGES = """
    SELECT problem, n, maximize_each, i, min(value), max(value)
    FROM (SELECT run_id, unnest(objectives) AS value, generate_subscripts(objectives, 1) AS i
        FROM _feasible) JOIN _runs USING (run_id)
    WHERE isfinite(value) GROUP BY ALL"""
MEMBERS = """
    SELECT m.run_id, m.population, m.generation, evaluation FROM members m
    ASOF JOIN (
        SELECT run_id, individual, generation, max(evaluation) AS evaluation FROM _feasible
        GROUP BY ALL
    ) e ON (m.run_id, m.individual) = (e.run_id, e.individual) AND m.generation >= e.generation
    ORDER BY ALL"""


def hypervolume(
    database: Database, ids: Sequence[int], reference: Any = None
) -> Iterator[pl.DataFrame]:
    with database.read(ids) as session:
        frames = _references(session, reference)
    for session in batches(database, ids, "Measuring hypervolume"):
        timeline = session.frame(f"SELECT {', '.join(TIMELINE)} FROM _timeline ORDER BY ALL")
        yield timeline.clear().with_columns(
            *(pl.lit(None, kind).alias(name) for name, kind in MEASURES.items()),
            reference=pl.lit(None, pl.String),
        )
        evaluated = session.frame(
            "SELECT run_id, evaluation, objectives FROM _feasible ORDER BY 1, 2"
        )
        runs = evaluated.partition_by("run_id", as_dict=True)
        members = session.frame(MEMBERS)
        imported = set(session.rows("SELECT run_id FROM _runs WHERE engine = 'imported'"))
        populations = members.partition_by(SERIES, as_dict=True)
        for key, own in timeline.partition_by(SERIES, as_dict=True).items():
            seen, present = runs.get(key[:1], evaluated[:0]), populations.get(key, members[:0])
            curve = _curve(own, seen, present, *frames[key[0]])
            unknown = ["hypervolume", "front_size"] if key[:1] in imported else []
            yield curve.with_columns(pl.lit(None, MEASURES[name]).alias(name) for name in unknown)


def _curve(
    timeline: pl.DataFrame,
    evaluated: pl.DataFrame,
    members: pl.DataFrame,
    signs: Points,
    reference: Points,
) -> pl.DataFrame:
    points = evaluated["objectives"].explode().drop_nulls().to_numpy().reshape(-1, len(signs))
    points, corner, times = points * signs, reference * signs, evaluated["evaluation"].to_numpy()
    rows = np.searchsorted(times, members["evaluation"])
    starts, ends = (
        np.searchsorted(members["generation"], timeline["generation"], side)
        for side in ("left", "right")
    )
    news = np.split(points, np.searchsorted(times, timeline["evaluations"], "right"))
    archive, so_far, values = points[:0], 0.0, []
    for start, end, new in zip(starts, ends, news, strict=False):
        front, grown = _front(points[rows[start:end]]), _front(np.concatenate([archive, new]))
        if not np.array_equal(grown, archive):
            archive, so_far = grown, _volume(grown, corner)
        values.append((_volume(front, corner), so_far, len(front)))
    shown = None if np.isnan(reference).any() else ", ".join(map(repr, reference.tolist()))
    measures = pl.DataFrame(values, MEASURES, orient="row")
    return timeline.hstack(measures).with_columns(reference=pl.lit(shown, pl.String))


def _front(points: Points) -> Points:
    points = points[np.isfinite(points).all(axis=1)]
    return points[moocore.is_nondominated(points)] if len(points) else points


def _volume(front: Points, corner: Points) -> float:
    inside = front[(front < corner).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=corner)) if len(inside) else 0.0


def _references(session: Session, given: Any) -> dict[int, tuple[Points, Points]]:
    """Each run's signs and reference point. Runs on one problem share theirs."""
    defaults = {}
    for problem, n, senses, i, low, high in session.rows(RANGES) if given is None else ():
        margin = MARGIN * (high - low) or 1.0
        defaults[problem, n, tuple(senses), i] = low - margin if senses[i - 1] else high + margin
    found = {}
    for run_id, problem, n, senses in session.rows(
        "SELECT run_id, problem, n, maximize_each FROM _runs"
    ):
        if senses is None:
            raise QueryError(
                f"Run {run_id} has one objective, and a hypervolume needs several. "
                'Select those that have, with the condition "len(directions) > 1".'
            )
        keys = [(problem, n, tuple(senses), i + 1) for i in range(len(senses))]
        own = [defaults.get(key, np.nan) for key in keys]
        point = np.array(own) if given is None else _checked(given, len(senses), run_id)
        found[run_id] = np.where(senses, -1.0, 1.0), point
    return found


def _checked(given: Any, count: int, run_id: int) -> Points:
    try:
        point = np.array(given, float)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.shape != (count,) or not np.isfinite(point).all():
        raise QueryError(
            f"Run {run_id} has {count} objectives, so a reference point is {count} finite numbers, "
            f"not {given!r}."
        )
    return point
