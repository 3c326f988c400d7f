"""Sets the sides of a comparison against each other, under each reading that their logs allow."""

import math
import operator
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from statistics import median_high

import numpy as np

from evostore.analysis.statistics.duels import Course, find_duel_horizons, judge_pairs
from evostore.analysis.statistics.facets import Cell, Run, arrange
from evostore.analysis.statistics.rank_sum import Duels
from evostore.errors import EvostoreWarning, QueryError
from evostore.jit import Array
from evostore.store.session import Session
from evostore.texts import counted

# A final value says nothing of a smaller budget.
SAMPLES = """
    SELECT s.* EXCLUDE (provenance), censoring, engine = 'imported' AS is_imported
    FROM samples s JOIN _counted USING (run_id)
    WHERE s.resolution != 'final' OR s.evaluations <= coalesce(?::BIGINT, s.evaluations)
    ORDER BY run_id"""
STEPS = """
    SELECT run_id, evaluation, _score(fitness, maximize) AS score, {delay} AS delay
    FROM _improvements JOIN _runs USING (run_id) {join} ORDER BY run_id, evaluation"""
DELAYS = """
    LEFT JOIN (
        SELECT run_id, evaluation, evaluation - 1
            - lag(evaluation, 1, 0) OVER (PARTITION BY run_id ORDER BY evaluation) AS gap
        FROM evaluations SEMI JOIN (FROM _runs WHERE resolution = 'sampled') USING (run_id)
    ) USING (run_id, evaluation)"""
CUT_OFF = "budget", "target"
MIN_BUDGET_RATIO = 0.1
# Values with fewer decimals are taken as exact. Larger ones have no 12 decimals in a double.
MIN_DECIMALS, MAX_ROUNDED = 3, 1000
MIN_LENGTH_RATIO = 0.9  # of final values that count as taken at one budget
# The conditions of the readings other than the log as it stands.
IF_CUT_OFF = "the runs that do not say why they ended were cut off"
IF_EARLY = "each improvement came just after the row that was logged before it"
IF_LATE = "the longer runs found their final values only at their end"


@dataclass(frozen=True)
class Standing:
    """Two sides against each other."""

    # By condition. The first is the log as it stands. Empty if the sides share no instance.
    readings: dict[str, Duels]
    target: float | None  # if it is the same for all
    budget: int | None  # the last horizon at which runs were judged, if any run was cut off
    hits: int
    by_fitness: bool  # or else all misses are equal
    remarks: list[str]

    @property
    def effect(self) -> float:
        """The one nearest to 0.5 that lies between those of the readings."""
        effects = [duels.effect for duels in self.readings.values()]
        return min(max(0.5, min(effects)), max(effects))


