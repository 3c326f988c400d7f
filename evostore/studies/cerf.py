"""Cerf, "Critical control of a genetic algorithm". It has no experiments, so the sizes are ours."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evostore.api.runs import Runs
from evostore.api.store import Store
from evostore.studies.claims import Claim, Findings, Section
from evostore.studies.estimates import chance_above, mean, median, share
from evostore.studies.figures import axis, figure, measured, panel, solved


@dataclass(frozen=True)
class Size:
    seeds: int
    large_seeds: int  # for the population of 1000


QUICK, FULL = Size(seeds=40, large_seeds=4), Size(seeds=200, large_seeds=30)
Run = Callable[..., Runs]

N = 50
ON_THE_PEAK = {"name": "ga", "selection": "proportional", "crossover_rate": 0, "start": "ones"}
SHARE_ON_THE_PEAK = """
    SELECT run_id, avg((fitness > 1)::INTEGER) AS share FROM evaluations
    WHERE generation > 200 GROUP BY run_id ORDER BY run_id"""
LAST_RATE = """
    SELECT arg_max(new_value, seq) AS rate FROM parameter_changes
    WHERE name = 'mutation_rate' GROUP BY run_id ORDER BY run_id"""
# Each controller, and the static GA that is like it in all else.
RIVALS = {"cerf": "static 1/n", "cerf-elitist": "elitist 1/n", "cerf-population": "elitist 1/n"}


def study(store: Store, size: Size, jobs: int | None) -> Findings:
    def run(**spec: Any) -> Runs:
        return store.run({"name": "cerf", "seeds": size.seeds} | spec, jobs)

    jump = {"name": "jump", "n": 20, "gap": 3}
    sections = [
        threshold(run, size.large_seeds),
        tracking(run),
        race(run, "OneMax", {"name": "onemax", "n": N}, 100_000),
        race(run, "Jump", jump, 300_000),
        race(run, "Jump without crossover", jump, 300_000, crossover_rate=0),
    ]
    panels = [panel for _, own in sections for panel in own]
    note = "Points are measured, with 95% intervals. Dashed lines are theory."
    return Findings(
        f"Cerf's critical control: {size.seeds} runs a setting, or {size.large_seeds} with a "
        "population of 1000.",
        [claim for own, _ in sections for claim in own],
        figure([panels[:3], panels[3:]], note),
    )


def on_the_peak(run: Run, members: int, sigma: float, generations: int, **spec: Any) -> Runs:
    return run(
        engine=ON_THE_PEAK | {"population_size": members},
        problem={"name": "sharp-peak", "n": N, "sigma": sigma},
        budget=members * (generations + 1),
        stop_at_target=False,
        **spec,
    )


def threshold(run: Run, seeds: int) -> Section:
    """Static rates, as multiples of the threshold ln(sigma)/n, with sigma = 4."""

    def expected(multiple: float) -> float:
        return max(0, (4 * (1 - multiple * math.log(4) / N) ** N - 1) / 3)

    claims, points = [], []
    for multiple in 0.25, 0.5, 0.75, 0.9, 1.1, 1.25:
        static = {"name": "static", "c": multiple * math.log(4)}
        runs = on_the_peak(run, 1000, 4, 300, controller=static, seeds=seeds)
        found, law = mean(runs.sql(SHARE_ON_THE_PEAK)["share"]), expected(multiple)
        points.append(("population of 1000", multiple, found))
        if multiple in (0.5, 0.75, 1.1):
            statement = f"At {multiple} times the threshold the peak is {'held' if law else 'lost'}"
            measure = "its share of generations 201 to 300"
            bounds = (law - 0.02, law + 0.02) if law else (-math.inf, 0.001)
            claims.append(Claim(statement, f"{law:.3g} (Eigen's model)", measure, found, *bounds))
    curve = [("infinite population", x, expected(x)) for x in np.arange(66) / 50]
    x, y = axis("p / (ln σ / n)", nice=False), axis("share on the peak")  # noqa: RUF001
    return claims, [panel("The error threshold", measured(points, curve, x, y))]


def tracking(run: Run) -> Section:
    """Whether the control finds the threshold of a population of 100 that starts on the peak."""
    ends = on_the_peak(run, 100, 4, 300, controller="cerf").sql(SHARE_ON_THE_PEAK)
    kept, measure = (
        share(ends["share"] > 0),
        "share of runs that still hold it after 200 generations",
    )
    claims, points = [Claim("cerf keeps the peak", "expected", measure, kept, above=0.5)], []
    for patience in 1, 50:
        name, controller = (
            f"cerf-elitist, patience {patience}",
            {"name": "cerf-elitist", "patience": patience},
        )
        for sigma in 2, 4, 8:
            rates = on_the_peak(run, 100, sigma, 600, controller=controller).sql(LAST_RATE)["rate"]
            points.append((name, sigma, found := median(rates * N)))
            measure, found = "median final rate over ln(sigma)/n", found.scaled(1 / math.log(sigma))
            statement = f"{name}, settles near the threshold at sigma = {sigma}"
            claims.append(Claim(statement, "near 1", measure, found, 2 / 3, 3 / 2))
    curve = [("threshold", sigma, math.log(sigma)) for sigma in np.arange(15, 91) / 10]
    x, y = axis("σ", nice=False), axis("final rate × n")  # noqa: RUF001
    return claims, [panel("Where the control settles", measured(points, curve, x, y))]


def race(run: Run, title: str, problem: dict[str, Any], budget: int, **ga: Any) -> Section:
    """A run that missed counts as slower than all that did not."""

    def times(controller: Any, elitism: bool = False) -> Any:
        engine = {"name": "ga", "elitism": elitism} | ga
        runs = run(engine=engine, problem=problem, controller=controller, budget=budget)
        return runs.table()["hit_at"].cast(pl.Float64).fill_null(math.inf).to_numpy()

    found = {"static 1/n": times("static"), "elitist 1/n": times("static", elitism=True)}
    found |= {name: times(name) for name in RIVALS}
    claims = [
        Claim(
            f"{name} is faster than {rival} on {title}",
            "conjectured",
            "chance that its run is the faster of two",
            chance_above(found[rival], found[name]),
            above=0.5,
        )
        for name, rival in RIVALS.items()
    ]
    drawn = solved(found, axis("evaluations", "log", nice=False))
    return claims, [panel(f"{title}, n = {problem['n']}", drawn)]
