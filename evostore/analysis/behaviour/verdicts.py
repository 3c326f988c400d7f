"""Judges each child against its best parent, or a DE trial against its target."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from evostore.analysis.behaviour.scores import Scores, latest, scores
from evostore.analysis.behaviour.trace import Trace, arrays, in_order
from evostore.events import rows
from evostore.jit import Array, helper, kernel, routine
from evostore.replay.pedigree import pedigrees
from evostore.replay.targets import find_targets

VERDICTS = "better", "equal", "worse", "unjudged"
BETTER, EQUAL, WORSE, UNJUDGED = range(4)
ROUNDED = 2.0**53  # From here on, two whole numbers can be the same double.
VIOLATIONS = """
    SELECT run_id, individual, arg_max(value, seq) AS value FROM metrics
    WHERE name = 'violation' AND individual IS NOT NULL GROUP BY ALL"""
Links = list[tuple[int, int]]  # Chain k of operators is an earlier chain, or NONE, and one more.


class Steps(NamedTuple):
    run_id: Array
    code: Array
    individual: Array
    parent: Array
    generation: Array
    evaluations: Array


class Judged(NamedTuple):
    """For each individual. Its time is that of its first score, if it has one."""

    run_id: Array
    population: Array
    generation: Array
    operator: Array
    evaluations: Array
    verdict: Array
    gain: Array


def children(trace: Trace) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each operator, with a row for each of its children."""
    steps = Steps(*arrays(in_order(trace.steps, "run_id", "seq"), *Steps._fields))
    mates = trace.lists(f"code & {rows.BIRTH} = {rows.CROSSOVER}", "run_id", "seq")
    # Each run has its own ids for texts, from 0. `numbers` has their places in `names`.
    texts = trace.read("FROM _texts", ["run_id", "id"])
    names = texts["text"].sort().to_list()
    numbers = texts["text"].rank("min").to_numpy().astype(np.int64) - 1
    first_texts = np.searchsorted(texts["run_id"], np.arange(len(trace.signs)))

    kinds = *[np.int32] * 4, np.int64, np.int8, np.float64
    judged = Judged(*(np.empty(trace.zeros[-1], kind) for kind in kinds))
    scored = scores(trace)
    targets = _find_all_targets(steps, *mates, trace.zeros, np.diff(scored.starts) > 0)
    violations = _read_violations(trace) if "violation" in names else np.zeros(trace.zeros[-1])
    links, ties = _judge(
        steps, *mates, trace.zeros, first_texts, numbers, scored, violations, targets, judged
    )
    _discard_rounded_ties(trace, ties, judged)
    for earlier, last in links[len(numbers) :]:
        names.append(f"{names[earlier]} + {names[last]}")
    for (number,), own in pl.DataFrame(judged._asdict()).group_by("operator"):
        if number != rows.NONE:
            yield names[number], own


def _read_violations(trace: Trace) -> Array:
    """Return each individual's last constraint violation, which is 0 if it is feasible."""
    violations = np.zeros(trace.zeros[-1])
    run_ids, individuals, values = (x.to_numpy() for x in trace.session.frame(VIOLATIONS))
    violations[trace.zeros[run_ids] + individuals] = np.fmax(values, 0)
    return violations


def _discard_rounded_ties(trace: Trace, ties: Array, judged: Judged) -> None:
    """Mark a child unjudged if its genome differs from that of `ties[child]`, its tied parent."""
    tied = np.flatnonzero(ties != rows.NONE)
    for run_id, births in pedigrees(trace.session) if len(tied) else ():
        selected = tied[judged.run_id[tied] == run_id]
        pairs = np.array([selected, ties[selected]]) - trace.zeros[run_id]
        ids, indices = np.unique(pairs, return_inverse=True)
        child_words, parent_words = births.genomes(ids).words[indices]
        judged.verdict[selected[(child_words != parent_words).any(axis=1)]] = UNJUDGED


def _find_all_targets(
    steps: Steps, words: Array, starts: Array, zeros: Array, is_evaluated: Array
) -> Array:
    """Return each individual's DE target, as an id of its own run, or NONE."""
    targets = np.full(zeros[-1], rows.NONE, np.int32)
    if not len(words):
        return targets
    first, last, counts = (np.zeros(zeros[-1], np.int32) for _ in range(3))
    indices, births = zeros[steps.run_id] + steps.individual, steps.code & rows.BIRTH
    is_bred, is_crossover = births > rows.CREATION, births == rows.CROSSOVER
    first[indices[is_bred]], counts[indices[is_bred]] = steps.parent[is_bred], 1
    co_parent_counts = words[starts[:-1]]
    counts[indices[is_crossover]] += co_parent_counts
    last_offsets = words[starts[:-1] + co_parent_counts]
    last[indices[is_crossover]] = steps.individual[is_crossover] - last_offsets
    for run_id in np.unique(steps.run_id[is_crossover]):
        run = slice(zeros[run_id], zeros[run_id + 1])
        targets[run] = find_targets(first[run], last[run], counts[run], is_evaluated[run])
    return targets


