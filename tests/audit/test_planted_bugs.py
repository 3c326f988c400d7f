"""Engines with a bug write valid digests. Their loops run as plain Python here, to be patched."""

import numpy as np

from evostore.controllers import CONTROLLERS
from evostore.engines import (
    coevolution,
    collaboration,
    genetic,
    grammatical,
    hill_climbing,
    lambda_lambda,
    mutation_based,
)
from evostore.engines.meta_ga import archive, batches, tuner
from evostore.events import identity
from evostore.experiment import plans
from helpers import spec

LOOPS = [(coevolution, "turn_to"), (hill_climbing, "_climb"), (batches, "_batch")] + [
    (module, "_evolve")
    for module in (genetic, grammatical, lambda_lambda, mutation_based, coevolution)
]
CLIMB = spec(n=60, budget=300)
GA = spec(
    {"name": "ga", "population_size": 10, "elitism": True},
    n=60,
    controller={"name": "static", "c": 6},
    budget=200,
)
COMMA = spec({"name": "mutation-ea", "parents": 3, "selection": "comma"}, n=60, budget=60)
SPECIES = spec(
    {
        "name": "coevolution",
        "population_size": 6,
        "pool_size": 2,
        "collaborators": ["best", "random"],
    },
    budget=100,
)
META = {
    "engine": {"name": "meta-ga", "batch_size": 3, "archive_size": 6, "max_length": 30},
    "problem": "count-f",
    "budget": 50,
}


def faster(factor):
    def bug(mutate, run, *rest):
        declared = run.params.mutation_rate
        run.params.mutation_rate = declared * factor
        child = mutate(run, *rest)
        run.params.mutation_rate = declared
        return child

    return bug


def refusing_ties(review, run, *rest):
    review(run, *rest)
    run.seen.trend = run.seen.trend or -1


def miscounting(review, run, *rest):
    review(run, *rest)
    run.seen.successes += 1


def once_unmutated(evaluate, run, x):
    return evaluate(run, x * (run.log.head.evaluations != 150))


def backwards(rank, *arguments):
    return rank(*arguments)[::-1]


def opposite(extreme, run, members, side):
    return extreme(run, members, -side)


