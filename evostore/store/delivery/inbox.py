"""The folder where segments wait while the store's file is in use."""

import os
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from filelock import FileLock

from evostore.errors import StoreError, cannot_write
from evostore.store.locks import shared
from evostore.store.schema import SEGMENT_TABLES

if TYPE_CHECKING:
    from evostore.events.segment import Segment

DRAFT_SECONDS = 3600  # No write takes that long, so the writer of an older draft was killed.


class Damaged(Exception):
    """A segment does not match its checksums."""


class Inbox:
    def __init__(self, store: Path) -> None:
        self.folder = store.with_name(store.name + ".inbox")

    def lock(self, name: str) -> FileLock:
        # Never the store's own file: closing any descriptor of it would drop DuckDB's lock.
        self.folder.mkdir(exist_ok=True)
        return FileLock(self.lock_file(name), thread_local=False)

    def lock_file(self, name: str) -> Path:
        return self.folder / f"{name}.lock"

    def pending(self) -> list[Path]:
        return sorted(self.folder.glob("*.segment"))

    def in_order(self) -> list[Path]:
        """As `pending`, with no gap: a listing may miss a file that arrives, yet see the next."""
        with shared(self.lock_file("arrival")):
            return self.pending()

    def put(self, segment: "Segment", name: str | None = None) -> Path:
        """Returns once the segment is safe on disk: a zip, for its CRCs, of Arrow streams."""
        try:
            return self._put(segment, name)
        except OSError as error:
            raise StoreError(cannot_write(self.folder, error)) from None

    def _put(self, segment: "Segment", name: str | None) -> Path:
        import pyarrow as pa

        arrival, lz4 = self.lock("arrival"), pa.ipc.IpcWriteOptions(compression="lz4")
        draft = self.folder / f"{uuid4().hex}.draft"
        try:
            with draft.open("wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    for member, table in segment.items():
                        sink = pa.BufferOutputStream()
                        with pa.ipc.new_stream(sink, table.schema, options=lz4) as stream:
                            stream.write_table(table)
                        archive.writestr(member, memoryview(sink.getvalue()))
                file.flush()
                os.fsync(file.fileno())
            # Numbered in order of arrival, so that a pending run has the id that it will keep.
            with arrival:
                numbers = [path.name[:12] for path in self.pending()]
                last = max(map(int, filter(str.isdecimal, numbers)), default=0)
                path = draft.rename(self.folder / (name or f"{last + 1:012}-{draft.stem}.segment"))
            sync_folder(self.folder)
            return path
        finally:
            draft.unlink(missing_ok=True)

    def read(self, path: Path) -> "Segment":
        import pyarrow as pa

        with path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    streams = {name: archive.read(name) for name in SEGMENT_TABLES}
            except MemoryError:
                raise
            except Exception as error:  # zipfile raises a dozen types, by where the damage is
                raise Damaged(str(error)) from error
        return {name: pa.ipc.open_stream(data).read_all() for name, data in streams.items()}

    def set_aside(self, path: Path) -> Path:
        return path.rename(path.with_suffix(".damaged"))

    def sweep(self) -> None:
        for draft in self.folder.glob("*.draft"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > DRAFT_SECONDS:
                    draft.unlink()


def sync_folder(folder: Path) -> None:
    """Makes a rename durable. Windows has no such call, and needs none."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
