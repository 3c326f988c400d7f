"""Appends a segment to the log and its projections, exactly once."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

from evostore.progress import progress_bar
from evostore.store.batches import by_events, sizes
from evostore.store.schema import (
    LOG_TABLES,
    PROJECTION_SCRIPTS,
    SEGMENT_TABLES,
    projections_sql,
    script,
)
from evostore.store.session import ROW_GROUP, Session

if TYPE_CHECKING:
    from evostore.events.segment import Segment

REBUILD_BATCH_EVENTS = 20_000_000  # per step of the progress bar


def ingest(session: Session, segment: "Segment") -> list[int]:
    """Returns the rows of its ledger that hold new events, but not from where their run ends."""
    import numpy as np
    import pyarrow as pa

    arriving = segment["_ledger"].to_pydict()
    session.db.register("arriving", segment["_ledger"])
    known = (
        "SELECT uuid, run_id, max(events) FROM _ledger SEMI JOIN arriving USING (uuid) GROUP BY ALL"
    )
    stored = {uuid: (run_id, events) for uuid, run_id, events in session.rows(known)}
    [(last_id,)] = session.rows("SELECT coalesce(max(run_id), 0) FROM _ledger")

    # A piece lands only where its run's ledger ends: before that, it has landed already.
    run_ids, orphans = np.zeros(len(arriving["uuid"]), np.int32), []
    pieces = zip(arriving["uuid"], arriving["first_seq"], arriving["events"], strict=True)
    for i, (uuid, first_seq, end) in enumerate(pieces):
        run_id, events = stored.get(uuid, (last_id + 1, 0))
        if first_seq == events:
            run_ids[i], last_id = run_id, max(last_id, run_id)
            stored[uuid] = run_id, end
        elif end > events:
            orphans.append(i)
    if not run_ids.any():
        return orphans

    inserts = ""
    for name in SEGMENT_TABLES if session.projected else LOG_TABLES:
        column = run_ids.take(segment[name]["run_id"].to_numpy())
        table = segment[name].set_column(0, "run_id", pa.array(column))
        table = table if run_ids.all() else table.filter(column > 0)
        session.db.register(f"new{name}", in_row_groups(table))
        inserts += f"INSERT INTO {name} BY NAME FROM new{name};\n" * bool(len(table))
    scripts = PROJECTION_SCRIPTS if _may_hold_release_1(segment) else PROJECTION_SCRIPTS[:1]
    with session.transaction():
        session.append(inserts + "".join(map(script, scripts if session.projected else ())))
    return orphans


def _may_hold_release_1(segment: "Segment") -> bool:
    """False if each of its runs starts in it, and names a release."""
    details = segment["_marks"]["detail"].to_pylist()
    return sum('"release": ' in detail for detail in details) < len(segment["_ledger"])


def in_row_groups(table: Any) -> Any:
    """Batches are what DuckDB shares out between its threads."""
    return table.from_batches(table.to_batches(ROW_GROUP), table.schema)


def rebuild(session: Session) -> None:
    """Replaces every projection, view and macro of this version. Call it in a transaction."""
    session.db.execute(projections_sql())
    # Ranges and not lists of ids, so that rows of a run that the ledger lacks are projected too.
    starts = [run_ids[0] for run_ids in by_events(sizes(session), REBUILD_BATCH_EVENTS)[1:]]
    ranges = list(pairwise([-(2**31), *starts, 2**31]))
    with progress_bar(f"Rebuilding {session.path.name}", len(ranges)) as show:
        for done, (start, stop) in enumerate(ranges, 1):
            for name in LOG_TABLES:
                session.db.execute(
                    f"CREATE OR REPLACE TEMP VIEW new{name} AS FROM {name} "
                    f"WHERE run_id BETWEEN {start} AND {stop - 1}"
                )
            session.wait_for(lambda: session.append("".join(map(script, PROJECTION_SCRIPTS))))
            show(done)
    for name in LOG_TABLES:  # `ingest` registers a segment's tables under these names.
        session.db.execute(f"DROP VIEW temp.new{name}")
