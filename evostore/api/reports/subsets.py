"""Picks the runs for what is too costly, or too large, to show for all. No result has a say."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import polars as pl

PROBLEM = ["problem", "n", "maximize"]


def some_problems(runs: pl.DataFrame, most: int) -> pl.DataFrame:
    """The runs on `most` problems, spread evenly over them in order of name and size."""
    problems = runs.select(PROBLEM).unique().sort(PROBLEM)
    places = np.unique(np.linspace(0, len(problems) - 1, most).round().astype(int))
    return runs.join(problems[places], on=PROBLEM, how="semi", nulls_equal=True)


def affordable(
    runs: pl.DataFrame, cost: pl.Expr, budget: float, most_problems: int
) -> pl.DataFrame:
    """As many of each algorithm's first seeds as the budget allows; if none, on fewer problems."""
    place = pl.int_range(pl.len()).over(*PROBLEM, "algorithm")
    runs = runs.sort("seed", "instance", "run_id").with_columns(place=place, cost=cost)
    for problems in range(min(most_problems, runs.n_unique(PROBLEM)), 0, -1):
        own = some_problems(runs, problems)
        spent = own.group_by("place").agg(pl.sum("cost")).sort("place")["cost"].cum_sum()
        if seeds := (spent <= budget).sum():
            return own.filter(pl.col("place") < seeds)
    return runs.clear()


def selecting(ids: Sequence[int]) -> str:
    """An SQL condition for these runs, which are in order."""
    stretches = [[x for _, x in own] for _, own in groupby(enumerate(ids), lambda p: p[1] - p[0])]
    single = ", ".join(str(own[0]) for own in stretches if len(own) == 1)
    tests = [f"run_id BETWEEN {own[0]} AND {own[-1]}" for own in stretches if len(own) > 1]
    return " OR ".join(tests + [f"run_id IN ({single})"] * bool(single))
