"""Turns an aggregate of a curve into the lines and bands of a panel."""

import polars as pl

PROBLEM = ["problem", "n", "maximize", "population"]  # never pooled
GROUP = [*PROBLEM, "algorithm"]
DETAILS = {"runs here": "runs", "ended": "ended", "no value": "undefined", "of": "total"}


def band(summary: pl.DataFrame, against: str) -> pl.DataFrame:
    """`partial` marks the points that some runs are missing from."""
    # Rounded, or the axis of a constant would spread out the error of its means.
    heights = {"y": "value", "low": "low", "high": "high", "ideal": "optimal"}
    return summary.select(
        *GROUP,
        *DETAILS.values(),
        x=against,
        **{k: pl.col(x).round_sig_figs(12) for k, x in heights.items() if x in summary.columns},
        partial=pl.col("ended") + pl.col("undefined") > 0,
    )


def attendance(bands: list[pl.DataFrame]) -> pl.DataFrame:
    """The fewest runs that any of these bands rests on, at each point."""
    points = pl.concat(lines.select(*GROUP, "x", "y", "runs", "total") for lines in bands)
    fewest = pl.col("runs").filter(pl.col("y").is_not_null()).min()
    return points.group_by(*GROUP, "x").agg(
        y=pl.coalesce(fewest, pl.col("runs").max()), total=pl.col("total").first()
    )
