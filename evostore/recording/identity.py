"""Checks what the user says about a run before it starts."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from evostore.errors import RecordError, RecordTypeError, unknown
from evostore.events import rows
from evostore.events.identity import Identity, format_configuration, label
from evostore.recording import values
from evostore.recording.shapes import KINDS

PARENTAGES = ("exact", "inferred", "unknown")


def describe(
    algorithm: str,
    problem: str,
    maximize: bool | Sequence[bool],
    experiment: str | None = None,
    target: float | None = None,
    settings: Mapping[str, Any] | None = None,
    genome: str | None = None,
    parentage: str = "exact",
    optimum: float | None = None,
    configuration: Mapping[str, Any] | None = None,
    **integers: int | None,
) -> Identity:
    senses = _senses(maximize)
    if parentage not in PARENTAGES:
        raise RecordError(unknown("parentage", parentage, PARENTAGES))
    if genome is not None and genome not in KINDS:
        raise RecordError(unknown("genome kind", genome, KINDS))
    optimum = _validate_fitness_level("optimum", optimum, len(senses))
    target = _validate_fitness_level("target", target, len(senses))
    plain = json.loads(values.json_object("settings", settings or {}))
    limits = {"n": rows.MAX_ID}
    checked: dict[str, Any] = {
        name: None if given is None else values.integer(name, given, 0, limits.get(name, 2**63 - 1))
        for name, given in (dict.fromkeys(("n", "seed", "budget")) | integers).items()
    }
    return Identity(
        experiment=None if experiment is None else values.text("experiment", experiment),
        engine=values.text("The algorithm's name", algorithm),
        controller=None,
        algorithm=label(algorithm, plain),
        problem=values.text("problem", problem),
        target=optimum if target is None else target,
        optimum=optimum,
        maximize=senses if len(senses) > 1 else senses[0],
        settings=plain,
        genome=genome,
        parentage=parentage,
        configuration=validate_configuration(configuration),
        **checked,
    )


def validate_configuration(configuration: Mapping[str, Any] | None) -> dict[str, str] | None:
    plain = json.loads(values.json_object("configuration", configuration or {}))
    return format_configuration(plain)


def _validate_fitness_level(name: str, value: float | None, objective_count: int) -> float | None:
    if value is None:
        return None
    if objective_count > 1:
        raise RecordError(f"A run with several objectives has no {name}. Leave it out.")
    if math.isnan(level := float(values.number(name, value))):
        raise RecordError(f"{name} cannot be NaN. Leave it out if there is none.")
    return level


def _senses(maximize: Any) -> tuple[bool, ...]:
    given = list(maximize) if values.is_many(maximize) else [maximize]
    if not given or any(values.is_many(up) or up not in (True, False) for up in given):
        raise RecordTypeError(
            f"maximize must be True or False, or a list of them, not {maximize!r}."
        )
    return tuple(map(bool, given))
