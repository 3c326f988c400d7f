import subprocess
import sys
from pathlib import Path

import pytest

from evostore import EvostoreWarning, QueryError
from evostore.report.plots import panels
from helpers import record_values, spec


@pytest.fixture
def runs(store):
    controllers = [{"name": "static", "c": [1, 2]}, "success-rule"]
    return store.run(spec(n=10, controller=controllers, seeds=5, budget=300))


def test_names_change_the_labels_and_no_number(store, runs, cli):
    names = {"static": "it's 1/n", "c=2": "c = 2", "onemax": "OneMax"}
    plain, named = runs.ert(), runs.named(names).ert()
    [label] = [label for label in plain["algorithm"] if "c=2" in label]
    labels = {"one-plus-one + static": "it's 1/n", label: "c = 2"}
    expected = {(labels.get(a, a), "OneMax", ert) for a, ert in plain["algorithm", "ert"].rows()}
    assert set(named["algorithm", "problem", "ert"].rows()) == expected
    assert store.runs().ert().equals(plain)
    status, table, _ = cli(f"runtime --name '{label}=c = 2' --format latex --plot a.svg")
    assert status == 0 and "\nc = 2 " in table and ">c = 2<" in Path("a.svg").read_text()
    assert cli("runtime --name static")[0] == 2


def test_names_that_are_unclear_or_would_pool_runs_are_refused(runs):
    refused = {
        "several labels": {"one-plus": "A"},
        "no label": {"cerf": "A"},
        "pool": {"static": "A", "success": "A"},
        "two names": {"success": "A", "rule": "B"},
        "one line": {"static": "A\nB"},
    }
    for message, names in refused.items():
        with pytest.raises(QueryError, match=message):
            runs.named(names)
    with pytest.raises(QueryError, match="own labels"):
        runs.named({"static": "A"}).compare(by="c")


def test_a_name_goes_with_a_choice_of_objective(store):
    with store.record("mine", problem="zdt", maximize=[False, False]) as run:
        run.create([0.5], fitness=[1.0, 2.0])
    table = store.runs().objective(2).named({"zdt": "Z"}).table()
    assert table["problem", "best_fitness"].rows() == [("Z, objective 2", 2.0)]


def test_a_printed_comparison_fits_a_page(runs, cli):
    lines = cli("compare --format markdown")[1].splitlines()
    assert len(lines) == 5 and lines[0].count("|") == 10 and "verdict" not in lines[0]
    assert "verdict" in cli("compare --format csv")[1]


def test_a_refusal_is_said_once_and_a_missing_target_names_its_option(store, cli):
    for instance in None, 1, 2:
        record_values(store, [1, 2], instance=instance)
    [refusal] = cli("whatif")[1].strip().splitlines()
    assert refusal.startswith("No answer for ") and "instance" not in refusal
    assert "--target" in cli("runtime")[2] and "--target" not in cli("runtime --target 2")[2]


def test_a_terminal_is_told_of_compiling_but_not_of_the_cache():
    Path("loop.py").write_text("def one():\n    return 1\n")
    script = """
import sys, loop
from evostore.jit import kernel
sys.stderr.isatty, loop.one.__module__ = lambda: True, "evostore.jit"
kernel(loop.one)()
"""
    told = [
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        for _ in range(2)
    ]
    assert [b"Compiling" in run.stderr for run in told] == [True, False]


def test_refusals_name_only_what_sets_them_apart(store, cli):
    for instance, target in (None, None), (1, 5), (2, 5):
        record_values(store, [1, 2], instance=instance, target=target)
    told = cli("whatif")[1]
    assert told.count("No answer") == 2 and "None" not in told and "instance" not in told


def test_a_chart_does_not_count_no_runs_behind_an_imported_line(store, runs):
    Path("old.csv").write_text("evaluation,fitness\n1,3\n9,5\n")
    store.import_logs("old.csv", maximize=True, values={"problem": "onemax", "n": 10})
    with pytest.warns(EvostoreWarning):
        summary = store.runs().aggregate("fitness")
    best, *_, counts = panels.with_attendance(panels.panels("fitness", summary, "evaluations"))
    assert "old" in best.lines["algorithm"] and counts.title == "Runs behind each point"
    assert set(counts.lines["algorithm"]) == set(runs.table()["algorithm"])
