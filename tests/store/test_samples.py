"""Which runs count as independent draws, and under which labels."""

from pathlib import Path

import ioh
import numpy as np
import polars as pl
import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import evostore
from evostore import EvostoreWarning
from helpers import record_values, recording, spec

pytestmark = pytest.mark.filterwarnings("ignore::evostore.errors.EvostoreWarning")


def get_sample_ids(store):
    """The same with the shortcuts of the API as from the plain view, which any client reads."""
    ids = store.runs().samples()["run_id"].to_list()
    assert store.sql("SELECT run_id FROM _counted ORDER BY 1")["run_id"].to_list() == ids
    return ids


def record_search(store, stream, evaluation_count, step=1.0, **options):
    points = np.random.default_rng(stream).normal(size=(evaluation_count, 4)).cumsum(axis=0)
    points[1:] *= step
    with recording(store, **options) as run:
        for x in points:
            run.select([run.create(x, -abs(float(x.sum()) - 20))])


def test_one_name_with_two_pymoo_configurations_is_two_algorithms(store):
    for size in 4, 40:
        for seed in 1, 2:
            algorithm = GA(pop_size=size)
            with store.record_pymoo("GA", algorithm):
                minimize(get_problem("sphere"), algorithm, ("n_gen", 3), seed=seed)
    runs, labels = store.runs(algorithm="GA"), ["GA(pop_size=4)", "GA(pop_size=40)"]
    assert runs.compare().select("a", "b", "runs_a", "runs_b").row(0) == (*labels, 2, 2)
    assert runs.compare("pop_size").select("a", "b").row(0) == ("4", "40")
    for table in runs.ecdf(), runs.fitness(), runs.aggregate("diversity"), runs.operators():
        assert sorted(set(table["algorithm"])) == labels
    assert runs.named({"pop_size=40": "Large"}).compare()["b"].item() == "Large"
    assert runs.only([1, 2]).samples()["algorithm"].to_list() == ["GA", "GA"]


@pytest.mark.parametrize(
    ("configurations", "expected"),
    [
        ([{"a": 1, "b": 2}, {"a": 1.0, "b": 2}], ["x", "x"]),
        ([{"a": 1}, {"a": 1, "b": "on"}], ["x", "x(b=on)"]),
        ([{"class": "GA", "a": 1}, {"class": "DE", "b": 2}], ["x(class=GA)", "x(class=DE)"]),
        (
            [{"mate": "SBX", "mate.eta": 5}, {"mate": "SBX", "mate.eta": 9}, {"mate": "UX"}],
            ["x(mate.eta=5, mate=SBX)", "x(mate.eta=9, mate=SBX)", "x(mate=UX)"],
        ),
    ],
)
def test_labels_show_the_settings_that_differ(store, configurations, expected):
    for seed, configuration in enumerate(configurations):
        record_values(store, [1.0], name="x", seed=seed, configuration=configuration)
    assert store.runs().samples()["algorithm"].to_list() == expected


def test_a_setting_that_follows_the_problem_size_splits_nothing(store):
    for n in 10, 20:
        with recording(store, settings={"k": 1}, configuration={"rate": 1 / n}) as run:
            run.create(np.zeros(n), 1.0)
    assert store.runs().samples()["algorithm"].to_list() == ["mine(k=1)"] * 2


@pytest.mark.parametrize(("step", "expected"), [(1.0, [1, 2, 3]), (1.5, [4, 5, 6])])
def test_an_older_longer_run_counts_only_if_the_newer_is_its_prefix(store, step, expected):
    for seed in range(3):
        record_search(store, seed, 6, seed=seed, budget=6)
    for seed in range(3):
        record_search(store, seed, 5, step, seed=seed, budget=5)
    assert get_sample_ids(store) == expected
    excluded = "4, 5, 6" if step == 1 else "1, 2, 3"
    with pytest.warns(EvostoreWarning, match=f"3 that repeat a seed. Their run ids: {excluded}"):
        store.runs().ert()


