import array
import copy
import multiprocessing
import operator
import pickle
import random
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, cma, creator, gp, tools

from adapting import births, check_genes_come_from_parents, check_populations, facts
from evostore import EvostoreWarning, RecordError
from evostore.recording.adapters.trees import expression

creator.create("Up", base.Fitness, weights=(1.0,))
creator.create("Down", base.Fitness, weights=(-1.0,))
creator.create("Both", base.Fitness, weights=(-1.0, -1.0))
creator.create("Bits", list, fitness=creator.Up)
creator.create("Packed", array.array, typecode="b", fitness=creator.Up)
creator.create("Point", list, fitness=creator.Down)
creator.create("Design", np.ndarray, fitness=creator.Both)
creator.create("Tree", gp.PrimitiveTree, fitness=creator.Down)
QUIET = {"verbose": False}


class Diary:
    """Stands in for DEAP's statistics, which are given the population of each generation."""

    def __init__(self, genes=list):
        self.fields, self.populations, self._genes = [], [], genes

    def compile(self, population):
        self.populations.append([(self._genes(x), x.fitness.values) for x in population])
        return {}


def ones(x):
    return (sum(x),)


def onemax(kind=creator.Bits, size=8):
    random.seed(1)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", ones)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    toolbox.register("select", tools.selTournament, tournsize=2)
    return toolbox, [kind(random.choices((0, 1), k=24)) for _ in range(size)]


def twice(store, setup, loop, genes=list, **options):
    """Runs without and with recording, and checks that nothing differs."""
    outcomes = []
    for recorded in False, True:
        (toolbox, population), diary = setup(), Diary(genes)
        before = vars(toolbox).keys() - ()
        record = store.record_deap("mine", toolbox, population, problem="test", **options)
        with record if recorded else nullcontext() as run:
            loop(toolbox, population, diary, run)
        assert vars(toolbox).keys() == before
        assert all(type(function) is partial for function in vars(toolbox).values())
        randomness = random.getstate(), np.random.get_state()  # noqa: NPY002
        outcomes.append(repr((diary.populations, randomness)))
    assert outcomes[0] == outcomes[1]
    return run, diary.populations


def simple(toolbox, population, diary, run, chance=0.5):
    return algorithms.eaSimple(population, toolbox, chance, chance, 5, diary, **QUIET)


def mu_lambda(algorithm, chance, toolbox, population, diary, run):
    return algorithm(population, toolbox, len(population), 10, chance, chance, 5, diary, **QUIET)


@pytest.mark.parametrize(
    ("loop", "kind", "genome", "chosen"),
    [
        (simple, creator.Bits, None, 40),
        (partial(simple, chance=0.1), creator.Packed, "bits", 40),
        (partial(mu_lambda, algorithms.eaMuPlusLambda, 0.4), creator.Bits, "bits", 0),
        (partial(mu_lambda, algorithms.eaMuCommaLambda, 0.4), creator.Packed, None, 0),
    ],
)
def test_deaps_own_algorithms(store, loop, kind, genome, chosen):
    books = []
    run, expected = twice(
        store, partial(onemax, kind), lambda *a: books.append(loop(*a)[1]), genome=genome
    )
    genome_of = check_populations(store, run, expected)
    check_genes_come_from_parents(store, run, genome_of, "cxTwoPoint")
    parents = "(SELECT count(*) FROM selections WHERE outcome = 'parent')"
    rates = "(SELECT list(DISTINCT rate) FROM mutations)"
    evaluations = sum(books[1].select("nevals"))
    assert facts(store, run, "evaluations", "parentage", "maximize", parents, rates) == (
        (evaluations, "exact", True, chosen, [0.1])
    )


def test_generations_in_which_nothing_is_born_are_kept(store):
    def setup():
        toolbox, population = onemax(size=1)
        toolbox.register("select", tools.selBest)
        return toolbox, population

    run, expected = twice(store, setup, partial(mu_lambda, algorithms.eaMuPlusLambda, 0))
    check_populations(store, run, expected)


def test_parents_are_those_that_deaps_history_finds(store):
    toolbox, population = onemax()
    history = tools.History()
    history.update(population)
    toolbox.decorate("mate", history.decorator)
    toolbox.decorate("mutate", history.decorator)
    with store.record_deap("mine", toolbox, population, problem="test") as run:
        simple(toolbox, population, None, run)
    theirs = {i - 1: sorted(p - 1 for p in own) for i, own in history.genealogy_tree.items() if own}
    assert {child: sorted(parents) for child, parents, _ in births(store, run)} == theirs
    assert [run.id_of(x) for x in population] == [x.history_index - 1 for x in population]


