"""An event that is appended to a run by someone other than its producer."""

from evostore.events.digest import chained
from evostore.events.segment import Mark, Piece


def afterword(uuid: str, digest: str, mark: Mark) -> Piece:
    """For the run whose ledger ends at `mark.seq`, with this `digest`."""
    return Piece.of_mark(uuid, chained(digest, mark), mark)