BUGS = {
    "twice the rate": (CLIMB, hill_climbing, "mutate", faster(2), "flips"),
    "a bias that takes many seeds": (
        CLIMB | {"budget": 20, "seeds": 16},
        hill_climbing,
        "mutate",
        faster(2),
        "flips",
    ),
    "two bits for one": (
        spec({"name": "mutation-ea", "mutation": "one-bit"}, budget=30),
        mutation_based,
        "flip_exactly",
        lambda flip, run, _, *rest: flip(run, 2, *rest),
        "flips",
    ),
    "ties refused": (CLIMB, hill_climbing, "review", refusing_ties, "selection"),
    "the worst survive": (COMMA, mutation_based, "rank", backwards, "selection"),
    "the worst are kept": (
        spec({"name": "ge", "population_size": 8}, budget=40),
        grammatical,
        "rank",
        backwards,
        "selection",
    ),
    "the wrong elite": (GA, genetic, "extreme", opposite, "selection"),
    "no tournament": (
        spec("ga", n=60, controller={"name": "static", "c": 9}, budget=1200),
        genetic,
        "contest",
        lambda contest, run, old, _: (
            contest(run, old, 0) if run.rng.random() < 0.1 else int(old.fitness.argmin())
        ),
        "selection",
    ),
    "the wrong donor": (
        spec("one-plus-lambda-lambda", n=60, budget=60),
        lambda_lambda,
        "extreme",
        opposite,
        "selection",
    ),
    "the wrong collaborator": (SPECIES, collaboration, "extreme", opposite, "selection"),
    "the wrong credit": (
        SPECIES,
        collaboration,
        "compare",
        lambda compare, *rest: -compare(*rest),
        "selection",
    ),
    "the wrong archive": (META, archive, "_ranked", backwards, "selection"),
    "one wrong fitness": (CLIMB, hill_climbing, "evaluate_step", once_unmutated, "fitness"),
    "wrong evidence": (
        CLIMB | {"controller": "success-rule"},
        hill_climbing,
        "review",
        miscounting,
        "controller",
    ),
    "the wrong theta": (
        META,
        tuner,
        "values_at",
        lambda values_at, genes: values_at(genes // 2),
        "controller",
    ),
}


def plant(store, monkeypatch, given, owner, name, bug, interpreted=True):
    sound = getattr(owner, name)
    with monkeypatch.context() as patch, np.errstate(over="ignore"):
        for module, loop in LOOPS * interpreted:
            patch.setattr(module, loop, getattr(module, loop).py_func)
        patch.setattr(owner, name, lambda *arguments: bug(sound, *arguments))
        return store.run(given, jobs=1)


def test_each_planted_bug_fails_its_own_check_and_no_other(store, monkeypatch):
    for given in CLIMB, GA, COMMA, SPECIES, META, spec(["ge", "one-plus-lambda-lambda"]):
        store.run(given | {"budget": 30})  # This compiles all that must not see a bug.
    due = {}
    for n, (name, (given, *bug, check)) in enumerate(BUGS.items(), 31):
        # Each has a size of its own, or the audit would pool its flips with the others'.
        problem = given["problem"] if given in (META, SPECIES) else {"name": "onemax", "n": 2 * n}
        runs = plant(store, monkeypatch, given | {"name": name, "problem": problem}, *bug)
        due |= {(check, run_id): name for run_id in runs.ids}
    found = set(store.audit().faults["check", "run_id"].rows())
    assert [name for fault, name in due.items() if fault not in found] == []
    assert found == due.keys()


# A controller, its engine, and the rule and settings that it follows in place of its own.
IMPOSTORS = [
    ("success-rule", "one-plus-one", "success-rule", {"factor": 1.1001, "s": 4}),
    ("fitness-dependent", "one-plus-one", "static", {"c": 1, "rate": None}),
    ("cerf", "ga", "cerf", {"fitness_ratio": 16, "patience": 2, "reopen": False}),
    ("two-rate", "mutation-ea", "heavy-tailed", {"beta": 1.5}),
    ("heavy-tailed", "one-plus-one", "heavy-tailed", {"beta": 3}),
    ("log-normal", "one-plus-one", "log-normal", {"first_rate": 0.2, "learning_rate": 0.02}),
]


def test_controllers_that_break_their_rules_are_caught(store, monkeypatch):
    for name, engine, other, settings in IMPOSTORS:

        def bug(_, __, desk, other=CONTROLLERS[other], settings=settings):
            return type(other).rule(other, settings, desk)

        given = spec(engine, "leadingones", 100, name, budget=2000)
        plant(store, monkeypatch, given, CONTROLLERS[name], "rule", bug, interpreted=False)
    assert store.audit().faults["check", "run_id"].rows() == [
        ("controller", i) for i in range(1, 7)
    ]


def test_a_run_under_a_false_label_is_caught(store, monkeypatch):
    given = spec(controller={"name": "static", "c": 2})
    plant(store, monkeypatch, given, plans, "label", lambda _, name, __: name, interpreted=False)
    [(check, _, _, detail)] = store.audit().faults.rows()
    assert check == "labels" and "static(c=2)" in detail


def test_a_rerun_names_the_first_event_that_differs_and_the_versions(store, monkeypatch, cli):
    def skips_a_draw(mutate, run, *rest):
        if run.log.head.evaluations == 100:
            run.rng.random()
        return mutate(run, *rest)

    given = spec(n=60, controller={"name": "static", "c": 8}, budget=200)
    store.run(given)
    then = identity._versions() | {"numpy": "0.1"}
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_versions", lambda: then)
        plant(store, monkeypatch, given | {"name": "other"}, hill_climbing, "mutate", skips_a_draw)
    assert cli("audit")[0] == 0
    pairs = zip(*(store.events(i).drop("run_id")[1:].rows() for i in (1, 2)), strict=False)
    first = next(ours[0] for ours, theirs in pairs if ours != theirs)
    status, _, errors = cli("audit --rerun")
    assert status == 1 and f"Run 2 fails rerun: event {first}: individual 100" in errors
    assert f"numpy was 0.1 and is {np.__version__}\n" in errors and "Run 1" not in errors
