"""The rules of the meta-GA's archive: who may breed and who stays, by shared fitness."""

import numpy as np

from evostore.audit.consistency.turns import Turns
from evostore.engines.meta_ga.theta import portion
from evostore.events import rows
from evostore.jit import Array, kernel

SLACK = 1e-9  # A niche's count is a sum, which may round otherwise in another order.
PAD = 16  # differs from every digit


def check_archive(turns: Turns) -> None:
    most, old = turns.settings["archive_size"], np.empty(0, np.int64)
    ndr, psi, elitism = map(turns.parameter, ("ndr", "psi", "elitism"))
    raw = np.where(np.isnan(turns.scores), -np.inf, turns.scores)
    moves = [turns.outcome(outcome) for outcome in (rows.PARENT, rows.SURVIVED, rows.REMOVED)]
    batches = turns.split(turns.children), *map(turns.split, moves)
    for g, (born, pool, entered, removed) in enumerate(zip(*batches, strict=True)):
        ids = np.r_[old, born]
        genomes = turns.history.pedigree.genomes(ids)
        within = np.arange(genomes.words.shape[1]) < genomes.lengths[:, None]
        distances = _distances(np.where(within, genomes.words, PAD).astype(np.uint8))
        size = len(old)
        shared = _shared(raw[old], distances[:size, :size], ndr[g], psi[g])
        due = min(size, max(2, portion(1 - elitism[g], size)))
        if len(pool) != due or not _are_best(shared, np.isin(old, pool), due):
            raise turns.fault(g, f"the pool is not the best {due} by shared fitness")

        old = np.sort(np.r_[np.setdiff1d(old, removed), entered])
        stays, shared = np.isin(ids, old), _shared(raw[ids], distances, ndr[g], psi[g])
        shared[len(ids) - 1 - raw[ids][::-1].argmax()] = np.inf  # The champion always stays.
        if len(old) != (due := min(most, len(ids))) or not _are_best(shared, stays, due):
            raise turns.fault(g, f"the archive is not the best {due} by shared fitness")


def _shared(fitness: Array, distances: Array, ndr: float, psi: float) -> Array:
    crowd = np.ones(len(fitness))
    if ndr:
        sigma = distances.max(initial=0) / ndr
        crowd = np.where(distances == 0, 1, np.fmax(1 - (distances / sigma) ** psi, 0)).sum(axis=1)
    return np.where(fitness > 0, fitness / crowd, fitness * crowd)


def _are_best(values: Array, chosen: Array, count: int) -> bool:
    worst, passed_over = values[chosen].min(initial=np.inf), values[~chosen].max(initial=-np.inf)
    is_ahead = passed_over <= worst or passed_over <= worst + SLACK * abs(worst)
    return bool(chosen.sum() == count and is_ahead)


@kernel
def _distances(digits: Array) -> Array:
    distances = np.zeros((len(digits), len(digits)), np.int64)
    for i in range(len(digits)):
        for j in range(i):
            x, y, count = digits[i], digits[j], 0
            for k in range(len(x)):
                count += x[k] != y[k]
            distances[i, j] = distances[j, i] = count
    return distances
