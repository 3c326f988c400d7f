"""The command that writes reports."""

from pathlib import Path
from typing import Annotated

import typer

import evostore
from evostore_cli.options import Names, Objective, StorePath, Where, named
from evostore_cli.output import say

app = typer.Typer()


@app.command()
def report(
    source: Annotated[
        Path | None,
        typer.Argument(help="Your own Markdown, with SQL blocks.", metavar="[FILE.md]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The .html file to write.", metavar="FILE")
    ] = None,
    run: Annotated[
        str | None, typer.Option("--run", help="Show this run alone.", metavar="RUN")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Compare by this column or setting.", metavar="COLUMN")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Chart every seed, however long that takes.")
    ] = False,
    names: Names = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
) -> None:
    """Write an offline HTML report: verdicts, charts and tables."""
    if run and (by or where):
        raise typer.BadParameter("--run shows one run, so --by and --where do not apply.")
    if source and (source.suffix.lower() in (".html", ".htm") or not source.name):
        raise typer.BadParameter(f"{source} is not Markdown. To name the report, use -o {source}.")
    opened, name = evostore.open(store, create=False), "report"
    if run:
        runs = opened.runs(run_id=opened.events(run, limit=1)["run_id"])
        name = f"run-{runs.ids[0]}"
    else:
        runs = opened.runs(where)
    output = output or (source.with_suffix(".html") if source else Path(f"evostore-{name}.html"))
    runs = runs.named(named(names)).objective(objective)
    say(f"Wrote {runs.report(output, by=by, source=source, full=full)}.")