def test_runs_that_differ_only_in_their_genomes_are_no_prefixes(store):
    for gene, count in (0.0, 6), (1.0, 5):
        with recording(store, seed=0, budget=count) as run:
            run.create(np.full((count, 1), gene), [0] * count)
    assert get_sample_ids(store) == [2]


@pytest.mark.parametrize("engine", ["ga", "mutation-ea", "one-plus-lambda-lambda"])
def test_a_budget_that_ends_within_a_generation_gives_a_prefix(store, engine):
    store.run(spec(engine, n=50, budget=[300, 111]))
    assert get_sample_ids(store) == [1]


def test_merging_an_older_run_does_not_replace_a_newer_one(store):
    older = evostore.open("older.duckdb")
    record_values(older, [1.0], seed=0)
    record_values(store, [2.0], seed=0)
    store.merge(older.path)
    assert store.runs().samples()["best_fitness"].to_list() == [2.0]


@pytest.mark.parametrize(
    "suite", [ioh.suite.BBOB([1, 2], [1], [3]), ioh.suite.PBO([1, 2], [1], [30])]
)
def test_a_deterministic_script_that_runs_twice_counts_once(store, suite):
    for _ in range(2):
        rng = np.random.default_rng(0)
        with store.record_ioh("random", suite):
            for problem in suite:
                for _ in range(2):
                    points = rng.uniform(0, 2, (6, problem.meta_data.n_variables))
                    problem(points.astype(problem.bounds.lb.dtype).tolist())
                    problem.reset()
    assert get_sample_ids(store) == [5, 6, 7, 8]


def test_a_script_without_seeds_that_runs_longer_replaces_its_prefixes(store):
    for count in 60, 40:
        for stream in range(3):
            record_search(store, stream, count)
    assert get_sample_ids(store) == [1, 2, 3]


def test_independent_runs_that_agree_by_chance_all_count(store):
    rng = np.random.default_rng(0)
    for _ in range(12):
        with recording(store, target=1) as run:
            bits = np.arange(rng.geometric(0.5))[::-1] == 0
            run.create(bits[:, None], bits.astype(float))
    assert store.runs().table()["digest"].n_unique() < 12
    assert len(get_sample_ids(store)) == 12


def write_table(path, runs):
    rows = [(i, time, x) for i, values in enumerate(runs) for time, x in enumerate(values, 1)]
    Path(path).parent.mkdir(exist_ok=True)
    pl.DataFrame(rows, ["run", "evaluations", "loss"], orient="row").write_csv(path)
    return path


@pytest.mark.parametrize("values", [{}, {"budget": 50}])
def test_a_table_that_has_grown_replaces_its_earlier_runs(store, values):
    store.import_logs(write_table("log.csv", [[5, 3], [5, 3], [4, 4]]), values=values)
    store.import_logs(write_table("log.csv", [[5, 3, 3], [5, 3], [4, 4, 1], [5, 3]]), values=values)
    samples = store.runs().samples()
    assert samples.select("evaluations", "best_fitness").rows() == [(3, 3), (2, 3), (3, 1), (2, 3)]


def test_a_table_with_reordered_and_inserted_runs_adds_only_the_new_ones(store):
    runs = [[5, 3], [4, 4], [5, 3], [2, 1]]
    store.import_logs(write_final_values(runs))
    assert store.import_logs(write_final_values([[9, 9], *runs[::-1]])).new == 1
    assert store.import_logs("final.csv").new == 0
    assert len(get_sample_ids(store)) == 5


def write_final_values(runs):
    rows = "".join(f"{budget},{loss}\n" for budget, loss in runs)
    Path("final.csv").write_text(f"budget,loss\n{rows}")
    return "final.csv"


def test_files_that_begin_alike_are_independent(store):
    for job in range(3):
        path = write_table(f"job{job}/log.csv", [[1, 1], [1, 1], [1] * job + [0]])
        assert store.import_logs(path).new == 3
    assert store.import_logs(path).new == 0
    assert len(get_sample_ids(store)) == 9


def test_a_repeated_script_counts_its_shortest_runs_once_too(store):
    for _ in range(2):
        rng = np.random.default_rng(0)
        for length in 1, 30, 2, 1:
            with recording(store) as run:
                run.create(rng.integers(3, size=(length, 4)), [0] * length)
    assert get_sample_ids(store) == [5, 6, 7, 8]


