"""The command that answers SQL."""

import json
import re
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import evostore
from evostore_cli.options import As, Format, Objective, StorePath, Where
from evostore_cli.output import MAX_TABLE_ROWS, say, show, show_parts

app = typer.Typer()


@app.command()
def sql(
    query: Annotated[
        str, typer.Argument(help="Such as 'FROM ert(90)'. Or a .sql file, or - for stdin.")
    ],
    param: Annotated[
        list[str] | None,
        typer.Option(help="The value of $NAME: a number, a text or a list.", metavar="NAME=VALUE"),
    ] = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Answer an SQL query on the log."""
    parameters = _parameters(param or [])
    opened = evostore.open(store, create=False)
    runs = opened.runs(where).objective(objective) if where or objective is not None else opened
    asked = _source(query), parameters
    if form is Format.table:
        rows, *more = runs.stream(*asked, limit=MAX_TABLE_ROWS + 1)
        for part in more:
            rows.vstack(part, in_place=True)
        show(rows.head(MAX_TABLE_ROWS), form)
        if len(rows) > MAX_TABLE_ROWS:
            say(f"These are the first {MAX_TABLE_ROWS} rows. --format csv prints them all.")
    else:
        with closing(runs.stream(*asked)) as parts:
            show_parts(parts, form)


def _source(query: str) -> str | Path:
    if query == "-":
        return sys.stdin.read()
    with suppress(OSError):  # A query may be too long for a file's name.
        if query.lower().endswith(".sql") and (len(query.split()) == 1 or Path(query).exists()):
            return Path(query)
    return query


def _parameters(pairs: list[str]) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        if not (parts := re.fullmatch(r"\$?(\w+)=(.*)", pair, re.DOTALL)):
            raise typer.BadParameter(f"--param takes NAME=VALUE, such as n=100, not {pair!r}.")
        if parts[1].lower() in values:
            raise typer.BadParameter(f"--param {parts[1]} is given twice.")
        values[parts[1].lower()] = _value(parts[2])
    return values


def _value(text: str) -> Any:
    """What JSON reads, or a decimal such as .5. All else is text, and so is 007."""
    with suppress(ValueError):
        if not isinstance(value := json.loads(text), dict):
            return value
    return float(text) if re.fullmatch(r"[+-]?(\d+\.\d*|\.\d+)(e[+-]?\d+)?", text) else text
