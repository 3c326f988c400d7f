"""`why` diagnoses premature convergence on real genomes, and never a healthy run."""

import cma
import numpy as np
import pytest

from helpers import recording


def explain_cma(store, function, scale=1.0, options=(), **facts):
    options = {"seed": 1, "verbose": -9, "tolx": 1e-11 * scale, **dict(options)}
    strategy = cma.CMAEvolutionStrategy([3.0 * scale] * 5, 2 * scale, options)
    with store.record_cma("cma", strategy, problem="test", **facts) as run:
        strategy.optimize(lambda x: function(x / scale))
    return str(store.why(run.id)), strategy.best.f


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (cma.ff.sphere, {}),
        (cma.ff.sphere, {"scale": 1e-9, "target": 0}),
        (cma.ff.elli, {"options": {"maxfevals": 1200}, "target": 1e-8}),
        (lambda x: cma.ff.sphere(x) + 100, {"target": 100 + 1e-8}),
        (lambda x: cma.ff.sphere(x) - 100, {"optimum": -100}),
    ],
)
def test_a_run_that_approaches_the_optimum_gets_no_diagnosis(store, function, arguments):
    text, _ = explain_cma(store, function, **arguments)
    assert "The longest stall" in text and "converged" not in text and "tried only" not in text


@pytest.mark.parametrize(
    ("scale", "facts"), [(1, {"target": 1e-8}), (1e9, {"optimum": 0}), (1, {})]
)
def test_a_run_in_a_local_optimum_is_diagnosed(store, scale, facts):
    text, best = explain_cma(store, cma.ff.rastrigin, scale, **facts)
    assert best > 0.9 and "The population converged" in text
    assert ("prematurely" in text) == bool(facts) != ("cannot tell" in text)


@pytest.mark.parametrize("genes", [np.float64, np.int64])
@pytest.mark.parametrize("is_solved", [True, False])
def test_a_collapsed_population_is_diagnosed_unless_it_has_the_optimum(store, genes, is_solved):
    initial = np.random.default_rng(0).integers(9, size=(10, 6)).astype(genes)
    with recording(store, optimum=5 if is_solved else 6) as run:
        run.select(run.create(initial, np.zeros(10)))
        for _ in range(10):
            run.select(run.create(initial[[0] * 10], np.full(10, 5)))
    text = str(store.why(run.id))
    assert ("converged" in text) == ("tried only" in text) == (not is_solved)


def test_a_stall_shows_the_digits_in_which_its_fitness_changed(store):
    with recording(store) as run:
        run.create(np.zeros((3, 1)), [100, 0, 100 + 1e-9])
    assert "until it became 100.000000001 " in str(store.why(run.id))
