"""User-defined functions that depend on more than their arguments: variables and files."""

import json
import os
import time
from enum import IntEnum
from pathlib import Path

import pytest

from evostore import RunError, SpecError
from evostore.controllers.controller import Traits
from evostore.experiment.parcels import parcel, unpack
from evostore.experiment.spec import Spec
from evostore.experiment.worker import Worker
from evostore.fingerprint import fingerprint
from helpers import spec

HEADER = "import functools, itertools, random, numba, evostore, numpy as np\n"
RULE = "def f(seen, params, state, rng{}):\n    {}\n    params.mutation_rate = 0.3 / (1 + {})\n"
STATEFUL_RULES = {
    "the global STEPS": "STEPS = np.zeros(1)\n" + RULE.format("", "STEPS[0] += 1", "STEPS[0] % 7"),
    "the global count": "count = 0\n" + RULE.format("", "global count; count += 1", "count % 2"),
    "the global BEST": "BEST = {'fitness': [0]}\n"
    + RULE.format("", "b = BEST['fitness']; b[0] = max(b[0], seen.fitness)", "b[0]"),
    "the global COUNTER": "COUNTER = itertools.count()\n" + RULE.format("", "", "next(COUNTER)"),
    "the global RNG": "RNG = np.random.default_rng(1)\n" + RULE.format("", "", "RNG.random()"),
    "the default argument history": RULE.format(", history=[]", "history += [1]", "len(history)"),
    "the attribute f.count": RULE.format("", "f.count = getattr(f, 'count', 0) + 1", "f.count"),
    "the closure variable count": """
def build():
    count = 0
    def rule(seen, params, state, rng):
        nonlocal count
        count += 1
        params.mutation_rate = 1 / (count + 1)
    return rule
f = build()
""",
    "the attribute self.rate": """
class Rule:
    rate = 0.5
    def __call__(self, seen, params, state, rng):
        params.mutation_rate = self.rate = 0.99 * self.rate
f = Rule()
""",
    "numpy.random": RULE.format("", "", "np.random.random()"),
    r"\(random\)": RULE.format("", "", "random.random()"),
    "default_rng": RULE.format("", "", "np.random.default_rng().random()"),
    "random generator": "@numba.njit\n" + RULE.format("", "", "np.random.random()"),
}
STATEFUL_PROBLEMS = {
    "the global CALLS": "CALLS = []\ndef f(x):\n    CALLS.append(1)\n    return len(CALLS)",
    "numpy.random": "def f(x):\n    return x.sum() + np.random.normal()",
    "random generator": "f = numba.njit(lambda x: x.sum() + np.random.normal())",
    "the global NOISE": "NOISE = {}\nf = lambda x, rng: NOISE.setdefault(x.sum(), rng.normal())",
}


def load_module(source):
    scope = {"__name__": "notebook"}
    exec(HEADER + source, scope)
    return scope


def read_fitness(runs):
    return runs.sql("SELECT fitness FROM evaluations ORDER BY run_id, evaluation")


def run_in_copy(given):
    """The status of the first run of a spec, done as by a worker in another process."""
    worker = Worker(unpack(parcel(list(Spec(given).plans.values()))), {})
    worker.begin(0)
    while not (result := worker.advance()).status:
        pass
    return result


@pytest.mark.parametrize(
    ("kind", "name", "source"),
    [("controller", *case) for case in STATEFUL_RULES.items()]
    + [("problem", *case) for case in STATEFUL_PROBLEMS.items()],
    ids=[*STATEFUL_RULES, *STATEFUL_PROBLEMS],
)
def test_external_state_fails_each_run_by_name(store, kind, name, source):
    given = spec(**{kind: {"name": load_module(source)["f"]}}, n=40, seeds=2, budget=102)
    for _ in range(2):
        with pytest.raises(RunError, match=rf"(?s)2 of 2 runs failed.*{name}.*`rng`"):
            store.run(given, jobs=1)
    assert store.runs().table()["key"].n_unique() == 2
    assert run_in_copy(given).status == "failed"


def test_a_cached_draw_from_the_global_generator_fails_the_run(store):
    source = "noise = functools.cache(lambda k: random.random())\nf = lambda x: noise(x.sum())"
    with pytest.raises(RunError, match=r"generator \(random\)"):
        store.run(spec(problem={"name": load_module(source)["f"]}, budget=20))


def test_a_global_that_only_start_writes_fails_the_run_in_every_process(store):
    start = "RATE = [0.1]\n@evostore.controller(start=lambda n, *_: RATE.insert(0, 1 / n))\n"
    source = start + RULE.format("", "", "RATE[0]")
    with pytest.raises(RunError, match="the global RATE"):
        store.run(spec(controller=load_module(source)["f"]))
    assert "the global RATE" in run_in_copy(spec(controller=load_module(source)["f"])).failure


HARMLESS = """
calls, CACHE, DECISIONS = 0, {}, []

def pure(x, rng):
    return x.sum() + rng.normal()

def counting(x, rng):
    global calls
    calls += 1
    return CACHE.setdefault(x.tobytes(), x.sum()) + rng.normal()

def pure_rule(seen, params, state, rng):
    state[0] += rng.random()
    params.mutation_rate = state[0] % 0.2
    return "drawn"

def counting_rule(seen, params, state, rng):
    DECISIONS.append(seen.generation)
    return pure_rule(seen, params, state, rng)

def seeding(x):
    np.random.seed(x.sum())
    return np.random.random()
"""


