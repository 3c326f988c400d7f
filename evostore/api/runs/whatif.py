"""Estimates of mutation rates that were never run, from logged runs of the (1+1) EA."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING

import polars as pl

from evostore.analysis.whatif import questions
from evostore.analysis.whatif.questions import Schedule, several
from evostore.api.runs.selection import Selection
from evostore.errors import QueryError

if TYPE_CHECKING:
    from evostore.analysis.whatif.cases import Case

Mix = Mapping[float, float]
USUAL_C, USUAL_BETA = (0.5, 1, 1.5, 2, 3), 1.5


class WithWhatIf(Selection):
    """These count the `samples`, and run up to `target`, by default the runs' own."""

    def whatif(
        self,
        c: float | Iterable[float] | None = None,
        *,
        beta: float | Iterable[float] | None = None,
        mix: Mix | Iterable[Mix] | None = None,
        schedule: Schedule | Iterable[Schedule] | None = None,
        best: bool = False,
        target: float | None = None,
    ) -> pl.DataFrame:
        """The expected evaluations with other mutation rates, from `low` to `high`, or a `reason`.

        `c` is the static rate c/n, and `beta` the exponent of heavy-tailed rates. `mix` maps each
        c to its weight. `schedule` gives the rate at each fitness: SQL over `f` and `n`, a
        function or a dict. `best` asks for the rates of `best_rates`. With none, it asks a few.
        """
        from evostore.analysis.whatif.answers import estimates

        if all(given is None for given in (c, beta, mix, schedule)) and not best:
            c, beta, best = USUAL_C, USUAL_BETA, True
        asked = [
            *map(questions.static, several(c)),
            *map(questions.heavy_tailed, several(beta)),
            *map(questions.mixture, several(mix)),
            *(questions.scheduled(one, self.sql) for one in several(schedule)),
            *[questions.BEST] * bool(best),
        ]
        return estimates(self._cases(target), asked)

    def best_rates(self, target: float | None = None) -> pl.DataFrame:
        """The best rate at each fitness that the log can vouch for, and the time that remains."""
        from evostore.analysis.whatif.answers import best_rates

        return best_rates(self._cases(target))

    def regret(self, by_level: bool = False, target: float | None = None) -> pl.DataFrame:
        """The evaluations that each algorithm lost in a run, against the `best_rates`."""
        from evostore.analysis.whatif.answers import regret, regret_by_level

        return (regret_by_level if by_level else regret)(self._cases(target))

    def _cases(self, target: float | None) -> list["Case"]:
        from evostore.analysis.whatif.cases import cases

        if target is not None and (not isinstance(target, Real) or target != target):
            raise QueryError(f"A target must be a number, not {target!r}.")
        with self._sampling() as session:
            samples = session.frame("SELECT * EXCLUDE (settings, provenance) FROM samples")
        return cases(self._database, samples, target)
