"""Looks into one run: its events, and any moment of it, replayed."""

import operator
from typing import TYPE_CHECKING

import polars as pl

from evostore.api.store.base import RunName, StoreBase
from evostore.errors import QueryError, unknown

if TYPE_CHECKING:
    from evostore.replay.moments import Individual, Population

EVENT_KINDS = (
    "started",
    "creation",
    "mutation",
    "crossover",
    "evaluation",
    "selection",
    "standstill",
    "metric",
    "parameter_change",
    "ended",
    "retracted",
)


class WithReplay(StoreBase):
    def events(
        self,
        run: RunName,
        *,
        kind: str | None = None,
        generation: int | None = None,
        limit: int | None = None,
    ) -> pl.DataFrame:
        """The events of a run, in order."""
        if kind is not None and kind not in EVENT_KINDS:
            raise QueryError(unknown("kind of event", kind, EVENT_KINDS))
        if limit is not None and limit < 0:
            raise QueryError(f"limit must be 0 or more, not {limit}.")
        conditions = ["true"]
        if kind is not None:
            conditions.append(f"kind = '{kind}'")
        if generation is not None:
            conditions.append(f"generation = {operator.index(generation)}")
        if limit is not None and len(conditions) == 1:
            conditions.append(f"seq < {operator.index(limit)}")  # lets DuckDB skip the rest
        with self._read(run) as session:
            query = f"FROM events WHERE {' AND '.join(conditions)} ORDER BY seq LIMIT ?"
            return session.frame(query, [limit])

    def population(
        self,
        run: RunName,
        generation: int | None = None,
        population: int = 0,
        *,
        phenotypes: bool = False,
    ) -> "Population":
        """The population at the end of a generation, by default the last."""
        from evostore.replay import moments

        with self._read(run) as session:
            return moments.population(session, generation, population, phenotypes)

    def locus_diversity(
        self, run: RunName, generation: int | None = None, population: int = 0
    ) -> pl.DataFrame:
        """Each locus's entropy, or for reals its standard deviation, in one population."""
        from evostore.analysis.diversity import per_locus
        from evostore.replay.frames import get_sequence_runs
        from evostore.replay.pedigree import pedigrees

        genomes = self.population(run, generation, population).genomes
        with self._read(run) as session:
            declared = pedigrees(session) if get_sequence_runs(session) else ()
            is_sequence = any(births.holds_sequences(population) for _, births in declared)
        return per_locus(genomes, is_sequence)

    def parameters(
        self, run: RunName, generation: int | None = None, population: int = 0
    ) -> dict[str, float | str]:
        """The parameter values in force in a generation, by default the last."""
        from evostore.replay import moments

        with self._read(run) as session:
            return moments.parameters(session, generation, population)

    def individual(self, run: RunName, individual: int) -> "Individual":
        """Anyone who was ever born, with their last fitness or credit."""
        from evostore.replay import moments

        with self._read(run) as session:
            return moments.individual(session, operator.index(individual))

    def phenotype(self, run: RunName, individual: int) -> list[str] | None:
        """The terminals that the run's grammar derives from a genome, or None if it is invalid."""
        from evostore.replay import moments

        with self._read(run) as session:
            return moments.phenotype(session, operator.index(individual))

    def best(self, run: RunName, *, objective: int | None = None) -> "Individual":
        """The first individual to reach the run's best fitness, with that and its collaborators."""
        from evostore.replay import moments

        with self._read(run, objective) as session:
            if (found := moments.best(session)) is None:
                raise QueryError(f"Run {run} has no best: none of its fitness values is a number.")
            return found
