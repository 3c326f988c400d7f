"""Sorts runs into the sides of a comparison, and into the cells within which sides may meet."""

import json
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

from evostore.errors import EvostoreWarning, QueryError, unknown
from evostore.events.identity import label

Run = dict[str, Any]  # a row of `runs`, with its settings as further keys
PARTS = "engine", "controller", "problem"
OF_THE_PROBLEM = "problem", "n", "instance", "function_id"


class Cell(NamedTuple):
    """What all its runs share. The thing that is compared is None."""

    problem: str | None
    n: int | None
    maximize: bool | None
    context: str | None


def arrange(rows: list[Run], by: str) -> dict[Cell, dict[str, list[Run]]]:
    """All else that differs goes into the cell, so no side mixes algorithms or problems."""
    runs = [_with_settings(row) for row in rows]
    key = _resolve(by, runs)
    problems: dict[Cell, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: _order(run.get(key))):
        if run.get(key) is not None:
            problems[_problem(run, key)].append(run)
    if lacking := len(runs) - sum(map(len, problems.values())):
        warnings.warn(f"Left out {lacking} runs that have no {by}.", EvostoreWarning, stacklevel=6)

    cells: dict[Cell, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for problem, own in problems.items():
        for run, context in zip(own, _contexts(own, key), strict=True):
            cells[problem._replace(context=context)][_shown(run[key])].append(run)
    return dict(sorted(cells.items(), key=lambda cell: [*map(_order, cell[0])]))


def _with_settings(row: Run) -> Run:
    """Adds "engine.population_size" and the like, and makes `engine` and `controller` labels."""
    run, engine, controller = dict(row), row["algorithm"], None
    if row["controller"] is not None:
        joint = rf" \+ (?={re.escape(row['controller'])}\b)"
        engine, controller, *_ = *re.split(joint, engine, maxsplit=1), row["controller"]
    settings = json.loads(row["settings"] or "{}")
    if not all(isinstance(settings.get(part), dict) for part in PARTS):
        settings = {"engine": _parse_configuration(row) | settings}  # a recorded run's
    for part in PARTS:
        run |= {f"{part}.{key}": value for key, value in settings.get(part, {}).items()}
    return run | {"engine": engine, "controller": controller}


def _parse_configuration(row: Run) -> dict[str, Any]:
    """The framework's settings, which are stored as a label shows them."""
    settings: dict[str, Any] = json.loads(row["configuration"] or "{}")
    for name, text in settings.items():
        with suppress(ValueError):
            settings[name] = json.loads(text)
    return settings


def _resolve(by: str, runs: list[Run]) -> str:
    keys = {key for run in runs for key in run}
    found = sorted(key for key in keys if key.partition(".")[2] == by)
    if any(run.get(by) is not None for run in runs) or not runs or (by in keys and not found):
        return by
    if len(found) > 1:
        raise QueryError(f"{by} is ambiguous. Compare by {' or by '.join(found)}.")
    if not found:
        names = sorted({key.partition(".")[2] or key for key in keys})
        raise QueryError(unknown("column or setting", by, names))
    return found[0]


def _problem(run: Run, key: str) -> Cell:
    if key in ("problem", "function_id"):
        return Cell(None, run["n"], None, None)
    name = run["problem"]
    if key.startswith("problem."):
        name = label(name.partition("(")[0], _other_settings(run, key))
    return Cell(name, None if key == "n" else run["n"], run["maximize"], None)


def _contexts(runs: list[Run], key: str) -> list[str | None]:
    """For each run, those of its other choices in which these runs differ."""
    part = key.partition(".")[0]
    if part in ("engine", "controller"):
        other = "engine" if part == "controller" else "controller"
        choices = [{other: run[other]} for run in runs]
        for own, run in zip(choices, runs, strict=True) if key != part else ():
            own |= {part: str(run[part]).partition("(")[0]} | _other_settings(run, key)
    else:
        # Two experiments may each hold one algorithm, and then those two meet.
        sides = {(_shown(run[key]), run["algorithm"]) for run in runs}
        alone = len(dict(sides)) == len(sides) and part not in OF_THE_PROBLEM
        choices = [{} if alone else {"algorithm": run["algorithm"]} for run in runs]
    if key != "budget" and any(run["resolution"] == "final" for run in runs):
        # A final value says nothing of a smaller budget.
        choices = [own | {"budget": run["budget"]} for own, run in zip(choices, runs, strict=True)]
    names = {name for own in choices for name in own}
    varying = {name for name in names if len({_shown(own.get(name)) for own in choices}) > 1}
    return [
        ", ".join(f"{name}={_shown(x)}" for name, x in own.items() if name in varying) or None
        for own in choices
    ]


def _other_settings(run: Run, key: str) -> dict[str, Any]:
    prefix = key.partition(".")[0] + "."
    return {k.removeprefix(prefix): x for k, x in run.items() if k.startswith(prefix) and k != key}


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str).removesuffix(".0")


def _order(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, int | float) else (1, _shown(value))
