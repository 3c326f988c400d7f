"""Every run here has valid digests. Its events alone must show whether it is sound."""

import gc
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from evostore import RunError
from evostore.audit.consistency import chance, history
from evostore.audit.consistency.rules import RULES
from evostore.engines import ENGINES
from evostore.engines.setup import Setup
from evostore.events.journal import Journal
from evostore.experiment import worker
from helpers import recording, spec
from replaying import VARIANTS, example

LONG = "EVOSTORE_LONG_AUDIT" in os.environ
SPECIES = {"name": "coevolution", "population_size": 7}
BATCHES = {"name": "meta-ga", "batch_size": 4, "archive_size": 9, "max_length": 40}
OTHERS = [
    *VARIANTS,
    {"name": "ge", "population_size": 9, "tournament_over": ["levels", "individuals"]},
    SPECIES | {"species": 1, "elitism": True},
    SPECIES | {"species": 4, "collaborators": ["best", "worst", "random"], "scaling_window": 2},
    SPECIES | {"collaborators": ["best", "tournament"], "credit": ["hedge", "pessimistic"]},
]


def outcomes(audit):
    """What it said besides that a check holds."""
    rest = audit.table.filter(audit.table["result"] != "holds")
    return {
        c: detail
        for c, detail in rest["check", "detail"].rows()
        if c not in ("published", "curves")
    }


def test_every_engine_has_rules():
    assert RULES.keys() == ENGINES.keys()


@pytest.mark.slow
def test_a_thousand_sound_runs_pass_every_check(store):
    scale = 20 if LONG else 1
    for engine, part in ENGINES.items():
        store.run(example(engine) | {"budget": {"ge": 1103, "coevolution": 603}.get(engine, 103)})
        if part.traits.genome == "bits":
            store.run(spec(engine, "binval", 70, budget=1503 * scale))
    problems = [
        {"name": "jump", "n": 12},
        {"name": "rastrigin", "n": 16},
        {"name": "binval", "n": 64},
    ]
    for budget in 3, 403 * scale:
        store.run({"engine": OTHERS[1:], "problem": problems, "budget": budget, "seeds": scale})
    store.run(spec(SPECIES, "binval", 1100, budget=600))  # Every fitness is infinite.
    store.run(spec(OTHERS[0], budget=503, seeds=scale))
    store.run(
        {
            "engine": {"name": "ge", "population_size": 30},
            "problem": {"name": "parity", "mapping": "ge"},
            "budget": 200,
        }
    )
    modes = BATCHES | {"mode": ["meta", "random", "fixed"], "locked": [[], ["ndr"]]}
    store.run({"engine": modes, "problem": "count-f", "budget": 130 * scale, "seeds": scale})
    assert outcomes(store.audit(rerun=True)) == {}
    more = store.run(spec(n=10, seeds=max(1, 1000 - len(store.runs()))))
    assert outcomes(store.audit(more)).keys() == {"rerun"}


def test_runs_that_were_cut_short_pass(store):
    Path("mine.py").write_text(
        "calls = []\n"
        "def fails(x):\n"
        "    calls.append(1)\n"
        "    return 1 / (len(calls) % 47) * 0 + x.sum()\n"
    )
    with pytest.raises(RunError):
        store.run(spec(["one-plus-one", "ga", SPECIES], "mine:fails", controller="cerf"), jobs=1)
    assert set(store.runs().table()["status"]) == {"failed"}
    assert outcomes(store.audit()).keys() == {"labels", "fitness", "rerun"}


def test_interrupted_runs_pass_and_rerun_as_far_as_they_go(store, monkeypatch):
    def stopping(loop):
        def stop(setup):
            for pause, populations in enumerate(loop(setup)):
                yield populations
                if pause == setup.plan.identity.seed:
                    raise KeyboardInterrupt

        return stop

    with monkeypatch.context() as patch:
        patch.setattr(worker, "BUFFER_STEPS", 40)
        patch.setattr(Setup, "populations", stopping(Setup.populations))
        with suppress(KeyboardInterrupt):
            store.run(spec(["ga", SPECIES], n=200, controller="cerf", seeds=[3]), jobs=1)
    assert set(store.runs().table()["status"]) == {"interrupted"}
    assert outcomes(store.audit(rerun=True)) == {}


def test_a_recorded_run_gets_the_checks_that_its_log_allows(store):
    rng = np.random.default_rng(0)
    for true_rate in 0.02, 0.06:
        with recording(store, "ga", problem="onemax", target=3.0) as run:
            x = np.zeros(50, bool)
            run.select([a := run.create(x, 1.0), a])
            run.parameter("mutation_rate", 0.02)
            ids = run.mutate(
                a, rng.random((200, 50)) < true_rate, rng.random(200) * 4, operator="bit-flip"
            )
            run.evaluate(run.crossover(ids[:3], x), np.nan, collaborators=[a])
            run.select([a, ids[0]])
    with recording(store, genome="sequence", maximize=False) as run:
        a = run.create([1, 2**40], 5.0)
        run.metric("true_fitness", 1.0, a)
        run.metric("true_fitness", 2.0, b := run.mutate(a, [1, 7, 2**40], 4.0))
        run.select([run.mutate(run.mutate(b, []), [3])], population=2)
        run.select([])
    with recording(store, maximize=[True, False]) as run:
        run.evaluate(a := run.create([0.5, np.nan], [1, 2]), [3, 4], collaborators=[a])
        run.flush()
        audit = store.audit(rerun=True)
    assert audit.faults["check", "run_id"].rows() == [("flips", 2)]
    held = audit.table.filter(result="holds", runs="1-4")["check"].to_list()
    assert held == ["digests", "catalog", "order", "parents", "genomes", "verdicts"]
    assert "recorded" in outcomes(audit)["fitness"]


