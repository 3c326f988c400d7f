"""Commands that compute curves from the log."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import evostore
from evostore_cli.options import As, Format, Names, Objective, Plot, StorePath, Where, Window, named
from evostore_cli.output import say, show

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()


class Curve(StrEnum):
    diversity = "diversity"
    dimension = "dimension"
    phenotypes = "phenotypes"
    fitness = "fitness"
    hypervolume = "hypervolume"
    parameters = "parameters"
    metrics = "metrics"
    success = "success"
    selection = "selection"
    takeover = "takeover"
    takeover_times = "takeover-times"


class Against(StrEnum):
    evaluations = "evaluations"
    generations = "generations"
    fitness = "fitness"


class Average(StrEnum):
    median = "median"
    mean = "mean"


@app.command()
def curve(
    name: Annotated[Curve, typer.Argument(help="The curve.")],
    aggregate: Annotated[
        bool, typer.Option("--aggregate", help="Sum up the seeds, with a band.")
    ] = False,
    against: Annotated[
        Against | None, typer.Option(help="The axis of the aggregate, which this implies.")
    ] = None,
    measure: Annotated[
        list[str] | None, typer.Option(help="A column to aggregate or draw.", metavar="NAME")
    ] = None,
    average: Annotated[
        Average | None, typer.Option(help="The median with quartiles, or the mean with 95% limits.")
    ] = None,
    points: Annotated[
        int | None, typer.Option(min=1, help="The most points on a line.", metavar="N")
    ] = None,
    min_share: Annotated[
        float | None, typer.Option(help="The share of the runs that a point needs: 0.5.")
    ] = None,
    window: Window = None,
    estimator: Annotated[
        str | None,
        typer.Option(help="participation, twonn, twonn_paper, twonn_origin or twonn_mle."),
    ] = None,
    min_distinct: Annotated[
        int | None, typer.Option(help="The fewest distinct genomes that have a dimension: 10.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(help="The hypervolume's reference point.", metavar="X,Y,...")
    ] = None,
    plot: Plot = None,
    names: Names = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Print a curve, with a row for each generation of each run, or summed up over the seeds."""
    from evostore.api.runs.sources import CURVES

    options = _given(window=window, estimator=estimator, min_distinct=min_distinct)
    options |= _given(reference=reference and reference.split(","))
    for key in options.keys() - CURVES[name.name].options:
        raise typer.BadParameter(f"--{key.replace('_', '-')} does not apply to the {name} curve.")
    summing = _given(
        against=against and against.value,
        measures=measure,
        average=average and average.value,
        points=points,
        min_share=min_share,
    )
    aggregate = aggregate or against is not None or (bool(summing) and not plot)
    runs = evostore.open(store, create=False).runs(where).named(named(names)).objective(objective)
    if aggregate:
        rows = runs.aggregate(name.name, **summing, **options)
    else:
        rows = runs.curve(name.name, **options)
    if plot:
        runs.plot(name.name, plot, table=rows, **summing, **options)
    _show_filled(rows, form)
    if aggregate and (partial := (rows["ended"] + rows["undefined"] > 0).sum()):
        say(f"Note: at {partial:,} of {len(rows):,} points, some runs have ended or have no value.")
    if not window and name in ("diversity", "dimension", "phenotypes", "takeover", "selection"):
        _suggest_a_window(rows)
    if plot:
        say(f"Drew {plot}.")


@app.command()
def operators(
    by_run: Annotated[bool, typer.Option("--by-run", help="Do not pool the seeds.")] = False,
    plot: Plot = None,
    names: Names = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Count how often each operator's children beat their parents, and by how much."""
    runs = evostore.open(store, create=False).runs(where).named(named(names)).objective(objective)
    rows = runs.operators(by_run)
    if plot:
        runs.plot("operators", plot, table=None if by_run else rows)
    _show_filled(rows, form)
    if plot:
        say(f"Drew {plot}.")


@app.command()
def build(window: Window = None, store: StorePath = None, where: Where = None) -> None:
    """Store the diversity and dimension curves, for other SQL clients."""
    runs = evostore.open(store, create=False).runs(where)
    runs.build(window)
    say("The curves of every selected run that has ended are built.")


def _given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _show_filled(rows: "pl.DataFrame", form: Format) -> None:
    show(rows, form, [column.name for column in rows if column.count() or rows.is_empty()])


def _suggest_a_window(rows: "pl.DataFrame") -> None:
    if "size" in rows.columns and rows["size"].max() == 1:
        say("A population of one has no spread. Try --window 50.")
    elif "value" in rows.columns and (rows["reason"] == "undefined").sum() > len(rows) / 2:
        say("Most points have no value. For a population of one, try --window 50.")
