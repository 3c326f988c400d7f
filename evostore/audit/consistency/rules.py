"""What each built-in engine promises of its selection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evostore.audit.consistency import archive, collaboration, mating, survival
from evostore.audit.consistency.chance import Tally
from evostore.audit.consistency.columns import Rows
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import require
from evostore.events import rows
from evostore.jit import Array


@dataclass(frozen=True)
class Rules:
    planned: Array  # children in each turn
    check: Callable[[], list[Tally] | None]
    judged: Rows  # the children that the controller is told of
    elitist: Array | bool = True  # whether the best stays if they are all worse
    announced: bool = True  # whether the log lists who is chosen to breed
    breeds: bool = True


def check_selection(turns: Turns, rules: Rules) -> list[Tally]:
    survival.check_accounts(turns, rules.planned)
    if rules.breeds:
        mating.check_parents_were_members(turns, rules.announced)
    return rules.check() or []


def _planned(turns: Turns, first: int, later: Array | int) -> Array:
    return np.where(turns.generation == 0, first, later).astype(np.int64)


def _one_plus_one(turns: Turns) -> Rules:
    planned, children = _planned(turns, turns.settings["initial_points"], 1), turns.children
    return Rules(planned, lambda: survival.best_stay(turns, 1, children), children, announced=False)


def _mutation_ea(turns: Turns) -> Rules:
    mu, plus = turns.settings["parents"], turns.settings["selection"] == "plus"

    def check() -> list[Tally]:
        survival.best_stay(turns, mu, turns.children, plus)
        return mating.pressure(turns)

    planned = _planned(turns, mu, turns.parameter("offspring") + 0.5)
    return Rules(planned, check, turns.children, plus)


def _lambda_lambda(turns: Turns) -> Rules:
    history, children = turns.history, turns.children
    is_crossed = children.code & rows.BIRTH == rows.CROSSOVER
    crossed, mutants = children.where(is_crossed), children.where(~is_crossed)
    rivals = children.where(is_crossed | (turns.total(crossed) == 0)[turns.of(children)])
    planned = _planned(turns, 1, 2 * np.floor(turns.parameter("offspring") + 0.5))

    def check() -> None:
        survival.best_stay(turns, 1, rivals)
        due = np.minimum(turns.born, (planned + 1) // 2)
        turns.require(turns.total(mutants) == due, "half of the children must be mutants")
        donors = history.lineage[1][len(history.lineage[1]) - crossed.count :]
        is_best = turns.level[donors] == turns.extremes(mutants)[1][turns.of(crossed)]
        require(is_best, crossed.seq, "the donor, {}, is not the best mutant", donors)

    return Rules(planned, check, rivals, announced=False)


def _ga(turns: Turns) -> Rules:
    planned, takeover = (turns.parameter(p).astype(int) for p in ("population_size", "takeover"))
    elitism = turns.parameter("elitism") != 0

    def check() -> list[Tally]:
        survival.children_replace(turns, planned, elitism, takeover)
        if turns.settings["selection"] == "tournament":
            return mating.pressure(turns, rivals=turns.settings["tournament_size"])
        return mating.pressure(turns, mating.wheel_of(turns, np.zeros(turns.count)))

    return Rules(planned, check, turns.children, elitism)


def _ge(turns: Turns) -> Rules:
    planned = turns.parameter("population_size").astype(int)

    def check() -> list[Tally]:
        survival.best_stay(turns, planned, turns.children, ties_to_children=False)
        over_levels = turns.settings["tournament_over"] == "levels"
        weigh = mating.by_level(turns) if over_levels else mating.equally
        return mating.pressure(turns, weigh, turns.settings["tournament_size"])

    return Rules(planned, check, turns.children)


def _coevolution(turns: Turns) -> Rules:
    planned, children = turns.parameter("population_size").astype(int), turns.children
    elitist = (turns.parameter("elitism") != 0) & (planned > 1)

    def check() -> list[Tally]:
        collaboration.check_collaboration(turns)
        collaboration.check_elite(turns, elitist, planned)
        survival.children_replace(turns, planned)
        references = collaboration.scaling_references(turns)
        return mating.pressure(turns, mating.wheel_of(turns, references))

    bred = children.where(children.name != turns.history.text_id("elite-copy"))
    return Rules(planned, check, bred, elitist)


def _meta_ga(turns: Turns) -> Rules:
    planned = np.full(turns.count, turns.settings["batch_size"])
    return Rules(planned, lambda: archive.check_archive(turns), turns.children)


def _random_digits(turns: Turns) -> Rules:
    planned = np.full(turns.count, turns.settings["batch_size"])

    def check() -> None:
        survival.children_replace(turns, turns.born)

    return Rules(planned, check, turns.children, breeds=False)


RULES = {
    "one-plus-one": _one_plus_one,
    "mutation-ea": _mutation_ea,
    "one-plus-lambda-lambda": _lambda_lambda,
    "ga": _ga,
    "ge": _ge,
    "coevolution": _coevolution,
    "meta-ga": _meta_ga,
    "random-digits": _random_digits,
}
