"""Names each imported run by what it holds, so that importing it again adds nothing."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from evostore.formats.files import File


class StoredRun(NamedTuple):
    """A run of an earlier import. Version 0.1 stored no `location`."""

    uuid: str
    digest: str
    location: str | None
    is_last: bool  # in its file


def hash_location(file: File) -> str:
    """Tells files apart. It is too short to reveal the path, since stores get published."""
    return hashlib.sha256(os.fsencode(os.path.realpath(str(file)))).hexdigest()[:8]


class Namer:
    """A run's uuid follows from it and from the runs before it in its file, which may grow.

    Files that begin alike are told apart by their turn. Only a file that is wholly equal to one
    in another collection is a copy of it, as when a folder lies beside its own zip archive.
    """

    def __init__(self, stored_runs: Iterable[StoredRun]) -> None:
        self._turns: dict[bytes, dict[tuple[bytes, int], int]] = defaultdict(dict)
        self._equals: Counter[bytes] = Counter()
        self._stored = {run.uuid: run for run in stored_runs}
        self._by_location: dict[str | None, list[StoredRun]] = defaultdict(list)
        for run in self._stored.values():
            self._by_location[run.location].append(run)

    def next_collection(self) -> None:
        self._equals.clear()

    def uuids(self, prints: list[bytes], digests: list[str], location: str) -> list[str]:
        chain = [b""]
        for own in prints:
            chain.append(hashlib.sha256(chain[-1] + own).digest())
        self._equals[chain[-1]] += 1
        file, links = (chain[-1], self._equals[chain[-1]]), []
        for link in chain[1:]:
            turn = (turns := self._turns[link]).setdefault(file, len(turns))
            links.append(b"%s%d" % (link, turn))
        uuids = [*map(_derive_uuid, links)]
        known = [self._stored[uuid] for uuid in uuids if uuid in self._stored]
        if len(known) == len(uuids):
            return uuids

        # These depend on the whole file, so they equal no run's of a file that merely begins alike.
        separate = [_derive_uuid(link + chain[-1]) for link in links]
        earlier = self._by_location[location]
        if len(earlier) > len(known) and (matched := _match_digests(earlier, digests)):
            return [old or new for old, new in zip(matched, separate, strict=True)]
        has_grown = not known or known[-1].is_last or known[-1].location in (None, location)
        return uuids if has_grown else separate


def _match_digests(earlier: list[StoredRun], digests: list[str]) -> list[str | None]:
    """The stored uuid for each digest, if the file still has all its `earlier` runs."""
    unclaimed = defaultdict(list)
    for run in earlier:
        unclaimed[run.digest].append(run.uuid)
    matched = [unclaimed[digest].pop() if unclaimed[digest] else None for digest in digests]
    return [] if any(unclaimed.values()) else matched


def _derive_uuid(content: bytes) -> str:
    x = hashlib.sha256(content).hexdigest()
    return f"{x[:8]}-{x[8:12]}-8{x[13:16]}-8{x[17:20]}-{x[20:32]}"  # version 8
