import shutil
from pathlib import Path

import numpy as np
import pytest

import evostore
from evostore import EvostoreWarning, QueryError
from helpers import record_values
from logs import write, write_ioh

A, B = [(1, 9.0), (4, 2.5), (10, 7.0)], [(1, 8.0), (7, 0.5), (12, 3.0)]


def test_the_same_data_adds_nothing_and_equal_runs_are_all_kept(store):
    write_ioh("x/one", [A, A])
    write_ioh("x/two", [A, A])
    assert store.import_logs("x", "x/one").new == 4
    shutil.make_archive("copy/logs", "zip", "x")
    shutil.copytree("x", "copy/renamed")
    again = store.import_logs("copy")
    assert (again.new, again.ids) == (0, [1, 2, 3, 4])
    write_ioh("x/two", [A, A, B])  # The experiment went on.
    assert store.import_logs("x").new == 1
    write_ioh("y", [B, A])
    assert store.import_logs("y").new == 2
    assert store.runs().ert(1, intervals=False)["runs", "ert"].rows() == [(7, (5 * 10 + 2 * 7) / 2)]


def test_imported_runs_meet_new_ones_and_say_what_they_lack(store, cli):
    write_ioh("old", [A, B] * 4)
    store.import_logs("old", values={"problem": "test", "target": 1})
    for _ in range(8):
        record_values(store, [3, 0.75], maximize=False, n=2, target=1)
    assert store.runs().compare()["winner"].to_list() == ["mine"]
    with pytest.warns(EvostoreWarning, match=r"Imported logs \(1 run\) hold no populations"):
        assert store.runs(run_id=1).fitness()["best_so_far"].to_list() == [9, 2.5, 2.5]
    with pytest.warns(EvostoreWarning, match="hold no generations"):
        curve = store.runs().aggregate("fitness", "generations", measures="best_so_far")
    assert set(curve["algorithm"]) == {"mine"}
    for ask, message in (store.best, "not hold that genome"), (store.population, "no populations"):
        with pytest.raises(QueryError, match=message):
            ask(1)
    for line in "report", "report --run 1":
        assert cli(f"{line} -o page.html")[0] == 0
        assert "hold no genomes" in Path("page.html").read_text(encoding="utf-8")


def test_final_values_give_no_hitting_times_and_meet_only_at_one_budget(store):
    rows = [f"{name},p,10,{loss}\n" for name, loss in (("a", 5), ("b", 6)) for _ in range(8)]
    rows += [f"{name},p,99,{loss}\n" for name, loss in (("a", 2), ("b", 1)) for _ in range(8)]
    runs = store.import_logs(write("a.csv", "algorithm,problem,budget,loss\n" + "".join(rows)))
    with pytest.warns(EvostoreWarning, match="only a final value"):
        verdicts = runs.compare()["context", "winner"].rows()
        ert = store.runs(budget=10).ert([7, 8], intervals=False)["runs", "ert", "reason"].rows()
        assert runs.compare(budget=50)["winner"].to_list() == ["a"]
    assert verdicts == [("budget=10", "a"), ("budget=99", "b")]
    assert ert == [(8, None, "final_values_only")] * 2


def test_final_values_of_unequal_runs_are_compared_as_they_are(store):
    rows = [f"short,p,{i},{10 + i},5\nlong,p,{i},{90 + i},1\n" for i in range(8)]
    path = write("a.csv", "algorithm,problem,seed,evaluations,loss\n" + "".join(rows))
    with pytest.warns(EvostoreWarning, match="only a final value"):
        assert store.import_logs(path).compare()["winner"].to_list() == ["long"]


def test_a_csv_export_of_unlike_logs_comes_back_as_they_were(store, empty_store):
    write_ioh("x", [A])
    write("x/a.csv", "problem,budget,loss\np,10,1\n")
    write("x/notes.csv", "name,value\nsize,10\n")
    with pytest.warns(EvostoreWarning, match="notes.csv: It does not look like a log"):
        assert not store.import_logs("x").faults
    record_values(store, [1.0, 2.0])
    store.export("all.csv", "csv")
    back = evostore.open(shutil.copy(empty_store, "back.duckdb")).import_logs("all.csv")
    expected = [("improvements", 10, 2.5), ("final", 10, 1), ("full", 2, 2)]
    assert back.table()["resolution", "evaluations", "best_fitness"].rows() == expected


def test_several_objectives_are_stored_whole_on_request(store):
    path = write("a.csv", "problem,evaluation,loss,reward,x0\np,1,3,1,7\np,2,1,0.5,8\n")
    runs = store.import_logs(path, columns={"fitness": ["loss", "reward"]})
    assert runs.table()["directions"].to_list() == [["minimize", "maximize"]]
    assert store.sql("SELECT objectives FROM evaluations").rows() == [([3, 1],), ([1, 0.5],)]
    assert store.best(1, objective=1).genome.tolist() == [8]
    assert store.events(1)["seq"].to_list() == list(range(6))


def test_imported_runs_pass_the_audit(store, cli):
    head = "problem,run,evaluation,run_length,loss,cost,sigma,x0\n"
    path = write("a.csv", head + "p,1,1,9,3,1,1,0\np,1,4,9,nan,2,2,\np,2,2,2,1,1,1,1\n")
    for fitness in ["loss"], ["loss", "cost"]:
        store.import_logs(path, columns={"fitness": fitness}, values={"target": 2})
    assert store.runs().table()["evaluations", "hit_at"].rows()[:2] == [(9, None), (2, 2)]
    status, table, _ = cli("audit")
    assert status == 0, table


@pytest.mark.parametrize("path", ["out.zip", "out.csv"])
def test_an_export_comes_back_with_the_same_hitting_times(store, empty_store, path):
    rng = np.random.default_rng(0)
    for name, up in ('=a, "b"', True), ("c/d", False):
        for values in rng.normal(size=9), [np.nan, 1e-300, -1e-300, 5e-324], [np.inf, -np.inf]:
            record_values(store, values, name=name, maximize=up, target=1e-300)
    store.export(path, "csv" if path.endswith(".csv") else "ioh")
    back = evostore.open(shutil.copy(empty_store, "back.duckdb")).import_logs(path)
    targets = [*rng.normal(size=5), 1e-300, 1.0000000000000002e-300, 0, 5e-324, -1e-300, np.inf]
    assert back.hitting_times(targets).equals(store.runs().hitting_times(targets))
    columns = ["best_fitness", "hit_at", "target", "n"]
    assert back.table()[columns].equals(store.runs().table()[columns])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("nowhere", "no file or folder nowhere"),
        ("empty", "holds no log"),
        ("a.csv --column loss=fitness", "Unknown role 'loss'"),
        ("a.csv --column fitness=los", "Did you mean 'loss'"),
        ("a.csv --set target=high", "not 'high'"),
        ("a.csv --set n=big", "'big'"),
    ],
)
def test_a_mistake_gets_one_message_and_imports_nothing(options, message, store, cli):
    Path("empty").mkdir()
    write("a.csv", "evaluation,loss\n1,2\n")
    status, _, errors = cli(f"import {options}")
    assert status == 1 and message in errors and errors.count("\n") == 1
    assert not len(store.runs())