def test_counters_and_caches_keep_their_values_and_change_no_event(store, monkeypatch):
    monkeypatch.setattr("evostore.engines.call_replay.BATCH_CALLS", 70)  # to replay inside a run
    module = load_module(HARMLESS)
    pure, counting = (
        spec(problem={"name": module[name]}, controller=module[f"{name}_rule"], seeds=3, budget=200)
        for name in ("pure", "counting")
    )
    assert read_fitness(store.run(counting, jobs=1)).equals(read_fitness(store.run(pure, jobs=1)))
    assert module["calls"] == 600 and module["DECISIONS"] == 3 * [*range(1, 199)]
    assert store.run(counting).new == 0
    assert run_in_copy(counting).status == "finished"


def test_a_function_that_seeds_the_global_generator_is_reproducible(store):
    assert store.run(spec(problem={"name": load_module(HARMLESS)["seeding"]}, budget=50)).new == 1


def test_an_expensive_function_repeats_few_calls_and_loads_its_data_once(store, monkeypatch):
    monkeypatch.setattr("evostore.engines.call_replay.REPLAY_SECONDS", 0)
    monkeypatch.setattr("evostore.engines.call_replay.REPLAY_TIME_SHARE", 0)
    data = {}

    def load_lazily(x):
        with Path("calls").open("a") as file:
            file.write("." if data else "L")
        return data.setdefault("weight", 2) * x.sum()

    store.run(spec(problem={"name": load_lazily}, seeds=3, budget=10), jobs=1)
    assert Path("calls").read_text() == "L" + 9 * "." + "L." + 20 * "."


def test_the_serialised_form_of_controller_traits_is_stable():
    class Reason(IntEnum):
        GAIN = 3

    traits = Traits(Reason, sets=("offspring",), per_child=True)
    # It covers the class's module, name and fields. The keys of stored runs depend on it.
    expected = "f2ece0d001040ac60b70eda4654a58c80a813b944d500c2bff08c5edc026302a"
    assert fingerprint(None, traits) == expected


READER = """
import functools, pathlib
read = functools.cache(lambda: float(pathlib.Path("project/data.csv").read_text()))
f = lambda x: read() * x.sum()

def rule(seen, params, state, rng):
    params.mutation_rate = read() / 10
"""


@pytest.fixture
def data_file():
    Path("project").mkdir()
    Path("project/reader.py").write_text(READER)
    Path("project/data.csv").write_text("1")
    return Path("project/data.csv")


def test_a_declared_file_is_part_of_the_configuration(store, data_file, tmp_path):
    path = Path("project/spec.toml")
    path.write_text(
        'budget = 500\nengine = "one-plus-one"\n'
        'problem = { name = "reader:f", n = 8, files = ["data.csv", "reader.py"] }'
    )
    results = []
    for contents in "1", "1", "2", "1":
        data_file.write_text(contents)
        runs = store.run(path)
        results.append((runs.new, runs.table()["best_fitness"].item()))
    assert results == [(1, 8), (0, 8), (1, 16), (0, 8)]
    assert store.runs().table()["problem"].n_unique() == 2
    assert store.run(Path("project").rename("moved") / "spec.toml").new == 0
    assert tmp_path.name not in json.dumps(store.sql("SELECT detail FROM _marks").rows())


def test_a_controller_reads_an_edited_file_again(store, data_file):
    given = spec(controller={"name": load_module(READER)["rule"], "files": [data_file]}, budget=5)
    rates = []
    for contents in "1", "2":
        data_file.write_text(contents)
        rates.append(store.run(given).parameters()["mutation_rate"][-1])
    assert rates == [0.1, 0.2]


@pytest.mark.parametrize("is_reverted", [False, True])
def test_a_file_that_is_edited_during_a_run_fails_it(store, data_file, is_reverted):
    def edit_file(seen, params, state, rng):
        if seen.generation == 2:
            data_file.write_text("2")
        if seen.generation == 4 and is_reverted:
            data_file.write_text("1")
            os.utime(data_file, (0, time.time() + 60))  # A file system's clock may be coarse.

    problem = {"name": lambda x: float(data_file.read_text()), "files": [data_file]}
    with pytest.raises(RunError, match=r"(?s)2 of 2 runs failed.*data\.csv.*modified during"):
        store.run(spec(problem=problem, controller=edit_file, seeds=2, budget=9), jobs=1)


def test_a_worker_checks_its_own_copy_of_a_file(data_file):
    given = spec(problem={"name": lambda x: x.sum(), "files": [data_file]}, budget=5)
    packed = parcel(list(Spec(given).plans.values()))
    data_file.write_text("2")
    worker = Worker(unpack(packed), {})
    worker.begin(0)
    assert "differs from the version in the run's label" in worker.advance().failure


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["missing.csv"], r"missing\.csv, listed in files: No such file"),
        (["project"], "not a regular file"),
        ([["project/data.csv"]], "one list of paths"),
        (3, "one list of paths"),
    ],
)
def test_unusable_files_are_refused(data_file, files, message):
    with pytest.raises(SpecError, match=message):
        Spec(spec(problem={"name": lambda x: 0, "files": files}))


def test_a_function_keeps_its_own_arguments_named_files_and_true_fitness(store):
    problem = {"name": lambda x, files, true_fitness: files + true_fitness}
    runs = store.run(spec(problem=problem | {"files": [1, 2], "true_fitness": 10}, budget=1))
    assert runs.table()["best_fitness"].to_list() == [11, 12]
