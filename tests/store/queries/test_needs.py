"""A query builds the curves that it reads, and no others."""

import shutil

import pytest

import evostore
from helpers import spec

ALL = [1, 2, 3, 4]  # Their seeds are 0 to 3.
TIMELINE = "USING (run_id, population, generation)"
CASES = {
    "FROM diversity": ALL,
    "SELECT 'diversity' AS diversity -- intrinsic_dimension": [],
    "FROM Diversity WHERE run_id = 2 AND unique_fraction > 0.5": [2],
    "FROM diversity WHERE run_id = 2 OR unique_fraction > 0.5": ALL,
    "FROM diversity WHERE run_id IN (SELECT run_id FROM runs WHERE seed >= $five - 3)": [3, 4],
    f"FROM generations JOIN diversity {TIMELINE} JOIN samples USING (run_id) WHERE seed = 0": [1],
    "FROM runs r JOIN diversity d ON r.run_id = d.run_id WHERE r.seed = 1 AND size > 1": [2],
    "FROM runs r JOIN diversity d ON r.run_id = d.run_id + 1 WHERE r.seed = 1": ALL,
    "FROM runs r, diversity d WHERE r.run_id = 1": ALL,
    "FROM runs LEFT JOIN diversity d USING (run_id) WHERE d.run_id IS NULL": ALL,
    "FROM diversity WHERE run_id = 1 UNION ALL FROM diversity WHERE run_id = 3": [1, 3],
    "FROM diversity WHERE run_id IN (SELECT run_id FROM diversity WHERE size > 1)": ALL,
    "FROM diversity d(a, run_id) WHERE run_id = 0": ALL,
    "WITH runs AS (SELECT 3 AS run_id, 0 AS seed) "
    "FROM diversity JOIN runs USING (run_id) WHERE seed = 0": ALL,
    "SELECT (SELECT max(size) FROM diversity WHERE run_id = r.run_id + 1) FROM runs r": ALL,
    "FROM query_table('diversity')": ALL,
    "FROM diversity_over($five) WHERE run_id < 3": [1, 2],
    "FROM intrinsic_dimension_by('twonn', span := 2 + 3) WHERE run_id = 4": [4],
    "PIVOT (SELECT run_id, size FROM diversity_over(5)) ON run_id USING max(size)": ALL,
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory, empty_store):
    """The path of a store with no curve built, and a copy of it with all."""
    folder = tmp_path_factory.mktemp("needs")
    bare = evostore.open(shutil.copy(empty_store, folder / "bare.duckdb"))
    bare.run(spec({"name": "ga", "population_size": 12}, seeds=4, budget=40), jobs=1)
    full = evostore.open(shutil.copy(bare.path, folder / "full.duckdb"))
    for window in None, 5:
        full.runs().build(window)
    return bare.path, full


def built(store):
    return store.sql("SELECT run_id FROM _built ORDER BY 1")["run_id"].to_list()


@pytest.mark.parametrize("query", CASES)
def test_a_query_answers_as_if_all_were_built(stores, query):
    store = evostore.open(shutil.copy(stores[0], "copy.duckdb"))
    values = {"five": 5} if "$five" in query else {}
    answer, expected = (sorted(map(repr, s.sql(query, values).rows())) for s in (store, stores[1]))
    assert answer == expected and built(store) == CASES[query]


def test_a_selection_or_a_mistake_builds_no_more(stores):
    store = evostore.open(shutil.copy(stores[0], "copy.duckdb"))
    for query, cause in {
        "SELECT sise FROM diversity": "sise",
        "FROM diversity_over(-1)": "window",
    }.items():
        with pytest.raises(evostore.QueryError, match=cause):
            store.sql(query)
    assert set(store.runs(seed=2).sql("FROM diversity")["run_id"]) == {3} and built(store) == [3]
