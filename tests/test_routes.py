"""One set of trajectories gives the same statistics on every route into a store."""

import shutil
from collections import defaultdict
from typing import NamedTuple

import ioh
import numpy as np
import pytest
from polars.testing import assert_frame_equal

import evostore

pytestmark = pytest.mark.filterwarnings("ignore::evostore.errors.EvostoreWarning")
SUITES = ioh.ProblemClass
INSTANCE, BUDGET = 2, 40
ENGINES = ["one-plus-one", {"name": "mutation-ea", "offspring": 3, "selection": "comma"}]


class Trajectory(NamedTuple):
    algorithm: str
    problem: object  # of ioh
    points: np.ndarray
    fitness: np.ndarray  # worked out from ioh's `y` alone
    options: dict  # of `store.record`
    best_point: np.ndarray  # by ioh's own account


def evaluate_points(problem, points):
    """ioh's values and its best point."""
    problem.reset()
    values = np.array(problem(points.tolist()), float)
    best_point = problem.state.current_best.x.copy()
    problem.reset()
    return values, best_point


def run_pbo_specs(store, function_ids, n, seeds):
    problems = [
        {"name": f"ioh:{SUITES.PBO.problems[i]}", "n": n, "instance": INSTANCE}
        for i in function_ids
    ]
    runs = store.run({"engine": ENGINES, "problem": problems, "budget": BUDGET, "seeds": seeds}, 1)
    # All functions of an instance share its scale and shift, which OneMax reveals.
    onemax = ioh.get_problem(1, INSTANCE, n, SUITES.PBO)
    shift = onemax((1 - onemax.optimum.x).tolist())
    scale = (onemax.optimum.y - shift) / n
    genomes = defaultdict(dict)
    query = "SELECT run_id, individual, parent, loci FROM mutations ORDER BY run_id, seq"
    for run_id, child, parent, loci in store.sql(query).rows():
        if not (known := genomes[run_id]):
            known[0] = store.individual(run_id, 0).genome
        known[child] = known[parent] ^ np.isin(np.arange(n), loci)
    stored = store.sql("FROM evaluations ORDER BY seq").partition_by("run_id", as_dict=True)
    for run in runs.table().to_dicts():
        evaluations = stored[(run["run_id"],)]
        problem = ioh.get_problem(run["function_id"], INSTANCE, n, SUITES.PBO)
        points = np.array([genomes[run["run_id"]][i] for i in evaluations["individual"]], int)
        values, best_point = evaluate_points(problem, points)
        fitness = evaluations["fitness"].to_numpy()
        assert fitness == pytest.approx((values - shift) / scale, abs=1e-9)
        options = {"problem": problem.meta_data.name, "maximize": True, "optimum": run["optimum"]}
        yield Trajectory(run["algorithm"], problem, points, fitness, options, best_point)


def sample_real_trajectories(suite, function_ids, n, seed_count, rng):
    """Points within and beyond the bounds. One algorithm stops by itself, and one is cut off."""
    for function_id in function_ids:
        problem = ioh.get_problem(function_id, INSTANCE, n, suite)
        low, high = problem.bounds.lb, problem.bounds.ub
        for name in ["wide", "local"] * seed_count:
            if name == "wide":
                points = low + (high - low) * rng.uniform(-0.1, 1.1, (BUDGET, len(low)))
            else:
                steps = rng.normal(0, 0.1, (rng.integers(10, 30), len(low)))
                points = problem.optimum.x + (high - low) * steps
            points[0], points[1] = (low + high) / 2, high + 0.01 * (high - low)
            values, best_point = evaluate_points(problem, points)
            sign = -1 if problem.meta_data.optimization_type.name == "MAX" else 1
            options = {"problem": problem.meta_data.name, "maximize": False, "target": 1e-8}
            fitness = sign * (values - problem.optimum.y)
            yield Trajectory(name, problem, points, fitness, options, best_point)


def start_recording(store, trajectory, **options):
    about = trajectory.problem.meta_data
    options |= {"instance": about.instance, "function_id": about.problem_id, "budget": BUDGET}
    return store.record(trajectory.algorithm, **trajectory.options, **options)


def record_directly(store, trajectories):
    for trajectory in trajectories:
        with start_recording(store, trajectory) as run:
            run.create(trajectory.points, trajectory.fitness)


def record_in_parts(store, trajectories):
    for trajectory in trajectories:
        resume = None
        for part in np.array_split(np.arange(len(trajectory.points)), 2):
            with start_recording(store, trajectory, resume=resume) as run:
                run.create(trajectory.points[part], trajectory.fitness[part])
            resume = run.uuid


def record_with_ioh(store, trajectories):
    """It also leaves ioh's own logs."""
    for trajectory in trajectories:
        logger = ioh.logger.Analyzer(
            root="logs", algorithm_name=trajectory.algorithm, store_positions=True
        )
        options = {"budget": BUDGET} | {
            k: x for k, x in trajectory.options.items() if k == "target"
        }
        with store.record_ioh(trajectory.algorithm, trajectory.problem, logger, **options):
            trajectory.problem(trajectory.points.tolist())
            trajectory.problem.reset()
        logger.close()


