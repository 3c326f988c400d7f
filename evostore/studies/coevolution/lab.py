"""The study's spec, and the three results that a run can be said to have."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evostore.api.runs import Runs
from evostore.api.store import Store
from evostore.events.bits import pack
from evostore.problems import PROBLEMS

FUNCTIONS = ("rosenbrock", "rastrigin", "offaxis")
RULES = {"B": "best", "W": "worst", "R": "random", "T": "tournament"}
CAUTIOUS = ("hedge", "pessimistic")
CREDITED = ("BR", "BWR", "RR")  # the pools that are run with every credit rule
MARGIN = 95  # pixels left of each panel, so that the figure's columns line up


@dataclass(frozen=True)
class Size:
    seeds: int
    budget: int


def cca(pool: str, **settings: Any) -> dict[str, Any]:
    tournament = {"tournament_size": 4} if "T" in pool else {}
    return {"collaborators": [RULES[letter] for letter in pool], **tournament, **settings}


POOLS = ("R", "RR", "RRR", "RRRRR", "T", "TT", "RW", "B", "BW", "BR", "BWR")
ENGINES = {
    "GA": {"species": 1},
    **{pool: cca(pool) for pool in POOLS},
    **{f"{pool} {rule}": cca(pool, credit=rule) for pool in CREDITED for rule in CAUTIOUS},
    "GA elitist": {"species": 1, "elitism": True},
    **{f"{pool} elitist": cca(pool, elitism=True) for pool in ("B", "BR")},
}


def run_all(store: Store, size: Size, jobs: int | None) -> dict[str, Runs]:
    def run(engine: dict[str, Any]) -> Runs:
        step = 100 * len(engine.get("collaborators", ["nobody"]))
        spec = {
            "name": "coevolution",
            "seeds": size.seeds,
            "budget": size.budget - (size.budget - 200) % step,  # so that the last step is whole
            "stop_at_target": False,
            "engine": {"name": "coevolution", **engine},
            "problem": list(FUNCTIONS),
        }
        return store.run(spec, jobs)

    return {name: run(engine) for name, engine in ENGINES.items()}


# The team is the member with the best credit from each species' last step.
ENDS = """
    WITH leaders AS (
        FROM metrics JOIN runs USING (run_id)
        WHERE name = 'credit' AND generation >= generations - 1
        QUALIFY 1 = row_number() OVER (
            PARTITION BY run_id, population ORDER BY generation DESC, value, seq)
    ), ends AS (
        SELECT run_id, problem, best_fitness AS best_seen, arg_max(value, seq) AS final,
            list(individual ORDER BY population) AS team
        FROM leaders GROUP BY ALL
    )
    SELECT DISTINCT ends.*, fitness AS champion FROM ends
    LEFT JOIN evaluations e ON e.run_id = ends.run_id AND individual = list_max(team)
        AND (len(team) = 1 OR collaborators[1] = list_min(team))
    ORDER BY ends.run_id"""


def ends(store: Store, runs: Runs) -> pl.DataFrame:
    """Each run's `final`, `champion` and `best_seen`."""
    rows = runs.sql(ENDS).to_dicts()
    for row in rows:
        if row["champion"] is None:  # The team never met.
            bits = np.concatenate([store.individual(row["run_id"], i).genome for i in row["team"]])
            packed = np.frombuffer(pack(bits), np.int64)
            row["champion"] = float(PROBLEMS[row["problem"]].function(packed, len(bits)))
    return pl.DataFrame(rows)
