"""Reads a spec, checks all of it, and expands its grid into runs."""

import itertools
import math
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le, MinLen

from evostore.engines.setup import Plan
from evostore.errors import SpecError, unknown
from evostore.experiment.lookup import BUILT_IN, Lookup
from evostore.experiment.plans import plan_run
from evostore.own import Own
from evostore.parts import LISTS, Part, checked, depth
from evostore.problems.own import OwnProblem
from evostore.texts import read_text

KEYS = ("name", "seeds", "budget", "target", "stop_at_target", "engine", "problem", "controller")
MAX_RUNS = 1_000_000
MAX_FILE_MB = 10
Length = Annotated[int, Ge(1), Le(10_000_000)]
Seed = Annotated[int, Ge(0), Le(2**63 - 1)]
Budget = Annotated[int, Ge(1), Le(2**63 - 1)]


class Spec:
    """An experiment. Once it is made, every run in it is known to be valid."""

    def __init__(self, source: str | PathLike[str] | Mapping[str, Any]) -> None:
        if isinstance(source, Mapping):
            spec, self._folder = {"name": "experiment", **source}, Path()
        else:
            spec = {"name": Path(source).stem, **_read(Path(source))}
            self._folder = Path(source).parent
        for key in spec:
            if key not in KEYS:
                raise SpecError(unknown("spec key", key, KEYS))
        for key, example in _REQUIRED.items():
            if key not in spec:
                raise SpecError(f"The spec has no {key}. Add a line such as: {key} = {example}")
        self.name: str = checked("name", Annotated[str, MinLen(1)], spec["name"])
        self.plans = {plan.identity.key: plan for plan in self._expand(spec)}

    def shard(self, shard: str | tuple[int, int]) -> "Spec":
        """Every Nth run from the Ith on, for "I/N" or (I, N). No store has a say in which."""
        text = "/".join(map(str, shard)) if isinstance(shard, tuple) else str(shard)
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise SpecError(f"A shard is I/N with I from 1 to N, such as 1/3, not {text!r}.")
        part = copy(self)
        part.plans = dict(list(self.plans.items())[int(found[1]) - 1 :: int(found[2])])
        return part

    def _expand(self, spec: dict[str, Any]) -> Iterator[Plan]:
        seeds = _seeds(spec.get("seeds", 1))
        targets = _values("target", spec.get("target"))
        lookup = Lookup(self._folder)
        engines = _variants(lookup, "engine", spec["engine"])
        controllers = None
        if "controller" in spec:
            controllers = _variants(lookup, "controller", spec["controller"])
        _limit(len(engines) * len(controllers or ()))
        algorithms = [
            (engine, controller)
            for engine in engines
            for controller in controllers
            or _variants(lookup, "controller", engine[0].traits.controller)
        ]
        axes: list[list[Any]] = [
            _variants(lookup, "problem", spec["problem"]),
            algorithms,
            [checked("budget", Budget, budget) for budget in _values("budget", spec["budget"])],
            [checked("target", float | None, target) for target in targets],
        ]
        _limit(len(seeds) * math.prod(map(len, axes)))
        stop = checked("stop_at_target", bool, spec.get("stop_at_target", True))
        for problem, (engine, controller), budget, target in itertools.product(*axes):
            plan = plan_run(self.name, problem, engine, controller, budget, target, stop)
            for seed in seeds:
                yield replace(plan, identity=replace(plan.identity, seed=seed))


_REQUIRED = {
    "engine": '{ name = "one-plus-one" }',
    "problem": '{ name = "onemax", n = 100 }',
    "budget": "100_000",
}
_HINTS = {key: f"Put {key} at the top of the spec, above every [section]." for key in KEYS} | {
    "mutation_rate": 'For a rate of 2/n, write: controller = { name = "static", c = 2 }',
    "mapping": 'A mapping goes with your own function and a grammar: grammar = "expr.bnf"',
    "true_fitness": 'true_fitness goes with your own problem: name = "module:name"',
    "files": 'files goes with your own problem or controller: name = "module:name"',
}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, SpecError, "spec", MAX_FILE_MB))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SpecError(f"{path} is not valid TOML: {error}.") from None


