"""The figure of the meta-GA study: the post's plots for one seed, and the comparisons over all."""

from typing import Any

import altair as alt
import polars as pl

from evostore.studies.estimates import Estimate, chance_above
from evostore.studies.figures import axis, chart, figure, lines, panel

X = axis("batch", nice=False)
POINTS = 100  # about how many a line has that sums up many runs
Arms = dict[str, pl.DataFrame]


def draw(
    logs: dict[str, Arms],
    trace: pl.DataFrame,
    shifts: dict[str, Estimate],
    brief: dict[str, dict[str, list[float]]],
) -> Any:
    firsts = {arm: log.filter(run_id=log["run_id"][0]) for arm, log in logs["png"].items()}
    both = pl.concat([firsts["fixed parameters"], firsts["meta"]])
    y = axis("fitness", domain=[both["minimum"].min(), both["maximum"].max()])
    batches = [
        _series(f"png, {arm}: seed 0", firsts[arm], ["maximum", "mean", "minimum"], y)
        for arm in ("fixed parameters", "meta")
    ]
    trace = trace.with_columns(batch=pl.col("generation") + 1)
    chosen = _series("png, meta: seed 0", trace, ["elitism", "mutation"], axis("parameter"))
    courses = [_course(problem, arms) for problem, arms in logs.items()]
    seeds = logs["png"]["meta"]["run_id"].n_unique()
    note = (
        f"Best fitness is the median and middle half of {seeds} seeds. "
        "The shifts and A12, the chance that a meta run is ahead, have 95% intervals."
    )
    rows = [[*batches, chosen], [*courses, _lead(logs)], [_shifts(shifts), _brief(brief)]]
    return figure(rows, note)


def _series(title: str, log: pl.DataFrame, columns: list[str], y: dict[str, Any]) -> Any:
    rows = log.unpivot(columns, index="batch", variable_name="series", value_name="y")
    return panel(title, lines(rows.rename({"batch": "x"}), X, y, size=0.7))


def _course(problem: str, arms: Arms) -> Any:
    best = pl.col("best")
    bands = [
        _thinned(log)
        .group_by(x="batch", maintain_order=True)
        .agg(y=best.median(), low=best.quantile(0.25), high=best.quantile(0.75), series=pl.lit(arm))
        for arm, log in arms.items()
    ]
    return panel(f"{problem}: best fitness so far", lines(pl.concat(bands), X, axis("fitness")))


def _lead(logs: dict[str, Arms]) -> Any:
    rows = [
        (problem, x, *chance_above(own["best"], arms["random parameters"].filter(batch=x)["best"]))
        for problem, arms in logs.items()
        for (x,), own in _thinned(arms["meta"]).group_by("batch", maintain_order=True)
    ]
    frame = pl.DataFrame(rows, ["series", "x", "y", "low", "high"], orient="row")
    curves = lines(frame, X, axis("A12", domain=[0, 1]))
    return panel("Meta against random parameters", curves, _rule(y=alt.datum(0.5)))


def _shifts(shifts: dict[str, Estimate]) -> Any:
    rows = pl.DataFrame([{"name": name, **shift._asdict()} for name, shift in shifts.items()])
    x = axis("mean less that of random draws, as a share of the range")
    base = chart(rows).encode(y=alt.Y("name:N", sort=list(shifts), title=None))
    bars = base.mark_rule().encode(x=alt.X("low:Q", **x), x2="high:Q")
    dots = base.mark_circle(size=50, opacity=1).encode(x=alt.X("value:Q", **x))
    return panel("png, meta: parameters in the second half", bars, dots, _rule(x=alt.datum(0)))


def _brief(brief: dict[str, dict[str, list[float]]]) -> Any:
    rows = [
        {"arm": f"{arm}, {niches} niches", "best": best}
        for arm, own in brief.items()
        for niches, bests in own.items()
        for best in bests
    ]
    base = chart(pl.DataFrame(rows)).encode(y=alt.Y("arm:N", title=None))
    runs = base.mark_circle(size=50, opacity=0.3).encode(x=alt.X("best:Q", **axis("best fitness")))
    medians = base.mark_tick(color="black", size=28).encode(x="median(best):Q")
    return panel("png, brief runs: each seed and the median", runs, medians)


def _thinned(log: pl.DataFrame) -> pl.DataFrame:
    batch = pl.col("batch")
    return log.filter((batch % (1 + batch.max() // POINTS) == 0) | (batch == batch.max()))


def _rule(**at: Any) -> Any:
    return alt.Chart({"values": [{}]}).mark_rule(color="#555", strokeDash=[4, 3]).encode(**at)
