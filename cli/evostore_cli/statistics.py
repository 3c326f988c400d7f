"""Commands that give runtime statistics and comparisons."""

from enum import StrEnum
from typing import Annotated, Any

import typer

import evostore
from evostore_cli.options import As, Format, Names, Objective, Plot, StorePath, Where, named
from evostore_cli.output import say, show, show_sentences

app = typer.Typer()


class Measure(StrEnum):
    ert = "ert"
    fixed_target = "fixed-target"
    fixed_budget = "fixed-budget"
    hitting_times = "hitting-times"
    kaplan_meier = "kaplan-meier"
    ecdf = "ecdf"
    attainment = "attainment"
    area = "area"
    scaling = "scaling"


TAKE_BUDGETS = {Measure.fixed_budget, Measure.ecdf, Measure.attainment, Measure.area}
TAKE_NO_TARGET = {Measure.fixed_budget, Measure.area, Measure.scaling}
DETAILS = "maximize", "success_rate", "success_low", "success_high", "sd", "q25", "q75"
COMPARED = (
    "problem",
    "n",
    "context",
    "a",
    "b",
    "effect",
    "effect_low",
    "effect_high",
    "p_adjusted",
    "winner",
)


@app.command()
def runtime(
    measure: Annotated[
        Measure | None, typer.Argument(help="By default ert, or with --budget, fixed-budget.")
    ] = None,
    target: Annotated[list[float] | None, typer.Option(help="A fitness to reach.")] = None,
    budget: Annotated[
        list[int] | None, typer.Option(min=1, help="A number of evaluations.")
    ] = None,
    plot: Plot = None,
    names: Names = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Measure how soon each algorithm reaches a fitness, or what it reaches within a budget."""
    measure = measure or (Measure.fixed_budget if budget else Measure.ert)
    if budget and measure not in TAKE_BUDGETS:
        raise typer.BadParameter(f"--budget does not apply to {measure}.")
    if target and measure in TAKE_NO_TARGET:
        raise typer.BadParameter(f"--target does not apply to {measure}. For both, ask for ecdf.")
    options: dict[str, Any] = {k: x for k, x in {"targets": target, "budgets": budget}.items() if x}
    if budget and measure is Measure.area:
        if len(budget) > 1:
            raise typer.BadParameter("An area has one --budget.")
        options = {"budget": budget[0]}
    runs = evostore.open(store, create=False).runs(where).named(named(names)).objective(objective)
    if plot:
        runs.plot(measure.name, plot, **options)
    rows = getattr(runs, measure.name)(**options)
    filled = [column.name for column in rows if column.name != "reason" or column.count()]
    show(rows, form, [name for name in filled if name not in DETAILS])
    if "reason" in rows.columns and "no_target" in rows["reason"]:
        say("Some runs have no target of their own. Name one with --target.")
    if plot:
        say(f"Drew {plot}.")


@app.command()
def compare(
    by: Annotated[
        str, typer.Option(help="A column of runs, or a setting such as c.", metavar="COLUMN")
    ] = "algorithm",
    target: Annotated[
        float | None, typer.Option(help="The fitness to reach. By default, the runs' own.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(min=1, help="Judge the runs after so many evaluations.")
    ] = None,
    level: Annotated[float, typer.Option(help="The chance of any false winner.")] = 0.05,
    ranks: Annotated[
        bool, typer.Option("--ranks", help="Give mean ranks across the problems.")
    ] = False,
    plot: Plot = None,
    names: Names = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Say which of each pair is better on each problem, or that the runs do not tell."""
    runs = evostore.open(store, create=False).runs(where).named(named(names)).objective(objective)
    options: dict[str, Any] = {"by": by, "target": target, "budget": budget, "level": level}
    rows = runs.ranks(**options) if ranks else runs.compare(**options)
    if plot:
        runs.plot("ranks" if ranks else "compare", plot, **options)
    if form is Format.table and not ranks:
        show_sentences(rows["verdict"])
    elif ranks:
        show(rows, form)
    else:
        show(rows, form, [name for name in COMPARED if name == "winner" or rows[name].count()])
    if rows.is_empty():
        say(f"Nothing to compare: no samples differ in {by} and agree in all else.")
    if plot:
        say(f"Drew {plot}.")
