"""Commands that look at the log."""

from typing import Annotated

import typer

import evostore
from evostore_cli.options import As, Format, Objective, Run, StorePath, Where
from evostore_cli.output import MAX_TABLE_ROWS, say, show

app = typer.Typer()
RUN_COLUMNS = "run_id algorithm problem n seed status stop_reason evaluations best_fitness hit_at"
LAST = 2**31 - 1


@app.command()
def runs(
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """List the runs."""
    show(
        evostore.open(store, create=False).runs(where).objective(objective).table(),
        form,
        RUN_COLUMNS.split(),
    )


@app.command()
def events(
    run: Run,
    kind: Annotated[str | None, typer.Option(help="Only this kind, such as mutation.")] = None,
    generation: Annotated[
        int | None, typer.Option(min=0, max=LAST, help="Only this generation.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, max=LAST, help="Only the first so many.")
    ] = None,
    store: StorePath = None,
    form: As = Format.table,
) -> None:
    """List the events of a run, in order."""
    opened = evostore.open(store, create=False)
    shown = MAX_TABLE_ROWS if limit is None and form is Format.table else limit
    found = opened.events(run, kind=kind, generation=generation, limit=shown)
    show(found, form, found.columns[1:])
    if limit is None and len(found) == shown:
        say(f"These are the first {shown}. Pick a --generation, or get all with --format csv.")


@app.command()
def population(
    run: Run,
    generation: Annotated[int | None, typer.Option(help="By default, the last.")] = None,
    population: Annotated[
        int, typer.Option(help="The species or level, if there are several.")
    ] = 0,
    phenotypes: Annotated[
        bool, typer.Option("--phenotypes", help="Add what the run's grammar derives from each.")
    ] = False,
    store: StorePath = None,
    form: As = Format.table,
) -> None:
    """Replay a run's population at the end of a generation."""
    opened = evostore.open(store, create=False)
    members = opened.population(run, generation, population, phenotypes=phenotypes)
    values = "fitness" if members.objectives is None else "objectives"
    columns = ["individual", values, "phenotype" if phenotypes else "genome"]
    show(members.table(compact=form is Format.table), form, columns)
