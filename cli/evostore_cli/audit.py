"""Commands that check runs, withdraw them, and repair a store."""

from pathlib import Path
from typing import Annotated, Any

import typer

import evostore
from evostore_cli.options import As, Format, Run, StorePath, Where
from evostore_cli.output import say, show

app = typer.Typer()
MOST_FAULTS = 20  # that are repeated on stderr


def _file(meaning: str) -> Any:
    return typer.Option(help=meaning, metavar="FILE")


@app.command()
def audit(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Ids or uuids. By default, all.", metavar="RUN")
    ] = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also run each seed again.")] = False,
    expect: Annotated[Path | None, _file("Compare with digests published earlier.")] = None,
    publish: Annotated[Path | None, _file("If all holds, write the digests here.")] = None,
    spec: Annotated[Path | None, _file("Run the functions of your own that this names.")] = None,
    integrity: Annotated[
        bool, typer.Option("--integrity", help="Skip consistency, which takes longer.")
    ] = False,
    store: StorePath = None,
    where: Where = None,
    form: As = Format.table,
) -> None:
    """Check that runs are what they claim to be. Exits with 1 if one is not."""
    if runs and where:
        raise typer.BadParameter("Name runs or give --where, not both.")
    opened = evostore.open(store, create=False)
    found = opened.audit(
        opened.runs(where) if where else runs or None,
        rerun=rerun,
        expect=expect,
        publish=publish,
        spec=spec,
        integrity_only=integrity,
    )
    show(found.table, form)
    for sentence in found.sentences(MOST_FAULTS):
        say(sentence)
    if publish:
        say(f"Wrote {publish}." if found else f"So {publish} was not written.")
    raise typer.Exit(0 if found else 1)


@app.command()
def retract(
    run: Run,
    reason: Annotated[str, typer.Option(help="Why. It is kept in the log.", metavar="TEXT")],
    store: StorePath = None,
) -> None:
    """Take a run out of comparisons, for good. Its events stay."""
    evostore.open(store, create=False).retract(run, reason)
    say(f"Run {run} is retracted. Running its spec again would make a new attempt.")


@app.command()
def rebuild(store: StorePath = None) -> None:
    """Make the catalog and the views again from the log, and drop the cached curves."""
    opened = evostore.open(store, create=False)
    dropped = opened.rebuild()
    say(f"Rebuilt {opened.path.name} from its log.")
    if dropped:
        say(f"Dropped what this version of evostore does not define: {', '.join(dropped)}.")
