"""Empty DuckDB instances, kept between sessions: starting one takes longer than most queries."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

import duckdb

Instance = duckdb.DuckDBPyConnection
Reach = tuple[Path | None, ...]  # the files to attach, and a directory to export to
CONFIG = {
    "autoinstall_known_extensions": False,  # both would go to the network
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "write_buffer_row_group_count": 1,  # compress rows while they are in the CPU's cache
    "asof_loop_join_threshold": 0,  # that plan is quadratic, and chosen on poor estimates
}
# By process, so that a fork neither uses nor closes its parent's.
# And by what they may reach, which DuckDB never widens again. Only the latest reach is kept.
_IDLE: dict[int, dict[Reach, list[Instance]]] = defaultdict(dict)


def borrow(threads: int | None, reach: Reach) -> Instance:
    try:
        instance = _IDLE[os.getpid()][reach].pop()
    except LookupError:
        spill = str(Path(gettempdir(), f"evostore-{uuid4().hex}"))
        instance = duckdb.connect(config={**CONFIG, "temp_directory": spill})
    instance.execute(f"SET threads = {int(threads)}" if threads else "RESET threads")
    return instance


def hand_back(instance: Instance, reach: Reach) -> None:
    """Lets go of its file. With no file and no thread, an idle instance is safe to fork."""
    with suppress(duckdb.Error):  # as when the sandbox has locked its settings
        instance.execute(
            "SET threads = 1; DETACH DATABASE IF EXISTS store; DETACH DATABASE IF EXISTS source"
        )
        idle = _IDLE[os.getpid()].get(reach, [])
        idle.append(instance)
        _IDLE[os.getpid()] = {reach: idle}
        return
    instance.close()
