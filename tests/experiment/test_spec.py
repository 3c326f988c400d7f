from pathlib import Path

import numpy as np
import pytest

from evostore import SpecError
from evostore.experiment.spec import Spec
from helpers import spec


def identities(given):
    return [plan.identity for plan in Spec(given).plans.values()]


def test_lists_expand_into_a_grid_without_repeats():
    controllers = [{"name": "static", "c": [1, 1.0, 2]}, "success-rule"]
    runs = identities(spec(n=np.array([10, 20]), controller=controllers, seeds=[3, 5]))
    labels = ["static", "static(c=2)", "success-rule"]
    assert [(run.n, run.algorithm, run.seed) for run in runs] == [
        (n, f"one-plus-one + {label}", seed)
        for n in (10, 20)
        for label in labels
        for seed in (3, 5)
    ]


def test_spelling_out_a_default_is_the_same_run():
    [short], [long] = (
        identities(spec("ga")),
        identities(spec({"name": "ga", "population_size": 20}, target=20)),
    )
    assert short.key == long.key


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (spec("one-plus-on"), "Did you mean 'one-plus-one'"),
        (spec(problem="OneMax"), "Did you mean 'onemax'"),
        (spec(controller="succes_rule"), "Did you mean 'success-rule'"),
        (spec({"name": "ga", "populationsize": 4}), "Did you mean 'population_size'"),
        (spec({"name": "ga", "selection": "tournement"}), "Did you mean 'tournament'"),
        (spec(seed=3), "Did you mean 'seeds'"),
        (spec() | {"problem": {"name": "onemax", "N": 5}}, "Did you mean 'n'"),
        (spec({"name": "ga", "budget": 4}), "at the top"),
        (spec() | {"problem": "onemax"}, "needs n"),
        (spec({"population_size": 4}), "needs a name"),
        ({"engine": "ga", "problem": {"name": "onemax", "n": 5}}, "no budget"),
        (spec(controller="cerf-population"), "one-plus-one does not have"),
        (spec(controller={"name": "static", "c": 21}), "rate above 1"),
        (spec(controller={"name": "static", "c": float("nan")}), "finite"),
        (spec(controller={"name": "cerf", "fitness_ratio": 1}), "greater than 1"),
        (spec(problem={"name": "jump", "gap": 21}), "cannot exceed n"),
        (spec(n=2.5), "n cannot be 2.5"),
        (spec(n=[]), "empty list"),
        (spec(seeds=True), "seeds cannot be true"),
        (spec(seeds=[-1]), "seed cannot be -1"),
        (spec(seeds=10**12), "more than 1,000,000 runs"),
        (spec({"name": "ga", "population_size": 10**6}, n=10**6), "exceed the limit"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(store, given, message):
    with pytest.raises(SpecError, match=message):
        store.run(given)
    assert len(store.runs()) == 0


TOML = 'budget = 1e3\n\n[engine]\nname = "ga"\n[[problem]]\nname = "onemax"\nn = 9\n'


@pytest.mark.parametrize("content", [TOML.encode(), TOML.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_gives_the_runs_of_the_same_dict(content):
    Path("mine.toml").write_bytes(content)
    assert identities("mine.toml") == identities(spec("ga", n=9, budget=1000, name="mine"))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"seeds = ", "not valid TOML"), (TOML.encode("utf-16"), "UTF-8"), (None, "Cannot read")],
)
def test_an_unreadable_file_is_named(content, message):
    if content:
        Path("mine.toml").write_bytes(content)
    with pytest.raises(SpecError, match=f"mine.toml.*{message}|{message}.*mine.toml"):
        Spec("mine.toml")
