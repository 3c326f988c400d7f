"""Several objectives, against runs that were recorded with one and against counted cells."""

import itertools
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import evostore
from evostore import EvostoreWarning, QueryError, RecordError
from helpers import recording

SENSES = [True, False, True]


def evolve(store, name, seed, maximize, keep):
    """Returns each generation's members, and all evaluations so far, as objectives."""
    rng, history = np.random.default_rng(seed), []
    with recording(store, name, maximize=maximize, seed=seed, experiment=str(keep)) as run:
        values = rng.integers(0, 7, (6, 3))
        ids = run.create(rng.random((6, 4)), values[:, keep])
        for _ in range(5):
            run.select(ids)
            history.append((values[ids], values))
            new = rng.integers(0, 7, (6, 3))
            children = run.crossover(rng.choice(ids, (6, 2)), rng.random((6, 4)), new[:, keep])
            values, ids = np.vstack([values, new]), rng.choice([*ids, *children], 6)
        run.select(ids)
    return [*history, (values[ids], values)]


@pytest.fixture(scope="module")
def twins(empty_store, tmp_path_factory):
    """Runs with three objectives, and the same runs with the second alone."""
    store = evostore.open(shutil.copy(empty_store, tmp_path_factory.mktemp("twins") / "a.duckdb"))
    pairs = list(zip("aabb", range(4), strict=True))
    histories = [evolve(store, name, seed, SENSES, slice(3)) for name, seed in pairs]
    for name, seed in pairs:
        evolve(store, name, seed, False, 1)
    return store, store.runs("run_id <= 4"), store.runs("run_id > 4"), histories


def test_objectives_come_back_bit_for_bit(store):
    values = [[5e-324, -0.0], [math.nan, -math.inf], [1e-300, 1 / 3]]
    with recording(store, maximize=[True, False]) as run:
        a, b = run.create([[0.0], [1.0]], values[:2])
        run.select([a, b, run.mutate(a, [2.0])])
        run.evaluate(b, values[2], collaborators=[a])
        for mistake in 1.0, [1.0], [1.0, "2"]:
            with pytest.raises(RecordError, match="objective"):
                run.mutate(0, np.array([3.0]), mistake)
    rows = store.sql("FROM evaluations ORDER BY seq")
    assert np.array(rows["objectives"].to_list()).tobytes() == np.array(values).tobytes()
    assert rows["collaborators"].to_list() == [None, None, [a]]
    assert rows["fitness"].count() == 0 and not rows["improved"].any()
    facts = store.runs().table().select("directions", "maximize", "best_fitness", "evaluations")
    assert facts.row(0) == (["maximize", "minimize"], None, None, 3)
    np.testing.assert_array_equal(store.population(1, 0).objectives, [*values[:2], [math.nan] * 2])
    assert store.individual(1, b).objectives.tolist() == values[2]
    assert store.events(1)["seq"].to_list() == list(range(11))


@pytest.mark.parametrize(
    "ask",
    [
        lambda runs: runs.ert([1, 0], intervals=False),
        lambda runs: runs.fixed_budget([3, 30], intervals=False),
        lambda runs: runs.compare(budget=3).drop("verdict"),
        lambda runs: runs.improvements(),
        lambda runs: runs.fitness(),
        lambda runs: runs.operators(),
        lambda runs: runs.aggregate("fitness", measures="best_so_far"),
    ],
)
def test_an_analysis_of_fitness_asks_which_objective_and_then_sees_that_alone(twins, ask):
    _, several, single, _ = twins
    with pytest.raises(QueryError, match=r"3 objectives.*--objective"):
        ask(several)
    found, expected = ask(several.objective(2)), ask(single)
    assert len(found)
    assert_frame_equal(*(x.drop("run_id", "problem", strict=False) for x in (found, expected)))


def test_sql_has_no_fitness_until_an_objective_is_chosen(twins):
    _, several, single, _ = twins
    with pytest.warns(EvostoreWarning, match="--objective"):
        assert several.sql("FROM ert(1)").is_empty()
    assert several.sql("SELECT count(best) + count(best_so_far) FROM generations").item() == 0
    for query in (
        "SELECT fitness, improved FROM evaluations ORDER BY run_id, seq",
        "SELECT best, mean, best_so_far FROM generations",
        "SELECT best_fitness, maximize, evaluations, generations, n FROM runs",
    ):
        assert_frame_equal(several.objective(2).sql(query), single.sql(query))


def test_diversity_and_lineage_need_no_objective_but_the_best_does(twins):
    store, several, single, _ = twins
    spread = several.objective(1).diversity()
    assert spread["rms_distance"].equals(single.diversity()["rms_distance"])
    assert spread["unique_fitness_fraction"].count() == 0
    assert len(several.aggregate("dimension", min_distinct=3).drop_nulls("value"))
    assert store.ancestors(1, 35)["individual"].equals(store.ancestors(5, 35)["individual"])
    store.family(1, "ancestors", 35).plot()
    for ask in store.best, store.lineage, store.ancestors:
        with pytest.raises(QueryError, match="objective=1"):
            ask(1)
    assert store.best(1, objective=2).id == store.best(5).id
    assert_frame_equal(store.lineage(1, 35, objective=2), store.lineage(5, 35))


def test_hypervolume_is_the_number_of_dominated_cells(twins):
    _, several, _, histories = twins
    cells = np.array([*itertools.product(range(1, 7), range(5), range(7))]) + 0.5
    signs = np.where(SENSES, 1, -1)

    def dominated(points):
        return ((points * signs)[:, None] > cells * signs).all(axis=2).any(axis=0).sum()

    curve = several.hypervolume([1, 5, 0])
    expected = [(dominated(now), dominated(ever)) for run in histories for now, ever in run]
    assert curve.select("hypervolume", "hypervolume_so_far").rows() == expected
    [point] = several.hypervolume()["reference"].unique()
    assert [*map(float, point.split(","))] == pytest.approx([-0.6, 6.6, -0.6])


def test_the_infeasible_and_the_undefined_are_on_no_front(store):
    with recording(store, maximize=[False, False]) as run:
        ids = run.create(np.eye(4), [[0, 0], [math.nan, 1], [2, 3], [3, 2]])
        run.metric("violation", [0.5, 0, 0, 0], ids)
        run.select(ids)
    curve = store.runs().hypervolume([4, 4])
    assert curve.select("hypervolume", "hypervolume_so_far", "front_size").row(0) == (3, 3, 2)
    assert store.best(1, objective=1).id == 2


def test_the_command_line_asks_and_can_be_told(twins, cli):
    store = f"--store {twins[0].path}"
    for line, message in {
        "runtime": "--objective 1",
        "report": "--objective 1",
        "curve fitness --objective 4": "run 1 has 3",
        "compare --objective 0": "from 1",
        "curve hypervolume": "len(directions) > 1",
        "curve hypervolume --where 'run_id = 1' --reference 1,x,2": "3 finite numbers",
    }.items():
        status, _, errors = cli(f"{line} {store}")
        assert status == 1 and message in " ".join(errors.split())
    assert cli(f"report --objective 2 --where 'run_id <= 4' {store}")[0] == 0
    page = Path("evostore-report.html").read_text()
    assert "test, objective 2" in page and "runs.hypervolume()" in page
