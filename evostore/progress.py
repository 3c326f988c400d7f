"""Progress bars for long work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 0.5  # seconds: work that ends sooner shows no bar


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `show(done, remark)`, which draws on stderr if that is a terminal or a notebook."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns: Any = *Progress.get_default_columns(), MofNCompleteColumn(), "{task.fields[remark]}"
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=total, remark="")
    timer = threading.Timer(PATIENCE, bar.start)
    if console.is_terminal or console.is_jupyter:
        timer.start()
    try:
        yield lambda done, remark="": bar.update(task, completed=done, remark=remark)
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        if bar.live.is_started:
            bar.stop()
