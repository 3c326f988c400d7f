"""One individual, one population or one set of parameters, as it was. Each reads one run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evostore.errors import QueryError
from evostore.events.rows import MAX_ID, OUTCOME, REMOVED, SURVIVED
from evostore.jit import Array
from evostore.replay.descent import genomes_of
from evostore.replay.pedigree import pedigrees
from evostore.replay.phenotypes import logged_grammar
from evostore.store.objectives import require_one
from evostore.store.session import Session

BIRTHS = """(
    SELECT *, 'creation' AS birth, []::INTEGER[] AS parents FROM creations
    UNION ALL BY NAME SELECT *, 'mutation' AS birth, [parent] AS parents FROM mutations
    UNION ALL BY NAME SELECT *, 'crossover' AS birth FROM crossovers
)"""
RECENT = 1 << 16  # individuals
FRAMED = """
    SELECT generation, count(*), max(individual) FROM _keyframes
    WHERE population = $population AND generation <= $generation
    GROUP BY 1 UNION ALL SELECT -1, 0, 0 ORDER BY 1 DESC LIMIT 1"""
GROWTH = f"""
    SELECT coalesce(sum(CASE code & {OUTCOME}
        WHEN {SURVIVED} THEN len(words) WHEN {REMOVED} THEN -len(words) END), 0)::BIGINT,
        coalesce(max(individual), 0)
    FROM _all_steps
    WHERE _population(code) = $population AND generation BETWEEN $since AND $generation"""
SINCE = "SELECT min(generation) FROM _all_steps WHERE individual >= ?"
MEMBERS = """
    WITH present AS (
        SELECT individual, sum(CASE outcome WHEN 'survived' THEN 1 ELSE -1 END) AS copies
        FROM selections
        WHERE population = $population AND generation BETWEEN $since AND $generation
            AND individual >= $first AND outcome IN ('survived', 'removed')
        GROUP BY individual HAVING copies > 0
    ), scored AS (
        SELECT individual, arg_max(fitness, seq) AS fitness
        FROM _scores SEMI JOIN present USING (individual)
        WHERE generation BETWEEN $since AND $generation GROUP BY individual
    )
    SELECT individual::BIGINT AS individual, copies::BIGINT AS copies, fitness
    FROM present LEFT JOIN scored USING (individual) ORDER BY 1"""


@dataclass(frozen=True, eq=False)
class Individual:
    id: int
    generation: int
    population: int
    parents: tuple[int, ...]
    operator: str | None
    genome: Array
    fitness: float | None  # None if it was never evaluated
    collaborators: tuple["Individual", ...] = ()  # of the best: who reached `fitness` with it
    objectives: Array | None = None  # if the run has several

    @property
    def solution(self) -> Array:
        """Its genome joined with its collaborators', in order of population."""
        team = sorted((self, *self.collaborators), key=lambda member: member.population)
        return np.concatenate([member.genome for member in team])


@dataclass(frozen=True, eq=False)
class Population:
    """The members in order of id, with a row for each copy."""

    generation: int
    ids: Array
    genomes: Array
    fitness: Array  # the latest at that time; NaN for a member not yet evaluated
    phenotypes: list[list[str] | None] | None = None  # if they were asked for
    objectives: Array | None = None  # one row each, if the run has several

    def __len__(self) -> int:
        return len(self.ids)

    def table(self, compact: bool = False) -> pl.DataFrame:
        """A row for each member. `compact` writes genomes of digits as text, such as 0110."""
        genomes = [genome.tolist() for genome in self.genomes]
        if compact and all(
            gene in range(10) and isinstance(gene, int) for x in genomes for gene in x
        ):
            genomes = ["".join(map(str, genome)) for genome in genomes]
        table = pl.DataFrame({"individual": self.ids, "fitness": self.fitness, "genome": genomes})
        if self.objectives is not None:
            table = table.with_columns(objectives=pl.Series(self.objectives).arr.to_list())
        if self.phenotypes is None:
            return table
        phenotypes = pl.Series("phenotype", self.phenotypes, pl.List(pl.String))
        return table.with_columns(phenotypes.list.join(" ") if compact else phenotypes)


def individual(session: Session, wanted: int) -> Individual:
    births = f"SELECT generation, population, parents, operator FROM {BIRTHS} WHERE individual = ?"
    if not (found := session.rows(births, [wanted])):
        raise no_individual(wanted, session.rows(f"SELECT count(*) FROM {BIRTHS}")[0][0])
    [(generation, home, parents, operator)] = found
    latest = "SELECT arg_max(fitness, seq) FROM _scores WHERE individual = ?"
    [(fitness,)] = session.rows(latest, [wanted])
    ids = np.array([wanted])
    genome, objectives = genomes_of(session, ids).decode()[0], _objectives(session, ids, MAX_ID)
    own = None if objectives is None else objectives[0]
    return Individual(wanted, generation, home, tuple(parents), operator, genome, fitness, (), own)


