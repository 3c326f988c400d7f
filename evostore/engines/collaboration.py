"""How a member of a species gets its collaborators, and its credit from them.

A species is a Population of whole strings: each member's own bits, amid those of the collaborators
that decided its credit. That lets `compare` settle equal credits exactly.
"""

from typing import NamedTuple

import numpy as np

from evostore.engines.operators import contest
from evostore.engines.populations import BEST, WORST, Population, blank, compare, extreme, put
from evostore.engines.run import Run, evaluate, finished
from evostore.events import rows
from evostore.events.buffer import add_word, log_note, open_step
from evostore.jit import Array, helper, routine

THE_BEST, THE_WORST = 0, -1  # in place of a tournament's size
HEDGE = 0  # beside BEST and WORST
SHRINK = 2.0**-22  # keeps a sum of a million doubles finite, and as a power of 2 changes no digit


class Method(NamedTuple):
    slots: Array  # for each collaboration of a member, the size of the tournament that picks for it
    credit: int  # which of their values counts: BEST, WORST or HEDGE
    metric: int  # the text id of "credit"


class Teams(NamedTuple):
    """A row for each child and slot."""

    joined: Population  # the collaborators' bits, with a gap for the child's
    collaborators: Array  # an id from each other species


@routine
def draw_teams(run: Run, whole: Run, species: list[Population], method: Method, size: int) -> Teams:
    count = size * len(method.slots)
    teams = Teams(blank(whole, count), np.empty((count, len(species) - 1), np.int64))
    for other in range(len(species)):
        if other != run.population:
            _recruit(run, species[other], other, method.slots, teams)
    return teams


@helper
def _recruit(run: Run, members: Population, other: int, slots: Array, teams: Teams) -> None:
    best, worst, at = extreme(run, members, BEST), extreme(run, members, WORST), other * run.n
    for row in range(len(teams.collaborators)):
        pressure = slots[row % len(slots)]
        if pressure > 0:
            picked = contest(run, members, pressure)
        else:
            picked = best if pressure == THE_BEST else worst
        teams.collaborators[row, other - (other > run.population)] = members.ids[picked]
        move(members.genomes[picked], at, teams.joined.genomes[row], at, run.n)


@helper
def assess(
    run: Run, method: Method, teams: Teams, individual: int, x: Array, members: Population, i: int
) -> None:
    """Makes `x` member i, with the credit from its teams, or from those that the run lasts for."""
    joined, collaborators = teams
    start = row = deciding = i * len(method.slots)
    side, total = WORST if method.credit == WORST else BEST, 0.0
    while row < start + len(method.slots) and not finished(run):
        # A child with no collaborators is evaluated in the step of its birth, which saves a row.
        if collaborators.shape[1] or run.log.head.generation == 0:
            open_step(run.log, 0, 0, individual, individual)
        for other in range(collaborators.shape[1]):
            add_word(run.log, collaborators[row, other])
        move(x, 0, joined.genomes[row], run.population * run.n, run.n)
        joined.fitness[row] = evaluate(run, joined.genomes[row])
        total += SHRINK * joined.fitness[row]
        if row > start and compare(run, joined, row, joined, deciding) == side:
            deciding = row
        row += 1
    put(joined, deciding, members, i)
    members.ids[i] = individual
    if method.credit == HEDGE:
        members.fitness[i] = total / (row - start) / SHRINK
    note = log_note(run.log, rows.METRIC, method.metric, members.fitness[i], rows.NONE)
    note.individual = individual


@helper
def own_bits(run: Run, members: Population, i: int, x: Array) -> None:
    move(members.genomes[i], run.population * run.n, x, 0, run.n)


@helper
def move(source: Array, start: int, target: Array, to: int, count: int) -> None:
    """Copies `count` bits, in stretches that cross no word's end."""
    while count:
        taken = min(count, 64 - (start & 63), 64 - (to & 63))
        mask = -1 if taken == 64 else ~(-1 << taken)
        bits = source[start >> 6] >> (start & 63) & mask
        target[to >> 6] = target[to >> 6] & ~(mask << (to & 63)) | bits << (to & 63)
        start, to, count = start + taken, to + taken, count - taken
