"""The GA beside DEAP's, and a line for every engine."""

import array
import random
import time
from enum import IntEnum

from benchmarks.measuring import (
    ROUNDS,
    check_same_bests,
    heading,
    line,
    measure,
    outcome,
    with_evostore,
)

SIZE, N, GENERATIONS, SEEDS, PEER_SEEDS = 500, 256, 50, 150, 3
GA = {
    "engine": {"name": "ga", "population_size": SIZE},
    "problem": {"name": "onemax", "n": N},
    "budget": SIZE * (GENERATIONS + 1),
    "seeds": SEEDS,
}
ONEMAX = {"problem": {"name": "onemax", "n": 1000}, "budget": 10**6, "seeds": 100}


def ones(x):
    return x.sum()


class Why(IntEnum):
    RULE = 0


def halving(seen, params, state, rng):
    params.mutation_rate = (
        max(params.mutation_rate / 2, 1 / seen.n) if seen.trend < 0 else 4 / seen.n
    )
    return Why.RULE


ENGINE_FOR = {
    **dict.fromkeys(("cerf", "cerf-elitist", "cerf-population"), "ga"),
    **dict.fromkeys(("two-rate", "log-normal"), "mutation-ea"),
    "self-adjusting": "one-plus-lambda-lambda",
    "self-adjusting-comma": {"name": "mutation-ea", "selection": "comma"},
}
JOBS = {
    "one-plus-one": ("OneMax, n = 1000", ONEMAX),
    "mutation-ea": ("(1+10), OneMax, n = 1000", ONEMAX),
    "one-plus-lambda-lambda": ("λ = 4, OneMax, n = 1000", ONEMAX),
    "ga": ("20 members, OneMax, n = 1000", ONEMAX | {"budget": 20_000}),
    "ge": ("WHGE, parity", {"problem": "parity", "budget": 25_500, "seeds": 10}),
    "coevolution": ("Rosenbrock", {"problem": "rosenbrock", "budget": 100_000, "seeds": 20}),
    "meta-ga": ("PNG", {"problem": "png", "budget": 8160, "seeds": 3}),
    "random-digits": ("PNG", {"problem": "png", "budget": 8160, "seeds": 1}),
}


def with_deap(folder, first_seed, genome):
    """`eaSimple` on lists, as in DEAP's README, or on arrays, which it copies faster.

    It crosses before it mutates, which gives the children the same distribution as ours.
    """
    from deap import algorithms, base, creator, tools

    creator.create("Fitness", base.Fitness, weights=(1.0,))
    typecode = {"typecode": "b"} if genome is array.array else {}
    creator.create("Individual", genome, fitness=creator.Fitness, **typecode)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda x: (sum(x),))
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / N)
    toolbox.register("select", tools.selTournament, tournsize=2)
    began, counts, bests = time.perf_counter(), [], []
    for seed in range(first_seed, first_seed + PEER_SEEDS):
        random.seed(seed)
        members = [creator.Individual(random.choices((0, 1), k=N)) for _ in range(SIZE)]
        members, book = algorithms.eaSimple(members, toolbox, 0.7, 1, GENERATIONS, verbose=False)
        counts.append(sum(book.select("nevals")))
        bests.append(max(member.fitness.values[0] for member in members))
    return outcome(folder, time.perf_counter() - began, counts, sum(counts)) | {"bests": bests}


def targets():
    from evostore.controllers import CONTROLLERS
    from evostore.engines import ENGINES

    heading(f"GA, {SIZE} x {N} bits, OneMax, {GENERATIONS} generations")
    peer, tuned, ours = [], [], []
    for i in range(ROUNDS):
        peer.append(measure(with_deap, i * PEER_SEEDS, list))
        tuned.append(measure(with_deap, i * PEER_SEEDS, array.array))
        ours.append(measure(with_evostore, GA))
    check_same_bests([best for result in peer for best in result["bests"]], ours[0]["bests"])
    assert {*peer[0]["runtimes"]} == {*ours[0]["runtimes"]}
    peer_rate, _ = line(f"DEAP on lists, no logging, {PEER_SEEDS} seeds", peer)
    tuned_rate, _ = line("the same on arrays", tuned)
    rate, _ = line(f"evostore, every event, {SEEDS} seeds", ours)

    heading("Each engine, with its defaults")
    for name in ENGINES:
        label, spec = JOBS[name]
        line(f"{name}: {label}", [measure(with_evostore, spec | {"engine": name})])

    heading("Each controller, on OneMax with n = 1000")
    for name in CONTROLLERS:
        engine = ENGINE_FOR.get(name, "one-plus-one")
        job = ONEMAX | {"engine": engine, "controller": name, "budget": 20_000, "seeds": 50}
        line(name, [measure(with_evostore, job)])

    heading("The user's own, in the (1+1) EA with n = 1000")
    for label, own in {
        "a problem in plain Python": {"problem": {"name": ones, "n": 1000}},
        "a controller in plain Python": {"controller": halving},
        "a problem of ioh": {"problem": {"name": "ioh:OneMax", "n": 1000}},
    }.items():
        job = ONEMAX | {"engine": "one-plus-one", "budget": 20_000, "seeds": 10}
        line(label, [measure(with_evostore, job | own)])
    ratios = f"{rate / peer_rate:.0f} times DEAP on lists, {rate / tuned_rate:.0f} on arrays"
    return {f"ga: {ratios} (target: 100 on lists)": rate >= 100 * peer_rate}
