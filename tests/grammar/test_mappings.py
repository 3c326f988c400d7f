import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deriving
from deriving import LANDSCAPE, bnf, parity_rules
from evostore import SpecError
from evostore.grammar import Mapper

PARITY = parity_rules(3)


def packed(bits):
    return np.frombuffer(
        int(bits[::-1], 2).to_bytes((len(bits) + 63) // 64 * 8, "little"), np.int64
    )


def mapped(grammar, bits, **options):
    text = grammar if isinstance(grammar, str) else bnf(grammar)
    return Mapper(text, **options).phenotype(packed(bits), len(bits))


def random_bits(rng, n, share=0.5):
    return deriving.text((rng.random(n) < share).astype(int))


@pytest.mark.parametrize(
    ("rules", "bits", "expected"),
    [
        (PARITY, "0101111011000001", "xor and1not b1 b0 b0"),
        (PARITY, "0011011010101001", "xor xor b2 b1 b0"),
        (PARITY, "1" * 256, "xor and1not b0 b0 and1not b0 b0"),
        (LANDSCAPE, "1110010010110001", "n0 n1 t0 t0 n0 n1 t0 t0 t0"),
    ],
)
def test_whge_gives_the_phenotypes_of_jgea(rules, bits, expected):
    assert mapped(rules, bits) == expected.split()


def test_whge_gives_the_sizes_of_jgea():
    cases = (PARITY, "0"), (LANDSCAPE, "1"), (LANDSCAPE, "0")
    assert [len(mapped(rules, bit * 256)) for rules, bit in cases] == [127, 31, 255]


def test_ge_wraps_as_often_as_allowed():
    codons = "01100000100100001010000001110000"  # 6, 9, 5, 14
    assert mapped(PARITY, codons + "111", mapping="ge", max_wraps=1) == ["xor", "b2", "b0"]
    assert mapped(PARITY, codons + "111", mapping="ge", max_wraps=0) is None
    assert mapped(PARITY, "0" * 256, mapping="ge") is None
    assert mapped("S ::= x", "1111111", mapping="ge") is None


@pytest.mark.parametrize(("rules", "invalid"), [(PARITY, 0.75), (LANDSCAPE, 0.20)])
def test_ge_leaves_the_known_share_of_random_genomes_invalid(rules, invalid):
    genomes = np.random.default_rng(0).integers(-(2**63), 2**63, (3000, 4))
    classes = Mapper(bnf(rules), "ge").classes(genomes, 256)
    assert (classes < 0).mean() == pytest.approx(invalid, abs=0.03)


@st.composite
def grammars(draw):
    names = "ABCD"[: draw(st.integers(1, 4))]
    rules = {}
    for i, name in enumerate(names):
        anything, ending = (
            st.lists(st.sampled_from([*own, *"xyz"]), min_size=1, max_size=4)
            for own in (names, names[i + 1 :])
        )
        rules[name] = draw(st.permutations([*draw(st.lists(anything, max_size=5)), draw(ending)]))
    return rules


@settings(max_examples=150)
@given(grammars(), st.integers(0, 999), st.integers(3, 32), st.integers(0, 3), st.integers(0, 3))
def test_mappings_equal_naive_ones_on_any_grammar(rules, seed, codon_bits, max_wraps, depth):
    rng = np.random.default_rng(seed)
    for n in rng.integers(1, 12), 64, rng.integers(65, 400):
        bits = random_bits(rng, n, rng.choice([0.1, 0.5, 0.9]))
        assert mapped(rules, bits, depth=depth) == deriving.whge(rules, bits, depth)
        options = {"codon_bits": codon_bits, "max_wraps": max_wraps}
        assert mapped(rules, bits, mapping="ge", **options) == deriving.ge(rules, bits, **options)


@pytest.mark.parametrize("mapping", ["ge", "whge"])
def test_a_phenotype_may_have_100_000_terminals_and_no_more(mapping):
    rules = {"S": [["A"] * 100], "A": [["x"] * 1000]}
    assert len(mapped(rules, "1" * 256, mapping=mapping)) == 100_000
    assert mapped(rules | {"S": [["A"] * 100 + ["y"]]}, "1" * 256, mapping=mapping) is None
    doubling = {f"A{i}": [[f"A{i + 1}"] * 2] for i in range(200)}
    assert mapped(doubling, "1" * 4096, mapping=mapping, max_wraps=1000) is None


def test_a_deep_derivation_needs_no_recursion():
    assert mapped("S ::= S x | y", "0" * 30_000 + "1", mapping="ge", codon_bits=1) == [
        "y",
        *["x"] * 30_000,
    ]
    assert mapped({f"A{i}": [[f"A{i + 1}"]] for i in range(5000)}, "10" * 5000) == ["A5000"]


def test_settings_rebuild_a_mapper_that_threads_can_share():
    mapper = Mapper(bnf(LANDSCAPE), depth=np.int64(3))
    again, rng = Mapper(**json.loads(json.dumps(mapper.settings))), np.random.default_rng(0)
    assert again.settings == mapper.settings
    genomes = [random_bits(rng, 2000) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda bits: again.phenotype(packed(bits), 2000), genomes * 20))
    assert found == [deriving.whge(LANDSCAPE, bits, 3) for bits in genomes] * 20


@pytest.mark.parametrize(
    ("options", "n", "message"),
    [
        ({"mapping": "hge"}, 256, "Did you mean 'whge'"),
        ({"depth": 11}, 256, "depth cannot be 11"),
        ({"max_wraps": -1}, 256, "max_wraps cannot be -1"),
        ({"codon_bits": 33}, 256, "codon_bits cannot be 33"),
        ({"mapping": "ge", "codon_bits": 2}, 256, "5 options of <E>. Set codon_bits to 3"),
        ({"mapping": "ge"}, 7, "no codon of 8 bits"),
        ({}, 50_001, "up to 50,000 bits"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, n, message):
    with pytest.raises(SpecError, match=message):
        Mapper(bnf(PARITY), **options).check(n)
