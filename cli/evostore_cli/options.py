"""The options that commands share."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


StorePath = Annotated[
    Path | None,
    Option("--store", help="The store. Else $EVOSTORE, else experiments.duckdb.", metavar="PATH"),
]
Where = Annotated[
    str | None, Option(help="An SQL condition on runs, such as 'n = 100'.", metavar="SQL")
]
Objective = Annotated[
    int | None,
    Option(help="Of several objectives, the one to take as the fitness, from 1.", metavar="N"),
]
As = Annotated[Format, Option("--format", help="csv and json hold every row and column.")]
Plot = Annotated[Path | None, Option(help="Draw a .png, .svg or .pdf chart.", metavar="FILE")]
Window = Annotated[
    int | None,
    Option(min=1, help="Measure the last N genomes evaluated, not the population.", metavar="N"),
]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use. By default, all.", metavar="N")]
Run = Annotated[str, Argument(help="A run_id or a uuid.", metavar="RUN")]
Names = Annotated[
    list[str] | None,
    Option("--name", help="Show a label, given by a part, under a name.", metavar="LABEL=NAME"),
]


def named(pairs: list[str] | None) -> dict[str, str]:
    """A label may have = within its brackets, and a name anywhere."""
    names = {}
    for pair in pairs or []:
        if not (found := re.fullmatch(r"((?:\([^)]*\)|[^=(])+)=(.+)", pair)):
            raise BadParameter(f"--name is LABEL=NAME, such as static=Baseline, not {pair!r}.")
        names[found[1].strip()] = found[2].strip()
    return names
