"""What a Dask worker does. It has a seat for each of its threads, where a long run waits between
tasks, so that events leave as they come and no task's result is large.

The scheduler imports this file too, so it loads nothing else until it is called.
"""

import pickle
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from evostore.errors import RunError

if TYPE_CHECKING:
    from evostore.engines.setup import Plan
    from evostore.events.segment import Piece

TURN_SECONDS = 1.0
TURN_BYTES = 16 << 20
IDLE_SECONDS = 3600  # By then, a seat's client is taken to be gone.

Order = tuple[int, int | None]  # the number of a configuration, and a seed


@dataclass
class Turn:
    """What a task did. It went through its orders from the first."""

    pieces: "list[Piece]" = field(default_factory=list)
    endings: list[str | None] = field(default_factory=list)  # of each run that ended, its failure
    evaluations: int = 0
    going: str | None = None  # the uuid of the next run, if that has begun


class _Seat:
    def __init__(self, parcel: bytes, origin: dict[str, Any]) -> None:
        from evostore.events.identity import provenance
        from evostore.experiment.parcels import unpack
        from evostore.experiment.worker import Worker

        here = provenance()
        if (own := here["versions"]["evostore"]) != origin["versions"]["evostore"]:
            raise RunError(f"It has evostore {own}, not {origin['versions']['evostore']}.")
        if (configurations := unpack(parcel)) is None:
            raise RunError("It has another version of your function, or of what that imports.")
        self._configurations = configurations
        self._plan: list[Plan] = []
        self._worker = Worker(self._plan, here | {"git_commit": origin["git_commit"]})
        self._going: str | None = None
        self._evaluations = 0
        self.used_at = time.monotonic()

    def work(self, orders: Sequence[Order]) -> Turn:
        over = threading.Event()

        def nudge() -> None:
            while not over.wait(0.1):
                self._worker.nudge(stop=False)

        threading.Thread(target=nudge, daemon=True).start()
        try:
            return self._work(orders)
        finally:
            over.set()
            self.used_at = time.monotonic()

    def _work(self, orders: Sequence[Order]) -> Turn:
        turn, size, deadline = Turn(), 0, time.monotonic() + TURN_SECONDS
        while len(turn.endings) < len(orders) and size < TURN_BYTES and time.monotonic() < deadline:
            if self._going is None:
                turn.pieces.append(self._begin(*orders[len(turn.endings)]))
            piece, evaluations, status, failure = self._worker.advance()
            turn.evaluations += evaluations - self._evaluations
            self._evaluations = evaluations
            if piece:
                turn.pieces.append(piece)
                size += piece.nbytes
            if status:
                stopped = "The function raised KeyboardInterrupt." if status != "finished" else None
                turn.endings.append(failure or stopped)
                self._going = None
        turn.going = self._going
        return turn

    def _begin(self, configuration: int, seed: int | None) -> "Piece":
        plan = self._configurations[configuration]
        self._plan[:] = [replace(plan, identity=replace(plan.identity, seed=seed))]
        first = self._worker.begin(0)
        assert first
        self._going, self._evaluations = first.uuid, 0
        return first


# By name and next turn. A task that Dask repeats finds none, and so cannot skip a run's events.
_SEATS: dict[tuple[str, int], _Seat] = {}


def take_turn(
    name: str, number: int, orders: Sequence[Order], briefing: bytes | None
) -> Turn | None:
    """None if the seat is gone. The first turn brings the `briefing`."""
    for key, idle in list(_SEATS.items()):
        if time.monotonic() - idle.used_at > IDLE_SECONDS:
            _SEATS.pop(key, None)
    seat = _Seat(*pickle.loads(briefing)) if briefing else _SEATS.pop((name, number), None)
    if seat is None or not orders:
        return None
    turn = seat.work(orders)
    _SEATS[name, number + 1] = seat
    return turn
