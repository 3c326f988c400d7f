"""Does the runs of a spec that a store lacks.

The workers are threads. The engines, SHA-256 and DuckDB all release the GIL, so threads fill the
cores with no process to start. Where runs call Python, all threads but one hand them to a process.
"""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from numbers import Integral
from typing import TYPE_CHECKING

from evostore.engines.setup import Plan
from evostore.errors import RunError, SpecError
from evostore.events.identity import Identity, provenance
from evostore.experiment.cluster import Cluster, connect
from evostore.experiment.parcels import own_parts, parcel
from evostore.experiment.spec import Spec
from evostore.experiment.worker import Worker
from evostore.progress import progress_bar
from evostore.store.database import Database
from evostore.store.delivery.outbox import Outbox, uninterrupted

if TYPE_CHECKING:
    from evostore.experiment.deputy import Deputy

HEAD_START = 0.5  # seconds: a job that ends sooner starts no process
FAILURES_SHOWN = 3


def run_spec(
    database: Database, spec: Spec, jobs: int | None, scheduler: str | None = None
) -> tuple[list[int], int]:
    """The ids of the spec's finished runs, and how many of those were done just now."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs < 1):
        raise SpecError(f"jobs must be 1 or more, not {jobs!r}.")
    done = _finished(database, spec)
    missing = [plan for key, plan in spec.plans.items() if key not in done]
    if missing:
        database.check_writable()
        own = own_parts(missing)
        for part in own:
            part.refresh()
        for plan in {id(plan.parameters): plan for plan in missing}.values():
            plan.prepare()
        try:
            failures = _do(database, missing, jobs and int(jobs), scheduler)
        finally:
            for part in own:
                part.note_run()
        if failures:
            raise RunError(_account(failures, len(spec.plans)))
        done = _finished(database, spec)
    return sorted(done[key] for key in spec.plans if key in done), len(missing)


def _do(
    database: Database, plans: Sequence[Plan], jobs: int | None, scheduler: str | None
) -> list[tuple[Identity, str]]:
    if scheduler is not None:
        with connect(scheduler) as client:
            return Cluster(database, plans, jobs, client).run()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _Crew(database, plans, jobs or cores or 1).run()


def _finished(database: Database, spec: Spec) -> dict[str, int]:
    query = """
        SELECT key, arg_max(run_id, (started_at, run_id)) FROM _catalog
        WHERE status = 'finished' AND is_misrecorded IS NOT TRUE AND experiment = ? GROUP BY key"""
    with database.read() as session:
        return dict(session.rows(query, [spec.name]))


def _account(failures: list[tuple[Identity, str]], total: int) -> str:
    distinct: dict[str, Identity] = {}
    for run, failure in failures:
        distinct.setdefault(failure, run)
    examples = [
        f"{run.algorithm} on {run.problem}, seed {run.seed}:\n{failure}"
        for failure, run in list(distinct.items())[:FAILURES_SHOWN]
    ]
    others = "the others are finished, and " if len(failures) < total else ""
    opening = f"{len(failures)} of {total} runs failed. Their events are stored, {others}"
    return "\n\n".join([f"{opening}running the spec again retries them.", *examples])


class _Crew:
    def __init__(self, database: Database, plans: Sequence[Plan], jobs: int) -> None:
        self._database, self._plans, self._jobs = database, plans, min(jobs, len(plans))
        self._outbox = Outbox(database, threads=jobs)
        self._provenance = provenance()
        self._parcel = None
        if self._jobs > 1 and any(part.python for plan in plans for part in plan.functions):
            self._parcel = parcel(plans)  # now, before a run can change the function's state
            self._jobs = self._jobs if self._parcel else 1
        self._taken, self._taking = 0, threading.Lock()
        self._stop, self._all_taken = threading.Event(), threading.Event()
        self._workers: list[Worker | Deputy] = []
        self._failures: list[tuple[Identity, str]] = []
        self._runs, self._evaluations = [0] * jobs, [0] * jobs  # a counter for each worker

    def run(self) -> list[tuple[Identity, str]]:
        """Returns the runs that failed, each with its traceback."""
        pool, threads = ThreadPoolExecutor(self._jobs), []
        self._outbox.keep_time(self._outbox.send_if_due)
        try:
            with progress_bar("Running", len(self._plans)) as show:
                threads += [pool.submit(self._serve, i) for i in range(self._jobs)]
                while wait(threads, timeout=0.1).not_done:
                    self._nudge()
                    show(sum(self._runs), self._remark())
            for thread in threads:
                thread.result()
        finally:
            with uninterrupted():
                self._halt()
                while wait(threads, timeout=0.1).not_done:
                    self._nudge()
                pool.shutdown()
                self._outbox.close()
        return self._failures

    def _halt(self) -> None:
        self._stop.set()
        self._all_taken.set()
        self._nudge()

    def _nudge(self) -> None:
        for worker in self._workers:
            worker.nudge(self._stop.is_set())

    def _remark(self) -> str:
        count, failed = sum(self._evaluations), len(self._failures)
        work = f"{count:,} evaluations" if count else "starting"
        return f"{work}, {failed} failed" if failed else work

    def _serve(self, place: int) -> None:
        try:
            if place == 0 or self._parcel is None:
                self._work(Worker(self._plans, self._provenance), place)
            elif not self._all_taken.wait(HEAD_START):
                self._delegate(self._parcel, place)
        except BaseException:
            self._halt()
            raise

    def _delegate(self, parcel: bytes, place: int) -> None:
        from evostore.experiment.deputy import Deputy

        deputy = Deputy()
        try:
            if deputy.brief(parcel, self._provenance, late=self._all_taken.is_set):
                self._work(deputy, place)
        finally:
            deputy.dismiss()

    def _work(self, worker: "Worker | Deputy", place: int) -> None:
        self._workers.append(worker)
        while plan := self._take(worker):
            earlier, status = self._evaluations[place], None
            while status is None:
                piece, evaluations, status, failure = worker.advance()
                self._evaluations[place] = earlier + evaluations
                self._outbox.add(piece)
                self._outbox.send_if_due()
            if failure:
                self._failures.append((plan.identity, failure))
            if status == "interrupted" and not self._stop.is_set():
                raise KeyboardInterrupt  # The user's function raised it.
            self._runs[place] += 1

    def _take(self, worker: "Worker | Deputy") -> Plan | None:
        # A run's first event leaves under the lock, so that run ids follow the spec's order.
        with self._taking:
            if self._all_taken.is_set():
                return None
            index, self._taken = self._taken, self._taken + 1
            if self._taken == len(self._plans):
                self._all_taken.set()
            self._outbox.add(worker.begin(index))
            return self._plans[index]
