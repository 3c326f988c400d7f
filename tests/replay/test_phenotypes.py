import json
from pathlib import Path

import numpy as np
import pytest

import deriving
from deriving import LANDSCAPE, parity_rules
from evostore import QueryError
from evostore.grammar import Mapper
from helpers import record_populations, recording, spec

ENGINE = {"name": "ge", "population_size": 30}
PARITY = {"name": "parity", "b": 4, "mapping": "ge", "codon_bits": 5, "max_wraps": 1}
SUMS = {"grammar": Mapper("<e> ::= <e> + <e> | x", "ge", codon_bits=1, max_wraps=0).settings}


def parity(genome):
    return deriving.ge(parity_rules(4), deriving.text(genome), 5, 1)


def test_anyones_phenotype_explains_their_logged_fitness(store):
    store.run(spec(ENGINE, PARITY, 100, budget=90))
    rejected = store.sql("SELECT individual FROM selections WHERE outcome = 'rejected' LIMIT 3")
    found = []
    for i in *rejected["individual"], store.best(1).id:
        one, terminals = store.individual(1, i), store.phenotype(1, i)
        assert terminals == parity(one.genome)
        assert one.fitness == (terminals and deriving.parity(terminals, 4))
        found.append(terminals)
    assert None in found and any(found)
    with pytest.raises(QueryError, match="no individual 90"):
        store.phenotype(1, 90)


def test_the_command_shows_a_populations_phenotypes(store, cli):
    store.run(spec("ga", {"name": "klandscapes", "depth": 3}, 40, budget=50))
    expected = [deriving.whge(LANDSCAPE, deriving.text(x), 3) for x in store.population(1).genomes]
    rows = json.loads(cli("population 1 --phenotypes --format json")[1])
    assert [row["phenotype"] for row in rows] == expected
    assert " ".join(expected[0]) in cli("population 1 --phenotypes")[1]


def test_the_share_of_distinct_phenotypes_counts_valid_members_alone(store):
    runs = store.run(spec(ENGINE, PARITY, 100, budget=150, stop_at_target=False))
    curve = runs.phenotype_diversity()
    assert curve["generation"].to_list() == [0, 1, 2, 3, 4] and curve["valid"][0] < 30
    for row in curve.to_dicts():
        phenotypes = map(parity, store.population(1, row["generation"]).genomes)
        valid = [tuple(terminals) for terminals in phenotypes if terminals]
        assert (row["size"], row["valid"]) == (30, len(valid))
        assert row["unique_phenotype_fraction"] == len(set(valid)) / len(valid)
    scored = runs.sql(
        "SELECT count(fitness) FROM evaluations GROUP BY generation ORDER BY generation"
    )
    assert runs.phenotype_diversity(window=30)["valid"].to_list() == scored.to_series().to_list()
    assert runs.only([]).phenotype_diversity().columns == curve.columns


def test_the_command_prints_and_draws_the_curve(store, cli):
    curve = store.run(spec(ENGINE, PARITY, 100, budget=90)).phenotype_diversity(window=20)
    status, output, _ = cli("curve phenotypes --window 20 --format json --plot curve.svg")
    assert status == 0 and json.loads(output) == curve.to_dicts()
    assert "Distinct phenotypes" in Path("curve.svg").read_text()


def test_a_recorded_run_with_a_mappers_settings_has_phenotypes(store):
    populations = [[[0, 1, 1], [1, 0, 0], [1, 1, 1], [0, 0, 0]], [[0, 0, 0]], []]
    runs = record_populations(store, [np.array(x, bool) for x in populations], settings=SUMS)
    mapped = store.population(1, 0, phenotypes=True).phenotypes
    assert mapped == [["x", "+", "x"], ["x"], ["x"], None]
    assert store.population(1, 1, phenotypes=True).table(compact=True)["phenotype"][0] is None
    assert store.population(1, 2, phenotypes=True).table(compact=True).shape == (0, 4)
    curve = runs.phenotype_diversity().select("unique_phenotype_fraction", "reason")
    assert curve.rows() == [(2 / 3, None), (None, "no_phenotype"), (None, "empty")]


@pytest.mark.parametrize(
    ("options", "message", "reason"),
    [
        ({}, "settings hold no grammar", "no_grammar"),
        ({"settings": {"grammar": "my.bnf"}}, "settings hold no grammar", "no_grammar"),
        ({"settings": SUMS, "n": 6}, "maps strings of 6 bits", "not_whole_genomes"),
    ],
)
def test_a_run_without_phenotypes_says_why(store, cli, options, message, reason):
    with recording(store, **options) as run:
        run.select([run.create(np.ones(3, bool))])
    with pytest.raises(QueryError, match=message):
        store.phenotype(1, 0)
    status, _, errors = cli("population 1 --phenotypes")
    assert status == 1 and message in errors
    assert store.runs().phenotype_diversity()["reason"].to_list() == [reason]
