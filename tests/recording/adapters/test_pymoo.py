import pickle

import numpy as np
import pytest
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.operators.control import EvolutionaryParameterControl
from pymoo.operators.crossover.ux import UX
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from adapting import births, check_genes_come_from_parents, check_populations, facts
from evostore import RecordError


class Zeros(Problem):
    def __init__(self):
        super().__init__(n_var=8, xl=0, xu=1, vtype=bool)  # so short that duplicates abound

    def _evaluate(self, x, out, **_):
        out["F"] = x.sum(axis=1)


def twice(store, algorithm, problem, generations=5, **options):
    def run():
        populations = []

        def keep(algorithm):
            populations.append([(x.X.tolist(), x.F.tolist()) for x in algorithm.pop])

        end = "n_gen", generations
        result = minimize(problem, algorithm, end, seed=3, callback=keep, **options)
        return result, (populations, result.algorithm.random_state.bit_generator.state)

    _, plain = run()
    with store.record_pymoo("mine", algorithm) as recorded:
        result, same = run()
    assert repr(same) == repr(plain)
    genome_of = check_populations(store, recorded, plain[0])
    assert facts(store, recorded, "evaluations", "seed") == (result.algorithm.evaluator.n_eval, 3)
    return recorded, result, genome_of


def test_a_ga_on_bits(store):
    algorithm = GA(10, BinaryRandomSampling(), crossover=UX(prob=0.7), mutation=BitflipMutation())
    run, result, genome_of = twice(store, algorithm, Zeros(), save_history=True)
    check_genes_come_from_parents(store, run, genome_of, "UX")
    assert facts(store, run, "problem", "maximize", "parentage") == ("Zeros", False, "exact")
    assert store.parameters(run.id)["crossover.prob"] == 0.7
    assert len(store.sql("FROM creations")) == 10
    assert (genome_of(run.id_of(result.opt[0])) == result.opt[0].X).all()
    saved = pickle.dumps(result.history[-1].mating.crossover)
    assert b"evostore" not in saved and pickle.loads(saved).do.__self__.name == "UX"


@pytest.mark.parametrize("children", [10, 4])
def test_a_de_child_follows_from_its_recorded_parents(store, children):
    algorithm = DE(10, children, variant="DE/rand/1/bin", F=0.1, CR=0.6)
    run, _, genome_of = twice(store, algorithm, get_problem("sphere", n_var=6))
    trials = [(child, parents) for child, parents, by in births(store, run) if by == "DE"]
    assert len(trials) == 4 * children
    for child, parents in trials:
        target, base, plus, minus = map(genome_of, parents)
        donor, trial = base + 0.1 * (plus - minus), genome_of(child)
        assert ((trial == target) | (trial == donor) | (donor < 0) | (donor > 1)).all()
    assert facts(store, run, "parentage") == ("inferred",)
    assert store.parameters(run.id).items() >= {"F": 0.1, "CR": 0.6, "selection": "rand"}.items()


def test_parameters_that_de_adapts_are_kept_for_each_child(store):
    algorithm = DE(10, control=EvolutionaryParameterControl)
    algorithm.setup(problem := get_problem("sphere"), seed=1)
    with store.record_pymoo("mine", algorithm) as run:
        for _ in range(3):
            children = algorithm.ask()
            algorithm.evaluator.eval(problem, children)
            algorithm.tell(infills=children)
    logged = dict(store.sql("SELECT individual, value FROM metrics WHERE name = 'F'").rows())
    factors = children.get("ParameterControl.F")
    assert [logged[run.id_of(child)] for child in children] == factors.tolist()
    assert store.parameters(run.id)["mean F"] == pytest.approx(factors.mean())


def test_nsga2_can_be_analysed(store):
    run, result, _ = twice(store, NSGA2(24), get_problem("zdt1", n_var=4))
    runs, (x, f) = store.runs(), result.pop.get("X", "F")
    volume = runs.hypervolume(reference=[2, 10])["hypervolume"]
    assert volume[-1] == pytest.approx(HV(ref_point=np.array([2.0, 10]))(f))
    assert runs.diversity()["unique_fraction"][-1] == len(np.unique(x, axis=0)) / 24
    assert 0 < runs.intrinsic_dimension()["dimension"][0] < 8
    youngest = max(map(run.id_of, result.pop))
    parents_of, expected = {child: parents for child, parents, _ in births(store, run)}, set()
    pending = list(parents_of[youngest])
    while pending:
        expected.add(pending[-1])
        pending += parents_of.get(pending.pop(), [])
    assert set(store.ancestors(run.id, youngest)["individual"]) == expected


def test_an_infeasible_point_is_never_the_best(store):
    run, result, _ = twice(store, GA(20), get_problem("g24"))
    assert store.sql("SELECT min(fitness) FROM evaluations").item() < result.F[0]
    assert facts(store, run, "best_fitness") == (result.F[0],)


@pytest.mark.parametrize(
    ("algorithm", "problem", "parentage"),
    [
        (PSO(8), "sphere", "unknown"),
        (MOEAD(np.linspace([0, 1], [1, 0], 6), n_neighbors=3), "zdt1", "exact"),
    ],
)
def test_other_algorithms(store, algorithm, problem, parentage):
    run, *_ = twice(store, algorithm, get_problem(problem), generations=3)
    assert facts(store, run, "parentage") == (parentage,)


def test_a_parameter_from_the_callback_holds_from_the_next_generation(store):
    algorithm = GA(4)
    with store.record_pymoo("mine", algorithm) as run:
        minimize(
            get_problem("sphere"),
            algorithm,
            ("n_gen", 3),
            callback=lambda a: run.parameter("at", a.n_gen),
        )
    assert [store.parameters(run.id, g).get("at") for g in range(3)] == [None, 1, 2]


def test_one_block_takes_one_run(store):
    algorithm = GA(4)
    with pytest.raises(RecordError, match="one run"), store.record_pymoo("mine", algorithm):
        for _ in range(2):
            minimize(get_problem("sphere"), algorithm, ("n_gen", 1))
    assert "infill" not in vars(algorithm)
