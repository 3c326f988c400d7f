"""The on-line meta-GA of Villedieu's "oga.jod.li genetic algorithm auto optimisation".

A GA on hex digits works in batches, and a second GA picks its parameters anew for each.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le
from pydantic import AfterValidator, BeforeValidator

from evostore.engines.engine import Layout, engine
from evostore.engines.meta_ga import tuner, variation
from evostore.engines.meta_ga.archive import (
    Archive,
    Level,
    add,
    choose_pool,
    empty_archive,
    member,
    members,
    raw,
    trim,
)
from evostore.engines.meta_ga.notes import name_all
from evostore.engines.meta_ga.theta import GRIDS
from evostore.engines.meta_ga.variation import SHAPE, breed, create, evaluate_digits
from evostore.engines.operators import draw
from evostore.engines.run import Run, finished
from evostore.engines.setup import Setup
from evostore.errors import SpecError, unknown
from evostore.events.buffer import has_room
from evostore.events.genomes import most_digit_words
from evostore.jit import Record, kernel

MAX_LENGTH = 100_000
MAX_DIGITS = 20_000_000  # The log sets aside 18 bytes for each digit of a batch.
Share = Annotated[float, Ge(0), Le(1)]
Length = Annotated[int, Ge(1), Le(MAX_LENGTH)]
BatchSize = Annotated[int, Ge(1), Le(1000)]
# Sorted, so that one set of locks has one label.
Locks = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
    AfterValidator(lambda names: tuple(sorted(set(names)))),
]


def check_lengths(
    n: int, maximize: bool, min_length: int, max_length: int, **settings: Any
) -> Layout:
    held = settings["batch_size"] + settings.get("archive_size", 0)
    if held * max_length > MAX_DIGITS:
        raise SpecError(
            f"{held:,} chromosomes of up to {max_length:,} digits exceed the limit of "
            f"{MAX_DIGITS:,} digits held at once. Use fewer, or lower max_length."
        )
    if min_length > max_length:
        raise SpecError(f"min_length = {min_length} cannot exceed max_length = {max_length}.")
    return Layout(0)


def _layout(n: int, maximize: bool, locked: Locks, **settings: Any) -> Layout:
    if not maximize:
        raise SpecError(
            "meta-ga shares and ages fitness, so it needs a problem that is maximised. "
            "Maximise a constant less your fitness instead."
        )
    for name in locked:
        if name not in GRIDS:
            raise SpecError(unknown("meta-ga parameter to lock", name, GRIDS))
    return check_lengths(n, maximize, **settings)


@engine(parameters=(), layout=_layout, genome="sequence")
def meta_ga(
    setup: Setup,
    mode: Literal["meta", "random", "fixed"] = "meta",
    mutation: Share = 0.3,
    mutation_proportion: Share = 1 / 9,
    crossover: Share = 0.2,
    elitism: Share = 0.5,
    ndr: Annotated[int, Ge(0), Le(MAX_LENGTH)] = 10,
    psi: Annotated[float, Gt(0)] = 1.0,
    add_chunk: Share = 0.1,
    delete_chunk: Share = 0.1,
    crossover_chunk: Share = 0.2,
    swap_chunk: Share = 0.2,
    locked: Locks = (),
    batch_size: BatchSize = 40,
    archive_size: Annotated[int, Ge(1), Le(2000)] = 100,
    delta: Annotated[float, Gt(0)] = 300.0,
    header_size: Annotated[int, Ge(0), Le(MAX_LENGTH)] = 2,
    chunk_size: Length = 6,
    min_length: Length = 2,
    max_length: Length = 3000,
) -> Iterator[tuple[Level, Level]]:
    """A GA on hex digits, whose ten parameters a second GA picks anew for every batch."""
    main = mutation, mutation_proportion, crossover, elitism, ndr, psi
    start = np.array([*main, add_chunk, delete_chunk, crossover_chunk, swap_chunk], float)
    shape = np.array([(header_size, chunk_size, min_length, max_length)], SHAPE)[0]
    journal, names = setup.journal, name_all(setup.journal)
    archive = empty_archive(archive_size + batch_size, max_length)
    room = _room(batch_size, archive_size, max_length)
    setup.reserve_capacity(*room)
    # With a stream of its own for theta, the modes share their luck until their parameters differ.
    meta = tuner.Tuner(journal, names, setup.run.rng.spawn(1)[0], mode, start, locked, delta)
    rules = names, shape, meta.theta, batch_size, archive_size

    # Not the log's best, which is the true fitness of a noisy problem and is hidden from the GA.
    size, best = _batch(setup.run, archive, 0, *rules)
    journal.head["generation"] += 1
    while not setup.finished:
        yield members(archive, size), meta.level
        run = setup.run
        while not finished(run) and has_room(run.log, *room):
            meta.propose()
            size, score = _batch(run, archive, size, *rules)
            best = max(best, score)
            meta.reward(score, best)
            journal.head["generation"] += 1
    yield members(archive, size), meta.level


def _room(children: int, kept: int, longest: int) -> tuple[int, int, int]:
    """The most steps, words and notes that a batch logs."""
    births = children * variation.MOST_BIRTHS
    return (
        births + children + 4 + tuner.MOST_STEPS,
        births * most_digit_words(longest) + 2 * kept + children + tuner.MOST_WORDS,
        children * variation.MOST_NOTES + kept + 3 + tuner.MOST_NOTES,
    )


@kernel
def _batch(
    run: Run,
    archive: Archive,
    old: int,
    names: Record,
    shape: Record,
    theta: Record,
    children: int,
    most: int,
) -> tuple[int, float]:
    """Adds a batch to the `old` members. Returns the archive's size, and the batch's best."""
    pool = choose_pool(run.log, names, archive, old, theta) if old else archive.slots[:0]
    size, best = old, -np.inf
    while size < old + children and not finished(run):
        if old:
            p = member(archive, pool[draw(run, len(pool))])
            q = member(archive, pool[draw(run, len(pool))])
            individual, x = breed(run, names, shape, theta, p, q)
        else:
            individual, x = create(run, shape.shortest, shape.longest)
        add(archive, size, individual, x, evaluate_digits(run, x))
        size, best = size + 1, max(best, raw(archive, size))
    return trim(run.log, names, archive, old, size, most, theta), best
