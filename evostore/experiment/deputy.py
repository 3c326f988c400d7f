"""A worker in a process of its own, for runs that call Python and so cannot share one."""

import os
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, wait
from typing import Any

import loky

from evostore.errors import RunError
from evostore.events.segment import Piece
from evostore.experiment.parcels import unpack
from evostore.experiment.worker import Stretch, Worker


class Deputy:
    def __init__(self) -> None:
        # loky, since multiprocessing would run the user's script again in each process.
        self._stop = loky.backend.get_context().Event()
        self._process = loky.ProcessPoolExecutor(1, initializer=_watch, initargs=(self._stop,))

    def brief(self, plans: bytes, provenance: Mapping[str, Any], late: Callable[[], bool]) -> bool:
        """Whether the process holds the same code as this one, before it is `late`."""
        answer = self._process.submit(_brief, plans, provenance)
        while wait([answer], timeout=0.05).not_done:
            if late():
                return False
        return answer.exception() is None and bool(answer.result())

    def begin(self, index: int) -> Piece | None:
        piece: Piece | None = self._ask("begin", index)
        return piece

    def advance(self) -> Stretch:
        stretch: Stretch = self._ask("advance")
        return stretch

    def nudge(self, stop: bool) -> None:
        if stop:
            self._stop.set()

    def dismiss(self) -> None:
        self._process.shutdown(kill_workers=True)

    def _ask(self, method: str, *arguments: Any) -> Any:
        try:
            return self._process.submit(_call, method, *arguments).result()
        except BrokenExecutor as error:
            raise RunError(
                f"A worker process died, and its run is stored as interrupted. {error}"
            ) from None


# The rest runs in the other process.
_workers: list[Worker] = []


def _watch(stop: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C comes as `stop`, and loses no event.
    parent, pause = os.getppid(), threading.Event()

    def watch() -> None:
        while os.getppid() == parent:
            for worker in _workers:
                worker.nudge(stop.is_set())
            pause.wait(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _brief(packed: bytes, provenance: Mapping[str, Any]) -> bool:
    if plans := unpack(packed):
        _workers.append(Worker(plans, provenance))
    return bool(plans)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_workers[0], method)(*arguments)
