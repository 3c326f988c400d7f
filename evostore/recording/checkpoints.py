"""Finds the stored run and generation at which a framework's checkpoint was taken."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from evostore.errors import RecordError
from evostore.events import rows
from evostore.recording import values
from evostore.recording.attempts import (
    Attempt,
    ResumePoint,
    StoredRuns,
    get_generation_end,
    read_attempt,
)
from evostore.recording.copying import read_genomes
from evostore.recording.opener import RunOpener
from evostore.store.session import Session

MAX_CANDIDATES = 200  # Each takes several queries, and the likeliest come first.
RECORDED_RUNS = """
    SELECT run_id FROM _catalog
    WHERE engine = $name AND coalesce(lower(problem) = lower($problem::VARCHAR), true)
        AND status IN ('finished', 'failed', 'interrupted') AND is_misrecorded IS NOT TRUE
        AND engine != 'imported' AND NOT json_exists(settings, '$.engine')"""
FITNESS = "coalesce(objectives[1], fitness)"
CANDIDATES = f"""
    WITH generations AS (
        SELECT run_id, generation, max(evaluation) AS evaluation_count,
            max(generation) OVER (PARTITION BY run_id) AS last_generation
        FROM _all_steps GROUP BY run_id, generation
    ), shared AS (
        SELECT run_id, count(DISTINCT {FITNESS}) AS shared_count FROM evaluations
        WHERE {FITNESS} IN (SELECT unnest($fitness::DOUBLE[])) GROUP BY run_id
    )
    SELECT run_id, generation, evaluation_count
    FROM generations JOIN _runs USING (run_id) LEFT JOIN shared USING (run_id)
    WHERE evaluation_count >= $count AND coalesce(generation = $requested::INTEGER,
        evaluation_count = $count OR list_contains($hints::INTEGER[], generation)
            OR generation >= last_generation - 1)
    ORDER BY shared_count DESC NULLS LAST, evaluation_count != $count,
        seed IS DISTINCT FROM $seed::BIGINT,
        -- Of runs with equal events, each checkpoint takes one that no other has taken.
        uuid IN (SELECT resumed_from FROM _runs WHERE resumed_from IS NOT NULL),
        list_position($hints::INTEGER[], generation) NULLS LAST,
        last_generation - generation, started_at DESC
    LIMIT {MAX_CANDIDATES}"""
MEMBERS = """
    SELECT individual, sum(CASE outcome WHEN 'survived' THEN 1 ELSE -1 END)::BIGINT AS copies
    FROM selections WHERE generation <= ? AND outcome IN ('survived', 'removed')
    GROUP BY 1 HAVING copies > 0 ORDER BY 1"""
EVALUATED = "SELECT DISTINCT individual FROM evaluations WHERE generation = ? ORDER BY 1"
# DEAP's values have been multiplied and divided by a weight.
WITH_FITNESS = f"""
    SELECT DISTINCT individual FROM evaluations WHERE generation <= ? AND list_bool_or(
        list_transform(?::DOUBLE[], lambda f: abs({FITNESS} - f) <= 1e-12 * abs(f))) ORDER BY 1"""
LATEST_FITNESS = f"""
    SELECT individual, arg_max({FITNESS}, seq) FROM evaluations
    WHERE generation <= ? AND individual IN (SELECT unnest(?::INTEGER[])) GROUP BY 1"""


class Solution(NamedTuple):
    genome: Any
    fitness: float  # the first objective, or NaN if it has none


@dataclass(frozen=True)
class Checkpoint:
    """What an optimiser's state shows of its past."""

    members: Sequence[Solution] = ()
    archive: Sequence[Solution] = ()  # others that it keeps, from any earlier generation
    is_population: bool = True  # If not, `members` are some of its last generation's evaluations.
    evaluation_count: int = 0  # The log has at least so many, and usually just so many.
    generation_hints: Sequence[int] = ()
    seed: int | None = None


class Match(NamedTuple):
    point: ResumePoint
    ids: list[int | None]  # of the members; None for one without a fitness that is not stored
    archive_ids: list[int | None]
    generation_ids: list[int]  # the members, or those evaluated if the generation is still open
    is_open: bool  # whether the log lacks the selection that ends the checkpoint's generation


