"""Finds the ends of generations in a DEAP loop, which announces none, by watching its list.

The same `toolbox.select` picks parents in one loop and survivors in another. Which it was shows
only afterwards: survivors go into the list, and parents are bred from.
"""

from collections.abc import Sequence
from operator import is_
from typing import Any, NamedTuple

from evostore.recording.adapters.adapter import warn
from evostore.recording.adapters.deap_individuals import Individuals, Known
from evostore.recording.recorder import Recorder

UNCHANGED_LIST = (
    "The population's list does not change, so no generation ends. If your loop makes a new list, "
    "as in `population = ...`, call `run.select(population)` at the end of each generation."
)
ENDED_EARLY = (
    "Each change of the population's list has ended a generation so far. To end them only with "
    "`run.select`, also call that for the first population, once it is evaluated."
)


class Census(NamedTuple):
    members: list[Any]
    known: list[Known]


class Choice(NamedTuple):
    chosen: list[Any]
    from_list: bool
    before: Census | None  # the list as it was, if no generation has ended with it yet


class Generations:
    def __init__(self, run: Recorder, individuals: Individuals, watched: Any) -> None:
        self._run, self._individuals = run, individuals
        self._watched: Sequence[Any] | None = watched  # None once the user names the populations
        self._members: list[Any] | None = None  # the list when it was last looked at
        self._places: set[int] = set()  # of those objects, as `id` gives them
        self._touched = self._warned = False
        self._choice: Choice | None = None
        self._parents: list[int] = []
        self.in_doubt = True  # whether anything has happened that can precede a generation's end
        self._first_generation = run.generation  # of this block
        self._is_restored = False  # whether the log's population is still the checkpoint's

    def restore_population(self, is_open: bool, is_exact: bool) -> None:
        """The list holds a checkpoint. `is_exact` says that each of its objects is stored."""
        census = self._census(self._watched)
        if is_open:
            self._end(census)
        self._individuals.index_members(*census)
        self._members, self._places = census.members, set(map(id, census.members))
        self._touched, self._is_restored = not is_exact, is_exact

    def before_breeding(self) -> None:
        choice = self._choice
        self.settle()
        if choice and not choice.from_list and not self._places.issuperset(map(id, choice.chosen)):
            self.check()
        self._is_restored = False
        if self._parents:
            self._run.parents(self._parents)
            self._parents = []
        self.in_doubt = False

    def before_evaluation(self) -> None:
        """It ends no generation for a changed list: a loop may fill that, and then evaluate."""
        self.in_doubt = True
        if self._choice:
            self._resolve()

    def bred_in_place(self, thing: Any) -> None:
        self._touched |= id(thing) in self._places

    def select(self, select: Any, candidates: Any, /, *args: Any, **keywords: Any) -> Any:
        self._resolve()
        before = self._census(self._watched) if self._changed() else None
        from_list = candidates is self._watched
        if not from_list:
            if before:
                self._end(before)
            before = None
            for candidate in candidates:
                self._individuals.judged(candidate)
        chosen = select(candidates, *args, **keywords)
        self._choice, self.in_doubt = Choice(list(chosen), from_list, before), True
        return chosen

    def end_with(self, population: Sequence[Any]) -> None:
        """The user, or `toolbox.update`, names the population."""
        if self._watched is not None and self._run.generation > self._first_generation + 1:
            warn(ENDED_EARLY)
        self._choice = self._watched = None
        census, is_restored, self._is_restored = self._census(population), self._is_restored, False
        # A loop may name its first population, which in a resumed run has been logged already.
        if (
            not is_restored
            or self._individuals.newcomers
            or not _same(population, self._members or ())
        ):
            self._end(census)

    def settle(self) -> None:
        self._resolve()
        if self._changed():
            self._end(self._census(self._watched))

    def _resolve(self) -> None:
        """Decides what the last selection was for."""
        choice, self._choice = self._choice, None
        if choice is None:
            return
        kept = self._watched is not None and _same(self._watched, choice.chosen)
        earlier = choice.before.members if choice.before else self._members or ()
        if kept and (not choice.from_list or len(choice.chosen) < len(earlier)):
            self._end(self._census(choice.chosen))
            return
        if choice.before:
            self._end(choice.before)
        look_up, identify = self._individuals.table.get, self._individuals.identify
        self._parents += [(look_up(parent) or identify(parent)).id for parent in choice.chosen]
        if kept:
            self._members = choice.chosen

    def check(self) -> None:
        """Warns if the list is as it was at the start, although children have been evaluated."""
        stuck = (
            self._run.generation <= max(self._first_generation, 1) and self._individuals.newcomers
        )
        if stuck and self._watched is not None and not self._warned:
            self._warned = True
            warn(UNCHANGED_LIST)

    def _changed(self) -> bool:
        if self._watched is None:
            return False
        return self._members is None or self._touched or not _same(self._watched, self._members)

    def _census(self, population: Any) -> Census:
        return Census(list(population), list(map(self._individuals.judged, population)))

    def _end(self, census: Census) -> None:
        self._individuals.admit(*census)
        self._members, self._places = census.members, set(map(id, census.members))
        self._touched, self._parents, self._is_restored = False, [], False


def _same(some: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(some) == len(others) and all(map(is_, some, others))
