"""What an audit found: for each check and run, that it holds, fails, or could not be made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evostore.errors import EvostoreError
from evostore.texts import counted

HOLDS, FAILS, UNCHECKED = "holds", "FAILS", "not checked"
INTEGRITY = {
    "definitions": "the file's tables, views and macros are evostore's",
    "digests": "no event is missing, added, reordered or altered",
    "catalog": "the catalog and the improvements follow from the events",
    "published": "the digests are the published ones",
}
CONSISTENCY = {
    "labels": "labels, direction and optimum follow from the settings",
    "order": "events, individuals and evaluations are numbered in order",
    "parents": "parents existed, and those who left a population were in it",
    "genomes": "every genome replays",
    "verdicts": "improvements, hits and the run's end follow from the fitness",
    "fitness": "logged fitness equals recomputed fitness",
    "selection": "selection followed the engine's rule",
    "controller": "parameters follow from the controller's rule and evidence",
    "flips": "flip counts fit the declared rates",
    "curves": "cached curves and keyframes equal those computed again",
}
CHECKS = INTEGRITY | CONSISTENCY | {"rerun": "the seed gives the same events"}
FAULT = {"check": pl.String, "run_id": pl.Int64, "seq": pl.Int64, "detail": pl.String}
ROW = {"check": pl.String, "result": pl.String, "count": pl.Int64, "runs": pl.String}


class Fault(Exception):
    """A check fails, at the event `seq` if there is one to name."""

    def __init__(self, detail: str, seq: int | None = None) -> None:
        super().__init__(detail if seq is None else f"event {seq}: {detail}")
        self.seq = None if seq is None else int(seq)


class Unchecked(Exception):
    """A check cannot be made, for this reason."""


def require(
    holds: NDArray[np.bool_], seqs: NDArray[np.int64], detail: str, *shown: NDArray[np.generic]
) -> None:
    """Raises a Fault at the first event where it does not hold. `shown` fill in the `detail`."""
    if not holds.all():
        failing = np.flatnonzero(~holds)
        at = failing[seqs[failing].argmin()]
        raise Fault(detail.format(*(values[at] for values in shown)), seqs[at])


class Audit:
    """True if nothing failed. `table` says what was checked, and `faults` what is wrong."""

    def __init__(self) -> None:
        self._results: dict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
        self._of_store: list[tuple[str, str, str]] = []
        self._faults: list[tuple[str, int | None, int | None, str]] = []
        self.listed: list[dict[str, Any]] = []

    @property
    def digests(self) -> pl.DataFrame:
        """Of the intact runs that have ended."""
        return pl.DataFrame(self.listed, infer_schema_length=None)

    @property
    def ok(self) -> bool:
        return not self._faults

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}>"

    @property
    def verdict(self) -> str:
        runs = len(self._results["digests"])
        audited = counted(runs, "run")
        if self.ok:
            return f"All that could be checked holds, in {audited}."
        faulty = sorted({run for _, run, _, _ in self._faults if run is not None})
        where = f", in run{'s' * (len(faulty) > 1)} {spans(faulty):.200}" if faulty else ""
        return f"The audit of {audited} FAILS{where}."

    def sentences(self, most: int) -> Iterator[str]:
        """The first faults, each with its run, and then the verdict."""
        for check, run_id, _, detail in self.faults.head(most).iter_rows():
            yield f"{'The store' if run_id is None else f'Run {run_id}'} fails {check}: {detail}"
        if len(self._faults) > most:
            yield f"The table has {len(self._faults) - most:,} more faults."
        yield self.verdict

    @property
    def faults(self) -> pl.DataFrame:
        """`run_id` is null for a fault of the file, and `seq` where no one event is at fault."""
        return pl.DataFrame(self._faults, FAULT, orient="row").sort("run_id", maintain_order=True)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each check and outcome, with the runs that had it."""
        rows: list[tuple[str, str, int | None, str | None, str]] = []
        for check in CHECKS:
            rows += [
                (c, result, None, None, why) for c, result, why in self._of_store if c == check
            ]
            alike = defaultdict(list)
            for run_id, outcome in sorted(self._results[check].items()):
                alike[outcome].append(run_id)
            rows += [(check, was, len(ids), spans(ids), why) for (was, why), ids in alike.items()]
        return pl.DataFrame(rows, {**ROW, "detail": pl.String}, orient="row")

    def note(self, check: str, run_id: int | None, problem: Fault | Unchecked | None) -> None:
        """Without a `problem` the check holds. Without a `run_id` it is about the whole file."""
        result = HOLDS if problem is None else FAILS if isinstance(problem, Fault) else UNCHECKED
        detail = CHECKS[check] if problem is None else str(problem)
        if isinstance(problem, Fault):
            self._faults.append((check, run_id, problem.seq, detail))
        if run_id is None:
            self._of_store.append((check, result, detail))
        elif not self.failed(check, run_id):
            self._results[check][run_id] = result, detail

    def skip(self, checks: Iterable[str], run_ids: Iterable[int], reason: str) -> None:
        """For those of the checks that have no result yet."""
        checks, outcome = list(checks), (UNCHECKED, reason)
        for run_id in run_ids:
            for check in checks:
                self._results[check].setdefault(run_id, outcome)

    def adopt_placed(self, other: "Audit") -> None:
        """Takes over those of its faults that name an event."""
        for check, run_id, seq, detail in other._faults:
            if run_id is not None and seq is not None:
                self._faults.append((check, run_id, seq, detail))
                self._results[check][run_id] = FAILS, detail

    def give_up(self, reason: str) -> None:
        self._of_store += [(check, UNCHECKED, reason) for check in CHECKS if check != "definitions"]

    def withhold(self, checks: Iterable[str], run_id: int, reason: str) -> None:
        """These checks saw only a part of the run, so they can fail, but not hold."""
        for check in checks:
            if self.held(check, run_id):
                self._results[check][run_id] = UNCHECKED, reason

    def detail(self, check: str, run_id: int) -> str:
        return self._results[check][run_id][1]

    def held(self, check: str, run_id: int) -> bool:
        return self._results[check].get(run_id, [UNCHECKED])[0] == HOLDS

    def failed_any(self, run_id: int) -> bool:
        return any(self.failed(check, run_id) for check in CHECKS)

    def failed(self, check: str, run_id: int) -> bool:
        return self._results[check].get(run_id, [HOLDS])[0] == FAILS

    @contextmanager
    def checking(self, check: str, run_id: int) -> Iterator[None]:
        """The check holds unless the block raises."""
        try:
            yield
        except (Fault, Unchecked) as problem:
            self.note(check, run_id, problem)
        except EvostoreError as error:
            self.note(check, run_id, Fault(f"evostore could not have run this: {error}"))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Whatever a file holds, the other runs still get their verdict, and this one no pass.
            self.note(check, run_id, Fault(f"the log makes no sense here ({error!r:.200})"))
        else:
            self.note(check, run_id, None)


def spans(ids: list[int]) -> str:
    """Ascending ids as text, such as 1-30, 45."""
    stretches = ([i for _, i in s] for _, s in groupby(enumerate(ids), lambda x: x[1] - x[0]))
    return ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in stretches)
