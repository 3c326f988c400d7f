"""Villedieu's post on auto optimisation, and the comparisons that it leaves open."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
from scipy import stats

from evostore.api.runs import Runs
from evostore.api.store import Store
from evostore.studies.claims import Claim, Findings
from evostore.studies.estimates import (
    Estimate,
    chance_above,
    difference,
    mean,
    median,
    ratio,
    share,
)
from evostore.studies.meta_ga_figure import draw

BATCH = 40
META, RANDOM, FIXED = ({"name": "meta-ga", "mode": mode} for mode in ("meta", "random", "fixed"))
MODES = {"meta": META, "random parameters": RANDOM, "fixed parameters": FIXED}
ENGINES = {"png": MODES | {"random search": {"name": "random-digits"}}, "count-f": MODES}
NICHES: dict[str, dict[str, Any]] = {"with": {}, "without": {"ndr": 0, "locked": ["ndr"]}}


class Size(NamedTuple):
    """Lengths are in batches, the first one included."""

    seeds: int
    brief: int = 50  # his 2,000 chromosomes
    short: int = 203  # when his fixed run made its last gain
    long: int = 922  # his meta run


QUICK, FULL = Size(seeds=6, long=300), Size(seeds=30)


def study(store: Store, size: Size, jobs: int | None) -> Findings:
    def run(engine: Any, problem: str, batches: int, seeds: Any = size.seeds) -> Runs:
        spec = {"engine": engine, "problem": problem, "budget": BATCH * batches, "seeds": seeds}
        return store.run({"name": "meta-ga", **spec}, jobs)

    runs = {
        problem: {arm: run(engine, problem, size.long) for arm, engine in engines.items()}
        for problem, engines in ENGINES.items()
    }
    tuned, reused = {}, {}
    for niches, settings in NICHES.items():
        brief = run(META | settings, "png", size.brief)
        tuned[niches] = brief.table()["best_fitness"].to_list()
        reused[niches] = [
            run(FIXED | theta, "png", size.brief, [new_seed]).table()["best_fitness"].item()
            for new_seed, theta in enumerate(top_parameters(brief), size.seeds)
        ]

    png = runs["png"]
    logs = {problem: {arm: batches(own) for arm, own in runs[problem].items()} for problem in runs}
    shifts = parameter_shifts(png["meta"], png["random parameters"], size.long // 2)
    claims = [
        *fixed_run(png["random search"], logs["png"]["fixed parameters"], size),
        *meta_run(store, logs["png"]["meta"], logs["png"]["fixed parameters"], size),
        *parameter_traces(shifts),
        *brief_runs(tuned, reused, size),
        *comparisons(logs, size),
    ]
    trace = png["meta"].only(png["meta"].ids[:1]).parameters().filter(population=0)
    title = f"Villedieu's meta-GA: {size.seeds} seeds, up to {size.long} batches of {BATCH}."
    return Findings(title, claims, draw(logs, trace, shifts, {"meta": tuned, "reused": reused}))


def batches(runs: Runs) -> pl.DataFrame:
    """Each batch's children, and the best fitness so far."""
    return runs.sql("""
        SELECT run_id, generation + 1 AS batch,
            max(fitness) AS maximum, avg(fitness) AS mean, min(fitness) AS minimum,
            max(maximum) OVER (PARTITION BY run_id ORDER BY batch) AS best
        FROM evaluations GROUP BY run_id, generation ORDER BY ALL""")


def best(log: pl.DataFrame, batch: int) -> pl.Series:
    return log.filter(batch=batch)["best"]


def top_parameters(runs: Runs) -> list[dict[str, float]]:
    """The parameters of each run's top-scoring batch, and of equals the newest."""
    found = runs.sql("""
        SELECT run_id, name, value FROM parameters SEMI JOIN (
            SELECT run_id, arg_max(generation, (value, generation)) AS generation
            FROM metrics WHERE name = 'score' GROUP BY run_id
        ) USING (run_id, generation) ORDER BY ALL""")
    return [dict(own.rows()) for own in found.partition_by("run_id", include_key=False)]


def parameter_shifts(meta: Runs, random: Runs, since: int) -> dict[str, Estimate]:
    """How far bred parameters lie from random ones, as a share of their range. Largest first."""
    query = """
        SELECT name, run_id, avg(value) AS mean, min(value) AS low, max(value) AS high
        FROM parameters WHERE generation >= ? GROUP BY ALL ORDER BY ALL"""
    bred, shifts = meta.sql(query, [since]), {}
    for (name,), drawn in random.sql(query, [since]).group_by("name", maintain_order=True):
        span = max(drawn["high"]) - min(drawn["low"])
        shifts[name] = difference(bred.filter(name=name)["mean"], drawn["mean"]).scaled(1 / span)
    return dict(sorted(shifts.items(), key=lambda item: -abs(item[1].value)))


