"""An optimiser that is checkpointed and continued in a second block gives the unbroken run."""

import operator
import pickle
import random
import shutil

import cloudpickle
import cma
import ioh
import numpy as np
import pygad
import pytest
from deap import algorithms, base, benchmarks, creator, gp, tools
from deap import cma as deap_cma
from pymoo.algorithms.moo.ctaea import CTAEA
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.callback import Callback
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.termination import get_termination

import evostore
from adapting import facts
from evostore import RecordError
from evostore.store.delivery.inbox import Inbox

# ruff: noqa: NPY002 (pycma and DEAP draw from NumPy's global generator)
creator.create("ResumeFitness", base.Fitness, weights=(-1.0,))
creator.create("ResumeList", list, fitness=creator.ResumeFitness)
creator.create("ResumeTree", gp.PrimitiveTree, fitness=creator.ResumeFitness)


def get_digest(store, run):
    return facts(store, run, "digest")[0]


def copy_flushed_state(store):
    """The store as a kill would leave it now: the inbox's recovery segments have no owner."""
    shutil.copy(store.path, copy := store.path.with_name("killed.duckdb"))
    shutil.copytree(store._database.inbox.folder, Inbox(copy).folder)
    return copy


def make_ctaea(pop_size):
    """It also breeds from an archive of individuals that are no members."""
    weights = np.linspace(0, 1, pop_size)
    return CTAEA(np.column_stack([weights, 1 - weights]))


def make_algorithm(kind, problem, seed=1):
    size = {} if problem == "g1" else {"n_var": 4}
    return kind(pop_size=8).setup(get_problem(problem, **size), seed=seed, termination=("n_gen", 8))


def run_generations(algorithm, generation_count):
    for _ in range(generation_count):
        algorithm.next()


@pytest.mark.parametrize(
    ("kind", "problem"), [(GA, "g1"), (DE, "sphere"), (PSO, "sphere"), (make_ctaea, "zdt1")]
)
def test_pymoo_continues_the_same_object_and_an_older_checkpoint(store, kind, problem):
    with store.record_pymoo("mine", algorithm := make_algorithm(kind, problem)) as unbroken:
        run_generations(algorithm, 8)
    with store.record_pymoo("mine", algorithm := make_algorithm(kind, problem)) as first:
        run_generations(algorithm, 2)
    with store.record_pymoo("mine", algorithm) as second:
        run_generations(algorithm, 2)
        checkpoint = cloudpickle.dumps(algorithm)
        run_generations(algorithm, 2)
    with store.record_pymoo("mine", algorithm := pickle.loads(checkpoint)) as third:
        minimize(algorithm.problem, algorithm)
    assert facts(store, second, "resumed_from") == (first.uuid,)
    assert get_digest(store, third) == get_digest(store, unbroken)


def test_pymoo_resumes_a_callbacks_checkpoint_after_a_kill(store):
    saved = []

    def save_checkpoint(algorithm):
        if algorithm.n_gen == 3 and not saved:
            algorithm.callback = Callback()
            saved.extend([cloudpickle.dumps(algorithm), copy_flushed_state(store)])

    with store.record_pymoo("mine", algorithm := GA(8), target=0.05) as unbroken:
        minimize(get_problem("sphere"), algorithm, ("n_eval", 80), seed=1, callback=save_checkpoint)
    killed = evostore.open(saved[1])
    with killed.record_pymoo("mine", algorithm := pickle.loads(saved[0])) as run:
        algorithm.run()
    assert facts(killed, run, "resumed_from", "digest") == facts(store, unbroken, "uuid", "digest")


def test_pymoo_takes_a_new_evaluation_limit_and_drops_a_spent_one(store):
    algorithm, budgets = GA(8).setup(get_problem("sphere"), seed=1), []
    for termination in ("n_eval", 16), ("n_eval", 32), ("n_gen", 6):
        algorithm.termination = get_termination(*termination)
        with store.record_pymoo("mine", algorithm) as run:
            algorithm = minimize(algorithm.problem, algorithm).algorithm
        budgets.append(facts(store, run, "budget", "evaluations"))
    assert budgets == [(16, 16), (32, 32), (None, 48)]


def test_pymoo_starts_from_a_stored_population_with_resume(store):
    with store.record_pymoo("mine", algorithm := GA(8)) as first:
        result = minimize(get_problem("sphere"), algorithm, ("n_gen", 3), seed=1)
    with store.record_pymoo("mine", algorithm := GA(8, result.pop), resume=first.id) as run:
        minimize(get_problem("sphere"), algorithm, ("n_gen", 3), seed=2)
    creations = f"(SELECT count(*) FROM creations WHERE run_id = {run.id})"
    assert facts(store, run, "evaluations", "seed", creations) == (40, 1, 8)


def make_strategy(seed):
    return cma.CMAEvolutionStrategy([1.0] * 3, 0.5, {"seed": seed, "verbose": -9})