def _variants(lookup: Lookup, kind: str, given: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Each part that `given` names, with each combination of its settings."""
    variants: list[tuple[Part, dict[str, Any]]] = []
    for entry in _values(kind, given):
        settings = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        if "name" not in settings:
            found = ", ".join(map(str, settings)) or "nothing"
            names = ", ".join(BUILT_IN[kind])
            raise SpecError(f"The {kind} needs a name, one of: {names}. It has {found}.")
        if mapped := kind == "problem" and "grammar" in settings:
            settings["grammar"] = [*map(lookup.grammar, _values("grammar", settings["grammar"]))]
        for name in _values(f"{kind} name", settings.pop("name")):
            for part, rest in _configure_part(lookup, lookup.part(kind, name, mapped), settings):
                lists = {key: _grid(part, key, value) for key, value in rest.items()}
                _limit(len(variants) + math.prod(map(len, lists.values())))
                for values in itertools.product(*lists.values()):
                    variants.append((part, _resolve(part, dict(zip(lists, values, strict=True)))))
    return variants


def _configure_part(
    lookup: Lookup, part: Part, given: dict[str, Any]
) -> Iterator[tuple[Part, dict[str, Any]]]:
    """Applies `files` and each `true_fitness` to a copy of `part`. Yields the rest of `given`."""
    keys = [key for key in _list_function_keys(part) if key in given]
    rest = {key: value for key, value in given.items() if key not in keys}
    if not (keys and isinstance(part, Own)):
        yield part, rest
        return
    files = lookup.read_files(given["files"]) if "files" in keys else ()
    for name in _values("true_fitness", given["true_fitness"] if "true_fitness" in keys else None):
        configured = copy(part)
        if name is not None and isinstance(configured, OwnProblem):
            configured.set_true_fitness(lookup.find_true_fitness(name))
        configured.add_files(files)
        yield configured, rest


def _list_function_keys(part: Part) -> list[str]:
    """The keys that describe a user-defined function. Its own argument takes precedence."""
    if not isinstance(part, Own):
        return []
    keys = ["files", "true_fitness"] if isinstance(part, OwnProblem) else ["files"]
    return [key for key in keys if key not in part.arguments]


def _grid(part: Part, setting: str, given: Any) -> Sequence[Any]:
    """Of a setting that is itself a list, a grid is a list of lists."""
    if 0 < depth(given) <= part.nesting(setting):
        given = [list(given) if isinstance(given, range) else given]
    return _values(f"{part.kind} {setting}", given)


def _resolve(part: Part, given: dict[str, Any]) -> dict[str, Any]:
    name = part.name
    # Every problem has a length, which is not part of its label.
    sized = {"n": given.pop("n", None)} if part.kind == "problem" else {}
    for key in given:
        if key not in part.types:
            message = unknown(
                f"{name} setting", key, [*sized, *part.types, *_list_function_keys(part)]
            )
            raise SpecError(f"{message} {_HINTS.get(key, '')}".strip())
    settings = part.resolve(given)
    if sized:
        settings["n"] = checked(f"{name} n", Length | None, sized["n"])
    return settings


def _values(what: str, given: Any) -> Sequence[Any]:
    if not isinstance(given, LISTS):
        return [given]
    if len(given) == 0:
        raise SpecError(f"{what} is an empty list, so there would be nothing to run.")
    _limit(len(given))
    return list(given)


def _seeds(given: Any) -> Sequence[int]:
    if isinstance(given, LISTS):
        return [checked("A seed", Seed, seed) for seed in _values("seeds", given)]
    return range(checked("seeds", Budget, given))


def _limit(runs: int) -> None:
    if runs > MAX_RUNS:
        raise SpecError(f"The spec has more than {MAX_RUNS:,} runs. Split it, or shrink its grid.")
