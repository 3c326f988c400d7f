"""Diagnoses premature convergence: a collapsed population in a run that has stopped progressing.

A collapse alone is no symptom on real genomes, where a healthy search shrinks its population as
it approaches the optimum. Every threshold is a ratio, so no scale of genes or fitness is assumed.
"""

from collections.abc import Iterator

import polars as pl

from evostore.analysis.why import words
from evostore.analysis.why.spread import MEASURES, Spread
from evostore.analysis.why.words import Row

COLLAPSED = 0.05  # of the first population's diversity
MIN_DURATION = 0.2  # of the run's evaluations, for a stall or a plateau
PLATEAU_HEIGHT = 0.01  # of the final distance from the goal
ROUNDING = 1e-12  # of the initial distance from the goal


class Convergence:
    """The goal is the run's target or known optimum. Without one, progress is relative to 0."""

    def __init__(self, run: Row, improvements: pl.DataFrame, spread: Spread) -> None:
        self._run, self._spread = run, spread
        self._goal = run["optimum"] if run["target"] is None else run["target"]
        self._improvements = improvements.filter(pl.col("fitness").is_finite())

    def is_solved(self, stall: Row) -> bool:
        """Whether the run had nothing left to find when `stall` began."""
        hit_at = self._run["hit_at"]
        if hit_at is not None and hit_at < stall["first_evaluation"]:
            return True
        # A fitness of 0 is as likely the worst as the best of a discrete or maximised problem.
        if self._goal is None and (self._run["maximize"] or stall["measure"] != "rms_distance"):
            return False
        return self._is_at_goal(stall["fitness"])

    def diagnose_run(self, longest_stall: Row) -> Iterator[str]:
        if longest_stall["measure"] and not longest_stall["window"]:
            if longest_stall["measure"] == "rms_distance":
                yield from self._diagnose_plateau()
            else:
                yield from self._diagnose_stall(longest_stall)

    def _diagnose_stall(self, stall: Row) -> Iterator[str]:
        if self.is_solved(stall) or stall["evaluations"] < MIN_DURATION * self._run["evaluations"]:
            return
        if collapse := self._describe_collapse(stall["measure"], stall["first_generation"]):
            yield f"The population had converged before its longest stall: {collapse}."

    def _diagnose_plateau(self) -> Iterator[str]:
        """On real genomes, negligible improvements go on long after the search is stuck."""
        run, values = self._run, self._improvements["fitness"]
        if run["hit_at"] is not None or values.is_empty() or self._is_at_goal(best := values[-1]):
            return
        height = PLATEAU_HEIGHT * abs(best - (self._goal or 0))
        start = self._improvements.filter((values - best).abs() <= height).row(0, named=True)
        if run["evaluations"] - start["evaluation"] < MIN_DURATION * run["evaluations"]:
            return
        # A restart may have spread the population again since the last improvement.
        generations = run["generations"], self._improvements["generation"][-1]
        collapses = (self._describe_collapse("rms_distance", last) for last in generations)
        if not (collapse := next(filter(None, collapses), None)):
            return
        facts = (
            f"{collapse}, and after evaluation {start['evaluation']:,} the best fitness improved "
            f"by only {words.value(abs(best - start['fitness']), 3)}, to {words.fitness(best)}."
        )
        if self._goal is None:
            yield (
                f"The population converged: {facts} The run has no target and no known optimum, "
                "so the log cannot tell whether that is the global optimum."
            )
        else:
            name = "optimum" if run["target"] is None else "target"
            goal = f"the {name} of {words.fitness(self._goal)}"
            yield f"The population converged prematurely, short of {goal}: {facts}"

    def _is_at_goal(self, fitness: float) -> bool:
        goal, values = self._goal or 0, self._improvements["fitness"]
        return len(values) > 0 and bool(abs(fitness - goal) <= ROUNDING * abs(values[0] - goal))

    def _describe_collapse(self, measure: str, last: int) -> str | None:
        """Say when the diversity collapsed, if it is collapsed in generation `last`."""
        initial = self._spread.measure_population(0, measure)

        def is_collapsed(value: float | None) -> bool:
            return value is not None and value <= COLLAPSED * (initial or -1)

        if not is_collapsed(self._spread.measure_population(last, measure)):
            return None
        # Doubling, so that a long run takes only a few replays.
        for generation in *(2**i for i in range((last - 1).bit_length())), last:
            if is_collapsed(value := self._spread.measure_population(generation, measure)):
                break
        return (
            f"its diversity ({MEASURES[measure]}) fell from {words.value(initial, 3)} at the "
            f"start to {words.value(value, 3)} by generation {generation:,}"
        )
