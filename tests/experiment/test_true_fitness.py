"""Noisy problems, and fitness values at or beyond a declared optimum."""

from pathlib import Path

import ioh
import numba
import numpy as np
import pytest

import evostore
from evostore import RunError, SpecError
from evostore.engines import ENGINES
from evostore.engines.setup import Setup
from evostore.events.journal import Journal
from evostore.experiment.spec import Spec
from helpers import spec

ENGINE_SETTINGS = {
    "coevolution": {"population_size": 6, "collaborators": ["best", "random"]},
    "ge": {"population_size": 20},
    "meta-ga": {"batch_size": 8, "max_length": 30},
    "one-plus-one": {"initial_points": 5},
    "random-digits": {"batch_size": 8, "max_length": 30},
}


def count_ones(x):
    return x.sum()


def add_noise(x, rng, sigma=5.0):
    return x.sum() + sigma * rng.normal()


def build_engine_spec(engine, **problem):
    n = 24 if ENGINES[engine].traits.genome == "bits" else None
    settings = {"name": engine, **ENGINE_SETTINGS.get(engine, {})}
    return spec(settings, {"name": add_noise, **problem}, n, budget=300)


def read_evaluations(store, run_id):
    query = "SELECT * EXCLUDE (run_id, seq) FROM evaluations WHERE run_id = ? ORDER BY evaluation"
    return store.sql(query, [run_id])


def read_true_fitness(store, run_id):
    query = "FROM metrics WHERE run_id = ? AND name = 'true_fitness' ORDER BY seq"
    return store.sql(query, [run_id])


def assert_audit_passes(store, given):
    assert store.audit(spec=given, rerun=True).faults.rows() == []


@pytest.mark.parametrize("engine", ENGINES)
def test_true_fitness_decides_improvements_and_leaves_the_search_unchanged(store, engine):
    def record_true_fitness(x):
        with Path("values").open("a") as file:
            print(x.sum(), file=file)
        return x.sum()

    given = build_engine_spec(engine, true_fitness=record_true_fitness)
    [noisy], [run] = store.run(build_engine_spec(engine)).ids, store.run(given).ids
    true_values = np.loadtxt("values")
    evaluations, metrics = read_evaluations(store, run), read_true_fitness(store, run)

    assert evaluations.drop("improved").equals(read_evaluations(store, noisy).drop("improved"))
    query = (
        "SELECT name, value FROM metrics WHERE run_id = ? AND name != 'true_fitness' ORDER BY seq"
    )
    assert store.sql(query, [run]).equals(store.sql(query, [noisy]))
    assert metrics["value"].to_list() == true_values.tolist() and len(metrics) == 300
    assert metrics["individual"].equals(evaluations["individual"])
    earlier_best = np.r_[-1, np.maximum.accumulate(true_values)[:-1]]
    assert evaluations["improved"].to_list() == (true_values > earlier_best).tolist()
    assert store.runs(run_id=run).table()["best_fitness"].item() == true_values.max()
    assert_audit_passes(store, given)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_smallest_buffer_has_capacity_for_the_metric(engine):
    [plan] = Spec(build_engine_spec(engine, true_fitness=count_ones)).plans.values()
    digests = []
    for buffer_steps in 1, 10_000:  # The tests compile with bounds checks.
        journal = Journal(plan.identity, {}, buffer_steps)
        for _ in Setup(journal, plan).populations():
            journal.cut()
        journal.end("finished")
        digests.append(journal.cut().digest)
    assert digests[0] == digests[1]


def test_a_run_stops_when_its_true_fitness_reaches_the_optimum(store):
    true_fitness = [count_ones, numba.njit(count_ones)]
    problem = {"name": add_noise, "sigma": 0.5, "true_fitness": true_fitness, "optimum": 10}
    runs = store.run(spec(problem=problem, n=10, seeds=3), jobs=1)
    assert len(runs) == 6
    for run in runs.table().to_dicts():
        assert run["hit_at"] == run["evaluations"] and run["best_fitness"] == 10
        assert store.best(run["run_id"]).genome.all()
    assert runs.ert()["ert"].to_list() == pytest.approx(2 * [runs.table()["evaluations"].mean()])


