"""Operators, selection and takeover, against naive versions that read the public views."""

import math
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evostore
from evostore.api.runs.sources import CURVES
from helpers import recording, spec

KEYS = ["run_id", "population", "generation"]
PARITY = {"name": "parity", "b": 4, "mapping": "ge", "codon_bits": 5, "max_wraps": 1}
META = {"name": "meta-ga", "batch_size": 8, "archive_size": 10, "max_length": 60}

OF_ONE_OBJECTIVE = [name for name in CURVES if name != "hypervolume"]


def wander(store, seed):
    """A loop with noise, NaN, copies, two populations, and children that are never evaluated."""
    rng = np.random.default_rng(seed)

    def fitness():
        return float(rng.choice([*range(6), 0.1, np.nan]))

    with recording(store, maximize=bool(seed % 2)) as run:
        members = [[run.create([0.0], fitness(), population=p) for _ in range(3)] for p in (0, 1)]
        for generation in range(12):
            for p, old in enumerate(members):
                pool = list(old)
                if generation:
                    run.parents(rng.choice(old, 3), population=p)
                for _ in range(rng.integers(6) if generation else 0):
                    a, b, c = rng.choice(pool, 3).tolist()
                    f = fitness() if rng.random() < 0.6 else None
                    if rng.random() < 0.5:
                        pool.append(run.mutate(a, [1.0], f, operator=str(rng.choice(["x", "y"]))))
                    else:
                        pool.append(run.crossover([a, b, c], [2.0], f))
                    if rng.random() < 0.3:
                        run.evaluate(a, fitness())
                members[p] = rng.choice(pool, rng.integers(1, 5)).tolist()
                run.select(members[p], population=p, end_generation=p == 1)


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    store = evostore.open(tmp_path_factory.mktemp("zoo") / "zoo.duckdb")
    engines = [
        "one-plus-one",
        {"name": "ga", "population_size": 7},
        {"name": "mutation-ea", "parents": 3, "offspring": 5, "selection": ["plus", "comma"]},
        "one-plus-lambda-lambda",
    ]
    store.run(spec(engines, budget=150), jobs=1)
    store.run(spec("ga", controller=["cerf-population", "heavy-tailed"], budget=150), jobs=1)
    store.run(spec({"name": "coevolution", "population_size": 5}, budget=150), jobs=1)
    store.run(spec({"name": "ge", "population_size": 20}, PARITY, 100, budget=150), jobs=1)
    store.run({"engine": META, "problem": "count-f", "budget": 150}, jobs=1)
    for seed in range(6):
        wander(store, seed)
    return store


class Story:
    def __init__(self, store, run_id):
        runs = store.runs(run_id=run_id)
        self.sign = 1 if runs.table()["maximize"][0] else -1
        self.scores, self.members, self.outcomes = (defaultdict(list) for _ in range(3))
        for i, generation, evaluations, f in runs.sql(
            """SELECT individual, generation, max(evaluation) OVER (ORDER BY seq), fitness FROM (
            SELECT seq, individual, generation, evaluation, fitness FROM evaluations UNION ALL
            SELECT seq, individual, generation, NULL, value FROM metrics WHERE name = 'credit')
            ORDER BY seq"""
        ).rows():
            self.scores[i].append((generation, evaluations, math.nan if f is None else f))
        for p, g, i, copies in runs.sql("FROM members")[[*KEYS[1:], "individual", "copies"]].rows():
            self.members[p, g] += [i] * copies
        for p, g, i, how in runs.sql("FROM selections")[
            [*KEYS[1:], "individual", "outcome"]
        ].rows():
            self.outcomes[p, g, how].append(i)
        births = """SELECT individual, population, generation, operator, [parent] FROM mutations
            UNION SELECT individual, population, generation, operator, parents FROM crossovers"""
        self.births = {i: rest for i, *rest in runs.sql(births).rows()}

    def score(self, i, generation):
        known = [self.sign * f for g, _, f in self.scores[i] if g <= generation]
        return known[-1] if known else None

    def numbers(self, ids, generation):
        scores = [self.score(i, generation) for i in ids]
        return [x for x in scores if x is not None and not math.isnan(x)]

    def origin(self, i):
        """The generation of its first score, the scores that it is up against, its operators."""
        if i not in self.births:
            return None, [], []
        _, born, operator, parents = self.births[i]
        now, rivals, chain = self.scores[i][0][0] if self.scores[i] else born, [], []
        for parent in parents:
            if (score := self.score(parent, now)) is None:
                _, inherited, operators = self.origin(parent)
                rivals, chain = rivals + inherited, chain or operators
            else:
                rivals.append(score)
        return now, rivals, list(dict.fromkeys([*chain, operator]))

    def children(self):
        for i, (population, *_) in self.births.items():
            now, rivals, chain = self.origin(i)
            verdict, gain, spent = "unjudged", 0, None
            if self.scores[i] and rivals:
                own, rival = (
                    max(np.nan_to_num(x, nan=-1e99)) for x in ([self.score(i, now)], rivals)
                )
                verdict = "better" if own > rival else "equal" if own == rival else "worse"
                gain, spent = max(own - rival, 0) * (rival > -1e99), self.scores[i][0][1]
            yield population, now, " + ".join(chain), verdict, gain, spent

    def pools(self, p, g):
        old, new = self.members[p, g - 1], self.members[p, g]
        judged = {*self.outcomes[p, g, "survived"], *self.outcomes[p, g, "rejected"]} - {*old}
        parents = [i for i in self.outcomes[p, g, "parent"] if i in old]
        admitted = [i for i in new if i in judged]
        return {
            "parent": (self.numbers(parents, g - 1), self.numbers(old, g - 1)),
            "survival": (self.numbers(new, g), self.numbers([*old, *judged], g)),
            "offspring": (self.numbers(admitted, g), self.numbers(judged, g)),
        }


