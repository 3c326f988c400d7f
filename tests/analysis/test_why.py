import json
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from evostore.analysis.why import words
from evostore.controllers import CONTROLLERS
from evostore.engines import ENGINES
from evostore.errors import QueryError
from helpers import recording, spec

MANUAL = Path(__file__).parents[2] / "docs" / "why.md"


def naive_rules(store, run_id):
    """Walks through the events, and credits each evaluation to the reasons then in force."""
    standing, totals, best = {}, {}, None
    for kind, detail in store.events(run_id)["kind", "detail"].rows():
        facts = json.loads(detail)
        if kind == "parameter_change":
            key = facts["name"], facts["reason"]
            standing[key[0]] = totals.setdefault(key, Counter())
            standing[key[0]]["fired"] += 1
        elif kind == "evaluation":
            gained = facts["improved"] and best is not None
            gain = abs(facts["fitness"] - best) if gained else 0
            for total in standing.values():
                total.update(evaluations=1, improvements=int(gained), gain=gain)
            best = facts["fitness"] if facts["improved"] else best
    names = "fired", "evaluations", "improvements", "gain"
    return {key: tuple(total[name] for name in names) for key, total in totals.items()}


def rules_of(explanation):
    rows = explanation.table["name", "reason", "fired", "evaluations", "improvements", "gain"]
    return {row[:2]: row[2:] for row in rows.rows()}


def script(store, values, changes=(), **options):
    """One evaluation in each generation. `changes` has arguments of `parameter` by generation."""
    with recording(store, **options) as run:
        for generation, value in enumerate(values):
            if generation in changes:
                run.parameter(*changes[generation])
            run.select([run.create(np.array([float(generation)]), value)])
    return run.id


@pytest.mark.parametrize("name", CONTROLLERS)
@pytest.mark.slow
def test_every_controller_is_explained(store, name):
    traits = CONTROLLERS[name].traits
    fitting = (
        e for e in ("mutation-ea", "ga") if {*traits.sets} <= {*ENGINES[e].traits.parameters}
    )
    [run] = store.run(spec(next(fitting), n=60, controller=name, budget=200)).ids
    found, expected = store.why(run, stalls=0), naive_rules(store, run)
    assert rules_of(found) == expected
    assert all(
        f'by the rule "{reason}"' in str(found) for _, reason in expected if reason != "start"
    )
    last = store.sql("FROM parameter_changes ORDER BY seq DESC LIMIT 1").row(0, named=True)
    told = store.why(run, generation=last["generation"])
    assert f'the rule "{last["reason"]}"' in str(told) and last["seq"] in told.table["seq"]
    assert ("The controller saw" in str(told)) == (name != "static")
    assert all(f"`{reason.name.lower()}`" in MANUAL.read_text() for reason in traits.reasons)


