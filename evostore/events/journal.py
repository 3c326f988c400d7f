"""One run as it is being written: its buffer, its texts, its two ends and its digest."""

import json
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Protocol
from uuid import uuid4

import numpy as np

from evostore.errors import RecordError
from evostore.events import keyframes, rows
from evostore.events.buffer import HEAD, Log
from evostore.events.digest import Digest
from evostore.events.identity import Identity
from evostore.events.segment import Mark, Piece
from evostore.jit import Array, fix_type

BUFFER_STEPS = 1 << 15
MAX_INDIVIDUALS = 2_000_000_000  # leaves room for a full buffer below the largest id


class Predecessor(Protocol):
    """The attempt that a run resumes."""

    @property
    def uuid(self) -> str: ...
    @property
    def sample(self) -> str: ...
    @property
    def seconds(self) -> float: ...


class Journal:
    def __init__(
        self,
        identity: Identity,
        provenance: Mapping[str, Any],
        buffer_steps: int = BUFFER_STEPS,
        predecessor: Predecessor | None = None,
    ) -> None:
        self.uuid = str(uuid4())
        heads = np.zeros(1, HEAD)
        # The same memory without attributes, which Python reads ten times as fast.
        self.head = head = heads.view(np.dtype(HEAD.descr))[0]
        head["limit"], head["seq"], head["rate_seq"] = buffer_steps, 1, rows.NONE
        head["sign"], head["best"] = 1 if identity.maximize else -1, np.nan
        head["target"] = np.nan if identity.target is None else head["sign"] * identity.target
        steps, notes = np.empty(buffer_steps, rows.STEP), np.empty(buffer_steps, rows.NOTE)
        self.log = Log(steps, np.empty(4 * buffer_steps, "<u4"), notes, heads[0])
        fix_type(self.log)

        self._buffer_steps = buffer_steps
        self._began = time.monotonic()
        self._names: dict[str, int] = {}
        self._texts: list[tuple[int, str]] = []
        self._text_count = self._cut_at = self._last_generation = self._framed_at = 0
        self._keyframes: list[keyframes.Keyframe] = []
        self._ended = False
        self.has_open_selection = False  # whether a selection has left its generation open
        self._attempt = {
            "started_at": datetime.now(UTC).replace(tzinfo=None).isoformat(),
            "provenance": provenance,
        }
        if predecessor:
            self._attempt |= {"sample": predecessor.sample, "resumed_from": predecessor.uuid}
            self._began -= predecessor.seconds
        self.set_identity(identity)

    def set_identity(self, identity: Identity) -> None:
        """Writes the first event, or replaces it before the first `cut`."""
        assert self._cut_at == 0
        self.identity, self._digest = identity, Digest()
        self._marks: list[Mark] = []
        attempt = {
            "experiment": identity.experiment,
            "uuid": self.uuid,
            "key": identity.key,
            # With no seed, nothing says that two runs are the same draw.
            "sample": self.uuid if identity.seed is None else identity.sample,
        } | self._attempt
        self._add(self._mark(0, "started", identity.without("experiment"), attempt))

    def name(self, text: str) -> int:
        """The id of a text that is likely to come again."""
        if text not in self._names:
            self._names[text] = self.text(text)
        return self._names[text]

    def text(self, text: str) -> int:
        self._text_count += 1
        self._texts.append((self._text_count - 1, text))
        return self._text_count - 1

    def append_rows(self, steps: Array, words: Array, notes: Array, end_seq: int) -> None:
        """Adds another attempt's events, up to `end_seq`, and advances the counters past them."""
        head = self.head
        self.make_room(len(steps), len(words), len(notes))
        for name, added in ("steps", steps), ("words", words), ("notes", notes):
            getattr(self.log, name)[head[name] : head[name] + len(added)] = added
            head[name] += len(added)
        codes = steps["code"]
        scores = head["sign"] * steps["fitness"][codes & rows.EVALUATED != 0]
        head["seq"], head["best"] = end_seq, np.fmax.reduce(scores, initial=head["best"])
        head["evaluations"] = steps["evaluation"].max(initial=head["evaluations"])
        head["individuals"] += np.count_nonzero(codes & rows.BIRTH)
        head["hits"] += np.count_nonzero(codes & rows.HIT)

    def offer_keyframe(self, populations: Sequence[tuple[Array, Array]], n: int) -> None:
        """Each population's ids and packed bits, between two generations. It keeps them if due."""
        born, ended = int(self.head["individuals"]), int(self.head["generation"]) - 1
        if born - self._framed_at >= keyframes.spacing(sum(len(ids) for ids, _ in populations), n):
            self._framed_at = born
            for i, (ids, genomes) in enumerate(populations):
                self._keyframes.append(keyframes.keyframe(ended, i, ids, genomes, n))

    def end(
        self, status: str, error: BaseException | None = None, stop_reason: str | None = None
    ) -> None:
        """Writes the last event. Without a `stop_reason`, the catalog derives one from events."""
        self._note_last_generation()
        self._add(self._ending(status, error, stop_reason))
        self.head["seq"] += 1
        self._ended = True

    def cut(self) -> Piece | None:
        """Empties the buffer. The piece's digest is that of the run so far."""
        head, log = self.head, self.log
        if head["seq"] == self._cut_at:
            return None
        self._note_last_generation()
        filled = {name: getattr(log, name)[: head[name]] for name in ("steps", "words", "notes")}
        for name, array in filled.items():
            self._digest.add_rows(name, array)
        self._digest.add_texts(text for _, text in self._texts)
        piece = Piece(
            uuid=self.uuid,
            first_seq=self._cut_at,
            events=int(head["seq"]),
            digest=self._digest.so_far(),
            steps=_step_columns(filled["steps"]),
            words=filled["words"].copy(),
            notes=_columns(filled["notes"], rows.NOTE),
            texts=self._texts,
            marks=self._marks,
            will=None if self._ended else self._will(),
            keyframes=self._keyframes,
        )
        head["steps"] = head["words"] = head["notes"] = 0
        self._texts, self._marks, self._keyframes, self._cut_at = [], [], [], piece.events
        return piece

    def pause(self) -> None:
        """Asks the producer to pause after its generation. Any thread may call this."""
        self.head["limit"] = 0

    def resume(self) -> None:
        """Gives the producer the room that it lacked when it paused."""
        head = self.head
        head["limit"] = self._buffer_steps
        self.make_room(head["wanted_steps"], head["wanted_words"], head["wanted_notes"])

    def make_room(self, steps: int, words: int, notes: int) -> None:
        """Grows the buffer until that much more fits."""
        head, log = self.head, self.log
        steps, words, notes = steps + head["steps"], words + head["words"], notes + head["notes"]
        if steps > len(log.steps) or words > len(log.words) or notes > len(log.notes):
            grown = _grown(log.steps, steps), _grown(log.words, words), _grown(log.notes, notes)
            self.log = Log(*grown, log.head)
        if head["individuals"] > MAX_INDIVIDUALS or head["generation"] > MAX_INDIVIDUALS:
            raise RecordError(f"A run holds at most {MAX_INDIVIDUALS:,} individuals.")

    def _note_last_generation(self) -> None:
        for array, used in (self.log.steps, "steps"), (self.log.notes, "notes"):
            if self.head[used]:
                generation = int(array["generation"][self.head[used] - 1])
                self._last_generation = max(self._last_generation, generation)

    def _will(self) -> Piece:
        mark, digest = self._ending("interrupted", None), self._digest.copy()
        digest.add_mark(mark)
        return Piece.of_mark(self.uuid, digest.so_far(), mark)

    def _ending(
        self, status: str, error: BaseException | None, stop_reason: str | None = None
    ) -> Mark:
        # The error's type alone: its message may hold paths, and stores get published.
        kind = None if error is None else type(error).__name__
        attempt = {"seconds": time.monotonic() - self._began, "error": kind}
        if self.has_open_selection:  # Its events look like those of a complete generation.
            attempt["open_generation"] = True
        facts = {"status": status}
        if stop_reason and status == "finished":
            facts["stop_reason"] = stop_reason
        return self._mark(int(self.head["seq"]), "ended", facts, attempt)

    def _mark(self, seq: int, kind: str, facts: dict[str, Any], attempt: dict[str, Any]) -> Mark:
        """Only `facts` are digested: the keys of `attempt` are in the digest's OF_THE_ATTEMPT."""
        return Mark(seq, self._last_generation, kind, json.dumps(facts | attempt))

    def _add(self, mark: Mark) -> None:
        self._marks.append(mark)
        self._digest.add_mark(mark)


def _step_columns(steps: Array) -> dict[str, Array]:
    ids = steps["individual"]
    if len(ids) and (steps["generation"] == ids).all() and (steps["evaluation"] - ids == 1).all():
        return _columns(steps, rows.TRIAL)
    return _columns(steps, rows.STEP)


def _columns(records: Array, row: np.dtype[Any]) -> dict[str, Array]:
    # Done now, while the rows are still in the CPU's cache.
    return {name: records[name].copy() for name in row.names or ()}


def _grown(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger
