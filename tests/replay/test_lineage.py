import json
import math
import re
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import pytest

from evostore import EvostoreWarning, QueryError
from evostore.engines import ENGINES
from helpers import record_values, recording, spec

X = np.zeros(3, bool)


def record_pedigree(store, parents, fitness, **options):
    """Individual i has `parents[i]` and `fitness[i]`."""
    with recording(store, **options) as run:
        for own, value in zip(parents, fitness, strict=True):
            if len(own) > 1:
                run.crossover(own, X, value, operator=options.get("name", "cross"))
            else:
                run.mutate(own[0], X, value) if own else run.create(X, value)
    return run.id


def graph_of(parents):
    graph = nx.DiGraph((p, child) for child, own in enumerate(parents) for p in own)
    graph.add_nodes_from(range(len(parents)))
    return graph


def last_common(graph, ids):
    return max(set.intersection(*(nx.ancestors(graph, i) | {i} for i in ids)), default=None)


def depths(table):
    return dict(table["individual", "depth"].rows())


@pytest.mark.parametrize("seed", range(3))
def test_relatives_are_those_of_networkx(store, seed):
    rng, sign = np.random.default_rng(seed), (-1) ** seed
    counts = [0] * 3 + rng.choice(4, 297, p=[0.01, 0.59, 0.3, 0.1]).tolist()
    parents = [rng.integers(max(0, i - 20), i or 1, k).tolist() for i, k in enumerate(counts)]
    fitness = rng.choice([None, math.nan, 1.0, 2.0, 3.0, 4.0], len(parents)).tolist()
    run, graph = record_pedigree(store, parents, fitness, maximize=sign > 0), graph_of(parents)

    scores = []
    for own, x in zip(parents, fitness, strict=True):
        inherited = max((scores[p] for p in own), default=-math.inf)
        scores.append(inherited if x is None else -math.inf if math.isnan(x) else sign * x)
    for i in 0, int(rng.integers(100, 299)), 299:
        up, down = (nx.shortest_path_length(g, i) for g in (graph.reverse(), graph))
        ancestors = store.ancestors(run, i)
        assert depths(ancestors) == {k: d for k, d in up.items() if d}
        assert depths(store.descendants(run, i)) == {k: d for k, d in down.items() if d}
        assert ancestors["parents"].to_list() == [parents[k] for k in sorted(up)[:-1]]
        line = [i]
        while parents[line[0]]:
            line.insert(0, max(parents[line[0]], key=scores.__getitem__))
        assert store.lineage(run, i)["individual"].to_list() == line
    founded = sorted(nx.descendants(graph, max(range(3), key=graph.out_degree)))
    for ids in [299], [0, 1], rng.integers(200, 300, 3), founded[-64:], founded[-150:], range(300):
        found = store.family(run, "common", ids).table["individual"].first()
        assert found == last_common(graph, ids)


@pytest.mark.parametrize("engine", sorted({*ENGINES} - {"random-digits"}))  # which breeds nobody
def test_every_engines_lineage_is_that_of_its_events(store, engine):
    problem = {"name": "onemax", "n": 20} if ENGINES[engine].traits.genome == "bits" else "png"
    [run] = store.run({"engine": engine, "problem": problem, "budget": 700}, jobs=1).ids
    links = "SELECT parent, individual FROM mutations UNION SELECT unnest(parents), individual"
    graph, best = nx.DiGraph(store.sql(f"{links} FROM crossovers").rows()), store.best(run).id
    members = store.population(run).ids.tolist()
    graph.add_nodes_from([best, *members])
    assert store.ancestors(run)["individual"].to_list() == sorted(nx.ancestors(graph, best))
    line = store.lineage(run)["individual"].to_list()
    assert nx.is_path(graph, line) and graph.in_degree(line[0]) == 0 and line[-1] == best
    assert getattr(store.common_ancestor(run), "id", None) == last_common(graph, members)


