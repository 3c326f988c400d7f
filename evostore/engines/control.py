"""How an engine shows a generation to the controller, and logs what that decides."""

import numpy as np

from evostore.engines.populations import BEST, Population, compare, extreme
from evostore.engines.run import Run, finished
from evostore.events import rows
from evostore.events.buffer import log_note
from evostore.jit import helper

LEDGER = rows.record(logged="f8", lowest="f8", highest="f8", name="i8")


class OutOfBounds(Exception):
    """The controller set a parameter to a value that the engine cannot use."""


@helper
def score(run: Run, fitness: float) -> float:
    """Higher is better, and no fitness is worst."""
    return -np.inf if np.isnan(fitness) else run.log.head.sign * fitness + 0.0  # never -0.0


@helper
def review(run: Run, old: Population, children: Population, elitist: bool) -> None:
    """Fills in `seen`. `elitist` says whether the old best stays if all children are worse."""
    seen, elite, best = run.seen, extreme(run, old, BEST), extreme(run, children, BEST)
    seen.trend, seen.offspring, seen.successes = 0, len(children.ids), 0
    for i in range(len(children.ids)):
        verdict = compare(run, children, i, old, elite)
        seen.successes += verdict >= 0
        if i == best:
            seen.trend = verdict
    before, after = score(run, old.fitness[elite]), score(run, children.fitness[best])
    if before == after and seen.trend:
        # Rounding hid the difference. One step down keeps `after >= before` true to the facts.
        lower = np.nextafter(before, -np.inf)
        before, after = (lower, after) if seen.trend > 0 else (before, lower)
    seen.generation, seen.before, seen.after = run.log.head.generation, before, after
    seen.fitness = before if elitist and seen.trend < 0 else after
    if run.per_child:
        seen.best_rate = children.rates[best]


@helper
def introduce(run: Run, members: Population) -> None:
    """Fills in `seen` for generation 0, which nobody bred."""
    seen, best = run.seen, extreme(run, members, BEST)
    seen.before = seen.after = seen.fitness = score(run, members.fitness[best])


@helper
def end_generation(run: Run) -> None:
    """What the controller changes is logged in the next generation, which it governs."""
    run.log.head.generation += 1
    if not (run.per_child or finished(run)):
        decide(run)


@helper
def brood_size(run: Run) -> int:
    return int(run.params.offspring + 0.5)


@helper
def before_child(run: Run, child: int) -> float:
    """Returns the mutation rate for this child. The log needs room for one note."""
    if run.per_child:
        run.seen.child = child
        decide(run)
    return run.params.mutation_rate  # type: ignore[no-any-return]


@helper
def decide(run: Run) -> None:
    seen, head = run.seen, run.log.head
    seen.evaluations = head.evaluations
    why = run.rule(seen, run.params, run.state, run.rng, run.rule_settings)
    for i in range(len(run.values)):
        value, entry = run.values[i], run.ledger[i]
        if value == entry.logged:
            continue
        if not entry.lowest <= value <= entry.highest:
            raise OutOfBounds
        entry.logged = value
        if i == 0:
            head.rate_seq = run.rate.seq = head.seq
        kind = rows.DECISION | rows.KEPT * (seen.fitness != seen.after) | rows.CHILD * run.per_child
        note = log_note(run.log, kind, entry.name, value, run.reasons[why])
        note.before, note.after, note.trend = seen.before, seen.after, seen.trend
        note.offspring, note.successes = seen.offspring, seen.successes
        note.child, note.best_rate = seen.child, seen.best_rate
