"""Finds the part that a spec names: a built-in one, "module:name", "ioh:Name" or an object."""

import runpy
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from evostore.controllers import CONTROLLERS
from evostore.controllers.own import OwnController
from evostore.data_files import DataFile, read_data_files
from evostore.engines import ENGINES
from evostore.errors import SpecError, unknown, users_traceback
from evostore.grammar.files import load
from evostore.parts import Part
from evostore.problems import PROBLEMS
from evostore.problems.iohexperimenter import GivenProblem, NamedProblem, is_ioh
from evostore.problems.own import OwnProblem
from evostore.problems.own_grammar import GrammarProblem

BUILT_IN: dict[str, Mapping[str, Part]] = {
    "engine": ENGINES,
    "problem": PROBLEMS,
    "controller": CONTROLLERS,
}
_SPEC_FOLDERS: set[Path] = set()


class Lookup:
    def __init__(self, folder: Path) -> None:
        """A module is looked for in the spec's `folder`, the current one, then Python's path."""
        self._folders = [folder.resolve(), Path.cwd()]
        self._modules: dict[str, Mapping[str, Any]] = {}
        self._parts: dict[tuple[str, int, bool], tuple[Any, Part]] = {}

    def part(self, kind: str, name: Any, mapped: bool = False) -> Part:
        """`mapped` says that the spec gives it a grammar."""
        parts = BUILT_IN[kind]
        if isinstance(name, str) and name in parts:
            return parts[name]
        if kind == "engine" or not (callable(name) or (isinstance(name, str) and ":" in name)):
            own = "" if kind == "engine" else ' Your own function is named "module:name".'
            raise SpecError(unknown(kind, name, parts) + own)
        if isinstance(name, str) and kind == "problem" and name.startswith("ioh:"):
            return NamedProblem(name.removeprefix("ioh:"))
        found = self._find(name) if isinstance(name, str) else name
        if (key := (kind, id(found), mapped)) not in self._parts:
            self._parts[key] = found, _wrap(kind, found, mapped)
        return self._parts[key][1]

    def grammar(self, given: Any) -> str:
        """The rules in a file beside the spec, or in the text itself."""
        return load(given, self._folders[0])

    def read_files(self, given: Any) -> tuple[DataFile, ...]:
        return read_data_files(given, self._folders[0])

    def find_true_fitness(self, name: Any) -> Callable[..., Any]:
        if isinstance(name, str) and ":" in name:
            name = self._find(name)
        if not callable(name) or is_ioh(name):
            raise SpecError(f'true_fitness must be a function or "module:name", got {name!r:.100}.')
        return name  # type: ignore[no-any-return]

    def _find(self, name: str) -> Any:
        module, _, path = name.rpartition(":")
        module, (first, *rest) = module.removesuffix(".py"), path.split(".")
        if module not in self._modules:
            self._modules[module] = self._load(module)
        members = self._modules[module]
        if first not in members:
            choices = [key for key, value in members.items() if callable(value) and key[0] != "_"]
            raise SpecError(unknown(f"function in {module}", first, choices))
        found = reduce(lambda owner, member: getattr(owner, member, None), rest, members[first])
        if not callable(found):
            raise SpecError(f"{name} is not a function.")
        return found

    def _load(self, module: str) -> Mapping[str, Any]:
        if not all(part.isidentifier() for part in module.split(".")):
            raise SpecError(f'{module!r} is no module name. For my_code.py, write "my_code:name".')
        # For good: the module may import its neighbours late, and so may a worker process.
        places = dict.fromkeys(map(str, self._folders))
        sys.path[:] = [*places, *(place for place in sys.path if place not in places)]
        self._forget_namesakes()
        files = [folder / f"{module}.py" for folder in self._folders]
        file = next(filter(Path.is_file, files), None)
        main = sys.modules["__main__"]
        if file and file == Path(getattr(main, "__file__", "")).resolve():
            return vars(main)  # The script names its own function. Do not run it a second time.
        try:
            # From its source each time, so that a notebook sees an edit.
            return (
                runpy.run_path(str(file), run_name=module) if file else vars(import_module(module))
            )
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
                raise SpecError(
                    f"There is no module {module} beside the spec, in the current folder or "
                    "among the installed packages."
                ) from None
            raise SpecError(f"Cannot import {module}.\n{users_traceback(error)}") from None

    def _forget_namesakes(self) -> None:
        """Another spec's folder may have had a util.py too, and Python would hand that one out."""
        here = self._folders[0]
        for top in {found.name for found in iter_modules([str(here)])} & sys.modules.keys():
            file = Path(getattr(sys.modules[top], "__file__", None) or "")
            home = file.parent.parent if file.name == "__init__.py" else file.parent
            if home != here and home in _SPEC_FOLDERS:
                for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                    del sys.modules[name]
        _SPEC_FOLDERS.add(here)


def _wrap(kind: str, found: Any, mapped: bool) -> Part:
    for part in BUILT_IN[kind].values():
        if part.function is found:
            return part
    if kind == "controller":
        return OwnController(found)
    if is_ioh(found):
        return GivenProblem(found)
    return GrammarProblem(found) if mapped else OwnProblem(found)
