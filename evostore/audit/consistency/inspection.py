"""Gives one run each check of consistency that its log allows."""

import numpy as np

from evostore.audit.consistency import fitness, flips, genomes, numbering, verdicts
from evostore.audit.consistency.chance import Tally
from evostore.audit.consistency.control import check_control
from evostore.audit.consistency.history import History
from evostore.audit.consistency.rules import RULES, check_selection
from evostore.audit.consistency.tuning import check_tuner
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import Audit
from evostore.audit.origin import Origin
from evostore.jit import Array

OF_AN_ENGINE = "fitness", "selection", "controller"
CHECKS = "order", "parents", "genomes", "verdicts", "flips", *OF_AN_ENGINE


@np.errstate(all="ignore")  # A fitness may be any double.
def inspect(audit: Audit, run_id: int, history: History, origin: Origin | None) -> list[Tally]:
    """Returns what is left to chance. A check is made only if those that it rests on hold."""
    tallies: list[Tally] = []

    def blocked(check: str) -> bool:
        if failed := audit.failed(check, run_id):
            audit.skip(CHECKS, [run_id], f"it rests on {check}, which fails")
        return failed

    with audit.checking("order", run_id):
        numbering.check_order(history)
    if blocked("order"):
        return tallies
    with audit.checking("parents", run_id):
        numbering.check_parents(history)
    if blocked("parents"):
        return tallies
    if history.claim.identity.parentage == "unknown" and not len(history.lineage[0]):
        audit.withhold(["parents"], run_id, "its log names no parents")
    exact = None
    with audit.checking("genomes", run_id):
        sizes = genomes.measure(history)
        if origin:
            fitness.check_shapes(history, origin, sizes)
            exact = fitness.exact_levels(history, origin) if origin.exact else None
    if blocked("genomes"):
        return tallies
    if not history.births.count:
        audit.withhold(["genomes"], run_id, "its log has no genomes")
    with audit.checking("verdicts", run_id):
        verdicts.check_verdicts(history, exact)
        if origin:
            verdicts.check_ending(history)
    with audit.checking("flips", run_id):
        tallies += (flips.check_built_in if origin else flips.check_recorded)(history, sizes)
    if origin:
        with audit.checking("fitness", run_id):
            fitness.check_fitness(history, origin)
        tallies += _check_rules(audit, run_id, history.settled, origin, exact)
        blocked("selection")
    return tallies


def _check_rules(
    audit: Audit, run_id: int, history: History, origin: Origin, exact: Array | None
) -> list[Tally]:
    if not history.steps.count:
        audit.skip(OF_AN_ENGINE, [run_id], "it has no whole generation")
        return []
    tallies = []
    with audit.checking("selection", run_id):
        turns = Turns(history, origin, exact)
        rules = RULES[origin.engine.name](turns)
        tallies += check_selection(turns, rules)
    if not audit.failed("selection", run_id):
        with audit.checking("controller", run_id):
            if origin.engine.name == "meta-ga":
                check_tuner(turns)
            else:
                tallies += check_control(turns, origin, rules)
    return tallies
