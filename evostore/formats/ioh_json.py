"""IOHprofiler's present format: a JSON index for each function, and a data file for each size."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evostore.errors import LogError, unknown
from evostore.events.identity import STOP_REASONS, format_configuration
from evostore.formats import ioh_scale, logs
from evostore.formats.blocks import EVALUATIONS, Blocks, read_blocks
from evostore.formats.files import File
from evostore.formats.ioh_export import FACTS, OURS
from evostore.formats.ioh_scale import ROUNDING
from evostore.formats.listed import Entry, all_of_each, paired, runs_of, tracked
from evostore.formats.logs import Array, Log, Reading, Run, attribute
from evostore.suites import ProblemIdentity, identify_problem

VALUE = "raw_y"
OF_A_RUN = "instance", "evals", "best", OURS
PLACEHOLDERS = "unknown_suite", "algorithm_info", "", None
# Experiment attributes that describe a run, a problem or a machine, and not the algorithm.
BOOKKEEPING = re.compile(
    r"seed|budget|(?<![a-z])(runs?|reps?|repetitions?|trial|job|task|id|iid|instance|host(name)?|node"
    r"|date|time(stamp)?|user|path|folder|commit)(?![a-z])",
    re.IGNORECASE,
)


def index(file: File, reading: Reading) -> dict[File, list[Entry]]:
    """The runs of each data file. None if this is JSON of another kind."""
    text = file.read().decode("utf-8-sig", errors="replace")
    if not (file.named or '"scenarios"' in text or file.path.name.startswith("IOHprofiler")):
        return {}
    listed: dict[File, list[Entry]] = {}
    try:
        for path, entries in _scenarios(_loaded(text), reading):
            listed.setdefault(file.beside(path), []).extend(entries)
    except LogError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise LogError(f"It is not an index of IOHprofiler's: {cause}.") from None
    return listed


def _loaded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        # ioh escapes nothing in a name, and writes numbers that are not finite as C does.
        names = r'(?<="name": ")(.*)(", "info": ")(.*)(?="\})'
        text = re.sub(names, lambda m: json.dumps(m[1])[1:-1] + m[2] + json.dumps(m[3])[1:-1], text)
        text = re.sub(r"(?<=[ \[-])inf(?=[,\]}])", "Infinity", text)
        text = re.sub(r"(?<=[ \[])-?nan(?=[,\]}])", "NaN", text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LogError(f"It is truncated, or not JSON: {error}.") from None


def _scenarios(about: Any, reading: Reading) -> Iterator[tuple[str, list[Entry]]]:
    function, name, maximize = (about[k] for k in ("function_id", "function_name", "maximization"))
    if not isinstance(maximize, bool):
        raise TypeError(f"maximization is {maximize!r}, not true or false")
    notes = {"suite": about.get("suite"), "info": about["algorithm"].get("info")}
    shared = {key: value for key, value in notes.items() if value not in PLACEHOLDERS}
    attributes = {
        key: attribute(value)
        for given in about.get("experiment_attributes") or ()
        for key, value in given.items()
    }
    configuration = {key: x for key, x in attributes.items() if not BOOKKEEPING.search(key)}
    for scenario in about["scenarios"]:
        n = int(scenario["dimension"])
        problem = ProblemIdentity(str(name or f"f{function}"), maximize, None, None)
        if not any(OURS in run for run in scenario["runs"]):  # An export states its own problem.
            problem = identify_problem(problem.name, int(function), n, maximize, notes["suite"])
        facts = {
            "algorithm": str(about["algorithm"]["name"]),
            "problem": problem.name,
            "function_id": int(function),
            "maximize": reading.direction(problem.maximize),
            "n": n or None,
            "configuration": format_configuration(configuration),
        }
        entries = [_entry(facts, shared | attributes, run) for run in scenario["runs"]]
        yield scenario["path"], entries


def _entry(facts: dict[str, Any], shared: dict[str, Any], run: Any) -> Entry:
    own = {key: attribute(value) for key, value in run.items() if key not in OF_A_RUN}
    best, count = run.get("best") or {}, int(run["evals"])
    if not 0 <= count <= logs.MAX_COUNT:
        raise ValueError(f"a run has {count} evaluations")
    y = math.nan if best.get("y") is None else float(best["y"])
    found = min(int(best.get("evals", 0)), logs.MAX_COUNT), y, best.get("x") or ()
    stop_reason = source_sample = None
    if ours := run.get(OURS):
        facts = facts | {k: x if x is None else FACTS[k](x) for k, x in ours.items() if k in FACTS}
        stop_reason = next((x for x in STOP_REASONS if x == ours.get("stop_reason")), None)
        source_sample = ours.get("source_sample")
    entry = Entry(facts, int(run["instance"]), shared | own, count, found)
    return entry._replace(stop_reason=stop_reason, source_sample=source_sample)


def read(file: File, entries: list[Entry], reading: Reading) -> Log | None:
    blocks = read_blocks(file.read(), lambda header: tuple(header.split()), (VALUE,))
    if len(blocks.headers) > len(entries):
        blocks = _listed_first(entries, blocks)
    entries, blocks, _ = paired(entries, blocks, file, reading, _ends_early(entries, blocks))
    if not entries:
        return None
    sign = 1 if entries[0].facts["maximize"] else -1
    blocks = blocks[
        logs.in_order(blocks.owners, blocks.columns[EVALUATIONS], sign * blocks.columns[VALUE])
    ]
    columns, starts = blocks.columns, logs.starts_of(blocks.owners, len(entries))
    evaluations, fitness = columns.pop(EVALUATIONS), columns.pop(VALUE)

    # Each run's row at or before its best, as the index has that.
    times, bests = (np.array([entry.best[i] for entry in entries]) for i in (0, 1))
    sooner = np.add.reduceat(evaluations <= times[blocks.owners], starts[:-1], dtype=np.int64)
    rows = starts[:-1] + np.maximum(sooner - 1, 0)
    with np.errstate(all="ignore"):
        agrees = abs(fitness[rows] - bests) <= ROUNDING + 1e-12 * abs(bests)

    placed, positions = np.arange(len(fitness)), logs.take_positions(columns)
    if positions is None:
        placed, positions = _best_positions(entries, rows, agrees & (evaluations[rows] == times))
    others = [name for name in columns if re.fullmatch(r"[Ffy]\d+", name)]
    names = reading.columns.get("fitness", ())
    if not others and len(names) < 2:
        records = ioh_scale.Records(fitness, starts, np.where(agrees, rows, -1))
        facts = entries[0].facts
        if ioh_scale.is_reversed(facts, records):
            sign = -sign
            entries = [e._replace(facts=e.facts | {"maximize": sign > 0}) for e in entries]
            reading.note(
                file, f"Its {VALUE} improves against the stated direction, which is reversed."
            )
        penalties = columns.get("penalty")
        if penalties is None:
            penalties = np.zeros(len(fitness))
            penalties[placed] = ioh_scale.compute_penalties(facts, positions)
        fitness = ioh_scale.apply_penalties(records, penalties, sign)

    # The index does not name the logger's trigger. Only one on improvement never goes back.
    scores, onward = sign * fitness, np.ones(len(fitness), bool)
    onward[1:] = (scores[1:] > scores[:-1]) | (scores[1:] == scores[:-1]) & (
        (fitness[1:] != np.floor(fitness[1:])) | (fitness[1:] == 0)  # equal only by rounding
    )
    onward[starts[1:] - 1] = True  # the closing row
    onward[starts[:-1]] = evaluations[starts[:-1]] == 1

    improving = all_of_each(onward, starts) & agrees
    runs = runs_of(entries, starts, evaluations, improving, genome=logs.genome_of(positions))
    if len(names) > 1:
        fitness, runs = _objectives(names, columns | {VALUE: fitness}, runs)
        columns = {name: column for name, column in columns.items() if name not in names}
    elif others:
        both = ",".join([VALUE, *others])
        reading.notes.append(
            f"The fitness is {VALUE} alone, and {', '.join(others)} is kept as a metric. "
            f"To import them as several objectives, pass --column fitness={both}."
        )
    rest = tracked(columns)
    return Log("ioh", runs, blocks.owners, evaluations, fitness, None, placed, positions, **rest)


def _listed_first(entries: list[Entry], blocks: Blocks) -> Blocks:
    """ioh lists no run whose logged rows hold no improvement, so such a block can be anywhere."""
    count, places = len(blocks.headers), [-1]
    evaluations, values = blocks.columns[EVALUATIONS], blocks.columns[VALUE]
    bounds = logs.starts_of(blocks.owners, count)
    for time, best, _ in (entry.best for entry in entries):
        for place in range(places[-1] + 1, count):
            own = slice(bounds[place], bounds[place + 1])
            if np.isclose(values[own][evaluations[own] == time], best, 1e-12, ROUNDING).any():
                places.append(place)
                break
        else:
            return blocks
    ranks = np.argsort([*places[1:], *sorted({*range(count)} - {*places})])
    blocks.owners = ranks[blocks.owners]
    return blocks[np.argsort(blocks.owners, kind="stable")]


def _objectives(
    names: Sequence[str], columns: dict[str, Array], runs: list[Run]
) -> tuple[Array, list[Run]]:
    for name in (name for name in names if name not in columns):
        raise LogError(unknown("column", name, columns))
    senses = (bool(runs[0].identity.maximize),) * len(names)
    runs = [run._replace(identity=replace(run.identity, maximize=senses)) for run in runs]
    return np.column_stack([columns[name] for name in names]), runs


def _best_positions(entries: list[Entry], rows: Array, logged: Array) -> tuple[Array, Array]:
    n = entries[0].facts["n"]
    try:
        kept = [i for i in np.flatnonzero(logged).tolist() if len(entries[i].best[2]) == n]
        positions = np.array([entries[i].best[2] for i in kept], float)
        return rows[kept], positions.reshape(len(kept), n or 0)
    except (TypeError, ValueError):
        raise LogError("Its index has a best x that is not a list of numbers.") from None


def _ends_early(entries: list[Entry], blocks: Blocks) -> bool:
    """Whether the last block stops before its best, or lacks the closing row that others have."""
    count = len(blocks.headers)
    if count > len(entries) or not len(blocks.owners) or not entries[count - 1].length:
        return False
    ends = blocks.columns[EVALUATIONS][logs.starts_of(blocks.owners, count)[1:] - 1].tolist()
    *others, closed = (end >= (e.length or 0) for end, e in zip(ends, entries, strict=False))
    time, best, _ = entries[count - 1].best
    unmatched = time > ends[-1] and abs(float(blocks.columns[VALUE][-1]) - best) > ROUNDING
    closing = [end > e.best[0] for end, e in zip(ends[:-1], entries, strict=False)]
    return not closed and bool(unmatched or count < len(entries) or (all(others) and any(closing)))
