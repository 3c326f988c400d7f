"""What a spec can name."""

import json

import polars as pl

from evostore.controllers import CONTROLLERS
from evostore.engines import ENGINES
from evostore.problems import PROBLEMS, Problem


def listing() -> pl.DataFrame:
    """Every engine, problem and controller, with its settings at their defaults."""
    rows = []
    for part in (*ENGINES.values(), *PROBLEMS.values(), *CONTROLLERS.values()):
        settings = [f"{name} = {json.dumps(value)}" for name, value in part.defaults.items()]
        if isinstance(part, Problem) and "bits" in part.genomes:
            n = part.default_n(part.defaults)
            settings.insert(0, f"n = {n}" if n else "n")
        rows.append((part.kind, part.name, ", ".join(settings), part.summary))
    return pl.DataFrame(rows, schema=["kind", "name", "settings", "description"], orient="row")
