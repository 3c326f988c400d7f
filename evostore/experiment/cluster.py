"""Does runs on the workers of a Dask scheduler. Events come back as results: no disk is shared."""

import pickle
import time
import warnings
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import uuid4

from evostore.engines.setup import Plan
from evostore.errors import EvostoreWarning, RunError, SpecError
from evostore.events.identity import Identity, provenance
from evostore.experiment.parcels import parcel, with_own_modules
from evostore.experiment.seats import Turn, take_turn
from evostore.progress import progress_bar
from evostore.store.database import Database
from evostore.store.delivery.outbox import Outbox, uninterrupted

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 10
ROLL_CALL_SECONDS = 1.0
PATIENCE = 10.0  # seconds without a worker, until the user is told
ATTEMPTS = 3  # so that a run that crashes its worker cannot go through the whole cluster
SAME_SOFTWARE = (
    "The scheduler and each worker need the same Python, evostore and libraries as here."
)


def connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise SpecError('A scheduler needs Dask: pip install "evostore[dask]"') from None
    if not isinstance(address, str) or not address:  # Dask would start a cluster of its own.
        raise SpecError(f"A scheduler's address is like tcp://HOST:8786, not {address!r}.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SpecError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            f"printed. ({error})"
        ) from None


@dataclass
class _Seat:
    """One thread of a worker."""

    address: str
    name: str = field(default_factory=lambda: uuid4().hex)
    turns: int = 0
    runs: list[int] = field(default_factory=list)  # those that it was given
    going: str | None = None  # the uuid of the first, once some of its events have come
    appetite: int = 1
    task: "Future[Turn | None] | None" = None


class Cluster:
    def __init__(
        self, database: Database, plans: Sequence[Plan], jobs: int | None, client: "Client"
    ) -> None:
        self._plans, self._jobs, self._client = plans, jobs, client
        configurations = {id(plan.parameters): plan for plan in plans}
        numbers = {key: number for number, key in enumerate(configurations)}
        self._orders = [(numbers[id(plan.parameters)], plan.identity.seed) for plan in plans]
        with with_own_modules(list(configurations.values())):
            packed = parcel(list(configurations.values()))
        if packed is None:
            raise SpecError(
                "The problem or the controller holds something that cannot be sent to a worker, "
                'such as an open file. Name an ioh problem as "ioh:Name", or use --shard.'
            )
        self._briefing = pickle.dumps((packed, provenance()))
        self._outbox = Outbox(database)
        self._waiting = deque(range(len(plans)))
        self._seats: list[_Seat] = []
        self._losses: Counter[int] = Counter()
        self._failures: list[tuple[Identity, str]] = []
        self._done = self._evaluations = 0
        self._called_at, self._staffed_at = float("-inf"), time.monotonic()

    def run(self) -> list[tuple[Identity, str]]:
        """Returns the runs that failed, each with its traceback."""
        self._outbox.keep_time(self._outbox.send_if_due)
        try:
            with progress_bar("Running", len(self._plans)) as show:
                while self._done < len(self._plans):
                    self._step()
                    threads = f"{len(self._seats)} threads"
                    show(self._done, f"{self._evaluations:,} evaluations, {threads}")
        finally:
            with uninterrupted():
                self._outbox.close()
            self._dismiss()
        return self._failures

    def _step(self) -> None:
        if time.monotonic() - self._called_at > ROLL_CALL_SECONDS:
            self._call_roll()
        for seat in list(self._seats):
            if seat.task and seat.task.done():
                self._collect(seat, seat.task)
        for seat in self._seats:
            if not seat.task:
                self._assign(seat)
        with uninterrupted():
            self._outbox.send_if_due()
        time.sleep(0.01)

    def _call_roll(self) -> None:
        try:
            threads = Counter(self._client.nthreads())
        except Exception as error:  # Dask raises several types, by how far it got in reconnecting
            raise _stopped(f"The scheduler no longer answers. ({error})") from None
        for seat in [seat for seat in self._seats if seat.address not in threads]:
            self._lose(seat)
        free = threads - Counter(seat.address for seat in self._seats)
        self._seats = [*self._seats, *map(_Seat, free.elements())][: self._jobs]
        self._called_at = time.monotonic()
        if self._seats:
            self._staffed_at = self._called_at
        elif self._called_at - self._staffed_at > PATIENCE:
            message = "The scheduler has no worker. The runs wait until `dask worker` starts one."
            warnings.warn(message, EvostoreWarning, 1)
            self._staffed_at = float("inf")

    def _assign(self, seat: _Seat) -> None:
        share = min(seat.appetite, 1 + len(self._waiting) // (2 * len(self._seats)))
        while self._waiting and len(seat.runs) < share:
            # A run that was lost before goes alone, so that no other takes its blame.
            if seat.runs and any(i in self._losses for i in (seat.runs[0], self._waiting[0])):
                break
            seat.runs.append(self._waiting.popleft())
        if seat.runs:
            seat.task = self._submit(seat, seat.runs)

    def _submit(self, seat: _Seat, runs: list[int]) -> "Future[Turn | None]":
        orders = [self._orders[i] for i in runs]
        turn = seat.name, seat.turns, orders, None if seat.turns else self._briefing
        return self._client.submit(take_turn, *turn, workers=[seat.address], pure=False)

    def _collect(self, seat: _Seat, task: "Future[Turn | None]") -> None:
        from distributed import KilledWorker

        try:
            turn = self._fetch(seat, task)
        except KilledWorker:
            turn = None
        except Exception as error:
            self._call_roll()  # which tells if it is the scheduler that failed
            cause = str(error) if isinstance(error, RunError) else f"{error!r}."
            raise _stopped(f"The worker {seat.address} failed: {cause} {SAME_SOFTWARE}") from None
        if turn is None:
            return self._lose(seat)
        with uninterrupted():
            for piece in turn.pieces:
                self._outbox.add(piece)
        for run, failure in zip(seat.runs, turn.endings, strict=False):
            self._end(run, failure)
        kept = len(turn.endings) + bool(turn.going)
        self._waiting.extendleft(reversed(seat.runs[kept:]))
        seat.runs, seat.going, seat.task = seat.runs[len(turn.endings) : kept], turn.going, None
        seat.turns, seat.appetite = seat.turns + 1, 4 * len(turn.endings) + 1
        self._evaluations += turn.evaluations

    def _fetch(self, seat: _Seat, task: "Future[Turn | None]") -> Turn | None:
        """None if the worker died with the result, for which Dask would wait for ever."""
        while True:
            with suppress(TimeoutError):
                turn: Turn | None = task.result(timeout=ROLL_CALL_SECONDS)
                return turn
            if seat.address not in self._client.nthreads():
                return None

    def _lose(self, seat: _Seat) -> None:
        self._seats.remove(seat)
        if seat.going:
            self._outbox.abandon(seat.going)
        self._losses.update(seat.runs)
        for run in reversed(seat.runs):
            if self._losses[run] < ATTEMPTS:
                self._waiting.appendleft(run)
            else:
                self._end(run, f"Its worker died in each of {ATTEMPTS} attempts.")

    def _end(self, run: int, failure: str | None) -> None:
        self._done += 1
        if failure:
            self._failures.append((self._plans[run].identity, failure))

    def _dismiss(self) -> None:
        """A turn with no runs frees a seat. Those that this misses are freed when they go stale."""
        from distributed import wait

        with suppress(Exception):
            wait([self._submit(s, []) for s in self._seats if s.turns and not s.task], timeout=2)


def _stopped(cause: str) -> RunError:
    return RunError(f"{cause} What was done is stored, and running the spec again does the rest.")
