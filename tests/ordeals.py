"""Many writers, and killed ones. `python tests/ordeals.py SEED KILLS` runs them, in a new folder.

It is a program of its own so that each writer can be a fork, which has nothing to load or compile.
"""

import linecache
import multiprocessing
import os
import random
import re
import signal
import sys
import time
import warnings
from collections import Counter
from contextlib import nullcontext

import duckdb

import evostore
from evostore.store import ingest, locks
from evostore.store.database import Database
from evostore.store.delivery import backlog, outbox
from evostore.store.delivery.inbox import Inbox
from evostore.store.delivery.wills import Wills
from evostore.store.session import Session

FORK = multiprocessing.get_context("fork")
FLUSHES, BATCH = 4, 50
COMMIT = [
    *(outbox.Outbox._send, outbox.Outbox.close, Wills.add, Wills.discard, Wills.release),
    *(Inbox._put, Database.deliver, Database.write.__wrapped__, Session.transaction.__wrapped__),
    *(Database._alone.__wrapped__, backlog.catch_up, ingest.ingest),
]
DECISIVE = re.compile(r"\.commit\(|\.checkpoint\(|path\.unlink|\.rename\(|sync_folder|\.discard\(")
LOG = """
    SELECT seed, status, list(fitness ORDER BY seq) FILTER (seq > 0), runs.evaluations
    FROM runs LEFT JOIN evaluations USING (run_id)
    WHERE algorithm = 'loop' AND seed >= ? GROUP BY run_id, seed, status, runs.evaluations"""


def values(seed):
    rng = random.Random(seed)
    return [rng.random() for _ in range(FLUSHES * BATCH)]


def record(store, seed, promised, crowded=()):
    """`promised` holds the evaluations that a flush has made safe, and one more at the end."""
    fitness = values(seed)
    with store.record("loop", problem="p", maximize=True, seed=seed) as run:
        for i in range(FLUSHES):
            batch = fitness[i * BATCH : (i + 1) * BATCH]
            run.select(run.create([[value] for value in batch], batch))
            if i < FLUSHES - 1:
                reader = locks.shared(Inbox(store.path).lock_file("read"))
                with reader if i in crowded else nullcontext():
                    run.flush()
                promised[seed] = (i + 1) * BATCH
    promised[seed] = len(fitness) + 1


def check(rows, promised, statuses):
    """Each run is there once, as a prefix that is no shorter than what was promised."""
    assert len({seed for seed, *_ in rows}) == len(rows)
    for seed, status, fitness, count in rows:
        whole = values(seed)
        assert fitness == whole[:count] and status in statuses, seed
        assert (status == "finished") == (count == len(whole)), seed
    stored = {seed: count + (status == "finished") for seed, status, _, count in rows}
    assert all(stored.get(seed, 0) >= least for seed, least in promised.items())


def check_file(store, promised, statuses):
    """The file alone, through a bare client."""
    assert not [*Inbox(store.path).folder.glob("*.segment"), *store.path.parent.glob("*.wal")]
    with duckdb.connect(store.path, read_only=True) as db:
        check(db.execute(LOG, [0]).fetchall(), dict(enumerate(promised)), statuses)
        gaps = "HAVING count(*) != max(seq) + 1 OR count(DISTINCT seq) != count(*)"
        assert db.sql(f"SELECT run_id FROM events GROUP BY run_id {gaps}").fetchall() == []


