"""The operators and metrics that a meta-GA logs, and the ids of their names."""

import numpy as np

from evostore.events import rows
from evostore.events.buffer import Log, log_note
from evostore.events.journal import Journal
from evostore.jit import Record, helper

OPERATORS = (
    "one_point",
    "chunk_crossover",
    "chunk_swap",
    "chunk_add",
    "chunk_delete",
    "digit_change",
    "clone_change",
    "uniform",
    "redraw",
)
METRICS = (
    "locus",
    "source_locus",
    "pool_sigma",
    "shared_fitness",
    "archive_sigma",
    "archive_cutoff",
    "score",
    "credit",
    "ageing",
)
NAMES = rows.record(**dict.fromkeys(OPERATORS + METRICS, "i8"))


def name_all(journal: Journal) -> Record:
    texts = [*(operator.replace("_", "-") for operator in OPERATORS), *METRICS]
    return np.array([tuple(map(journal.name, texts))], NAMES)[0]


@helper
def log_metric(log: Log, name: int, value: float, individual: int) -> None:
    log_note(log, rows.METRIC, name, value, rows.NONE).individual = individual
