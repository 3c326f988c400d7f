"""The benchmarks of grammatical evolution. A genome derives a tree, written in prefix order.

A problem's `data` is the mapping's work space, then two numbers of its own, then the grammar's
table. Terminals are numbered in the order in which the BNF first has them.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from evostore.events.bits import popcount
from evostore.events.rows import UNMAPPED
from evostore.grammar.mapper import CodonBits, Depth, Mapper, MappingName, Wraps
from evostore.grammar.mappings import INVALID, WORK, derive
from evostore.jit import Array, F, helper
from evostore.parts import Settings
from evostore.problems.problem import problem

GENOME_BITS = 256
SIZE, BEST, TABLE = WORK, WORK + 1, WORK + 2


def _benchmark(mapper: Callable[..., Mapper], prepare: Callable[..., Array]) -> Callable[[F], F]:
    def check(n: int, **settings: Any) -> None:
        mapper(**settings).check(n)

    def logs(**settings: Any) -> Settings:
        return {"grammar": mapper(**settings).settings}

    return problem(
        maximize=False, optimum=0.0, n=GENOME_BITS, check=check, prepare=prepare, logs=logs
    )


def _data(mapper: Mapper, size: int, best: float = 0.0) -> Array:
    own = np.array([size, best], np.float64)
    return np.concatenate([np.zeros(WORK, np.int64), own.view(np.int64), mapper.table])


PARITY = """
<e> ::= or <e> <e> | xor <e> <e> | and <e> <e> | and1not <e> <e> | <v>
<v> ::= {inputs}
"""
OR, XOR, AND, AND1NOT, B0 = range(5)
# A word holds 64 cases. In case c, input i is bit i of c.
INPUTS = np.array([sum(1 << c for c in range(64) if c >> i & 1) for i in range(6)], np.uint64).view(
    np.int64
)


def _parity_mapper(b: int, **mapping: Any) -> Mapper:
    return Mapper(PARITY.format(inputs=" | ".join(f"b{i}" for i in range(b))), **mapping)


def _prepare_parity(
    n: int,
    b: Annotated[int, Ge(1), Le(16)] = 5,
    mapping: MappingName = "whge",
    codon_bits: CodonBits = 8,
    max_wraps: Wraps = 5,
    depth: Depth = 2,
) -> Array:
    mapper = _parity_mapper(
        b, mapping=mapping, codon_bits=codon_bits, max_wraps=max_wraps, depth=depth
    )
    return _data(mapper, b)


@_benchmark(_parity_mapper, _prepare_parity)
def parity(x: Array, n: int, data: Array) -> float:
    """The share of all inputs of b bits on which a Boolean expression is not their xor."""
    work, b = data.view(np.int64), int(data[SIZE])
    size = derive(x, n, work[TABLE:], work)
    if size == INVALID:
        return UNMAPPED
    words, wrong = max(1, 1 << b >> 6), 0
    for word in range(words):
        differences = _truth_table(work, size, word)
        for i in range(b):
            differences ^= _input(i, word)
        wrong += popcount(differences)
    return wrong / (64 * words)  # Fewer than 64 cases fill their word evenly.


@helper
def _input(i: int, word: int) -> int:
    return int(INPUTS[i]) if i < 6 else -(word >> i - 6 & 1)


@helper
def _truth_table(work: Array, size: int, word: int) -> int:
    """Reads the expression backwards, with a stack of values behind it."""
    top = size - 1
    for i in range(size - 1, -1, -1):
        node = work[i]
        if node >= B0:
            top += 1
            work[top] = _input(node - B0, word)
            continue
        p, q, top = work[top], work[top - 1], top - 1
        work[top] = (
            p | q if node == OR else p ^ q if node == XOR else (p if node == AND else ~p) & q
        )
    return int(work[top])


KLANDSCAPES = """
<n> ::= <f> <n> <n> | <t>
<f> ::= n0 | n1
<t> ::= t0 | t1 | t2 | t3
"""
T0 = 2
# The instance in Medvet's JGEA: each symbol's value, and its weight as a child of n0 and of n1.
V = np.array([0.935512, -0.987766, 0.461756, -0.179838, -0.584570, -0.334566])
W = np.array(
    [
        [0.397174, 0.347518, 0.963705, 0.939865, 0.947195, 0.937082],
        [0.659893, 0.156747, 0.294057, 0.506484, 0.115967, 0.770536],
    ]
)


def _landscape_mapper(k: int, **mapping: Any) -> Mapper:
    return Mapper(KLANDSCAPES, **mapping)


def _prepare_landscape(
    n: int,
    k: Annotated[int, Ge(1), Le(16)] = 5,
    mapping: MappingName = "whge",
    codon_bits: CodonBits = 8,
    max_wraps: Wraps = 5,
    depth: Depth = 2,
) -> Array:
    return _data(Mapper(KLANDSCAPES, mapping, codon_bits, max_wraps, depth), k, _best_score(k))


def _best_score(k: int) -> float:
    """That of the best full tree of height k + 1, which has one symbol on each level."""
    values, weights = V[T0:], W[:, T0:]
    for _ in range(k):
        values, weights = V[:T0] + 2 * ((1 + weights) * values).max(axis=1), W[:, :T0]
    return float(values.max() / 2)


@_benchmark(_landscape_mapper, _prepare_landscape)
def klandscapes(x: Array, n: int, data: Array) -> float:
    """How far a tree's best part of depth k falls short of the best tree's (Vanneschi et al.)."""
    work, k = data.view(np.int64), int(data[SIZE])
    size = derive(x, n, work[TABLE:], work)
    if size == INVALID:
        return UNMAPPED
    score = _score(work[:size], k, work[size : 2 * size], data[2 * size : 3 * size])
    # Rounded, or trees that differ only in the order of a sum would differ in fitness.
    return float(np.rint((1 - score / data[BEST]) * 1e12)) / 1e12 + 0.0


@helper
def _score(tree: Array, k: int, ends: Array, g: Array) -> float:
    """Node i has the children i + 1 and ends[i + 1]. `g` holds heights first, then values."""
    for i in range(len(tree) - 1, -1, -1):
        if tree[i] >= T0:
            ends[i], g[i] = i + 1, 1
        else:
            ends[i], g[i] = ends[ends[i + 1]], 1 + max(g[i + 1], g[ends[i + 1]])
    height = g[0]
    for i in range(len(tree)):
        g[i] = V[tree[i]]
    for _ in range(k):
        for i in range(len(tree)):  # A node comes before its children, so it sees their old values.
            if tree[i] < T0:
                node, p, q = tree[i], i + 1, ends[i + 1]
                g[i] = V[node] + (1 + W[node, tree[p]]) * g[p] + (1 + W[node, tree[q]]) * g[q]
    highest = g[0]
    for i in range(len(tree)):
        highest = max(highest, g[i])
    return float(highest / (1 + abs(k - height)))