@kernel
def _judge(
    steps: Steps,
    words: Array,
    starts: Array,
    zeros: Array,
    first_texts: Array,
    numbers: Array,
    scores: Scores,
    violations: Array,
    targets: Array,
    judged: Judged,
) -> tuple[Links, Array]:
    """Return the chains of operators, and the parent with which a child ties at a rounded score.

    A parent with no score stands for its own parents, and passes on its operator.
    """
    rivals, rival_ids = np.full(zeros[-1], np.nan), np.full(zeros[-1], rows.NONE, np.int32)
    ties = np.full(zeros[-1], rows.NONE, np.int32)
    links = [(rows.NONE, k) for k in range(len(numbers))]
    chains = {(rows.NONE, rows.NONE): rows.NONE}
    lists = 0
    for s in range(len(steps.code)):
        code, run_id = steps.code[s], steps.run_id[s]
        if not code & rows.BIRTH:
            continue
        i = zeros[run_id] + steps.individual[s]
        scored = scores.starts[i] < scores.starts[i + 1]
        now = scores.generations[scores.starts[i]] if scored else steps.generation[s]
        judged.run_id[i], judged.population[i] = run_id, code >> rows.POPULATION_SHIFT
        judged.generation[i], judged.operator[i] = now, rows.NONE
        judged.evaluations[i] = scores.first[i] if scored else steps.evaluations[s]
        judged.verdict[i], judged.gain[i] = UNJUDGED, 0.0
        if code & rows.BIRTH == rows.CREATION:
            continue
        mates = at = 0
        if code & rows.BIRTH == rows.CROSSOVER:
            at, mates, lists = starts[lists], words[starts[lists]], lists + 1
        earlier = rows.NONE
        for k in range(mates + 1):
            parent = i - np.int64(words[at + k]) if k else zeros[run_id] + steps.parent[s]
            place = latest(scores, parent, now)
            if place == rows.NONE and earlier == rows.NONE:
                earlier = judged.operator[parent]
            is_donor = targets[i] != rows.NONE and parent != zeros[run_id] + targets[i]
            other = rival_ids[parent] if place == rows.NONE else parent
            if is_donor or other == rows.NONE:
                continue
            score = rivals[parent] if place == rows.NONE else scores.values[place]
            best = rival_ids[i]
            if best == rows.NONE or (
                _verdict(score, rivals[i], violations[other], violations[best], 0) == BETTER
            ):
                rivals[i], rival_ids[i] = score, other
        operator = numbers[first_texts[run_id] + (code >> rows.NAME_SHIFT & rows.MAX_ID)]
        if earlier != rows.NONE:
            if (earlier, operator) not in chains:
                chains[earlier, operator] = _extended(links, earlier, operator)
            operator = chains[earlier, operator]
        judged.operator[i] = operator
        if scored and rival_ids[i] != rows.NONE:
            own = scores.values[latest(scores, i, now)]
            verdict = _verdict(own, rivals[i], violations[i], violations[rival_ids[i]], code)
            judged.verdict[i] = verdict
            judged.gain[i] = own - rivals[i] if verdict == BETTER and own > rivals[i] else 0.0
            # Only on the good side: on the other, such a score is a penalty, and ties are real.
            if verdict == EQUAL and own >= ROUNDED and code & rows.OUTCOME != rows.REPLACES:
                ties[i] = rival_ids[i]
    return links, ties


@routine
def _extended(links: Links, chain: int, operator: int) -> int:
    """An operator is named once, however often it was applied."""
    part = chain
    while part != rows.NONE:
        if links[part][1] == operator:
            return chain
        part = links[part][0]
    links.append((chain, operator))
    return len(links) - 1


@helper
def _verdict(own: float, rival: float, violation: float, rival_violation: float, code: int) -> int:
    if violation > 0 or rival_violation > 0:  # Deb's feasibility rule
        return EQUAL - (violation < rival_violation) + (violation > rival_violation)
    if np.isnan(own) or np.isnan(rival):
        return EQUAL + int(np.isnan(own)) - int(np.isnan(rival))
    if own == rival and abs(own) >= ROUNDED:  # The producer's own verdicts are exact.
        return EQUAL - (code & rows.IMPROVED != 0) + (code & rows.OUTCOME == rows.REJECTED)
    return EQUAL - (own > rival) + (own < rival)
