"""Records whichever loop uses a DEAP toolbox."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import is_
from typing import Any

import numpy as np

from evostore.errors import RecordError
from evostore.recording.adapters import deap_facts
from evostore.recording.adapters.adapter import Adapter
from evostore.recording.adapters.deap_generations import Generations
from evostore.recording.adapters.deap_individuals import Encode, Individuals, Reader
from evostore.recording.adapters.hooks import Hook
from evostore.recording.adapters.trees import NODES
from evostore.recording.checkpoints import Checkpoint, Solution
from evostore.recording.opener import RunOpener

ADAPTED = "sigma", "psucc", "cond", "lambda_"  # by the strategies of deap.cma


class DeapRun(Adapter):
    _individuals: Individuals
    _generations: Generations

    def __init__(
        self, opener: RunOpener, toolbox: Any, population: Any, encode: Encode | None
    ) -> None:
        super().__init__(opener)
        if not hasattr(toolbox, "register"):
            raise RecordError(f"Expected a DEAP toolbox, not a {type(toolbox).__name__}.")
        if not hasattr(toolbox, "generate") if population is None else len(population) == 0:
            raise RecordError("Pass the list that holds the first population, after the toolbox.")
        self._toolbox, self._population, self._encode = toolbox, population, encode
        self._settings: dict[str, list[Any]] = {}
        self._breeding = False
        self._loop: deap_facts.Loop | None = None  # the built-in one that last evaluated
        self._loop_count = 0
        self._initial_size = 0 if population is None else len(population)

    def select(self, population: Sequence[Any]) -> None:
        """Ends a generation, for a loop that does not keep its population in one list."""
        if self._recorder is None:
            raise RecordError("The run has not begun: it begins with `toolbox.generate`.")
        self._generations.end_with(population)

    def id_of(self, individual: Any) -> int:
        """The id of a DEAP individual in the run, also after the block."""
        known = self._individuals.table.get(individual) if self._recorder else None
        if known is None:
            raise RecordError("The run has not met this object. A hall of fame holds only copies.")
        return known.id

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        super().__exit__(kind, error, traceback)
        if self._recorder and error is None:
            self._generations.check()

    def _attach(self) -> None:
        if self._population is not None:
            self._begin(self._population, "exact")
        for alias in list(vars(self._toolbox)):
            self._hook(alias)
        self._hooks.set(self._toolbox, "register", self._register)

    def _begin(self, first: Sequence[Any], parentage: str, strategy: Any = None) -> None:
        reader = Reader(first[0], self._encode)
        kept = _get_parents(strategy) if self._population is None else list(self._population)
        checkpoint = self._read_checkpoint(reader, kept, strategy) if self._opener.attempt else None
        maximize = [weight > 0 for weight in first[0].fitness.weights]
        match = self._start(
            checkpoint,
            None,
            maximize=maximize,
            genome=reader.kind,
            parentage=parentage,
            configuration=self._read_configuration(),
        )
        # A loop's arguments show only on the stack, once that loop calls the toolbox.
        is_given = match or "configuration" in self._opener.options
        self._run.awaits_configuration = self._population is not None and not is_given
        self._individuals = Individuals(self._run, reader)
        self._generations = Generations(self._run, self._individuals, self._population)
        self._individuals.preview(first)
        if match:
            self._individuals.restore_ids(kept, match.ids or match.archive_ids)
        for individual in self._population or ():
            self._individuals.identify(individual, search=False)
        if match and self._population is not None:
            self._generations.restore_population(match.is_open, None not in match.ids)

    def _read_checkpoint(self, reader: Reader, kept: list[Any], strategy: Any) -> Checkpoint:
        if reader.vocabulary:  # The list only grows, so its last value serves any generation.
            reader.vocabulary.load_nodes(self._opener.read_last_text(NODES))
        solutions = [
            Solution(reader.read_genes(x), x.fitness.values[0] if x.fitness.valid else np.nan)
            for x in kept
        ]
        if self._population is not None:
            return Checkpoint(solutions)
        if update_count := getattr(strategy, "update_count", 0):
            count = update_count * strategy.lambda_
            return Checkpoint(
                archive=solutions, evaluation_count=count, generation_hints=[update_count - 1]
            )
        return Checkpoint(archive=solutions)

    def _catch_up(self) -> None:
        self._generations.settle()

    def _read_configuration(self) -> dict[str, Any]:
        settings = deap_facts.read_toolbox_settings(self._toolbox) | deap_facts.read_loop_settings()
        if self._population is not None and settings.get("mu") != self._initial_size:
            settings["population_size"] = self._initial_size
        return settings

    def _complete_configuration(self) -> None:
        if self._recorder is not None and self._run.awaits_configuration:
            self._run.set_configuration(self._read_configuration())

    def _find_stop_reason(self) -> str | None:
        # If a loop calls a built-in one repeatedly, `ngen` is not what ends that loop.
        loop = self._loop if self._loop_count == 1 else None
        return "budget" if loop and len(loop.logbook) == loop.record_count else None

    def _hook(self, alias: str) -> None:
        function = getattr(self._toolbox, alias)
        if alias.startswith(("mate", "mutate")):
            around: Any = partial(self._breed, alias, _name(function, alias))
        elif alias.startswith("select"):
            around = self._select
        elif alias in ("clone", "evaluate", "map", "generate", "update"):
            around = getattr(self, f"_{alias}")
        else:
            return
        if callable(function):
            self._hooks.set(self._toolbox, alias, around)

    def _register(self, register: Any, alias: str, function: Any, /, *args: Any, **kw: Any) -> None:
        """Registering anew, as a loop does to change a rate, would drop the hook."""
        register(alias, function.original if type(function) is Hook else function, *args, **kw)
        self._hook(alias)

    def _clone(self, clone: Any, thing: Any, /, *args: Any, **keywords: Any) -> Any:
        copy = clone(thing, *args, **keywords)
        if self._recorder is not None:
            if self._generations.in_doubt and not self._breeding:
                self._generations.before_breeding()
            table = self._individuals.table
            if known := table.get(thing):
                table.put(copy, known)
            elif isinstance(thing, list) and not hasattr(thing, "fitness"):  # a whole population
                for original, twin in zip(thing, copy, strict=True):
                    if known := table.get(original):
                        table.put(twin, known)
        return copy

    def _breed(self, alias: str, name: str, operator: Any, /, *args: Any, **keywords: Any) -> Any:
        if self._breeding or self._recorder is None:  # One operator may call another.
            return operator(*args, **keywords)
        individuals, generations = self._individuals, self._generations
        if self._recorder.awaits_configuration:
            self._complete_configuration()
        if generations.in_doubt:
            generations.before_breeding()
        settings = getattr(operator, "keywords", {}) | keywords
        if settings:
            self._note_settings(alias, name, settings)
        given = _individuals(args, keywords)
        parents = [individuals.judged(parent).id for parent in given]
        self._breeding = True
        try:
            result = operator(*args, **keywords)
        finally:
            self._breeding = False
        children = given if result is None else [result] if hasattr(result, "fitness") else result
        for i, child in enumerate(children):
            if i >= len(given) or given[i] is not child:
                i = next((k for k, parent in enumerate(given) if parent is child), i)
            born = individuals.born(child, parents[i:] + parents[:i], name)
            generations.bred_in_place(child)
            if (sizes := getattr(child, "strategy", None)) is not None and _are_numbers(sizes):
                self._run.metric("mean_strategy", float(np.mean(sizes)), born.id)
        return result

    def _note_settings(self, alias: str, name: str, keywords: dict[str, Any]) -> None:
        values, last = [name, *keywords.values()], self._settings.get(alias, ())
        if len(values) != len(last) or not all(map(is_, values, last)):
            self._settings[alias] = values
            self._note({f"{alias}.{key}": value for key, value in keywords.items()})
            if name == "mutFlipBit":
                self._note({"mutation_rate": keywords.get("indpb")})

    def _select(self, select: Any, /, *args: Any, **keywords: Any) -> Any:
        if self._breeding or self._recorder is None or not args:
            return select(*args, **keywords)
        self._breeding = True  # One selection may call another.
        try:
            return self._generations.select(select, *args, **keywords)
        finally:
            self._breeding = False

    def _evaluate(self, evaluate: Any, /, *args: Any, **keywords: Any) -> Any:
        fitness = evaluate(*args, **keywords)
        for individual in _individuals(args, keywords)[:1]:
            self._evaluated(individual, fitness)
        return fitness

    def _map(self, map_: Any, function: Any, /, *lists: Any, **keywords: Any) -> Any:
        """A pool evaluates elsewhere, so its results are recorded as they come back."""
        if function is not vars(self._toolbox).get("evaluate") or type(function) is not Hook:
            return map_(function, *lists, **keywords)
        if loop := deap_facts.find_calling_loop():
            self._loop_count += self._loop is None or loop.logbook is not self._loop.logbook
            self._complete_configuration()
        self._loop = loop
        things = list(lists[0])
        results = map_(function.original, things, *lists[1:], **keywords)
        if not isinstance(results, Iterator):
            list(map(self._evaluated, things, results))
            return results
        return map(self._evaluated, things, results)

    def _evaluated(self, individual: Any, fitness: Any) -> Any:
        if self._recorder is not None and self._hooks.thread and hasattr(individual, "fitness"):
            self._generations.before_evaluation()
            self._individuals.evaluate(self._individuals.identify(individual, False), fitness)
            run = self._recorder
            if run.awaits_configuration and run.evaluation_count > 2 * self._initial_size:
                self._complete_configuration()  # This loop uses no operator of the toolbox.
        return fitness

    def _generate(self, generate: Any, /, *args: Any, **keywords: Any) -> Any:
        samples = generate(*args, **keywords)
        if self._population is not None:
            return samples
        strategy = getattr(getattr(generate, "func", generate), "__self__", None)
        parents = _parents(strategy, samples)
        if self._recorder is None:
            self._begin(samples, "exact" if parents else "unknown", strategy)
        self._note({name: getattr(strategy, name, None) for name in ADAPTED}, "strategy")
        if parents:
            ids = [self._individuals.judged(parent).id for parent in parents]
            self._run.parents(ids)
            for sample, parent in zip(samples, ids, strict=True):
                self._individuals.born(sample, [parent], type(strategy).__name__)
        else:
            for sample in samples:
                self._individuals.identify(sample, search=False)
        return samples

    def _update(self, update: Any, /, *args: Any, **keywords: Any) -> Any:
        if self._population is None and self._recorder is not None:
            self.select([*args, *keywords.values()][0])
        return update(*args, **keywords)


def _individuals(args: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
    return [
        given
        for given in ((*args, *keywords.values()) if keywords else args)
        if hasattr(given, "fitness")
    ]


def _are_numbers(sizes: Any) -> bool:
    return np.size(sizes) > 0 and np.asarray(sizes).dtype.kind == "f"


def _name(operator: Any, alias: str) -> str:
    name: str = getattr(getattr(operator, "func", operator), "__name__", alias)
    return alias if name == "<lambda>" or "wrap" in name.lower() else name


def _get_parents(strategy: Any) -> list[Any]:
    """The individuals that an elitist strategy keeps from one generation to the next."""
    kept = getattr(strategy, "parents", [getattr(strategy, "parent", None)])
    return [parent for parent in kept if hasattr(parent, "fitness")]


def _parents(strategy: Any, samples: Sequence[Any]) -> list[Any]:
    """The parent of each sample, or none where a distribution stands between the generations."""
    kinds = {kind.__name__ for kind in type(strategy).__mro__}
    if "StrategyMultiObjective" in kinds:
        return [strategy.parents[sample._ps[1]] for sample in samples]
    if kinds & {"StrategyOnePlusLambda", "StrategyActiveOnePlusLambda"}:
        return [strategy.parent] * len(samples) if hasattr(strategy.parent, "fitness") else []
    return []
