"""Tests, on the log itself, of what the chain assumes. Each failure is a sentence for the user."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from evostore.analysis.whatif.chain import Chain
from evostore.analysis.whatif.climbs import Climb
from evostore.analysis.whatif.tally import Tally
from evostore.jit import Array

FEWEST_SEEDS = 10
NEGLIGIBLE = 0.1  # the share of evaluations that may be at levels which fail a test
FEWEST_STAYS = 10  # at a level whose waiting times are tested
LEVEL = 0.001  # of each test of the state
OPERATOR_LEVEL = 1e-6

REAL_RUNS = "Only real runs with the rates in question can tell."
HIDDEN = "Fitness is not all the state there is: {}. " + REAL_RUNS


def mutates_uniformly(counts: Array) -> bool:
    """Whether the flips of some Readings favour no locus, and neither ones nor zeros."""
    lean, loci = counts[:2], counts[2:]
    if len(loci) < 2 or not loci.any():
        return True
    uneven = special.chdtrc(len(loci) - 1, loci.var() * len(loci) / loci.mean())
    leaning = special.chdtrc(1, lean[0] ** 2 / max(lean[1], 1))
    return bool(min(uneven, leaning) > OPERATOR_LEVEL)


def omits_copies(flip_counts: Array, n: int) -> bool:
    """Whether fewer mutations flipped no bit than any mix of standard bit mutation rates allows.

    `flip_counts[k]` is the number of mutations that flipped k bits.
    """
    total, (zero, one, two) = flip_counts.sum(), np.append(flip_counts, [0, 0, 0])[:3]
    mean = flip_counts @ np.arange(len(flip_counts)) / max(total, 1)
    # Lower bounds on the expected number of copies, by Jensen's and by Cauchy's inequality.
    expected = max(total * (1 - mean / n) ** n, one**2 * (n - 1) / (2 * n * (two + 1)))
    return bool(special.pdtr(zero, expected / 2) < OPERATOR_LEVEL)  # Halved, as both are estimates.


def faults_of_log(climbs: Sequence[Climb], tally: Tally, sign: int) -> Iterator[str]:
    if not len(tally.flips):
        yield "No run made a mutation before its target or its end. Ask for a harder target."
        return
    if any(climb.noisy for climb in climbs):
        yield HIDDEN.format("it is noisy, as an unchanged copy of a parent got another value")
    if any(climb.rounded for climb in climbs):
        yield HIDDEN.format("it is rounded, as some gains left the logged value as it was")
    if any(climb.drifted for climb in climbs):
        yield HIDDEN.format("on a plateau, flipping the same bit was first a tie and later a gain")
    stuck = tally.by_level(tally.left) == 0
    if stuck.any() or np.bincount(tally.algorithm, ~tally.hit).all():
        reached = sign * tally.scores[tally.level[~tally.left].min()] + 0.0
        yield (
            f"{(~tally.hit).sum():,} of {len(climbs):,} runs were cut off before the target. Run "
            "them with a larger budget, or ask for a target that all reached, such as "
            f"{reached:.10g}."
        )
    if tally.seeds < FEWEST_SEEDS:
        yield f"An interval needs {FEWEST_SEEDS} seeds, not {tally.seeds}. Run more seeds."
    shares = tally.by_level(tally.spent) / tally.spent.sum()
    if shares[_varies(tally, tally.locus) & _varies(tally, tally.arrival)].sum() > NEGLIGIBLE:
        yield HIDDEN.format("bits have weights, as at one fitness some gained more than others")
    if (rare := shares[tally.by_level() < max(3, len(climbs) / 20)].sum()) > NEGLIGIBLE:
        yield (
            f"The runs do not pass through the same levels, as when bits have weights: {rare:.0%} "
            f"of the evaluations were at a fitness that few runs had. {REAL_RUNS}"
        )


def _varies(tally: Tally, values: Array) -> Array:
    """The levels at which gains by one flip differ in this value."""
    pairs = np.unique((values * tally.levels + tally.level)[tally.exit == 1])
    return np.bincount(pairs % tally.levels, minlength=tally.levels) > 1


def faults_of_chain(chain: Chain) -> Iterator[str]:
    """If fitness is all the state, then waiting times have no memory of any kind."""
    tally = chain.tally
    waits, tested = _waits(chain)
    rank = np.where(tested, 0.5 - np.exp(-waits), 0)
    earlier = np.where(np.diff(tally.run, prepend=-1) == 0, np.roll(rank, 1), 0)
    # What a wait adds to Gini's coefficient, which is 1/2 for an exponential distribution.
    spread = np.where(tested, 2 * np.exp(-waits) + waits / 2 - 1.5, 0)
    slowness = (tally.by_level(tally.spent) / tally.by_level())[tally.level]
    if min(_p_value(tally, spread), _p_value(tally, spread * slowness)) < LEVEL:
        yield HIDDEN.format("the chance to leave a level changes with the time spent there")
    if _p_value(tally, rank * earlier) < LEVEL:
        yield HIDDEN.format("the wait at one level foretells the wait at the next")
    algorithm, count = tally.algorithm[tally.run], len(tally.names)
    if count > 1 and min(_p_value(tally, rank * (algorithm == a)) for a in range(count)) < (
        LEVEL / count
    ):
        yield HIDDEN.format("equal mutations at equal fitness fare otherwise under each algorithm")


def _waits(chain: Chain) -> tuple[Array, Array]:
    """Each stay's length, on a scale on which the chain makes it exponential with mean 1."""
    tally, fit = chain.tally, chain.fits[0]

    def hazard(level: Array, flips: Array) -> Array:
        chance = fit.ease[level] * fit.shape[chain.block[level], flips]
        return -np.log1p(-np.minimum(chance, 0.99))  # type: ignore[no-any-return]

    tries = tally.tried * hazard(tally.level[tally.stay], tally.flips)
    last = hazard(tally.level, tally.exit)
    # A random part of the last try makes the wait continuous, or completes one that was cut off.
    part = np.random.default_rng(0).random(len(last))
    rest = -np.log1p(part * np.where(tally.left, np.expm1(-last), -1))
    waits = np.bincount(tally.stay, tries, len(last)) - last + rest
    # A level's ease was fitted to these very waits, but their shares of its total are free of it.
    stays, shares = tally.by_level()[tally.level], waits / tally.by_level(waits)[tally.level]
    return -(stays - 1) * np.log1p(-np.minimum(shares, 1 - 1e-12)), stays >= FEWEST_STAYS


def _p_value(tally: Tally, scores: Array) -> float:
    """Student's test that a score of each stay has the mean 0, over the groups of runs."""
    sums = np.bincount(tally.group[tally.run], scores, tally.groups)
    error = sums.std(ddof=1) / np.sqrt(len(sums))
    return float(2 * special.stdtr(len(sums) - 1, -abs(sums.mean()) / error)) if error else 1.0
