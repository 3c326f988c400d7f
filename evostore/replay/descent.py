"""A few genomes of one run, from their own lines of descent and not from all its births."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from evostore.errors import StoreError
from evostore.events import rows
from evostore.events.genomes import holder
from evostore.jit import Array, kernel
from evostore.replay.pedigree import BIRTHS, COLUMNS, NO_GENOMES, Genomes, Pedigree, in_order
from evostore.store.session import Session

STRETCH = 1 << 20  # births that are read at once
LAST_FRAMED = "SELECT coalesce(max(individual), -1) FROM _keyframes WHERE individual <= ?"
FRAMED = f"""
    SELECT DISTINCT ON (individual) run_id, individual,
        {rows.CREATION | rows.WHOLE}::BIGINT AS code, {rows.NONE} AS parent, words
    FROM _keyframes WHERE individual BETWEEN {{}} AND {{}}"""


def genomes_of(session: Session, ids: Array) -> Genomes:
    """`ids` must ascend. It walks back a stretch at a time, to keyframes or to creations."""
    if len(ids) == 0:
        return NO_GENOMES
    parts, wanted = [], np.array(ids, np.int64)
    while len(wanted):
        [(framed,)] = session.rows(LAST_FRAMED, [wanted[-1]])
        if framed == wanted[-1]:
            found = _fetch(session, FRAMED.format(wanted[0], framed))
            found = found.filter(np.isin(found["individual"], wanted))
            wanted = np.setdiff1d(wanted, found["individual"])
        else:
            found, wanted = _stretch(session, max(framed + 1, wanted[-1] - STRETCH), wanted)
        parts.append(found)
    births = in_order(pa.concat_tables(reversed(parts)))
    kept, parents = births["individual"].to_numpy(), births["parent"].to_numpy()
    places = np.where(
        parents == rows.NONE, parents, np.searchsorted(kept, parents)
    )  # rows, not ids
    pedigree = Pedigree.of(births, places.astype(np.int32))
    return replace(pedigree.genomes(np.searchsorted(kept, ids)), ids=ids)


def _stretch(session: Session, first: int, wanted: Array) -> tuple[pa.Table, Array]:
    """The births from `first` on that the `wanted` need, and whom they need before those."""
    start = max(first - 1, 0)  # A twin's words are in the birth before it.
    query = f"SELECT {COLUMNS} {BIRTHS} AND individual BETWEEN {start} AND {wanted[-1]}"
    births = in_order(_fetch(session, query))
    parents, codes = np.array(births["parent"], np.int64), np.array(births["code"])
    if len(births) != wanted[-1] + 1 - start or (parents >= start + np.arange(len(births))).any():
        raise StoreError("The run's births are damaged. `evostore audit` shows where.")
    needed, holders = _lines(codes, parents - start, wanted - start, first - start)
    found = births.take(holders)
    for name in "individual", "parent":
        found = found.set_column(found.column_names.index(name), name, births[name].take(needed))
    earlier = np.concatenate([wanted, parents[needed]])
    return found, np.unique(earlier[(earlier >= 0) & (earlier < first)])


def _fetch(session: Session, query: str) -> pa.Table:
    return session.wait_for(lambda: session.db.sql(query).to_arrow_table())


@kernel
def _lines(codes: Array, parents: Array, ids: Array, first: int) -> tuple[Array, Array]:
    """These rows, their first parents and so on, back to `first`; and where their words are."""
    flagged = np.zeros(len(parents), np.bool_)
    for row in ids:
        while row >= first and not flagged[row]:
            flagged[row] = True
            row = parents[row]
    needed = np.flatnonzero(flagged)
    return needed, np.array([holder(codes, int(row)) for row in needed])
