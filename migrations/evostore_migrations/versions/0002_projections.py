"""The log's tables are unchanged. This revision has other projections, views and macros."""

revision = "evostore_0002"
down_revision = "evostore_0001"


def upgrade() -> None:
    """evostore rebuilds the projections, views and macros after every migration."""
