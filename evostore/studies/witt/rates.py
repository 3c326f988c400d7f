"""The (1+1) EA at other rates: which is best, and where the time stops being polynomial."""

import math

import numpy as np

from evostore import theory
from evostore.studies.claims import Claim, Section
from evostore.studies.estimates import mean, product, ratio
from evostore.studies.figures import axis, measured, panel
from evostore.studies.witt.lab import FUNCTIONS, Lab, N, static

C = 0.5, 1, 1.59, 2, 3


def best_rate(lab: Lab) -> Section:
    names = "OneMax", "BinVal"
    times = {(f, c): lab.times(FUNCTIONS[f], controller=static(c)) for f in names for c in C}
    bound, found = theory.upper_bound(N, 2 / N), mean(times["BinVal", 2])
    paper, measure = f"at most {bound:.0f}", "mean T on BinVal at p = 2/n"
    claims = [Claim("Theorem 4 bounds the mean at other rates", paper, measure, found, below=bound)]
    for name in names:
        rival = min((c for c in C if c != 1), key=lambda c: times[name, c].mean())
        gap = ratio(times[name, rival], times[name, 1])
        measure = f"mean T at the best of the other rates, {rival}/n, over that at 1/n"
        claims.append(
            Claim(f"1/n is the best rate on {name}", "1 or more, as n grows", measure, gap, above=1)
        )

    laws = {
        "Theorem 4: upper bound": theory.upper_bound,
        "Theorem 3: leading term": theory.leading_term,
        "Theorem 6: lower bound, exact OneMax": theory.onemax_time,
        "Theorem 9: lower bound, without its 1 - o(1)": theory.lower_bound,
    }
    curves = [(name, c, law(N, c / N)) for name, law in laws.items() for c in np.arange(4, 32) / 10]
    curves = [point for point in curves if point[2] < 30_000]
    points = [(name, c, mean(own)) for (name, c), own in times.items()]
    drawn = measured(
        points, curves, axis("c, for p = c/n", nice=False), axis("mean T", "log", nice=False)
    )
    return claims, [panel("The mean against the rate", drawn)]


def phase_transition(lab: Lab) -> Section:
    """A polynomial grows by the same factor with each doubling of n."""
    lengths, claims, points, curves = lab.size.doublings, [], [], []
    rates = {
        "p = ln(n)/n": (math.log, "polynomial", 0.5, 1.5),
        "p = 1/√n": (math.sqrt, "superpolynomial", 1.5, math.inf),
    }
    for name, (c, kind, low, high) in rates.items():
        times = [lab.times(FUNCTIONS["OneMax"], n, True, controller=static(c(n))) for n in lengths]
        measure = "growth of mean T on OneMax from n = {1} to {2}, over that from {0} to {1}"
        bend, paper = product(times, (1, -2, 1)), "1" if high < math.inf else "grows with n"
        claims.append(
            Claim(f"At {name} the time is {kind}", paper, measure.format(*lengths), bend, low, high)
        )
        points += [(name, n, mean(own)) for n, own in zip(lengths, times, strict=True)]
        curves += [
            (name, n, theory.onemax_time(n, c(n) / n)) for n in (12, 25, 35, 50, 70, 100, 140, 200)
        ]
    drawn = measured(points, curves, axis("n", "log", nice=False), axis("mean T", "log"))
    return claims, [panel("The phase transition on OneMax", drawn)]
