"""A flight recorder for evolutionary algorithms."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from evostore.errors import (
    EvostoreError,
    EvostoreWarning,
    LogError,
    QueryError,
    RecordError,
    RunError,
    SpecError,
    StoreError,
)

if TYPE_CHECKING:
    from evostore.api.store import Store
    from evostore.controllers.controller import Params, Seen, State, controller
    from evostore.report.tables import save_table

__all__ = [
    "EvostoreError",
    "EvostoreWarning",
    "LogError",
    "Params",
    "QueryError",
    "RecordError",
    "RunError",
    "Seen",
    "SpecError",
    "State",
    "StoreError",
    "controller",
    "open",
    "save_table",
]
_LATE = {  # They load numba or Polars.
    **dict.fromkeys(("Params", "Seen", "State", "controller"), "controllers.controller"),
    "save_table": "report.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'evostore' has no attribute {name!r}")
    return getattr(import_module(f"evostore.{_LATE[name]}"), name)


def open(path: str | PathLike[str] | None = None, *, create: bool = True) -> "Store":
    """Opens the store at `path`, else at $EVOSTORE, else at experiments.duckdb."""
    from evostore.api.store import Store  # late, so that `evostore --help` loads no DuckDB

    return Store(path, create)
