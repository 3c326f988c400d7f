"""A real Dask scheduler and real workers on loopback, none of which can see the client's files."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import evostore
from evostore import RunError, SpecError
from evostore.experiment import cluster as clusters
from evostore.experiment import seats
from helpers import spec

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *command):
        line = [sys.executable, "-m", "dask", *command, *LOOPBACK]
        with (self.folder / "log").open("ab") as log:
            self.processes.append(subprocess.Popen(line, cwd=self.folder, stderr=log))
        return self.processes[-1]

    def add_worker(self):
        options = "--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)
        return self.start("worker", self.address, *options)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    pytest.importorskip("distributed", reason="evostore[dask] is not installed")
    dask = Dask(tmp_path_factory.mktemp("elsewhere"))
    try:
        scheduler = dask.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file = dask.folder / "scheduler.json"
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        dask.address = json.loads(file.read_text())["address"]
        dask.workers = [dask.add_worker(), dask.add_worker()]
        with clusters.connect(dask.address) as client:
            client.wait_for_workers(2, timeout=200)
        yield dask
    finally:
        for process in dask.processes:
            process.kill()
            process.wait()


def digests(runs):
    return sorted(runs.table().select("algorithm", "problem", "seed", "key", "digest").rows())


def test_a_worker_that_is_killed_midway_changes_no_digest(store, dask, monkeypatch, empty_store):
    given = spec(problem={"name": ["sharp-peak", "onemax"]}, n=60, seeds=2, budget=500_000)
    local = evostore.open(shutil.copy(empty_store, "local.duckdb")).run(given)
    collect, killed = clusters.Cluster._collect, []

    def kill_in_mid_run(self, seat, task):
        collect(self, seat, task)
        if seat.going and not killed:
            pids = self._client.run(os.getpid, workers=[seat.address])
            killed.extend(w for w in dask.workers if w.pid == pids[seat.address])
            killed[0].kill()
            killed[0].wait()

    monkeypatch.setattr(clusters.Cluster, "_collect", kill_in_mid_run)
    remote = store.run(given, scheduler=dask.address)
    assert len(killed) == 1 and remote.new == 4 and digests(remote) == digests(local)
    [cut] = store.runs(where="status != 'finished'").table().to_dicts()
    assert cut["status"] == "interrupted" and 0 < cut["evaluations"] < 500_000
    assert not list(dask.folder.rglob("*.duckdb*"))


MINE = """
import weights_of_mine
from weights_of_mine import scale

def score(x, fragile=False):
    if fragile:
        raise ValueError("no such luck")
    return scale(x.sum()) + weights_of_mine.BONUS
"""


def test_the_users_own_modules_travel_and_their_errors_come_back(store, dask, cli):
    Path("weights_of_mine.py").write_text("BONUS = 0.5\ndef scale(y):\n    return 3.0 * y\n")
    Path("mine.py").write_text(MINE)
    Path("mine.toml").write_text(
        'seeds = 20\nbudget = 20\nengine = "one-plus-one"\n'
        'problem = { name = "mine:score", n = 9, fragile = [false, true] }'
    )
    status, _, errors = cli(f"run mine.toml --scheduler {dask.address}")
    assert status == 1 and "20 of 40 runs failed" in errors and "no such luck" in errors
    remote = digests(store.runs())
    with pytest.raises(RunError):
        evostore.open("local.duckdb").run("mine.toml", jobs=1)
    assert remote == digests(evostore.open("local.duckdb").runs()) and len(remote) == 40


NOISY = """
import pathlib
from state_of_mine import STEPS
DATA = pathlib.Path(__file__).resolve().parent / "data.csv"

def measure(x, rng):
    return expect(x) + rng.normal()

def expect(x):
    return float(DATA.read_text()) * x.sum()

def count_steps(seen, params, state, rng):
    STEPS.append(seen.generation)
    params.mutation_rate = 1 / (1 + len(STEPS))
"""


def test_true_fitness_files_and_external_state_behave_as_in_a_local_run(store, dask):
    Path("state_of_mine.py").write_text("STEPS = []")
    Path("noisy.py").write_text(NOISY)
    Path("data.csv").write_text("3")
    problem = {"name": "noisy:measure", "true_fitness": "noisy:expect", "files": ["data.csv"]}
    given = spec(problem=problem, controller=["static", "noisy:count_steps"], seeds=3, budget=50)
    local = evostore.open("local.duckdb")
    for target, options in (local, {"jobs": 1}), (store, {"scheduler": dask.address}):
        with pytest.raises(RunError, match=r"(?s)3 of 6 runs failed.*the global STEPS"):
            target.run(given, **options)
    assert digests(store.runs()) == digests(local.runs())


def test_a_worker_with_other_software_is_named(store, dask, monkeypatch):
    origin = {"versions": {"evostore": "0.0.1"}, "git_commit": None}
    monkeypatch.setattr(clusters, "provenance", lambda: origin)
    with pytest.raises(RunError, match=r"worker tcp://127.0.0.1:\d+ failed.*not 0.0.1"):
        store.run(spec(), scheduler=dask.address)
    assert len(store.runs()) == 0


def test_a_run_whose_seat_is_always_lost_fails_alone(store, dask, monkeypatch):
    fetch = clusters.Cluster._fetch

    def lose_the_third(self, seat, task):
        return None if 2 in seat.runs else fetch(self, seat, task)

    monkeypatch.setattr(clusters.Cluster, "_fetch", lose_the_third)
    monkeypatch.setattr(clusters, "ROLL_CALL_SECONDS", 0.1)
    with pytest.raises(RunError, match=r"(?s)1 of 12 runs failed.*seed 2:\nIts worker died"):
        store.run(spec(seeds=12), scheduler=dask.address)
    assert sorted(store.runs().samples()["seed"]) == [0, 1, *range(3, 12)]


def test_a_task_that_is_repeated_does_not_go_on_with_the_run():
    assert seats.take_turn("unknown", 1, [(0, 0)], None) is None


def test_a_wrong_address_gets_one_message(store, monkeypatch):
    pytest.importorskip("distributed", reason="evostore[dask] is not installed")
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in f"127.0.0.1:{deaf.getsockname()[1]}", "127.0.0.1:port", "":
            with pytest.raises(SpecError, match="scheduler"):
                store.run(spec(), scheduler=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SpecError, match=r"evostore\[dask\]"):
        store.run(spec(), scheduler="unused")


def test_three_shards_merge_to_the_digests_of_one_run(store, cli, empty_store):
    Path("s.toml").write_text(
        'seeds = 4\nbudget = 500\nengine = "one-plus-one"\ncontroller = ["static", "cerf"]\n'
        'problem = { name = "onemax", n = 30 }'
    )
    for i, count in enumerate((3, 3, 2), 1):
        said = cli(f"run s.toml --shard {i}/3 --store {shutil.copy(empty_store, f'{i}.duckdb')}")
        assert said == (0, "", f"s: {count} runs done, 0 stored already.\n")
    assert cli("merge 1.duckdb 2.duckdb 3.duckdb")[0] == 0
    local = evostore.open(shutil.copy(empty_store, "local.duckdb")).run("s.toml")
    assert digests(store.runs()) == digests(local)
    assert (store.run("s.toml").new, len(store.run("s.toml", shard=(9, 20)))) == (0, 0)


@pytest.mark.parametrize("shard", ["0/3", "4/3", "3", "1/0", "a/b", "-1/3", "", (1.5, 3), 2])
def test_a_shard_that_is_none_is_refused(store, shard):
    with pytest.raises(SpecError, match="I from 1 to N"):
        store.run(spec(), shard=shard)
