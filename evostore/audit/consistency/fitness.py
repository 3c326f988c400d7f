"""Evaluates each logged genome again, and puts evaluations in their true order."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evostore.audit.consistency.genomes import Sizes, replayed
from evostore.audit.consistency.history import History
from evostore.audit.consistency.verdicts import get_deciding_fitness
from evostore.audit.findings import Unchecked, require
from evostore.audit.origin import LIBRARIES, Origin
from evostore.engines.setup import generator
from evostore.events import rows
from evostore.events.bits import unpack, word_count
from evostore.jit import Array, fix_type, kernel
from evostore.problems.problem import Objective, no_order
from evostore.problems.rounding import is_rounded_optimum

ROUNDING = 1e-12  # Another machine may round a sine or a power otherwise.


class Judge(NamedTuple):
    fitness: Callable[[Array, int, Array], float]
    order: Callable[[Array, Array, Array], int]
    n: int
    data: Array


def check_shapes(history: History, origin: Origin, sizes: Sizes) -> None:
    """That genomes are such as the engine makes, which is all that its problem can take."""
    births, settings = history.births, origin.settings["engine"]
    gene, lengths = births.code & rows.GENE, sizes.lengths
    if origin.engine.traits.genome == "bits":
        fits = (gene == rows.BIT) & (lengths == origin.layout.length)
    else:
        fits = (settings["min_length"] <= lengths) & (lengths <= settings["max_length"])
        fits = (gene == rows.INTEGER) & (fits | (births.population > 0))
    require(fits, births.seq, "a genome of {} genes is not one that the engine makes", lengths)
    crossed = births.where((births.code & rows.BIRTH == rows.CROSSOVER) & (gene == rows.BIT))
    require(history.first_words(crossed) == 1, crossed.seq, "it has not two parents")
    mates = crossed.individual - history.listed(crossed, 1, np.ones(crossed.count, int)).word
    for part, x, _ in replayed(history, np.c_[crossed.individual, crossed.parent, mates]):
        foreign: Any = ((x[:, 0] ^ x[:, 1]) & (x[:, 0] ^ x[:, 2])).any(axis=1)
        require(~foreign, crossed.seq[part], "the child has a bit that neither parent has")


def check_fitness(history: History, origin: Origin) -> None:
    judge, _alive = _judge(origin)
    logged, here = origin.identity.settings, origin.problem.logged(origin.settings["problem"])
    for library in {*LIBRARIES} & here.keys():
        if logged.get(library) != here[library]:
            raise Unchecked(f"it used {library} {logged.get(library)}, not {here[library]}")
    done, true_fitness = history.evaluations, get_deciding_fitness(history)
    true_objective = origin.plan().build_true_objective() if origin.problem.true_fitness else None
    true_judge = true_objective and _build_judge(origin, true_objective)
    for part, genomes, widths in _solutions(history, origin):
        due, found = _evaluate(judge, genomes, widths), done.fitness[part]
        same = _match_fitness(origin, found, due)
        detail = "individual {} has the fitness {}, but its genome gives {}"
        require(same, done.seq[part], detail, done.individual[part], found, due)
        invalid = due.view(np.int64) == rows.UNMAPPED_BITS
        detail = "the log is wrong on whether the individual has a phenotype"
        require(invalid == (done.code[part] & rows.INVALID != 0), done.seq[part], detail)
        if true_judge:
            due = _evaluate(true_judge, genomes, widths)
        found = true_fitness[part]
        same = _match_fitness(origin, found, due)
        detail = "individual {} has the true fitness {}, but its genome gives {}"
        require(same, done.seq[part], detail, done.individual[part], found, due)


def _match_fitness(origin: Origin, logged: Array, computed: Array) -> Array:
    same = np.isclose(logged, computed, 0 if origin.exact else ROUNDING, 0, equal_nan=True)
    optimum, n = origin.identity.optimum, origin.identity.n
    if optimum is not None and (origin.problem.code or origin.problem.python):
        # An engine logs a declared optimum in place of a value that misses it by rounding.
        for i in np.flatnonzero(~same & (logged == optimum)):
            same[i] = is_rounded_optimum(float(computed[i]), float(optimum), n)
    return same


def levels(scores: Array, ties: Array | None = None) -> Array:
    """The place of each among the distinct scores, from 1. NaN has 0. `ties` order equal ones."""
    level = np.where(np.isnan(scores), 0, 1 + np.unique(scores, return_inverse=True)[1])
    if ties is None:
        return level
    return levels(
        np.where(level > 0, np.unique(level << 32 | ties, return_inverse=True)[1], np.nan)
    )


def exact_levels(history: History, origin: Origin) -> Array:
    """The level of each evaluation, and last that of the optimum, with no rounding."""
    (judge, objective), done = _judge(origin), history.evaluations
    assert objective.optimal is not None
    parts = [genomes for _, genomes, _ in _solutions(history, origin)]
    genomes = np.concatenate([*parts, objective.optimal[None]])
    optimum = _evaluate(judge, genomes[-1:], np.array([genomes.shape[1]]))
    level = levels(history.sign * np.r_[done.fitness, optimum])
    # A quicksort of all the ties at once: each round splits every level around one of its members.
    tied = np.random.default_rng(0).permutation(len(level))
    while len(tied):
        pivots = np.empty(level.max() + 1, np.int64)
        pivots[level[tied]] = tied
        sides = history.sign * _compare(judge, genomes, tied, pivots[level[tied]])
        level *= 3
        level[tied] += sides
        level, tied = levels(level), tied[sides != 0]
    return level


def _judge(origin: Origin) -> tuple[Judge, Objective]:
    """The objective must be kept for as long as the judge is used."""
    identity, problem = origin.identity, origin.problem
    settings = problem.for_run(origin.settings["problem"], generator(identity))
    objective = problem.objective(identity.n, settings, origin.engine.traits.genome)
    return _build_judge(origin, objective), objective


def _build_judge(origin: Origin, objective: Objective) -> Judge:
    n = origin.identity.n or 0
    judge = Judge(objective.fitness, objective.order or no_order(), n, objective.data)
    fix_type(judge)
    return judge


def _solutions(history: History, origin: Origin) -> Iterator[tuple[slice, Array, Array]]:
    """What was evaluated, some at a time: the words, and how many of them each has."""
    done, team, species = history.evaluations, history.collaborators, origin.layout.populations
    joined = np.bincount(team.row, minlength=done.count) == species - 1
    require(joined, done.seq, "it has not one collaborator from each other species")
    teams = np.c_[done.individual, team.word.reshape(done.count, species - 1)]
    homes = history.births.population[teams]
    in_order = np.argsort(homes, axis=1)
    teams, homes = (np.take_along_axis(array, in_order, 1) for array in (teams, homes))
    detail = "it does not join one individual from each population"
    require((homes == np.arange(species)).all(axis=1), done.seq, detail)
    for part, words, lengths in replayed(history, teams):
        if origin.engine.traits.genome != "bits":
            require((words >> 4 == 0).all(axis=(1, 2)), done.seq[part], "a gene is no hex digit")
            yield part, words[:, 0], lengths[:, 0].astype(np.int64)
            continue
        if species > 1:
            bits = unpack(words, origin.layout.length).reshape(len(words), -1)
            octets = np.packbits(bits, axis=1, bitorder="little")
            missing = 8 * word_count(bits.shape[1]) - octets.shape[1]
            words = np.pad(octets, ((0, 0), (0, missing))).view(np.int64)
        words = words.reshape(len(words), -1)
        yield part, words, np.full(len(words), words.shape[1])


@kernel
def _evaluate(judge: Judge, genomes: Array, widths: Array) -> Array:
    fitness = np.empty(len(genomes))
    for i in range(len(genomes)):
        fitness[i] = judge.fitness(genomes[i][: widths[i]], judge.n, judge.data)
    return fitness


@kernel
def _compare(judge: Judge, genomes: Array, these: Array, those: Array) -> Array:
    signs = np.empty(len(these), np.int64)
    for i in range(len(these)):
        signs[i] = judge.order(genomes[these[i]], genomes[those[i]], judge.data)
    return signs