def test_a_rule_is_credited_with_its_changes_and_not_with_its_calls(store):
    changes = {generation: ("rate", generation // 5, "schedule") for generation in range(25)}
    explanation = store.why(script(store, [1] * 25, changes))
    assert explanation.table["changed"].to_list() == [4]
    assert 'changed 4 times by the rule "schedule" (always up)' in str(explanation)
    assert "fired" not in str(explanation)


def test_a_minimised_fitness_is_shown_as_the_problem_has_it(store):
    [run] = store.run(spec(problem="offaxis", controller="success-rule", budget=5)).ids
    parent, child, then = store.sql("SELECT fitness FROM evaluations ORDER BY seq LIMIT 3")[
        "fitness"
    ]
    verdict, rule = ("worse than", "failure") if child > parent else ("better than", "success")
    told = str(store.why(run, generation=2))
    assert f"fitness {child:,.8g}, was {verdict} the best parent, with {parent:,.8g}." in told
    assert f'"{rule}"' in told and f"1 evaluation, with fitness {then:,.8g}" in told


def test_recorded_reasons_and_evidence_become_sentences(store):
    changes = {0: ("sigma", 1.0), 2: ("sigma", 0.5, "stuck", {"failures": 2}), 3: ("mode", "wide")}
    run = script(store, [9, 9, 9, 7, 8, 4], changes, maximize=False)
    assert store.why(run, generation=2).paragraphs[1:] == [
        'The controller saw failures = 2. By the rule "stuck", it lowered sigma from 1 to 0.5. '
        "That held for 4 evaluations, the best with fitness 4, and brought 2 improvements.",
        "The generation has 1 evaluation, with fitness 9. "
        "The best so far stayed at 9, until generation 3.",
    ]
    quiet = str(store.why(run, generation=5))
    assert "No parameter changed" in quiet and "went from 7 to 4" in quiet
    assert 'sigma = 0.5 (set in generation 2 by the rule "stuck")' in quiet
    whole = store.why(run)
    assert "2 improvements, a gain of 5." in str(whole)
    stalls = [json.loads(text) for text in whole.stalls["parameters"]]
    assert stalls == [{"sigma": 0.75}, {"mode": ["wide"], "sigma": 0.5}]


@settings(max_examples=4, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from([0, 1, 2, 5, np.nan]), min_size=1, max_size=12),
    st.dictionaries(
        st.integers(0, 11),
        st.tuples(
            st.sampled_from("ab"), st.sampled_from([1, 2, "x"]), st.sampled_from(["p", None])
        ),
    ),
    st.booleans(),
)
def test_rules_and_stalls_are_those_of_a_walk_through_the_events(store, values, changes, maximize):
    run = script(store, values, changes, maximize=maximize)
    found = store.why(run, stalls=1)
    assert rules_of(found) == naive_rules(store, run)
    bests = (np.fmax if maximize else np.fmin).accumulate(values)
    lengths = [len([*own]) - 1 for best, own in groupby(bests) if best == best]
    assert found.stalls["evaluations"].to_list() == sorted(filter(None, lengths))[-1:]


@pytest.mark.parametrize("engine", ["ga", "one-plus-one"])
def test_a_stall_has_the_diversity_of_its_time(store, engine):
    [run] = store.run(spec(engine, "leadingones", 40, budget=400)).ids
    [stall] = store.why(run, stalls=1).stalls.to_dicts()
    if engine == "ga":
        genomes = store.population(run, stall["first_generation"]).genomes
        assert stall["first_diversity"] == pytest.approx(pdist(genomes, "cityblock").mean())
    else:
        curve = store.runs().diversity(window=30).filter(evaluations=stall["last_evaluation"])
        assert stall["last_diversity"] == pytest.approx(curve["mean_hamming"].item())


def test_runs_with_one_seed_part_at_the_first_decision(store):
    a, b = store.run(spec(n=50, controller=["static", "success-rule"], budget=60)).ids
    found = store.why(a, b)
    first = store.events(b, kind="parameter_change").row(1, named=True)
    assert found.table["seq"].to_list() == [first["seq"]] * 2
    assert f'By the rule "{json.loads(first["detail"])["reason"]}"' in str(found)
    unlike = (
        "SELECT individual FROM mutations GROUP BY individual, parent, loci HAVING count(*) = 1"
    )
    assert f"to differ is {store.sql(unlike).min().item()}," in str(found)


def test_runs_part_at_a_genome_a_fitness_an_end_or_never(store):
    def batch(genes, fitness):
        with recording(store) as run:
            run.create(np.zeros((3000, 2)), np.zeros(3000))  # past the first stretch
            if genes:
                run.create(np.array(genes), fitness)
        return run.id

    base = batch([0.0, 1.0], np.nan)
    assert "never part" in str(store.why(base, batch([0.0, 1.0], np.nan)))
    assert "3000, of generation 0: in 1 of its 2 genes" in str(store.why(base, batch([0.0, 2], 1)))
    assert "evaluated individual 3000 as 7." in str(store.why(base, batch([0.0, 1.0], 7)))
    assert "Its log ends here" in str(store.why(base, batch([], 0)))


def test_the_command_prints_sentences_tables_and_messages(store, cli):
    run = script(store, [1, 1, 2], {0: ("rate", 1), 1: ("rate", 2, "\x1b[2J {x} %s")})
    status, out, _ = cli(f"why {run}")
    assert status == 0 and out.strip() == str(store.why(run)) and "\x1b" not in out
    assert json.loads(cli(f"why {run} --format json")[1]) == store.why(run).table.to_dicts()
    assert json.loads(cli(f"why {run} --stalls 1 --format json")[1])[0]["evaluations"] == 1
    mistakes = {
        "9": "no run 9",
        "1 9": "no run 9",
        "1 1": "Both names",
        "1 --generation 7": "0 to 2",
        "1 --population 1": "no population 1",
        "1 2 --generation 1": "name one run",
        "1 --stalls -1": "from 0 to",
    }
    for line, message in mistakes.items():
        status, _, errors = cli(f"why {line}")
        assert status == 1 and message in errors
    with pytest.raises(QueryError, match="whole number"):
        store.why(run, generation="1; DROP")


def test_an_imported_log_gets_no_generation_or_diversity_that_it_lacks(store):
    Path("log.csv").write_text("run,evaluation,fitness\n1,1,3\n1,9,5\n1,12,6\n2,1,4\n2,5,6\n")
    store.import_logs("log.csv", maximize=True, values={"problem": "p", "algorithm": "a"})
    found = store.why(1, stalls=1)
    assert found.stalls["evaluations", "first_generation", "measure"].rows() == [(7, None, None)]
    assert "only some evaluations" in str(found)
    assert "a point as 4." in (told := str(store.why(1, 2))) and "generation" not in told
    with pytest.raises(QueryError, match="without generations"):
        store.why(1, generation=1)


def test_numbers_have_the_digits_that_a_reader_needs():
    assert words.value(2481.3, 3) == "2,481" and words.value(1.23456e-7) == "1.235e-07"
    assert words.pair(12345.25, 12345.75) == ("12,345", "12,346")
    assert words.pair(0.100001, 0.100002) == ("0.100001", "0.100002")


def test_a_run_with_nothing_in_it(store):
    with recording(store) as run:
        pass
    assert "no decision to explain" in str(store.why(run.id))
    assert "no evaluation" in str(store.why(run.id, generation=0))


@pytest.mark.parametrize("converges", [True, False])
def test_premature_convergence_is_named_with_its_time_and_its_repeats(store, converges):
    rng = np.random.default_rng(0)
    with recording(store) as run:
        for generation in range(20):
            genomes = rng.integers(2, size=(10, 40)) * (generation < 3 or not converges)
            run.select(run.create(genomes, np.full(10, min(generation, 9))))
    told = str(store.why(run.id, stalls=1))
    start = pdist(store.population(run.id, 0).genomes, "cityblock").mean()
    assert (f"fell from {start:.3g} at the start to 0 by generation 4." in told) == converges
    assert ("Its last 109 evaluations tried only 1 distinct genome." in told) == converges
    assert ("converged" in told or "tried only" in told) == converges


def test_a_log_of_every_improvement_has_exact_stalls(store):
    Path("log.csv").write_text("evaluation,fitness\n1,3\n9,5\n")
    store.import_logs(
        "log.csv", maximize=True, values={"problem": "p", "resolution": "improvements"}
    )
    assert "took 7 evaluations" in (told := str(store.why(1))) and "earlier" not in told