def evaluate(toolbox, individuals, map_=map):
    fresh = [x for x in individuals if not x.fitness.valid]
    for x, fitness in zip(fresh, map_(toolbox.evaluate, fresh), strict=True):
        x.fitness.values = fitness


def test_an_own_loop_with_an_elite_a_repair_and_a_schedule(store):
    def loop(toolbox, population, diary, run):
        fame = tools.HallOfFame(1)
        evaluate(toolbox, population)
        for generation in range(1, 5):
            diary.compile(population)
            fame.update(population)
            toolbox.register("mutate", tools.mutFlipBit, indpb=0.4 / generation)
            children = [copy.deepcopy(x) for x in toolbox.select(population, 7)]
            for child in children:
                toolbox.mutate(child)
                child[0] = 0
                del child.fitness.values
            evaluate(toolbox, children)
            population[:] = [*children, fame[0]]
        diary.compile(population)

    run, expected = twice(store, onemax, loop)
    check_populations(store, run, expected)
    assert facts(store, run, "evaluations", "(SELECT count(*) FROM creations)") == (36, 8)
    assert store.sql("SELECT DISTINCT loci FROM mutations WHERE operator = 'edit'").rows() == [
        ([0],)
    ]
    rates = store.runs().parameters()["mutation_rate"].to_list()
    assert rates == [None, 0.4, 0.4 / 2, 0.4 / 3, 0.4 / 4]


def rebinding(toolbox, population, diary, run, announce=True):
    evaluate(toolbox, population)
    diary.compile(population)
    for _ in range(4):
        children = algorithms.varAnd(population, toolbox, 0.7, 0.7)
        evaluate(toolbox, children)
        population = toolbox.select(population + children, 8)
        diary.compile(population)
        if run and announce:
            run.select(population)


def test_a_loop_that_makes_new_lists_names_each_population(store):
    def setup():
        toolbox, _ = onemax()
        toolbox.register("evaluate", benchmarks.zdt1)
        toolbox.register("mate", tools.cxUniform, indpb=0.5)
        toolbox.register("mutate", tools.mutPolynomialBounded, eta=5, low=0, up=1, indpb=0.3)
        toolbox.register("select", tools.selNSGA2)
        return toolbox, [creator.Design([random.random() for _ in range(5)]) for _ in range(8)]

    check_populations(store, *twice(store, setup, rebinding))


def test_a_loop_that_replaces_members_one_by_one(store):
    def loop(toolbox, population, diary, run, first=0):
        evaluate(toolbox, population)
        for generation in range(3):
            for k, member in enumerate(population if generation else ()):
                [trial] = toolbox.mutate(toolbox.clone(member))
                trial.fitness.values = toolbox.evaluate(trial)
                population[k] = max(trial, member, key=lambda x: x.fitness)
            diary.compile(population)
            if run and generation >= first:
                run.select(population)

    check_populations(store, *twice(store, onemax, loop))
    with pytest.warns(EvostoreWarning, match="also call that for the first"):
        twice(store, onemax, partial(loop, first=1))


def test_islands_are_one_population(store):
    def loop(toolbox, population, diary, run):
        evaluate(toolbox, population)
        diary.compile(population)
        islands = [population[:4], population[4:]]
        for _ in range(3):
            for island in islands:
                island[:] = algorithms.varAnd(toolbox.select(island, 4), toolbox, 0.7, 0.7)
                evaluate(toolbox, island)
            tools.migRing(islands, 1, tools.selBest)
            diary.compile(islands[0] + islands[1])
            if run:
                run.select(islands[0] + islands[1])

    check_populations(store, *twice(store, onemax, loop))


def test_a_loop_that_makes_new_lists_in_silence_is_told_at_once(store):
    (toolbox, population), diary = onemax(), Diary()
    with (
        pytest.raises(EvostoreWarning, match=r"run\.select\(population\)"),
        store.record_deap("mine", toolbox, population, problem="test") as run,
    ):
        rebinding(toolbox, population, diary, run, announce=False)
    assert len(diary.populations) == 2


