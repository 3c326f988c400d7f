"""Runs with several objectives have no fitness, until one objective is chosen to stand for it.

The choice changes what a session's tables show, so every analysis of fitness works as it is.
"""

from numbers import Integral

from evostore.errors import QueryError
from evostore.store.session import Session

SEVERAL = "SELECT run_id, len(maximize_each) FROM _runs WHERE {} ORDER BY 2, 1 LIMIT 1"
STEPS = """
    CREATE TEMP VIEW _all_steps AS
    SELECT s.* REPLACE (
        CASE WHEN _has_objectives(code) THEN _objective(words, {0}) ELSE s.fitness END AS fitness,
        code | CASE WHEN b.run_id IS NULL THEN 0 ELSE {1} END AS code)
    FROM store.main._all_steps s LEFT JOIN _bests b
        ON (b.run_id, b.evaluation, true) = (s.run_id, s.evaluation, _has_objectives(code))"""
LENSES = {
    "_runs": """
        SELECT * REPLACE (
            coalesce(maximize, maximize_each[{0}]) AS maximize,
            problem || CASE WHEN maximize IS NULL THEN ', objective {0}' ELSE '' END AS problem)
        FROM source""",
    "_improvements": "FROM source UNION ALL BY NAME FROM _bests",
    "_progress": """
        FROM source UNION ALL BY NAME
        SELECT run_id, evaluation AS best_at, fitness AS best_fitness FROM _bests""",
}


def choose(session: Session, objective: int | None) -> None:
    """From now on, this objective is the fitness of the session's runs that have several."""
    from evostore.events.rows import IMPROVED

    if objective is None:
        return
    check(session, objective)
    session.db.execute(f"CREATE TEMP TABLE _bests AS FROM objective_improvements({objective})")
    session.db.execute(STEPS.format(objective, IMPROVED))
    session.look_through({table: lens.format(objective) for table, lens in LENSES.items()})


def check(session: Session, objective: int) -> None:
    if not isinstance(objective, Integral) or isinstance(objective, bool) or objective < 1:
        raise QueryError(f"Objectives are numbered from 1, so there is no objective {objective!r}.")
    fewest = session.rows(SEVERAL.format("maximize_each IS NOT NULL"))
    for run_id, count in fewest or session.rows("SELECT run_id, 1 FROM _runs LIMIT 1"):
        if objective > count:
            raise QueryError(f"There is no objective {objective}: run {run_id} has {count}.")


def question(session: Session, python: str = "runs.objective(1)") -> str | None:
    """What to ask the user, if some run of the session has no fitness."""
    for run_id, count in session.rows(SEVERAL.format("maximize IS NULL")):
        return (
            f"Run {run_id} has {count} objectives, and this needs one. Say which, "
            f"with --objective 1 or in Python {python}. `curve hypervolume` takes them all."
        )
    return None


def require_one(session: Session, python: str = "runs.objective(1)") -> None:
    if asked := question(session, python):
        raise QueryError(asked)
