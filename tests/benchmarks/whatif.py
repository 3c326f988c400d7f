"""A sweep over 50 static rates: estimated from one log, and run on our own engine."""

import time

import numpy as np

import evostore
from benchmarks.measuring import measure

RATES = np.linspace(0.5, 3, 50).round(3).tolist()
SIZES = {"onemax": 100}
SEEDS = 200


def sweep(folder, problem, n):
    def run(name, c, seeds):
        controller = {"name": "static", "c": c}
        spec = {"engine": "one-plus-one", "problem": {"name": problem, "n": n}, "budget": 10**6}
        return evostore.open(folder / name).run(
            spec | {"controller": controller, "seeds": list(seeds)}, jobs=1
        )

    def timed(job):
        began = time.perf_counter()
        return job(), time.perf_counter() - began

    run("warm.duckdb", 1, range(50)).whatif(1)
    log, logging = timed(lambda: run("log.duckdb", 1, range(SEEDS)))
    estimated, estimating = timed(lambda: log.whatif(RATES)["estimate"].to_numpy())
    real, running = timed(lambda: run("real.duckdb", RATES, range(SEEDS, 2 * SEEDS)))
    means = "SELECT avg(hit_at) FROM runs GROUP BY algorithm ORDER BY min(run_id)"
    errors = abs(estimated / real.sql(means).to_series().to_numpy() - 1)
    assert errors.max() < 0.25, "the estimates and the runs disagree"
    return logging, estimating, running, 100 * np.median(errors)


def targets():
    columns = "log, s", "whatif, s", "running, s", "differ, %"
    print(f"\n{f'50 rates, {SEEDS} runs each, one core':40}" + "".join(f"{x:>12}" for x in columns))
    found = {}
    for problem, n in SIZES.items():
        _, estimating, running, _ = figures = measure(sweep, problem, n)
        print(f"{f'{problem}, n = {n}':40}" + "".join(f"{x:>12.2f}" for x in figures), flush=True)
        label = f"whatif on {problem}: {running / estimating:.1f} times as fast as running"
        found[f"{label} (target: above 1)"] = estimating < running
    return found
