"""Wiegand, Liles and De Jong, "An empirical analysis of collaboration methods in cooperative
coevolutionary algorithms"."""

from evostore.api.store import Store
from evostore.studies.claims import Findings
from evostore.studies.coevolution import methods, usage
from evostore.studies.coevolution.lab import Size, run_all
from evostore.studies.figures import figure

QUICK, FULL = Size(seeds=8, budget=20_000), Size(seeds=50, budget=100_000)
NOTE = [
    "Collaborators: B best, W worst, R random, T tournament of 4, one letter each. Credit is "
    "optimistic unless named. B is CCA-1, and BR is CCA-2.",
    "Top: medians with 95% intervals; a value below 1e-9, such as the optimum 0, is drawn at 1e-9. "
    "Bottom: the species x, and bands are 95% intervals of the mean.",
]


def study(store: Store, size: Size, jobs: int | None) -> Findings:
    runs = run_all(store, size, jobs)
    sections = [methods.results(store, runs), usage.ratios(runs), usage.over_time(runs["BR"])]
    return Findings(
        f"Wiegand's collaboration methods: {size.seeds} runs a setting, of {size.budget:,} "
        "evaluations.\nB, W, R and T each stand for a collaborator: best, worst, random, or the "
        "winner of a tournament of 4.",
        [claim for own, _ in sections for claim in own],
        figure([panels for _, panels in sections], NOTE),
    )