@pytest.fixture(scope="module")
def stories(zoo):
    return {run_id: Story(zoo, run_id) for run_id in zoo.runs().ids}


def test_each_child_is_judged_against_its_nearest_evaluated_ancestors(zoo, stories):
    counts, gains = Counter(), Counter()
    for run_id, story in stories.items():
        for population, generation, operator, verdict, gain, _ in story.children():
            counts[run_id, population, generation, operator, verdict] += 1
            gains[run_id, population, operator] += gain
    verdicts = ["better", "equal", "worse", "unjudged"]
    rows = zoo.runs().operator_success().unpivot(verdicts, index=[*KEYS, "operator"])
    assert {tuple(key): count for *key, count in rows.rows() if count} == counts
    assert {"bit-flip + one-point", "crossover + x"} <= {*rows["operator"]}

    totals = zoo.runs().operators(by_run=True)
    assert totals.select(pl.sum_horizontal(verdicts).sum()).item() == counts.total()
    for row in totals.filter(pl.col("children") > 0).to_dicts():
        expected = gains[row["run_id"], row["population"], row["operator"]]
        assert row["gain"] * row["children"] == pytest.approx(expected)
    assert set(totals.filter(children=0)["reason"]) == {"unjudged"}


def test_success_over_a_window_counts_the_last_evaluations(zoo, stories):
    children = {run_id: list(story.children()) for run_id, story in stories.items()}
    for row in zoo.runs().operator_success(window=9).iter_rows(named=True):
        recent = [
            (verdict == "better", gain)
            for p, g, operator, verdict, gain, spent in children[row["run_id"]]
            if (p, operator) == (row["population"], row["operator"])
            and g <= row["generation"]
            and (spent or -99) > row["evaluations"] - 9
        ]
        expected = np.mean(recent, axis=0) if recent else [None, None]
        assert [row["success_rate"], row["gain"]] == pytest.approx(expected)


def test_a_hill_climbers_verdicts_are_exact_where_doubles_are_not(store):
    runs = store.run(spec(problem="binval", n=80, budget=600))
    better, worse = runs.sql(
        "SELECT count(*) FILTER (improved) - 1, (SELECT count(*) FROM selections "
        "WHERE outcome = 'rejected') FROM evaluations"
    ).row(0)
    assert runs.operators().select("better", "worse").row(0) == (better, worse)


def test_a_tie_that_rounding_may_have_caused_is_unjudged(store):
    runs = store.run(spec("mutation-ea", "binval", n=80, budget=300))
    pairs = runs.sql("SELECT individual, parent, len(loci) FROM mutations").rows()
    fitness = dict(runs.sql("SELECT individual, fitness FROM evaluations").rows())
    records = set(runs.improvements()["individual"])
    flips = [k for i, parent, k in pairs if fitness[i] == fitness[parent] and i not in records]
    assert 0 < flips.count(0) < len(flips)
    expected = flips.count(0), len(flips) - flips.count(0)
    assert runs.operators().select("equal", "unjudged").row(0) == expected


@pytest.mark.parametrize("window", [None, 12])
def test_intensity_is_the_lead_of_the_chosen_in_standard_deviations(zoo, stories, window):
    curve, seen = zoo.runs().selection_intensity(window), Counter()
    for (run_id, p), own in curve.group_by(KEYS[:2]):
        pools = [stories[run_id].pools(p, g) for g in own["generation"]]
        for k, row in enumerate(own.to_dicts()):
            first = (own["evaluations"] <= row["evaluations"] - window).sum() if window else k
            for name in "parent", "survival", "offspring":
                chosen, pool = (
                    [x for g in pools[first : k + 1] for x in g[name][i]] for i in (0, 1)
                )
                defined = bool(chosen) and len(set(pool)) > 1
                expected = (np.mean(chosen) - np.mean(pool)) / np.std(pool) if defined else None
                assert row[f"{name}_intensity"] == pytest.approx(expected, abs=1e-9)
                assert (row[f"{name}_reason"] is None) == defined
                seen[name] += defined
    assert min(seen.values()) > 100