def test_a_compiled_true_fitness_takes_the_settings_that_it_names(store):
    def add_weighted_noise(x, rng, offset, sigma=0.1, weights=(1.0, 2.0, 4.0)):
        return offset + x @ weights + sigma * rng.normal()

    @numba.njit
    def sum_weights(x, n, weights, offset, factor=10):
        return offset + factor * n + (x * np.array(weights)).sum()

    problem = {"name": add_weighted_noise, "offset": [100, 200], "true_fitness": sum_weights}
    runs = store.run(spec(problem=problem, n=3, budget=300))
    assert runs.table()["best_fitness"].to_list() == [137, 237]


def test_the_true_fitness_of_a_grammar_problem_gets_valid_phenotypes(store):
    problem = {
        "name": lambda phenotype, rng: len(phenotype) + rng.normal(),
        "true_fitness": lambda phenotype: phenotype.count("x"),
        "grammar": "<e> ::= <e> + <e> | x",
        "mapping": "ge",
    }
    [run] = store.run(given := spec(problem=problem, n=64, budget=60)).ids
    metrics = read_true_fitness(store, run).fill_nan(None)
    phenotypes = [store.phenotype(run, individual) for individual in metrics["individual"]]
    assert None in phenotypes
    assert metrics["value"].to_list() == [p and p.count("x") for p in phenotypes]
    assert_audit_passes(store, given)


def test_the_code_of_the_true_fitness_is_part_of_the_configuration(store):
    functions = [count_ones, count_ones, lambda x: 2 * x.sum(), None]
    specs = [spec(problem={"name": add_noise, "true_fitness": g}, budget=5) for g in functions]
    assert [store.run(given).new for given in specs] == [1, 0, 1, 1]
    assert store.runs().table()["problem"].n_unique() == 3


def test_the_audit_evaluates_the_true_fitness_again(store):
    offset = Path("offset")
    offset.write_text("0")
    problem = {
        "name": add_noise,
        "true_fitness": lambda x: x.sum() + int(Path("offset").read_text()),
    }
    store.run(given := spec(problem=problem, budget=20))
    offset.write_text("1")
    [failure] = store.audit(spec=given).faults.to_dicts()
    assert "has the true fitness" in failure["detail"]


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ({"name": add_noise, "true_fitness": "onemax"}, "true_fitness must be a function"),
        ({"name": add_noise, "true_fitness": add_noise}, "must be deterministic"),
        ({"name": add_noise, "true_fitness": lambda x, k: k}, "k, which is not a setting"),
        ({"name": add_noise, "true_fitnes": count_ones}, "Did you mean 'true_fitness'"),
        ({"name": "onemax", "true_fitness": count_ones}, "goes with your own problem"),
    ],
)
def test_an_unusable_true_fitness_is_refused(problem, message):
    with pytest.raises(SpecError, match=message):
        Spec(spec(problem=problem))


def test_noise_beyond_the_optimum_fails_the_run_and_is_no_hit(store):
    controller = {"name": "static", "c": [1, 8]}
    given = spec(problem={"name": add_noise, "optimum": 30}, n=30, controller=controller, seeds=5)
    with pytest.raises(RunError, match=r"is above optimum = 30.0. Correct optimum.*true_fitness"):
        store.run(given | {"budget": 3000}, jobs=1)
    table = store.runs().table()
    assert "failed" in table["status"] and table["hit_at"].is_null().all()
    assert_audit_passes(store, given | {"budget": 3000})


@pytest.mark.parametrize(
    ("problem", "keys", "message"),
    [
        ({"name": numba.njit(lambda x: 2 * x.sum()), "optimum": 31}, {}, "32.0 is above"),
        ({"name": lambda x: 2 * x.sum(), "optimum": 5, "maximize": False}, {}, "4.0 is below"),
        ({"name": count_ones, "optimum": 18}, {"stop_at_target": False}, "is above optimum = 18"),
        ({"name": count_ones, "optimum": 18}, {"target": 25}, "is above optimum = 18"),
        ({"name": lambda x: 10**14 + x.sum(), "optimum": 10**14 + 19}, {"target": 1e15}, "above"),
        ({"name": add_noise, "true_fitness": count_ones, "optimum": 1.5}, {}, "The true fitness"),
        ({"name": lambda p: len(p), "grammar": "<e> ::= x x", "optimum": 1}, {}, "2.0 is above"),
    ],
)
def test_a_fitness_beyond_the_optimum_fails_the_run(store, problem, keys, message):
    engine = {"name": "mutation-ea", "offspring": 1, "mutation": "one-bit"}
    with pytest.raises(RunError, match=message):
        store.run(spec(engine, problem, **keys))
    assert store.runs().table()["status"].to_list() == ["failed"]