def fixed_run(search: Runs, fixed: pl.DataFrame, size: Size) -> Iterator[Claim]:
    usual = search.sql("SELECT avg((fitness = 197)::INTEGER) FROM evaluations GROUP BY run_id")
    measure = "share of random chromosomes that score 197"
    yield Claim("197 is the usual fitness", "usual", measure, mean(usual.to_series()), above=0.5)

    end = min(485, size.long)
    each = fixed.filter(pl.col("batch") <= end).group_by("run_id", maintain_order=True)
    own = each.agg(pl.mean("mean"), low=(pl.col("minimum") < 160).mean())
    measure = f"mean fitness in the first {end} batches"
    yield Claim("Fixed: batches hover at 197", "around 197", measure, mean(own["mean"]), 192, 202)
    measure = "share of those batches with a minimum below 160"
    yield Claim("Fixed: many minima are low", "many", measure, mean(own["low"]), above=0.1)

    early, end = best(fixed, size.short), min(size.short + 266, size.long)
    yield typical(f"Fixed: 219 is reached in {size.short} batches", early >= 219)
    yield typical(f"Fixed: no gain follows up to batch {end}", early == best(fixed, end))


def meta_run(store: Store, meta: pl.DataFrame, fixed: pl.DataFrame, size: Size) -> Iterator[Claim]:
    def wait(log: pl.DataFrame, goal: int) -> pl.Series:
        """A run that never gets there is charged its whole length."""
        missed = log.group_by("run_id", maintain_order=True).agg((pl.col("best") < goal).sum())
        return (missed["best"] + 1).clip(upper_bound=size.long)

    measure = f"ratio of the mean batches needed, a miss counting as {size.long}"
    sooner = ratio(wait(meta, 220), wait(fixed, 219))
    yield Claim("Meta passes 219 sooner than fixed reaches it", "0.61", measure, sooner, below=1)

    peak = min(168, size.short)
    early, final = best(meta, peak), best(meta, size.long)
    yield typical(f"Meta: 222 is reached in {peak} batches", early >= 222)
    yield typical(f"Meta: no gain follows up to batch {size.long}", early == final)
    measure = "share of meta runs that reach it"
    yield Claim("230 is attainable", "possible", measure, share(final >= 230), above=0)

    winners = [store.best(run).genome for run in meta["run_id"].unique()]
    yield typical("Meta: the best image is 1 pixel wide", [not x[:2].any() for x in winners])


def parameter_traces(shifts: dict[str, Estimate]) -> Iterator[Claim]:
    for rank, (name, shift) in zip(("largest", "second largest"), shifts.items(), strict=False):
        measure = f"the {rank} shift from random draws, as a share of the range"
        yield Claim(f"The choice of {name} looks random", "no pattern", measure, shift, -0.1, 0.1)


def brief_runs(tuned: dict[str, Any], reused: dict[str, Any], size: Size) -> Iterator[Claim]:
    for arm, own in {"meta": tuned, "reused parameters": reused}.items():
        yield beats(f"Niches help {arm}", "generally", own["with"], own["without"], size.brief)
    for niches in NICHES:
        statement = f"Reusing the best parameters beats meta, {niches} niches"
        yield beats(statement, "generally", reused[niches], tuned[niches], size.brief)


def comparisons(logs: dict[str, dict[str, pl.DataFrame]], size: Size) -> Iterator[Claim]:
    for problem, arms in logs.items():
        for rival in list(arms)[1:]:
            paper = "one run each" if (problem, rival) == ("png", "fixed parameters") else "open"
            for length, batch in {"short": size.short, "long": size.long}.items():
                statement = f"On {problem}, meta beats {rival} in {length} runs"
                yield beats(
                    statement, paper, best(arms["meta"], batch), best(arms[rival], batch), batch
                )


def typical(statement: str, happened: Any) -> Claim:
    """What the post saw in its one run holds if most runs show it."""
    return Claim(statement, "in its one run", "share of runs", share(happened), above=0.5)


def beats(statement: str, paper: str, a: Any, b: Any, batch: int) -> Claim:
    medians = f"{median(a).value:g} and {median(b).value:g}"
    measure = f"A12 at batch {batch}: medians {medians}, p = {stats.mannwhitneyu(a, b).pvalue:.2g}"
    return Claim(statement, paper, measure, chance_above(a, b), above=0.5)
