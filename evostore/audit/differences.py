"""Finds the first events in which a piece of a rerun differs from the log."""

from collections.abc import Iterator

import numpy as np

from evostore.events import rows
from evostore.events.segment import Columns, Piece
from evostore.jit import Array
from evostore.store.reader import Rows

Difference = tuple[int, str]  # at this seq
# Parts of a step's code, and which of the step's events each belongs to.
PARTS = {
    "kind": (rows.BIRTH, 0),
    "improved or hit": (rows.IMPROVED | rows.HIT, 1),
    "outcome": (rows.OUTCOME, 2),
}


def in_rows(name: str, parts: list[Rows], piece: Piece, end: int) -> Iterator[Difference]:
    """Of the "steps" or the "notes" before the event `end`. Each field gives its first."""
    again = getattr(piece, name)
    none = Rows(np.empty(0, rows.STEP if name == "steps" else rows.NOTE), piece.words[:0])
    logged, words = (np.concatenate(arrays) for arrays in zip(none, *parts, strict=True))
    count = int(np.searchsorted(again["seq"], end))
    if count > len(logged):
        yield int(again["seq"][len(logged)]), "the rerun has an event that the log has not"
    elif count < len(logged):
        yield int(logged["seq"][count]), "the log has an event that the rerun has not"
    logged = logged[:count]
    if name == "steps":
        yield from _in_words(logged, words, piece.words)
        if "generation" not in again:
            again = again | {
                "generation": again["individual"],
                "evaluation": again["individual"] + 1,
            }
    yield from _in_fields(logged, again, name == "steps")


def _in_fields(logged: Array, again: Columns, of_steps: bool) -> Iterator[Difference]:
    for field in logged.dtype.names or ():
        ours, theirs = logged[field], again[field][: len(logged)]
        unequal = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        for at in np.flatnonzero(unequal)[:1]:
            seq, code = int(min(logged["seq"][at], again["seq"][at])), logged["code"][at]
            born = of_steps and bool(code & rows.BIRTH)
            if field == "seq":
                yield seq, "the rerun has another kind of event"
            elif field == "word_count":
                listed = 0 if born or not code & rows.OUTCOME else int(min(ours[at], theirs[at]))
                yield seq + listed, "the rerun has other genes or other individuals"
            elif field == "code":
                changed = int(ours[at] ^ theirs[at]) * of_steps
                parts = ((part, i) for part, (bits, i) in PARTS.items() if changed & bits)
                part, later = next(parts, ("kind, name or form", 0))
                yield seq + later * born, f"the rerun differs in its {part}"
            else:
                later = born and field in ("fitness", "evaluation")
                yield seq + later, f"its {field} is {ours[at]}, but {theirs[at]} in the rerun"


def _in_words(steps: Array, words: Array, again: Array) -> Iterator[Difference]:
    starts = np.cumulative_sum(steps["word_count"], include_initial=True)
    size = min(starts[-1], len(again))
    for at in np.flatnonzero(words[:size] != again[:size])[:1]:
        place = np.searchsorted(starts, at, "right") - 1
        step = steps[place]
        if step["code"] & rows.BIRTH:
            yield int(step["seq"]), f"individual {step['individual']} has other genes in the rerun"
        else:
            listed = at - starts[place] if step["code"] & rows.OUTCOME else 0
            yield int(step["seq"] + listed), "the rerun chooses another individual"
