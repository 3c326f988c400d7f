"""Questions about a few runs, alone in a store and among a billion events of others."""

import shutil

from polars.testing import assert_frame_equal

import evostore
from benchmarks.measuring import measure, timed

FEW = {
    "name": "few",
    "engine": "one-plus-one",
    "problem": {"name": "onemax", "n": 200},
    "controller": ["static", "success-rule"],
    "seeds": 30,
    "budget": 10**5,
}
BALLAST = FEW | {"name": "ballast", "problem": {"name": "onemax", "n": 10_000}, "budget": 10**6}
BALLAST |= {"controller": "static", "seeds": 1350}
QUESTIONS = {
    "runs": lambda store: store.runs(experiment="few").table(),
    "runtime": lambda store: store.runs(experiment="few").ert(),
    "one run's fitness": lambda store: store.runs(run_id=7).fitness(),
    "one run's diversity": lambda store: store.runs(run_id=7).diversity(window=30),
}


def both(folder):
    alone = evostore.open(folder / "alone.duckdb")
    alone.run(FEW)
    crowded = evostore.open(shutil.copy(alone.path, folder / "crowded.duckdb"))
    crowded.run(BALLAST)
    events = crowded.sql(
        "SELECT sum(n)::BIGINT FROM (SELECT max(events) n FROM _ledger GROUP BY uuid)"
    )
    assert events.item() >= 10**9
    found = {}
    for name, ask in QUESTIONS.items():
        (few, expected), (many, answer) = (timed(lambda s=s, f=ask: f(s)) for s in (alone, crowded))
        assert_frame_equal(answer, expected)
        found[name] = few, many
    return found


def targets():
    print(f"\n{'Milliseconds, two cores':52}{'alone':>10}{'in 10^9':>10}", flush=True)
    met = {}
    for name, (few, many) in measure(both, cores=2).items():
        print(f"{name:52}{1000 * few:>10.0f}{1000 * many:>10.0f}")
        met[f"{name} among a billion events: {many / few:.1f} times (target: 3)"] = many <= 3 * few
    return met