def test_cma_finds_the_run_of_each_checkpoint_without_a_seed(store):
    digests, checkpoints, uuids = [], [], []
    for seed in 1, 2, 3:
        with store.record_cma("mine", es := make_strategy(seed), problem="f", target=0.1) as run:
            es.optimize(cma.ff.sphere, iterations=3)
            checkpoints.append((es.pickle_dumps(), np.random.get_state()))
            es.optimize(cma.ff.sphere, iterations=9)
            run.set_stop_reason("budget")
        digests.append(get_digest(store, run))
        uuids.append(run.uuid)
    expected_ert = store.runs().ert([0.1])["ert"].item()
    assert np.isfinite(expected_ert)
    for index in 1, 0, 2:
        np.random.set_state(checkpoints[index][1])
        es = pickle.loads(checkpoints[index][0])
        es.opts["randn"] = es.sm.randn = np.random.randn  # The pickle has a copy of the generator.
        with store.record_cma("mine", es, problem="f") as run:
            es.optimize(cma.ff.sphere, iterations=9)
        assert facts(store, run, "digest", "resumed_from") == (digests[index], uuids[index])
    with pytest.warns(evostore.EvostoreWarning, match="3 that another run resumes"):
        assert store.runs().ert([0.1])["ert"].item() == expected_ert
    with pytest.raises(RecordError, match="is not that of run"):
        store.record_cma("mine", es, problem="f", resume=uuids[0]).__enter__()


def test_cma_resumes_after_a_kill(store):
    with store.record_cma("mine", es := make_strategy(1), problem="f") as unbroken:
        unbroken.set_stop_reason("budget")
        es.optimize(cma.ff.sphere, iterations=3)
        checkpoint, path = es.pickle_dumps(), copy_flushed_state(store)
        es.optimize(cma.ff.sphere, iterations=2)
    killed = evostore.open(path)
    with killed.record_cma("mine", es := pickle.loads(checkpoint), problem="f") as run:
        es.optimize(cma.ff.sphere, iterations=2)
    assert get_digest(killed, run) == get_digest(store, unbroken)


@pytest.mark.parametrize("is_noisy", [False, True])
def test_cma_logs_the_evaluations_that_are_not_told(store, is_noisy):
    values = []

    def evaluate_point(x):
        values.append(float(x @ x) + np.random.rand() if is_noisy or x[0] > 0.8 else np.nan)
        return values[-1]

    options, handler = {"seed": 1, "verbose": -9, "maxiter": 6}, cma.NoiseHandler(3, [2, 3])
    with store.record_cma("mine", problem="f") as run:
        more = {"noise_handler": handler} if is_noisy else {}
        cma.fmin2(evaluate_point, [1] * 3, 0.5, options, init_callback=run.watch, **more)
    assert len(values) > 6 * 7 + 1
    logged = store.sql("SELECT fitness FROM evaluations ORDER BY evaluation")["fitness"]
    np.testing.assert_array_equal(logged, values)


def make_ga(values, **settings):
    def compute_fitness(ga, x, _):
        values.append(-float(x @ x))
        return values[-1]

    usual = {"num_genes": 10, "sol_per_pop": 6, "random_seed": 1}
    return pygad.GA(3, 2, compute_fitness, **usual | settings)


def test_an_unrecorded_first_part_gives_a_partial_log_with_no_early_hit(store):
    algorithm, es, ga = make_algorithm(GA, "sphere"), make_strategy(1), make_ga(values := [])
    run_generations(algorithm, 5)
    es.optimize(cma.ff.sphere, iterations=5)
    ga.run()
    best = algorithm.opt[0].F[0], es.best.f, max(values)
    counts = algorithm.evaluator.n_eval, es.best.evals, len(values)
    with store.record_pymoo("a", algorithm, target=best[0]):
        run_generations(algorithm, 2)
    with store.record_cma("b", es, problem="f", target=best[1]):
        es.optimize(cma.ff.sphere, iterations=2)
    with store.record_pygad("c", ga, problem="f", target=best[2]):
        ga.run()
    totals = algorithm.evaluator.n_eval, es.countevals, len(values)
    actual = store.sql("SELECT hit_at, evaluations, resolution FROM runs").rows()
    assert actual == list(zip(counts, totals, ["sampled"] * 3, strict=True))
    assert store.audit().ok


@pytest.mark.parametrize("is_new_object", [False, True])
def test_pygad_continues_with_the_calls_of_its_fitness_function_alone(store, is_new_object):
    with store.record_pygad("mine", ga := make_ga(values := []), problem="f") as first:
        ga.run()
    if is_new_object:
        ga = make_ga(values, initial_population=ga.population, random_seed=2)
    with store.record_pygad(
        "mine", ga, problem="f", resume=first.id if is_new_object else None
    ) as run:
        ga.run()
    logged = store.runs(run_id=run.id).sql("SELECT fitness FROM evaluations ORDER BY evaluation")
    assert logged["fitness"].to_list() == values
    creations = f"(SELECT count(*) FROM creations WHERE run_id = {run.id})"
    assert facts(store, run, "resumed_from", "generations", creations) == (first.uuid, 6, 6)
    assert sorted(store.population(run.id).genomes.tolist()) == sorted(ga.population.tolist())


