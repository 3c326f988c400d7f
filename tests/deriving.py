"""Both mappings and both benchmarks, written naively on strings and trees."""

import itertools
import math
from fractions import Fraction

LANDSCAPE = {
    "N": [["F", "N", "N"], ["T"]],
    "F": [["n0"], ["n1"]],
    "T": [[f"t{i}"] for i in range(4)],
}
NODES = ["t0", "t1", "t2", "t3", "n0", "n1"]
V = dict(zip(NODES, [0.461756, -0.179838, -0.584570, -0.334566, 0.935512, -0.987766], strict=True))
W = {
    "n0": [0.963705, 0.939865, 0.947195, 0.937082, 0.397174, 0.347518],
    "n1": [0.294057, 0.506484, 0.115967, 0.770536, 0.659893, 0.156747],
}
GATES = {
    "or": lambda p, q: p or q,
    "xor": lambda p, q: p != q,
    "and": lambda p, q: p and q,
    "and1not": lambda p, q: not p and q,
}


def parity_rules(b):
    return {"E": [*([g, "E", "E"] for g in GATES), ["V"]], "V": [[f"b{i}"] for i in range(b)]}


def bnf(rules):
    def show(symbol):
        return f"<{symbol}>" if symbol in rules else symbol

    return "\n".join(
        f"<{name}> ::= " + " | ".join(" ".join(map(show, option)) for option in options)
        for name, options in rules.items()
    )


def text(genome):
    return "".join(map(str, genome))


def ge(rules, bits, codon_bits=8, max_wraps=5):
    starts = range(0, len(bits) - codon_bits + 1, codon_bits)
    codons = [int(bits[i : i + codon_bits][::-1], 2) for i in starts] * (max_wraps + 1)
    form = [next(iter(rules))]
    while (at := next((i for i, s in enumerate(form) if s in rules), None)) is not None:
        if not codons:
            return None
        options = rules[form[at]]
        form[at : at + 1] = options[codons.pop(0) % len(options)]
    return form


def whge(rules, bits, depth=2):
    def count(s, d):
        if s not in rules:
            return 1
        return sum(count(x, d - 1) for o in rules[s] for x in o) if d else len(rules[s])

    def ends_within(option, height):
        return height > 0 and all(
            s not in rules or any(ends_within(o, height - 1) for o in rules[s]) for s in option
        )

    def shortest(s):
        found = ([o for o in rules[s] if ends_within(o, h)] for h in itertools.count(1))
        return next(filter(None, found))

    def split(g, sizes):
        lengths = [size * (len(g) // sum(sizes)) if size else 0 for size in sizes]
        for i in range(len(g) - sum(lengths)):
            lengths[i % len(sizes)] += 1
        return [g[a:b] for a, b in itertools.pairwise([0, *itertools.accumulate(lengths)])]

    def expand(s, g):
        if s not in rules:
            return [s]
        if len(g) < len(rules[s]):
            options, ones = shortest(s), (g or bits).count("1")
        else:
            shares = [Fraction(p.count("1"), len(p)) for p in split(g, [1] * len(rules[s]))]
            options = [o for o, share in zip(rules[s], shares, strict=True) if share == max(shares)]
            ones = g.count("1")
        option = options[ones % len(options)]
        own = [weights.get(x, 0) for x in option]
        sizes = [w * len(g) // sum(own) if w else 0 for w in own]
        parts = [""] * len(option) if len(option) > len(g) else split(g, sizes)
        parts = [p[:-1] if p == g else p for p in parts]
        return [t for x, p in zip(option, parts, strict=True) for t in expand(x, p)]

    weights = {s: math.ceil(math.log2(count(s, depth))) for s in rules}
    return expand(next(iter(rules)), bits)


def tree(terminals):
    def take():
        node = next(rest)
        return (node, take(), take()) if node in GATES or node in W else (node,)

    rest = iter(terminals)
    return take()


def parity(terminals, b):
    def value(node, case):
        name, *children = node
        return GATES[name](*(value(c, case) for c in children)) if children else case[int(name[1:])]

    root, cases = tree(terminals), itertools.product([False, True], repeat=b)
    return sum(value(root, case) != sum(case) % 2 for case in cases) / 2**b


def score(root, k):
    def g(node, j):
        below = ((1 + W[node[0]][NODES.index(c[0])]) * g(c, j - 1) for c in node[1:] if j)
        return V[node[0]] + sum(below)

    def height(node):
        return 1 + max(map(height, node[1:]), default=0)

    def highest(node):
        return max([g(node, k), *map(highest, node[1:])])

    return highest(root) / (1 + abs(k - height(root)))


def best_score(k):
    level = trees = [(leaf,) for leaf in NODES[:4]]
    for _ in range(k):
        level = [(node, below, below) for node in W for below in level]
        trees = trees + level
    return max(score(root, k) for root in trees)
