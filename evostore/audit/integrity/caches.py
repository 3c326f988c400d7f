"""Makes the cached curves and the keyframes again from the log, and compares."""

import numpy as np
import polars as pl

from evostore.analysis.cache import measure
from evostore.audit.findings import Audit, Fault
from evostore.audit.integrity.projections import REBUILD
from evostore.errors import QueryError
from evostore.events import rows
from evostore.store.database import Database

DROP = "`evostore rebuild` drops it"
CACHED = """
    SELECT run_id, curve, window_size, count(*) FILTER (listed) FROM (
        SELECT run_id, curve, window_size, true AS listed FROM _built
        UNION ALL SELECT DISTINCT run_id, 'diversity', window_size, false FROM _diversity
        UNION ALL SELECT DISTINCT run_id, 'dimension', window_size, false FROM _dimension
    ) WHERE {} GROUP BY ALL ORDER BY ALL"""
FRAMED = """
    SELECT DISTINCT run_id, generation, population FROM _keyframes WHERE {} ORDER BY ALL"""


def check_caches(audit: Audit, database: Database, sound: list[int], only: str) -> None:
    """`sound` are the runs that can be replayed."""
    with database.read() as session:
        curves, frames = (session.rows(query.format(only)) for query in (CACHED, FRAMED))
    wanted = set(sound)
    for check, cached in (_check_curve, curves), (_check_keyframe, frames):
        for run_id, *which in cached:
            if run_id in wanted and not audit.failed("curves", run_id):
                with audit.checking("curves", run_id):
                    check(database, run_id, *which)
    audit.skip(["curves"], sound, "no curve is cached")


def _check_keyframe(database: Database, run_id: int, generation: int, population: int) -> None:
    """It is replayed from the keyframes before it, which have been checked."""
    from evostore.events.keyframes import keyframe
    from evostore.replay.descent import genomes_of
    from evostore.replay.moments import members

    fault = Fault(f"its keyframe of generation {generation} is not what the events give; {DROP}")
    if generation is None or population is None:
        raise fault
    with database.read([run_id]) as session:
        stored = session.rows(
            "SELECT individual, words FROM _keyframes "
            "WHERE generation = ? AND population = ? ORDER BY individual",
            [generation, population],
        )
        session.look_through({"_keyframes": f"FROM source WHERE generation < {generation}"})
        try:
            ids, copies, _ = members(session, generation, population)[1]
        except QueryError:
            raise fault from None
        genomes = genomes_of(session, ids.to_numpy())
    if ids.is_empty() or genomes.gene != rows.BIT:
        raise fault
    made = keyframe(generation, population, genomes.ids, genomes.words, int(genomes.lengths[0]))
    each = list(zip(ids, made.words.reshape(len(ids), -1).tolist(), strict=True))
    if stored != [member for member, count in zip(each, copies, strict=True) for _ in range(count)]:
        raise fault


def _check_curve(database: Database, run_id: int, curve: str, window: int, listed: int) -> None:
    what = f"its {curve} curve" + f" over a window of {window}" * bool(window)
    if curve not in ("diversity", "dimension") or not listed or window < 0:
        raise Fault(f"{what} is not one that evostore built; {REBUILD}")
    with database.read([run_id]) as session:
        stored = session.frame(f"FROM _{curve} WHERE window_size = {window}")
    parts = [part for [part] in measure(database, [run_id], [curve], window)]
    if fault := _curve_difference(stored, pl.concat(parts) if parts else stored.clear()):
        raise Fault(f"{what} {fault}; {REBUILD}")


def _curve_difference(stored: pl.DataFrame, made: pl.DataFrame) -> str | None:
    if len(stored) != len(made):
        return f"has {len(stored)} rows, but the events give {len(made)}"
    stored, made = (curve.sort("population", "generation") for curve in (stored, made))
    for name in made.columns:
        a, b = stored[name], made[name].cast(stored[name].dtype)
        same = a.eq_missing(b).to_numpy()
        if a.dtype.is_float():  # Another machine may round a logarithm otherwise.
            same = same | np.isclose(a.to_numpy(), b.to_numpy(), rtol=1e-9, atol=0)
        if not same.all():
            i = int(same.argmin())
            return f"has {name} = {a[i]} in generation {made['generation'][i]}, not {b[i]}"
    return None
