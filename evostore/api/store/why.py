"""Asks the log why a run went as it did."""

from numbers import Integral
from typing import TYPE_CHECKING

from evostore.api.store.base import RunName, StoreBase
from evostore.errors import QueryError
from evostore.store.objectives import require_one

if TYPE_CHECKING:
    from evostore.analysis.why.spans import Explanation

STALLS, MOST_STALLS = 3, 100
POPULATIONS = "SELECT count(DISTINCT _population(code)) FROM _all_steps"


class WithWhy(StoreBase):
    def why(
        self,
        run: RunName,
        other: RunName | None = None,
        *,
        generation: int | None = None,
        population: int = 0,
        stalls: int = STALLS,
        objective: int | None = None,
    ) -> "Explanation":
        """Explains a run's decisions and stalls, or one generation, or where two runs part."""
        from evostore.analysis.why.generation import one_generation
        from evostore.analysis.why.spans import prepare
        from evostore.analysis.why.whole import whole
        from evostore.replay.moments import check_moment

        numbers = {"generation": generation or 0, "population": population, "stalls": stalls}
        for name, number in numbers.items():
            if not isinstance(number, Integral):
                raise QueryError(f"{name} must be a whole number, not {number!r}.")
        if not 0 <= stalls <= MOST_STALLS:
            raise QueryError(f"stalls must be from 0 to {MOST_STALLS}, not {stalls}.")
        if other is not None:
            if (generation, population, objective) != (None, 0, None):
                raise QueryError(
                    "Two runs are compared whole. For a generation, a population or an objective, "
                    "name one run."
                )
            return self._parting(run, other)
        with self._read(run, objective) as session:
            require_one(session, "objective=1")
            [row] = session.frame("FROM runs").to_dicts()
            if generation is not None and row["generations"] is None:
                raise QueryError(f"Run {run} was imported from a log without generations.")
            check_moment(session, generation, population)
            prepare(session, row, population)
            if generation is None:
                found = whole(session, row, population, stalls)
            else:
                found = one_generation(session, row, population, generation)
            if (count := session.rows(POPULATIONS)[0][0]) > 1:
                found.paragraphs[0] += (
                    f" The parameters and genomes below are those of population {population}, "
                    f"one of {count:,}."
                )
            if row["resolution"] not in ("full", "improvements"):
                found.paragraphs[0] += (
                    " Its log holds only some evaluations, so things may have happened earlier "
                    "than it shows."
                )
            return found

    def _parting(self, *names: RunName) -> "Explanation":
        from evostore.analysis.why.parting import parting

        runs = []
        for name in names:
            with self._read(name) as session:
                runs += session.frame("FROM runs").to_dicts()
        if len(ids := sorted({run["run_id"] for run in runs})) < 2:
            raise QueryError(f"Both names mean run {ids[0]}. Name two runs, or one alone.")
        with self._database.read(ids) as session:
            return parting(session, runs)
