import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evostore import SpecError
from evostore.events.bits import pack
from evostore.problems import PROBLEMS
from helpers import spec
from wiegand import BOUNDS, value


def ours(name, bits):
    return PROBLEMS[name].function(np.frombuffer(pack(np.array(bits, bool)), np.int64), len(bits))


@pytest.mark.parametrize("name", BOUNDS)
@given(st.sampled_from([2, 32, 70, 100]), st.randoms())
def test_values_follow_the_formulas(name, n, random):
    bits = [random.getrandbits(1) for _ in range(n)]
    assert ours(name, bits) == pytest.approx(value(name, bits), abs=1e-9)


@pytest.mark.parametrize("name", BOUNDS)
def test_the_optimum_is_the_least_value_on_the_grid(name):
    for n in 2, 6, 10:
        least = min(value(name, bits) for bits in itertools.product([0, 1], repeat=n))
        assert PROBLEMS[name].facts(n, {}).optimum == pytest.approx(least)
    assert {PROBLEMS[name].facts(n, {}).optimum for n in (18, 32, 100)} == {0}


@pytest.mark.parametrize("n", [31, 102])
def test_a_length_that_two_variables_cannot_share_is_refused(store, n):
    with pytest.raises(SpecError, match="even and at most 100"):
        store.run(spec(problem="offaxis", n=n))
