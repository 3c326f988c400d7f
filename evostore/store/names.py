"""Shows algorithms and problems under other names, as for a paper. The log keeps its labels."""

from collections.abc import Mapping

from evostore.errors import QueryError
from evostore.store.session import Session, literal

COLUMNS = "algorithm", "problem"
LABELS = """
    SELECT algorithm FROM _runs UNION SELECT label FROM _labels UNION SELECT problem FROM _runs
    ORDER BY 1"""


def resolve(session: Session, names: Mapping[str, str]) -> dict[str, str]:
    """The new name for each whole label. Two labels never get one, as their runs would pool."""
    labels = [label for (label,) in session.rows(LABELS) if label is not None]
    chosen: dict[str, str] = {}
    for part, name in names.items():
        if not all(isinstance(x, str) and x.strip() and x.isprintable() for x in (part, name)):
            raise QueryError(f"Cannot name {part!r} {name!r}: both must be texts of one line.")
        if (label := _meant(part, labels)) in chosen:
            raise QueryError(f"{label} is given two names, {chosen[label]} and {name}.")
        chosen[label] = name
    shown = [chosen.get(label, label) for label in labels]
    for name in chosen.values():
        if shown.count(name) > 1:
            raise QueryError(f"Two labels would both be {name}, and pool their runs. Name each.")
    return chosen


def show(session: Session, names: Mapping[str, str]) -> None:
    if names:
        cases = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in names.items())
        columns = ", ".join(f"CASE {c} {cases} ELSE {c} END AS {c}" for c in COLUMNS)
        label = f"CASE label {cases} ELSE label END AS label"
        overlays = {"_runs": columns, "_labels": label}
        session.look_through(
            {k: f"SELECT * REPLACE ({x}) FROM source" for k, x in overlays.items()}
        )


def _meant(part: str, labels: list[str]) -> str:
    """A whole label goes before an ending, and that before any other part."""
    found = (
        [label for label in labels if label == part]
        or [label for label in labels if label.endswith(f" {part}")]
        or [label for label in labels if part in label]
    )
    if len(found) != 1:
        problem = "fits several labels" if found else "is in no label of the selected runs"
        raise QueryError(f"{part} {problem}. Choose one of: {'; '.join((found or labels)[:20])}.")
    return found[0]
