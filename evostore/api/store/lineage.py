"""The questions of descent that a store answers."""

import operator
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from evostore.api.store.base import RunName, StoreBase
from evostore.errors import QueryError, unknown
from evostore.report.files import check_target, replacing

if TYPE_CHECKING:
    import altair as alt

    from evostore.replay.lineage import Kin
    from evostore.replay.moments import Individual

RELATIONS = ("line", "ancestors", "descendants", "common")
DOT_SUFFIXES = (".dot", ".gv")


def check_files(plot: str | PathLike[str] | None, dot: str | PathLike[str] | None) -> None:
    if plot is not None:
        from evostore.report.drawing.charts import check_path

        check_path(Path(plot))
    if dot is not None:
        check_target(Path(dot), DOT_SUFFIXES)


class Family:
    """Some relatives in one run: a `title` that says who they are, and a `table` of them."""

    def __init__(self, kin: "Kin") -> None:
        self._kin = kin
        self.title, self.table = kin.title, kin.table

    def __repr__(self) -> str:
        return f"<{self.title}>"

    def plot(self, path: str | PathLike[str] | None = None) -> "alt.VConcatChart":
        """Draws them by generation and fitness, and saves that as .png, .svg or .pdf."""
        from evostore.report.drawing import charts
        from evostore.report.plots import lineage

        check_files(path, None)
        chart = lineage.draw(self._kin)
        if path is not None:
            charts.save(chart, Path(path))
        return chart

    def save_dot(self, path: str | PathLike[str]) -> None:
        """Writes their graph for Graphviz."""
        from evostore.report.dot import dot_lines

        check_files(None, path)
        with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(dot_lines(self._kin))


class WithLineage(StoreBase):
    """Where `individual` is left out, it is the run's best, if need be by one `objective`."""

    def ancestors(
        self, run: RunName, individual: int | None = None, *, objective: int | None = None
    ) -> pl.DataFrame:
        """Everyone from whom an individual descends, through all parents, in order of birth."""
        return self.family(run, "ancestors", individual, objective=objective).table

    def descendants(
        self, run: RunName, individual: int | None = None, *, objective: int | None = None
    ) -> pl.DataFrame:
        """Everyone who descends from an individual, rejected offspring included."""
        return self.family(run, "descendants", individual, objective=objective).table

    def lineage(
        self, run: RunName, individual: int | None = None, *, objective: int | None = None
    ) -> pl.DataFrame:
        """The line from a founder to an individual, through each fitter parent or DE target."""
        return self.family(run, "line", individual, objective=objective).table

    def common_ancestor(
        self,
        run: RunName,
        individuals: Iterable[int] | None = None,
        *,
        generation: int | None = None,
        population: int = 0,
    ) -> "Individual | None":
        """The most recent one of some individuals, or else of a generation, by default the last."""
        from evostore.replay import moments

        found = self.family(run, "common", individuals, generation, population).table["individual"]
        with self._read(run) as session:
            return moments.individual(session, found[0]) if len(found) else None

    def family(
        self,
        run: RunName,
        relation: str = "line",
        individuals: int | Iterable[int] | None = None,
        generation: int | None = None,
        population: int = 0,
        *,
        objective: int | None = None,
    ) -> Family:
        """The line, ancestors, descendants or common ancestor, ready to draw or to save as DOT."""
        from evostore.replay.lineage import Lineages

        if relation not in RELATIONS:
            raise QueryError(unknown("relation", relation, RELATIONS))
        ids = None if individuals is None else _ids(individuals)
        if (generation is not None or population) and (relation != "common" or ids is not None):
            raise QueryError(
                "A generation or a population goes only with `common`, in place of individuals."
            )
        if relation != "common" and ids is not None and len(ids) != 1:
            raise QueryError(f"`{relation}` takes one individual, not {len(ids)}.")
        with self._read(run, objective) as session:
            if relation == "common":
                return Family(Lineages(session).common(ids, generation, population))
            return Family(getattr(Lineages(session), relation)(ids[0] if ids else None))


def _ids(given: int | Iterable[int]) -> list[int]:
    try:
        return list(map(operator.index, given if isinstance(given, Iterable) else [given]))
    except TypeError:
        raise QueryError(f"An individual is named by a whole number, not {given!r}.") from None