def test_imported_runs_pass(store):
    Path("final.csv").write_text("algorithm,problem,seed,fitness\na,p,1,3\na,p,2,4\n")
    store.import_logs("final.csv", maximize=True, values={"budget": 50})
    store.run(spec(controller="success-rule")).export("logs", to="ioh")
    store.import_logs("logs")
    audit = store.audit()
    assert audit and audit.table.filter(check="verdicts")["result", "count"].rows() == [
        ("holds", 4)
    ]


def test_real_logs_pass(store, shared):
    store.import_logs(shared / "data/ioh_json_bbob_positions", shared / "data/coco_new_format")
    assert len(store.runs()) and store.audit()


def test_only_a_spec_runs_code_that_is_not_ours(store, cli):
    Path("mine.py").write_text(
        "open('ran', 'w').close()\n"
        "def noisy(x, rng):\n    return x.sum() + rng.normal()\n"
        "def eager(seen, params, state, rng):\n"
        "    params.mutation_rate = 0.2 if seen.trend > 0 else 0.1\n    return 'because'\n"
    )
    Path("own.toml").write_text(
        'budget = 60\nengine = "one-plus-one"\ncontroller = "mine:eager"\n'
        'problem = { name = "mine:noisy", n = 20 }'
    )
    store.run("own.toml")
    with recording(store, "mine:eager", problem="mine:noisy", settings=spec()) as run:
        run.create([1], 1.0)
    Path("ran").unlink()
    for line in "runs", "events 1", "population 1", "curve diversity", "audit --rerun":
        assert cli(line)[0] == 0
    unchecked = outcomes(store.audit(1, rerun=True))
    assert unchecked.keys() == {"labels", "fitness", "controller", "rerun"}
    assert all("--spec" in reason for reason in unchecked.values()) and not Path("ran").exists()
    assert outcomes(store.audit(1, rerun=True, spec="own.toml")) == {}


def test_a_run_too_long_for_memory_is_never_said_to_hold(store, monkeypatch):
    with recording(store) as run:
        for _ in range(3):
            run.create(np.zeros((10, 1)), range(10))
            run.flush()
    monkeypatch.setattr(history, "MOST_BYTES", 100)
    assert "the first 21 events" in outcomes(store.audit())["order"]


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5, 0.97])
def test_a_surprise_never_overstates_the_binomial_tail(rate):
    for found in range(0, 2001, 25):
        tail = min(stats.binom.logcdf(found, 2000, rate), stats.binom.logsf(found - 1, 2000, rate))
        surprise = chance.Tally("flips", "", 2000, 2000 * rate, found).surprise
        assert surprise <= -tail
        assert surprise >= min(-tail * 0.9 - 9, 40)


FORGED = [
    spec("one-plus-one", "binval", 70, "success-rule", budget=20),
    spec({"name": "ga", "population_size": 5}, n=70, controller="cerf", budget=20),
    spec(SPECIES, budget=40),
    {"engine": BATCHES, "problem": "count-f", "budget": 14},
]


def test_any_number_changed_before_the_digest_is_caught_and_breaks_nothing(store, monkeypatch):
    rng, cut, forged = np.random.default_rng(0), Journal.cut, {}

    def forge(journal):
        if journal.head["steps"] and journal.uuid not in forged:
            name = rng.choice(["steps", "steps", "words", "notes"])
            array = getattr(journal.log, name)[: journal.head[name]]
            field = rng.choice([f for f in array.dtype.names or [""] if f != "word_count"])
            column, at = array[field] if field else array, rng.integers(len(array))
            bit = 1 << rng.integers(14 if field == "code" else rng.choice([3, 30]))
            was = column[at].item()
            column[at] = -1 - was % 7 if isinstance(was, float) else was ^ int(bit)
            forged[journal.uuid] = name, field
        return cut(journal)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "cut", forge)
        for given in FORGED:
            store.run(given | {"seeds": 1000 if LONG else 20}, jobs=1)
    faults = store.audit(rerun=True).faults
    assert faults["run_id"].n_unique() == len(forged) == len(store.runs())
    assert not faults["detail"].str.contains("index is out of bounds").any()  # in compiled code
    assert {"order", "parents", "genomes", "fitness", "rerun"} <= set(faults["check"])


def test_a_checked_run_is_freed_without_the_garbage_collector(store):
    store.run(spec("ga", seeds=2))
    gc.collect()
    gc.disable()
    try:
        assert store.audit()
        assert not [kept for kept in gc.get_objects() if type(kept) is history.History]
    finally:
        gc.enable()
