"""The user's own problems and controllers."""

import functools
import os
import random
import time
import types
from enum import IntEnum
from pathlib import Path

import ioh
import numba
import numpy as np
import pytest

import evostore
from evostore.engines import ENGINES
from evostore.fingerprint import fingerprint
from helpers import spec

BIT_ENGINES = [name for name, engine in ENGINES.items() if engine.traits.genome == "bits"]


class Outcome(IntEnum):
    SUCCESS = 5
    FAILURE = 9


def ones(x):
    return x.sum()


def one_fifth(seen, params, state, rng, factor=1.1, s=4.0):
    if seen.after >= seen.before:
        params.mutation_rate = min(params.mutation_rate * factor**s, 0.5)
        return Outcome.SUCCESS
    params.mutation_rate = max(params.mutation_rate / factor, 1 / seen.n**2)
    return Outcome.FAILURE


def wander(seen, params, state, rng):
    state[0] += rng.random()
    params.mutation_rate = (state[0] % 1) / 10


def events(runs):
    """Of each run, all but the first and last event, which name it and time it."""
    found = runs.sql("FROM events WHERE kind NOT IN ('started', 'ended') ORDER BY run_id, seq")
    return found.partition_by("run_id", include_key=False)


@pytest.mark.parametrize("engine", BIT_ENGINES)
def test_a_problem_gives_the_events_of_its_compiled_twin(store, engine):
    own = [{"name": f, "n": 70, "optimum": 70} for f in (ones, numba.njit(ones))]
    given = {"engine": engine, "problem": [{"name": "onemax", "n": 70}, *own], "budget": 1500}
    built_in, python, compiled = events(store.run(given))
    assert len(built_in) > 1000 and built_in.equals(python) and built_in.equals(compiled)


@pytest.mark.parametrize("engine", ["one-plus-one", "mutation-ea", "ga"])
def test_a_controller_gives_the_events_of_its_compiled_twin(store, engine):
    rules = ["success-rule", one_fifth, numba.njit(one_fifth)]
    built_in, python, compiled = events(store.run(spec(engine, n=70, controller=rules, budget=900)))
    assert (built_in["kind"] == "parameter_change").sum() > 20
    assert built_in.equals(python) and built_in.equals(compiled)


def test_state_and_random_numbers_are_the_same_in_python_and_compiled(store):
    python, compiled = events(store.run(spec(controller=[wander, numba.njit(wander)], budget=50)))
    assert python.equals(compiled) and (python["kind"] == "parameter_change").sum() > 40


def test_a_function_gets_read_only_int64_bits_and_its_settings(store):
    def distance(x, n, offset: int, goal=(1, 0, 1)):
        assert x.dtype == np.int64 and not x.flags.writeable and len(x) == n
        return offset + np.abs(x - goal).sum()

    problem = {"name": distance, "offset": [3, 4], "goal": [0, 1, 1], "maximize": False}
    runs = store.run(spec(problem=problem, n=3, budget=200))
    assert runs.table()["best_fitness"].to_list() == [3, 4]
    assert store.best(runs.ids[0]).genome.tolist() == [0, 1, 1]


MODULE = """
import numba
SCALE = {scale}

def helper(x):
    return x.sum() {change}

{decorator}
def fitness(x):  {comment}
    return SCALE * helper(x)

if {compiled}:
    helper = numba.njit(helper)
"""


@pytest.mark.parametrize("decorator", ["", "@numba.njit"])
def test_an_edit_makes_a_new_configuration_and_a_comment_does_not(store, decorator):
    def run(scale=1, change="", comment=""):
        text = {"decorator": decorator, "compiled": bool(decorator)}
        Path("mine.py").write_text(
            MODULE.format(scale=scale, change=change, comment=comment, **text)
        )
        runs = store.run(spec(problem="mine:fitness", n=8, budget=500))
        return runs.new, runs.table()["best_fitness"].item()

    assert [run(), run(), run(comment="# counts\n\n")] == [(1, 8), (0, 8), (0, 8)]
    assert [run(scale=2), run(change="+ 1"), run()] == [(1, 16), (1, 9), (0, 8)]
    assert store.runs().fixed_budget(500)["runs"].to_list() == [1, 1, 1]


def test_data_that_a_function_closes_over_counts_as_its_code(store):
    weights = np.ones(8)
    given = spec(problem={"name": lambda x: weights @ x}, n=8, budget=500)
    first, again = store.run(given), store.run(given)
    weights[0] = 5
    edited = store.run(given)
    assert (first.new, again.new, edited.new) == (1, 0, 1)
    assert edited.table()["best_fitness"].item() == 12


FRAGILE = """
def fitness(x, limit=0):
    if x.sum() >= limit:
        raise ValueError("too many ones")
    return x.sum()
"""


