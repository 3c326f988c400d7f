"""Asks the controller again what the run asked it, and compares its answers with the log."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from evostore.audit.consistency.chance import Tally
from evostore.audit.consistency.evidence import Questions, questions
from evostore.audit.consistency.random_rules import RANDOM_RULES
from evostore.audit.consistency.rules import Rules
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import Fault, Unchecked, require
from evostore.audit.origin import Origin
from evostore.controllers.controller import PARAMS, SEEN, Desk
from evostore.engines.parameters import PARAMETERS, Parameters
from evostore.events import rows
from evostore.jit import Array, Record, fix_type, kernel

ROUNDING = 1e-9  # Another machine may round a power or a logarithm otherwise.


class Seat(NamedTuple):
    """One population's controller."""

    decide: Callable[[Record, Record, Array, Generator, Array], int]
    settings: Array
    reasons: Array
    seen: Array
    params: Record
    values: Array  # `params` again, as a plain array
    state: Array
    rng: Generator


def check_control(turns: Turns, origin: Origin, rules: Rules) -> list[Tally]:
    known = origin.parts["controller"]
    flagged = bool((turns.history.changes.code & rows.CHILD).any())
    per_child = flagged if isinstance(known, str) else origin.controller.traits.per_child
    asked = questions(turns, rules, per_child)  # This much needs no code of the controller's.
    controller, settings = origin.controller, origin.settings["controller"]
    first = Parameters(origin.layout, origin.engine, turns.settings, controller, settings)
    _check_start(turns, first)
    changes = asked.changes
    slots = np.full(changes.count, rows.NONE)
    for name in first.names[: 1 if per_child else None]:
        slots[changes.name == turns.history.text_id(name)] = PARAMETERS.index(name)
    require(slots >= 0, changes.seq, "the controller has no such parameter to change")
    if controller.code is None and controller.name in RANDOM_RULES:
        return RANDOM_RULES[controller.name](turns, asked, **settings)
    if controller.code and not np.isin(asked.turn[asked.tied], turns.of(changes)).all():
        raise Unchecked("the log does not show each best_rate that its controller saw; use --rerun")
    for population in range(turns.species):
        _ask_again(turns, origin, first, asked, slots, population)
    return []


def _check_start(turns: Turns, first: Parameters) -> None:
    history = turns.history
    start = history.changes.where(history.changes.code & rows.KIND == rows.PARAMETER)
    require(start.seq < turns.seq[0], start.seq, "a parameter is set outside the controller")
    for name in first.names:
        own, due = start.where(start.name == history.text_id(name)), PARAMETERS.index(name)
        if own.population.tolist() != list(range(turns.species)):
            raise Fault(f"{name} has no first value, or several", 0)
        right = np.isclose(own.value, first.values[due], ROUNDING, 0)
        require(right, own.seq, f"{name} starts at {{}}, not at {first.values[due]}", own.value)


def _ask_again(
    turns: Turns, origin: Origin, first: Parameters, asked: Questions, slots: Array, population: int
) -> None:
    history, rng = turns.history, np.random.default_rng(0)
    untouched = rng.bit_generator.state
    desk = Desk(np.zeros(1, SEEN), first.values.copy(), first.state.copy(), rng, history.text_id)
    rule = origin.controller.rule(origin.settings["controller"], desk)
    params = desk.params.view(PARAMS)[0]
    seat = Seat(*rule[:3], desk.seen, params, desk.params, desk.state, rng)
    fix_type(seat)

    own, changed = asked.turn % turns.species == population, asked.changes.population == population
    changes, logged = asked.changes.where(changed), first.values.copy()
    answered = np.searchsorted(np.flatnonzero(own), asked.answered[changed])
    answers = answered, slots[changed], changes.value, changes.reason
    question, change, slot = _replay(
        seat, asked.seen if own.all() else asked.seen[own], logged, *answers
    )
    if rng.bit_generator.state != untouched:
        raise Unchecked("its controller draws at random, which only --rerun can repeat")
    if question == own.sum():
        return
    has_event = change > 0 and answered[change - 1] == question
    seq = changes.seq[change - 1] if has_event else asked.seq[own][question]
    if slot == rows.NONE:
        raise Fault("its reason is not the one that the controller gives", seq)
    name, due = PARAMETERS[slot], desk.params[slot]
    raise Fault(f"{name} is {logged[slot]}, but the controller's rule gives {due}", seq)


@kernel
def _replay(
    seat: Seat, seen: Array, logged: Array, answered: Array, slots: Array, to: Array, why: Array
) -> tuple[int, int, int]:
    """Stops at a wrong answer: its question, the changes made by then, and its parameter."""
    change = 0
    for question in range(len(seen)):
        seat.seen[0] = seen[question]
        reason = seat.decide(seat.seen[0], seat.params, seat.state, seat.rng, seat.settings)
        explained = True
        while change < len(answered) and answered[change] == question:
            logged[slots[change]] = to[change]
            explained &= why[change] == seat.reasons[reason]
            change += 1
        for slot in range(len(logged)):
            if not abs(seat.values[slot] - logged[slot]) <= ROUNDING * abs(seat.values[slot]):
                return question, change, slot
            seat.values[slot] = logged[slot]
        if not explained:
            return question, change, rows.NONE
    return len(seen), change, rows.NONE
