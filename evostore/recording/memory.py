"""The genomes that the recorder keeps at hand, to store a child as its difference from a parent."""

from collections.abc import Callable

from evostore.jit import Array
from evostore.recording.roster import Rosters

Entry = tuple[bytes, int]  # a genome and its population; the garbage collector skips such tuples
Archive = Callable[[int], tuple[Array, int]]  # anyone born before it was read from the log
LIMIT = 16 << 20
GENERATIONS = 8  # Large populations raise the limit to this many times their size.


class Memory:
    """Holds the members and whoever was used lately. Anyone else is replayed from the log."""

    def __init__(self, rosters: Rosters, replay: Callable[[int], Entry]) -> None:
        self._rosters, self._replay = rosters, replay
        self.recent: dict[int, Entry] = {}
        self._old: dict[int, Entry] = {}
        self._bytes = self._member_bytes = 0

    def __getitem__(self, individual: int) -> Entry:
        entry = self.recent.get(individual) or self._old.get(individual) or self._replay(individual)
        self.recent[individual] = entry
        return entry

    def age(self, recorded_bytes: int) -> None:
        """Forgets those who have not been used for long."""
        self._bytes += recorded_bytes
        if self._bytes > max(LIMIT, GENERATIONS * self._member_bytes):
            members = (i for roster in self._rosters.values() for i in roster.members)
            kept = {i: e for i in members if (e := self.recent.get(i) or self._old.get(i))}
            self._old, self.recent, self._bytes = self.recent, kept, 0
            self._member_bytes = sum(len(genome) for genome, _ in kept.values())
