"""The tables that the models give. Each has the keys of a case, and a `reason` for any NULL."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evostore.analysis.whatif.cases import Case, Row
from evostore.analysis.whatif.checks import omits_copies
from evostore.analysis.whatif.model import Estimate, Model
from evostore.analysis.whatif.questions import BEST, Question
from evostore.progress import progress_bar

REAL, TEXT, COUNT = pl.Float64, pl.String, pl.Int64
KEYS = {"problem": TEXT, "n": pl.Int32, "instance": COUNT, "maximize": pl.Boolean, "target": REAL}
INTERVAL = {"low": REAL, "high": REAL}
NO_BEST = "The best rates have no estimate. "
CUT_OFF = "{:,} of its runs were cut off before the target. Run them with a larger budget."
NO_COPIES = (
    "It evaluates fewer unchanged copies of the parent than standard bit mutation does at any "
    "rate, as with RLS or resampling, so the best rates of that mutation are no baseline for it."
)
FASTER = (
    "It is significantly faster than the best rates of standard bit mutation that the log can "
    "vouch for, so they are no baseline for it."
)


def estimates(cases: Sequence[Case], questions: Sequence[Question]) -> pl.DataFrame:
    def rows(case: Case) -> Iterator[Row]:
        for question in questions:
            found = _estimate(case, question)._asdict()
            yield {"rates": question.label, "c": question.c, "runs": case.runs, **found}

    return _table(cases, rows, rates=TEXT, c=REAL, runs=COUNT, estimate=REAL, **INTERVAL)


def best_rates(cases: Sequence[Case]) -> pl.DataFrame:
    def rows(case: Case) -> Iterator[Row]:
        if isinstance(model := _with_best(case), str):
            yield {"reason": model}
            return
        rates, capped, _ = model.best
        yield from _rows(
            fitness=model.fitness,
            rate=rates,
            c=rates * model.n,
            capped=capped,
            remaining=model.least_remaining[0, :-1],
        )

    return _table(cases, rows, fitness=REAL, rate=REAL, c=REAL, capped=pl.Boolean, remaining=REAL)


def regret(cases: Sequence[Case]) -> pl.DataFrame:
    def rows(model: Model, algorithm: int) -> Iterator[Row]:
        tally, found = model.tally, model.regret(algorithm)._asdict()
        own = tally.algorithm == algorithm
        mean = (tally.initial[own].sum() + tally.spent[own[tally.run]].sum()) / own.sum()
        yield {"runs": own.sum(), "evaluations": mean, "regret": found.pop("estimate"), **found}

    return _by_algorithm(cases, rows, runs=COUNT, evaluations=REAL, regret=REAL, **INTERVAL)


def regret_by_level(cases: Sequence[Case]) -> pl.DataFrame:
    def rows(model: Model, algorithm: int) -> Iterator[Row]:
        tally, own = model.tally, model.tally.algorithm == algorithm
        stays = own[tally.run]
        spent, flipped, lost = (
            tally.by_level(values * stays) / own.sum()
            for values in (tally.spent, tally.flipped, model.regret_of_stays)
        )
        visited = spent > 0
        columns = {"fitness": model.fitness, "best_c": model.best.rates * model.n}
        columns |= {"evaluations": spent, "regret": lost, "regret_so_far": lost.cumsum()}
        flips = flipped[visited] / spent[visited]
        return _rows(flips=flips, **{name: x[visited] for name, x in columns.items()})

    names = "fitness", "flips", "best_c", "evaluations", "regret", "regret_so_far"
    return _by_algorithm(cases, rows, **dict.fromkeys(names, REAL))


def _estimate(case: Case, question: Question) -> Estimate:
    if not (model := case.model):
        return Estimate(reason=case.reason)
    if question.highest_c > model.n:
        return Estimate(reason=f"The rate c/n is above 1. Keep c at most {model.n}.")
    if question.rates is None:
        return model.estimate(model.best.flips)
    shares = question.shares(model.n) if question.shares else None
    return model.estimate(model.flips(question.rates(model.fitness, model.n), shares))


def _with_best(case: Case) -> Model | str:
    if not case.model:
        return str(case.reason)
    reason = _estimate(case, BEST).reason
    return NO_BEST + reason if reason else case.model


def _by_algorithm(
    cases: Sequence[Case], of_one: Callable[[Model, int], Iterator[Row]], **columns: Any
) -> pl.DataFrame:
    def rows(case: Case) -> Iterator[Row]:
        model = _with_best(case)
        for name in case.algorithms:
            if reason := _check_baseline(case, model, name):
                yield {"algorithm": name, "reason": reason}
            elif isinstance(model, Model):
                algorithm = list(model.tally.names).index(name)
                yield from ({"algorithm": name, **row} for row in of_one(model, algorithm))

    return _table(cases, rows, algorithm=TEXT, **columns)


def _check_baseline(case: Case, best: Model | str, name: str) -> str | None:
    """Return why the algorithm `name` has no regret against the best rates, or None."""
    if not case.model:
        return case.reason
    tally = case.model.tally
    algorithm = list(tally.names).index(name)
    is_selected = tally.algorithm == algorithm
    flip_counts = np.bincount(tally.flips, tally.tried * is_selected[tally.run[tally.stay]])
    if omits_copies(flip_counts, case.model.n):
        return NO_COPIES
    if isinstance(best, str):
        return best
    if miss_count := np.count_nonzero(~tally.hit[is_selected]):
        return CUT_OFF.format(miss_count)
    high = best.regret(algorithm).high
    return FASTER if high is not None and high < 0 else None


def _rows(**columns: Any) -> Iterator[Row]:
    return pl.DataFrame(columns).iter_rows(named=True)


def _table(
    cases: Sequence[Case], rows: Callable[[Case], Iterator[Row]], **columns: Any
) -> pl.DataFrame:
    found: list[Row] = []
    with progress_bar("Estimating", len(cases)) as show:
        for done, case in enumerate(cases, 1):
            found += (case.keys | row for row in rows(case))
            show(done)
    return pl.DataFrame(found, KEYS | columns | {"reason": TEXT})
