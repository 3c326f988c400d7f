"""Runs the manual's examples, and checks that it leaves no name out."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

import evostore
from evostore.controllers import CONTROLLERS
from evostore.engines import ENGINES
from evostore.problems import PROBLEMS
from evostore_cli.main import app
from helpers import spec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|toml|bnf|console|sql)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MARKDOWN = re.compile(r"`(\w+\.md)`[^#]*?^````markdown\n(.*?)^````", re.MULTILINE | re.DOTALL)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(read(p))], ids=lambda p: p.name
)
def test_examples_run(page, cli):
    names = {"__name__": "example"}
    for name, text in MARKDOWN.findall(read(page)):
        Path(name).write_text(text)
    for language, code in EXAMPLE.findall(read(page)):
        if file := re.match(r"(?:#|--) (\w+\.(toml|py|bnf|sql))\b", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sql":
            assert len(evostore.open().sql(code))
        else:
            assert language == "console"
            for line in code.splitlines():
                status, _, errors = cli(line.removeprefix("$ evostore "))
                assert status == 0, errors


def test_the_example_controller_controls(store):
    Path("mine.py").write_text(EXAMPLE.search(read("docs/own-functions.md"))[2])
    restless = {"name": "mine:restless", "growth": 2}
    runs = store.run(spec(problem="sharp-peak", controller=restless, budget=6))
    assert runs.parameters()["mutation_rate"].to_list() == [0.05, 0.05, 0.1, 0.2, 0.25, 0.25]


def test_every_command_and_option_is_documented():
    for name, command in get_command(app).commands.items():
        assert command.help and f"`{name}" in read("docs/cli.md")
        for option in command.params:
            assert not option.opts[0].startswith("--") or option.opts[0] in read("docs/cli.md")


def test_every_part_and_setting_is_documented():
    for part in (*ENGINES.values(), *PROBLEMS.values(), *CONTROLLERS.values()):
        names = [f"`{name}`" for name in (part.name, *part.defaults)]
        assert any(all(name in read(page) for name in names) for page in PAGES), part.name


def test_every_public_view_is_documented(store):
    views = store.sql(
        "SELECT view_name FROM duckdb_views() WHERE database_name = 'store' AND NOT internal"
    )
    public = [name for name in views["view_name"] if not name.startswith("_")]
    assert "events" in public and all(f"`{name}`" in read("docs/sql.md") for name in public)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
