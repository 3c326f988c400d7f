"""The parameters and metrics that a run logged, with a column for each name."""

import numpy as np
import polars as pl

from evostore.analysis.behaviour.trace import (
    LABELS,
    SERIES,
    TIMELINE,
    Cells,
    Column,
    Trace,
    arrays,
    count_up_to,
    in_order,
    last_up_to,
)
from evostore.events import rows
from evostore.store.session import Session

RATE, MEAN_RATE = "mutation_rate", "mean_mutation_rate"
CHANGES = f"""
    SELECT n.run_id, _population(code) AS population, seq, generation, name.text AS name,
        CASE WHEN n.text = {rows.NONE} THEN value END AS value, new.text
    FROM _notes n
    JOIN _texts name ON name.run_id = n.run_id AND name.id = _name(code)
    LEFT JOIN _texts new ON new.run_id = n.run_id AND new.id = n.text
    WHERE code & {rows.KIND} IN ({rows.PARAMETER}, {rows.DECISION})"""


def parameters(session: Session, cells: Cells | None) -> pl.DataFrame:
    trace = Trace(session, cells, "rate_seq")
    curve = trace.timeline
    for (name,), own in sorted(session.frame(CHANGES).partition_by("name", as_dict=True).items()):
        own = in_order(own, *SERIES, "seq")
        is_text = own["text"].is_not_null().any()
        value = pl.coalesce("text", pl.col("value").cast(str)) if is_text else pl.col("value")
        values = own.select(value).to_series().gather(last_up_to(own, curve, "generation"))
        curve = curve.with_columns(values.alias(_column(name, "parameter")))
        if name == RATE and not is_text:
            excess = _excess(trace, own, values)
            if excess.any():
                curve = curve.with_columns((values + excess).alias(MEAN_RATE))
    return curve


def _excess(trace: Trace, changes: pl.DataFrame, last: pl.Series) -> Column:
    """How far each generation's mutations were above its `last` rate, on average."""
    codes, rate_seqs = arrays(trace.steps, "code", "rate_seq")
    lengths: Column = np.diff(
        trace.generations["last_step"].to_numpy().astype(np.int64), prepend=-1
    )
    mutated = (codes & rows.BIRTH == rows.MUTATION) & (rate_seqs != rows.NONE)
    mutated &= np.repeat(trace.kept, lengths)
    row = np.repeat(np.cumsum(trace.kept) - 1, lengths)[mutated]
    made = trace.steps.select(*SERIES, seq="rate_seq").filter(mutated)
    rates = changes["value"].to_numpy()[count_up_to(changes, made, "seq") - 1]
    # As differences, so that equal rates have exactly their own mean.
    total = np.bincount(row, np.nan_to_num(rates - last.to_numpy()[row]), len(last))
    return total / np.maximum(np.bincount(row, minlength=len(last)), 1)


def metrics(session: Session) -> pl.DataFrame:
    means = session.frame("FROM generation_metrics")
    keys = TIMELINE[:3]
    curve = in_order(means.group_by(keys).agg(pl.col("evaluations").max()), *keys)
    for (name,), own in sorted(means.partition_by("name", as_dict=True).items()):
        column = own.select(*keys, pl.col("mean").alias(_column(name, "metric")))
        curve = curve.join(column, on=keys, how="left", maintain_order="left")
    return curve


def _column(name: str, prefix: str) -> str:
    """A name that is not taken, and that Polars does not read as a pattern."""
    bare = name
    while bare.startswith(f"{prefix}_"):  # or it could meet another that was just renamed
        bare = bare.removeprefix(f"{prefix}_")
    taken = bare in (*TIMELINE, *LABELS, MEAN_RATE, "", "*") or bare.startswith("^")
    return f"{prefix}_{name}" if taken else name
