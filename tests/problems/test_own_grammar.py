import io
import json
from pathlib import Path

import numba
import pytest

import deriving
import evostore
from evostore import SpecError
from evostore.experiment import deputy, parcels
from evostore.experiment.spec import Spec
from replaying import check_replay

RULES = {"e": [["(", "e", "+", "e", ")"], ["v"], ["v"]], "v": [["x"], ["π"], ["10"]]}
BNF = deriving.bnf(RULES)
MODULE = """
def fitness(phenotype, weight=1.0):
    return weight * phenotype.count("π") - len("".join(phenotype)) / 64
"""


def fitness(phenotype, weight=1.0):
    return weight * phenotype.count("π") - len("".join(phenotype)) / 64


def spec(function=fitness, engine="ge", **settings):
    problem = {"name": function, "grammar": BNF, "n": 48} | settings
    return {"engine": {"name": engine, "population_size": 20}, "problem": problem, "budget": 90}


def write(folder, bnf):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "expr.bnf").write_bytes(bnf if isinstance(bnf, bytes) else bnf.encode())
    Path(folder, "mine.py").write_text(MODULE, encoding="utf-8")
    Path(folder, "sums.toml").write_text(
        'budget = 40\nengine = "ge"\nproblem = { name = "mine:fitness", grammar = "expr.bnf" }'
    )
    return Path(folder, "sums.toml")


@pytest.mark.parametrize("mapping", ["ge", "whge"])
def test_the_function_gets_each_valid_phenotype(store, mapping):
    runs = store.run(spec(mapping=mapping, max_wraps=0, weight=3) | {"budget": 20})
    members = store.population(1, phenotypes=True)
    options = {"max_wraps": 0} if mapping == "ge" else {}
    derived = [
        getattr(deriving, mapping)(RULES, deriving.text(x), **options) for x in members.genomes
    ]
    assert members.phenotypes == derived and (None in derived) == (mapping == "ge")
    logged = runs.sql("SELECT fitness, reason FROM evaluations ORDER BY individual").rows()
    assert logged == [(fitness(p, 3), None) if p else (None, "no_phenotype") for p in derived]


def test_a_compiled_function_gives_the_same_events(store):
    settings = {"mapping": ["ge", "whge"], "max_wraps": 0, "weight": 2}
    events = "FROM events WHERE kind NOT IN ('started', 'ended') ORDER BY run_id, seq"
    plain = store.run(spec(fitness, **settings))
    other = evostore.open("other.duckdb").run(spec(numba.njit(fitness), **settings))
    assert other.sql(events).equals(plain.sql(events))


def test_replay_holds(store):
    check_replay(store, spec(mapping="ge", max_wraps=0))


def test_the_rules_name_the_run_and_neither_their_path_nor_their_layout(store):
    first = store.run(write("a", BNF))
    saved = f"\ufeff# Sums\n\n{BNF.replace(' | ', chr(10) + '   | ')}\n\n".replace("\n", "\r\n")
    assert store.run(write("b", saved)).ids == first.ids
    edited = store.run(write("a", BNF.replace("10", "11")))
    assert edited.new == 1 and store.runs().table()["problem"].n_unique() == 2
    run = first.table().row(0, named=True)
    assert run["n"] == 256 and "expr.bnf" not in json.dumps(run, default=str)

    Path("a/expr.bnf").unlink()
    best = store.best(1)
    assert store.phenotype(1, best.id) == deriving.whge(RULES, deriving.text(best.genome))


def test_another_process_does_the_same_run_without_the_file(store):
    path = write("a", BNF)
    [digest] = store.run(path).table()["digest"]
    plans = list(Spec(path).plans.values())
    Path("a/expr.bnf").unlink()
    other = deputy.Deputy()
    try:
        assert other.brief(parcels.parcel(plans), {}, late=lambda: False)
        other.begin(0)
        while (stretch := other.advance()).status is None:
            pass
    finally:
        other.dismiss()
    assert (stretch.status, stretch.piece.digest) == ("finished", digest)


def test_an_output_that_lacks_a_terminals_character_shows_its_code(store, cli, monkeypatch):
    store.run(spec())
    monkeypatch.setattr("sys.stdout", narrow := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli("population 1 --phenotypes")[0] == 0
    narrow.flush()
    assert b"\\u03c0" in narrow.buffer.getvalue() and b"\n---" in narrow.buffer.getvalue()


def test_a_list_of_grammars_is_a_grid():
    write(".", BNF)
    plans = Spec(spec(grammar=["expr.bnf", Path("expr.bnf"), "<e> ::= x"])).plans.values()
    assert [p.identity.settings["grammar"]["bnf"].count("::=") for p in plans] == [2, 1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (spec(grammar="none.bnf"), "Cannot read the grammar .*none.bnf"),
        (spec(grammar=3), "grammar cannot be 3"),
        (spec(mapping="sge"), "Unknown fitness mapping 'sge'"),
        (spec(mapping="ge", n=7), "no codon"),
        (spec(lambda phenotype, depth=1: 0), "Give the argument depth"),
        (spec(lambda: 0), r"takes lambda\(phenotype\)"),
        (spec("parity"), "Unknown parity setting 'grammar'"),
        (spec() | {"problem": {"name": fitness, "mapping": "ge"}}, "goes with .* a grammar"),
    ],
)
def test_a_spec_that_cannot_work_is_refused(given, message):
    with pytest.raises(SpecError, match=message):
        Spec(given)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<e> ::= x\n<f> ::= <g>", "expr.bnf: Line 2 of the grammar: <g> has no rule"),
        (BNF.encode("utf-16"), "not UTF-8"),
        (b"#" * (11 << 20), "larger than a grammar may be"),
    ],
    ids=["rule", "encoding", "size"],
)
def test_a_faulty_file_is_named_before_a_store_is_made(cli, content, message):
    status, _, errors = cli(f"run {write('a', content)}")
    assert status == 1 and message in errors and not Path("experiments.duckdb").exists()
