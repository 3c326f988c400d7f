"""Checks `whatif`: python tests/benchmarks/whatif_validation.py accuracy|development|held-out

Each takes some minutes. It exits with 1 if a target is missed.
"""

import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from whatif_settings import DEVELOPMENT, HELD_OUT, real_runs, settings

import evostore
from evostore.theory.exact import leadingones_time, onemax_time

SETS, RUNS, N, RATES = 20, 200, 100, [0.5, 1.59, 2, 3]
REAL_PER_LOGGED = 20


@cache
def empty_store():
    with tempfile.TemporaryDirectory() as folder:
        return evostore.open(Path(folder, "empty.duckdb")).path.read_bytes()


@contextmanager
def logged(spec):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "log.duckdb")).write_bytes(empty_store())
        yield evostore.open(path).run(spec, jobs=1)


def steps(best):
    return dict(best["fitness", "rate"].iter_rows())


def leadingones_schedule_time(rates):
    """Each level is visited with chance 1/2, and left by one flip with none before it."""
    return 1 + sum(0.5 / (p * (1 - p) ** f) for f, p in enumerate(rates))


def accuracy():
    rows, excess = [], []
    least = leadingones_schedule_time(1 / np.arange(1, N + 1))
    for first in range(0, SETS * RUNS, RUNS):
        for name, exact in {"onemax": onemax_time, "leadingones": leadingones_time}.items():
            spec = {"engine": "one-plus-one", "problem": {"name": name, "n": N}, "budget": 10**6}
            with logged(spec | {"seeds": list(range(first, first + RUNS))}) as runs:
                truth = pl.Series([1 + exact(N, c / N) for c in RATES])
                rows.append(runs.whatif(RATES).with_columns(truth=truth))
                if name == "leadingones":
                    best = runs.best_rates()
                    rates = np.interp(range(N), best["fitness"], best["rate"])
                    excess.append(leadingones_schedule_time(rates) / least - 1)
    table = summary(judged(pl.concat(rows)), "problem", "c")
    worst = table["median_error"].max()
    complete = table["answered"].min() == SETS
    return {
        f"median error: {worst:.1%} at most (target: under 4%)": worst < 0.04 and complete,
        f"found schedule over the optimum: median {np.median(excess):.1%}, "
        f"{max(excess):.1%} at most (target: 5%)": max(excess) <= 0.05,
    }


def truth(setting, runs):
    """The mean of real runs, which share no code with evostore."""
    n, [(kind, given)] = setting.n, setting.question.items()
    if kind in ("schedule", "best"):
        schedule = steps(runs.best_rates()) if kind == "best" else given
        starts, rates, weights = list(schedule), [[p] for p in schedule.values()], [1]
    else:
        mix = given if kind == "mix" else {given: 1}
        mix = {c: c**-given for c in range(1, n // 2 + 1)} if kind == "beta" else mix
        starts, rates, weights = [0], [[c / n for c in mix]], list(mix.values())
    odds, rng = np.cumsum(weights, dtype=float), np.random.default_rng([1, setting.seeds[0]])
    plan = np.array(starts, float), np.array(rates), odds / odds[-1]
    count = REAL_PER_LOGGED * len(setting.seeds)
    return real_runs(setting.fitness, n, setting.optimum, *plan, count, rng).mean()


def validation(plan):
    rows = []
    for setting in settings(plan):
        with logged(setting.spec) as runs:
            [row] = runs.whatif(**setting.question).to_dicts()
            row["truth"] = truth(setting, runs) if row["estimate"] else None
        rows.append(row | {"problem": setting.fitness.__name__})
        shown = "problem", "n", "runs", "rates", "estimate", "low", "high", "truth", "reason"
        print(*(rows[-1][key] for key in shown), setting.controllers, sep="\t", file=sys.stderr)
    table = judged(pl.DataFrame(rows, infer_schema_length=None))
    summary(table, "problem")
    plain = table.filter(
        pl.col("problem").is_in(["onemax", "leadingones"]), pl.col("c").is_between(0.5, 3)
    )
    answers, answered = table["estimate"].count(), plain["estimate"].count()
    covered, worst = table["covered"].sum(), table["error"].max()
    print(f"{len(table) - answers} of {len(table)} refused")
    print(f"median error of the answers: {table['error'].median():.1%}")
    return {
        f"covered: {covered} of {answers} (target: 90%)": covered >= 0.9 * answers,
        f"largest error: {worst:.1%} (target: 25%)": worst <= 0.25,
        f"OneMax and LeadingOnes, c from 0.5 to 3: {answered} of {len(plain)} answered "
        "(target: 90%)": answered >= 0.9 * len(plain),
    }


def judged(table):
    error = (pl.col("estimate") / pl.col("truth") - 1).abs()
    return table.with_columns(error=error, covered=pl.col("truth").is_between("low", "high"))


def summary(table, *by):
    table = table.group_by(by, maintain_order=True).agg(
        asked=pl.len(),
        answered=pl.count("estimate"),
        covered=pl.sum("covered"),
        median_error=pl.median("error"),
        largest_error=pl.max("error"),
    )
    print(table.write_csv(separator="\t", float_precision=3))
    return table


if __name__ == "__main__":
    plans = {"development": DEVELOPMENT, "held-out": HELD_OUT}
    targets = accuracy() if sys.argv[1] == "accuracy" else validation(plans[sys.argv[1]])
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'} {target}")
    sys.exit(0 if all(targets.values()) else 1)
