"""Writes the public views as Parquet, in the folders that Spark, Dask and Polars take for tables.

DuckDB writes them, since Polars' statistics mislead filters on NaN, and its writer can hang a fork.
"""

import hashlib
import re
from pathlib import Path

import polars as pl

from evostore.progress import progress_bar
from evostore.store.batches import by_events, sizes
from evostore.store.schema import SCRIPTS, script
from evostore.store.session import Session, literal

GROUP_EVENTS = 2_000_000  # Neighbouring runs share files, or short ones would give thousands.
# These compare runs with each other, or say which group to read, so they are not cut up.
WHOLE = {
    "runs": "runs JOIN run_groups USING (run_id) ORDER BY run_id",
    "samples": "samples JOIN run_groups USING (run_id) ORDER BY run_id",
    "default_targets": "default_targets",
}
OF_STAYS = {"members", "generations", "takeover", "parent_selection"}
PORTABLE = {"JSON": "VARCHAR", "HUGEINT": "BIGINT"}  # types that other readers lack or round


def write(session: Session, folder: Path, chosen: set[str]) -> None:
    """The folder must be the session's outlet. It locks the session for good."""
    session.db.execute("SET lock_configuration = true")
    parts = list(enumerate(by_events(sizes(session), GROUP_EVENTS)))
    pairs = [(run_id, group) for group, run_ids in parts for run_id in run_ids]
    groups = pl.DataFrame(pairs, {"run_id": pl.Int32, "run_group": pl.Int32}, orient="row")
    session.db.register("run_groups", groups.to_arrow())
    for view in chosen & WHOLE.keys():
        _copy(session, WHOLE[view], folder / view)
    views = sorted(chosen - WHOLE.keys())
    with progress_bar("Exporting", len(parts) * len(views)) as show:
        for group, run_ids in parts:
            session.restrict(run_ids)
            if chosen & OF_STAYS:  # Once, since it takes longer than all that they do with it.
                session.db.execute("CREATE OR REPLACE TEMP TABLE _stays AS FROM store.main._stays")
            for done, view in enumerate(views, group * len(views)):
                show(done, view)
                _copy(session, view, folder / view / f"run_group={group}")
    _write_checksums(folder)


def public_views() -> list[str]:
    return re.findall(r"^CREATE OR REPLACE VIEW ([a-z]\w*)", "\n".join(map(script, SCRIPTS)), re.M)


def _copy(session: Session, source: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    rows = session.db.sql(f"FROM {source}")
    columns = ", ".join(
        f'"{name}"::{PORTABLE[kind]} AS "{name}"' if kind in PORTABLE else f'"{name}"'
        for name, kind in zip(rows.columns, map(str, rows.types), strict=True)
    )
    file = literal(folder / "part-0.parquet")
    query = f"COPY (SELECT {columns} FROM {source}) TO {file} (FORMAT parquet, COMPRESSION zstd)"
    session.wait_for(lambda: session.db.execute(query))


def _write_checksums(folder: Path) -> None:
    """For `sha256sum -c`: Parquet itself reads a damaged file back as other data."""
    lines = []
    for path in sorted(folder.rglob("*.parquet")):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        lines.append(f"{digest}  {path.relative_to(folder).as_posix()}\n")
    (folder / "SHA256SUMS").write_text("".join(lines), encoding="ascii", newline="")
