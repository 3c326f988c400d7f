"""That a run's events are numbered in order, and refer only to what was there by then."""

from typing import NamedTuple

import numpy as np

from evostore.audit.consistency.history import History
from evostore.audit.findings import require
from evostore.events import rows
from evostore.jit import Array


def check_order(history: History) -> None:
    _check_sequence(history)
    steps, births, done = history.steps, history.births, history.evaluations
    due = np.arange(births.count)
    detail = "individual {} is born where {} is next"
    require(births.individual == due, births.seq, detail, births.individual, due)
    gaps = np.diff(steps.evaluation, prepend=0) - (steps.code & rows.EVALUATED != 0)
    detail = "the count of evaluations jumps to {}"
    is_partial = history.claim.imported or history.claim.identity.resolution == "sampled"
    require(gaps >= 0 if is_partial else gaps == 0, steps.seq, detail, steps.evaluation)
    invalid = done.code & rows.INVALID != 0
    require(~invalid | np.isnan(done.fitness), done.seq, "an invalid individual has a fitness")
    _check_texts(history)


def _check_sequence(history: History) -> None:
    steps, notes = history.steps, history.notes
    born, outcome = steps.code & rows.BIRTH != 0, steps.code & rows.OUTCOME
    evaluated = steps.code & rows.EVALUATED != 0
    fused = born & evaluated & (outcome <= rows.REPLACES)
    apart = ~born & ~evaluated & (outcome != rows.REPLACES) & (outcome <= rows.UNCHANGED)
    judged = evaluated | (steps.code & (rows.IMPROVED | rows.HIT) == 0)
    known = (steps.code >= 0) & judged & ((outcome == 0) | fused | apart)
    require(known, steps.seq, "it is no kind of event that evostore writes")

    listing = np.where(outcome == rows.UNCHANGED, 1, steps.word_count * (outcome != 0))
    sizes = np.where(born, 1 + outcome, listing) + evaluated  # a verdict's code counts its events
    marks = np.array([m.seq for m in history.claim.marks if m.seq < history.end], np.int64)
    starts = np.r_[steps.seq, notes.seq, marks]
    order = np.argsort(starts, kind="stable")
    sizes = np.r_[sizes, np.ones(notes.count + len(marks), np.int64)][order]
    due = np.cumulative_sum(sizes, include_initial=True)
    require(np.r_[starts[order], history.end] == due, due, "it is missing, or there twice")
    [first, *last] = history.claim.marks
    misplaced = np.array([first.seq, *(m.seq + i for i, m in enumerate(reversed(last), 1))])
    ends = np.array([0] + [history.claim.ledger[-1].events] * len(last))
    require(misplaced == ends, misplaced, "the run has events before its start or after its end")

    order = order[order < steps.count + notes.count]
    generations = np.r_[steps.generation, notes.generation][order]
    detail = "the run goes back to generation {}"
    require(np.diff(generations, prepend=rows.NONE) >= 0, starts[order], detail, generations)


def _check_texts(history: History) -> None:
    count, notes, births = len(history.texts), history.notes, history.births
    named = (births.code & rows.BIRTH == rows.CREATION) | (births.name < count)
    require(named, births.seq, "its operator has no name")
    for ids in notes.name, notes.text, notes.reason, notes.evidence:
        require((ids >= rows.NONE) & (ids < count), notes.seq, "it has no text {}", ids)


class Stays(NamedTuple):
    """So many copies were in a population from the end of one generation until that of another."""

    population: Array
    individual: Array
    copies: Array
    since: Array
    until: Array


def check_parents(history: History) -> None:
    steps, births, done = history.steps, history.births, history.evaluations
    named = (done.individual != rows.NONE) | (not history.claim.imported)  # It may lack positions.
    _born_before(history, done.individual[named], done.seq[named], "is evaluated")
    crossed = births.where(births.code & rows.BIRTH == rows.CROSSOVER)
    several = steps.where(steps.code & (rows.BIRTH | rows.GENE) == rows.OBJECTIVES)
    for own, each in (crossed, 1), (several, 2):
        require(own.word_count > 0, own.seq, "it is cut short")
        require(own.word_count > each * history.first_words(own), own.seq, "it is cut short")
    created = births.code & rows.BIRTH == rows.CREATION
    require(~created | (births.parent == rows.NONE), births.seq, "a creation has a parent")

    children, parents = history.lineage
    _born_before(history, parents, births.seq[children], "is a parent")
    team, chosen = history.collaborators, history.selections
    _born_before(history, team.word, done.seq[team.row], "collaborates")
    _born_before(history, chosen.individual, chosen.seq, "is selected")
    measured = history.notes.where(history.notes.individual != rows.NONE)
    _born_before(history, measured.individual, measured.seq, "is measured")
    stays(history)


def _born_before(history: History, individuals: Array, seqs: Array, role: str) -> None:
    known = (individuals >= 0) & (individuals < np.searchsorted(history.births.seq, seqs))
    require(known, seqs, f"individual {{}} {role}, but has not been born", individuals)


def stays(history: History) -> Stays:
    chosen = history.selections
    moves = np.flatnonzero((chosen.outcome == rows.SURVIVED) | (chosen.outcome == rows.REMOVED))
    keys = chosen.population[moves] << 32 | chosen.individual[moves]
    order = np.argsort(keys, kind="stable")
    seq, since, population, individual, outcome = (column[moves[order]] for column in chosen)
    starts, change = np.diff(keys[order], prepend=-1) != 0, np.where(outcome == rows.REMOVED, -1, 1)
    total = np.cumsum(change)
    copies = total - (total - change)[starts][np.cumsum(starts) - 1]
    require(copies >= 0, seq, "individual {} leaves a population that it is not in", individual)
    until = np.where(np.roll(starts, -1), rows.MAX_ID, np.roll(since, -1))
    kept = (copies > 0) & (until > since)
    return Stays(*(column[kept] for column in (population, individual, copies, since, until)))