def test_a_binary_tournament_has_its_textbook_intensity(store):
    engine = {"name": "ga", "population_size": 2000}
    curve = store.run(spec(engine, n=400, budget=12_000)).selection_intensity()
    assert curve["parent_intensity"].mean() == pytest.approx(1 / math.sqrt(math.pi), abs=0.03)


@pytest.mark.parametrize(
    ("method", "view"),
    [
        ("fitness", "generations"),
        ("takeover", "takeover"),
        ("selection_intensity", "parent_selection"),
    ],
)
def test_python_and_the_views_agree(zoo, method, view):
    ours, theirs = getattr(zoo.runs(), method)(), zoo.sql(f"FROM {view}").sort(KEYS)
    shared = [name for name in ours.columns if name in theirs.columns]
    if view == "parent_selection":
        ours, theirs = ours.drop_nulls(shared), theirs.filter(pl.col("pool_sd") > 1e-12)
    assert len(ours) > 50
    assert_frame_equal(ours[shared], theirs[shared])


def test_parameters_are_those_of_the_views(zoo):
    curve = zoo.runs().parameters()
    for (name,), own in zoo.sql("FROM parameters WHERE text IS NULL").group_by("name"):
        assert (
            curve.drop_nulls(name)[[*KEYS, name]].rows() == own.sort(KEYS)[[*KEYS, "value"]].rows()
        )
    means = zoo.sql(
        "SELECT run_id, population, generation, avg(rate) AS mean FROM mutations "
        "WHERE rate IS NOT NULL GROUP BY ALL"
    ).join(curve, on=KEYS)
    assert means["mean_mutation_rate"].to_list() == pytest.approx(means["mean"].to_list())
    assert (means["mean_mutation_rate"] != means["mutation_rate"]).any()


def test_a_window_stands_in_for_the_population(zoo):
    evaluations = zoo.sql("FROM evaluations ORDER BY seq").partition_by(KEYS[:2], as_dict=True)
    curve = zoo.runs().fitness(7).join(zoo.runs().takeover(7), on=KEYS)
    for row in curve.iter_rows(named=True):
        own = evaluations.get((row["run_id"], row["population"]))
        last = [] if own is None else own["fitness"].filter(own["generation"] <= row["generation"])
        numbers = sorted(x for x in last[-7:] if x is not None and x == x)
        numbers = numbers[::-1] if row["maximize"] else numbers
        expected = [None] * 4
        if numbers:
            share = numbers.count(numbers[0]) / len(last[-7:])
            expected = [numbers[0], np.mean(numbers), numbers[-1], share]
        assert [row[x] for x in ("best", "mean", "worst", "best_share")] == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_takeover_ends_when_no_member_is_worse(store, sign):
    populations = [[1, 2, 0], [2, 2, 1], [2, 2, np.nan], [2, 5, 2], [3, 3, 3], [5, 6, 5], [6, 6, 5]]
    with recording(store, maximize=sign > 0) as run:
        for values in populations:
            run.select(run.create(np.zeros((3, 1)), sign * np.array(values, float)))
    times = store.runs().takeover_times()
    assert times[
        "generation", "best", "takeover_time", "takeover_evaluations", "reason"
    ].rows() == [
        (0, sign * 2, 3, 9, None),
        (3, sign * 5, 2, 6, None),
        (5, sign * 6, None, None, "run_ended"),
    ]


@pytest.mark.parametrize("name", OF_ONE_OBJECTIVE)
@pytest.mark.slow
def test_any_curve_sums_up_alike_from_the_log_in_batches_and_from_its_table(zoo, name, monkeypatch):
    runs = zoo.runs()
    windows = [{"window": 9}] if name in ("success", "selection", "fitness") else []
    cases = [(x, {}) for x in ("evaluations", "fitness")] + [("generations", o) for o in windows]
    tables = [runs.curve(name, **options) for _, options in cases[1:]]
    monkeypatch.setattr("evostore.analysis.behaviour.trace.BATCH_EVENTS", 6000)
    for (against, options), table in zip(cases, [tables[0], *tables], strict=True):
        summary = runs.aggregate(name, against, points=9, **options)
        assert summary["value"].count()
        assert_frame_equal(summary, runs.aggregate(name, against, points=9, table=table, **options))


@pytest.mark.parametrize("name", OF_ONE_OBJECTIVE)
def test_no_runs_and_empty_runs_give_empty_tables(store, name):
    with recording(store):
        pass
    for runs, against in (store.runs(seed=7), "evaluations"), (store.runs(), "fitness"):
        assert runs.curve(name).is_empty() and runs.aggregate(name, against).is_empty()
        assert name != "success" or runs.operators().is_empty()
