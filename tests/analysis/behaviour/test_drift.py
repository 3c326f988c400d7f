import numpy as np
import polars as pl
import pytest

import evostore
from helpers import naive_genomes, spec

WEIGHTS = 1.1 ** np.arange(30)


@pytest.mark.parametrize(
    "ending", [{}, {"budget": 60}, {"budget": 2000, "stop_at_target": False}], ids=str
)
def test_drift_equals_a_step_by_step_walk(store, ending):
    runs = store.run(spec(problem="binval", n=30, seeds=2, **ending))
    drift = runs.drift(lambda genomes: (1 - genomes) @ WEIGHTS)
    for run_id in runs.ids:
        genomes, falls = naive_genomes(store, run_id), []
        parent, *children = (genomes[i] for i in range(len(genomes)))
        for child in children:
            if parent.all():
                break
            kept = max(child, parent, key=lambda x: x[::-1].tolist())
            falls.append(1 - ((1 - kept) @ WEIGHTS) / ((1 - parent) @ WEIGHTS))
            parent = kept
        own = drift.filter(run_id=run_id)
        assert own["steps"].sum() == len(falls)
        assert (own["gain"] / own["potential"]).sum() == pytest.approx(sum(falls))


def test_by_default_the_potential_is_the_distance_to_the_target(store):
    runs = store.run(spec(seeds=3))
    totals = runs.drift().group_by("run_id").agg(pl.sum("gain", "steps")).sort("run_id")
    starts = runs.fitness().filter(generation=0)["best"]
    assert totals["gain"].to_list() == (20 - starts).to_list()
    assert totals["steps"].to_list() == (runs.table()["hit_at"] - 1).to_list()


@pytest.mark.parametrize(
    ("given", "message"),
    [(spec("ga"), "one parent"), (spec(problem="binval", n=90), "Give drift a potential")],
)
def test_drift_is_refused_where_it_would_be_wrong(store, given, message):
    with pytest.raises(evostore.QueryError, match=message):
        store.run(given).drift()
