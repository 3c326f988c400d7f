"""The rows that hold events. docs/format.md describes them; any change here changes digests."""

import numpy as np


def record(**fields: str) -> np.dtype[np.void]:
    """A packed, little-endian row type whose fields are attributes in Python as in numba."""
    return np.dtype((np.record, [(name, "<" + kind) for name, kind in fields.items()]))


# A step is a birth, an evaluation and a verdict on one individual, or any part of that, or one
# outcome for a list of individuals. It owns the next `word_count` words of its run.
STEP = record(
    seq="i8",
    code="i8",
    evaluation="i8",  # evaluations so far, this step's included
    rate_seq="i8",  # the change of mutation_rate that is in force
    fitness="f8",
    generation="i4",
    individual="i4",
    parent="i4",
    word_count="i4",
)

# Where individual i is the only child of generation i, and evaluation i + 1, a step is stored
# without those two numbers. The digest does not see the difference.
TRIAL = STEP[[name for name in STEP.names or () if name not in ("generation", "evaluation")]]

# A note is a metric or a parameter change. `text`, `reason` and `evidence` are ids of texts; the
# fields from `evaluation` on hold what a controller saw.
NOTE = record(
    seq="i8",
    code="i8",
    value="f8",
    generation="i4",
    individual="i4",
    text="i4",
    reason="i4",
    evidence="i4",
    evaluation="i8",
    before="f8",
    after="f8",
    trend="i4",
    offspring="i4",
    successes="i4",
    child="i4",
    best_rate="f8",
)

# Flags in a word of a mask. DuckDB packs neighbouring words to the width of the widest, so with
# 32, every locus and id near a mask would take 32 bits as well.
MASK_BITS = 16

NONE = -1  # no individual, text or event
MAX_ID = 2**31 - 1
MAX_POPULATION = 2**16 - 1

# The fields of a step's code. Those that change most often are lowest, so that codes pack well.
OUTCOME = 0b111
REJECTED, REPLACES, SURVIVED, REMOVED, PARENT, UNCHANGED = 1, 2, 3, 4, 5, 6
IMPROVED = 1 << 3
FORM = 0b11 << 4
LOCI, MASK, WHOLE, SPLICE = 0 << 4, 1 << 4, 2 << 4, 3 << 4
BIRTH = 0b11 << 6
CREATION, MUTATION, CROSSOVER = 1 << 6, 2 << 6, 3 << 6
EVALUATED = 1 << 8
HIT = 1 << 9
GENE = 0b11 << 10
BIT, INTEGER, LONG, REAL = 0 << 10, 1 << 10, 2 << 10, 3 << 10
# An evaluation of several objectives has a step of its own, with no birth and a NaN fitness. Its
# words are their number, two for each, and then the collaborators.
OBJECTIVES = REAL
INVALID = 1 << 12  # evaluated, but with no fitness
PACKED = 1 << 13  # hex digits. Never with LOCI, where SQL counts a word for each gene.
TWIN = PACKED  # of bits: a crossover that flips what the birth before it flipped

# A problem returns this NaN for a genome that maps to no phenotype, which makes its step INVALID.
UNMAPPED_BITS = 0x7FF8_0000_0000_0001
UNMAPPED = float(np.int64(UNMAPPED_BITS).view(np.float64))

# The kind of a note, in the lowest bits of its code.
KIND = 0b11
METRIC, TRUE_FITNESS, PARAMETER, DECISION = 0, 1, 2, 3
KEPT = 1 << 2  # the controller saw `before` as the population's fitness, not `after`
CHILD = 1 << 3  # it decided for one child

# Above those, both codes hold a name (the id of a text) and the population.
NAME_SHIFT = 14
POPULATION_SHIFT = 46