def test_a_process_pool_gives_the_same_events(store):
    toolbox, population = onemax()
    with store.record_deap("mine", toolbox, population, problem="test") as run:
        simple(toolbox, population, None, run)
    with multiprocessing.get_context("fork").Pool(2) as pool:

        def setup():
            toolbox, population = onemax()
            toolbox.register("map", pool.map)
            return toolbox, population

        check_populations(store, *twice(store, setup, simple))
        assert store.runs().table()["digest"].n_unique() == 1

        def behind_the_toolbox(toolbox, population, diary, run):
            for _ in range(3):
                evaluate(toolbox, population, pool.map)
                diary.compile(population)
                children = algorithms.varAnd(toolbox.select(population, 8), toolbox, 0.5, 0.5)
                evaluate(toolbox, children, pool.map)
                population[:] = children
            diary.compile(population)

        check_populations(store, *twice(store, onemax, behind_the_toolbox))


def test_a_checkpoint_holds_nothing_of_ours(store):
    toolbox, population = onemax()
    plain = pickle.dumps(population)
    with store.record_deap("mine", toolbox, population, problem="test"):
        assert pickle.dumps(population) == plain
        assert b"evostore" not in pickle.dumps(toolbox)


@pytest.mark.parametrize("elitist", [False, True])
def test_generate_and_update(store, elitist):
    sigmas = []

    def setup():
        np.random.seed(1)  # noqa: NPY002
        start = creator.Point([3.0] * 4)
        start.fitness.values = benchmarks.sphere(start)
        strategy = (cma.StrategyOnePlusLambda if elitist else cma.Strategy)(start, 1.0, lambda_=6)
        toolbox = base.Toolbox()
        toolbox.register(
            "evaluate", lambda x: sigmas.append(strategy.sigma) or benchmarks.sphere(x)
        )
        toolbox.register("generate", strategy.generate, creator.Point)
        toolbox.register("update", strategy.update)
        return toolbox, None

    def loop(toolbox, _, diary, run):
        algorithms.eaGenerateUpdate(toolbox, 6, stats=diary, **QUIET)

    run, expected = twice(store, setup, loop)
    check_populations(store, run, expected)
    assert store.runs().parameters()["sigma"].to_list() == sigmas[:36:6]
    assert facts(store, run, "parentage", "evaluations") == (
        ("exact", 37) if elitist else ("unknown", 36)
    )
    if elitist:  # The parent is the best of all that came before the child's generation.
        fitness = store.sql("SELECT fitness FROM evaluations ORDER BY individual")["fitness"]
        for child, [parent], _ in births(store, run):
            assert parent == fitness[: child - (child - 1) % 6].arg_min()


def test_trees_come_back_as_deap_prints_them(store):
    nodes = gp.PrimitiveSet("main", 1)
    for function, arity in (operator.add, 2), (operator.sub, 2), (operator.neg, 1):
        nodes.addPrimitive(function, arity)
    nodes.addEphemeralConstant("real", partial(random.uniform, -1, 1))
    nodes.addEphemeralConstant("whole", partial(random.choice, [-3, 0, 0.0, 2**60, True]))
    nodes.renameArguments(ARG0="x")

    def setup():
        toolbox, _ = onemax()
        toolbox.register("evaluate", lambda tree: (abs(gp.compile(tree, nodes)(2) - 7),))
        toolbox.register("mate", gp.cxOnePoint)
        toolbox.register(
            "mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=nodes
        )
        for alias in "mate", "mutate":
            toolbox.decorate(alias, gp.staticLimit(len, 9))
        return toolbox, [creator.Tree(gp.genHalfAndHalf(nodes, 1, 3)) for _ in range(20)]

    run, expected = twice(store, setup, simple, genes=str)
    listed = store.parameters(run.id)["nodes"]
    for generation, own in enumerate(expected):
        genomes = store.population(run.id, generation).genomes
        assert sorted(expression(x.tolist(), listed) for x in genomes) == sorted(t for t, _ in own)
    assert store.tree(run.id, store.population(run.id).ids[0]) in dict(expected[-1])
    assert {by for *_, by in births(store, run)} == {"cxOnePoint", "mutUniform"}


def test_mistakes_are_named_and_leave_the_toolbox_as_it_was(store):
    toolbox, population = onemax()
    before = dict(vars(toolbox))
    for message, arguments, options in [
        ("first population", [toolbox], {}),
        ("DEAP toolbox", [population, toolbox], {}),
        ("needs a DEAP `fitness`", [toolbox, [[0, 1]]], {}),
        ("encode=", [toolbox, [creator.Bits([[0], [1]])]], {}),
        ("Did you mean 'seed'", [toolbox, population], {"sed": 1}),
        ('genome="sequence"', [toolbox, [creator.Bits([0]), creator.Bits([0, 1])]], {}),
    ]:
        with (
            pytest.raises(RecordError, match=message),
            store.record_deap("mine", *arguments, problem="test", **options),
        ):
            pass
        assert vars(toolbox) == before
