"""The results of Nevergrad's benchmarks: a row for each run, with all that describes it."""

import polars as pl

from evostore.formats.cells import Cells
from evostore.formats.roles import Roles

SIGNATURE = {"optimizer_name", "loss", "budget", "elapsed_budget"}
OF_THE_RUN = {*SIGNATURE, "elapsed_time", "pseudotime", "error", "seed"}
OF_THE_OPTIMIZER = "num_workers", "batch_mode"
OPTIMIZER_PREFIX = "info/"  # of what an optimizer reports of itself, such as its sub-optimizer
NAMES = "function_name", "name", "function_class"
SIZES = ["dimension"], ["useful_dimensions", "useless_variables"]
OFF = r"(?i)^(0([.,]0*)?|false|none)$"


def preset(cells: Cells) -> Roles:
    """Every other column describes the function, so it is part of the problem where it is on."""
    columns = cells.columns
    if not columns.keys() >= SIGNATURE:
        return {}
    if "seed" in columns:  # -1 is how it says that there was none.
        columns["seed"] = columns["seed"].cast(pl.String).replace("-1", None)
    name = [name for name in NAMES if name in columns][:1]
    size = next((names for names in SIZES if columns.keys() >= {*names}), [])
    others = *OF_THE_RUN, *OF_THE_OPTIMIZER, *name, *size[:1]
    described = [k for k in columns if k not in others and not k.startswith(OPTIMIZER_PREFIX)]
    for key in described:
        text = columns[key].cast(pl.String)
        columns[key] = text.set(text.str.contains(OFF).fill_null(False), None)
    return {
        "algorithm": ["optimizer_name"],
        "problem": name + described if name else [],
        "n": size,
        "fitness": ["loss"],
        "failure": [key for key in ("error",) if key in columns],
    }
