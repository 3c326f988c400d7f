"""That `improved`, `hit` and the end of a run follow from its fitness values."""

import numpy as np

from evostore.audit.consistency.history import History
from evostore.audit.findings import Fault, require
from evostore.events import rows
from evostore.jit import Array


def check_verdicts(history: History, exact: Array | None) -> None:
    """`exact` has the true order of the evaluations and the optimum, where doubles do not."""
    identity, done = history.claim.identity, history.evaluations
    fitness = get_deciding_fitness(history)
    scores = history.sign * fitness if exact is None else exact[:-1]
    best = np.r_[np.nan, np.fmax.accumulate(scores)][:-1]
    improved = (scores > best) | (np.isnan(best) & ~np.isnan(scores))
    target = np.nan if identity.target is None else identity.target
    hit = history.sign * fitness >= history.sign * target
    if exact is not None and identity.target == identity.optimum:
        hit &= scores == exact[-1]
    for name, flag, due in ("improved", rows.IMPROVED, improved), ("hit", rows.HIT, hit):
        detail = f"with the fitness {{}}, {name} must be {{}}"
        require((done.code & flag != 0) == due, done.seq, detail, fitness, due)


def get_deciding_fitness(history: History) -> Array:
    """The true fitness of each evaluation, or its fitness in a run that logs none."""
    done, notes = history.evaluations, history.notes
    truth = notes.where(notes.code & rows.KIND == rows.TRUE_FITNESS)
    if not truth.count:
        return done.fitness
    at = np.searchsorted(done.evaluation, truth.evaluation)
    found = np.r_[done.evaluation, rows.NONE][at] == truth.evaluation
    require(found, truth.seq, "this true_fitness belongs to no evaluation")
    fitness = np.full(done.count, np.nan)
    fitness[at] = truth.value
    return fitness


def check_ending(history: History) -> None:
    """A built-in engine stops at its budget or its target, and only there."""
    identity, done = history.claim.identity, history.evaluations
    hit = (done.code & rows.HIT != 0) & bool(identity.settings["stop_at_target"])
    over = hit | (done.evaluation >= identity.budget)
    require(~over[:-1], done.seq[1:], "the run goes on past its budget or its target")
    if history.finished and not over[-1:].any():
        detail = f"it finished after {done.count:,} evaluations, short of its budget and its target"
        raise Fault(detail, history.claim.marks[1].seq)
