"""Ranks across problems, as Demšar advises: Friedman's test, then Nemenyi's critical difference."""

import math
import warnings
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from evostore.analysis.statistics.contests import Contest
from evostore.errors import EvostoreWarning
from evostore.jit import Array

COLUMNS: dict[str, Any] = {
    "name": pl.String,
    "mean_rank": pl.Float64,
    "problems": pl.Int64,
    "critical_difference": pl.Float64,
    "p": pl.Float64,
    "beats": pl.List(pl.String),
}


def ranks(contests: list[Contest], level: float) -> pl.DataFrame:
    """On each problem the sides rank by the mean rank of their runs. 1 is best."""
    names = list(dict.fromkeys(name for contest in contests for name in contest.sides))
    complete = [c.match_instances() for c in contests if len(c.sides) == len(names)]
    table = np.array([_rank_sides(c, names) for c in complete if all(c.sides.values())])
    if lacking := len(contests) - len(table):
        message = f"The ranks leave out {lacking} problems on which not all {len(names)} ran."
        warnings.warn(message, EvostoreWarning, stacklevel=3)
    if len(table) == 0:
        return pl.DataFrame(schema=COLUMNS)
    (count, k), means, p = table.shape, table.mean(axis=0), _friedman(table)
    gap = stats.studentized_range.isf(level, k, np.inf) * math.sqrt(k * (k + 1) / (12 * count))
    order = np.argsort(means, kind="stable")
    rows = [
        (
            names[i],
            means[i],
            count,
            gap,
            p,
            [names[j] for j in order if p <= level and means[j] - means[i] > gap],
        )
        for i in order
    ]
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")


def _rank_sides(contest: Contest, names: list[str]) -> Array:
    """The mean rank of a side's runs grows with the number of runs that each of them beats."""
    effects = np.full((len(names), len(names)), 0.5)
    for i, j in combinations(range(len(names)), 2):
        effects[i, j] = contest.standing((names[i], names[j])).effect
        effects[j, i] = 1 - effects[i, j]
    beaten = effects @ [len(contest.sides[name]) for name in names]
    return np.asarray(stats.rankdata(-beaten.round(9)))


def _friedman(table: Array) -> float:
    """For two sides it is the sign test."""
    decided = table[table.std(axis=1) > 0]
    if len(decided) == 0:
        return 1.0
    if table.shape[1] == 2:
        return float(stats.binomtest(int((decided[:, 0] == 1).sum()), len(decided)).pvalue)
    return float(stats.friedmanchisquare(*table.T).pvalue)
