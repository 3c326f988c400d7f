"""The buffer that compiled code fills with events."""

from typing import NamedTuple

import numpy as np

from evostore.events import rows
from evostore.jit import Array, Record, helper

HEAD = rows.record(
    steps="i8",  # how full the buffer is
    words="i8",
    notes="i8",
    limit="i8",  # a producer pauses once it holds this many steps
    aborted="i8",  # if not 0, an engine stops before its next evaluation
    wanted_steps="i8",  # the room that it lacked when it paused
    wanted_words="i8",
    wanted_notes="i8",
    seq="i8",  # where the run is
    generation="i8",
    population="i8",
    individuals="i8",
    evaluations="i8",
    rate_seq="i8",
    hits="i8",
    has_true_fitness="i8",  # if not 0, an engine logs a note for each evaluation
    sign="f8",  # 1 to maximise, -1 to minimise
    best="f8",  # times the sign; NaN until there is one
    target="f8",  # times the sign; NaN if there is none
)


class Log(NamedTuple):
    steps: Array
    words: Array
    notes: Array
    head: Record


@helper
def has_room(log: Log, steps: int, words: int, notes: int) -> bool:
    """Nothing checks bounds later, so a producer asks for the most that it may write."""
    head = log.head
    notes += head.has_true_fitness * steps  # A step has at most one evaluation.
    if (
        head.steps < head.limit
        and head.steps + steps <= len(log.steps)
        and head.words + words <= len(log.words)
        and head.notes + notes <= len(log.notes)
    ):
        return True
    head.wanted_steps, head.wanted_words, head.wanted_notes = steps, words, notes
    return False


@helper
def _code(log: Log, flags: int, name: int) -> int:
    return flags | name << rows.NAME_SHIFT | int(log.head.population) << rows.POPULATION_SHIFT


@helper
def open_step(log: Log, flags: int, operator: int, individual: int, parent: int) -> None:
    head = log.head
    step = log.steps[head.steps]
    step.seq = head.seq
    step.code = _code(log, flags, operator)
    step.evaluation = head.evaluations
    step.rate_seq = head.rate_seq
    step.fitness = 0.0
    step.generation = head.generation
    step.individual = individual
    step.parent = parent
    step.word_count = 0
    head.steps += 1


@helper
def add_flags(log: Log, flags: int) -> None:
    log.steps[log.head.steps - 1].code |= flags


@helper
def add_word(log: Log, word: int) -> None:
    """Appends the low 32 bits of `word` to the open step."""
    log.words[log.head.words] = word & 0xFFFFFFFF
    log.head.words += 1
    log.steps[log.head.steps - 1].word_count += 1


@helper
def log_birth(log: Log, birth: int, operator: int, parent: int) -> int:
    """Opens a step for a new individual. Its mates, then its genome, come next."""
    individual: int = log.head.individuals
    open_step(log, birth, operator, individual, parent)
    log.head.individuals += 1
    log.head.seq += 1
    return individual


@helper
def log_mates(log: Log, mates: Array | tuple[int, ...]) -> None:
    """A crossover's parents after the first, each as its distance back from the child."""
    add_word(log, len(mates))
    for mate in mates:
        add_word(log, log.head.individuals - 1 - mate)


@helper
def judge(head: Record, fitness: float) -> int:
    """The flags that `fitness` earns. Every comparison with NaN is false, so it earns none."""
    flags = 0
    score = head.sign * fitness
    if score > head.best or (np.isnan(head.best) and not np.isnan(score)):
        head.best = score
        flags |= rows.IMPROVED
    if score >= head.target:
        head.hits += 1
        flags |= rows.HIT
    return flags


@helper
def log_fitness(log: Log, fitness: float) -> None:
    """Evaluates the individual of the open step."""
    log_evaluation(log, fitness, fitness)


@helper
def log_evaluation(log: Log, fitness: float, true_fitness: float) -> None:
    """As `log_fitness`, but `true_fitness` decides `improved` and `hit`."""
    head = log.head
    head.evaluations += 1
    head.seq += 1
    step = log.steps[head.steps - 1]
    step.evaluation = head.evaluations
    step.fitness = fitness
    step.code |= rows.EVALUATED | judge(head, true_fitness)


@helper
def log_verdict(log: Log, replaces_parent: bool) -> None:
    """The individual of the open step takes its parent's place, or is rejected."""
    add_flags(log, rows.REPLACES if replaces_parent else rows.REJECTED)
    log.head.seq += 2 if replaces_parent else 1


@helper
def log_selection(log: Log, outcome: int, individuals: Array) -> None:
    """One outcome for each of `individuals`, as distances back from the last born."""
    if len(individuals):
        last = log.head.individuals - 1
        open_step(log, outcome, 0, last, last)
        for i in range(len(individuals)):
            add_word(log, last - individuals[i])
        log.head.seq += len(individuals)


@helper
def log_note(log: Log, kind: int, name: int, value: float, reason: int) -> Record:
    """Returns the note, for the caller to fill in what else applies."""
    head = log.head
    note = log.notes[head.notes]
    note.seq = head.seq
    note.code = _code(log, kind, name)
    note.value = value
    note.generation = head.generation
    note.reason = reason
    note.evaluation = head.evaluations
    note.individual = note.text = note.evidence = rows.NONE
    note.before = note.after = note.best_rate = 0.0
    note.trend = note.offspring = note.successes = note.child = 0
    head.notes += 1
    head.seq += 1
    return note
