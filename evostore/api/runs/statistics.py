"""Runtime statistics and comparisons. The numbers come from SQL, their intervals from Python."""

import warnings
from collections.abc import Container, Iterable
from numbers import Real
from typing import Any, Literal

import polars as pl

from evostore.api.runs.lacking import warn_of_times
from evostore.api.runs.selection import Selection
from evostore.errors import EvostoreWarning, QueryError
from evostore.store.session import Session

Numbers = float | Iterable[float]
Targets = Numbers | Literal["auto"] | None  # None: each run's own
# In what it matters if the runs of one row differ.
UNLIKE = {
    "budget": "budget",
    "optimum": "optimum",
    "target": "CASE WHEN target = optimum THEN 'optimum' ELSE target::VARCHAR END",
}
MIXED = """
    SELECT algorithm || ' on ' || problem, [{tests}] AS differs FROM _samples
    GROUP BY algorithm, problem, n, maximize HAVING list_bool_or(differs) ORDER BY 1"""


class WithStatistics(Selection):
    def hitting_times(self, targets: Targets = None) -> pl.DataFrame:
        """When each run first reached each target, by default its own. NULL if it never did."""
        return self._statistic("FROM _hitting_times(?)", _targets(targets), pools=())

    def ert(self, targets: Targets = None, intervals: bool = True) -> pl.DataFrame:
        """The expected running time to each target: all evaluations spent, per success."""
        pools = ["budget"] if targets is None else [*UNLIKE]
        if not intervals:
            return self._statistic("FROM _ert(?)", _targets(targets), pools=pools)
        from evostore.analysis.statistics import runtime

        return runtime.ert(self._statistic("FROM _attempts(?)", _targets(targets), pools=pools))

    def fixed_target(self, targets: Targets = "auto") -> pl.DataFrame:
        """`ert` as a curve, over targets that are chosen from the data."""
        return self.ert(targets)

    def fixed_budget(self, budgets: Numbers | None = None, intervals: bool = True) -> pl.DataFrame:
        """The best fitness found within each budget of evaluations, by default a grid of them."""
        bests = self._statistic("FROM _fixed_budget(?)", _budgets(budgets))
        if not intervals:
            return bests
        from evostore.analysis.statistics import runtime

        return runtime.fixed_budget(bests)

    def kaplan_meier(self, targets: Targets = None) -> pl.DataFrame:
        """The chance of a hit by each time, where a run that missed counts until it ended."""
        from evostore.analysis.statistics import runtime

        pools = [] if targets is None else ["optimum"]  # It is made for runs that end unevenly.
        attempts = self._statistic("FROM _attempts(?)", _targets(targets), pools=pools)
        return runtime.kaplan_meier(attempts)

    def attainment(self, targets: Targets = "auto", budgets: Numbers | None = None) -> pl.DataFrame:
        """The share of runs that reached each target within each budget."""
        query = "FROM attainment(targets := ?, budgets := ?)"
        return self._statistic(query, _targets(targets), _budgets(budgets))

    def ecdf(self, targets: Targets = "auto", budgets: Numbers | None = None) -> pl.DataFrame:
        """The share of all pairs of a run and a target that were reached within each budget."""
        query = "FROM ecdf(targets := ?, budgets := ?)"
        return self._statistic(query, _targets(targets), _budgets(budgets))

    def area(
        self,
        budget: int | None = None,
        bounds: tuple[float, float] | None = None,
        log: bool | None = None,
    ) -> pl.DataFrame:
        """The area under the attainment function, as a share of `bounds` times `budget`."""
        from evostore.analysis.statistics.area import area

        limits = None if bounds is None else _numbers("bound", bounds)
        with self._sampling() as session:
            _warn_of_pooling(session, ["optimum"])
            return area(session, _budget(budget), limits, log)

    def scaling(self) -> pl.DataFrame:
        """How the ERT to the runs' own targets grows with n: a power law, and the best model."""
        from evostore.analysis.statistics.scaling import scaling

        return scaling(self._statistic("FROM _attempts(?)", _targets(None), pools=("budget",)))

    def compare(
        self,
        by: str = "algorithm",
        target: float | None = None,
        budget: int | None = None,
        level: float = 0.05,
    ) -> pl.DataFrame:
        """Tests each pair of values of a column or setting, on each problem, and gives verdicts."""
        from evostore.analysis.statistics.comparison import compare

        return compare(self._contests(by, target, budget), _level(level))

    def ranks(
        self,
        by: str = "algorithm",
        target: float | None = None,
        budget: int | None = None,
        level: float = 0.05,
    ) -> pl.DataFrame:
        """Mean ranks over the problems, with Friedman's test and Nemenyi's critical difference."""
        from evostore.analysis.statistics.ranks import ranks

        return ranks(self._contests(by, target, budget), _level(level))

    def _contests(self, by: str, target: float | None, budget: int | None) -> list[Any]:
        from evostore.analysis.statistics.contests import contests

        if self._database.names and by != "algorithm":  # What is held equal is read from labels.
            raise QueryError(f"A comparison by {by} needs the runs' own labels. Give no names.")
        [goal] = [None] if target is None else _numbers("target", [target])
        with self._sampling() as session:
            warn_of_times(session)
            return contests(session, by, goal, _budget(budget))

    def _statistic(
        self, query: str, *parameters: Any, pools: Container[str] = UNLIKE
    ) -> pl.DataFrame:
        with self._sampling() as session:
            _warn_of_pooling(session, pools)
            return session.frame(query, list(parameters))


def _warn_of_pooling(session: Session, pools: Container[str]) -> None:
    warn_of_times(session)
    tests = ", ".join(f"min({column}) < max({column})" for column in UNLIKE.values())
    mixed = session.rows(MIXED.format(tests=tests))
    for i, name in enumerate(UNLIKE):
        if name in pools and (found := [label for label, differs in mixed if differs[i]]):
            where = found[0] + (f", and {len(found) - 1} more" if len(found) > 1 else "")
            message = f"Runs that differ in {name} are pooled: {where}. Select one {name}."
            warnings.warn(message, EvostoreWarning, stacklevel=4)


def _targets(targets: Targets) -> list[float] | list[None] | None:
    if isinstance(targets, str) and targets == "auto":
        return None
    return [None] if targets is None else _numbers("target", targets)


def _budgets(budgets: Numbers | None) -> list[int | None] | None:
    return None if budgets is None else [*map(_budget, _numbers("budget", budgets))]


def _budget(budget: float | None) -> int | None:
    if budget is None:
        return None
    if not (1 <= _numbers("budget", [budget])[0] < 2**63 and budget % 1 == 0):
        raise QueryError(f"A budget is a whole number of evaluations, 1 or more, not {budget:g}.")
    return int(budget)


def _level(level: float) -> float:
    if not 0 < _numbers("level", [level])[0] <= 0.5:
        raise QueryError(f"A level is a chance of error, such as 0.05, not {level}.")
    return level


def _numbers(what: str, given: Any) -> list[float]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in listed:
        if not isinstance(item, Real) or item != item:
            raise QueryError(f"A {what} must be a number, not {item!r}.")
    return [float(item) for item in listed]
