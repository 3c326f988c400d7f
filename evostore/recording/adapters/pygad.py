"""Records a PyGAD `GA`.

It hooks the steps of `run`. The `on_*` callbacks would not do: they do not show who was evaluated,
and merely setting one makes PyGAD repair duplicate genes again, which draws random numbers.
"""

from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np

from evostore.errors import RecordError
from evostore.recording.adapters import pygad_facts
from evostore.recording.adapters.adapter import Adapter
from evostore.recording.adapters.hooks import Around
from evostore.recording.adapters.inference import sources
from evostore.recording.checkpoints import Checkpoint, Solution
from evostore.recording.opener import RunOpener

PARAMETERS = "crossover_probability", "mutation_probability", "mutation_num_genes"


@dataclass
class Member:
    id: int
    genes: list[Any]
    evaluated: bool = False


class PygadRun(Adapter):
    def __init__(self, opener: RunOpener, ga: Any) -> None:
        super().__init__(opener)
        if not hasattr(ga, "_evaluate_fitness"):
            raise RecordError(f"Expected a pygad.GA of PyGAD 3.9, not this {type(ga).__name__}.")
        self._ga = ga
        self._members: list[Member] = []
        self._parents: list[Member] = []
        self._children: list[Member] = []
        self._twins: dict[tuple[Any, ...], Member] = {}  # whose fitness PyGAD may use again
        self._fittest: list[Member] = []
        self._evaluated: list[int] = []
        self._bred, self._complete = True, False  # how far the generation has come
        self._earlier_count = pygad_facts.count_evaluations(ga)  # `run` resets its counter.
        self._stop_reasons: list[str | None] = []  # of each call of `run`

    def _attach(self) -> None:
        steps: dict[str, Around] = {
            "run": self._run_generations,
            "cal_pop_fitness": self._judge,
            "_evaluate_fitness": self._evaluate,
            "steady_state_selection": self._rank,
            "run_crossover": self._cross,
            "run_mutation": self._mutate,
            "run_update_population": self._replace,
        }
        for step, around in steps.items():
            self._hooks.set(self._ga, step, around)

    def _catch_up(self) -> None:
        """As late as can be, since `on_generation` may evaluate or edit the population."""
        if self._complete:
            self._members = self._match(self._ga.population, self._members)
            self._run.select([member.id for member in self._members])
            if not (self._ga.save_solutions or self._ga.save_best_solutions):
                self._twins = {}
            self._twins |= {tuple(m.genes): m for m in self._members if m.evaluated}
            self._complete = False

    def _find_stop_reason(self) -> str | None:
        *earlier, last = self._stop_reasons or [None]
        # If a loop calls `run` repeatedly, `num_generations` is not what ends that loop.
        return None if earlier and last == "budget" else last

    def _run_generations(self, run: Any) -> None:
        ga, first = self._ga, self._ga.generations_completed
        run()
        self._stop_reasons.append(
            pygad_facts.find_stop_reason(ga, ga.generations_completed - first)
        )

    def _judge(self, judge: Any) -> Any:
        fitness = judge()
        is_partial_start = self._recorder is None and self._begin(fitness)
        members = self._members = self._match(self._ga.population, self._members)
        evaluated = set(self._evaluated)
        for i, member in enumerate(members):
            if i not in evaluated and not member.evaluated:  # PyGAD took it for one that it knew.
                members[i] = self._twins.get(tuple(member.genes), member)
        strangers = [i for i, m in enumerate(members) if i not in evaluated and not m.evaluated]
        if is_partial_start:  # They stand for the last earlier evaluations, worst first.
            strangers.sort(key=lambda i: np.ravel(fitness[i])[0])
            self._run.skip_evaluations(max(self._earlier_count - len(strangers), 0))
            self._record_fitness([members[i] for i in strangers], fitness[strangers])
        elif strangers and fitness.ndim == 1:  # They were edited, and kept another's fitness.
            self._run.metric("credit", fitness[strangers], [members[i].id for i in strangers])
        rows = sorted(evaluated)
        self._record_fitness([members[i] for i in rows], fitness[rows])
        self._bred, self._complete = False, self._complete or self._bred
        return fitness

    def _begin(self, fitness: Any) -> bool:
        """Returns whether the GA has run before, in a run that the store does not hold."""
        ga, objectives = self._ga, np.size(fitness[0])
        first, checkpoint = ga.population.tolist(), None
        if ga.generations_completed or self._opener.attempt:
            hints = [ga.generations_completed] if ga.generations_completed else []
            scores = np.asarray(fitness, float).reshape(len(first), -1)[:, 0].tolist()
            checkpoint = Checkpoint(
                list(map(Solution, first, scores)), generation_hints=hints, seed=ga.random_seed
            )
        hidden = ga.crossover_probability is not None or callable(ga.crossover_type)
        parentage = "inferred" if hidden and ga.crossover_type is not None else "exact"
        if hidden and ga.crossover_type == "sbx":  # A blend has none of its parents' genes.
            parentage = "unknown"
        match = self._start(
            checkpoint,
            None,
            maximize=[True] * objectives,
            seed=ga.random_seed,
            parentage=parentage,
            configuration=pygad_facts.read_configuration(ga),
            **pygad_facts.read_limits(ga, objectives),
        )
        if match is None:
            self._members = list(map(Member, self._run.create(first).tolist(), first))
            return checkpoint is not None
        self._members = [
            Member(self._run.create(genes), genes) if i is None else Member(i, genes, True)
            for i, genes in zip(match.ids, first, strict=True)
        ]
        self._twins = {tuple(m.genes): m for m in self._members if m.evaluated}
        self._bred, self._complete = False, match.is_open
        self._catch_up()
        return False

    def _evaluate(self, evaluate: Any, rows: Any, places: list[int], adaptive: bool = False) -> Any:
        fitness = evaluate(rows, places, adaptive)
        if adaptive:  # This mutation first evaluates each child.
            self._record_fitness(self._children, fitness)
        else:
            self._evaluated = places
        return fitness

    def _record_fitness(self, members: list[Member], fitness: Any) -> None:
        if members:
            values = np.asarray(fitness, float).reshape(len(members), -1)
            self._run.evaluate(
                [m.id for m in members], values[:, 0] if values.shape[1] == 1 else values
            )
            for member in members:
                member.evaluated = True

    def _rank(self, rank: Any, *args: Any, **keywords: Any) -> Any:
        fittest, places = rank(*args, **keywords)
        self._fittest = [self._members[i] for i in places if i < len(self._members)]
        return fittest, places

    def _cross(self, cross: Any) -> None:
        ga = self._ga
        self._catch_up()
        for name in PARAMETERS:
            if np.ndim(value := getattr(ga, name)):  # adaptive: for poor children, and for good
                self._note({f"{name}[{i}]": item for i, item in enumerate(value)})
            else:
                self._note({name: value})
        chosen = [self._members[i] for i in ga.last_generation_parents_indices]
        parents = self._parents = self._match(ga.last_generation_parents, chosen)
        self._run.parents([parent.id for parent in parents])
        cross()
        rows = ga.last_generation_offspring_crossover
        if ga.crossover_type is None:
            elite_first = 0 < ga.keep_elitism < len(rows)
            self._children = self._match(
                rows, (self._fittest if elite_first else parents) + self._members
            )
            return
        if ga.crossover_probability is None and not callable(ga.crossover_type):
            families = [[k % len(parents), (k + 1) % len(parents)] for k in range(len(rows))]
        else:
            families = sources(np.array([parent.genes for parent in parents]), rows)
        self._children = [
            self._child([parents[i] for i in family], genes)
            for family, genes in zip(families, rows.tolist(), strict=True)
        ]

    def _child(self, family: list[Member], genes: list[Any]) -> Member:
        if len(family) == 1:
            return family[0]
        if not family:
            return Member(self._run.create(genes), genes)
        ids, name = [parent.id for parent in family], _name(self._ga.crossover_type)
        return Member(self._run.crossover(ids, genes, operator=name), genes)

    def _mutate(self, mutate: Any) -> None:
        mutate()
        rows, name = self._ga.last_generation_offspring_mutation, _name(self._ga.mutation_type)
        self._children = self._match(rows, self._children, name)

    def _replace(self, replace: Any) -> None:
        replace()
        ga = self._ga
        kept = self._fittest if ga.keep_elitism or ga.keep_parents > 0 else self._parents
        self._members = kept[: len(ga.population) - len(self._children)] + self._children
        self._bred = True

    def _match(self, rows: Any, expected: list[Member], operator: str = "edit") -> list[Member]:
        """Who is in each row: the one expected, or else a mutant of that one."""
        found = []
        for genes, member in zip(rows.tolist(), chain(expected, repeat(None)), strict=False):
            if member is None:
                member = Member(self._run.create(genes), genes)
            elif genes != member.genes:
                member = Member(self._run.mutate(member.id, genes, operator=operator), genes)
            found.append(member)
        return found


def _name(operator: Any) -> str:
    return operator if isinstance(operator, str) else getattr(operator, "__name__", "edit")
