"""Each adapter tells configurations apart, pools their seeds, and records why a run stopped."""

import json
import random
from functools import partial

import cma
import numpy as np
import pygad
import pytest
from deap import algorithms, base, creator, tools
from deap import cma as deap_cma
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.mutation import Mutation
from pymoo.core.problem import Problem
from pymoo.core.termination import TerminateIfAny
from pymoo.operators.crossover.sbx import SBX
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.termination import get_termination

from adapting import facts
from evostore.recording.adapters import cma_facts, deap_facts, pygad_facts, pymoo_facts

creator.create("FactsFitness", base.Fitness, weights=(1.0,))
creator.create("FactsIndividual", list, fitness=creator.FactsFitness)


def check_configurations(read_variant, variants):
    """`read_variant(variant, seed)` is the same for all seeds, and differs between variants."""
    configurations = [
        [json.dumps(read_variant(v, seed), sort_keys=True) for v in variants] for seed in (1, 2)
    ]
    assert configurations[0] == configurations[1]
    assert len(set(configurations[0])) == len(variants)


def get_labels(store):
    return sorted(store.sql("SELECT algorithm FROM samples")["algorithm"])


class CountingMutation(Mutation):
    def __init__(self, step, seed):
        super().__init__()
        self.width, self.rng, self.call_count = step, np.random.default_rng(seed), seed

    def _do(self, problem, X, **keywords):
        self.call_count += 1
        return X + self.rng.normal(0, self.width, X.shape)


class Shifted(Problem):
    def __init__(self, shift, n=3):
        super().__init__(n_var=n, xl=-5, xu=5)
        self.centre, self.call_count = np.full(n, shift), 0

    def _evaluate(self, x, out, **keywords):
        self.call_count += 1
        out["F"] = ((x - self.centre) ** 2).sum(axis=1)


@pytest.mark.parametrize("is_used", [False, True])
def test_pymoo_configurations(is_used):
    directions = np.array([[0, 1], [0.5, 0.5], [1, 0]])
    variants = [
        lambda seed: GA(4),
        lambda seed: GA(6, sampling=np.random.default_rng(seed).random((6, 3))),
        lambda seed: GA(4, n_offsprings=2),
        lambda seed: GA(4, eliminate_duplicates=False),
        lambda seed: GA(4, crossover=SBX(eta=3)),
        lambda seed: GA(4, mutation=CountingMutation(0.1, seed)),
        lambda seed: GA(4, mutation=CountingMutation(0.2, seed)),
        lambda seed: DE(6),
        lambda seed: DE(6, CR=0.9),
        lambda seed: DE(6, variant="DE/rand/1/bin"),
        lambda seed: PSO(5),
        lambda seed: PSO(5, adaptive=False, w=0.5),
        lambda seed: CMAES(x0=np.full(3, seed / 4)),
        lambda seed: CMAES(x0=np.full(3, seed / 4), popsize=12),
        lambda seed: NSGA3(directions),
        lambda seed: NSGA3(directions**2),
    ]

    def read_variant(variant, seed):
        algorithm = variant(seed)
        problem = get_problem("zdt1" if isinstance(algorithm, NSGA3) else "sphere", n_var=3)
        algorithm.setup(problem, seed=seed, termination=("n_gen", 2 + seed))
        if is_used:
            algorithm.run()
        return pymoo_facts.read_configuration(algorithm)

    check_configurations(read_variant, variants)


def test_pymoo_label_has_only_the_setting_that_differs(store):
    for size, seed in (4, 1), (4, 2), (40, 1):
        with store.record_pymoo("GA", algorithm := GA(pop_size=size)):
            minimize(get_problem("sphere"), algorithm, ("n_gen", 2), seed=seed)
    assert get_labels(store) == ["GA(pop_size=4)", "GA(pop_size=4)", "GA(pop_size=40)"]


def test_pymoo_problem_name_has_the_parameters_that_are_not_default():
    used = Shifted(2.0, n=5)
    used.evaluate(np.zeros((1, 5)))
    expected = {
        "Ackley": [get_problem("ackley", n_var=n) for n in (2, 5)],
        "Ackley(a=10)": [get_problem("ackley", a=10)],
        "DTLZ2": [get_problem("dtlz2", n_var=n) for n in (6, 10)],
        "DTLZ2(n_obj=4)": [get_problem("dtlz2", n_obj=4)],
        "MW1": [get_problem("mw1")],
        "Shifted(centre=1)": [Shifted(1.0)],
        "Shifted(centre=2)": [Shifted(2.0), used],
    }
    for name, problems in expected.items():
        assert {pymoo_facts.format_problem_name(problem) for problem in problems} == {name}


