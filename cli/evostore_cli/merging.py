"""The command that fills a store from others."""

from pathlib import Path
from typing import Annotated

import typer

import evostore
from evostore_cli.options import StorePath, Where
from evostore_cli.output import say

app = typer.Typer()


@app.command()
def merge(
    stores: Annotated[list[Path], typer.Argument(help="The stores to read.", metavar="STORE...")],
    store: StorePath = None,
    where: Where = None,
) -> None:
    """Copy the runs of other stores that this one lacks."""
    from evostore.store.merging import Sources

    sources = Sources(stores, where)  # first, so that a typo leaves no empty store behind
    opened = evostore.open(store)
    try:
        runs = opened.merge(sources)
    except KeyboardInterrupt:
        say("Interrupted. What was merged is stored, and the same command does the rest.")
        raise
    say(f"{opened.path.name}: {runs.new} runs merged, {len(runs) - runs.new} stored already.")
