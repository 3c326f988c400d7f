"""Computes a session's samples once, for queries that read them several times."""

from evostore.store.session import Session

# Planning the views that compare runs with each other takes longer than most statistics do, so
# these conditions, which are necessary and cheap, decide whether they are read at all.
HAS_CONFIGURATIONS = "SELECT count(DISTINCT configuration) > 1 FROM _runs"
MAY_REPEAT = """
    SELECT count(DISTINCT sample) < count(*)
        OR (bool_or(is_imported) AND min(started_at) < max(started_at))
        OR count(DISTINCT digest) < count(*)
        OR EXISTS (
            FROM _finished a JOIN _improvements i
                ON (a.best_at, a.best_fitness) = (i.evaluation, i.fitness)
            WHERE a.run_id != i.run_id AND a.seed IS NULL AND NOT a.is_imported
                AND a.improvement_count >= 3)
    FROM _finished JOIN _digests USING (run_id)"""


def materialize_samples(session: Session) -> int:
    """Stores `_counted` as a temporary table, and returns its row count."""
    if not session.rows(HAS_CONFIGURATIONS)[0][0]:
        plain_labels = "SELECT run_id, algorithm AS label FROM _runs"
        session.db.execute(f"CREATE TEMP VIEW IF NOT EXISTS _labels AS {plain_labels}")
    session.db.execute("CREATE TEMP TABLE _finished AS FROM store.main._finished")
    if not session.rows(MAY_REPEAT)[0][0]:
        session.db.execute("CREATE TEMP VIEW _draws AS FROM _finished")
    [(row_count,)] = session.rows("CREATE TEMP TABLE _counted AS FROM store.main._counted")
    return int(row_count)
