"""Rebuilds genomes from the births of a run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evostore.events import rows
from evostore.events.bits import unpack, word_count
from evostore.events.genomes import apply_birth, child_length, genome_start, holder
from evostore.jit import Array, kernel
from evostore.store.session import Session

COLUMNS = "run_id, individual, code, parent, words"
BIRTHS = f"FROM _all_steps WHERE code & {rows.BIRTH} != 0"


@dataclass(frozen=True)
class Genomes:
    """One row of int64 for each of `ids`, with zeros after its length."""

    ids: Array
    words: Array
    lengths: Array
    gene: int  # BIT, INTEGER or REAL

    def decode(self) -> Array:
        """As users know them. If the lengths differ, an array of arrays."""
        n = int(self.lengths.max(initial=0))
        if self.gene == rows.BIT:
            return unpack(self.words, n)
        genes = self.words.view(np.float64 if self.gene == rows.REAL else np.int64)
        if (self.lengths == n).all():
            return genes[:, :n]
        return np.fromiter((x[:k] for x, k in zip(genes, self.lengths, strict=True)), object)


NO_GENOMES = Genomes(np.empty(0, np.int64), np.empty((0, 0), np.int64), np.empty(0, np.int32), 0)


class Pedigree:
    """The births of one run. Row i is individual i."""

    def __init__(self, codes: Array, parents: Array, offsets: Array, words: Array) -> None:
        # Own copies, since numba would compile again for Arrow's read-only arrays.
        self._births = np.array(codes), np.array(parents), np.array(offsets), np.array(words)
        self._lengths, self._longest = _lengths(*self._births)
        self._slots = np.full(len(codes), -1, np.int32)
        self._last = NO_GENOMES

    @classmethod
    def of(cls, births: pa.Table, parents: Array) -> "Pedigree":
        words = births["words"].combine_chunks()
        offsets = words.offsets.to_numpy().astype(np.int64)
        codes = births["code"].to_numpy()
        return cls(codes, parents, offsets - offsets[0], words.flatten().to_numpy())

    def words_each(self, ids: Array) -> int:
        """How wide a row must be to hold these genomes, and their ancestors' on the way."""
        longest = int(self._longest[ids].max(initial=0))
        return word_count(longest) if self._gene(ids) == rows.BIT else longest

    def genomes(self, ids: Array) -> Genomes:
        """`ids` must ascend. Replay starts from the last answer where it can, so go in order."""
        ids = np.array(ids, np.int64)
        words = np.zeros((len(ids), self.words_each(ids)), np.int64)
        last = self._last
        _replay(*self._births, self._lengths, self._slots, last.ids, last.words, ids, words)
        self._last = Genomes(ids, words, self._lengths[ids], self._gene(ids))
        return self._last

    def population_of(self, individual: int) -> int:
        return int(self._births[0][individual]) >> rows.POPULATION_SHIFT

    def holds_sequences(self, population: int) -> bool:
        """Whether genes can shift in this population of a run whose genome kind is `sequence`.

        The kind is declared for the whole run, so it also covers vectors of a constant length,
        such as real coordinates or the parameters of a meta level.
        """
        ids = np.flatnonzero(self._births[0] >> rows.POPULATION_SHIFT == population)
        if len(ids) and np.ptp(self._lengths[ids]) > 0:
            return True
        return population == 0 and self._gene(ids) != rows.REAL

    def _gene(self, ids: Array) -> int:
        gene = int(self._births[0][ids[0]]) & rows.GENE if len(ids) else rows.INTEGER
        return rows.INTEGER if gene == rows.LONG else gene


def pedigrees(session: Session, last: int = rows.MAX_ID) -> Iterator[tuple[int, Pedigree]]:
    """Each run that the session sees and in which anyone was born, up to the individual `last`."""
    query = f"SELECT {COLUMNS} {BIRTHS} AND individual <= {last}"
    births = in_order(session.wait_for(lambda: session.db.sql(query).to_arrow_table()))
    run_ids, starts, counts = np.unique(births["run_id"], return_index=True, return_counts=True)
    for run_id, start, count in zip(run_ids, starts, counts, strict=True):
        own = births.slice(start, count)
        yield int(run_id), Pedigree.of(own, own["parent"].to_numpy())


def in_order(births: pa.Table) -> pa.Table:
    # They mostly come in order, and ORDER BY would take longer than all the rest of a replay.
    order = births["run_id"].to_numpy().astype(np.int64) << 32 | births["individual"].to_numpy()
    if (order[1:] < order[:-1]).any():
        births = births.take(np.argsort(order, kind="stable"))
    return births


@kernel
def _lengths(codes: Array, parents: Array, offsets: Array, words: Array) -> tuple[Array, Array]:
    """Each genome's length, and the longest on its line of descent."""
    lengths, longest = np.zeros(len(codes), np.int32), np.zeros(len(codes), np.int32)
    for i in range(len(codes)):
        parent = parents[i] if parents[i] != rows.NONE else i
        at = genome_start(codes[i], words, offsets[i])
        lengths[i] = child_length(codes[i], words, at, lengths[parent])
        longest[i] = max(lengths[i], longest[parent])
    return lengths, longest


@kernel
def _replay(
    codes: Array,
    parents: Array,
    offsets: Array,
    words: Array,
    lengths: Array,
    slots: Array,
    known_ids: Array,
    known: Array,
    ids: Array,
    out: Array,
) -> None:
    """Builds each ancestor in the row of its last wanted descendant, so `out` is all it needs."""
    if len(ids) == 0:
        return
    for row in range(len(ids)):
        slots[ids[row]] = row
    first, k, waiting = ids[-1] + 1, len(known_ids) - 1, len(ids)
    while waiting:
        first -= 1
        if slots[first] >= 0:
            waiting -= 1
            while k >= 0 and known_ids[k] > first:
                k -= 1
            is_root = codes[first] & rows.FORM == rows.WHOLE or (k >= 0 and known_ids[k] == first)
            if not is_root and slots[parents[first]] < 0:
                slots[parents[first]] = slots[first]
                waiting += 1

    k = 0
    for i in range(first, ids[-1] + 1):
        if slots[i] < 0:
            continue
        x, parent = out[slots[i]], parents[i]
        while k < len(known_ids) and known_ids[k] < i:
            k += 1
        if k < len(known_ids) and known_ids[k] == i:
            for j in range(min(len(x), known.shape[1])):
                x[j] = known[k, j]
            continue
        if codes[i] & rows.FORM != rows.WHOLE and slots[parent] != slots[i]:
            for j in range(len(x)):
                x[j] = out[slots[parent], j]
        birth = holder(codes, i)
        at = genome_start(codes[birth], words, offsets[birth])
        apply_birth(codes[birth], words, at, offsets[birth + 1], x, lengths[parent])
    slots[first : ids[-1] + 1] = -1
