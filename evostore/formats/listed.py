"""What IOHprofiler and COCO share: an index lists runs, and a data file has a block for each."""

import re
from typing import Any, NamedTuple

import numpy as np

from evostore.formats.blocks import Blocks
from evostore.formats.files import File
from evostore.formats.logs import Array, Reading, Run, describe, starts_of

# ioh's own properties, and further objectives. Any other column is a parameter that was tracked.
METRIC = re.compile(r"(raw|current|transformed)_y(_best)?|penalty|violation|[Ffy]\d+")


class Entry(NamedTuple):
    """A run as its index has it."""

    facts: dict[str, Any]  # shared with others
    instance: int | None
    settings: dict[str, Any]
    length: int | None  # in evaluations; None if the run never ended
    best: Any = None  # what else the index says of it
    listed_in: File | None = None  # if it is truncated at this run
    stop_reason: str | None = None
    source_sample: str | None = None


def paired(
    entries: list[Entry], blocks: Blocks, file: File, reading: Reading, last_is_short: bool
) -> tuple[list[Entry], Blocks, Array]:
    """The runs that have both an entry and all their rows, those rows, and the blocks' places."""
    sizes = np.diff(starts_of(blocks.owners, len(blocks.headers)))
    listed = min(len(entries), len(sizes))
    kept = [i for i in range(listed) if sizes[i]]
    if kept and kept[-1] == len(sizes) - 1 and entries[kept[-1]].length is not None:
        kept = kept[:-1] if blocks.cut or last_is_short else kept

    idle = sum(entries[i].length == 0 and not sizes[i] for i in range(listed))
    if lost := len(entries) - len(kept) - idle:
        runs = f"{lost} of the {len(entries)} runs that its index lists"
        reading.fault(file, f"It is truncated: {runs} lack rows, and are left out.")
    if unlisted := np.count_nonzero(sizes[listed:]):
        runs = f"{unlisted} of its {len(sizes)} runs"
        reading.fault(file, f"{runs} are not in its index, and are left out.")
    for i in (i for i in kept if entries[i].length is None):
        reading.fault(
            entries[i].listed_in,
            f"It is truncated: run {i + 1} of {file.path.name} is unfinished. It is imported as "
            "a run that ended at its last row.",
        )
    return [entries[i] for i in kept], only(blocks, kept), np.array(kept, int)


def only(blocks: Blocks, kept: list[int]) -> Blocks:
    """The rows of these blocks, which are numbered anew."""
    if kept == list(range(len(blocks.headers))):
        return blocks
    blocks = blocks[np.isin(blocks.owners, kept)]
    blocks.owners = np.searchsorted(kept, blocks.owners)
    return blocks


def runs_of(
    entries: list[Entry], starts: Array, evaluations: Array, improving: Array, **facts: Any
) -> list[Run]:
    """`improving` marks the runs whose every improvement is in the log."""
    ends, sizes = evaluations[starts[1:] - 1].tolist(), np.diff(starts).tolist()
    runs: list[Run] = []
    alike = None
    for entry, end, size, improves in zip(entries, ends, sizes, improving.tolist(), strict=True):
        length = max(entry.length or 0, end)
        resolution = "full" if size == length else "improvements" if improves else "sampled"
        if alike != (alike := (entry[:3], resolution)):
            own = {"instance": entry.instance, "settings": entry.settings, "resolution": resolution}
            identity = describe(**facts | own | entry.facts)
        runs.append(Run(identity, length, "finished", entry.stop_reason, entry.source_sample))
    return runs


def tracked(columns: dict[str, Array]) -> dict[str, Any]:
    metrics = {name: column for name, column in columns.items() if METRIC.fullmatch(name)}
    parameters = {name: column for name, column in columns.items() if name not in metrics}
    return {"parameters": parameters, "metrics": metrics}


def all_of_each(holds: Array, starts: Array) -> Array:
    return np.logical_and.reduceat(holds, starts[:-1])
