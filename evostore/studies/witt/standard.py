"""The (1+1) EA at the standard rate 1/n: Theorem 5, its drift, and which function is slowest."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from evostore import theory
from evostore.studies.claims import Claim, Section
from evostore.studies.estimates import Estimate, exact, mean, pooled, ratio, share
from evostore.studies.figures import axis, measured, panel
from evostore.studies.witt.lab import FUNCTIONS, WEIGHTS, Lab, N


def means(lab: Lab) -> Section:
    times = {name: lab.times(problem) for name, problem in FUNCTIONS.items()}
    bound, gap = theory.standard_bound(N), ratio(times["BinVal"], times["OneMax"])
    claims = [
        Claim(
            f"Theorem 5 bounds the mean on {name}",
            f"at most {bound:.0f}",
            "mean T",
            mean(own),
            below=bound,
        )
        for name, own in times.items()
    ]
    measure = "mean T on BinVal over that on OneMax"
    claims += [
        Claim("Linear functions cost about the same", "1 + o(1)", measure, gap, 0.9, 1.1),
        Claim("OneMax is the fastest (Theorem 6)", "1 or more", measure, gap, above=1),
    ]

    def unit(n: int) -> float:
        return 1 / (n * math.log(n))

    lengths = lab.size.lengths
    points = [
        (name, n, mean(lab.times(FUNCTIONS[name], n, few=n != N)).scaled(unit(n)))
        for name in ("OneMax", "BinVal")
        for n in lengths
    ]
    laws: dict[str, Callable[[int], float]] = {
        "Theorem 5: upper bound": theory.standard_bound,
        "Theorem 3: leading term": lambda n: theory.leading_term(n, 1 / n),
        "Theorem 6: lower bound, exact OneMax": lambda n: theory.onemax_time(n, 1 / n),
    }
    curves = [(name, n, law(n) * unit(n)) for name, law in laws.items() for n in lengths]
    drawn = measured(points, curves, axis("n", "log", nice=False), axis("mean T / (n ln n)"))
    return claims, [panel("The mean between its bounds, p = 1/n", drawn)]


def tails(lab: Lab) -> Section:
    claims, points = [], []
    for name, problem in FUNCTIONS.items():
        times = lab.times(problem)
        late = share(times > theory.standard_bound(N, t=1))
        measure = "share of runs with T > e n (ln n + 2)"
        claims.append(
            Claim(
                f"Theorem 5 bounds the tail on {name}",
                "at most 1/e",
                measure,
                late,
                below=1 / math.e,
            )
        )
        points += [(name, t, share(times > t)) for t in range(500, 3001, 250) if times.max() > t]
    bound = [("Theorem 5: tail bound", theory.standard_bound(N, t), math.exp(-t)) for t in (0, 5.5)]
    drawn = measured(
        points, bound, axis("t", nice=False), axis("share of runs with T > t", "log", nice=False)
    )
    return claims, [panel("The tail, p = 1/n", drawn)]


def drift(lab: Lab) -> Section:
    claims, points, unit = [], [], 1 / theory.least_drift(N)
    for name, problem in FUNCTIONS.items():
        parents = lab.runs(problem, few=True).drift(theory.potential(WEIGHTS[name]))
        parents = parents.with_columns(
            fall=pl.col("gain") / pl.col("potential"), level=pl.col("potential").log(2).floor()
        )
        measure = "share of the potential lost in a step, times e n"
        found = _per_step(parents).scaled(unit)
        claims.append(
            Claim(f"Theorem 5 bounds the drift on {name}", "1 or more", measure, found, above=1)
        )
        for (level,), own in parents.sort("level").group_by("level", maintain_order=True):
            if own["run_id"].n_unique() >= lab.size.few_seeds / 2:
                points.append((name, 2 ** (level + 0.5), _per_step(own).scaled(unit)))
    floor = [("Theorem 5: least drift", x, 1) for x in (1, 128)]
    x, y = axis("potential X", "log", nice=False), axis("drift × e n / X")  # noqa: RUF001
    return claims, [panel("Drift, from the log", measured(points, floor, x, y))]


def _per_step(parents: pl.DataFrame) -> Estimate:
    # Steps of one run depend on each other, so the interval is over runs.
    runs = parents.group_by("run_id", maintain_order=True).agg(pl.sum("fall", "steps"))
    return pooled(runs["fall"], runs["steps"])


def slowest_function(lab: Lab) -> Section:
    """Witt's open question, on chains small enough to solve. It is evidence, not proof."""
    rng, slower = np.random.default_rng(0), 0
    for n in 3, 4, 6, 8:
        worst, worst_tail = theory.linear_time([2**i for i in range(n)], 1 / n, 400)
        for _ in range(count := min(lab.size.seeds, 300)):
            weights = np.ceil(2 ** rng.uniform(0, rng.uniform(1, 2 * n), n)).tolist()
            time, tail = theory.linear_time(weights, 1 / n, 400)
            slower += time > worst * (1 + 1e-9) or bool((tail > worst_tail * (1 + 1e-9)).any())
    measure = f"of {4 * count} functions on 3 to 8 bits, those slower in mean or tail, exactly"
    return [
        Claim(
            "No small function tried is slower than BinVal",
            "an open question",
            measure,
            exact(slower),
            below=1,
        )
    ], []
