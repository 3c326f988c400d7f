import numpy as np
import pytest

import deriving
from deriving import LANDSCAPE, parity_rules
from evostore import SpecError
from evostore.events.bits import pack
from evostore.problems import PROBLEMS
from helpers import spec


def fitness(name, bits, **given):
    problem = PROBLEMS[name]
    objective = problem.objective(len(bits), problem.resolve(given), "bits")
    x = np.frombuffer(pack(np.array([*map(int, bits)])), np.int64).copy()
    return objective.fitness(x, len(bits), objective.data)


def genomes(count, n=256):
    return [deriving.text(x) for x in np.random.default_rng(0).integers(0, 2, (count, n))]


def codons(terminals):
    """The GE genome of a tree of klandscapes."""
    numbers = [c for t in terminals for c in (int(t[0] == "t"), int(t[1]))]
    return "".join(f"{c:08b}"[::-1] for c in numbers)


def test_fitness_equals_that_of_jgea():
    assert fitness("parity", "0101111011000001", b=3) == 0.5
    assert fitness("parity", "0011011010101001", b=3) == 0
    assert fitness("klandscapes", "1110010010110001", k=3) == pytest.approx(0.84869, abs=1e-5)
    small = codons(["n0", "t0", "t1"])
    assert fitness("klandscapes", small, k=3, mapping="ge") == pytest.approx(0.94593, abs=1e-5)


@pytest.mark.parametrize("b", [1, 2, 5, 6, 7, 9])
def test_parity_counts_the_wrong_cases(b):
    found = [fitness("parity", bits, b=b) for bits in genomes(12)]
    assert found == [deriving.parity(deriving.whge(parity_rules(b), x), b) for x in genomes(12)]


@pytest.mark.parametrize("b", [6, 7, 9, 16])
def test_parity_depends_on_every_input(b):
    def chain(last):
        """b0 xor b1 xor ... xor `last`, as codons."""
        numbers = [c for i in range(b - 1) for c in (1, 4, i)] + last
        return fitness("parity", "".join(f"{c:08b}"[::-1] for c in numbers), b=b, mapping="ge")

    assert chain([4, b - 1]) == 0
    assert chain([4, 0]) == 0.5
    assert chain([2, 4, b - 1, 4, 0]) == 0.25


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_klandscapes_scores_a_tree_against_the_best_full_one(k):
    best = deriving.best_score(k)
    for bits in *genomes(10), *genomes(10, 40), "0" * 256, "1":
        expected = 1 - deriving.score(deriving.tree(deriving.whge(LANDSCAPE, bits)), k) / best
        assert fitness("klandscapes", bits, k=k) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(("k", "best"), [(4, 41.0284), (6, 368.138), (7, 1115.98)])
def test_the_best_scores_are_those_of_jgea(k, best):
    leaf = fitness("klandscapes", codons(["t0"]), k=k, mapping="ge")
    assert 0.461756 / k / (1 - leaf) == pytest.approx(best, rel=1e-4)


def test_the_best_tree_hits_the_optimum_exactly():
    half = ["n0", "n0", "t0", "t0", "n0", "t0", "t0"]
    assert repr(fitness("klandscapes", codons(["n1", *half, *half]), k=3, mapping="ge")) == "0.0"


@pytest.mark.parametrize("name", ["parity", "klandscapes"])
def test_the_largest_genomes_fit_the_work_space(name):
    assert all(fitness(name, bit * 50_000) >= 0 for bit in "01")


def test_an_invalid_genome_is_logged_without_fitness_and_never_beats_a_valid_one(store):
    problem = {"name": "parity", "b": 3, "mapping": "ge"}
    runs = store.run({"engine": "one-plus-one", "problem": problem, "budget": 300, "seeds": 4})
    assert runs.table().select("n", "maximize", "target").unique().rows() == [(256, False, 0)]
    kinds = runs.sql("SELECT DISTINCT fitness IS NULL, reason FROM evaluations ORDER BY 1")
    assert kinds.rows() == [(False, None), (True, "no_phenotype")]
    assert runs.fitness()["best"].equals(runs.fitness()["best_so_far"], check_names=False)


def test_a_length_that_the_mapping_cannot_use_is_refused(store):
    with pytest.raises(SpecError, match="no codon"):
        store.run(spec(problem={"name": "klandscapes", "mapping": "ge"}, n=5))
    assert len(store.runs()) == 0
