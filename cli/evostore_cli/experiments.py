"""Commands that run experiments."""

from pathlib import Path
from typing import Annotated

import typer

import evostore
from evostore_cli.options import As, Format, Jobs, Plot, StorePath
from evostore_cli.output import say, show, show_claims

app = typer.Typer()
DEMO_PICTURE = Path("evostore-demo.png")
DEMO_REPORT = Path("evostore-demo.html")


@app.command()
def demo(
    store: StorePath = None, plot: Plot = DEMO_PICTURE, jobs: Jobs = None, form: As = Format.table
) -> None:
    """Compare five controllers on a GA, and write a report on them."""
    from evostore.api import demo

    opened = evostore.open(store)
    runs = opened.run(demo.SPEC, jobs)
    summary = demo.summary(runs)
    say(f"{demo.INTRODUCTION}\n")
    show(summary, form)
    say(f"\n{demo.LEGEND}\n")
    runs.plot("overview", plot, window=demo.WINDOW)
    runs.report(DEMO_REPORT)
    say(f"The curves are in {plot}, and every event is in {opened.path.name}.")
    say(f"Open {DEMO_REPORT} in a browser for the report, with the verdicts.")
    say(f"Try next: evostore report --run {runs.ids[-1]}{f' --store {store}' if store else ''}")


@app.command()
def run(
    spec: Annotated[Path, typer.Argument(help="A TOML file.")],
    store: StorePath = None,
    jobs: Jobs = None,
    shard: Annotated[
        str | None, typer.Option(help="Do only the Ith of N shares, from 1.", metavar="I/N")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Use this Dask scheduler's workers.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Do the runs of a spec that the store lacks."""
    from evostore.experiment.spec import Spec

    checked = Spec(spec)  # first, so that a typo leaves no empty store behind
    checked = checked if shard is None else checked.shard(shard)
    opened = evostore.open(store)
    try:
        runs = opened.run(checked, jobs, scheduler=scheduler)
    except KeyboardInterrupt:
        say("Interrupted. What was done is stored, and the same command does the rest.")
        raise
    say(f"{checked.name}: {runs.new} runs done, {len(runs) - runs.new} stored already.")


@app.command()
def study(
    name: Annotated[str, typer.Argument(help="witt, cerf, dimension, coevolution or meta-ga.")],
    full: Annotated[bool, typer.Option("--full", help="Use the paper's sizes.")] = False,
    plot: Plot = None,
    store: StorePath = None,
    jobs: Jobs = None,
    form: As = Format.table,
) -> None:
    """Check a paper's claims against the log, and draw its figures."""
    from evostore import studies
    from evostore.report.drawing.charts import check_path

    plot = plot or Path(f"evostore-{name}.png")
    studies.check_name(name)  # first, so that a typo leaves no empty store behind
    check_path(plot)
    findings = studies.study(name, evostore.open(store), full, jobs)
    say(f"{findings.title}\n")
    show_claims(findings.table(), form)
    findings.plot(plot)
    say(f"Intervals are 95%, each on its own. The figure is in {plot}.")


@app.command("list")
def list_parts(form: As = Format.table, store: StorePath = None) -> None:
    """List the engines, problems and controllers, with their settings."""
    from evostore.experiment.listing import listing

    show(listing(), form)