def find_best_fitness(trajectory):
    return trajectory.fitness[(trajectory.points == trajectory.best_point).all(axis=1).argmax()]


def compute_statistics(store):
    runs = store.runs()
    tables = {"ert": runs.ert(), "compare": runs.compare().drop("verdict")}
    tables |= {"bests": runs.fixed_budget(), "area": runs.area()}
    # Default targets are levels that the runs passed, and so depend on every digit.
    return tables | {"ecdf": runs.ecdf([0.25, 2.25, 5.25, 10.25, 100.25])}


def assert_same_on_every_route(empty_store, trajectories, reference=None):
    def open_store(name):
        return evostore.open(shutil.copy(empty_store, f"{name}.duckdb"))

    stores = {route.__name__: open_store(route.__name__) for route in ROUTES}
    for route in ROUTES:
        route(stores[route.__name__], trajectories)
    adapter_store = stores["record_with_ioh"]
    bests = adapter_store.runs().table()["best_fitness"].to_list()
    assert bests == pytest.approx([*map(find_best_fitness, trajectories)], rel=1e-9, abs=1e-9)

    reference = reference or adapter_store
    stores.setdefault("merge", open_store("merge")).merge(stores["record_in_parts"].path)
    for to, path in ("ioh", "export.zip"), ("csv", "export.csv"):
        reference.export(path, to)
        stores.setdefault(path, open_store(path)).import_logs(path)
    expected = compute_statistics(reference)
    assert expected["compare"]["p"].count() == len(
        {t.problem.meta_data.problem_id for t in trajectories}
    )
    for name, store in stores.items():
        for statistic, table in compute_statistics(store).items():
            try:
                assert_frame_equal(table, expected[statistic], rel_tol=1e-7, abs_tol=1e-7)
            except AssertionError as error:
                raise AssertionError(f"{statistic} differs on the route {name}") from error
    for path in "export.zip", "export.csv":
        assert_frame_equal(stores[path].runs().ecdf(), reference.runs().ecdf())

    # ioh's own files state no budget, and for most problems no target.
    values = {"budget": BUDGET} | {
        k: x for k, x in trajectories[0].options.items() if k == "target"
    }
    imported = open_store("logs").import_logs("logs", values=values)
    columns = "algorithm", "problem", "n", "maximize", "mean_best"
    found, bests = (r.fixed_budget(BUDGET).select(columns) for r in (imported, reference.runs()))
    assert_frame_equal(found, bests, rel_tol=1e-4, abs_tol=1e-4)  # Positions have six decimals.
    return expected["compare"], imported.compare()


ROUTES = record_directly, record_in_parts, record_with_ioh


@pytest.mark.slow
def test_every_pbo_problem(store, empty_store):
    trajectories = list(run_pbo_specs(store, SUITES.PBO.problems, 25, seeds=1))
    assert_same_on_every_route(empty_store, trajectories, store)


def test_hits_and_misses_of_several_seeds_on_bit_strings(store, empty_store):
    trajectories = list(run_pbo_specs(store, [2], 8, seeds=6))
    assert set(store.runs().table()["stop_reason"]) == {"target", "budget"}
    expected, imported = assert_same_on_every_route(empty_store, trajectories, store)
    assert_frame_equal(imported.drop("verdict"), expected)


@pytest.mark.parametrize(
    ("suite", "n"),
    [(SUITES.BBOB, 3), (SUITES.CEC2013, 1), (SUITES.CEC2022, 10)],
    ids=["bbob", "cec2013", "cec2022"],
)
@pytest.mark.slow
def test_every_real_valued_problem(empty_store, suite, n):
    rng = np.random.default_rng(0)
    trajectories = list(sample_real_trajectories(suite, suite.problems, n, 1, rng))
    assert_same_on_every_route(empty_store, trajectories)


def test_every_problem_has_iohs_best_through_the_adapter_and_the_import(store):
    """The quick part of the two tests above."""
    rng = np.random.default_rng(0)
    trajectories = list(run_pbo_specs(store, SUITES.PBO.problems, 25, seeds=1))[::2]
    for suite, n in (SUITES.BBOB, 3), (SUITES.CEC2013, 1), (SUITES.CEC2022, 10):
        trajectories += list(sample_real_trajectories(suite, suite.problems, n, 1, rng))[::2]
    trajectories = [trajectory._replace(algorithm="logged") for trajectory in trajectories]
    record_with_ioh(store, trajectories)
    store.import_logs("logs")
    expected = [find_best_fitness(trajectory) for trajectory in trajectories]
    recorded, imported = (store.runs(engine=name).table() for name in ("logged", "imported"))
    assert recorded["best_fitness"].to_list() == pytest.approx(expected, rel=1e-9, abs=1e-9)
    columns = "problem", "maximize", "best_fitness"
    tables = (table.select(columns).sort(columns) for table in (recorded, imported))
    assert_frame_equal(*tables, rel_tol=1e-4, abs_tol=1e-4)


def test_several_seeds_on_a_penalized_problem(empty_store):
    trajectories = list(sample_real_trajectories(SUITES.BBOB, [17], 3, 3, np.random.default_rng(0)))
    expected, imported = assert_same_on_every_route(empty_store, trajectories)
    assert_frame_equal(imported.drop("verdict"), expected)
