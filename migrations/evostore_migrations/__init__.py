"""The history of the store's format. Projections and views are rebuilt, so need no SQL here."""

from io import StringIO
from pathlib import Path

from alembic import command
from alembic.config import Config


def upgrade_sql(revisions: str = "head") -> str:
    """The SQL for a new store, or with "OLD:head" the SQL that upgrades one."""
    sql = StringIO()
    config = Config(output_buffer=sql)
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revisions, sql=True)
    return sql.getvalue()
