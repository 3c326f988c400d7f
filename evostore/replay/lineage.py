"""Who descends from whom. Each function reads one run."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from evostore.errors import EvostoreWarning, QueryError
from evostore.jit import Array
from evostore.replay import moments
from evostore.replay.ancestry import UNRELATED, Ancestry
from evostore.store.objectives import require_one
from evostore.store.session import Session
from evostore.texts import counted

DETAILS = f"""
    WITH scores AS (
        SELECT individual, arg_max(fitness, seq) AS fitness
        FROM _scores SEMI JOIN relatives USING (individual) GROUP BY individual
    )
    SELECT individual, generation, population, depth, parents, birth, operator, fitness
    FROM {moments.BIRTHS} JOIN relatives USING (individual) LEFT JOIN scores USING (individual)"""


@dataclass(frozen=True, eq=False)
class Kin:
    """The answer to a question of descent, and what a picture of it shows."""

    run: str
    maximize: bool | None
    title: str
    noun: str  # what those of `graph` are
    table: pl.DataFrame
    graph: pl.DataFrame  # has the same columns, and holds `table` and those asked about
    marked: dict[str, Sequence[int]]  # those of `graph` who stand out, by what they are
    line: Sequence[int] | Array = ()
    is_line: bool = False  # whether the line is the answer, and the rest of `graph` its backdrop


class Lineages:
    def __init__(self, session: Session) -> None:
        self._session = session
        [(run_id, algorithm, problem, parentage, self._maximize)] = session.rows(
            "SELECT run_id, algorithm, problem, parentage, maximize FROM runs"
        )
        self._kin = partial(Kin, f"Run {run_id}: {algorithm} on {problem}", self._maximize)
        [(self._born, bred)] = session.rows(
            f"SELECT count(*), count(*) FILTER (birth != 'creation') FROM {moments.BIRTHS}"
        )
        if parentage == "unknown" or not bred:
            raise QueryError(f"Run {run_id} has no lineage: its log names nobody's parents.")
        if parentage != "exact":
            warnings.warn(f"The parents in run {run_id} are {parentage}.", EvostoreWarning, 2)

    def ancestors(self, individual: int | None) -> Kin:
        last, name = self._subject(individual)
        graph, line = self._above(last)
        title = f"{counted(len(graph) - 1, 'ancestor')} of {name}"
        return self._kin(title, "ancestors", graph.head(-1), graph, _mark(last), line)

    def line(self, individual: int | None) -> Kin:
        require_one(self._session, "objective=1")  # to tell the fitter parent
        last, name = self._subject(individual)
        graph, line = self._above(last)
        rows = graph[np.searchsorted(graph["individual"], line)]
        rows = rows.with_columns(depth=pl.int_range(len(line), dtype=pl.Int32).reverse())
        title = f"The line of {counted(len(line) - 1, 'birth')} that led to {name}"
        return self._kin(title, "ancestors", rows, graph, _mark(last), line, is_line=True)

    def descendants(self, individual: int | None) -> Kin:
        first, name = self._subject(individual)
        graph = self._rows(Ancestry(self._session, self._born).below(np.array([first])))
        title = f"{counted(len(graph) - 1, 'descendant')} of {name}"
        return self._kin(title, "descendants", graph.slice(1), graph, _mark(first))

    def common(self, individuals: Sequence[int] | None, generation: int | None, which: int) -> Kin:
        if individuals is None:
            generation, members = moments.members(self._session, generation, which)
            ids = members["individual"].to_numpy()
            name = f"the population of generation {generation}"
        else:
            ids = np.unique([self._subject(i)[0] for i in individuals])
            name = f"individuals {', '.join(map(str, ids))}"
            name = name if 1 < len(ids) <= 5 else counted(len(ids), "individual")
        if not len(ids):
            raise QueryError(f"A common ancestor needs descendants, and {name} means nobody.")
        ancestry = Ancestry(self._session, int(ids[-1]) + 1)
        found, depths = ancestry.common(ids), ancestry.above(ids)
        marked: dict[str, Sequence[int]] = {name: ids.tolist()}
        if found is None:
            graph = self._rows(depths)
            title = f"No common ancestor of {name}: no one founder led to them all"
            return self._kin(title, "ancestors", graph.clear(), graph, marked)
        depths[ancestry.below(np.array([found])) == UNRELATED] = UNRELATED
        graph = self._rows(depths)
        title = f"Individual {found} is the most recent common ancestor of {name}"
        return self._kin(title, "ancestors", graph.head(1), graph, marked | _mark(found))

    def _subject(self, individual: int | None) -> tuple[int, str]:
        if individual is None:
            require_one(self._session, "objective=1")
            last = "SELECT arg_max(individual, evaluation) FROM improvements"
            if (best := self._session.rows(last)[0][0]) is None:
                raise QueryError("The run has no best: no fitness is a number. Name an individual.")
            return best, f"the best, individual {best}"
        if not 0 <= individual < self._born:
            raise moments.no_individual(individual, self._born)
        return individual, f"individual {individual}"

    def _above(self, last: int) -> tuple[pl.DataFrame, Array]:
        ancestry = Ancestry(self._session, self._born)  # DE is recognised from the whole run.
        graph = self._rows(ancestry.above(np.array([last])))
        ids = graph["individual"].to_numpy()
        if self._maximize is None:
            return graph, ids[:0]
        gain = (graph["fitness"] * (1 if self._maximize else -1)).fill_nan(-np.inf)
        invalid = self._session.frame("SELECT individual FROM evaluations WHERE fitness IS NULL")
        is_invalid = np.isin(ids, invalid["individual"].to_numpy()) & gain.is_null().to_numpy()
        scores = np.where(is_invalid, -np.inf, gain.to_numpy())
        evaluated = self._session.frame("SELECT individual FROM _scores WHERE individual >= 0")
        return graph, ancestry.line(last, ids, scores, evaluated["individual"].to_numpy())

    def _rows(self, depths: Array) -> pl.DataFrame:
        ids = np.flatnonzero(depths != UNRELATED).astype(np.int32)
        relatives = pl.DataFrame({"individual": ids, "depth": depths[ids]})
        self._session.db.register("relatives", relatives.to_arrow())
        return self._session.frame(DETAILS).sort("individual")


def _mark(individual: int) -> dict[str, Sequence[int]]:
    return {f"individual {individual}": [individual]}
