"""A grammar with its mapping: all that it takes to turn a genome into a phenotype."""

import hashlib
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from evostore.errors import SpecError
from evostore.events.bits import word_count
from evostore.grammar.bnf import read
from evostore.grammar.mappings import INVALID, MAX_TERMINALS, WORK, derive, tabulate
from evostore.grammar.rules import terminals, written
from evostore.jit import Array, kernel
from evostore.parts import checked

MappingName = Literal["whge", "ge"]
CodonBits = Annotated[int, Ge(1), Le(32)]
Wraps = Annotated[int, Ge(0), Le(1000)]
Depth = Annotated[int, Ge(0), Le(10)]
MAX_WHGE_BITS = MAX_TERMINALS // 2  # Its phenotypes grow with the genome.


class Mapper:
    """Raises SpecError. It never changes, so threads may share it."""

    def __init__(
        self,
        bnf: str,
        mapping: MappingName = "whge",
        codon_bits: CodonBits = 8,
        max_wraps: Wraps = 5,
        depth: Depth = 2,
    ) -> None:
        chosen = {
            "mapping": checked("mapping", MappingName, mapping),
            "codon_bits": checked("codon_bits", CodonBits, codon_bits),
            "max_wraps": checked("max_wraps", Wraps, max_wraps),
            "depth": checked("depth", Depth, depth),
        }
        rules = read(checked("The grammar", str, bnf))
        # As we write it, so that a new comment or other line ends make no new problem.
        self.settings: dict[str, Any] = {"bnf": written(rules), **chosen}
        self.terminals = [symbol.text for symbol in terminals(rules)]
        self.table = tabulate(rules, **chosen)
        widest = max(rules, key=lambda name: len(rules[name]))
        needed = (len(rules[widest]) - 1).bit_length()
        if mapping == "ge" and chosen["codon_bits"] < needed:
            raise SpecError(
                f"With codon_bits = {codon_bits}, a codon cannot reach all {len(rules[widest])} "
                f"options of {widest}. Set codon_bits to {needed} or more."
            )

    def check(self, n: int) -> None:
        """Raises SpecError if genomes of n bits do not suit the mapping."""
        mapping, codon_bits = self.settings["mapping"], self.settings["codon_bits"]
        if mapping == "ge" and n < codon_bits:
            raise SpecError(f"n = {n} holds no codon of {codon_bits} bits. Raise n.")
        if mapping == "whge" and n > MAX_WHGE_BITS:
            raise SpecError(
                f"The mapping whge takes up to {MAX_WHGE_BITS:,} bits, not n = {n:,}. "
                'Lower n, or use mapping = "ge".'
            )

    def phenotype(self, packed_words: Array, n: int) -> list[str] | None:
        """The terminals that a genome of n bits derives, or None if it is invalid."""
        assert len(packed_words) == word_count(n)
        work = np.empty(WORK, np.int64)
        size = _derive(np.array(packed_words, np.int64), n, self.table, work)
        return None if size == INVALID else [self.terminals[i] for i in work[:size].tolist()]

    def classes(self, genomes: Array, n: int) -> Array:
        """For each row of packed words a number that equal phenotypes share, or INVALID."""
        assert len(genomes) == 0 or genomes.shape[1] == word_count(n)
        work, classes = np.empty(WORK, np.int64), np.full(len(genomes), INVALID)
        known: dict[bytes, int] = {}  # by hash, since a phenotype may dwarf its genome
        for i, x in enumerate(genomes):
            if (size := _derive(x, n, self.table, work)) != INVALID:
                classes[i] = known.setdefault(hashlib.sha256(work[:size].data).digest(), len(known))
        return classes


@kernel
def _derive(x: Array, n: int, table: Array, work: Array) -> int:
    return derive(x, n, table, work)