@dataclass(frozen=True)
class Contest:
    cell: Cell
    sides: dict[str, list[Course]]
    target: float | None
    budget: int | None
    across_instances: bool

    def standing(self, names: Sequence[str]) -> Standing:
        given = [self.sides[name] for name in names]
        comparable = _drop_trial_runs(given, self.budget)
        sides, remarks = self._on_shared_instances(_round_alike(comparable))
        if dropped := sum(map(len, given)) - sum(map(len, comparable)):
            remarks.append(f"without {counted(dropped, 'run')} with under a tenth of the budget")
        if not (courses := [course for side in sides for course in side]):
            return Standing({}, None, None, 0, True, remarks)
        targets = self._targets(sides)
        alike = _same_scale([course.run for course in courses])
        if not alike and None in targets:
            raise QueryError("Unlike problems can only be compared by the time to a target.")

        hits, split = _find_hits(courses, targets), len(sides[0])
        missed = [c.run for c, hit in zip(courses, hits, strict=True) if hit == math.inf]
        horizons = find_duel_horizons(courses, hits, split, CUT_OFF, self.budget)
        alternatives = {}
        if any(c.run["resolution"] == "final" for c in courses):  # It is known only at its end.
            last = self.budget or max(c.run["evaluations"] for c in courses)
            if horizons.max() < MIN_LENGTH_RATIO * last and self.budget is None:
                alternatives[IF_LATE] = courses, hits, horizons
            horizons = np.full(len(courses), float(last))
        elif self.budget is None and any(run["censoring"] == "unknown" for run in missed):
            censored = find_duel_horizons(courses, hits, split, (*CUT_OFF, "unknown"), None)
            alternatives[IF_CUT_OFF] = courses, hits, censored
        if _find_log_spacing(sides[0]) != _find_log_spacing(sides[1]):
            early = [course.remove_delays() for course in courses]
            alternatives[IF_EARLY] = early, _find_hits(early, targets), horizons
        readings = {"": judge_pairs(courses, hits, horizons, split, alike)}
        for condition, arguments in alternatives.items():
            if (duels := judge_pairs(*arguments, split, alike)).effect != readings[""].effect:
                readings[condition] = duels

        start, end = horizons.min(), horizons.max()
        if len({c.run["budget"] for c in courses} - {None}) > 1 and end < math.inf:
            remarks.append("their budgets differ")
        if start < end:
            remarks.append(f"duels with a shorter run end sooner, at {start:,.0f} at the earliest")
        if alike and any(np.isposinf(c.scores[-1:]).any() for c in courses):
            remarks.append("an infinite fitness tells no runs apart")
        ended = [run["evaluations"] for run in missed if run["censoring"] not in CUT_OFF]
        longest = min(end, max(c.run["evaluations"] for c in courses))
        if sooner := sum(length < longest for length in ended):
            remarks.append(f"{sooner} runs had ended sooner and keep their last best")
        return Standing(
            readings,
            targets[0] if len(set(targets)) == 1 else None,
            int(end) if end < math.inf else None,
            int(((hits <= horizons) & (hits < math.inf)).sum()),
            alike,
            remarks,
        )

    def match_instances(self) -> "Contest":
        """This contest with the runs that every side can match, instance by instance."""
        matched, _ = self._on_shared_instances(list(self.sides.values()))
        return replace(self, sides=dict(zip(self.sides, matched, strict=True)))

    def _on_shared_instances(
        self, sides: list[list[Course]]
    ) -> tuple[list[list[Course]], list[str]]:
        """With as many runs of each on every side, or an easy instance could decide the contest."""
        counts = [Counter(course.run["instance"] for course in side) for side in sides]
        if self.across_instances or len(every := set().union(*counts)) == 1:
            return sides, []
        if any(own.keys() == {None} for own in counts):  # as a built-in problem beside ioh's
            return sides, ["one side names no instance"]
        shared = reduce(operator.and_, counts)
        kept: list[list[Course]] = [[] for _ in sides]
        for side, own in zip(sides, kept, strict=True):
            room = shared.copy()
            for course in side:
                room[course.run["instance"]] -= 1
                own += [course] * (room[course.run["instance"]] >= 0)
        remark = f"on {len(shared)} of {len(every)} instances"
        if spare := sum(map(len, sides)) - sum(map(len, kept)):
            remark += f", without {spare} runs that the other side does not match"
        return kept, [remark]

    def _targets(self, sides: list[list[Course]]) -> list[float | None]:
        """The one asked for, else the easiest of the sides' median targets on the same instance."""
        courses = [course for side in sides for course in side]
        if any(course.run["resolution"] == "final" for course in courses):
            return [None] * len(courses)
        if self.target is not None:
            return [self.target] * len(courses)
        # A run that names no instance, as on a built-in problem, meets those of every instance.
        is_named = all(course.run["instance"] is not None for course in courses)
        keys = [(c.run["problem"], c.run["n"], is_named and c.run["instance"]) for c in courses]
        groups: dict[tuple[bool, object], list[float]] = defaultdict(list)
        for i, (key, course) in enumerate(zip(keys, courses, strict=True)):
            if course.run["target"] is not None:
                groups[i < len(sides[0]), key].append(course.compute_score(course.run["target"]))
        easiest: dict[object, float] = {}
        for (_, group_key), scores in groups.items():
            easiest[group_key] = min(easiest.get(group_key, math.inf), median_high(scores))
        pairs = zip(keys, courses, strict=True)
        return [
            course.compute_score(easiest[key]) if key in easiest else None for key, course in pairs
        ]


