import numpy as np
import pytest

from helpers import naive_genomes, spec

NAIVE = {
    "onemax": sum,
    "leadingones": lambda x: [*x, 0].index(0),
    "sharp-peak": lambda x: 4 if all(x) else 1,
    "jump": lambda x: len(x) - sum(x) if len(x) - sum(x) in (1, 2) else 3 + sum(x),
}


@pytest.mark.parametrize("name", NAIVE)
def test_logged_fitness_is_the_definitions(store, name):
    at_the_optimum = {"name": "ga", "population_size": 1, "start": "ones", "elitism": True}
    given = spec(["one-plus-one", at_the_optimum], name, [3, 63, 64, 65, 128], budget=200)
    for run in store.run(given | {"stop_at_target": False}).table().to_dicts():
        genomes = naive_genomes(store, run["run_id"])
        logged = store.sql(
            "SELECT fitness FROM evaluations WHERE run_id = ? ORDER BY seq", [run["run_id"]]
        )
        assert logged["fitness"].to_list() == [NAIVE[name](genomes[i].tolist()) for i in range(200)]
        assert run["target"] == NAIVE[name](np.ones(run["n"], int).tolist())