@pytest.mark.parametrize(
    ("termination", "expected"),
    [
        (("n_eval", 24), ("budget", 24, None)),
        (("n_gen", 3), ("budget", None, None)),
        (get_termination("soo", ftol=10, period=2), ("algorithm", None, None)),
        (
            TerminateIfAny(get_termination("fmin", 0.5), get_termination("n_eval", 900)),
            ("target", 900, 0.5),
        ),
    ],
)
def test_pymoo_stop_reason_and_limits(store, termination, expected):
    with store.record_pymoo("GA", algorithm := GA(pop_size=8)) as run:
        minimize(get_problem("sphere"), algorithm, termination, seed=1)
    assert facts(store, run, "stop_reason", "budget", "target") == expected


def test_user_options_and_stop_reason_take_precedence(store):
    with store.record_pymoo("GA", algorithm := GA(4), budget=99, configuration={}) as run:
        minimize(get_problem("sphere"), algorithm, ("n_eval", 8), seed=1)
        run.set_stop_reason("algorithm")
    assert facts(store, run, "stop_reason", "budget", "configuration") == ("algorithm", 99, None)


def test_cma_configurations():
    def read_variant(variant, seed):
        sigma, options = variant
        limits = {"seed": seed, "maxfevals": 100 * seed, "tolfun": seed / 10, "verbose": -9}
        strategy = cma.CMAEvolutionStrategy([seed] * (3 + seed), sigma, options | limits)
        strategy.optimize(cma.ff.sphere, iterations=seed)
        return cma_facts.read_configuration(strategy)

    options = {}, {"popsize": 4}, {"CMA_active": False}, {"bounds": [0, 9]}, {"popsize_factor": 2}
    check_configurations(read_variant, [(0.1, {}), *((0.5, given) for given in options)])
    assert read_variant((0.5, {"popsize": 4}), 1) == {"sigma0": 0.5, "popsize": 4}
    assert read_variant((0.5, {"CMA_active": True}), 1) == {"sigma0": 0.5}


@pytest.mark.parametrize(
    ("options", "restarts", "expected"),
    [
        ({"maxfevals": 30}, 0, ("budget", 30, None)),
        ({"ftarget": 0.5}, 0, ("target", None, 0.5)),
        ({"tolfun": 0.5}, 1, ("algorithm", None, None)),
    ],
)
def test_cma_stop_reason_and_limits(store, options, restarts, expected):
    options = options | {"seed": 1, "verbose": -9}
    with store.record_cma("cma", problem="sphere") as run:
        cma.fmin2(cma.ff.sphere, [1] * 3, 0.5, options, restarts=restarts, init_callback=run.watch)
    *actual, configuration = facts(store, run, "stop_reason", "budget", "target", "configuration")
    assert tuple(actual) == expected
    restart_options = {"restarts": "1", "tolfun": "0.5"} if restarts else {}
    assert json.loads(configuration) == {"sigma0": "0.5"} | restart_options


def test_cma_loop_that_ignores_its_stop_has_no_reason(store):
    strategy = cma.CMAEvolutionStrategy([1] * 3, 0.5, {"seed": 1, "verbose": -9, "tolfun": 99})
    with store.record_cma("cma", strategy, problem="sphere") as run:
        strategy.optimize(cma.ff.sphere)
        strategy.tell(*strategy.ask_and_eval(cma.ff.sphere))
    assert facts(store, run, "stop_reason") == ("unknown",)


def make_ga(seed=1, generation_count=4, **settings):
    settings = {"num_genes": 20 * seed, "sol_per_pop": 6, "suppress_warnings": True} | settings
    return pygad.GA(
        generation_count, 2, lambda ga, x, _: float(x[0] > -99), random_seed=seed, **settings
    )