def _drop_trial_runs(sides: list[list[Course]], budget: int | None) -> list[list[Course]]:
    """Without runs whose budget is so small that their duels would only dilute the others."""
    budgets = [[course.run["budget"] or math.inf for course in side] for side in sides]
    usual = min(budget or math.inf, *map(median_high, budgets))
    limit = MIN_BUDGET_RATIO * usual if usual < math.inf else 0
    short = [c for side in sides for c in side if (c.run["budget"] or math.inf) < limit]
    if not any(course.run["censoring"] == "budget" for course in short):
        return sides
    return [[c for c in side if (c.run["budget"] or math.inf) >= limit] for side in sides]


def _round_alike(sides: list[list[Course]]) -> list[list[Course]]:
    """To the decimals of an imported log, or rounding would decide between equal values."""
    for side in sides:
        if imported := [c.scores for c in side if c.run["is_imported"]]:
            scores = np.concatenate(imported)
            scores = scores[abs(scores) < MAX_ROUNDED]
            decimals = next((d for d in range(13) if (scores.round(d) == scores).all()), 0)
            if decimals >= MIN_DECIMALS:
                sides = [[course.round_scores(decimals) for course in own] for own in sides]
    return sides


def _find_hits(courses: list[Course], targets: list[float | None]) -> Array:
    return np.array(
        [course.find_hitting_time(target) for course, target in zip(courses, targets, strict=True)]
    )


def _find_log_spacing(side: list[Course]) -> int | None:
    """The evaluations that a side's logs skip between two rows, or None if that varies."""
    delays = np.unique(np.concatenate([course.delays[1:] for course in side]))
    return int(delays.sum()) if len(delays) < 2 else None


def _same_scale(runs: list[Run]) -> bool:
    """One problem, or variants of it that have one optimum, as under two mappings."""

    def agree(*keys: str) -> bool:
        return len({tuple(run[key] for key in keys) for run in runs}) <= 1

    one_family = len({run["problem"].partition("(")[0] for run in runs}) <= 1
    return agree("n", "maximize") and (agree("problem") or (one_family and agree("optimum")))


def contests(session: Session, by: str, target: float | None, budget: int | None) -> list[Contest]:
    """The cells in which two sides or more meet."""
    rows = session.frame(SAMPLES, [budget]).to_dicts()
    cells = arrange(rows, by)
    alone = [sides for sides in cells.values() if len(sides) == 1]
    if 0 < len(alone) < len(cells):
        count = sum(len(runs) for sides in alone for runs in sides.values())
        message = f"Left out {count} runs that have no rival on their problem, size and context."
        warnings.warn(message, EvostoreWarning, stacklevel=4)
    is_sampled = any(row["resolution"] == "sampled" for row in rows)
    parts = (
        {"delay": "coalesce(gap, 0)", "join": DELAYS} if is_sampled else {"delay": 0, "join": ""}
    )
    ids, *columns = (column.to_numpy() for column in session.frame(STEPS.format_map(parts)))

    def course(run: Run) -> Course:
        start, end = np.searchsorted(ids, np.array([run["run_id"], run["run_id"] + 1], ids.dtype))
        return Course(run, *(column[start:end] for column in columns))

    return [
        Contest(
            cell,
            {k: [*map(course, own)] for k, own in sides.items()},
            target,
            budget,
            by == "instance",
        )
        for cell, sides in cells.items()
        if len(sides) > 1
    ]
