"""Sorts runs by problem, and gives each problem its model, or the reason why it has none."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evostore.analysis.behaviour.trace import batches
from evostore.analysis.whatif import checks
from evostore.analysis.whatif.chain import Chain
from evostore.analysis.whatif.climbs import Climb, climbs
from evostore.analysis.whatif.model import Model
from evostore.analysis.whatif.tally import Tally
from evostore.errors import EvostoreWarning
from evostore.store.database import Database

KEYS = ["problem", "n", "instance", "maximize", "target"]
NO_TARGET = "These runs have no target. Name the fitness to reach, with --target or target=."
PARTIAL = "its log lacks some evaluations or their parents"
OTHER = "it is no (1+1) EA on bit strings, with one parent and one mutant at a time"
BIASED = "its mutation favours some bits"
NOISY = "it is noisy: true_fitness decides its hits, and selection saw another value"
WITH_TRUE_FITNESS = "SELECT DISTINCT run_id FROM metrics WHERE name = 'true_fitness'"
NONE_LEFT = "The model cannot use {}. Log runs of the (1+1) EA, as by the engine one-plus-one."
Row = dict[str, Any]


@dataclass
class Source:
    """The runs of one algorithm on one problem. All count or none, or luck would pick them."""

    runs: list[Row]
    climbs: list[Climb] = field(default_factory=list)
    counts: Any = 0
    fault: str | None = None


@dataclass(frozen=True)
class Case:
    keys: Row
    runs: int  # that the model was fitted to
    algorithms: Sequence[str]
    model: Model | None = None
    reason: str | None = None


def cases(database: Database, samples: pl.DataFrame, target: float | None) -> list[Case]:
    if target is not None:
        samples = samples.with_columns(target=pl.lit(target, pl.Float64))
    problems = [
        [Source(own.to_dicts()) for own in problem.partition_by("algorithm")]
        for problem in samples.sort(*KEYS, "algorithm", "run_id").partition_by(KEYS)
    ]
    sources = [source for own in problems for source in own]
    for source in sources:
        if any((run["resolution"], run["parentage"]) != ("full", "exact") for run in source.runs):
            source.fault = PARTIAL
        elif not source.runs[0]["n"]:
            source.fault = OTHER
    # One run of each first, which spares reading all the runs of a GA.
    for part in slice(1), slice(1, None):
        _read(database, sources, part, target)
    for source in sources:
        if source.climbs and not source.fault and not checks.mutates_uniformly(source.counts):
            source.fault = BIASED
    return [_case(own) for own in problems]


def _read(database: Database, sources: list[Source], part: slice, target: float | None) -> None:
    wanted = [s for s in sources if not s.fault and s.runs[0]["target"] is not None]
    owners = {run["run_id"]: source for source in wanted for run in source.runs[part]}
    runs = {run["run_id"]: run for source in wanted for run in source.runs[part]}
    for session in batches(database, sorted(runs), "Reading mutations") if runs else ():
        for (run_id,) in session.rows(WITH_TRUE_FITNESS):
            owners[run_id].fault = NOISY
        for run_id, reading in climbs(session, runs, target):
            source = owners.pop(run_id)
            if reading is None:
                source.fault = source.fault or OTHER
            else:
                source.climbs.append(reading[0])
                source.counts = source.counts + reading[1]
    for source in owners.values():  # A run of theirs has no step.
        source.fault = OTHER


def _case(sources: list[Source]) -> Case:
    keys = {key: sources[0].runs[0][key] for key in KEYS}
    used = [source for source in sources if not source.fault]
    faults = [f"{s.runs[0]['algorithm']}: {s.fault}" for s in sources if s.fault]
    left_out = faults and faults[0] + f" (and {len(faults) - 1} more)" * (len(faults) > 1)
    names = [source.runs[0]["algorithm"] for source in used or sources]
    if not used:
        return Case(keys, 0, names, reason=NONE_LEFT.format(left_out))
    if keys["target"] is None:
        return Case(keys, 0, names, reason=NO_TARGET)
    if left_out:
        message = f"The what-if model of {keys['problem']} leaves out {left_out}."
        warnings.warn(message, EvostoreWarning, stacklevel=2)

    runs = [run for source in used for run in source.runs]
    found = [climb for source in used for climb in source.climbs]
    seeds = [run["uuid"] if run["seed"] is None else run["seed"] for run in runs]
    tally = Tally(found, [run["algorithm"] for run in runs], seeds)
    sign = 1 if keys["maximize"] else -1
    if reason := next(checks.faults_of_log(found, tally, sign), None):
        return Case(keys, len(runs), names, reason=reason)
    if reason := next(checks.faults_of_chain(chain := Chain(tally)), None):
        return Case(keys, len(runs), names, reason=reason)
    return Case(keys, len(runs), names, Model(chain, keys["n"], sign))
