"""What the controllers that draw at random may do. Only a rerun can repeat their draws."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, zeta

from evostore.audit.consistency.chance import Tally
from evostore.audit.consistency.evidence import Questions
from evostore.audit.consistency.turns import Turns
from evostore.audit.findings import require
from evostore.jit import Array


def _rates(turns: Turns, asked: Questions) -> Array:
    """The rate after each question."""
    changes, rates = asked.changes, np.empty(len(asked.seq))
    for population, first in enumerate(turns.parameter("mutation_rate")[: turns.species]):
        own = np.flatnonzero(asked.turn % turns.species == population)
        mine = changes.population == population
        latest = np.searchsorted(asked.answered[mine], own, "right")
        rates[own] = np.r_[first, changes.value[mine]][latest]
    return rates


def _because(turns: Turns, asked: Questions, allowed: dict[str, Array | bool]) -> None:
    """Each reason is given only in answer to the questions that allow it."""
    changes, fits = asked.changes, np.zeros(asked.changes.count, np.bool_)
    for reason, when in allowed.items():
        applies = np.broadcast_to(when, len(asked.seq))[asked.answered]
        fits |= applies & (changes.reason == turns.history.text_id(reason))
    require(fits, changes.seq, "its reason is not one that the controller can give here")


def _two_rate(turns: Turns, asked: Questions) -> list[Tally]:
    seen, n, rates = asked.seen, turns.length, _rates(turns, asked)
    low, opens = seen["child"] < turns.parameter("offspring")[asked.turn] / 2, seen["child"] == 0
    r = np.where(low, 2 * n * rates, n * rates / 2)
    before, moves = np.r_[2, r][:-1], opens & (seen["generation"] > 0)
    rose, fell = (np.isclose(r, np.clip(f * before, 2, n / 4), 1e-9, 0) for f in (2, 0.5))
    right = np.where(moves, rose | fell, np.isclose(r, before, 1e-9, 0))
    require(right, asked.seq, "two-rate cannot move r from {:g} to {:g} here", before, r)
    high_won = seen["best_rate"] > before / n
    reasons: dict[str, Array | bool] = {
        "second_half": ~low,
        "random": moves,
        "high_won": moves & high_won & rose,
        "low_won": moves & ~high_won & fell,
    }
    _because(turns, asked, reasons)
    followed = (rose == high_won)[moves & (rose != fell)]
    what = "moves towards the winner"
    return [Tally("controller", what, len(followed), 0.75 * len(followed), followed.sum())]


def _heavy_tailed(turns: Turns, asked: Questions, beta: float) -> list[Tally]:
    a, most = _rates(turns, asked) * turns.length, max(turns.length // 2, 1)
    right = np.isclose(a, a.round(), 1e-9, 0) & (a > 0.5) & (a < most + 0.5)
    require(right, asked.seq, "heavy-tailed cannot draw a rate of {:g}/n", a)
    _because(turns, asked, {"drawn": True})
    tallies = []
    for bound in 1, 4, 16:
        if bound < most:
            below, total = zeta(beta) - zeta(beta, [bound + 1, most + 1])
            what, found = f"rates up to {bound}/n", (a < bound + 0.5).sum()
            tallies.append(Tally("controller", what, len(a), len(a) * below / total, found))
    return tallies


def _log_normal(
    turns: Turns, asked: Questions, first_rate: float, learning_rate: float
) -> list[Tally]:
    seen, n, rates = asked.seen, turns.length, _rates(turns, asked)
    require(
        (rates >= min(1 / n, 0.5)) & (rates <= 0.5),
        asked.seq,
        "{} is no rate of log-normal's",
        rates,
    )
    _because(turns, asked, {"drawn": True})
    if not learning_rate:
        return []
    centre, tallies = np.where(seen["generation"] > 0, seen["best_rate"], first_rate), []
    for steps in -1, 1:
        mark = 1 / (1 + (1 / centre - 1) * np.exp(-steps * learning_rate))
        below = (rates <= mark)[(mark > 1 / n) & (mark < 0.5) & ~asked.tied]
        what = f"rates below the best one's {steps:+} standard deviation"
        tallies.append(Tally("controller", what, len(below), len(below) * ndtr(steps), below.sum()))
    return tallies


RANDOM_RULES: dict[str, Callable[..., list[Tally]]] = {
    "two-rate": _two_rate,
    "heavy-tailed": _heavy_tailed,
    "log-normal": _log_normal,
}
