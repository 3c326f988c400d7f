"""The figure of the study `dimension`: the paper's three curves of each problem, then two more."""

from typing import Any

import altair as alt
import polars as pl

from evostore.studies import figures

PROBLEMS = {"klandscapes": ("KLandscapes", "k"), "parity": ("Parity", "b")}
AXES = {
    "best": figures.axis("best fitness (minimised)", zero=True),
    "genomes": figures.axis("unique fraction of genomes", domain=[0, 1]),
    "twonn": figures.axis("dimension by TWO-NN", zero=True),
    "phenotypes": figures.axis("unique fraction of phenotypes", domain=[0, 1]),
    "participation": figures.axis("dimension by participation ratio", "log", nice=False),
}


def figure(curves: pl.DataFrame, runs: int) -> Any:
    means = curves.group_by("family", "level", "generation", maintain_order=True).mean()
    rows = [[_panel(means, family, column) for column in AXES] for family in PROBLEMS]
    start = curves.filter(generation=0)["twonn"].to_numpy().mean()
    note = f"Means of {runs} runs. TWO-NN is drawn without generation 0, where it is {start:.1f}."
    return figures.figure(rows, note)


def _panel(means: pl.DataFrame, family: str, column: str) -> Any:
    (name, setting), first = PROBLEMS[family], 1 if column == "twonn" else 0
    rows = means.filter(pl.col("generation") >= first, family=family)
    legend = {"title": setting, "orient": "right"} if column == [*AXES][-1] else None
    lines = (
        figures.chart(rows.select("generation", "level", column))
        .mark_line(strokeWidth=1.5)
        .encode(
            x=alt.X("generation:Q", axis={"tickCount": 5}),
            y=alt.Y(f"{column}:Q", **AXES[column]),
            color=alt.Color("level:N", legend=legend),
        )
    )
    return figures.panel(name if column == "best" else "", lines).properties(width=180, height=190)