def start(work, *arguments):
    process = FORK.Process(target=work, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join(timeout=200)
    process.kill()
    return process.exitcode


def watch(see):
    """Calls `see` before each line of the commit."""
    codes = {function.__code__ for function in COMMIT}

    def line(frame, event, _):
        if event == "line":
            see((frame.f_code.co_filename, frame.f_lineno))
        return line

    sys.settrace(lambda frame, *_: line if frame.f_code in codes else None)


def die_at(step, visit, work, *arguments):
    visits = Counter()

    def see(place):
        visits[place] += 1
        if place == step and visits[place] == visit:
            os.kill(os.getpid(), signal.SIGKILL)

    watch(see)
    work(*arguments)


def crashes(seed, kills):
    """Kills before each line of the commit, or each decisive one, and the rest by the clock."""
    rng, store = random.Random(seed), evostore.open("crashes.duckdb")
    promised, visits = FORK.RawArray("i", 10 * kills), Counter()
    record(store, 0, promised, {1})
    began = time.monotonic()
    watch(lambda place: visits.update([place]))
    record(store, 1, promised, {1})
    sys.settrace(None)
    seconds = time.monotonic() - began
    steps = [s for s in visits if kills > len(visits) or DECISIVE.search(linecache.getline(*s))]
    assert 6 <= len(steps) < kills
    plan, run, checked = [*steps, *[None] * (kills - len(steps))], 1, 0
    rng.shuffle(plan)
    while plan:
        run += 1
        if plan[-1]:
            visit = rng.randint(1, visits[plan[-1]])
            writer = start(die_at, plan[-1], visit, record, store, run, promised, {1})
        else:
            writer = start(record, store, run, promised, {1})
            # From a random flush on, so that kills spread over the run however busy the machine is.
            reached = BATCH * rng.randrange(FLUSHES)
            while promised[run] < reached and writer.is_alive():
                time.sleep(0.001)
            time.sleep(rng.uniform(0, seconds / FLUSHES))
            writer.kill()
        code = exit_code(writer)
        assert code in (0, -signal.SIGKILL)
        if code:  # Otherwise it had finished first, and that is no kill.
            plan.pop()
        if rng.random() < 0.5 or not plan:  # Otherwise the next writer has to recover.
            with Database(store.path, create=False).read() as session:
                rows = session.rows(LOG, [checked])
            check(
                rows, {i: promised[i] for i in range(checked, run + 1)}, ("finished", "interrupted")
            )
            checked = run
    check_file(store, promised, ("finished", "interrupted"))
    assert kills < len(visits) or store.audit(integrity_only=True).ok
    print(f"{kills} kills, {len(steps)} of them at a step of the commit")


def crowd(writers, readers):
    store, promised, over = (
        evostore.open("crowd.duckdb"),
        FORK.RawArray("i", writers + 1),
        FORK.Event(),
    )
    record(store, writers, promised)

    def read():
        while True:
            last, before = over.is_set(), dict(enumerate(promised))
            with Database(store.path, create=False).read() as session:
                check(session.rows(LOG, [0]), before, ("running", "finished"))
            if last:
                return

    reading = [start(read) for _ in range(readers)]
    codes = [*map(exit_code, [start(record, store, seed, promised) for seed in range(writers)])]
    over.set()
    assert [*codes, *map(exit_code, reading)] == [0] * (writers + readers)
    assert min(promised) > FLUSHES * BATCH
    check_file(store, promised, ("finished",))
    print(f"{writers} writers and {readers} readers")


def specs():
    """A spec is killed in its second run, and then started again twice at once."""
    outbox.SEGMENT_BYTES = 2 << 20
    problem = {"name": "sharp-peak", "n": 60}
    spec = {"engine": "one-plus-one", "problem": problem, "seeds": 2, "budget": 100_000}
    store, together = evostore.open("specs.duckdb"), FORK.Barrier(2)
    clean = evostore.open("clean.duckdb").run(spec, 1)
    deliver = Database.deliver

    def killed():
        def deliver_and_die(database, segment, threads):
            deliver(database, segment, threads)
            if len(segment["_ledger"]) == 2:
                os.kill(os.getpid(), signal.SIGKILL)

        Database.deliver = deliver_and_die
        store.run(spec, 1)

    def twin():
        outbox.SEGMENT_BYTES = 1 << 30
        outbox.Outbox.keep_time = lambda *_: together.wait()  # Both have seen what is missing.
        store.run(spec, 1)

    assert exit_code(start(killed)) == -signal.SIGKILL
    assert [*map(exit_code, [start(twin), start(twin)])] == [0, 0]
    runs, [first, second] = store.runs().table(), clean.table()["digest"]
    assert runs["status"].to_list() == ["finished", "interrupted", "finished", "finished"]
    assert runs["digest"][[0, 2, 3]].to_list() == [first, second, second]
    assert store.sql("SELECT digest FROM samples").equals(clean.table().select("digest"))
    start_of = "SELECT * EXCLUDE (run_id) FROM evaluations WHERE run_id = ? ORDER BY seq LIMIT ?"
    count = runs["evaluations"][1]
    assert 0 < count < 100_000
    assert store.sql(start_of, [2, count]).equals(store.sql(start_of, [3, count]))
    print("a spec completed")


if __name__ == "__main__":
    warnings.simplefilter("error", evostore.EvostoreWarning)
    crashes(*map(int, sys.argv[1:]))
    crowd(16, 2)
    specs()
