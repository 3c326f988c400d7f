"""The recorder's calls, kept as bytes until one compiled loop turns many of them into events.

Calling compiled code costs more than all else that a call does. Python handles a signal only as a
function begins or returns or a loop repeats. A call lands by a single write, with
no other call since its counters moved, so that Ctrl-C cannot leave half of one.
"""

import io
import math
import struct
from array import array
from collections.abc import Mapping, Sequence

import numpy as np

from evostore.events import rows
from evostore.events.bits import word_count
from evostore.events.buffer import (
    Log,
    add_word,
    log_birth,
    log_fitness,
    log_mates,
    log_note,
    log_selection,
    open_step,
)
from evostore.events.genomes import log_bits, log_flips, log_genes
from evostore.events.journal import Journal
from evostore.jit import Array, helper, kernel
from evostore.recording.roster import Roster, log_survival
from evostore.recording.values import Fitness

BIRTH, EVALUATION, PARENTS, SURVIVAL, NOTE = range(5)
FULL_BYTES = 2 << 20
_LOWEST, _LOW_SEVEN = 0x0101_0101_0101_0101, 0x7F7F_7F7F_7F7F_7F7F  # bits of each byte
_GATHER = (
    0x0102_0408_1020_4080  # A product with it has the lowest bit of each byte in its top byte.
)

# A call is its kind, its population, the lengths of three int64 arrays, its flags, a name and a
# number; then an individual and a value; and then those arrays. SURVIVAL stops after its flags.
SHARED, VARYING = "8q", "qd"
HEADER_WORDS, SHORT_HEADER_WORDS = 10, 6
header = struct.Struct(f"={SHARED}{VARYING}").pack
# It takes ONE_OF_TWO, then the only member before and after, and the only individual evaluated.
survival_of_one = struct.Struct(f"={8 * SHORT_HEADER_WORDS}s3q").pack
ONE_OF_TWO = struct.pack(f"={SHORT_HEADER_WORDS}q", SURVIVAL, 0, 1, 1, 1, True)


def call(
    kind: int,
    population: int,
    ids: Sequence[int] = (),
    flags: int = 0,
    name: int = 0,
    individual: int = rows.NONE,
    number: int = 0,
    value: float = 0.0,
) -> bytes:
    start = header(kind, population, len(ids), 0, 0, flags, name, number, individual, value)
    return start + array("q", ids).tobytes() if ids else start


def survival(roster: Roster, new: list[int], ends: bool) -> bytes:
    old, evaluated = roster.members, roster.evaluated
    start = SURVIVAL, roster.number, len(old), len(new), len(evaluated), ends
    return struct.pack(f"={len(start) + len(old) + len(new)}q", *start, *old, *new) + evaluated


def evaluation(population: int, individual: int, fitness: Fitness, team: Sequence[int]) -> bytes:
    flags = rows.EVALUATED
    if isinstance(fitness, list):
        team = [len(fitness), *array("I", array("d", fitness).tobytes()), *team]
        flags, fitness = flags | rows.OBJECTIVES, math.nan
    return call(EVALUATION, population, team, flags, 0, individual, 0, fitness)


class Tape:
    def __init__(self) -> None:
        self._file = io.BytesIO()  # It keeps its pages. Fresh ones cost more than filling them.
        self.write, self.size = self._file.write, self._file.tell
        self.individuals = self.evaluations = self.generation = 0
        # Each population's last change of mutation_rate. No change has the seq 0.
        self._rate_seqs = np.zeros(rows.MAX_POPULATION + 1, np.int64)

    def restore_state(self, journal: Journal, rate_seqs: Mapping[int, int]) -> None:
        """Continues from the journal's counters. The tape must be empty."""
        head = journal.head
        self.individuals, self.evaluations = int(head["individuals"]), int(head["evaluations"])
        self.generation = int(head["generation"])
        self._rate_seqs[list(rate_seqs)] = list(rate_seqs.values())

    def add(self, call: bytes, evaluations: int = 0) -> None:
        self.evaluations += evaluations
        self.write(call)

    def play(self, journal: Journal) -> None:
        """Moves the calls into the journal's buffer."""
        tape = np.frombuffer(self._file.getbuffer(), np.int64, self.size() // 8)
        calls = len(tape) // SHORT_HEADER_WORDS  # at most. Room that is not used costs no memory.
        journal.make_room(3 * calls, 64 // rows.MASK_BITS * len(tape), calls)
        _play(journal.log, tape, tape.view(np.float64), self._rate_seqs)
        self._file.seek(0)


@kernel
def _play(log: Log, tape: Array, reals: Array, rate_seqs: Array) -> None:
    head, at = log.head, 0
    while at < len(tape):
        start, kind, population, flags = at, tape[at], tape[at + 1], tape[at + 5]
        a = start + (SHORT_HEADER_WORDS if kind == SURVIVAL else HEADER_WORDS)
        b = a + tape[start + 2]
        c = b + tape[start + 3]
        at = c + tape[start + 4]
        ids, second, third = tape[a:b], tape[b:c], tape[c:at]
        head.population, head.rate_seq = population, rate_seqs[population]
        if kind == SURVIVAL:
            log_survival(log, ids, second, third)
            head.generation += flags
            continue
        name, number, individual = tape[start + 6], tape[start + 7], tape[start + 8]
        value = reals[start + 9]
        if kind == BIRTH:
            _birth(log, flags, name, individual, ids, number, second, third)
        elif kind == EVALUATION:
            open_step(log, flags, 0, individual, individual)
            for word in ids:
                add_word(log, word)
        elif kind == PARENTS:
            log_selection(log, rows.PARENT, ids)
        else:
            text, reason, evidence, sets_rate = ids
            if sets_rate:
                rate_seqs[population] = head.seq if text == rows.NONE else 0
            note = log_note(log, flags, name, value, reason)
            note.individual, note.evaluation = individual, number
            note.text, note.evidence = text, evidence
        if flags & rows.EVALUATED:
            log_fitness(log, value)


@helper
def _birth(
    log: Log, flags: int, operator: int, parent: int, mates: Array, n: int, before: Array, x: Array
) -> None:
    birth, gene = flags & rows.BIRTH, flags & rows.GENE
    log_birth(log, birth, operator, parent)
    if birth == rows.CROSSOVER:
        log_mates(log, mates)
    if gene != rows.BIT:
        log_genes(log, gene, before, x)
        return
    _pack(before)
    _pack(x)
    if birth == rows.CREATION:
        log_bits(log, x[: word_count(n)], n)
    else:
        log_flips(log, before[: word_count(n)], x[: word_count(n)], n)


@helper
def _pack(x: Array) -> None:
    """Turns a byte for each bit into packed words, at the front of the same array."""
    for first in range(0, len(x), 8):
        word = 0
        for i in range(min(8, len(x) - first)):
            eight = x[first + i]
            ones = ((eight & _LOW_SEVEN) + _LOW_SEVEN | eight) >> 7 & _LOWEST  # 1 unless it was 0
            word |= (ones * _GATHER >> 56 & 255) << 8 * i
        x[first >> 3] = word
