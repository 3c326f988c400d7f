"""The rules of the meta-GA's upper level, whose entries set the parameters of each batch."""

import json

import numpy as np

from evostore.audit.consistency.history import Selections
from evostore.audit.consistency.turns import Turns
from evostore.engines.meta_ga.theta import GRIDS, values_at
from evostore.engines.meta_ga.tuner import EXPLORED, KEPT, PARENTS, POPULATION
from evostore.events import rows
from evostore.jit import Array

Scores = dict[int, float]  # the best first, and of equals the newest


def check_tuner(turns: Turns) -> None:
    """Each batch's parameters are an entry's, and entries are bred, scored and aged by the rule."""
    history, chosen, changes = turns.history, turns.history.selections, turns.history.changes
    made = turns.split(history.births.where(history.births.population == POPULATION))
    leaves = np.isin(chosen.outcome, (rows.REMOVED, rows.REJECTED))
    dropped = turns.split(
        Selections(*(c[leaves & (chosen.population == POPULATION)] for c in chosen))
    )
    credit = history.metric("credit")
    credits = turns.split(credit, np.c_[credit.individual, credit.value])
    reasons = turns.split(changes, np.c_[changes.reason, changes.evidence])
    thetas = np.transpose([turns.parameter(name) for name in GRIDS])

    scores: Scores = {}
    best = np.nan
    for g, batch in enumerate(turns.split(turns.children)):
        born = made[0 if g == 1 else g]  # The first entry is tried once there is an archive.
        entry, (theta, reason) = born[-1], _proposal(turns, g, born, scores)
        said = {(history.texts[i], json.loads(history.texts[j])["entry"]) for i, j in reasons[g]}
        if (thetas[g] != theta).any() or said - {(reason, entry)}:
            raise turns.fault(g, f"the parameters or their reasons are not those of entry {entry}")
        score = np.fmax.reduce(turns.scores[batch], initial=np.nan)
        best = np.fmax(best, score)
        if g > 0:
            ageing = np.nan_to_num(abs(best) / turns.settings["delta"], posinf=0)
            aged = {i: x - ageing for i, x in scores.items()} | {entry: np.fmax(score, -np.inf)}
            ranked = sorted(aged, key=lambda i: (aged[i], i), reverse=True)
            scores = {i: aged[i] for i in ranked[:KEPT]}
            if dropped[g].tolist() != ranked[KEPT:] or dict(credits[g].tolist()) != scores:
                raise turns.fault(g, "the entries are not the best by their aged scores")


def _proposal(turns: Turns, g: int, born: Array, scores: Scores) -> tuple[Array, str]:
    """The parameters that the last of these entries stands for, and the reason for them."""
    history, settings = turns.history, turns.settings
    start = np.array([settings[name] for name in GRIDS], float)
    if g <= 1 or settings["mode"] == "fixed":
        return start, "start"
    bred = settings["mode"] == "meta" and len(scores) >= EXPLORED
    parents = history.parents_of(born[0])
    if len(parents) != 2 * bred or not {*parents} <= {*list(scores)[:PARENTS]}:
        raise turns.fault(g, f"entry {born[0]} has the wrong parents")
    genes = history.pedigree.genomes(born[-1:]).decode()[0]
    free = [name not in settings["locked"] for name in GRIDS]
    return np.where(free, values_at(genes), start), "bred" if bred else "random"
