"""The command that traces descent."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import evostore
from evostore_cli.options import As, Format, Objective, Plot, Run, StorePath
from evostore_cli.output import say, show

app = typer.Typer()


class Relation(StrEnum):
    line = "line"
    ancestors = "ancestors"
    descendants = "descendants"
    common = "common"


@app.command()
def lineage(
    run: Run,
    relation: Annotated[
        Relation, typer.Argument(help="`common` is the most recent common ancestor.")
    ] = Relation.line,
    individual: Annotated[
        list[int] | None, typer.Option(help="By default, the best. `common` takes several.")
    ] = None,
    generation: Annotated[
        int | None, typer.Option(help="For `common`: this one's population. By default, the last.")
    ] = None,
    population: Annotated[int, typer.Option(help="For `common`: the species or level.")] = 0,
    plot: Plot = None,
    dot: Annotated[
        Path | None, typer.Option(help="Write a .dot or .gv file for Graphviz.", metavar="FILE")
    ] = None,
    objective: Objective = None,
    store: StorePath = None,
    form: As = Format.table,
) -> None:
    """Trace the line that led to the best, or anyone's ancestors or descendants."""
    from evostore.api.store.lineage import check_files

    check_files(plot, dot)  # first, so that one bad name does not leave the other file behind
    opened = evostore.open(store, create=False)
    family = opened.family(
        run, relation, individual or None, generation, population, objective=objective
    )
    say(f"{family.title}.")
    if plot:
        family.plot(plot)
        say(f"Drew {plot}.")
    if dot:
        family.save_dot(dot)
        say(f"Wrote {dot}.")
    rows = family.table
    several = rows["population"].ne(0).any()
    show(rows, form, [name for name in rows.columns if name != "population" or several])
