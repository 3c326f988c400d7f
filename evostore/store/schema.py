"""Makes a store's tables, views and macros."""

from functools import cache
from importlib.resources import files
from string import Template

FORMAT = "evostore_0002"  # the newest migration
# The tables, views and macros that each older format defines besides the log. An upgrade drops
# these and no others, since any other name is the user's.
OLDER_FORMATS = {
    "evostore_0001": {
        "table": """
            _built _dimension _diversity _endings _improvements _keyframes _progress _retractions
            _runs""",
        "view": """
            _all_steps _catalog _counted _feasible _fitness _lined _rules _samples _scores _stays
            _teams _timeline collaborations collaborator_usage creations crossovers default_targets
            diversity evaluations events generation_metrics generations improvements
            intrinsic_dimension members metrics mutations parameter_changes parameters
            parent_selection runs samples selections takeover""",
        "macro": """
            _attempts _both _budgeted _ert _fixed_budget _has_objectives _hits _hitting_times _loss
            _name _not_built _objective _population _rule _score _shares _up_to attainment
            diversity_over ecdf ert fixed_budget fixed_target hitting_times intrinsic_dimension_by
            objective_improvements""",
    },
}
LOG_TABLES = ("_ledger", "_marks", "_texts", "_steps", "_trials", "_notes")
SEGMENT_TABLES = (*LOG_TABLES, "_keyframes")
CACHES = ("_built", "_diversity", "_dimension", "_keyframes")
PROJECTIONS = ("_runs", "_endings", "_retractions", "_progress", "_improvements")
TABLES = (*LOG_TABLES, *PROJECTIONS, *CACHES)
PROJECTION_SCRIPTS = "project", "project_release_1"
SCRIPTS = (
    "tables",
    "events",
    "runs",
    "samples",
    "curves",
    "runtime",
    "coevolution",
    "behaviour",
    "objectives",
)


@cache
def script(name: str) -> str:
    """A file of sql/, with the codes of events/rows.py filled in."""
    from evostore.events import rows

    text = (files(__package__) / "sql" / f"{name}.sql").read_text(encoding="utf-8")
    return Template(text).substitute(vars(rows))


@cache
def log_sql(from_format: str | None = None) -> str:
    """Creates the log's tables, or migrates those of `from_format`."""
    from evostore_migrations import upgrade_sql

    return upgrade_sql(f"{from_format}:head" if from_format else "head")


@cache
def projections_sql() -> str:
    """Replaces everything that is not the log with empty tables and this version's views."""
    from sqlalchemy.dialects import postgresql
    from sqlalchemy.schema import CreateTable, DropTable

    from evostore.store.catalog import Catalog

    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    catalog = [
        f"{statement.compile(dialect=dialect)};"
        for table in Catalog.metadata.sorted_tables
        for statement in (DropTable(table, if_exists=True), CreateTable(table))
    ]
    return "\n".join([*catalog, *map(script, SCRIPTS)])
