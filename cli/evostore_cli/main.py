"""The `evostore` command."""

import atexit
import gc
import io
import sys
import warnings
from functools import cache
from typing import Any

import typer

from evostore import EvostoreError, EvostoreWarning
from evostore_cli import (
    audit,
    curves,
    experiments,
    lineage,
    log,
    merging,
    reports,
    sql,
    statistics,
    transfer,
    why,
)
from evostore_cli.output import say

app = typer.Typer(
    help="A flight recorder for evolutionary algorithms. Start with: evostore demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (
    experiments,
    log,
    lineage,
    sql,
    curves,
    statistics,
    why,
    reports,
    audit,
    merging,
    transfer,
):
    app.add_typer(group.app)


def main() -> None:
    note = cache(say)  # Python's "once" forgets whenever a library touches the filters.

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        note(f"Note: {message}")

    gc.set_threshold(100_000)  # At Python's default, collecting takes a third of each import.
    atexit.register(gc.freeze)  # The last collection would only delay the exit.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a user's character.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        warnings.simplefilter("once", EvostoreWarning)
        try:
            app()
        except (EvostoreError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(1)
