"""Where the rows of each curve come from: a few runs at a time, and only those that are wanted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import polars as pl

from evostore.analysis.behaviour import logged
from evostore.analysis.behaviour.aggregation import BEST, Kind
from evostore.analysis.behaviour.trace import TIMELINE, Cells, Trace, batches, in_order
from evostore.analysis.cache import build
from evostore.errors import QueryError, unknown
from evostore.store.database import Database

ESTIMATORS = ("participation", "twonn", "twonn_paper", "twonn_origin", "twonn_mle")
DISTANCES = ("mean_edit_distance", "mean_hamming", "rms_distance")
INTENSITIES = ("parent_intensity", "survival_intensity", "offspring_intensity")


@dataclass(frozen=True)
class Curve:
    method: str  # of `Runs`
    kind: Kind
    options: Sequence[str] = ("window",)


CURVES = {
    "fitness": Curve("fitness", Kind([BEST, "mean"])),
    "diversity": Curve("diversity", Kind([*DISTANCES, "unique_fraction"])),
    "dimension": Curve(
        "intrinsic_dimension",
        Kind(["dimension", "twonn"], split="estimator"),
        ("window", "estimator", "min_distinct"),
    ),
    "hypervolume": Curve(
        "hypervolume", Kind(["hypervolume", "hypervolume_so_far"], "reference"), ("reference",)
    ),
    "phenotypes": Curve("phenotype_diversity", Kind(["unique_phenotype_fraction"])),
    "parameters": Curve("parameters", Kind(early=True), ()),
    "metrics": Curve("metrics", Kind(), ()),
    "success": Curve(
        "operator_success",
        Kind(["success_rate", "gain"], "operator", events=True, weight="children", early=True),
    ),
    "selection": Curve("selection_intensity", Kind(INTENSITIES, events=True, early=True, since=1)),
    "takeover": Curve("takeover", Kind(["best_share"])),
    "takeover_times": Curve("takeover_times", Kind(["takeover_time"], events=True)),
}


def look_up(name: str, options: Mapping[str, Any]) -> Curve:
    if not isinstance(name, str) or name not in CURVES:
        raise QueryError(unknown("curve", name, CURVES))
    for option in options.keys() - CURVES[name].options:
        raise QueryError(f"The option {option} does not apply to the {name} curve.")
    span(options.get("window"))
    return CURVES[name]


def parts(
    database: Database,
    ids: Sequence[int],
    name: str,
    cells: Cells | None = None,
    window: int | None = None,
    **options: Any,
) -> Iterator[pl.DataFrame]:
    """In order of run, population and generation. Of each of the `cells`, the last row is there."""
    width, title = span(window), f"Measuring {name.replace('_', ' ')}"
    if name == "phenotypes":
        from evostore.analysis.phenotypes import phenotype_diversity

        yield phenotype_diversity(database, sorted(ids), width)
    elif name == "hypervolume":
        from evostore.analysis.behaviour.hypervolume import hypervolume

        yield from hypervolume(database, ids, **options)
    elif name in ("diversity", "dimension"):
        view = f"diversity_over({width})" if name == "diversity" else _dimension(width, **options)
        unsaved = build(database, ids, name, width)
        for session in batches(database, ids, title, unsaved):
            yield in_order(session.frame(f"FROM {view}"), *TIMELINE[:3])
    elif name == "metrics":
        yield from map(logged.metrics, batches(database, ids, title))
    elif name == "parameters":
        yield from (logged.parameters(s, cells) for s in batches(database, ids, title))
    else:
        from evostore.analysis.behaviour import operators, selection  # These need numba.

        measure = {
            "fitness": selection.fitness,
            "success": operators.success,
            "selection": selection.intensity,
            "takeover": selection.takeover,
            "takeover_times": selection.takeover_times,
        }[name]
        yield from (measure(Trace(s, cells), width) for s in batches(database, ids, title))


def span(window: int | None) -> int:
    if window is None:
        return 0
    if not isinstance(window, Real) or not 1 <= window < 2**31 or window % 1:
        raise QueryError(f"A window is a whole number of evaluations, 1 or more, not {window!r}.")
    return int(window)


def _dimension(width: int, estimator: str | None = None, min_distinct: int = 10) -> str:
    if estimator is not None and estimator not in ESTIMATORS:
        raise QueryError(unknown("estimator", estimator, ESTIMATORS))
    if not isinstance(min_distinct, Integral) or min_distinct < 3:
        raise QueryError(f"min_distinct must be 3 or more, not {min_distinct!r}.")
    method = f"'{estimator}'" if estimator else "NULL"
    return f"intrinsic_dimension_by({method}, span := {width}, min_distinct := {min_distinct})"
