"""What release 1 stored stays valid."""

import sys

import pytest

import evostore
from release_1 import DATA_DIRECTORY, EXPECTED_RUNS, assert_same_events, assert_same_runs

SAME_FUNCTION_HASHES = sys.version_info[:2] == (3, 11)


@pytest.fixture
def store(release_1_store_path):
    return evostore.open(release_1_store_path)


def get_rerun_ids(audit):
    return {run_id for run_id in EXPECTED_RUNS["run_id"] if audit.held("rerun", run_id)}


def test_events_and_digests_are_those_that_release_1_returned(store):
    assert_same_runs(store)
    assert_same_events(store)


def test_audit_passes_and_reruns_every_built_in_spec(store):
    audit = store.audit(rerun=True)
    assert audit.faults.rows() == []
    names = [path.stem for path in DATA_DIRECTORY.glob("specs/*.toml")]
    runs = store.runs(experiment=names)
    assert set(runs.ids) <= get_rerun_ids(audit)


def test_specs_add_no_run(store):
    for path in DATA_DIRECTORY.glob("specs/*.toml"):
        expected_ids = EXPECTED_RUNS.filter(experiment=path.stem)["run_id"].to_list()
        assert store.run(path, jobs=1).ids == expected_ids
    assert_same_runs(store)


@pytest.mark.skipif(not SAME_FUNCTION_HASHES, reason="hashes depend on Python's minor version")
@pytest.mark.parametrize("name", ["user_defined", "user_grammar"])
def test_user_defined_functions_keep_their_keys_and_events(store, name):
    path = DATA_DIRECTORY / f"{name}.toml"
    runs = store.run(path, jobs=1)
    assert runs.ids == EXPECTED_RUNS.filter(experiment=name)["run_id"].to_list()
    audit = store.audit(runs, rerun=True, spec=path)
    assert audit and get_rerun_ids(audit) == set(runs.ids)


@pytest.mark.parametrize("name", ["analyzer", "table.csv"])
def test_importing_a_log_again_adds_no_sample(store, name):
    query = "SELECT count(*) FROM samples WHERE engine = 'imported'"
    assert store.sql(query).item() == 6
    assert len(store.import_logs(DATA_DIRECTORY / "logs" / name)) == 3
    assert store.sql(query).item() == 6
