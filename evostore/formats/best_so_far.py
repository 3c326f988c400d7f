"""The data files of COCO and of IOHprofiler's legacy format, whose rows hold the best so far."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from evostore.errors import LogError
from evostore.formats import info, logs
from evostore.formats.blocks import EVALUATIONS, Blocks, read_blocks, stacked
from evostore.formats.files import DATA, File
from evostore.formats.listed import Entry, all_of_each, only, paired, runs_of, tracked
from evostore.formats.logs import Array, Log, Reading
from evostore.suites import MAXIMIZES

# With a space at their start, so that no tracked parameter has such a name.
CURRENT, BEST, MEASURED, SKIPPED, SHIFTED = " current", " best", " measured", " skipped", " shifted"
CONSTRAINTS = "constraint_evaluations"


def read(file: File, entries: list[Entry], reading: Reading) -> Log | None:
    """A `.dat` file has rows at targets. Its twins have more of the same runs, as at budgets."""
    stem = file.name.removesuffix(file.path.suffix)
    twins = [replace(file, name=stem + suffix) for suffix in DATA]
    file, *twins = [own for own in dict.fromkeys([file, *twins]) if own.path.is_file()] or [file]
    n = entries[0].facts["n"]
    blocks = _read_data(file, n)
    coco = blocks.headers[0].startswith("%")
    if len(blocks.headers) < len(entries):  # A run that made no evaluation may have no block.
        entries = [entry for entry in entries if entry.length != 0]
    maximize = _direction(entries, blocks, coco, reading)
    listed = len(entries)
    # Where later runs are lost, nothing shows whether the last one that is left is whole.
    short = len(blocks.headers) < listed or (not coco and _lacks_its_best(entries, blocks))
    entries, blocks, kept = paired(entries, blocks, file, reading, short)
    if not entries:
        return None
    entries = [
        info.completed(entry, maximize, coco, "Fref" not in blocks.headers[0]) for entry in entries
    ]
    about = [entry[:5] for entry in entries]
    prints = logs.prints(about, blocks.owners, blocks.columns[EVALUATIONS], blocks.columns[BEST])

    pieces = [(blocks.owners, blocks.columns)]
    for twin in twins:
        with reading.of(twin):
            more = _read_data(twin, n)
            if len(more.headers) > len(blocks.headers) >= listed:
                raise LogError("It has more runs than its index lists, so it is left out.")
            if len(more.headers) <= kept[-1] or (more.cut and entries[-1].length is not None):
                reading.fault(twin, "It is truncated, so some best values at a budget are lost.")
            more = only(more, kept.tolist())
            pieces.append((more.owners, more.columns))
    if coco and not any(own.suffix == ".tdat" for own in (file, *twins)):
        lost = replace(file, name=f"{stem}.tdat")
        reading.fault(lost, "It is missing, so best values are known only where targets were hit.")

    sign = 1 if maximize else -1
    merged = Blocks([blocks.headers[i] for i in kept], *stacked(pieces))
    order = logs.in_order(merged.owners, merged.columns[EVALUATIONS], sign * merged.columns[BEST])
    return replace(_log(entries, merged[order], sign, coco), prints=prints)


def _read_data(file: File, n: int) -> Blocks:
    """As in cocopp, time is the evaluations of the function plus those of the constraints."""
    blocks = read_blocks(file.read(), partial(_names, n), (BEST,))
    if CONSTRAINTS in blocks.columns:
        spent = logs.counts(np.nan_to_num(blocks.columns[CONSTRAINTS]), "Constraint evaluations")
        blocks.columns[EVALUATIONS] = blocks.columns[EVALUATIONS] + spent
    return blocks


def _names(n: int, header: str) -> tuple[str, ...]:
    if header.startswith("%"):
        second = CONSTRAINTS if "g evaluations" in header.partition("|")[2] else CURRENT
        # For a short while, COCO wrote both the constraint evaluations and the current value.
        fourth = [CURRENT] if re.search(r"Fopt \| noise-free", header) else []
        positions = (f"x{i}" for i in range(min(n, 10**4)))
        return EVALUATIONS, second, BEST, *fourth, MEASURED, SKIPPED, *positions
    names = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', header)]
    if len(names) == 2:
        return EVALUATIONS, BEST
    # The fourth and fifth are the second and third after the instance's shift and scale.
    return (EVALUATIONS, CURRENT, BEST, SKIPPED, SHIFTED)[: len(names)] + tuple(names[5:])


def _direction(entries: list[Entry], blocks: Blocks, coco: bool, reading: Reading) -> bool:
    if coco or not entries:
        return reading.direction(False)
    stated, best = entries[0].facts["maximize"], blocks.columns[BEST]
    within = ~logs.firsts(blocks.owners)[1:]
    rises, falls = (within & (best[1:] > best[:-1])).any(), (within & (best[1:] < best[:-1])).any()
    if stated is None and rises != falls:
        stated = bool(rises)
    return reading.direction(stated, MAXIMIZES.get(str(entries[0].settings.get("suite")).lower()))


def _lacks_its_best(entries: list[Entry], blocks: Blocks) -> bool:
    """Whether the last block ends on another value than its index gives, as no other does."""
    count = len(blocks.headers)
    if count > len(entries) or not len(blocks.owners):
        return False
    ends = logs.starts_of(blocks.owners, count)[1:] - 1
    stated = np.array([e.best if isinstance(e.best, int | float) else np.nan for e in entries])
    finals = np.array([blocks.columns[k][ends] for k in (BEST, SHIFTED) if k in blocks.columns])
    *others, last = np.isclose(finals, stated[:count], rtol=1e-4, atol=1e-6).any(axis=0)
    return bool(others) and all(others) and not last


def _log(entries: list[Entry], blocks: Blocks, sign: int, coco: bool) -> Log:
    columns, starts = blocks.columns, logs.starts_of(blocks.owners, len(entries))
    evaluations, best = columns.pop(EVALUATIONS), columns.pop(BEST)
    measured, metrics = columns.pop(MEASURED, None), {}
    columns = {name: x for name, x in columns.items() if name not in (SKIPPED, SHIFTED)}
    if coco and (spent := columns.pop(CONSTRAINTS, None)) is not None and spent.any():
        metrics[CONSTRAINTS] = spent
        totals = np.nan_to_num(spent[starts[1:] - 1]).astype(int).tolist()
        entries = [  # The index counts only the function's evaluations.
            entry._replace(length=entry.length and entry.length + total)
            for entry, total in zip(entries, totals, strict=True)
        ]
    if (current := columns.pop(CURRENT, None)) is None:
        current = best if measured is None else _above_optimum(measured, best, blocks)

    # A row's position is that of its own evaluation. Where the best so far has moved since the
    # last row but not by this one, the record is of the best, whose position is unknown.
    moved = logs.improvements(sign * best, starts)
    own = (current == best) | ~moved & (sign * current < sign * best)
    fitness = np.where(own, current, best)
    placed, positions = None, logs.take_positions(columns)
    if positions is not None:
        placed = np.flatnonzero(own & ~np.isnan(positions).any(axis=1))
        positions = positions[placed]
    genome = logs.genome_of(positions)
    improving = all_of_each(own, starts) & (evaluations[starts[:-1]] == 1) & (not coco)
    runs = runs_of(
        entries, starts, evaluations, improving, genome=genome and ("reals" if coco else genome)
    )
    rest = tracked(columns)
    rest["metrics"] |= metrics
    name = "coco" if coco else "ioh-legacy"
    return Log(name, runs, blocks.owners, evaluations, fitness, None, placed, positions, **rest)


def _above_optimum(measured: Array, best: Array, blocks: Blocks) -> Array:
    """COCO's new format gives an evaluation's own value only as measured, to ten digits."""
    stated = [
        re.search(r"F(?:opt|ref) \(([-+]?[\d.]+(?:e[-+]?\d+)?)\)", line) for line in blocks.headers
    ]
    optima = np.array([logs.attribute(match[1]) if match else np.nan for match in stated], float)
    current = measured - optima[blocks.owners]
    return np.where(abs(current - best) <= 1e-9 * (abs(measured) + abs(best)), best, current)
