"""That mutations change as many genes as their operators and rates say."""

import numpy as np

from evostore.audit.consistency.chance import Tally
from evostore.audit.consistency.columns import Rows
from evostore.audit.consistency.genomes import Sizes
from evostore.audit.consistency.history import History
from evostore.audit.findings import Unchecked, require
from evostore.events import rows
from evostore.jit import Array

FIXED = {"one-bit": 1, "clone-change": 1, "elite-copy": 0}  # the genes that these operators change
HALVINGS = 40  # Lower rates are tested together.


def mutations(history: History, operator: str) -> Rows:
    births = history.births
    is_mutation = births.code & rows.BIRTH == rows.MUTATION
    return births.where(is_mutation & (births.name == history.text_id(operator)))


def in_force(history: History, name: str, steps: Rows) -> Array:
    """A parameter's value at each of these steps, in its population. NaN where it has none."""
    changes = history.changes
    own = changes.where(changes.name == history.text_id(name))
    keys = own.population * history.end + own.seq
    order = np.argsort(keys, kind="stable")
    at = np.searchsorted(keys[order], steps.population * history.end + steps.seq)
    values = np.r_[np.nan, np.where(own.text == rows.NONE, own.value, np.nan)[order]]
    return np.where(np.r_[-1, own.population[order]][at] == steps.population, values[at], np.nan)


def check_recorded(history: History, sizes: Sizes) -> list[Tally]:
    """Only the name of its operator can say what a recorded run means by its rate."""
    flipped = mutations(history, "bit-flip")
    known = ~np.isnan(in_force(history, "mutation_rate", flipped))
    flipped = flipped.where(known & (flipped.code & rows.GENE == rows.BIT))
    if not flipped.count or history.claim.identity.parentage != "exact":
        raise Unchecked('it has no mutation of bits called "bit-flip" with a mutation_rate')
    return _standard(history, sizes, flipped)


def check_built_in(history: History, sizes: Sizes) -> list[Tally]:
    tallies = []
    for operator in sorted({*FIXED, "digit-change", "k-bit", "bit-flip"} & {*history.texts}):
        mutated = mutations(history, operator)
        if operator == "bit-flip":
            tallies += _standard(history, sizes, mutated)
        elif operator == "k-bit":
            tallies += _shared(history, sizes, mutated)
        elif operator == "digit-change":
            share = in_force(history, "mutation_proportion", mutated)
            due = np.floor(share * sizes.lengths[mutated.individual] + 1e-9)
            _exactly(sizes, mutated, np.maximum(1, due))
        else:
            _exactly(sizes, mutated, np.array(FIXED[operator]))
    return tallies


def _shared(history: History, sizes: Sizes, mutated: Rows) -> list[Tally]:
    """The mutants of a generation share one draw, at the rate lambda/n."""
    _, firsts, which = np.unique(mutated.generation, return_index=True, return_inverse=True)
    counts, n = sizes.changes[mutated.individual], sizes.lengths[mutated.individual]
    _exactly(sizes, mutated, counts[firsts][which])
    rates = np.minimum(in_force(history, "offspring", mutated) / n, 1)
    return _binomial(mutated.seq[firsts], n[firsts], rates[firsts], counts[firsts])


def _exactly(sizes: Sizes, mutated: Rows, counts: Array) -> None:
    found = sizes.changes[mutated.individual]
    detail = "the mutation changes {} genes, where its operator changes {:.0f}"
    require(found == counts, mutated.seq, detail, found, np.broadcast_to(counts, found.shape))


def _standard(history: History, sizes: Sizes, flipped: Rows) -> list[Tally]:
    rates, notes = in_force(history, "mutation_rate", flipped), history.notes
    at = np.searchsorted(notes.seq, flipped.rate_seq)
    shown = np.where(
        np.r_[notes.seq, -1][at] == flipped.rate_seq, np.r_[notes.value, 0][at], np.nan
    )
    require(shown == rates, flipped.seq, "it shows the rate {}, but {} is in force", shown, rates)
    ids = flipped.individual
    return _binomial(flipped.seq, sizes.lengths[ids], rates, sizes.changes[ids])


def _binomial(seqs: Array, n: Array, rates: Array, counts: Array) -> list[Tally]:
    require((rates >= 0) & (rates <= 1), seqs, "the rate {} is not a chance", rates)
    certain = (rates == 0) | (rates == 1)
    detail = "{} bits flip at the rate {}"
    require(~certain | (counts == n * rates), seqs, detail, counts, rates)
    n, rates, counts = n[~certain], rates[~certain], counts[~certain]
    # By the size of the rate, or too many flips at one rate could hide too few at another.
    band = np.minimum(-np.frexp(rates)[1], HALVINGS)
    bits, expected, found = (np.bincount(band, weights) for weights in (n, n * rates, counts))
    tallies = [
        Tally("flips", f"flips at rates below {0.5**i:.3g}", bits[i], expected[i], found[i])
        for i in np.flatnonzero(bits).tolist()
    ]
    idle = np.exp(n * np.log1p(-rates)).sum()
    return [
        Tally("flips", "flips", n.sum(), expected.sum(), counts.sum()),
        Tally("flips", "mutations that flip nothing", len(n), idle, (counts == 0).sum()),
        *tallies,
    ]
