"""Brings logs into a store. Each run lands whole, and a bad file keeps no other out."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evostore.errors import LogError, unknown
from evostore.events.identity import STOP_REASONS, Identity, canonical
from evostore.formats import roles
from evostore.formats.batch import Batch
from evostore.formats.files import File, collections, files_at
from evostore.formats.finding import logs_in
from evostore.formats.logs import MAX_COUNT, RESOLUTIONS, Log, Reading, attribute
from evostore.formats.naming import Namer, StoredRun
from evostore.formats.nevergrad import OPTIMIZER_PREFIX
from evostore.store.database import Database
from evostore.store.delivery.outbox import SEGMENT_BYTES
from evostore.suites import identify_problem

SMALL_BATCH = 24 << 20  # bytes: below this, a write costs too much for each row
STORED_RUNS = """
    SELECT uuid, digest, source_location,
        source_index + 1 = try_cast(provenance ->> 'run_count' AS INTEGER)
    FROM _runs JOIN (SELECT run_id, digest FROM _ledger WHERE first_seq = 0) USING (run_id)
    WHERE key = uuid ORDER BY run_id"""
NAMES = "algorithm", "problem", "experiment"
PLACEHOLDERS = "algorithm_name", "ALG", "PUT ALGORITHM NAME", ""
NOT_SETTABLE = "fitness", "parameter", "evaluation", "maximize", "source_sample"
SETTABLE = [*(role for role in roles.ROLES if role not in NOT_SETTABLE), "decimal"]
# Settings that are no choice of the experimenter's.
REMARKS = {
    "comment",
    "suite",
    "unfinished",
    "coco_version",
    "data_format",
    "error",
    "elapsed_budget",
}


def check(reading: Reading) -> None:
    for role, names in reading.columns.items():
        if role not in roles.ROLES:
            raise LogError(f"{unknown('role', role, roles.ROLES)} Write ROLE=COLUMN.")
        if not names or (len(names) > 1 and role not in roles.SEVERAL):
            raise LogError(f"The {role} takes one column, not {len(names)}.")
    for role, value in reading.values.items():
        if role not in SETTABLE:
            raise LogError(unknown("thing to set", role, SETTABLE))
        if not value.strip():
            raise LogError(f"Give {role} a value, as in {role}=VALUE.")
        if role == "resolution" and value not in RESOLUTIONS[1:]:
            raise LogError(unknown(role, value, RESOLUTIONS[1:]))
        if role == "stop_reason" and value not in STOP_REASONS:
            raise LogError(unknown(role, value, STOP_REASONS))
        if role in ("target", "optimum"):
            _parse_fitness(role, value)


def _parse_fitness(role: str, text: str) -> float:
    try:
        if not math.isnan(fitness := float(text)):
            return fitness
    except ValueError:
        pass
    raise LogError(f"The {role} is a number, not {text!r}.")


def _parse_budget(text: str) -> int:
    if isinstance(budget := attribute(text), int) and 1 <= budget <= MAX_COUNT:
        return budget
    raise LogError(f"The budget is a whole number of evaluations, 1 or more, not {text!r}.")


def import_logs(database: Database, paths: Sequence[Path], reading: Reading) -> set[str]:
    """Returns the uuid of every run found. The store takes none that it has already."""
    started_at = datetime.now(UTC).replace(tzinfo=None).isoformat()
    with database.read() as session:
        namer = Namer(StoredRun(*row) for row in session.rows(STORED_RUNS))
    batch, found = Batch(started_at), set[str]()
    settings: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    # One batch is written while the next is read.
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(Batch(started_at).deliver, database)  # empty, and so done at once
        for files in collections(_files(paths, reading), reading):
            namer.next_collection()
            for file, log in logs_in(files, reading):
                _relabel(log, file, reading)
                for own in (run.identity for run in log.runs):
                    group = own.algorithm, own.problem, own.n, canonical(own.configuration)
                    settings[group].append(own.settings)
                found.update(batch.add(log, namer, file))
                if batch.nbytes >= (SMALL_BATCH if writing.done() else SEGMENT_BYTES):
                    writing.result()
                    writing, batch = writer.submit(batch.deliver, database), Batch(started_at)
        writing.result()
    batch.deliver(database)
    _note_pooling(settings, reading)
    return found


def _files(paths: Sequence[Path], reading: Reading) -> list[File]:
    """Each only once, however many of the paths lead to it."""
    found: dict[str, File] = {}
    for path in paths:
        with reading.of(path):
            if not (files := files_at(path)):
                raise LogError("It holds no log of IOHprofiler or COCO, and no table.")
            for file in files:
                found.setdefault(os.path.realpath(file.path), file)
    return list(found.values())


def _relabel(log: Log, file: File, reading: Reading) -> None:
    """With what the user set. The experiment is by default the name of what they imported."""
    told: dict[str, Any] = {k: x for k, x in reading.values.items() if k in (*NAMES, "resolution")}
    for role in reading.values.keys() & {"target", "optimum"}:
        told[role] = _parse_fitness(role, reading.values[role])
    if "budget" in reading.values and log.runs[0].identity.budget is None:
        told["budget"] = _parse_budget(reading.values["budget"])
    if "algorithm" not in told and (name := log.runs[0].identity.algorithm) in PLACEHOLDERS:
        reading.notes.append(
            f"Runs named {name!r} are pooled, as that is a logger's default. "
            "To name them, import each algorithm's logs with --set algorithm=NAME."
        )
    before = None
    for i, run in enumerate(log.runs):
        if run.identity is not before:  # Neighbours mostly share one.
            before = run.identity
            facts = _apply_problem_identity(before) | told
            facts["experiment"] = facts["experiment"] or file.origin
            if before.objectives > 1:
                facts["target"] = facts["optimum"] = None
            identity = Identity(**facts)
        stop_reason = reading.values.get("stop_reason", run.stop_reason)
        log.runs[i] = run._replace(identity=identity, stop_reason=stop_reason)
    if log.prints and (names := [told[k] for k in NAMES[:2] if k in told]):
        log.prints = [own + canonical(names).encode() for own in log.prints]


def _apply_problem_identity(logged: Identity) -> dict[str, Any]:
    """The fields of `logged`. A problem that is built in gets its name and its optimum."""
    problem = identify_problem(logged.problem, logged.function_id, logged.n, bool(logged.maximize))
    if problem.optimum is None or problem.maximize != logged.maximize:
        return logged.without()
    target = problem.optimum if logged.target is None else logged.target
    return logged.without() | {
        "problem": problem.name,
        "optimum": problem.optimum,
        "target": target,
    }


def _note_pooling(settings: dict[tuple[Any, ...], list[Any]], reading: Reading) -> None:
    """A setting with few values is likely a choice. One that differs in each run is a result."""
    mixed: dict[str, str] = {}
    for (algorithm, *_), each in settings.items():
        if each.count(each[0]) == len(each):
            continue
        for name in {name for own in each for name in own} - REMARKS - mixed.keys():
            if (
                not name.startswith(OPTIMIZER_PREFIX)
                and 1 < len({repr(own.get(name)) for own in each}) <= len(each) / 2
            ):
                mixed[name] = algorithm
    if mixed:
        names = sorted(mixed)
        reading.notes.append(
            f"Runs that differ in {', '.join(names[:8])} share one algorithm's name, such as "
            f"{mixed[names[0]]}, so statistics pool them. `compare --by {names[0]}` parts them."
        )
