"""Compares a store with digests that were published earlier."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evostore.audit.claims import Claim
from evostore.audit.findings import Audit, Fault
from evostore.errors import QueryError

MAX_FILE_BYTES = 2 << 30
DIGEST = re.compile(r"\b[0-9a-f]{64}\b")
HEADER = re.compile(r"""(^|[,;\t|])[ "']*digest[ "']*([,;\t|]|$)""", re.IGNORECASE)
HOW = "Write one with: evostore audit --publish digests.csv"


class Published(NamedTuple):
    place: str  # in the file
    digest: str
    uuid: str  # or nothing
    key: str  # or nothing


def read_published(path: Path) -> list[Published]:
    """A table with a column `digest`, as CSV or JSON, or a list with one digest on each line."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise QueryError(f"{path} is larger than a list of digests may be (2 GB).")
        # Digests and uuids are ASCII, so it does not matter how other letters were saved.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise QueryError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise QueryError(f"{path} is not UTF-8 text. Save it as CSV with that encoding.")
    found = []
    try:
        for place, row in _rows(text):
            cells = {str(name).strip(" \"'").lower(): str(x or "").lower() for name, x in row}
            if len(digests := DIGEST.findall(given := cells.get("digest", ""))) != 1:
                raise QueryError(
                    f"{path}, {place}: expected one digest of 64 hex digits, not {given!r:.100}. "
                    f"{HOW}"
                )
            names = (re.sub("[^0-9a-f-]", "", cells.get(name, "")) for name in ("uuid", "key"))
            found.append(Published(f"{path.name}, {place}", digests[0], *names))
    except (csv.Error, json.JSONDecodeError, AttributeError, RecursionError) as error:
        raise QueryError(f"{path} is not a table of runs ({error}). {HOW}") from None
    if not found:
        raise QueryError(f"{path} holds no digests. {HOW}")
    return found


def _rows(text: str) -> Iterator[tuple[str, list[tuple[str, object]]]]:
    if text.lstrip().startswith("["):
        yield from ((f"item {i}", [*row.items()]) for i, row in enumerate(json.loads(text), 1))
        return
    lines = text.split("\n")
    for top, line in enumerate(lines):
        if header := HEADER.search(line):
            csv.field_size_limit(MAX_FILE_BYTES - 1)  # A run's settings are one cell.
            delimiter = header[1] or header[2] or ","
            table = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
            names = next(table)
            for cells in table:
                if cells != names and _says_something("".join(cells)):
                    yield f"line {top + table.line_num}", [*zip(names, cells, strict=False)]
            return
    for number, line in enumerate(lines, 1):
        if _says_something(line):
            yield f"line {number}", [("digest", line)]


def _says_something(line: str) -> bool:
    return not line.lstrip().startswith("#") and any(map(str.isalnum, line))


def check_published(
    audit: Audit, claims: dict[int, Claim], published: list[Published], whole_store: bool
) -> None:
    """A run is found by its uuid, or else by its digest, which a rerun elsewhere shares."""
    by_uuid = {claim.ledger[0].uuid: run_id for run_id, claim in claims.items() if claim.ledger}
    named = {by_uuid[row.uuid] for row in published if row.uuid in by_uuid}
    # Each of the others can stand for one row. Those that end with the digest come first.
    by_digest = defaultdict(list)
    for run_id in claims.keys() - named:
        for entry in (ledger := claims[run_id].ledger):
            by_digest[entry.digest].append((entry is ledger[-1], -run_id))
    seen = set()
    for row in published:
        if row.uuid and row[1:] in seen:
            continue
        seen.add(row[1:])
        found = by_uuid.get(row.uuid)
        if found is None:
            free = (option for option in by_digest[row.digest] if -option[1] not in named)
            found = next((-run for _, run in sorted(free, reverse=True)), None)
        if found is not None:
            named.add(found)
            with audit.checking("published", found):
                _compare(claims[found], row, intact=not audit.failed("digests", found))
        elif whole_store:
            gone = f"{row.place}: no run has the digest {row.digest}"
            audit.note(
                "published", None, Fault(gone + f", or the uuid {row.uuid}" * bool(row.uuid))
            )
    audit.skip(["published"], claims, "not in the file of digests")


def _compare(claim: Claim, row: Published, intact: bool) -> None:
    if not intact:
        raise Fault(f"its events do not give the digest in {row.place}")
    then = next((entry for entry in claim.ledger if entry.digest == row.digest), None)
    if then is None:
        raise Fault(f"its digest is {claim.ledger[-1].digest}, not the one in {row.place}")
    if row.uuid == then.uuid and row.key not in ("", claim.details[0]["key"]):
        raise Fault(f"its key is not the one in {row.place}, so its experiment was renamed", 0)
    if then is not claim.ledger[-1]:
        if claim.retracted:
            reason = claim.details[-1]["reason"]
            raise Fault(f"retracted since it was published: {reason}", claim.marks[-1].seq)
        raise Fault("the run went on after its digest was published", then.events)
