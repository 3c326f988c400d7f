"""How many different phenotypes a population holds."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evostore.grammar.mappings import INVALID
from evostore.progress import progress_bar
from evostore.replay.frames import Frames, frames
from evostore.replay.phenotypes import Grammar, logged_grammar
from evostore.store.database import Database

TIMELINE = {"run_id": pl.Int32, "population": pl.Int32, "generation": pl.Int32}
MEASURES = {"size": pl.Int32, "valid": pl.Int32, "distinct_count": pl.Int32, "reason": pl.String}


def phenotype_diversity(database: Database, run_ids: Sequence[int], window: int) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=TIMELINE | {"evaluations": pl.Int64} | MEASURES)]
    with progress_bar("Mapping phenotypes", len(run_ids)) as show:
        for done, run_id in enumerate(run_ids, 1):
            with database.read([run_id]) as session:
                grammar, stretches = logged_grammar(session), frames(session, window)
            parts += [s.timeline.hstack(_measure(s, grammar)) for s in stretches]
            show(done)
    share = pl.when(pl.col("valid") > 0).then(pl.col("distinct_count") / pl.col("valid"))
    return pl.concat(parts).select(
        pl.exclude("reason"), share.alias("unique_phenotype_fraction"), "reason"
    )


def _measure(stretch: Frames, grammar: Grammar) -> pl.DataFrame:
    sizes = (stretch.ends - stretch.starts).tolist()
    if grammar.mapper is None or not grammar.fits(stretch.genomes):
        reason = "no_grammar" if grammar.mapper is None else "not_whole_genomes"
        return pl.DataFrame([(m, None, None, reason) for m in sizes], MEASURES, orient="row")
    classes = grammar.mapper.classes(stretch.genomes.words, grammar.n)[stretch.members]
    rows = []
    for start, m in zip(stretch.starts, sizes, strict=True):
        members = classes[start : start + m]
        valid = members[members != INVALID]
        lack = None if len(valid) else "no_phenotype" if m else "empty"
        rows.append((m, len(valid), len(np.unique(valid)), lack))
    return pl.DataFrame(rows, MEASURES, orient="row")
