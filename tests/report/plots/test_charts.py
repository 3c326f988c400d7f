from pathlib import Path
from xml.etree import ElementTree

import pytest

from evostore import QueryError
from helpers import recording, spec


def texts(path):
    return {node.text for node in ElementTree.parse(path).iter() if node.text}


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ("diversity", {"mean Hamming distance"}),
        ("dimension", {"participation", "TWO-NN"}),
        ("fitness", {"Best so far"}),
        ("parameters", {"mutation_rate"}),
        ("fixed_target", {"target fitness"}),
    ],
)
def test_each_problem_has_its_own_panels(store, curve, expected):
    runs = store.run(
        spec(["ga", "one-plus-one"], n=[20, 30], controller="cerf", seeds=2, budget=300)
    )
    runs.plot(curve, "chart.svg")
    assert texts("chart.svg") >= expected | {"onemax, n = 20", "onemax, n = 30", "ga + cerf"}


def test_opposite_directions_are_not_pooled(store):
    for maximize in True, False:
        with recording(store, maximize=maximize) as run:
            run.select([run.create([1.0], 1.0)])
    store.runs().plot("fitness", "chart.svg")
    assert texts("chart.svg") >= {"test, n = 1", "test, n = 1, minimised"}


def test_each_population_has_a_row_and_the_run_has_one_best(store):
    with recording(store, maximize=False) as run:
        for population, fitness in (0, 100.0), (1, 0.01), (0, 1.0), (1, 0.0):
            run.select([run.create([1.0], fitness, population=population)], population=population)
    chart = store.runs().plot("fitness", "chart.svg")
    titles = [[panel.title.text for panel in row.hconcat] for row in chart.vconcat]
    assert titles == [["Population mean", "Best so far"], ["Population mean"]]
    best = chart.vconcat[0].hconcat[1].to_dict()
    assert [row["y"] for row in next(iter(best["datasets"].values()))] == [100, 0.01, 0.01, 0]
    assert texts("chart.svg") >= {"test, n = 1, minimised, population 1", "0", "1e-1", "1e+1"}


def test_names_stay_text(store):
    with recording(store, "<script>&", problem="a'\"b") as run:
        run.parameter("*", 1.0)
        run.select([run.create([1.0], 1.0)])
    store.runs().plot("parameters", "chart.svg")
    assert texts("chart.svg") >= {"<script>&", "parameter_*", "a'\"b, n = 1"}


@pytest.mark.parametrize(("name", "magic"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_ending_chooses_the_format(store, name, magic):
    store.run(spec()).plot("fixed_budget", name, budgets=[1, 10])
    assert Path(name).read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("path", "message"),
    [("a.txt", "must end in"), ("no/a.png", "no folder"), ("a.png", "nothing to draw")],
)
def test_a_chart_that_cannot_be_drawn_writes_nothing(store, path, message):
    with pytest.raises(QueryError, match=message):
        store.runs().plot("fitness", path)
    assert not Path(path).exists()
