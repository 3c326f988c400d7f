"""Single calls take short cuts. They must record and refuse just what a batch of one does."""

import numpy as np
import pytest

from evostore import RecordError
from helpers import recording

DRAWS = {
    "bits": lambda rng, n: rng.random(n) < 0.5,
    "integers": lambda rng, n: rng.integers(-(2**40), 2**40, n),
    "reals": lambda rng, n: rng.normal(size=n),
}


@pytest.mark.parametrize(
    ("kind", "n"), [("bits", 1), ("bits", 64), ("bits", 131), ("integers", 5), ("reals", 5)]
)
def test_single_calls_give_the_digest_of_batches(store, kind, n):
    for batch in False, True:
        rng = np.random.default_rng(n)
        with recording(store, genome=kind) as run:
            genomes = [DRAWS[kind](rng, n)]
            run.select([run.create(genomes[0], 0.0)])
            for born in range(1, 150):
                a, b, chosen = rng.integers(0, [born, born, born + 1]).tolist()
                genomes.append(np.where(rng.random(n) < 0.2, DRAWS[kind](rng, n), genomes[a]))
                form = [np.array, np.ndarray.tolist][rng.integers(2)]
                fitness = [None, 1.5, 2, np.int64(3), np.float32(4)][rng.integers(5)]
                call, parents = [(run.mutate, a), (run.crossover, [a, b])][rng.integers(2)]
                if born % 7 == 0 and batch:
                    run.create(genomes[-1][None], fitness and [fitness])
                elif born % 7 == 0:
                    assert run.create(form(genomes[-1]), fitness) == born
                elif batch:
                    call([parents], genomes[-1][None], fitness and [fitness])
                else:
                    assert call(parents, form(genomes[-1]), fitness) == born
                run.select((chosen,) if batch else [chosen])
            run.select(range(150))
        assert (store.population(run.id).genomes == genomes).all()
    assert store.runs().table()["digest"].n_unique() == 1


def test_short_cuts_refuse_mistakes(store):
    x = np.array([True, False])
    with recording(store) as run:
        run.select([run.crossover([0, run.mutate(run.create(x), x, 1.0)], x)])
        run.evaluate(0, 1.0)
        for mistake in (
            lambda: run.mutate(True, x, 1.0),
            lambda: run.mutate(0.0, x, 1.0),
            lambda: run.mutate(0, x, True),
            lambda: run.mutate(0, x, 2**53 + 1),
            lambda: run.mutate(0, x[:1], 1.0),
            lambda: run.mutate(0, [0, 2], 1.0),
            lambda: run.mutate(0, [0, 0.5], 1.0),
            lambda: run.mutate(0, np.array([0, -1], np.int8), 1.0),
            lambda: run.evaluate(3, 1.0),
            lambda: run.mutate(0, x, 1.0, operator=["a"]),
            lambda: run.crossover([0, 3], x),
            lambda: run.select([3]),
            lambda: run.select([-1]),
            lambda: run.select([True]),
            lambda: run.select([0], population=False),
        ):
            with pytest.raises(RecordError):
                mistake()
    kinds = "started creation mutation evaluation crossover selection selection evaluation ended"
    assert store.events(run.id)["kind"].to_list() == kinds.split()
    for late in lambda: run.mutate(0, x, 1.0), lambda: run.select([0]):
        with pytest.raises(RecordError, match="has ended"):
            late()


def test_any_byte_but_zero_is_a_true_bit(store):
    octets = np.arange(256, dtype=np.uint8)
    with recording(store) as run:
        run.select([run.create(octets.view(bool))])
    assert (store.population(run.id).genomes == [octets != 0]).all()