def test_a_line_a_million_deep(store):
    # With so low a rate nearly every child equals its parent, and so replaces it.
    still = {"name": "static", "c": 1e-9}
    [run] = store.run(spec(n=64, controller=still, budget=1_000_001), jobs=1).ids
    family = store.family(run, "line", 1_000_000)
    assert np.array_equal(family.table["individual"], np.arange(1_000_001))
    assert store.descendants(run, 0)["depth"][-1] == 1_000_000
    assert store.family(run, "common", [1, 1_000_000]).table["depth"].to_list() == [0]
    assert len(family.plot().to_json(validate=False)) < 500_000


def test_a_common_ancestor_of_a_generation_or_none(store, cli):
    with recording(store) as run:
        run.select([a := run.create(X, 1.0), run.create(X, 0.0)])
        run.select([b := run.mutate(a, X, 2.0), b, run.mutate(a, X, 2.0)])
        run.select([run.mutate(b, X, 3.0), run.mutate(b, X, 1.0)])
        assert store.common_ancestor(run.id).id == b  # while it is still running
    assert store.common_ancestor(1, generation=1).id == a
    assert store.common_ancestor(1, generation=0) is None
    code, out, err = cli("lineage 1 common --generation 0 --format json --plot none.svg")
    assert (code, out) == (0, "[]\n") and "No common ancestor" in err
    assert json.loads(cli("lineage 1 --format json")[1]) == store.lineage(1, 4).to_dicts()


def test_a_log_without_parents_says_so(store):
    record_values(store, [1.0, 2.0])
    for _ in range(2):
        record_pedigree(store, [[], [0]], [1.0, 2.0])
    with duckdb.connect(store.path) as db:
        db.execute("UPDATE _runs SET parentage = ['exact', 'unknown', 'inferred'][run_id]")
    for run in 1, 2:
        with pytest.raises(QueryError, match="nobody's parents"):
            store.ancestors(run)
    with pytest.warns(EvostoreWarning, match="inferred"):
        assert len(store.ancestors(3)) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1", "no best"),
        ("1 --individual 2", "no individual 2"),
        ("1 --individual 0 --individual 1", "takes one"),
        ("1 --generation 0", "only with"),
        ("1 common", "nobody"),
        ("1 common --generation 3", "no generation 3"),
        ("1 --individual 1 --plot a.png --dot a.txt", "must end in"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(store, cli, line, message):
    record_pedigree(store, [[], [0]], [None, None])
    code, out, err = cli(f"lineage {line}")
    assert (code, out) == (1, "") and message in err and not Path("a.png").exists()


def test_dot_has_every_link_and_its_names_stay_text(store, cli):
    name = '"]; <script> \\N &amp;\nx'
    parents = [[], [], [], [0, 1], [3, 1, 1], [2]]
    record_pedigree(store, parents, [1.0, 2.0, 0.0, 3.0, 4.0, 0.0], name=name)
    for relation, edges in {
        "line": {"1 3", "3 4", "1 4"},
        "ancestors": {"0 3", "1 3", "3 4", "1 4"},
    }.items():
        assert cli(f"lineage 1 {relation} --dot a.dot")[0] == 0
        text = Path("a.dot").read_text()
        assert sorted(map(" ".join, re.findall(r"(\d) -> (\d)", text))) == sorted(edges)
        assert re.findall(r"(\d) -> (\d) \[color", text) == [("1", "3"), ("3", "4")]
        assert text.count(r"\"]; <script> \\N &amp;amp;\nx") == 3


@pytest.mark.parametrize("fitness", [[1.0, None, 3.0, math.inf], [None] * 4])
def test_a_picture_links_over_those_without_fitness(store, fitness):
    record_pedigree(store, [[], [0], [1], [2]], fitness, name="<script>")
    chart = store.family(1, "descendants", 0).plot("a.svg").to_dict(validate=False)
    [rows] = chart["datasets"].values()
    edges = [(row["x2"], row["x"]) for row in rows if row["part"] == "edge"]
    assert edges == ([(0, 2)] if fitness[0] else [(0, 1), (1, 2), (2, 3)])
    assert "&lt;script&gt;" in Path("a.svg").read_text()
