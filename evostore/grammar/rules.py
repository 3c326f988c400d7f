"""A context-free grammar, and what the mappings need to know of it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple


class Symbol(NamedTuple):
    text: str  # a non-terminal's is its name, without brackets
    terminal: bool

    def __str__(self) -> str:
        if not self.terminal:
            return f"<{self.text}>"
        return f"'{self.text}'" if '"' in self.text else f'"{self.text}"'


Option = list[Symbol]
Rules = dict[Symbol, list[Option]]  # the first is the start


def symbols(options: list[Option]) -> Iterator[Symbol]:
    return (symbol for option in options for symbol in option)


def written(rules: Rules) -> str:
    """BNF that depends on no comment, layout or style."""
    return "\n".join(
        f"{name} ::= {' | '.join(' '.join(map(str, option)) for option in options)}"
        for name, options in rules.items()
    )


def terminals(rules: Rules) -> list[Symbol]:
    """In the order of their first use."""
    used = (symbol for options in rules.values() for symbol in symbols(options))
    return [symbol for symbol in dict.fromkeys(used) if symbol.terminal]


def reachable(rules: Rules) -> set[Symbol]:
    waiting = [next(iter(rules))]
    found = {*waiting}
    while waiting:
        new = {*symbols(rules.get(waiting.pop(), []))} - found
        found |= new
        waiting += new
    return found


def heights(rules: Rules) -> dict[Symbol, int]:
    """Of each symbol's lowest derivation tree. One that derives no finite string is left out."""
    users = defaultdict(list)
    for name, options in rules.items():
        for option in options:
            lacking = {*option}
            for symbol in lacking:
                users[symbol].append((name, lacking))
    queue = terminals(rules)
    found = dict.fromkeys(queue, 0)
    for symbol in queue:  # Breadth first, so a rule's first complete option is its lowest.
        for name, lacking in users[symbol]:
            lacking.remove(symbol)
            if not lacking and name not in found:
                found[name] = found[symbol] + 1
                queue.append(name)
    return found


def weights(rules: Rules, depth: int) -> dict[Symbol, int]:
    """WHGE's measure of how much a non-terminal can express within `depth` expansions, in bits."""
    counts = {name: len(options) for name, options in rules.items()}
    for _ in range(depth):
        counts = {name: sum(counts.get(s, 1) for s in symbols(rules[name])) for name in rules}
    return {name: (count - 1).bit_length() for name, count in counts.items()}
