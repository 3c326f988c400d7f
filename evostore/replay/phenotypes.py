"""Phenotypes are not logged. They follow from the genomes and the grammar in a run's settings."""

import json
from dataclasses import dataclass

from evostore.errors import QueryError, SpecError
from evostore.events import rows
from evostore.grammar import Mapper
from evostore.replay.pedigree import Genomes
from evostore.store.session import Session


@dataclass(frozen=True)
class Grammar:
    """What one run logged of its mapping."""

    run_id: int
    n: int
    mapper: Mapper | None

    def fits(self, genomes: Genomes) -> bool:
        """Not so for the members of a species, each of which is only a part of a genome."""
        return bool(genomes.gene == rows.BIT and (genomes.lengths == self.n).all())

    def phenotypes(self, genomes: Genomes) -> list[list[str] | None]:
        if self.mapper is None:
            raise QueryError(
                f"Run {self.run_id} has no phenotypes: its settings hold no grammar with a "
                "mapping, as those of parity or klandscapes do."
            )
        if not self.fits(genomes):
            raise QueryError(
                f"The grammar of run {self.run_id} maps strings of {self.n} bits, and these "
                "individuals are not such strings, so they have no phenotypes of their own."
            )
        return [self.mapper.phenotype(x, self.n) for x in genomes.words]


def logged_grammar(session: Session) -> Grammar:
    """Of the one run that the session sees."""
    [(run_id, n, settings)] = session.rows("SELECT run_id, coalesce(n, 0), settings FROM runs")
    try:
        return Grammar(run_id, n, Mapper(**json.loads(settings)["grammar"]))
    except (KeyError, TypeError, SpecError):  # A recorded run may mean anything by "grammar".
        return Grammar(run_id, n, None)
