"""Kills upgrades, and runs several at once: `python tests/upgrade_crashes.py OLD_STORE SEED`.

It is a program of its own so that each process can be a fork, which has nothing to import.
"""

import linecache
import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import evostore
from evostore.store import ingest, upgrade
from evostore.store.schema import FORMAT
from evostore.store.session import Session
from release_1 import EXPECTED_RUNS, execute_sql, read_format

FORK = multiprocessing.get_context("fork")
TRACED_FUNCTIONS = upgrade._replace_objects, ingest.rebuild, Session.transaction.__wrapped__
STATEMENT = re.compile(r"\.(execute|append|commit|checkpoint)\(|session\.format = ")
RANDOM_KILL_COUNT = int(os.environ.get("EVOSTORE_KILLS", "3"))
EXPECTED_ROWS = EXPECTED_RUNS["status", "digest"].rows()
# The last two runs have events in the inbox, which a kill may leave there.
SUMMARY = """
    SELECT (FROM alembic_version), (SELECT count(*) FROM _keyframes),
        (SELECT count(*) FROM evaluations WHERE run_id <= 48), (SELECT count(*) FROM improvements),
        (SELECT list((status, digest) ORDER BY run_id) FROM runs)"""


def trace_statements(on_statement):
    """Calls `on_statement(location)` before each line of the upgrade that runs SQL."""
    codes = {function.__code__ for function in TRACED_FUNCTIONS}

    def trace_line(frame, event, _):
        location = frame.f_code.co_filename, frame.f_lineno
        if event == "line" and STATEMENT.search(linecache.getline(*location)):
            on_statement(location)
        return trace_line

    sys.settrace(lambda frame, *_: trace_line if frame.f_code in codes else None)


def open_until_killed(path, kill_location):
    def kill_at(location):
        if location == kill_location:
            signal.raise_signal(signal.SIGKILL)

    trace_statements(kill_at)
    evostore.open(path)


def check_runs(path):
    with evostore.open(path)._database.read() as session:
        actual = session.rows("SELECT status, digest FROM runs")
    assert actual == EXPECTED_ROWS


def check_recovery(path, expected):
    """The file has one whole format after the kill, and the current one once it is read."""
    [(format_after_kill, *counts)] = execute_sql(path, SUMMARY, read_only=True)
    assert counts[:2] == list(expected[1:3])
    evostore.open(path).sql("SELECT 1")
    assert not Path(f"{path}.wal").exists() and execute_sql(path, SUMMARY) == [expected]
    return format_after_kill


def start_process(target, *arguments):
    process = FORK.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def wait_for_exit(process):
    process.join(timeout=200)
    return process.exitcode


def run_crash_test(original, directory, seed):
    def copy_store():
        shutil.rmtree(directory)
        return shutil.copytree(original.parent, directory) / original.name

    locations, path = [], copy_store()
    trace_statements(locations.append)
    evostore.open(path)
    sys.settrace(None)
    [expected], formats = execute_sql(path, SUMMARY), set()
    assert expected[0] == FORMAT and expected[-1] == EXPECTED_ROWS

    for location in dict.fromkeys(locations):
        process = start_process(open_until_killed, copy_store(), location)
        assert wait_for_exit(process) == -signal.SIGKILL, location
        formats.add(check_recovery(path, expected))
    assert formats == {"evostore_0001", FORMAT}

    copy_store()
    processes = [start_process(check_runs, path) for _ in range(3)]
    assert [*map(wait_for_exit, processes)] == [0] * 3 and read_format(path) == FORMAT
    check_recovery(path, expected)

    started_at = time.monotonic()
    assert wait_for_exit(start_process(evostore.open, copy_store())) == 0
    duration, rng = time.monotonic() - started_at, random.Random(seed)
    for _ in range(RANDOM_KILL_COUNT):
        process = start_process(evostore.open, copy_store())
        time.sleep(rng.uniform(0, duration))
        process.kill()
        wait_for_exit(process)
        check_recovery(path, expected)


if __name__ == "__main__":
    with TemporaryDirectory() as temp_directory:
        run_crash_test(Path(sys.argv[1]), Path(temp_directory), int(sys.argv[2]))
