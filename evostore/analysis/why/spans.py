"""Each parameter change of one run, with what happened while its value was in force."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evostore.analysis.behaviour.trace import in_order
from evostore.analysis.why.words import Row
from evostore.errors import visible
from evostore.events.rows import DECISION, KIND
from evostore.store.session import Session

CHANGES = """
    SELECT * EXCLUDE (run_id, population, evidence) FROM parameter_changes WHERE population = ?"""


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`paragraphs` to read, and their facts in `table`. A whole run also has its `stalls`."""

    paragraphs: list[str]
    table: pl.DataFrame
    stalls: pl.DataFrame | None = None

    def __repr__(self) -> str:
        return visible("\n\n".join(self.paragraphs))


def prepare(session: Session, run: Row, population: int) -> None:
    """Makes the table `spans`. A value holds after `since` evaluations, and up to `until`."""
    # Not with ASOF joins, which take three times the memory.
    made = in_order(session.frame(CHANGES, [population]), "seq")
    steps = in_order(session.frame("SELECT seq, evaluation FROM _all_steps"), "seq")
    since = np.append(0, steps["evaluation"])[np.searchsorted(steps["seq"], made["seq"])]
    until = pl.col("since").shift(-1, fill_value=run["evaluations"]).over("name")
    made = made.with_columns(since=pl.Series(since, dtype=pl.Int64)).with_columns(until=until)

    bests = session.frame("SELECT evaluation, fitness FROM improvements ORDER BY 1")
    # The first fitness improves on nothing.
    times, values = bests["evaluation"].to_numpy()[1:], np.append(bests["fitness"], np.nan)
    first, last = (np.searchsorted(times, made[end], side="right") for end in ("since", "until"))
    gain = np.subtract(values[last], values[first], out=np.zeros(len(made)), where=last > first)
    lasted = made["until"] - made["since"]
    made = made.with_columns(evaluations=lasted, improvements=last - first, gain=abs(gain))
    session.db.register("spans", made.to_arrow())


def changes(session: Session, condition: str) -> pl.DataFrame:
    """With their evidence, which is too costly to build for a whole run."""
    return session.frame(
        f"SELECT c.*, code & {KIND} = {DECISION} AS by_controller "
        f"FROM (FROM parameter_changes WHERE {condition}) c JOIN _notes USING (run_id, seq) "
        "ORDER BY run_id, seq"
    )