def test_a_fitness_beyond_the_optimum_of_an_ioh_problem_fails_the_run(store):
    goal = np.arange(40) % 2
    problem = ioh.wrap_problem(
        lambda x: float((x == goal).sum()),
        "UnderstatedOptimum",
        ioh.ProblemClass.INTEGER,
        dimension=40,
        optimization_type=ioh.OptimizationType.MAX,
        lb=0,
        ub=1,
        calculate_objective=lambda instance, n: ([0] * n, 38.5),
    )
    with pytest.raises(RunError, match=r"is above optimum = 38\.5"):
        store.run(spec(problem={"name": problem}, n=40))


@pytest.mark.parametrize(
    ("problem", "keys"),
    [
        ({"name": lambda x, rng: min(20, x.sum() + rng.integers(5)), "optimum": 20}, {}),
        ({"name": add_noise}, {"target": 15}),
    ],
)
def test_a_hit_that_its_genome_does_not_repeat_fails_the_run(store, problem, keys):
    with pytest.raises(RunError, match=r"may be noise.*true_fitness"):
        store.run(spec(problem=problem, seeds=6, **keys), jobs=1)
    assert store.runs().table()["hit_at"].is_null().all()


def test_verifying_a_hit_changes_no_event_or_random_stream(store):
    def add_noise_below_optimum(x, rng):
        return 8 - (8 - x.sum()) * rng.uniform(0.5, 1.5)

    given = spec(problem={"name": add_noise_below_optimum}, n=8, budget=400, stop_at_target=False)
    [plain], [verified] = store.run(given).ids, store.run(given | {"target": 8}).ids
    assert store.runs(run_id=verified).table()["hit_at"].item() < 400
    assert read_evaluations(store, plain)["fitness"].equals(
        read_evaluations(store, verified)["fitness"]
    )


def sum_tenths(x):
    total = 0.0
    for bit in x:
        total += 0.1 * bit
    return total


@pytest.mark.parametrize(
    ("function", "n", "optimum", "maximize"),
    [
        (sum_tenths, 10, 1, True),  # 0.9999999999999999
        (numba.njit(sum_tenths), 10, 1, True),
        (sum_tenths, 3, 0.3, True),  # 0.30000000000000004
        (lambda x: 1 - sum_tenths(x), 10, 0, False),
        (lambda x: np.float32(x.sum()) / np.float32(10), 7, 0.7, True),  # 0.699999988
    ],
)
def test_an_optimum_that_differs_by_rounding_is_hit(store, function, n, optimum, maximize):
    assert float(function(np.ones(n, np.int64))) != optimum
    problem = {"name": function, "optimum": optimum, "maximize": maximize}
    runs = store.run(given := spec(problem=problem, n=n, budget=2000))
    onemax = evostore.open("other.duckdb").run(spec(problem="onemax", n=n))
    assert runs.ert()["ert"].item() == runs.table()["hit_at"].item() == onemax.ert()["ert"].item()
    assert_audit_passes(store, given)


@pytest.mark.parametrize(
    ("function", "optimum"),
    [
        (lambda x: x @ 2.0 ** np.arange(50), 2**50 - 1),
        (lambda x: x @ 2.0 ** np.arange(50) / (2**50 - 1), 1),
        (lambda x: 1e-15 * (x.sum() - 50), 0),
    ],
)
def test_a_small_real_difference_from_the_optimum_is_no_hit(store, function, optimum):
    runs = store.run(spec(problem={"name": function, "optimum": optimum}, n=50, seeds=5), jobs=1)
    assert runs.table()["hit_at"].is_not_null().all()
    assert all(store.best(run_id).genome.all() for run_id in runs.ids)