def test_pygad_configurations():
    def read_variant(settings, seed):
        ga = make_ga(seed, seed, stop_criteria=f"saturate_{seed}", **settings)
        if seed == 2:
            ga.run()
        return pygad_facts.read_configuration(ga)

    tournament = {"parent_selection_type": "tournament"}
    variants = [
        *({}, {"sol_per_pop": 8}, {"crossover_type": None}, {"keep_elitism": 2}),
        *(tournament, tournament | {"K_tournament": 2}, {"mutation_probability": 0.3}),
        *({"mutation_percent_genes": 20}, {"mutation_num_genes": 3}, {"mutation_num_genes": 2}),
        {"gene_type": int, "gene_space": [0, 1]},
    ]
    check_configurations(read_variant, variants)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("budget", None, None)),
        ({"stop_criteria": "reach_1"}, ("target", None, 1)),
        ({"stop_criteria": ["saturate_2", "reach_2"]}, ("algorithm", None, 2)),
        ({"stop_criteria": "evaluations_9"}, ("budget", 9, None)),
        ({"on_generation": lambda ga: "stop"}, ("unknown", None, None)),
    ],
)
def test_pygad_stop_reason_and_limits(store, settings, expected):
    with store.record_pygad("ga", ga := make_ga(**settings), problem="flat") as run:
        ga.run()
    assert facts(store, run, "stop_reason", "budget", "target") == expected


def make_toolbox(seed=1, **operators):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda x, offset: (sum(x) + offset,), offset=seed)
    toolbox.register("attr_bit", random.Random(seed).randint, 0, 1)
    toolbox.register("individual", tools.initRepeat, creator.FactsIndividual, toolbox.attr_bit, 8)
    defaults = {
        "mate": tools.cxOnePoint,
        "mutate": partial(tools.mutFlipBit, indpb=0.1),
        "select": partial(tools.selTournament, tournsize=2),
    }
    for alias, function in (defaults | operators).items():
        toolbox.register(alias, function)
    return toolbox


def test_deap_configurations():
    def make_mutation(rate, seed):
        call_count = seed

        def mutate(individual):
            nonlocal call_count
            call_count += 1
            return tools.mutFlipBit(individual, rate + 0 * seed)

        return mutate

    def make_strategy(seed, sigma, **settings):
        strategy = deap_cma.Strategy([seed] * 3, sigma, **settings)
        return {"generate": partial(strategy.generate, list), "update": strategy.update}

    variants = [
        lambda seed: {},
        lambda seed: {"mate": tools.cxTwoPoint},
        lambda seed: {"select": partial(tools.selTournament, tournsize=3)},
        lambda seed: {"mutate": make_mutation(0.1, seed)},
        lambda seed: {"mutate": make_mutation(0.2, seed)},
        lambda seed: {"mutate": lambda x: tools.mutFlipBit(x, 0.1)},
        lambda seed: {"mutate": lambda x: tools.mutFlipBit(x, 0.2)},
        lambda seed: {"mutate": partial(lambda x, distances: (x,), distances=np.eye(9) * seed)},
        lambda seed: make_strategy(seed, 1.0),
        lambda seed: make_strategy(seed, 2.0),
        lambda seed: make_strategy(seed, 2.0, weights="equal"),
    ]
    check_configurations(
        lambda variant, seed: deap_facts.read_toolbox_settings(make_toolbox(seed, **variant(seed))),
        variants,
    )


def run_builtin_loop(toolbox, population, mutpb):
    algorithms.eaSimple(population, toolbox, 0.5, mutpb, 2, verbose=False)


def run_user_loop(toolbox, population, mutpb):
    for _ in range(2):
        for individual in population:
            individual.fitness.values = toolbox.evaluate(individual)
        population[:] = algorithms.varAnd(toolbox.select(population, 6), toolbox, 0.5, mutpb)


@pytest.mark.parametrize(
    ("loop", "stop_reason"), [(run_builtin_loop, "budget"), (run_user_loop, "unknown")]
)
def test_deap_loop_arguments_and_stop_reason(store, loop, stop_reason):
    for mutpb, seed in (0.2, 1), (0.2, 2), (0.9, 1):
        random.seed(seed)
        toolbox = make_toolbox(seed)
        population = [toolbox.individual() for _ in range(6)]
        with store.record_deap("ga", toolbox, population, problem="onemax", seed=seed) as run:
            loop(toolbox, population, mutpb)
    assert get_labels(store) == ["ga(mutpb=0.2)", "ga(mutpb=0.2)", "ga(mutpb=0.9)"]
    assert facts(store, run, "stop_reason") == (stop_reason,)
