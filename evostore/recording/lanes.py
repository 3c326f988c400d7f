"""All that mutants of one population and operator have in common, worked out once.

`Recorder.mutate` then needs no further call, which halves its time.
"""

from array import array
from collections.abc import Callable
from struct import Struct
from typing import Any

import numpy as np

from evostore.events import rows
from evostore.recording.roster import Roster
from evostore.recording.tape import BIRTH, SHARED, VARYING

# A genome's dtype and shape, what packs a call, the start of that call, and `Roster.evaluated`.
Lane = tuple[np.dtype[Any], tuple[int], Callable[..., bytes], bytes, "array[int]"]


def lane(home: Roster, operator: int) -> Lane:
    shape = home.shape
    assert shape is not None and shape.length is not None
    words = -(-shape.length * shape.dtype.itemsize // 8)
    flags = rows.MUTATION | rows.EVALUATED | shape.gene
    start = Struct(f"={SHARED}").pack(
        BIRTH, home.number, 0, words, words, flags, operator, shape.length
    )
    whole = Struct(f"={len(start)}s{VARYING}{8 * words}s{8 * words}s")  # It pads with zeros.
    return shape.dtype, (shape.length,), whole.pack, start, home.evaluated
