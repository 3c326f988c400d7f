"""The append-only log and its ledger. docs/format.md describes the columns."""

from alembic import op

revision = "evostore_0001"
down_revision = None

# Naming the compression spares DuckDB from trying every method on each batch.
PACKED = "USING COMPRESSION bitpacking"
REPEATED = "USING COMPRESSION rle"


def _table(name: str, **columns: str) -> None:
    # No keys or indexes: rows arrive grouped by run, which is all that DuckDB needs to skip them.
    columns = {"run_id": f"INTEGER {REPEATED}", **columns}
    listed = ", ".join(f"{column} {kind} NOT NULL" for column, kind in columns.items())
    op.execute(f"CREATE TABLE {name} ({listed})")


def upgrade() -> None:
    _table("_ledger", uuid="VARCHAR", first_seq="BIGINT", events="BIGINT", digest="VARCHAR")
    _table("_marks", seq="BIGINT", generation="INTEGER", kind="VARCHAR", detail="VARCHAR")
    _table("_texts", id="INTEGER", text="VARCHAR")
    step = {
        "seq": f"BIGINT {PACKED}",
        "code": f"BIGINT {PACKED}",
        "rate_seq": "BIGINT",
        "fitness": "DOUBLE",
        "individual": f"INTEGER {PACKED}",
        "parent": f"INTEGER {PACKED}",
        "words": "UINTEGER[]",  # DuckDB stops compressing a signed column whose range overflows
    }
    _table("_steps", **step, generation=f"INTEGER {PACKED}", evaluation=f"BIGINT {PACKED}")
    _table("_trials", **step)
    _table(
        "_notes",
        seq=f"BIGINT {PACKED}",
        code="BIGINT",
        value="DOUBLE",
        generation=f"INTEGER {PACKED}",
        individual="INTEGER",
        text="INTEGER",
        reason="INTEGER",
        evidence="INTEGER",
        evaluation=f"BIGINT {PACKED}",
        before="DOUBLE",
        after="DOUBLE",
        trend="INTEGER",
        offspring="INTEGER",
        successes="INTEGER",
        child="INTEGER",
        best_rate="DOUBLE",
    )
