"""A benchmark problem has one name, one direction and one fitness scale on every route."""

from pathlib import Path

import ioh
import numpy as np
import pytest

import evostore
from helpers import recording, spec
from logs import write

pytestmark = pytest.mark.filterwarnings("ignore::evostore.errors.EvostoreWarning")
SUITES = ioh.ProblemClass


def record_and_import(store, problem, point_sets, **options):
    """The runs of the adapter, those imported from ioh's own files, and ioh's best points."""
    logger = ioh.logger.Analyzer(root="logs", algorithm_name="imported", store_positions=True)
    best_points = []
    with store.record_ioh("recorded", problem, logger, **options) as recorded:
        for points in point_sets:
            problem(points.tolist())
            best_points.append(problem.state.current_best.x.tolist())
            problem.reset()
    logger.close()
    imported = store.import_logs("logs", values=options)
    return store.runs(uuid=recorded.uuids), imported, best_points


def compute_merit_factor(bits):
    signs = 2 * np.array(bits, int) - 1
    correlations = np.correlate(signs, signs, "full")[len(signs) :]
    return len(signs) ** 2 / 2 / (correlations**2).sum()


def test_every_route_stores_the_raw_value_of_a_transformed_instance(store):
    problem = {"name": "ioh:LABS", "instance": 2}
    store.run(spec(problem=problem, n=20, seeds=3, budget=100), jobs=1)
    problem = ioh.get_problem("LABS", 2, 20, SUITES.PBO)
    record_and_import(store, problem, np.random.default_rng(0).integers(2, size=(3, 100, 20)))
    # Instance 2 flips a fixed set of bits, which shows where it has moved OneMax's optimum.
    mask = 1 - ioh.get_problem("OneMax", 2, 20, SUITES.PBO).optimum.x
    bests = [store.best(run_id) for run_id in store.runs().ids]
    expected = [compute_merit_factor(best.genome ^ mask) for best in bests]
    assert [best.fitness for best in bests] == pytest.approx(expected)
    assert store.runs().compare()["p"].count() == 3


def test_a_spec_beats_random_search_on_a_transformed_instance(store):
    store.run(spec(problem={"name": "ioh:IsingRing", "instance": 2}, n=60, seeds=8, budget=500))
    points = np.random.default_rng(0).integers(2, size=(8, 500, 60))
    record_and_import(store, ioh.get_problem("IsingRing", 2, 60, SUITES.PBO), points)
    assert store.runs().compare()["winner"].drop_nulls().to_list() == ["one-plus-one + static"] * 2


def test_a_point_outside_the_bounds_is_no_hit(store):
    problem = ioh.get_problem(17, 1, 5)
    near = np.clip(problem.optimum.x + np.eye(5) * 20, -5.1, 5.1)
    for runs in record_and_import(store, problem, [near], target=1e-8)[:2]:
        expected = min(problem(near.tolist())) - problem.optimum.y
        assert expected < -problem.optimum.y  # so that ioh's y is negative
        assert runs.table().select("hit_at", "best_fitness").row(0) == (
            None,
            pytest.approx(expected),
        )


def test_an_imported_row_whose_penalty_is_unknown_is_not_the_best(store):
    problem = ioh.get_problem(1, 1, 2, SUITES.SBOX)
    logger = ioh.logger.Analyzer([ioh.logger.trigger.ALWAYS], root="logs")
    problem.attach_logger(logger)
    problem([(-5 * np.sign(problem.optimum.x)).tolist(), [5.1, problem.optimum.x[1]]])
    expected = problem.state.current_best.y - problem.optimum.y
    problem.reset()
    logger.close()
    assert store.import_logs("logs").table()["best_fitness"].item() == pytest.approx(expected)


def wrap_sum(transform=None):
    return ioh.wrap_problem(
        lambda x: float(sum(x)), "sum", SUITES.REAL, 3, transform_objectives=transform
    )


@pytest.mark.parametrize("is_inverted", [False, True])
@pytest.mark.parametrize(
    "make_problem",
    [
        lambda: ioh.get_problem(1104, 1, 2, SUITES.CEC2013),
        lambda: ioh.get_problem(1, 2, 3),
        lambda: ioh.get_problem(3, 2, 10, SUITES.PBO),
        lambda: ioh.get_problem(2000, 1, 1, SUITES.GRAPH),
        wrap_sum,
        lambda: wrap_sum(lambda y, instance: 7 - 2 * y),
    ],
    ids=["cec2013", "bbob", "pbo", "graph", "wrapped", "wrapped_and_transformed"],
)
def test_the_best_point_is_iohs_in_either_direction(store, make_problem, is_inverted):
    problem = make_problem()
    if is_inverted:
        problem.invert()
        problem.reset()
    points = np.random.default_rng(0).uniform(0, 2, (2, 20, problem.meta_data.n_variables))
    *routes, best_points = record_and_import(store, problem, points.astype(problem.bounds.lb.dtype))
    for runs in routes:
        found = [store.best(run_id).genome for run_id in runs.ids]
        assert np.array(found, float) == pytest.approx(np.array(best_points), abs=1e-6)
    assert store.runs().table().n_unique(["problem", "maximize"]) == 1


def test_an_inverted_problem_in_a_spec_has_the_events_of_the_plain_one(store):
    plain, inverted = (ioh.get_problem("Linear", 2, 12, SUITES.PBO) for _ in range(2))
    inverted.invert()
    for name, problem in ("plain", plain), ("inverted", inverted):
        store.run(spec(problem={"name": problem}, n=12, name=name))
    table = store.runs().table()
    assert table["digest"].n_unique() == 1
    assert table["best_fitness"].to_list() == [sum(range(13))] * 2


def test_onemax_is_one_problem_on_every_route(store):
    store.run(spec(n=12))
    store.run(spec("ga", {"name": "ioh:OneMax", "instance": [1, 2]}, n=12))
    points = np.random.default_rng(0).integers(2, size=(1, 5, 12))
    record_and_import(store, ioh.get_problem("OneMax", 2, 12, SUITES.PBO), points)
    assert set(store.runs().table().select("problem", "target").rows()) == {("onemax", 12)}
    assert store.runs().compare()["p"].count() == 6
    assert store.audit(rerun=True)


def test_sbox_is_not_pooled_with_bbob(store):
    for suite in SUITES.BBOB, SUITES.SBOX:
        with store.record_ioh("mine", problem := ioh.get_problem(1, 1, 2, suite)):
            problem([0, 0])
    assert store.runs().table()["problem"].to_list() == ["Sphere", "SBOXSphere"]


def test_runs_with_and_without_an_optimum_share_their_default_targets(store):
    store.run(spec(n=200, seeds=5, budget=2000))
    for seed in range(5):
        points = np.random.default_rng(seed).random((2000, 200)) < 0.5
        with recording(store, "random", problem="onemax", seed=seed) as run:
            run.create(points, points.sum(axis=1))
    runs = store.runs()
    for table in runs.fixed_target(), runs.attainment(budgets=100):
        ea, random = (side["target"].to_list() for side in table.partition_by("algorithm"))
        assert ea == random
    shares = dict(runs.ecdf(budgets=100).select("algorithm", "share").rows())
    assert shares["one-plus-one + static"] > shares["random"]


def test_what_nevergrad_reports_of_an_optimizer_is_no_part_of_the_problem(store):
    header = "optimizer_name,loss,budget,elapsed_budget,function_name,dimension,info/sub-optim\n"
    optimizers = ("NGOpt", "CMA"), ("NGOpt", "Cobyla"), ("DE", ""), ("PSO", "")
    rows = (f"{name},{i},9,9,sphere,2,{sub}\n" for i, (name, sub) in enumerate(optimizers))
    found = store.import_logs(write("ng.csv", header + "".join(rows))).compare()
    expected = [("sphere", "DE", "NGOpt"), ("sphere", "DE", "PSO"), ("sphere", "NGOpt", "PSO")]
    assert found.select("problem", "a", "b").rows() == expected


def test_cocos_constraint_evaluations_count_as_time(store):
    settings = "suite = 'bbob-constrained', funcId = 1, DIM = 2, Precision = 1e-08, algId = 'a'"
    write("coco/f1.info", f"{settings}\n%\nf1.dat, 1:10|0.0e+00, 2:30|2.0e+00\n")
    header = (
        "% f evaluations | g evaluations | best noise-free fitness - Fopt (0) | m | b | x1 | x2\n"
    )
    runs = "1 1 9 9 0 0 0\n10 15 0 0 0 1 1\n", "1 0 9 9 0 0 0\n20 30 2 2 0 1 1\n30 45 2 3 0 2 2\n"
    for suffix in "dat", "tdat":
        write(f"coco/f1.{suffix}", "".join(header + rows for rows in runs))
    found = store.import_logs("coco").ert([2, 1e-8])
    assert found["ert"].to_list() == [(25 + 50) / 2, 25 + 75]


def test_transformed_runs_of_release_1_are_kept_apart_and_run_again(release_1_store_path):
    store = evostore.open(release_1_store_path)
    old = store.runs(function_id=18)
    new = store.run(Path(__file__).parent / "data/evostore_0001/ioh_transformed.toml")
    assert new.new == len(new) == len(old)
    assert set(old.table()["problem"]) == {"LABS [transformed instance 2]"}
    assert store.runs(function_id=18).fixed_budget(10)["runs"].to_list() == [len(old)] * 2
    assert store.runs(function_id=18).compare().is_empty()
    assert store.audit(store.runs(function_id=18), rerun=True)


def test_runs_that_release_1_recorded_wrongly_are_no_samples(release_1_store_path):
    runs = evostore.open(release_1_store_path).runs(algorithm="random-search")
    assert set(runs.table()["function_id"]) == {1, 17, 1104}
    with pytest.warns(evostore.EvostoreWarning, match="4 that version 0.1 stored with wrong"):
        assert set(runs.samples()["problem"]) == {"onemax", "Sphere"}
