"""One study for each paper: its specs, queries on the public API, and its claims."""

from importlib import import_module
from typing import TYPE_CHECKING

from evostore.errors import SpecError, unknown

if TYPE_CHECKING:
    from evostore.api.store import Store
    from evostore.studies.claims import Findings

STUDIES = ("witt", "cerf", "dimension", "coevolution", "meta-ga")


def check_name(name: str) -> None:
    if name not in STUDIES:
        raise SpecError(unknown("study", name, STUDIES))


def study(name: str, store: "Store", full: bool = False, jobs: int | None = None) -> "Findings":
    """Does the study's missing runs and judges its claims. `full` uses the paper's sizes."""
    check_name(name)
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    findings: Findings = module.study(store, module.FULL if full else module.QUICK, jobs)
    return findings
