"""What names a run: its labels, its keys, and where it came from."""

import dataclasses
import hashlib
import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

# Part of every key. Raise it when the same settings and seed would give other events.
EVENTS_VERSION = 1
RELEASE = 2  # in each run's provenance, so that the catalog knows how its values were recorded
KINDS = "engine", "problem", "controller"
STOP_REASONS = "target", "budget", "algorithm", "unknown"
# Stored only when set, so that runs without them keep their keys and digests.
OPTIONAL_FIELDS = "configuration", "scale"


@dataclass(frozen=True)
class Identity:
    """The settings that a run's first event holds."""

    experiment: str | None
    engine: str
    controller: str | None
    algorithm: str
    problem: str
    n: int | None
    seed: int | None
    budget: int | None
    target: float | None
    maximize: bool | tuple[bool, ...]  # one for each objective, if there are several
    settings: Mapping[str, Any]
    optimum: float | None = None
    instance: int | None = None
    function_id: int | None = None
    genome: str | None = None
    resolution: str = "full"
    parentage: str = "exact"
    # The framework's settings. "a.b" is a setting of the component that the key "a" names.
    configuration: Mapping[str, str] | None = None
    scale: str | None = None  # "raw" for an ioh problem whose instance transforms its fitness

    @classmethod
    def from_stored(cls, detail: Mapping[str, Any]) -> "Identity":
        """From the detail of a `started` event."""
        stored = {f.name: detail[f.name] for f in dataclasses.fields(cls) if f.name in detail}
        if isinstance(stored["maximize"], list):
            stored["maximize"] = tuple(stored["maximize"])
        return cls(**stored)

    @property
    def is_built_in(self) -> bool:
        """Whether one of evostore's engines made the run. Only digested facts decide that."""
        is_recorded = self.algorithm == label(self.engine, self.settings)
        return not is_recorded and all(isinstance(self.settings.get(k), dict) for k in KINDS)

    def without(self, *fields: str) -> dict[str, Any]:
        """The stored fields, except `fields`."""
        omitted = {*fields, *(name for name in OPTIONAL_FIELDS if getattr(self, name) is None)}
        return {name: value for name, value in vars(self).items() if name not in omitted}

    @property
    def objectives(self) -> int:
        return len(self.maximize) if isinstance(self.maximize, tuple) else 1

    @property
    def key(self) -> str:
        """What "already run" means."""
        return self.key_in(EVENTS_VERSION)

    def key_in(self, version: int) -> str:
        return _hash(version, self.without())

    @property
    def sample(self) -> str:
        """Equal for runs that are the same draw, and differ at most in where they stop."""
        return self.sample_in(EVENTS_VERSION)

    def sample_in(self, version: int) -> str:
        # By label, which is the same for 1 and 1.0. `samples` adds n, which may not be known yet.
        fields = "engine", "algorithm", "problem", "instance", "function_id", "maximize", "seed"
        return _hash(version, {name: getattr(self, name) for name in fields})


canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def _hash(version: int, fields: Mapping[str, Any]) -> str:
    return hashlib.sha256(canonical([version, fields]).encode()).hexdigest()[:32]


def label(name: str, settings: Mapping[str, Any]) -> str:
    """`name(a=1, b=x)`. Unlike settings always read differently."""
    listed = ", ".join(f"{key}={format_setting(settings[key])}" for key in sorted(settings))
    return f"{name}({listed})" if listed else name


def format_setting(value: Any) -> str:
    """A setting's value as a label shows it."""
    is_word = isinstance(value, str) and value.replace("-", "_").isidentifier()
    if is_word and value not in ("true", "false", "null", "NaN", "Infinity"):
        return str(value)
    return json.dumps(value, sort_keys=True, ensure_ascii=False).removesuffix(".0")


def format_configuration(settings: Mapping[str, Any]) -> dict[str, str] | None:
    return {name: format_setting(value) for name, value in settings.items()} or None


def provenance() -> dict[str, Any]:
    """Nothing here may identify a person or a machine: stores get published."""
    commit = None
    if git := shutil.which("git"):
        answer = subprocess.run([git, "rev-parse", "HEAD"], capture_output=True, text=True)
        commit = answer.stdout.strip() if answer.returncode == 0 else None
    system = f"{platform.system()} {platform.machine()}"
    return {"versions": _versions(), "platform": system, "git_commit": commit, "release": RELEASE}


@cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("evostore", "numpy", "numba", "duckdb")}
    return packages | {"python": platform.python_version()}
