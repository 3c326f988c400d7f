"""The rules of cooperative coevolution: collaborators, credit, scaling and the elite."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from evostore.audit.consistency.fitness import ROUNDING
from evostore.audit.consistency.flips import mutations
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import require
from evostore.jit import Array


def check_collaboration(turns: Turns) -> None:
    history, settings, species = turns.history, turns.settings, turns.species
    done, team = history.evaluations, history.collaborators
    rules = list(settings["collaborators"])
    rules += rules[-1:] * ((settings["pool_size"] or 0) - len(rules))
    # An individual's evaluations come together, one for each slot.
    firsts = np.flatnonzero(np.diff(done.individual, prepend=-1))
    counts = np.diff(firsts, append=done.count)
    due = np.where(done.generation[firsts] > 0, len(rules), 1)
    cut_short = history.finished & (firsts == firsts[-1:]) & (counts < due)
    detail = "the individual has {} collaborations, not {}"
    require((counts == due) | cut_short, done.seq[firsts], detail, counts, due)
    _check_credit(turns, firsts, counts)

    slot = (np.arange(done.count) - np.repeat(firsts, counts))[team.row]
    own, generation = done.population[team.row], done.generation[team.row].astype(np.int64)
    other = team.place + (team.place >= own)
    # A species meets the newest members of the others.
    turn = np.maximum(generation - (other > own), 0) * species + other
    seqs, level = done.seq[team.row], turns.level[team.word]
    detail = "the collaborator {} is not in its population"
    require(turns.is_member(team.word, turn), seqs, detail, team.word)
    for rule, levels in ("best", turns.best), ("worst", turns.worst):
        applies = (np.array(rules) == rule)[slot] & (generation > 0)
        detail = f"the collaborator {{}} is not the {rule} of its species"
        require(~applies | (level == levels[turn]), seqs, detail, team.word)


def _check_credit(turns: Turns, firsts: Array, counts: Array) -> None:
    history, done = turns.history, turns.history.evaluations
    scores = history.sign * done.fitness
    if turns.settings["credit"] == "hedge":
        due = np.add.reduceat(scores / np.repeat(counts, counts), firsts)
    else:
        best = turns.settings["credit"] == "optimistic"
        due = (np.fmax if best else np.minimum).reduceat(scores, firsts)  # NaN is the worst
    ids = done.individual[firsts]
    slack = ROUNDING * np.fmax.reduceat(np.where(np.isfinite(scores), abs(scores), 0), firsts)
    right = np.isclose(turns.scores[ids], due, 0, slack, equal_nan=True)
    detail = "individual {} has the credit {}, but its collaborations give {}"
    shown = ids, history.sign * turns.scores[ids], history.sign * due
    require(right, done.seq[firsts], detail, *shown)


def scaling_references(turns: Turns) -> Array:
    """After each turn, the worst finite score of late. The next turn must have logged that."""
    history, window = turns.history, turns.settings["scaling_window"]
    worst = np.full(turns.count, np.inf)
    for turn, member in turns.members():
        finite = np.isfinite(turns.scores[member])
        np.minimum.at(worst, turn[finite], turns.scores[member[finite]])
    worst = minimum_filter1d(
        worst.reshape(-1, turns.species), window, 0, mode="nearest", origin=(window - 1) // 2
    ).ravel()
    references, logged = (
        np.where(worst < np.inf, worst, np.nan),
        history.metric("scaling_reference"),
    )
    due = history.sign * references[turns.of(logged) - turns.species]
    right = np.isclose(logged.value, due, 0, 0, equal_nan=True)
    require(right, logged.seq, "the scaling reference is {}, not {}", logged.value, due)
    return references


def check_elite(turns: Turns, elitist: Array, planned: Array) -> None:
    copies = mutations(turns.history, "elite-copy")
    due = elitist & (turns.born == planned) & (turns.generation > 0)
    turns.require(turns.total(copies) == due, "the copies of the elite do not follow `elitism`")
    is_best = turns.level[copies.parent] == turns.best_before[turns.of(copies)]
    require(is_best, copies.seq, "the elite, {}, is not the best of its species", copies.parent)