def make_toolbox(has_trees):
    random.seed(1)
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=2)
    if not has_trees:
        toolbox.register("evaluate", benchmarks.sphere)
        toolbox.register("mate", tools.cxBlend, alpha=0.5)
        toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=1)
        return toolbox, [creator.ResumeList([random.random(), random.random()]) for _ in range(6)]
    nodes = gp.PrimitiveSet("main", 2)
    for function in operator.add, operator.mul, operator.sub, max, min:
        nodes.addPrimitive(function, 2)
    toolbox.register("evaluate", lambda tree: (abs(gp.compile(tree, nodes)(2, 3) - 50),))
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutNodeReplacement, pset=nodes)
    return toolbox, [creator.ResumeTree(gp.genFull(nodes, 1, 1)) for _ in range(6)]


@pytest.mark.parametrize("has_trees", [False, True])
def test_deap_continues_after_the_end_a_kill_and_an_older_checkpoint(store, has_trees):
    def evolve_population(generation_count):
        algorithms.eaSimple(population, toolbox, 0.5, 0.5, generation_count, verbose=False)

    def read_events(source, run):
        query = "SELECT generation, evaluation, individual, fitness FROM evaluations ORDER BY seq"
        last = source.population(run.id)
        genomes = sorted(genome.tolist() for genome in last.genomes)
        return source.runs(run_id=run.id).sql(query).rows(), last.generation, genomes

    toolbox, population = make_toolbox(has_trees)
    with store.record_deap("mine", toolbox, population, problem="f") as unbroken:
        evolve_population(6)
    toolbox, population = make_toolbox(has_trees)
    with store.record_deap("mine", toolbox, population, problem="f") as first:
        evolve_population(3)
        first.flush()
        checkpoint, path = pickle.dumps((population, random.getstate())), copy_flushed_state(store)
    for source, options in [
        (store, {"resume": first.id}),
        (evostore.open(path), {"resume": first.uuid}),
        (store, {"resume": unbroken.id, "resume_generation": 3}),
    ]:
        population, state = pickle.loads(checkpoint)
        random.setstate(state)
        with source.record_deap("mine", toolbox, population, problem="f", **options) as run:
            evolve_population(3)
        assert read_events(source, run) == read_events(store, unbroken)
        assert has_trees or get_digest(source, run) == get_digest(store, unbroken)
    with pytest.raises(RecordError, match="is not that of run"):
        store.record_deap("mine", toolbox, population, problem="f", resume=first.id).__enter__()


@pytest.mark.parametrize("kind", [deap_cma.Strategy, deap_cma.StrategyOnePlusLambda])
def test_deap_continues_a_strategy(store, kind):
    digests = []
    for parts in [9], [6, 3]:
        np.random.seed(1)
        start, toolbox, uuid = creator.ResumeList([0.5] * 3), base.Toolbox(), None
        start.fitness.values = benchmarks.sphere(start)
        strategy = kind(start, 1.0, lambda_=4)
        toolbox.register("evaluate", benchmarks.sphere)
        toolbox.register("generate", strategy.generate, creator.ResumeList)
        toolbox.register("update", strategy.update)
        for generation_count in parts:
            with store.record_deap("mine", toolbox, problem="f", resume=uuid) as run:
                algorithms.eaGenerateUpdate(toolbox, generation_count, verbose=False)
            uuid = run.uuid
        digests.append(get_digest(store, run))
    assert digests[0] == digests[1]


@pytest.mark.parametrize("is_new_object", [False, True])
def test_ioh_continues_the_first_run_of_the_block(store, is_new_object):
    points = np.random.default_rng(0).uniform(-5, 5, (30, 3)).tolist()
    with store.record_ioh("mine", problem := ioh.get_problem(1, 2, 3), target=9) as unbroken:
        problem(points)
    with store.record_ioh("mine", problem := ioh.get_problem(1, 2, 3), target=9) as first:
        problem(points[:10])
    problem = ioh.get_problem(1, 2, 3) if is_new_object else problem
    with store.record_ioh("mine", problem, resume=first.id) as runs:
        problem(points[10:])
        problem.reset()
        problem(points[:2])
    actual = store.runs(uuid=runs.uuids).table()
    assert actual.select("evaluations", "resumed_from").rows() == [(30, first.uuid), (2, None)]
    assert actual["digest"][0] == get_digest(store, unbroken)
    for other in ioh.get_problem(1, 3, 3), ioh.get_problem(1, 2, 2), ioh.get_problem(2, 2, 3):
        with (
            pytest.raises(RecordError, match="cannot be resumed with"),
            store.record_ioh("mine", other, resume=first.id),
        ):
            other([0.0] * other.meta_data.n_variables)
