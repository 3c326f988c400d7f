"""Commands that explain a controller, and that estimate one which was never run."""

from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import evostore
from evostore_cli.options import As, Format, Names, Objective, Plot, Run, StorePath, Where, named
from evostore_cli.output import say, show, show_sentences

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()


class Answer(StrEnum):
    runtime = "runtime"
    rates = "rates"
    regret = "regret"


@app.command()
def why(
    run: Run,
    other: Annotated[
        str | None, typer.Argument(help="A second run, to see where they part.", metavar="[OTHER]")
    ] = None,
    generation: Annotated[
        int | None, typer.Option(help="Explain this generation alone.", metavar="G")
    ] = None,
    population: Annotated[int, typer.Option(help="Of several, from 0.", metavar="P")] = 0,
    stalls: Annotated[
        int | None, typer.Option(help="Give the N longest stalls, also as a table.", metavar="N")
    ] = None,
    objective: Objective = None,
    store: StorePath = None,
    form: As = Format.table,
) -> None:
    """Explain what a run's controller did and what came of it, or where two runs part."""
    if stalls is not None and (other, generation) != (None, None):
        raise typer.BadParameter("--stalls applies to one whole run.")
    options: dict[str, Any] = {} if stalls is None else {"stalls": stalls}
    found = evostore.open(store, create=False).why(
        run, other, generation=generation, population=population, objective=objective, **options
    )
    if form is Format.table:
        show_sentences(found.paragraphs)
    else:
        show(found.stalls if options and found.stalls is not None else found.table, form)


@app.command()
def whatif(
    answer: Annotated[
        Answer, typer.Argument(help="Runtimes, the best rate at each fitness, or what was lost.")
    ] = Answer.runtime,
    c: Annotated[list[float] | None, typer.Option("--c", help="The static rate c/n.")] = None,
    beta: Annotated[
        list[float] | None, typer.Option(help="Heavy-tailed rates with this exponent.")
    ] = None,
    mix: Annotated[
        list[str] | None,
        typer.Option(help="Each child draws its c, as in 1:3,4:1.", metavar="C:WEIGHT,..."),
    ] = None,
    schedule: Annotated[
        list[str] | None,
        typer.Option(help="The rate at the fitness f, such as '1/(f+1)'.", metavar="SQL"),
    ] = None,
    best: Annotated[bool, typer.Option("--best", help="The best rate at each fitness.")] = False,
    by_level: Annotated[bool, typer.Option("--by-level", help="Regret at each fitness.")] = False,
    target: Annotated[
        float | None, typer.Option(help="The fitness to reach. By default, the runs' own.")
    ] = None,
    plot: Plot = None,
    names: Names = None,
    objective: Objective = None,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Estimate the (1+1) EA with mutation rates that were never run, from its log alone."""
    if answer is not Answer.runtime and any((c, beta, mix, schedule, best)):
        raise typer.BadParameter(f"{answer} takes no --c, --beta, --mix, --schedule or --best.")
    if answer is not Answer.regret and (by_level or plot):
        raise typer.BadParameter("--by-level and --plot apply to `whatif regret`.")
    mixes = [*map(_weights, mix)] if mix else None
    runs = evostore.open(store, create=False).runs(where).named(named(names)).objective(objective)
    if plot:
        runs.plot("regret", plot, target=target)
        say(f"Drew {plot}.")
    if answer is Answer.runtime:
        asked: dict[str, Any] = {"beta": beta or None, "mix": mixes, "schedule": schedule or None}
        rows = runs.whatif(c or None, best=best, target=target, **asked)
    else:
        rows = runs.best_rates(target) if answer is Answer.rates else runs.regret(by_level, target)
    if rows.is_empty():
        say("No finished run is selected.")
    refusals = [*_refusals(rows)] if form is Format.table else []
    if refusals:
        rows = rows.filter(rows["reason"].is_null())
    hidden = {"maximize", *(name for name in ("instance", "reason") if not rows[name].count())}
    hidden |= {"c"} if answer is Answer.runtime else set()
    if len(rows) or not refusals:
        show(rows, form, [name for name in rows.columns if name not in hidden])
        print(end="\n" * bool(refusals))
    show_sentences(refusals)


def _refusals(rows: "pl.DataFrame") -> Iterator[str]:
    """One sentence for each problem and reason, which names the rows unless it is all of them."""
    keys = [key for key in ("instance", "target", "rates", "algorithm") if key in rows.columns]
    for (problem, n), own in rows.group_by("problem", "n", maintain_order=True):
        for (reason,), alike in own.drop_nulls("reason").group_by("reason", maintain_order=True):
            parts = [str(problem), *[f"n = {n}"] * (n is not None)]
            for key in keys:
                values = alike[key].drop_nulls().unique(maintain_order=True)
                if 0 < len(values) < own[key].drop_nulls().n_unique():
                    label = f"{key} " * (key in ("instance", "target"))
                    shown = (f"{x:.10g}" if isinstance(x, float) else str(x) for x in values)
                    parts.append(label + " or ".join(shown))
            yield f"No answer for {', '.join(parts)}. {reason}"


def _weights(text: str) -> dict[float, float]:
    weights: dict[float, float] = {}
    try:
        for c, weight in (map(float, part.split(":")) for part in text.split(",")):
            weights[c] = weights.get(c, 0) + weight
    except ValueError:
        raise typer.BadParameter(f"--mix is C:WEIGHT,..., such as 1:3,4:1, not {text!r}.") from None
    return weights
