"""Makes the catalog again from the log, and compares."""

import re

import duckdb

from evostore.audit.findings import Audit, Fault
from evostore.store.schema import LOG_TABLES, PROJECTION_SCRIPTS, PROJECTIONS, script
from evostore.store.session import Session

# This table has a row for each segment, so only its totals can be made again.
PROGRESS = """
    SELECT run_id, max(evaluations) AS evaluations, max(generations) AS generations,
        max(first_length) AS n, arg_max(best_fitness, best_at) AS best_fitness,
        max(best_at) AS best_at, sum(improvement_count) AS improvement_count,
        min(hit_at) AS hit_at, min(hit_generation) AS hit_generation,
        max(problem_suffix) AS problem_suffix, bool_or(is_misrecorded) AS is_misrecorded
    FROM {} GROUP BY run_id"""
DIFFERENT = """
    WITH stored AS NOT MATERIALIZED (FROM ({0}) WHERE {2}), made AS NOT MATERIALIZED ({1})
    SELECT run_id, min(s) FILTER (side = 1), min(s) FILTER (side = 2) FROM (
        SELECT run_id, 1 AS side, s FROM (FROM stored EXCEPT ALL FROM made) s
        UNION ALL SELECT run_id, 2, s FROM (FROM made EXCEPT ALL FROM stored) s
    ) GROUP BY run_id"""
REBUILD = "`evostore rebuild` makes it again from the log"


def check_catalog(audit: Audit, session: Session, run_ids: list[int], only: str) -> None:
    """Of the runs that meet `only` and whose digests hold. Others might not even project."""
    broken = [str(run_id) for run_id in run_ids if audit.failed("digests", run_id)]
    only += f" AND run_id NOT IN ({', '.join(broken)})" * bool(broken)
    for table in LOG_TABLES:
        session.db.execute(f"CREATE OR REPLACE TEMP VIEW new{table} AS FROM {table} WHERE {only}")
    for table in PROJECTIONS:
        session.db.execute(f"CREATE TEMP TABLE made{table} AS FROM {table} LIMIT 0")
    try:
        project = re.sub(r"(?<=INSERT INTO )_", "made_", "".join(map(script, PROJECTION_SCRIPTS)))
        session.wait_for(lambda: session.db.execute(project))
    except duckdb.DataError as error:
        audit.note("catalog", None, Fault(f"the log gives no catalog: {error!s:.200}"))
        return
    for table in PROJECTIONS:
        source = PROGRESS if table == "_progress" else "FROM {}"
        query = DIFFERENT.format(source.format(table), source.format(f"made{table}"), only)
        for run_id, stored, made in session.rows(query):
            audit.note("catalog", run_id, Fault(f"{_difference(table, stored, made)}; {REBUILD}"))
    for run_id in run_ids:
        if not audit.failed("digests", run_id):
            audit.note("catalog", run_id, None)


def _difference(table: str, stored: dict[str, object] | None, made: dict[str, object]) -> str:
    if not (stored and made):
        return f"{table} {'has a row too many' if stored else 'lacks a row'}"
    name = next(name for name in stored if repr(stored[name]) != repr(made[name]))
    return f"{table} has {name} = {stored[name]!r:.80}, but the events give {made[name]!r:.80}"
