import math
import pickle
from contextlib import nullcontext

import cma
import numpy as np
import pytest

from adapting import check_populations, facts
from evostore import QueryError

OPTIONS = {"seed": 2, "verbose": -9}


def test_ask_and_tell(store):
    outcomes = []
    for recorded in False, True:
        es = cma.CMAEvolutionStrategy([1.0] * 4, 0.5, OPTIONS | {"bounds": [0, 3]})
        populations, sigmas = [], []
        with store.record_cma("cma", es, problem="elli") if recorded else nullcontext() as run:
            for generation in range(6):
                sigmas.append(float(es.sigma))
                samples = es.ask()
                values = [cma.ff.elli(x) for x in samples]
                if generation == 4:
                    values[0] = math.nan  # pycma overwrites it with the median.
                populations.append([(x.tolist(), f) for x, f in zip(samples, values, strict=True)])
                es.tell(samples, values)
            assert pickle.loads(es.pickle_dumps()).countiter == 6
        outcomes.append(repr((populations, es.mean.tolist(), np.random.get_state())))  # noqa: NPY002
    assert outcomes[0] == outcomes[1]
    check_populations(store, run, populations)
    assert store.runs().parameters()["sigma"].to_list() == sigmas
    assert facts(store, run, "evaluations", "best_fitness") == (es.countevals, es.best.f)
    chosen = "SELECT individual FROM selections WHERE outcome = 'parent' AND generation = 1"
    best_half = np.argsort([f for _, f in populations[0]])[:4]
    assert store.sql(f"{chosen} ORDER BY seq")["individual"].to_list() == best_half.tolist()
    with pytest.raises(QueryError, match="no lineage"):
        store.ancestors(run.id, 20)


def test_fmin2_with_restarts(store):
    arguments = cma.ff.sphere, [1.0] * 3, 0.5, OPTIONS | {"maxiter": 4}
    plain, _ = cma.fmin2(*arguments, restarts=1)
    with store.record_cma("ipop", problem="sphere") as run:
        best, es = cma.fmin2(*arguments, restarts=1, init_callback=run.watch)
    assert best.tobytes() == plain.tobytes() == store.best(run.id).genome.tobytes()
    assert facts(store, run, "evaluations") == (es.countevals,)
    curve = store.runs().parameters()
    assert curve.select("restarts", "popsize").unique(maintain_order=True).rows() == [
        (0, 7),
        (1, 14),
    ]
