"""Other algorithms: those that Witt's lower bounds cover, and those that escape them."""

import math
from typing import Any

from evostore.studies.claims import Claim, Section
from evostore.studies.estimates import ratio
from evostore.studies.figures import axis, panel, solved
from evostore.studies.witt.lab import FUNCTIONS, LEADINGONES, Lab, static

ONEMAX = FUNCTIONS["OneMax"]
BEST_OF_FIVE = "(1+1) EA from the best of 5"
ENGINES: dict[str, Any] = {
    BEST_OF_FIVE: {"name": "one-plus-one", "initial_points": 5},
    "(5+1) EA": {"name": "mutation-ea", "parents": 5, "offspring": 1},
    "(5+10) EA": {"name": "mutation-ea", "parents": 5, "offspring": 10},
    "(5,50) EA": {"name": "mutation-ea", "parents": 5, "offspring": 50, "selection": "comma"},
    "RLS": {"name": "mutation-ea", "offspring": 1, "mutation": "one-bit"},
}


def populations(lab: Lab) -> Section:
    times = {name: lab.times(ONEMAX, engine=engine) for name, engine in ENGINES.items()}
    measure = f"mean T on OneMax over that of the {BEST_OF_FIVE}"
    gaps = {name: ratio(own, times[BEST_OF_FIVE]) for name, own in times.items()}
    claims = [
        Claim(f"The {name} is no faster (Theorem 6)", "1 or more", measure, gaps[name], above=1)
        for name in ("(5+1) EA", "(5+10) EA", "(5,50) EA")
    ]
    claims.append(
        Claim("RLS escapes that bound", "outside the theorem", measure, gaps["RLS"], below=1)
    )
    return claims, [panel("Populations on OneMax", solved(times, axis("T", "log", nice=False)))]


def other_rules(lab: Lab) -> Section:
    """Results of others, for what Witt leaves out: changing rates, and crossover."""
    rule = {"name": "success-rule", "factor": 1.02, "s": math.e - 1}
    steered, fixed = (lab.times(LEADINGONES, few=True, controller=c) for c in (rule, static(1.59)))
    ga = {"engine": "one-plus-lambda-lambda", "controller": "self-adjusting"}
    short, long = (lab.times(ONEMAX, n, few=True, **ga) / n for n in (100, 1600))
    return [
        Claim(
            "The 1/e success rule beats every static rate on LeadingOnes",
            "not covered; the best schedule gives 0.88",
            "mean T over that at the best static rate, 1.59/n",
            ratio(steered, fixed),
            below=1,
        ),
        Claim(
            "The self-adjusting (1+(lambda,lambda)) GA is linear on OneMax",
            "not covered; n ln n would give 1.6",
            "mean T per bit at n = 1600 over that at n = 100",
            ratio(long, short),
            below=1.3,
        ),
    ], []