def no_individual(wanted: int, born: int) -> QueryError:
    return QueryError(f"The run has no individual {wanted}: it has {born}, with ids from 0.")


def best(session: Session) -> Individual | None:
    require_one(session, "objective=1")
    last = "SELECT individual, fitness, evaluation FROM improvements ORDER BY 3 DESC LIMIT 1"
    if not (found := session.rows(last)):
        return None
    [(winner, fitness, evaluation)] = found
    if winner is None:
        raise QueryError(
            f"The run's best fitness is {fitness}, at evaluation {evaluation}, "
            "but its log does not hold that genome."
        )
    team = "SELECT unnest(collaborators) FROM evaluations WHERE evaluation = ?"
    others = tuple(individual(session, other) for (other,) in session.rows(team, [evaluation]))
    return replace(individual(session, winner), fitness=fitness, collaborators=others)


def phenotype(session: Session, wanted: int) -> list[str] | None:
    individual(session, wanted)  # It raises if there is none.
    return logged_grammar(session).phenotypes(genomes_of(session, np.array([wanted])))[0]


def everyone(session: Session) -> Callable[[int], tuple[Array, int]]:
    """Looks up the genome and the population of any individual, with no further query."""
    [(_, pedigree)] = pedigrees(session)
    return lambda i: (pedigree.genomes(np.array([i])).decode()[0], pedigree.population_of(i))


def members(session: Session, generation: int | None, which: int) -> tuple[int, pl.DataFrame]:
    """The generation meant, and each member's id, copies and fitness."""
    if session.rows("FROM _runs WHERE engine = 'imported'"):
        raise QueryError("The run is imported, and its log holds no populations.")
    generation = check_moment(session, generation, which)
    # Not through `members`, which works out every generation before it picks one.
    moves = {"population": which, "generation": generation}
    [(framed, size, youngest)] = session.rows(FRAMED, moves)
    [(growth, born)] = session.rows(GROWTH, moves | {"since": framed + 1})
    size, last = size + growth, max(youngest, born)
    reach = RECENT + 4 * size
    while True:  # Members are mostly young, so it looks ever further back until it has them all.
        first = last - reach
        [(since,)] = session.rows(SINCE, [first]) if first > 0 else [(0,)]
        present = session.frame(MEMBERS, moves | {"first": first, "since": since})
        if present["copies"].sum() == size or first <= 0:
            return generation, present
        reach *= 16


def population(session: Session, generation: int | None, which: int, mapped: bool) -> Population:
    generation, present = members(session, generation, which)
    ids, copies, fitness = (column.to_numpy() for column in present)
    genomes, rows = genomes_of(session, ids), np.repeat(np.arange(len(ids)), copies)
    found = Population(generation, ids[rows], genomes.decode()[rows], fitness[rows])
    found = replace(found, objectives=_objectives(session, found.ids, generation))
    if not mapped:
        return found
    phenotypes = logged_grammar(session).phenotypes(genomes)
    return replace(found, phenotypes=[phenotypes[row] for row in rows])


def parameters(session: Session, generation: int | None, which: int) -> dict[str, float | str]:
    in_force = session.rows(
        "SELECT name, arg_max_null(new_value, seq), arg_max_null(new_text, seq) "
        "FROM parameter_changes WHERE population = ? AND generation <= ? GROUP BY 1 ORDER BY 1",
        [which, check_moment(session, generation, which)],
    )
    return {name: value if text is None else text for name, value, text in in_force}


def check_moment(session: Session, generation: int | None, which: int) -> int:
    [(last,)] = session.rows("SELECT coalesce(max(generations), 0) FROM _progress")
    if generation is not None and not 0 <= generation <= last:
        raise QueryError(f"The run has no generation {generation}. It has 0 to {last}.")
    if which != 0:
        known = [p for (p,) in session.rows("SELECT DISTINCT population FROM _timeline ORDER BY 1")]
        if which not in known:
            raise QueryError(f"The run has no population {which}. It has {known}.")
    return int(last if generation is None else generation)


def _objectives(session: Session, ids: Array, generation: int) -> Array | None:
    """The latest of each, and NaN for those not yet evaluated."""
    [(count,)] = session.rows("SELECT len(maximize_each) FROM _runs")
    if count is None:
        return None
    latest = (
        "SELECT individual, arg_max(objectives, seq) FROM evaluations "
        "WHERE generation <= ? AND individual IN (SELECT unnest(?::INTEGER[])) GROUP BY 1"
    )
    known = dict(session.rows(latest, [generation, ids]))
    return np.array([known.get(i, [np.nan] * count) for i in ids.tolist()]).reshape(-1, count)
