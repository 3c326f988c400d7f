"""The (1+1) EA with every event stored, beside ioh's logger."""

import statistics
import time

import numpy as np

from benchmarks.measuring import (
    ROUNDS,
    check_same_bests,
    heading,
    line,
    measure,
    outcome,
    with_evostore,
)

N = 1000
SEEDS = 600
PEER_SEEDS = 3
OTHERS, CUT_OFF = ("LeadingOnes", "Linear"), 8000
EXACT_MEAN, EXACT_SD = 16895.69, 3470.55  # of the runtime, from the Markov chain on OneMax levels
SPEC = {"budget": 10**6, "engine": "one-plus-one", "problem": {"name": "onemax", "n": N}}


def with_ioh(folder, first_seed, name="OneMax", budget=10**6):
    """The same (1+1) EA as a lean Python loop. It logs positions, but no parents or selection."""
    import ioh

    began = time.perf_counter()
    problem = ioh.get_problem(name, 1, N, ioh.ProblemClass.PBO)
    optimum = problem.optimum.y
    always = [ioh.logger.trigger.ALWAYS]
    logger = ioh.logger.Analyzer(always, root=str(folder), store_positions=True)
    problem.attach_logger(logger)
    runtimes, bests = [], []
    for seed in range(first_seed, first_seed + PEER_SEEDS):
        rng = np.random.default_rng(seed)
        x = rng.integers(0, 2, N).tolist()  # ioh reads a list faster than an array
        fitness = problem(x)
        for _ in range(budget - 1):
            if fitness == optimum:
                break
            y, locus = x.copy(), -1
            while (locus := locus + rng.geometric(1 / N)) < N:
                y[locus] ^= 1
            if (child_fitness := problem(y)) >= fitness:
                x, fitness = y, child_fitness
        runtimes.append(problem.state.evaluations)
        bests.append(fitness)
        problem.reset()
    logger.close()
    seconds = time.perf_counter() - began
    [data] = folder.rglob("*.dat")
    with data.open() as lines:
        logged = sum(not line.startswith("evaluations") for line in lines)
    return outcome(folder, seconds, runtimes, logged) | {"bests": bests}


def check_same_algorithm(runtimes):
    error = abs(statistics.mean(runtimes) - EXACT_MEAN)
    assert error < 4 * EXACT_SD / len(runtimes) ** 0.5, "this is not the (1+1) EA on OneMax"


def targets():
    heading(f"(1+1) EA on OneMax, n = {N}")
    peer, ours = [], []
    for i in range(ROUNDS):
        peer.append(measure(with_ioh, i * PEER_SEEDS))
        ours.append(measure(with_evostore, SPEC | {"seeds": SEEDS}))
    check_same_algorithm([runtime for result in peer for runtime in result["runtimes"]])
    check_same_algorithm(ours[0]["runtimes"])
    peer_rate, _ = line(f"ioh, every evaluation with positions, {PEER_SEEDS} seeds", peer)
    rate, size = line(f"evostore, every event, {SEEDS} seeds", ours)

    def also(label, changes, cores=1):
        return line(label, [measure(with_evostore, SPEC | changes, cores, cores=cores)])

    both, _ = also("the same on two cores", {"seeds": SEEDS}, 2)
    changing = {"seeds": 200, "controller": "success-rule"}
    _, changing_size = also("success-rule: a new rate at every step", changing)
    short = {"seeds": 10_000, "problem": {"name": "onemax", "n": 100}}
    short_rate, _ = also("10,000 runs at n = 100", short)
    ratios = {"OneMax": rate / peer_rate} | {name: other_problem(name) for name in OTHERS}

    endless = SPEC | {"stop_at_target": False}
    few, many = (measure(with_evostore, endless | {"budget": b}) for b in (5 * 10**6, 5 * 10**7))
    peaks = f"{few['peak_mb']:.0f} MB at 5 million evaluations, {many['peak_mb']:.0f} MB at 50"
    return {
        **{f"{name}: {x:.0f} times ioh (target: 200)": x >= 200 for name, x in ratios.items()},
        f"two cores: {both / rate:.2f} times one (target: 1.7)": both >= 1.7 * rate,
        f"disk, static rate: {size:.1f} bytes (target: 5)": size <= 5,
        f"disk, changing rate: {changing_size:.1f} bytes (target: 16)": changing_size <= 16,
        f"short runs: {short_rate / rate:.2f} of the speed (target: 1/3)": short_rate >= rate / 3,
        f"memory of one run: {peaks} (target: within 20%)": many["peak_mb"] <= 1.2 * few["peak_mb"],
    }


def other_problem(name):
    peer = measure(with_ioh, 0, name, CUT_OFF)
    job = {"problem": {"name": name.lower(), "n": N}, "budget": CUT_OFF, "seeds": 1000}
    ours = measure(with_evostore, SPEC | job)
    check_same_bests(peer["bests"], ours["bests"])
    peer_rate, _ = line(f"ioh on {name}, {CUT_OFF:,} evaluations", [peer])
    return line("evostore on the same", [ours])[0] / peer_rate
