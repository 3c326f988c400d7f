"""What the log replays is what the engine held. Every engine and controller is tested here."""

import polars as pl
import pytest

import evostore
from evostore.engines import ENGINES
from helpers import naive_genomes, spec
from replaying import VARIANTS, check_replay, example


@pytest.mark.parametrize("engine", ENGINES)
def test_replayed_populations_equal_the_engines(store, engine):
    check_replay(store, example(engine))


def test_replay_holds_for_other_settings_and_for_a_run_that_ends_at_its_target(store):
    check_replay(store, spec(VARIANTS, {"name": ["onemax", "jump"]}, 12, budget=1503))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_the_seed_decides_the_events_and_the_workers_do_not(store, engine):
    given = example(engine, "leadingones") | {"seeds": 2}
    one, two = store.run(given, jobs=1), evostore.open("other.duckdb").run(given, jobs=2)
    assert one.table()["digest"].equals(two.table()["digest"])
    paths = one.sql(
        "SELECT list(fitness ORDER BY seq) FROM evaluations GROUP BY run_id ORDER BY run_id"
    )
    assert paths.row(0) != paths.row(1)


@pytest.mark.parametrize("c", [0, 1, 30, 100])
def test_public_loci_rebuild_every_offspring_rejected_ones_too(store, c):
    [run_id] = store.run(spec(n=100, controller={"name": "static", "c": c}, budget=300)).ids
    genomes = naive_genomes(store, run_id)
    evaluations = store.sql("FROM evaluations ORDER BY seq")
    assert evaluations["evaluation"].to_list() == list(range(1, 301))
    assert evaluations["fitness"].to_list() == [genomes[i].sum() for i in range(300)]
    assert (store.individual(run_id, 299).genome == genomes[299]).all()
    assert store.sql("SELECT DISTINCT rate FROM mutations").item() == c / 100
    best_before = pl.col("fitness").cum_max().shift(fill_value=-1)
    assert evaluations.select(
        (pl.col("improved") == (pl.col("fitness") > best_before)).all()
    ).item()