def test_a_run_that_raises_fails_alone_and_shows_the_users_traceback(cli):
    Path("folder").mkdir()
    Path("folder/fragile.py").write_text(FRAGILE)
    Path("folder/spec.toml").write_text(
        'budget = 3000\nengine = "one-plus-one"\n'
        'problem = { name = "fragile:fitness", n = 40, limit = [35, 99] }'
    )
    status, _, errors = cli("run folder/spec.toml")
    assert status == 1 and "1 of 2 runs failed" in errors
    assert 'fragile.py", line 4, in fitness' in errors and "ValueError: too many ones" in errors
    assert errors.count('File "') == 1

    store = evostore.open()
    failed, finished = store.runs().table().to_dicts()
    assert (failed["status"], finished["status"]) == ("failed", "finished")
    assert failed["error"] == "ValueError" and finished["best_fitness"] == 40
    log = store.sql("FROM evaluations WHERE run_id = 1")
    assert len(log) == failed["evaluations"] > 10 and log["fitness"].max() < 35
    last_born = store.sql("SELECT max(individual) FROM mutations WHERE run_id = 1").item()
    assert store.individual(1, last_born).genome.sum() >= 35


def test_compiled_functions_that_raise_fail_their_run(store):
    @numba.njit
    def beyond(x):
        return x[len(x)]

    with pytest.raises(evostore.RunError, match="IndexError"):
        store.run(spec(problem={"name": beyond}))
    assert store.runs().table()["status"].to_list() == ["failed"]


def sets(name, value):
    return lambda seen, params, state, rng: setattr(params, name, value)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"problem": {"name": lambda x: None}}, "returned None, which is not one number"),
        ({"problem": {"name": lambda x: (1.0,)}}, "not one number"),
        ({"problem": {"name": lambda x: 2**60 + 1}}, "a double cannot hold"),
        ({"controller": lambda seen, params, state, rng: 0.1}, "must set params"),
        ({"controller": sets("mutation_rate", 1.5)}, "from 0 to 1"),
        ({"controller": sets("mutation_rate", np.nan)}, "is nan"),
        ({"controller": sets("population_size", 5)}, "has no such parameter"),
        ({"controller": sets("rate", 0.1)}, "no attribute 'rate'"),
    ],
)
def test_a_wrong_answer_fails_the_run_by_name(store, part, message):
    with pytest.raises(evostore.RunError, match=message):
        store.run(spec(**part))


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"problem": "nowhere:f"}, "no module nowhere"),
        ({"problem": "math:nothing"}, "Unknown function in math"),
        ({"problem": {"name": lambda: 1}}, "must be a function that takes"),
        ({"problem": {"name": lambda x, k: 1}}, "needs a value for k"),
        ({"problem": {"name": numba.njit(lambda x: x.nothing)}}, "numba cannot compile"),
        ({"controller": lambda seen: 1}, "seen, params, state, rng"),
        ({"problem": "ioh:Onemax"}, "Did you mean 'OneMax'"),
    ],
)
def test_a_function_that_cannot_run_is_refused_before_any_run(store, part, message):
    with pytest.raises(evostore.SpecError, match=message):
        store.run(spec(**part))
    assert len(store.runs()) == 0


def test_python_functions_spread_over_processes_with_the_same_events(store, tmp_path):
    def slow(x):
        # Until two processes have worked, or for a minute, so that a busy machine passes too.
        Path(f"{folder}/{os.getpid()}.pid").touch()
        while len(list(Path(folder).glob("*.pid"))) < 2 and time.time() < deadline:
            time.sleep(0.01)
        return x.sum()

    def restless(seen, params, state, rng):  # local, as no other process can import a test module
        params.mutation_rate = rng.random() / 4
        return "drawn"

    folder, deadline = str(tmp_path), time.time() + 60
    given = spec(problem={"name": slow}, controller=restless, seeds=4, budget=300)
    two = store.run(given, jobs=2).table()
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert two["digest"].equals(evostore.open("one.duckdb").run(given, jobs=1).table()["digest"])


def test_ioh_problems_run_by_name_or_as_objects(store):
    made = ioh.get_problem("LeadingOnes", 3, 16, ioh.ProblemClass.PBO)
    named = store.run(spec(problem={"name": "ioh:LeadingOnes", "instance": 3}, n=16))
    [run] = named.table().to_dicts()
    assert (run["instance"], run["function_id"], run["best_fitness"]) == (3, 2, 16)
    assert run["hit_at"] and made(store.best(run["run_id"]).genome) == made.optimum.y

    given = evostore.open("other.duckdb").run(spec(problem={"name": made}, n=16))
    assert events(given)[0].equals(events(named)[0])
    assert made.state.evaluations == run["evaluations"]


def test_every_bit_string_problem_of_ioh_is_accepted(store):
    names = [*ioh.ProblemClass.PBO.problems.values()]
    problems = [{"name": f"ioh:{name}", "n": 16} for name in names] + ["ioh:MaxCut2000"]
    runs = store.run({"engine": "one-plus-one", "problem": problems, "budget": 20}, jobs=1)
    assert runs.table()["problem"].to_list() == ["onemax", "leadingones", *names[2:], "MaxCut2000"]
    assert runs.table()["best_fitness"].is_finite().all()


