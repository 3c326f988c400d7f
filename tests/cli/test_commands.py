import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import evostore
from helpers import recording, spec

TOML = 'seeds = 2\nbudget = 500\nengine = "ga"\nproblem = { name = "onemax", n = 30 }\n'


def test_the_demo_prints_what_the_log_says_and_draws_it(cli):
    code, out, _ = cli("demo --format json")
    assert code == 0 and Path("evostore-demo.png").read_bytes().startswith(b"\x89PNG")
    runs = evostore.open().runs().table()
    assert all(digest in Path("evostore-demo.html").read_text("utf-8") for digest in runs["digest"])
    assert len(json.loads(out)) == 5
    for row in json.loads(out):
        own = runs.filter(controller=row["controller"])
        solved = own["hit_at"].count()
        assert row["solved"] == f"{solved} of {len(own)}"
        ert = pytest.approx(own["evaluations"].sum() / solved, abs=0.5) if solved else None
        assert row["evaluations per success"] == ert


def test_run_says_what_it_did_and_what_it_skipped(cli):
    Path("a.toml").write_text(TOML)
    assert cli("run a.toml --jobs 1") == (0, "", "a: 2 runs done, 0 stored already.\n")
    assert cli("run a.toml") == (0, "", "a: 0 runs done, 2 stored already.\n")


COMMANDS = {
    "curve diversity --window 5": lambda store: store.runs().diversity(5),
    "curve dimension --estimator twonn_mle": lambda store: store.runs().intrinsic_dimension(
        "twonn_mle"
    ),
    "curve fitness --where 'seed = 1'": lambda store: store.runs(seed=1).fitness(),
    "curve parameters": lambda store: store.runs().parameters(),
    "runtime --target 20 --target 31": lambda store: store.runs().ert([20, 31]),
    "runtime hitting-times": lambda store: store.runs().hitting_times(),
    "runtime ecdf --target 15 --budget 40": lambda store: store.runs().ecdf(15, 40),
    "runtime area --budget 40": lambda store: store.runs().area(40),
    "runtime --budget 50": lambda store: store.runs().fixed_budget(50),
    "events 2 --generation 1 --kind mutation": lambda store: store.events(2).filter(
        generation=1, kind="mutation"
    ),
    "events 2 --limit 9": lambda store: store.events(2).head(9),
    "population 1 --generation 2": lambda store: store.population(1, 2).table(),
    "sql 'SELECT sum(seed) AS s FROM runs'": lambda store: store.sql("SELECT 1 AS s"),
}


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_prints_what_the_api_returns(store, cli, line):
    store.run(spec("ga", n=30, seeds=2, budget=200))
    expected = COMMANDS[line](store)
    assert json.loads(cli(f"{line} --format json")[1]) == expected.to_dicts()
    header, *rows = csv.reader(cli(f"{line} --format csv")[1].splitlines())
    assert (header, len(rows)) == (expected.columns, len(expected))
    code, out, _ = cli(line)
    assert code == 0 and len(out.splitlines()) == len(expected) + 2


@pytest.mark.parametrize("line", ["runs", "runtime", "curve diversity", "curve parameters"])
def test_an_empty_selection_is_an_empty_table(store, cli, line):
    assert cli(f"{line} --format json")[:2] == (0, "[]\n")
    assert cli(line)[0] == cli(f"{line} --format csv")[0] == 0


@pytest.mark.parametrize(
    "line",
    [
        "runs",
        "events 1",
        "population 1",
        "curve fitness",
        "build",
        "runtime",
        "sql 'SELECT 1'",
        "run a.toml",
    ],
)
def test_a_read_or_a_bad_spec_creates_no_store(cli, line):
    Path("a.toml").write_text(TOML.replace("onemax", "onemx"))
    code, out, err = cli(line)
    assert (code, out) == (1, "")
    assert ("Did you mean 'onemax'" if line.startswith("run ") else "no store at") in err
    assert [path.name for path in Path().iterdir()] == ["a.toml"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("runs --where 'sead = 1'", "sead"),
        ("population 7", "no run 7"),
        ("sql 'FROM mutation'", "mutations"),
        ("curve parameters --window 3", "does not apply"),
        ("runtime --target 1 --budget 1", "does not apply"),
        ("demo --plot a.txt", "must end in"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(store, cli, line, message):
    code, _, err = cli(line)
    assert code in (1, 2) and message in err and "Traceback" not in err


def test_texts_stay_text_and_nan_stays_nan(store, cli):
    with recording(store, "=1+1", problem="[red]a\x1b[2J") as run:
        run.select(run.create([[1.0], [-2.5]], [math.nan, -1.0]))
    assert "[red]a\\x1b[2J" in cli("runs")[1]
    [row] = csv.DictReader(cli("runs --format csv")[1].splitlines())
    assert (row["algorithm"], row["best_fitness"]) == ("'=1+1", "-1.0")
    members = json.loads(cli("population 1 --format json")[1])
    assert [(m["fitness"], m["genome"]) for m in members] == [("NaN", [1.0]), (-1.0, [-2.5])]


def test_list_shows_every_setting(cli):
    parts = {part["name"]: part for part in json.loads(cli("list --format json")[1])}
    assert parts["jump"]["settings"] == "n, gap = 3"
    assert all(part["description"] for part in parts.values())


@pytest.mark.parametrize(
    ("line", "spared"),
    [("--help", "duckdb polars numpy"), ("runs", "numba alembic sqlmodel altair")],
)
def test_a_light_command_loads_no_heavy_library(store, line, spared):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from evostore_cli.main import main; main()",
        line,
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {entry.split("|")[-1].strip() for entry in log.splitlines()}
    assert "typer" in loaded and not loaded & set(spared.split())


def test_compare_prints_its_verdicts_or_its_table(cli, store):
    runs = store.run(spec(controller={"name": "static", "c": [1, 6]}, seeds=12))
    [verdict] = runs.compare("c")["verdict"]
    assert cli("compare --by c")[:2] == (0, f"{verdict}\n\n") and "1 beats 6" in verdict
    assert json.loads(cli("compare --format json")[1]) == runs.compare().to_dicts()
    assert "Nothing to compare" in cli("compare --by engine")[2]
