"""Drift: how far each step of a (1+1) EA takes a potential down."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from evostore.errors import QueryError
from evostore.jit import Array
from evostore.progress import progress_bar
from evostore.replay.pedigree import Pedigree, pedigrees
from evostore.store.database import Database

Potential = Callable[[Array], Array]
RUNS_AT_ONCE = 200
GENES_AT_ONCE = 1 << 22

# A parent's steps are its rejected children and the one that replaced it, if any did.
PARENTS = """
    SELECT run_id, since AS generation, individual, fitness,
        least(until, last) - since AS steps, until <= last AS replaced,
        greatest(0, CASE WHEN maximize THEN target - fitness ELSE fitness - target END) AS potential
    FROM _stays JOIN (
        SELECT run_id, maximize, target,
            generations - (evaluations - coalesce(hit_at, evaluations)) AS last
        FROM runs
    ) USING (run_id)
    WHERE since <= last ORDER BY run_id, since"""
UNFIT = """
    SELECT min(run_id) FROM (
        SELECT run_id FROM (
            SELECT run_id, population, generation, evaluations - lag(evaluations) OVER (
                PARTITION BY run_id ORDER BY generation) AS spent FROM _timeline
        ) WHERE spent != 1 OR population != 0
        UNION ALL SELECT run_id FROM _stays GROUP BY run_id, since HAVING sum(copies) > 1
        UNION ALL SELECT run_id FROM _stays
        QUALIFY lead(since) OVER (PARTITION BY run_id ORDER BY since) != until
    )"""
COLUMNS = "run_id", "generation", "individual", "potential", "steps", "gain"


def drift(database: Database, run_ids: Sequence[int], potential: Potential | None) -> pl.DataFrame:
    """`gain` is the fall in potential over a parent's `steps`, all of it in the last."""
    parts = []
    with progress_bar("Measuring drift", len(run_ids)) as show:
        for start in range(0, max(len(run_ids), 1), RUNS_AT_ONCE):
            parts.append(_parents(database, run_ids[start : start + RUNS_AT_ONCE], potential))
            show(start + RUNS_AT_ONCE)
    fall = pl.col("potential") - pl.col("potential").shift(-1)
    parents = pl.concat(parts).with_columns(gain=pl.when("replaced").then(fall).otherwise(0))
    return parents.filter(pl.col("steps") > 0).select(COLUMNS)


def _parents(
    database: Database, run_ids: Sequence[int], potential: Potential | None
) -> pl.DataFrame:
    with database.read(run_ids) as session:
        if unfit := session.rows(UNFIT)[0][0]:
            raise QueryError(
                f"Drift needs one parent and one evaluation a generation. Run {unfit} has more."
            )
        if potential is None:
            return _checked(session.frame(PARENTS))
        parents, born = session.frame(PARENTS), dict(pedigrees(session))
    values = [
        part
        for (run_id,), own in parents.group_by("run_id", maintain_order=True)
        for part in _potentials(born[run_id], own["individual"].to_numpy(), potential)
    ]
    return parents.with_columns(potential=np.concatenate([np.empty(0), *values]))


def _checked(parents: pl.DataFrame) -> pl.DataFrame:
    distance = pl.col("potential")
    known = (distance.is_finite() & (distance > 0)).fill_null(False)
    if len(unknown := parents.filter(pl.col("steps") > 0, ~known)):
        raise QueryError(
            f"Give drift a potential. Run {unknown['run_id'][0]} has no target, or its fitness "
            "is too coarse to tell how far away that is."
        )
    return parents


def _potentials(pedigree: Pedigree, ids: Array, potential: Potential) -> Iterator[Array]:
    size = max(1, GENES_AT_ONCE // (64 * max(1, pedigree.words_each(ids))))
    for start in range(0, len(ids), size):
        distinct, rows = np.unique(ids[start : start + size], return_inverse=True)
        values = np.asarray(potential(pedigree.genomes(distinct).decode()), np.float64)
        if values.shape != distinct.shape:
            raise QueryError("A potential must give one number for each row of genomes.")
        yield values[rows]
