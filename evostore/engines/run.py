"""The state that every engine's loop carries, and how it evaluates and knows when to stop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from evostore.events import rows
from evostore.events.bits import copy
from evostore.events.buffer import Log, add_flags, log_evaluation, log_note
from evostore.jit import Array, Record, helper

# What a run remembers for one population: the scale of the gaps between flips, the rate that it
# was worked out for, and the event that set that rate.
RATE = rows.record(value="f8", scale="f8", seq="i8")


class Aborted(Exception):
    """The run was told to stop, and its generation is taking too long to end."""


class Run(NamedTuple):
    """A run with several populations has one of these for each. They share the log and `rng`."""

    n: int  # the bits of an individual
    population: int
    budget: int
    stop_at_target: bool
    rng: Generator
    log: Log
    rate: Record

    fitness: Callable[[Array, int, Array], float]
    problem_n: int
    data: Array
    exact: bool  # whether `order` must settle equal doubles
    order: Callable[[Array, Array, Array], int]
    champion: Array  # if `exact`: the best genome so far
    goal: Array  # if `exact` and the target is the optimum: an optimal genome

    true_fitness: Callable[[Array, int, Array], float]  # called if `head.has_true_fitness`
    true_data: Array
    true_fitness_name: int  # the text id of the metric
    verify: Callable[[Array, int, Array], float]  # `FitnessVerifier.verify_fitness`
    verify_data: Array
    verification: Record

    rule: Callable[[Record, Record, Array, Generator, Array], int]
    rule_settings: Array
    per_child: bool
    seen: Record
    state: Array
    params: Record
    values: Array  # `params` again, as a plain array
    ledger: Array  # for each parameter: its logged value, its bounds and the text id of its name
    reasons: Array  # the text id of each of the controller's reasons


@helper
def finished(run: Run) -> bool:
    head = run.log.head
    return bool(head.evaluations >= run.budget or (run.stop_at_target and head.hits > 0))


@helper
def enter(run: Run) -> None:
    """The events that follow belong to this run's population."""
    run.log.head.population, run.log.head.rate_seq = run.population, run.rate.seq


@helper
def evaluate(run: Run, x: Array) -> float:
    """Evaluates the individual of the open step, as the genome `x`."""
    fitness, true_fitness = evaluate_step(run, x)
    log_true_fitness(run, true_fitness)
    return fitness


@helper
def log_true_fitness(run: Run, true_fitness: float) -> None:
    """Logs the metric for the last evaluation. No event can join that step afterwards."""
    log = run.log
    if log.head.has_true_fitness:
        note = log_note(log, rows.TRUE_FITNESS, run.true_fitness_name, true_fitness, rows.NONE)
        note.individual = log.steps[log.head.steps - 1].individual


@helper
def evaluate_step(run: Run, x: Array) -> tuple[float, float]:
    """As `evaluate`, but also returns the true fitness, which the caller must log."""
    head = run.log.head
    if head.aborted:
        raise Aborted
    fitness, best, hits = run.fitness(x, run.problem_n, run.data), head.best, head.hits
    true_fitness = fitness
    if head.has_true_fitness:
        true_fitness = run.true_fitness(x, run.problem_n, run.true_data)
    if head.sign * true_fitness >= run.verification.threshold:
        if true_fitness != run.verification.fitness:
            run.verification.fitness = true_fitness
            run.verification.result = run.verify(x, run.problem_n, run.verify_data)
        if true_fitness != run.verification.result:  # An equal zero keeps its own sign.
            true_fitness = run.verification.result
        if not head.has_true_fitness:
            fitness = true_fitness
    log_evaluation(run.log, fitness, true_fitness)
    if np.float64(fitness).view(np.int64) == rows.UNMAPPED_BITS:
        add_flags(run.log, rows.INVALID)
    if run.exact and head.sign * fitness == head.best:
        # Rounding keeps the order, so only a tie with the best can hide a gain or fake a hit.
        if head.best != best or head.sign * run.order(x, run.champion, run.data) > 0:
            add_flags(run.log, rows.IMPROVED)
            copy(x, run.champion)
        if len(run.goal) and head.hits > hits and run.order(x, run.goal, run.data):
            head.hits = hits
            run.log.steps[head.steps - 1].code &= ~rows.HIT
    return fitness, true_fitness