def find_checkpoint(opener: RunOpener, checkpoint: Checkpoint) -> Match | None:
    """Searches the run that `resume` names, or else all recorded runs of that name and problem.

    Raises:
        RecordError: If `resume` names a run that does not hold the checkpoint.
    """
    requested, options = opener.resume_generation, opener.options
    if requested is not None:
        requested = values.integer("resume_generation", requested, 0, rows.MAX_ID)
    with opener.stored_runs.read() as session:
        if opener.attempt:
            session.restrict([opener.attempt.run_id])
        else:
            names = {"name": opener.algorithm, "problem": options.get("problem")}
            session.restrict([run_id for (run_id,) in session.rows(RECORDED_RUNS, names)])
        parameters = {
            "fitness": [fitness for _, fitness in checkpoint.members if not math.isnan(fitness)],
            "count": checkpoint.evaluation_count,
            "requested": requested,
            "hints": checkpoint.generation_hints,
            "seed": options.get("seed", checkpoint.seed),
        }
        for run_id, generation, evaluation_count in session.rows(CANDIDATES, parameters):
            session.restrict([run_id])
            attempt = read_attempt(session, run_id)
            search = _Search(opener.stored_runs, session, attempt, checkpoint)
            if match := search.match_generation(generation, evaluation_count, requested is None):
                return match
    if opener.attempt:
        where = "its last generation" if requested is None else f"generation {requested}"
        raise RecordError(
            f"The optimiser's state is not that of run {opener.attempt.run_id} after {where}. Pass "
            "the checkpoint's generation as resume_generation, and call `run.flush()` before you "
            "save a checkpoint, so that the log reaches it."
        )
    return None


class _Search(NamedTuple):
    runs: StoredRuns
    session: Session  # It sees only the attempt.
    attempt: Attempt
    checkpoint: Checkpoint

    def match_generation(
        self, generation: int, evaluation_count: int, is_default: bool
    ) -> Match | None:
        attempt, checkpoint = self.attempt, self.checkpoint
        last_complete = attempt.complete_generation_count - 1
        is_open, point_generation = generation > last_complete, generation
        is_implied = generation in checkpoint.generation_hints or checkpoint.evaluation_count > 0
        # An open generation holds the previous population too, which then is the one meant.
        is_ambiguous = is_open and is_default and last_complete >= 0 and not is_implied
        if is_ambiguous and (match := self.match_generation(last_complete, 0, True)):
            return match
        if is_open and not checkpoint.members:  # Nothing shows that it has all its evaluations.
            return None
        if is_default and attempt.is_finished and generation == last_complete:
            # What a finished run logged after its last generation stays, unless it went on.
            point_generation += not is_implied or evaluation_count == attempt.evaluation_count
        copies = dict(self.session.rows(MEMBERS, [generation]))
        evaluated = [i for (i,) in self.session.rows(EVALUATED, [generation])]
        generation_ids = evaluated if is_open else [*copies]
        if not checkpoint.is_population:
            copies = dict.fromkeys(evaluated, math.inf)
        elif is_open:
            copies = dict.fromkeys([*evaluated, *copies], math.inf)
        ids = self._identify_solutions(checkpoint.members, copies, generation)
        is_scored = ~np.isnan([fitness for _, fitness in checkpoint.members])
        if None in compress(ids, is_scored if is_scored.any() else ~is_scored):
            return None
        found = self.session.rows(WITH_FITNESS, [generation, [f for _, f in checkpoint.archive]])
        copies = {i: math.inf for (i,) in found}
        archive_ids = self._identify_solutions(checkpoint.archive, copies, generation)
        point = get_generation_end(self.session, attempt, point_generation)
        return Match(point, ids, archive_ids, generation_ids, is_open)

    def _identify_solutions(
        self, solutions: Sequence[Solution], copies: dict[int, float], generation: int
    ) -> list[int | None]:
        """Each stored individual stands for up to `copies` of the checkpoint's."""
        stored_fitness = dict(self.session.rows(LATEST_FITNESS, [generation, [*copies]]))
        stored, by_genome = read_genomes(self.runs, self.session, copies), defaultdict(list)
        for individual in copies:
            by_genome[_encode_key(stored[individual][0])].append(individual)
        ids: list[int | None] = []
        for genome, fitness in solutions:
            equals = [i for i in by_genome[_encode_key(genome)] if copies[i]]
            # Under noise, equal genomes have different values.
            ids.append(max(equals, key=lambda i: stored_fitness.get(i) == fitness, default=None))
            if (chosen := ids[-1]) is not None:
                copies[chosen] -= 1
        return ids


def _encode_key(genome: Any) -> bytes:
    return np.asarray(genome, float).tobytes()
