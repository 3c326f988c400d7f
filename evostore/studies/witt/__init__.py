"""Witt, "Tight bounds on the optimization time of a randomized search heuristic on linear
functions". The paper has theorems and no experiments, so the sizes are ours."""

from evostore.api.store import Store
from evostore.studies.claims import Findings
from evostore.studies.figures import figure
from evostore.studies.witt import rates, rivals, standard
from evostore.studies.witt.lab import Lab, Size

QUICK = Size(seeds=300, few_seeds=40, lengths=(25, 50, 100, 200), doublings=(16, 32, 64))
FULL = Size(
    seeds=2000, few_seeds=200, lengths=(25, 50, 100, 200, 400, 800), doublings=(25, 50, 100)
)

SECTIONS = (
    standard.means,
    standard.tails,
    standard.drift,
    rates.best_rate,
    rates.phase_transition,
    rivals.populations,
    rivals.other_rules,
    standard.slowest_function,
)


def study(store: Store, size: Size, jobs: int | None) -> Findings:
    lab = Lab(store, size, jobs)
    sections = [section(lab) for section in SECTIONS]
    panels = [panel for _, own in sections for panel in own]
    note = "Points are measured, with 95% intervals. Dashed lines are theory. n = 100 unless shown."
    return Findings(
        f"Witt's bounds for linear functions: {size.seeds} runs a setting, or {size.few_seeds} "
        "for the costly ones. T counts steps, and n = 100 unless stated.",
        [claim for own, _ in sections for claim in own],
        figure([panels[:3], panels[3:]], note),
    )
