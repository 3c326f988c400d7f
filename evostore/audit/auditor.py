"""The order of an audit. Nothing in the file is used before it has been checked."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import duckdb

from evostore.audit.claims import Claim, read_claims
from evostore.audit.findings import CHECKS, CONSISTENCY, Audit, Fault
from evostore.audit.integrity import caches, definitions, digests, projections
from evostore.audit.integrity.published import Published, check_published
from evostore.errors import QueryError
from evostore.store.database import Database
from evostore.store.schema import FORMAT, TABLES
from evostore.store.session import Outdated, Session

if TYPE_CHECKING:
    from evostore.engines.setup import Plan

EVERY_RUN = "true"
MOST_PLACED = 20  # altered runs that are run again unasked
NAMED = "SELECT run_id, uuid FROM _ledger UNION SELECT run_id, uuid FROM _runs"


def audit_store(
    database: Database,
    runs: Sequence[int | str] | None,
    published: list[Published] | None,
    plans: "Mapping[str, Plan]",
    consistency: bool,
    rerun: bool,
) -> Audit:
    audit = Audit()
    try:
        with database.read(allow_damaged=True) as session:
            wrong = definitions.check_definitions(audit, session)
            if wrong & {*TABLES}:
                audit.give_up("the store's tables are not evostore's")
                return audit
            only = _condition(session, runs)
            claims = read_claims(session, only)
            intact = _check_integrity(audit, session, claims, only, published)
            if consistency or rerun:
                from evostore.audit.runs import check_runs, place_alterations  # They need numba.

                check_runs(audit, session, intact, only, plans, consistency, rerun)
                altered = sorted(claims.keys() - intact)[:MOST_PLACED]
                place_alterations(audit, session, {i: claims[i] for i in altered}, plans)
        if consistency and not wrong and not session.projection_error:
            sound = [run_id for run_id in intact if not audit.failed_any(run_id)]
            caches.check_caches(audit, database, sound, only)
    except (duckdb.Error, Outdated) as error:
        audit.note("digests", None, Fault(f"DuckDB cannot read the file: {error!s:.300}"))
        return audit
    audit.skip(["rerun"], intact, "--rerun was not given")
    reason = "it rests on a check that fails" if consistency else "--integrity leaves it out"
    audit.skip(CONSISTENCY, intact, reason)
    return audit


def _check_integrity(
    audit: Audit,
    session: Session,
    claims: dict[int, Claim],
    only: str,
    published: list[Published] | None,
) -> dict[int, Claim]:
    """Returns the runs whose events are intact."""
    digests.check_digests(audit, session, claims, only)
    if session.projection_error:
        audit.note("catalog", None, Fault(f"the log gives no catalog: {session.projection_error}"))
    elif session.format == FORMAT:
        projections.check_catalog(audit, session, list(claims), only)
    else:
        audit.skip(["catalog"], claims, definitions.describe_older_format(session))
    if only == EVERY_RUN:
        digests.check_none_is_missing(audit, claims)
    if published:
        check_published(audit, claims, published, whole_store=only == EVERY_RUN)
    else:
        audit.skip(["published"], claims, "no digests were given with --expect")
    intact = {i: claim for i, claim in claims.items() if not audit.failed("digests", i)}
    audit.skip(CHECKS.keys() - {"definitions"}, claims.keys() - intact, "its events are not intact")
    audit.listed = [claim.listing() for claim in intact.values() if len(claim.marks) > 1]
    return intact


def _condition(session: Session, runs: Sequence[int | str] | None) -> str:
    if runs is None:
        return EVERY_RUN
    known = {str(name): run_id for run_id, uuid in session.rows(NAMED) for name in (uuid, run_id)}
    for run in runs:
        if str(run) not in known:
            raise QueryError(f"{session.path} has no run {run}. `evostore runs` lists them.")
    ids = sorted({known[str(run)] for run in runs})
    if not ids:
        raise QueryError("There is nothing to audit: no run is selected.")
    return f"run_id BETWEEN {ids[0]} AND {ids[-1]} AND run_id IN ({', '.join(map(str, ids))})"
