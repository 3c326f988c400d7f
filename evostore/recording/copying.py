"""Copies the start of a stored run into a journal, and works out the recorder's state there."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evostore.events import rows
from evostore.events.journal import Journal
from evostore.jit import Array
from evostore.recording.attempts import SELECTION_OUTCOMES, ResumePoint, StoredRuns
from evostore.store.reader import Rows, Stream
from evostore.store.session import Session

ROW_STREAMS = "steps", "notes"
WINDOWS_PER_SESSION = 4
BIRTH_POPULATIONS = f"""
    SELECT _population(code), list(individual ORDER BY individual) FROM _all_steps
    WHERE code & {rows.BIRTH} != 0 AND individual IN (SELECT unnest(?::INTEGER[])) GROUP BY 1"""


class Window(NamedTuple):
    """Consecutive events, and the texts that they are the first to use."""

    steps: Rows
    notes: Array
    texts: dict[int, str]
    end_seq: int


@dataclass
class PopulationState:
    members: Counter[int] = field(default_factory=Counter)
    evaluated: "array[int]" = field(default_factory=lambda: array("q"))  # since the last selection
    example: int | None = None  # any individual that has the population's kind of genome


class EventCopier:
    """Appends windows to a journal, and keeps the state that the recorder had after them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._names: dict[int, str] = {}
        self.populations: dict[int, PopulationState] = defaultdict(PopulationState)
        self.parameters: dict[tuple[int, str], float | str] = {}
        self.rate_seqs: dict[int, int] = {}
        self.true_best: float | None = None  # times the sign, if the run has a true_fitness

    def copy_window(self, window: Window) -> None:
        journal, (steps, words), notes = self._journal, window.steps, window.notes
        # A parameter's value and evidence get a new id each time. Any other text is interned.
        single_use = {*np.unique(np.r_[notes["text"], notes["evidence"]]).tolist()}
        for text_id, text in window.texts.items():
            if text_id in single_use:
                journal.text(text)
            else:
                self._names[journal.name(text)] = text
        journal.append_rows(steps, words, notes, window.end_seq)
        self._update_populations(steps, words)
        self._update_parameters(notes, window.texts)
        if len(true_values := notes["value"][notes["code"] & rows.KIND == rows.TRUE_FITNESS]):
            best = np.nan if self.true_best is None else self.true_best
            self.true_best = np.fmax.reduce(journal.head["sign"] * true_values, initial=best)

    def _update_populations(self, steps: Array, words: Array) -> None:
        codes, word_counts = steps["code"], steps["word_count"]
        outcomes, populations = codes & rows.OUTCOME, codes >> rows.POPULATION_SHIFT
        is_selection = np.isin(outcomes, SELECTION_OUTCOMES)
        changes = (outcomes == rows.SURVIVED).astype(int) - (outcomes == rows.REMOVED)
        owners = np.repeat(np.arange(len(steps)), word_counts)  # the step of each word
        is_listed = changes[owners] != 0
        owners = owners[is_listed]
        listed = steps["individual"][owners] - words[is_listed].astype(np.int64)
        is_birth = codes & rows.BIRTH != 0
        for number in np.unique(populations[is_selection | is_birth | _is_evaluated(steps)]):
            state, is_own = self.populations[int(number)], populations == number
            ids = listed[is_own[owners]]
            distinct, indices = np.unique(ids, return_inverse=True)
            totals = np.bincount(indices, changes[owners][is_own[owners]]).astype(int)
            changed = zip(distinct[totals != 0].tolist(), totals[totals != 0].tolist(), strict=True)
            state.members += Counter(dict(changed))
            if len(examples := np.r_[steps["individual"][is_own & is_birth], ids]):
                state.example = int(examples[0])
            is_pending = is_own & _is_evaluated(steps)
            if len(selections := np.flatnonzero(is_own & is_selection)):
                is_pending[: selections[-1]] = False
                del state.evaluated[:]
            state.evaluated.extend(steps["individual"][is_pending].tolist())

    def _update_parameters(self, notes: Array, texts: dict[int, str]) -> None:
        changes = notes[notes["code"] & rows.KIND == rows.PARAMETER][::-1]
        _, latest = np.unique(changes["code"], return_index=True)
        for seq, code, value, text in changes[latest][["seq", "code", "value", "text"]].tolist():
            name = self._names[code >> rows.NAME_SHIFT & rows.MAX_ID]
            population = code >> rows.POPULATION_SHIFT
            self.parameters[population, name] = value if text == rows.NONE else texts[text]
            if name == "mutation_rate":
                self.rate_seqs[population] = seq if text == rows.NONE else 0


def read_windows(runs: StoredRuns, point: ResumePoint) -> Iterator[Window]:
    """The events after `started` and before `point`, in bounded memory.

    No session is open between windows. It would divert the whole copy into the inbox.
    """
    run_id, text_count = point.attempt.run_id, 0
    with runs.read() as session:
        only = f"run_id = {run_id} AND seq < {point.end_seq}"
        starts = sorted(
            seq for name in ROW_STREAMS for seq in Stream(session, name, only).window_starts
        )
    for seqs in pairwise([*starts[::WINDOWS_PER_SESSION], point.end_seq]):
        with runs.read() as session:
            windows = list(_read_range(session, run_id, *seqs, text_count))
        text_count += sum(len(window.texts) for window in windows)
        yield from windows


def _read_range(
    session: Session, run_id: int, first_seq: int, end_seq: int, first_text_id: int
) -> Iterator[Window]:
    only = f"run_id = {run_id} AND seq >= {first_seq} AND seq < {end_seq}"
    streams = [Stream(session, name, only) for name in ROW_STREAMS]
    text_stream = Stream(session, "texts", f"run_id = {run_id} AND seq >= {first_text_id}")
    while ranges := [seqs for stream in streams if (seqs := stream.peek_seq_range())]:
        limit = min(last for _, last in ranges) + 1
        steps, (notes, _) = (
            next(stream.take(run_id, limit), Rows(np.empty(0, dtype), np.empty(0, "<u4")))
            for stream, dtype in zip(streams, (rows.STEP, rows.NOTE), strict=True)
        )
        codes = steps.records["code"]
        named = np.r_[codes[codes & rows.BIRTH > rows.CREATION], notes["code"]]
        name_ids = named >> rows.NAME_SHIFT & rows.MAX_ID
        text_ids = np.r_[name_ids, notes["text"], notes["reason"], notes["evidence"], rows.NONE]
        parts = text_stream.take(run_id, int(text_ids.max()) + 1)
        texts = dict(row for records, _ in parts for row in records.tolist())
        # The last step may hold several events, so the window ends where the next row starts.
        following = [seqs[0] for stream in streams if (seqs := stream.peek_seq_range())]
        yield Window(steps, notes, texts, min(following, default=end_seq))


def read_genomes(
    runs: StoredRuns, session: Session, ids: Iterable[int]
) -> dict[int, tuple[Array, int]]:
    """Each individual's genome, and the population that it was born in."""
    return {
        individual: (genome, population)
        for population, born in session.rows(BIRTH_POPULATIONS, [sorted({*ids})])
        for individual, genome in zip(born, runs.read_genomes(session, np.array(born)), strict=True)
    }


def _is_evaluated(steps: Array) -> Array:
    return np.asarray(steps["code"] & rows.EVALUATED != 0)