def test_an_adapters_run_and_its_own_ioh_log_count_once(store):
    problem, logger = ioh.get_problem(1, 1, 3), ioh.logger.Analyzer(root="logs", algorithm_name="a")
    with store.record_ioh("a", problem, logger):
        problem((problem.optimum.x + np.linspace(1, 0.1, 8)[:, None] ** 0.5).tolist())
        problem.reset()
    logger.close()
    store.import_logs("logs")
    assert get_sample_ids(store) == [1]


def test_a_table_that_another_experiment_has_overwritten_adds_runs(store):
    store.import_logs(write_table("log.csv", [[1, 3], [5, 3]]))
    store.import_logs(write_table("log.csv", [[1, 4, 6], [6, 2, 1]]))
    assert len(get_sample_ids(store)) == 4


def test_a_reordered_or_exported_table_adds_no_sample(store):
    runs = (10 - np.random.default_rng(0).random((4, 6)).cumsum(axis=1)).tolist()
    store.import_logs(write_table("a/log.csv", runs))
    store.import_logs(write_table("b/log.csv", runs[::-1]))
    assert len(get_sample_ids(store)) == 4
    originals = store.run(spec(seeds=3))
    originals.export("exported.zip", "ioh")
    store.import_logs("exported.zip")
    assert get_sample_ids(store)[4:] == originals.ids


EXPORTS = {"ioh": "exported.zip", "csv": "exported.csv"}


def record_short_runs(store, **options):
    """Unseeded, with few integer values. Two are equal by chance, and still independent."""
    for values in [1, 2, 3], [1, 2, 3], [2, 2, 4]:
        with recording(store, **options) as run:
            for value in values:
                run.select([run.create([value], value)])


@pytest.mark.parametrize("to", EXPORTS)
@pytest.mark.parametrize("configurations", [[None], [{"size": 4}, {"size": 40}]])
def test_an_export_of_short_runs_adds_no_sample_beside_its_source(store, to, configurations):
    for configuration in configurations:
        record_short_runs(store, configuration=configuration)
    original_ids = store.runs().ids
    store.export(EXPORTS[to], to)
    imported = store.import_logs(EXPORTS[to])
    assert get_sample_ids(store) == original_ids
    assert len(imported.samples()) == len(original_ids) == 3 * len(configurations)


def test_exports_of_one_source_count_once_in_any_store(store):
    record_short_runs(store)
    other = evostore.open("other.duckdb")
    for to, path in EXPORTS.items():
        store.export(path, to)
        other.import_logs(path)
    assert (len(other.runs()), len(get_sample_ids(other))) == (6, 3)
    other.export("forwarded.csv", "csv")
    store.import_logs("forwarded.csv")
    assert get_sample_ids(store) == [1, 2, 3]
    store.import_logs("exported.zip", values={"algorithm": "renamed"})
    assert len(get_sample_ids(store)) == 6


def test_imported_configurations_are_separated_and_bookkeeping_is_not(store):
    rows = [
        (size, f"host{run % 2}", run, time, run / time)
        for size in (4, 40)
        for run in range(4)
        for time in (1, 2)
    ]
    pl.DataFrame(rows, ["pop_size", "host", "run", "evals", "loss"], orient="row").write_csv(
        "ga.csv"
    )
    problem = ioh.get_problem(1, 1, 2)
    for seed, factor in enumerate([0.5, 0.5, 0.9]):
        logger = ioh.logger.Analyzer(root="de", algorithm_name="de")
        logger.set_experiment_attributes({"F": str(factor), "random_seed": str(seed)})
        problem.attach_logger(logger)
        problem([seed, seed])
        problem.reset()
        logger.close()
    samples = store.import_logs("ga.csv", "de").samples()
    expected = {"ga(pop_size=4)": 4, "ga(pop_size=40)": 4, "de(F=0.5)": 2, "de(F=0.9)": 1}
    assert dict(samples["algorithm"].value_counts().rows()) == expected
