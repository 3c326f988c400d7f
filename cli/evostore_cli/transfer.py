"""Commands that bring other programs' logs in, and write runs for other programs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import evostore
from evostore.texts import counted
from evostore_cli.options import Objective, StorePath, Where
from evostore_cli.output import say

app = typer.Typer()


class Target(StrEnum):
    ioh = "ioh"
    csv = "csv"
    parquet = "parquet"


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or ()]
    if not all(sign for _, sign, _ in pairs):
        raise typer.BadParameter(f"{option} takes a role, an equals sign and its value.")
    return {role.strip(): value for role, _, value in pairs}


@app.command("import")
def import_logs(
    paths: Annotated[
        list[Path], typer.Argument(help="Files, folders, zip or tar archives.", metavar="PATH...")
    ],
    maximize: Annotated[
        bool | None,
        typer.Option("--maximize/--minimize", help="Where a log does not say which is better."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(help="What a table's column means, as in fitness=best.", metavar="ROLE=NAME"),
    ] = None,
    value: Annotated[
        list[str] | None,
        typer.Option("--set", help="What a log leaves out, as in n=100.", metavar="ROLE=VALUE"),
    ] = None,
    store: StorePath = None,
) -> None:
    """Import logs of IOHprofiler or COCO, and CSV or Parquet tables."""
    from evostore.api.store.importing import existing

    paths = existing(paths)  # first, so that a typo makes no store
    columns = {role: names.split(",") for role, names in _pairs("--column", column).items()}
    values = _pairs("--set", value)
    runs = evostore.open(store).import_logs(
        *paths, maximize=maximize, columns=columns, values=values
    )
    old = len(runs) - runs.new
    say(
        f"Imported {counted(runs.new, 'run')}."
        + f" The store had {counted(old, 'run')} already." * bool(old)
    )
    if runs.faults:
        say("Error: Not all could be read in full. The notes above name each such file.")
        raise typer.Exit(1)


@app.command()
def export(
    path: Annotated[
        Path, typer.Argument(help="A new folder; or a .zip for ioh, or a .csv.", metavar="PATH")
    ],
    to: Annotated[Target, typer.Option(help="ioh is for IOHanalyzer and iohinspector.")],
    view: Annotated[
        list[str] | None, typer.Option(help="For parquet: this view, not all.", metavar="NAME")
    ] = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
) -> None:
    """Write runs for other programs."""
    runs = evostore.open(store, create=False).runs(where).objective(objective)
    count = runs.export(path, to, views=view or ())
    say(f"Wrote {counted(count, 'run')} to {path}.")
