"""A tree of DEAP's `gp` as a sequence of integers: one for each node, in prefix order.

below 2**31      a place in the run's parameter `nodes`, a JSON list of [name, arity]
up to 2**52      an integer constant, plus 2**51
any other        the bits of a float constant
"""

import json
import struct
from collections.abc import Iterable
from typing import Any

NODES = "nodes"
LISTED, ZERO, FLOATS = 2**31, 2**51, 2**52
_INTEGER, _FLOAT = struct.Struct("=q"), struct.Struct("=d")


class Vocabulary:
    def __init__(self) -> None:
        self.places: dict[tuple[str, int], int] = {}

    def load_nodes(self, text: Any) -> None:
        """Continues the list in a run's parameter `nodes`, or an empty one for None."""
        self.places = {(name, arity): i for i, (name, arity) in enumerate(json.loads(text or "[]"))}

    def encode(self, tree: Iterable[Any]) -> list[int]:
        return [self._gene(node) for node in tree]

    def text(self) -> str:
        return json.dumps(list(self.places), ensure_ascii=False)

    def _gene(self, node: Any) -> int:
        if not hasattr(node, "value"):
            return self.places.setdefault((node.name, node.arity), len(self.places))
        # Constants are not listed, since ephemeral ones would make the list grow without end.
        if type(node.value) is int and abs(node.value) <= ZERO - LISTED - 1:
            return ZERO + node.value
        if isinstance(node.value, float):
            gene: int = _INTEGER.unpack(_FLOAT.pack(node.value))[0]
            if not 0 <= gene < FLOATS:  # as are 0.0 and the smallest floats
                return gene
        return self.places.setdefault((node.format(), 0), len(self.places))


def expression(genes: list[int], nodes: str) -> str:
    """The tree as DEAP prints it."""
    listed, done = json.loads(nodes), list[str]()
    for gene in reversed(genes):
        if 0 <= gene < LISTED:
            name, arity = listed[gene]
            arguments = ", ".join([done.pop() for _ in range(arity)])
            done.append(f"{name}({arguments})" if arity else name)
        elif 0 <= gene < FLOATS:
            done.append(str(gene - ZERO))
        else:
            done.append(repr(_FLOAT.unpack(_INTEGER.pack(gene))[0]))
    return done.pop()
