"""Takes the runs whose events are intact through the checks of consistency, and the rerun."""

from collections.abc import Mapping
from dataclasses import replace

from evostore.audit.claims import Claim
from evostore.audit.consistency.chance import Trial
from evostore.audit.consistency.history import read_history
from evostore.audit.consistency.inspection import CHECKS, OF_AN_ENGINE, inspect
from evostore.audit.findings import Audit
from evostore.audit.origin import Origin, check_labels, find_origin
from evostore.audit.rerun import check_rerun
from evostore.engines.setup import Plan
from evostore.events.identity import canonical
from evostore.progress import progress_bar
from evostore.store.reader import SOURCES, Stream
from evostore.store.session import Session


def check_runs(
    audit: Audit,
    session: Session,
    claims: Mapping[int, Claim],
    only: str,
    plans: Mapping[str, Plan],
    consistency: bool,
    rerun: bool,
) -> None:
    origins = _origins(audit, claims, plans)
    run_ids = sorted(run_id for run_id in claims if not audit.failed("labels", run_id))

    if consistency:
        streams, trial = _streams(session, only), Trial(len(run_ids))
        with progress_bar("Checking consistency", len(run_ids)) as show:
            for done, run_id in enumerate(run_ids):
                show(done)
                _inspect(audit, trial, streams, run_id, claims[run_id], origins.get(run_id))
        trial.conclude(audit)
    if rerun:
        streams = _streams(session, only)
        with progress_bar("Running again", len(origins)) as show:
            for done, run_id in enumerate(sorted(origins)):
                show(done)
                with audit.checking("rerun", run_id):
                    check_rerun(run_id, claims[run_id], origins[run_id].plan(), streams)


def place_alterations(
    audit: Audit, session: Session, altered: Mapping[int, Claim], plans: Mapping[str, Plan]
) -> None:
    """A digest only says that a segment changed. A rerun, if there can be one, names the event."""
    for run_id, claim in altered.items():
        attempt = Audit()  # Only a difference counts: nothing holds of a run that is not intact.
        with attempt.checking("rerun", run_id):
            plan = find_origin(claim, plans).plan()
            check_rerun(run_id, claim, plan, _streams(session, f"run_id = {run_id}"))
        audit.adopt_placed(attempt)


def _origins(
    audit: Audit, claims: Mapping[int, Claim], plans: Mapping[str, Plan]
) -> dict[int, Origin]:
    origins: dict[int, Origin] = {}
    sound: dict[str, Origin] = {}  # The seeds of a configuration share its labels.
    for run_id, claim in claims.items():
        configuration = canonical(claim.identity.without("seed"))
        with audit.checking("labels", run_id):
            if configuration in sound:
                origins[run_id] = replace(sound[configuration], identity=claim.identity)
            else:
                origins[run_id] = find_origin(claim, plans)
                check_labels(origins[run_id])
                sound[configuration] = origins[run_id]
        if audit.failed("labels", run_id):
            origins.pop(run_id, None)
            audit.skip([*CHECKS, "rerun"], [run_id], "it rests on labels, which fails")
        elif run_id not in origins:
            audit.skip([*OF_AN_ENGINE, "rerun"], [run_id], audit.detail("labels", run_id))
    return origins


def _streams(session: Session, only: str) -> dict[str, Stream]:
    return {name: Stream(session, name, only) for name in SOURCES}


def _inspect(
    audit: Audit,
    trial: Trial,
    streams: dict[str, Stream],
    run_id: int,
    claim: Claim,
    origin: Origin | None,
) -> None:
    # Putting ties in their exact order takes every genome at once.
    extra = (claim.identity.n or 0) // 8 if origin and origin.exact else 0
    history = read_history(streams, run_id, claim, extra)
    tallies = inspect(audit, run_id, history, origin)
    trial.judge(audit, run_id, claim.identity, tallies)
    if not history.whole:
        reason = f"it holds in the first {history.end:,} events, and the run is too long for more"
        audit.withhold(CHECKS, run_id, reason)
