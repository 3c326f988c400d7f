"""Fills a store from others."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from evostore.api.runs import Runs
from evostore.api.store.base import StoreBase
from evostore.errors import QueryError

if TYPE_CHECKING:
    from evostore.store.merging import Sources


class WithMerging(StoreBase):
    def merge(self, *stores: "str | PathLike[str] | Sources", where: str | None = None) -> Runs:
        """Copies the runs of other stores that meet an SQL condition, and returns them.

        It adds only what is missing, and leaves the other stores as they are.
        """
        from evostore.store.merging import Sources, merge

        if len(stores) == 1 and isinstance(stores[0], Sources):
            return Runs(self._database, *merge(self._database, stores[0]))
        paths = [Path(store) for store in stores if isinstance(store, str | PathLike)]
        if not stores or len(paths) < len(stores):
            raise QueryError('Give the path of each store, as in merge("a.duckdb", "b.duckdb").')
        return self.merge(Sources(paths, where))
