"""CSV and Parquet tables: a row for each evaluation, each generation, or each whole run."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from evostore.errors import LogError
from evostore.events.identity import STOP_REASONS
from evostore.formats import logs, roles
from evostore.formats.courses import generations_of, timed
from evostore.formats.files import File
from evostore.formats.logs import Array, Log, Reading, Run
from evostore.formats.sheet import Sheet


def read(file: File, reading: Reading) -> Log | None:
    try:
        return _log(Sheet(file, reading), file, reading)
    except roles.NoLog as error:
        if file.named or reading.columns:
            raise
        reading.note(file, f"It does not look like a log, and is left out. {error}")
        return None


def _log(sheet: Sheet, file: File, reading: Reading) -> Log:
    if not sheet.size:
        raise LogError("It has no rows below its header.")
    for name, one, other in sheet.lookalikes():
        reading.note(file, f"Its {name} has both {one!r} and {other!r}, which count as two.")
    generations = generations_of(sheet)
    scores = [sheet.numbers(name) for name in sheet.of("fitness")]
    fitness = np.column_stack([column.to_numpy() for column in scores])
    order, owners, evaluations = timed(sheet, generations, fitness)
    starts = logs.starts_of(owners, owners[-1] + 1)
    if (count := len(starts) - 1) < len(owners) and not sheet.of("run", "seed") and count > 1:
        reading.note(file, f"No column names its runs. By the order of its rows, it has {count}.")

    settings, parameters, metrics = _other_columns(sheet, order, starts)
    # A row without a fitness says only that its run went on. A run without any has failed.
    scored = ~np.any([column.is_null().to_numpy() for column in scores], axis=0)[order]
    if (empty := len(order) - scored.sum()) and count < len(order):
        reading.note(file, f"{empty:,} of its rows have no fitness, and count only as time spent.")
    valued = np.logical_or.reduceat(scored, starts[:-1])
    scored[starts[1:][~valued] - 1] = True
    runs = _runs(sheet, file, reading, order[starts[:-1]], evaluations[starts[1:] - 1], settings)
    signs = np.array([1 if np.any(run.identity.maximize) else -1 for run in runs])
    kept = np.flatnonzero(scored)
    kept = kept[
        logs.in_order(owners[kept], evaluations[kept], (signs[owners] * fitness[order, 0])[kept])
    ]
    rows, sizes = order[kept], np.bincount(owners[kept]).tolist()

    metrics = {name: column[rows] for name, column in metrics.items()}
    positions = logs.take_positions(metrics)
    placed = None if positions is None else np.flatnonzero(~np.isnan(positions).any(axis=1))
    positions = None if positions is None else positions[placed]
    genome, coarsest = logs.genome_of(positions), "final" if count == len(order) else "sampled"
    # Only the rows themselves can show that a log is full.
    stated = sheet.read_choices("resolution", logs.RESOLUTIONS[1:], order[starts[:-1]])
    stop_reasons = sheet.read_choices("stop_reason", STOP_REASONS, order[starts[1:] - 1])
    for i, run in enumerate(runs):
        resolution = "full" if sizes[i] == run.length else stated[i] or coarsest
        identity = replace(run.identity, genome=genome, resolution=resolution)
        status = run.status if valued[i] else "failed"
        runs[i] = run._replace(identity=identity, status=status, stop_reason=stop_reasons[i])
    log = Log(sheet.format, runs, owners[kept], evaluations[kept], fitness[rows])
    log.fitness = log.fitness if len(scores) > 1 else log.fitness[:, 0]
    log.generations = None if generations is None else generations[rows]
    log.placed, log.positions, log.metrics = placed, positions, metrics
    log.parameters = {name: column[rows] for name, column in parameters.items()}
    log.prints = _prints(log, named=bool(sheet.of("algorithm")))
    return log


def _other_columns(
    sheet: Sheet, order: Array, starts: Array
) -> tuple[dict[str, list[Any]], dict[str, Array], dict[str, Array]]:
    """Settings, which hold for a whole run; and parameters and metrics, which change within it."""
    used = sheet.of(*(role for role in sheet.roles if role not in ("parameter", "run")))
    settings: dict[str, list[Any]] = {}
    parameters: dict[str, Array] = {}
    metrics: dict[str, Array] = {}
    firsts = np.repeat(order[starts[:-1]], np.diff(starts))
    for name, column in sheet.cells.columns.items():
        if name in used:
            continue
        is_gene = re.fullmatch(r"x\d+", name)
        if not is_gene and column.gather(order).eq_missing(column.gather(firsts)).all():
            settings[name] = sheet.values(name, order[starts[:-1]])
        is_parameter = name in sheet.of("parameter")
        if (is_parameter or name not in settings) and (
            numbers := sheet.numbers_if_any(name)
        ) is not None:
            (parameters if is_parameter else metrics)[name] = numbers.to_numpy()
    return settings, parameters, metrics


def _runs(
    sheet: Sheet, file: File, reading: Reading, rows: Array, ends: Array, settings: dict[str, Any]
) -> list[Run]:
    """From the first of each run's `rows`."""
    columns = {role: sheet.labels(role, rows) for role in ("algorithm", "problem", "experiment")}
    facts: dict[str, list[Any]] = {role: own for role, own in columns.items() if own}
    for role in "function_id", "n", "instance", "budget", "run_length":
        if (counts := sheet.counts(role)) is not None:
            facts[role] = counts.gather(rows).to_list()
    for role in "target", "optimum":
        for name in sheet.of(role):
            facts[role] = sheet.numbers(name).fill_nan(None).gather(rows).to_list()
    for name in sheet.of("seed"):
        facts["seed"] = [_seed(text) for text in sheet.texts(name).gather(rows)]
    for name in sheet.of("source_sample"):
        facts["source_sample"] = sheet.texts(name).gather(rows).to_list()
    for name in sheet.of("failure"):
        settings[name] = facts["failure"] = sheet.values(name, rows)
    if "problem" not in facts and "function_id" not in facts:
        reading.note(file, "It names no problem. Pass --set problem=NAME to compare its runs.")

    likely = [roles.MAXIMIZED.get(roles.plain(name)) for name in sheet.of("fitness")]
    # With one row for each run, a column that differs in most of them is a result.
    is_final = len(rows) == sheet.size
    results = {k for k, x in settings.items() if is_final and len({*x}) > max(1, len(rows) / 2)}
    runs = []
    for i, (stated, end) in enumerate(zip(sheet.directions(rows), ends.tolist(), strict=True)):
        own = {role: values[i] for role, values in facts.items()}
        senses = tuple(reading.direction(stated, sense) for sense in likely)
        own["maximize"] = senses if len(senses) > 1 else senses[0]
        own["settings"] = {name: x[i] for name, x in settings.items() if x[i] is not None}
        own["configuration"] = logs.select_configuration(
            {name: x for name, x in own["settings"].items() if name not in results}
        )
        function = own.get("function_id")
        own.setdefault("problem", "unknown" if function is None else f"f{function}")
        length, failed = max(end, own.pop("run_length", None) or 0), own.pop("failure", None)
        source_sample = own.pop("source_sample", None)
        identity = logs.describe(**{"algorithm": file.path.stem, "n": None} | own)
        runs.append(Run(identity, length, "failed" if failed else "finished", None, source_sample))
    return runs


def _seed(text: str | None) -> int | None:
    """Any other seed still tells runs apart."""
    found = re.fullmatch(r"(\d{1,19})([.,]0+)?", text or "")
    return int(found[1]) if found and int(found[1]) < 2**63 else None


def _prints(log: Log, named: bool) -> list[bytes]:
    """Without an algorithm's name that is only the file's, which a copy need not have."""
    skipped = ("experiment", "resolution", "genome", *(() if named else ("algorithm",)))
    about = [(run.identity.without(*skipped), run.length) for run in log.runs]
    return logs.prints(about, log.owners, log.evaluations, log.fitness)