def test_an_ioh_problem_on_reals_is_refused(store):
    with pytest.raises(evostore.SpecError, match="not on bit strings"):
        store.run(spec(problem={"name": ioh.get_problem("Sphere", 1, 20)}))


def best(store, function, **settings):
    runs = store.run(spec(problem={"name": function} | settings, n=8, budget=500))
    return runs.table()["best_fitness"].item()


@pytest.mark.parametrize("compile_", [numba.njit, lambda function: function])
def test_a_compiled_helper_follows_the_values_that_are_hashed(store, compile_):
    scope = {"numba": numba, "__name__": "notebook"}
    exec("helper = numba.njit(lambda x: W * x.sum())\nfit = lambda x: helper(x)", scope)
    function = compile_(scope["fit"])
    assert [best(store, function) for scope["W"] in (1, 5)] == [8, 40]


class Scaled:
    def __init__(self, function, factor):
        functools.update_wrapper(self, function)
        self.factor = factor

    def __call__(self, x):
        return self.factor * self.__wrapped__(x)


def test_a_wrappers_own_values_count(store):
    def times(x, k=1):
        return k * x.sum()

    assert [best(store, Scaled(ones, k)) for k in (2, 3)] == [16, 24]
    partials = [functools.update_wrapper(functools.partial(times, k=k), times) for k in (2, 3)]
    assert [best(store, function) for function in partials] == [16, 24]


def test_a_module_counts_by_what_is_read_of_it_or_whole_if_it_is_passed_on(store, tmp_path):
    config = types.ModuleType("config")
    config.__file__, config.K, config.OTHER = str(tmp_path / "config.py"), 1, 0
    direct, passed = (lambda x: config.K * x.sum()), (lambda x: vars(config)["K"] * x.sum())
    assert [best(store, f) for config.K in (1, 2) for f in (direct, passed)] == [8, 8, 16, 16]
    config.OTHER = 1
    assert (best(store, direct), len(store.runs())) == (16, 4)


def test_each_spec_gets_the_modules_beside_it(store):
    found = []
    for k in 1, 9:
        (folder := Path(f"folder{k}")).mkdir()
        (folder / "neighbour.py").write_text(f"K = {k}")
        (folder / "fit.py").write_text("import neighbour\nf = lambda x: neighbour.K * x.sum()")
        (folder / "s.toml").write_text(
            'budget=500\nengine="one-plus-one"\nproblem={name="fit:f",n=8}'
        )
        found.extend(store.run(folder / "s.toml").table()["best_fitness"])
    assert found == [8, 72]


class Counting:
    def __init__(self, calls):
        self.calls = calls

    def __call__(self, x):
        self.calls += 1
        return x.sum()


def test_a_function_that_a_run_changed_is_not_edited_but_its_likeness_is_another(store):
    counting = Counting(0)
    specs = [spec(problem={"name": f}, budget=500) for f in (counting, counting, Counting(500))]
    assert [store.run(given).new for given in specs] == [1, 0, 1]
    assert counting.calls == 500


def test_noise_follows_the_seed_and_a_shared_generator_is_not_an_edit(store):
    given = spec(problem={"name": lambda x, rng: x.sum() + rng.normal()}, seeds=3, budget=50)
    one, two = (evostore.open(name).run(given).table() for name in ("1.duckdb", "2.duckdb"))
    assert one["digest"].equals(two["digest"]) and one["best_fitness"].n_unique() == 3

    gauss = random.gauss
    before = fingerprint(lambda x: gauss(0, 1))
    gauss(0, 1)
    assert fingerprint(lambda x: gauss(0, 1)) == before


def test_lists_of_unequal_lists_are_settings_too(store):
    def sat(x, clauses=((0, 1), (2, 3, 4))):
        return sum(x[list(clause)].all() for clause in clauses)

    assert (best(store, sat), best(store, sat, clauses=[[0], [1, 2], [3]])) == (2, 3)


def test_a_controllers_start_sets_the_first_values_or_is_refused(store):
    def declared(name):
        start = lambda n, params, state: setattr(params, name, 0.25)  # noqa: E731
        return evostore.controller(start=start)(lambda seen, params, state, rng: None)

    assert store.parameters(*store.run(spec(controller=declared("mutation_rate"))).ids) == {
        "mutation_rate": 0.25
    }
    with pytest.raises(evostore.SpecError, match="no attribute 'rate'"):
        store.run(spec(controller=declared("rate")))


def test_instances_are_independent_draws_that_share_a_row(store):
    problem = {"name": "ioh:OneMax", "instance": [2, 3, 51, 52]}
    runs = store.run(spec(problem=problem, n=[10, 15, 20]), jobs=1)
    times = runs.table().filter(n=20)["hit_at"]
    assert times.n_unique() == 4
    assert runs.ert().select("target", "runs", "ert", "reason").row(-1) == (
        20,
        4,
        times.mean(),
        None,
    )
    assert runs.scaling()["exponent"].item() > 0
    for name in "ert", "kaplan_meier", "hitting_times":
        runs.plot(name)
