"""Hex digits, packed four to a word."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from evostore.events import rows
from evostore.events.buffer import HEAD, Log, log_birth
from evostore.events.genomes import apply_birth, child_length, log_digits, most_digit_words
from evostore.jit import kernel

DIGITS = st.lists(st.integers(0, 15), max_size=70)


@kernel
def round_trip(log, parent, child, x):
    log_birth(log, rows.MUTATION, 0, 0)
    log_digits(log, parent, child)
    code = log.steps[0].code
    apply_birth(code, log.words, 0, log.head.words, x, len(parent))
    return child_length(code, log.words, 0, len(parent))


@settings(max_examples=300)
@given(DIGITS, DIGITS, st.data())
def test_any_child_comes_back_from_its_parent_and_few_words(parent, other, data):
    changes = data.draw(st.dictionaries(st.integers(0, 69), st.integers(0, 15)))
    start = data.draw(st.integers(0, len(parent)))
    mutant = [changes.get(i, digit) for i, digit in enumerate(parent)]
    opposite = [15 - digit for digit in parent]
    for child in other, mutant, opposite, parent[:start] + other + parent[start + 3 :]:
        log = Log(
            np.zeros(1, rows.STEP),
            np.zeros(99, "<u4"),
            np.zeros(0, rows.NOTE),
            np.zeros(1, HEAD)[0],
        )
        x = np.array(parent + [0] * (150 - len(parent)))
        length = round_trip(log, np.array(parent, np.uint8), np.array(child, np.uint8), x)
        assert (length, x.tolist()) == (len(child), child + [0] * (150 - len(child)))
        assert log.head.words + 2 <= most_digit_words(len(child))  # with a crossover's mate
