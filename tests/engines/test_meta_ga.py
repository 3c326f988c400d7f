"""Holds the log of a meta-GA against a naive reading of the algorithm."""

import json
import math
from collections import defaultdict
from fractions import Fraction

import numba
import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from evostore.errors import SpecError
from evostore.replay import moments
from evostore.store.database import Database
from replaying import check_replay

GRIDS = {
    "mutation": [0.1 + 0.05 * i for i in range(10)],
    "mutation_proportion": [i / 9 for i in range(10)],
    "crossover": [0.1 + 0.05 * i for i in range(10)],
    "elitism": [0.5 + 0.05 * i for i in range(10)],
    "ndr": [*range(1, 101), 0],
    "psi": [1 + 0.5 * i for i in range(10)],
    "add_chunk": [i / 30 for i in range(10)],
    "delete_chunk": [i / 30 for i in range(10)],
    "crossover_chunk": [i / 15 for i in range(10)],
    "swap_chunk": [i / 15 for i in range(10)],
}
ORDER = ["one-point", "chunk-crossover", "chunk-swap", "chunk-add", "chunk-delete"]
SMALL = {"batch_size": 8, "archive_size": 20, "max_length": 60}
VARIANTS = [
    SMALL,
    SMALL | {"mode": "random", "header_size": 0, "chunk_size": 3, "min_length": 1, "max_length": 9},
    SMALL | {"mode": "fixed", "ndr": 0, "elitism": 0.9, "add_chunk": 1, "crossover": 0.33},
    SMALL | {"locked": ["ndr", "psi"], "ndr": 1, "psi": 1.25, "delta": 5, "archive_size": 5},
    SMALL | {"batch_size": 3, "archive_size": 1, "header_size": 30, "min_length": 25},
]


def meta_ga(settings, problem="count-f", **keys):
    return {"engine": {"name": "meta-ga", **settings}, "problem": problem, "budget": 485} | keys


def exactly(number):
    return Fraction(number).limit_denominator(1000)


class Story:
    """One run, as the public views tell it."""

    def __init__(self, store, given):
        self.runs = runs = store.run(given)
        self.settings = json.loads(runs.table()["settings"][0])["engine"]
        births = runs.sql(
            "FROM creations UNION ALL BY NAME FROM crossovers UNION ALL BY NAME "
            "SELECT *, [parent] AS parents FROM mutations ORDER BY individual"
        )
        self.births = births.to_dicts()
        with Database(store.path, create=False).read(runs.ids) as session:
            look_up = moments.everyone(session)
        self.genomes = [look_up(i)[0].tolist() for i in range(len(births))]
        evaluations = runs.sql(
            "SELECT generation, individual, fitness FROM evaluations ORDER BY seq"
        )
        self.batches, self.fitness = defaultdict(list), {}
        for generation, i, fitness in evaluations.rows():
            self.batches[generation].append(i)
            self.fitness[i] = -math.inf if math.isnan(fitness) else fitness
        self.theta = {
            row["generation"]: row for row in runs.parameters().filter(population=0).to_dicts()
        }
        self.chosen = defaultdict(list)
        query = "SELECT generation, population, outcome, individual FROM selections ORDER BY seq"
        for *key, i in runs.sql(query).rows():
            self.chosen[*key].append(i)
        metrics = runs.sql("SELECT generation, name, individual, value FROM metrics").rows()
        self.metrics = {tuple(key): value for *key, value in metrics}

    def share(self, members, theta):
        """Sigma, and the shared fitness of each member."""
        if theta["ndr"] == 0:
            return None, {i: self.fitness[i] for i in members}
        genomes = [self.genomes[i] for i in members]
        distances = [
            [sum(map(int.__ne__, x, y)) + abs(len(x) - len(y)) for y in genomes] for x in genomes
        ]
        sigma, shared = max(map(max, distances)) / theta["ndr"], {}
        for i, row in zip(members, distances, strict=True):
            crowd = sum(max(0, 1 - (d / sigma) ** theta["psi"]) if sigma else 1 for d in row)
            shared[i] = self.fitness[i] / crowd if self.fitness[i] > 0 else self.fitness[i] * crowd
        return sigma, shared


def ranked(scores):
    return sorted(scores, key=lambda i: (scores[i], i), reverse=True)


def check_archive(story):
    archive, most = [], story.settings["archive_size"]
    for g, children in story.batches.items():
        theta = story.theta[g]
        if g:
            sigma, shared = story.share(archive, theta)
            size = max(2, math.floor((1 - exactly(theta["elitism"])) * len(archive)))
            pool = ranked(shared)[:size]
            assert story.chosen[g, 0, "parent"] == pool
            assert story.metrics.get((g, "pool_sigma", None)) == sigma
            for i in pool if theta["ndr"] else ():
                assert story.metrics[g, "shared_fitness", i] == pytest.approx(shared[i])
        everyone = archive + children
        sigma, shared = story.share(everyone, theta)
        champion = ranked({i: story.fitness[i] for i in everyone})[0]
        order = [champion, *(i for i in ranked(shared) if i != champion)]
        kept = sorted(order[:most])
        if len(order) > most:
            assert story.metrics.get((g, "archive_sigma", None)) == sigma
            assert story.metrics[g, "archive_cutoff", None] == pytest.approx(shared[order[most]])
        assert story.chosen[g, 0, "removed"] == [i for i in archive if i not in kept]
        assert story.chosen[g, 0, "rejected"] == [i for i in children if i not in kept]
        assert story.chosen[g, 0, "survived"] == [i for i in children if i in kept]
        archive = kept


def check_birth(story, birth):
    """The logged operator, at the logged places, makes the child."""
    settings, i, g = story.settings, birth["individual"], birth["generation"]
    header, size, child = settings["header_size"], settings["chunk_size"], story.genomes[i]
    x, y = (story.genomes[birth["parents"][k]] for k in (0, -1))
    at, source = (int(story.metrics.get((g, name, i), -1)) for name in ("locus", "source_locus"))
    starts = range(header, len(x) - size + 1, size)
    match birth["operator"]:
        case "one-point":
            assert 1 <= at < min(len(x), len(y)) and child == x[:at] + y[at:]
        case "chunk-crossover":
            assert at in starts and source in range(header, len(y) - size + 1, size)
            assert child == x[:at] + y[source : source + size] + x[at + size :]
        case "chunk-swap":
            assert at in starts and source in starts and at != source
            y = list(x)
            y[at : at + size], y[source : source + size] = x[source:][:size], x[at:][:size]
            assert child == y
        case "chunk-add":
            assert at in range(header, len(x) + 1, size) and x == child[:at] + child[at + size :]
            assert len(child) == len(x) + size
        case "chunk-delete":
            assert at in starts and child == x[:at] + x[at + size :]
        case operator:
            share = {"digit-change": story.theta[g]["mutation_proportion"], "clone-change": 0}
            changed = [k for k, (a, b) in enumerate(zip(x, child, strict=True)) if a != b]
            assert len(changed) == max(1, math.floor(exactly(share[operator]) * len(x)))
            assert birth["loci"] == changed
    assert settings["min_length"] <= len(child) <= settings["max_length"]
    assert set(child) <= set(range(16))


def check_children(story):
    for g in range(1, len(story.batches)):
        pool = story.chosen[g, 0, "parent"]
        for child in story.batches[g]:
            operators, mates, i = [], set(), child
            while story.births[i]["generation"] == g:
                check_birth(story, birth := story.births[i])
                operators.insert(0, birth["operator"])
                i, mates = birth["parents"][0], mates | {*birth["parents"][1:]}
            assert i in pool and mates <= {*pool} and len(mates) <= 1
            assert story.genomes[child] != story.genomes[i] or operators[-1] == "digit-change"
            if operators[-1] == "clone-change":
                assert story.genomes[story.births[child]["parent"]] == story.genomes[i]
            if operators[-1].endswith("change"):
                operators.pop()
            assert operators == [name for name in ORDER if name in operators]


def check_meta_level(story):
    settings, scores = story.settings, {}
    changes = story.runs.sql("SELECT DISTINCT generation, reason, evidence FROM parameter_changes")
    causes = {g: (reason, json.loads(evidence)) for g, reason, evidence in changes.rows()}
    assert len(causes) == len(changes) and causes[0][0] == "start" and 1 not in causes
    entries = {g: i for g, name, i in story.metrics if name == "score"}
    best = max(story.fitness[i] for i in story.batches[0])
    for g in range(1, len(story.batches)):
        entry, fixed = entries[g], g == 1 or settings["mode"] == "fixed"
        for (name, grid), gene in zip(GRIDS.items(), story.genomes[entry], strict=True):
            wanted = settings[name] if fixed or name in settings["locked"] else grid[gene]
            assert story.theta[g][name] == pytest.approx(wanted)
            assert abs(grid[gene] - wanted) == min(abs(value - wanted) for value in grid)
        bred = settings["mode"] == "meta" and len(scores) >= 10
        parents = story.chosen[g, 1, "parent"]
        assert len(parents) == 2 * bred and {*parents} <= {*ranked(scores)[:5]}
        if g in causes:
            reason, evidence = causes[g]
            assert (reason, evidence["entry"]) == ("bred" if bred else "random", entry)
        if g in causes and bred:
            assert evidence["parents"] == parents
            assert evidence["scores"] == [
                scores[i] if abs(scores[i]) < math.inf else None for i in parents
            ]
            genes = zip(GRIDS, *(story.genomes[i] for i in (entry, *parents)), strict=True)
            assert all(name in evidence["redrawn"] or own in given for name, own, *given in genes)

        score = max(story.fitness[i] for i in story.batches[g])
        best = max(best, score)
        ageing = abs(best) / settings["delta"] if math.isfinite(best) else 0
        assert (story.metrics[g, "score", entry], story.metrics[g, "ageing", None]) == (
            score,
            ageing,
        )
        scores = {i: old - ageing for i, old in scores.items()} | {entry: score}
        dropped = ranked(scores)[20:]
        assert story.chosen[g, 1, "removed"] + story.chosen[g, 1, "rejected"] == dropped
        assert story.chosen[g, 1, "survived"] == [i for i in [entry] if i not in dropped]
        scores = {i: scores[i] for i in ranked(scores)[:20]}
        assert scores == {i: story.metrics[g, "credit", i] for i in scores}


def check(story):
    check_archive(story)
    check_children(story)
    check_meta_level(story)


@pytest.mark.parametrize("settings", VARIANTS, ids=range(len(VARIANTS)))
def test_every_decision_in_the_log_follows_the_algorithm(store, settings):
    check(Story(store, meta_ga(settings)))


def negative(x):
    return -1.0 - x.sum()


def mixed(x):
    return [math.nan, -math.inf, -2.0, 0.0, 3.0][x.sum() % 5]


def infinite(x):
    return math.inf if x.sum() % 9 == 0 else 1.0


def nothing(x):
    return math.nan


@pytest.mark.parametrize("function", [negative, mixed, infinite, nothing])
def test_any_number_is_a_fitness(store, function):
    check(Story(store, meta_ga(SMALL | {"ndr": 2, "locked": ["ndr"]}, function, budget=200)))


def test_own_functions_give_the_events_of_the_built_in_problem(store):
    def fifteens(x):
        return np.sum(x == 15)

    runs = store.run(
        meta_ga(SMALL, ["count-f", fifteens, numba.njit(fifteens)], budget=200), jobs=1
    )
    query = "SELECT list((kind, individual, detail) ORDER BY seq) FROM events"
    stories = runs.sql(f"{query} WHERE kind != 'started' AND kind != 'ended' GROUP BY run_id")
    assert stories.height == 3 and stories.row(0) == stories.row(1) == stories.row(2)


def test_the_meta_level_has_curves_but_no_part_in_the_runs_results(store):
    runs = store.run(meta_ga(SMALL, budget=400))
    main = runs.sql("FROM evaluations ORDER BY evaluation")
    assert main["population"].to_list() == [0] * 400
    first_best = main.row(main["fitness"].arg_max(), named=True)
    assert store.best(runs.ids[0]).id == first_best["individual"]
    assert runs.ert(first_best["fitness"])["ert"].item() == first_best["evaluation"]

    curves = runs.fitness(), runs.diversity(), runs.intrinsic_dimension()
    fitness, diversity, dimension = (c.filter(population=1).row(-1, named=True) for c in curves)
    entries = store.population(runs.ids[0], population=1)
    assert (fitness["size"], fitness["best"]) == (20, entries.fitness.max())
    assert diversity["mean_hamming"] == pytest.approx(
        10 * pdist(list(entries.genomes), "hamming").mean()
    )
    assert 0 < dimension["dimension"] < 20
    assert [len(runs.plot(curve).vconcat) for curve in ("fitness", "parameters")] == [2, 1]


def test_operators_come_at_their_rates_and_places_are_uniform(store):
    rates = [0.15, 0.3, 0.45, 0.6, 0.75, 0.9]
    names = "crossover", "crossover_chunk", "swap_chunk", "add_chunk", "delete_chunk", "mutation"
    settings = dict(zip(names, rates, strict=True)) | {"mode": "fixed", "batch_size": 1000}
    runs = store.run(meta_ga(settings, budget=2000, seeds=3))
    births = "FROM mutations UNION ALL BY NAME FROM crossovers"
    counts = runs.sql(f"SELECT operator, count(*) FROM ({births}) GROUP BY 1")
    shares = [dict(counts.rows())[name] / 3000 for name in (*ORDER, "digit-change")]
    assert shares == pytest.approx(rates, abs=0.03)

    lengths = {"min_length": 18, "max_length": 18, "mutation_proportion": 0.5}
    runs = store.run(meta_ga(settings | lengths, budget=3000))
    for places, expected in {
        "SELECT unnest(loci) AS at FROM mutations WHERE operator = 'digit-change'": range(18),
        "SELECT value AS at FROM metrics JOIN crossovers USING (individual) "
        "WHERE operator = 'one-point' AND name = 'locus'": range(1, 18),
        "SELECT value AS at FROM metrics WHERE name = 'source_locus'": [2, 8],
    }.items():
        found = runs.sql(places.replace(" at ", ' "at" '))["at"].value_counts().sort("at")
        assert found["at"].to_list() == list(expected)
        assert stats.chisquare(found["count"]).pvalue > 0.001


def test_random_parameters_cover_their_grids_and_a_tenth_of_bred_genes_are_redrawn(store):
    tiny = {"batch_size": 1, "archive_size": 2, "max_length": 9}
    curve = store.run(meta_ga(tiny | {"mode": "random"}, budget=1500)).parameters()
    for name, grid in GRIDS.items():
        assert curve[name].drop_nulls().unique().sort().to_list() == pytest.approx(sorted(grid))
    runs = store.run(meta_ga(tiny, budget=1500))
    redrawn = runs.sql("SELECT sum(len(loci)) FROM mutations WHERE population = 1").item()
    assert redrawn / 1488 == pytest.approx(0.1 * (9 * 0.9 + 100 / 101), rel=0.1)


def test_a_short_run_is_a_prefix_and_theta_has_its_own_random_stream(store):
    def path(settings, budget):
        return store.run(meta_ga(SMALL | settings, budget=budget)).sql(
            "SELECT fitness FROM evaluations ORDER BY seq"
        )

    assert path({}, 400).head(203).equals(path({}, 203))
    assert path({"locked": list(GRIDS)}, 400).equals(path({"mode": "fixed"}, 400))


@pytest.mark.parametrize(("variant", "budget"), [(0, 1), (1, 8), (3, 250)])
def test_both_levels_replay_wherever_the_run_ends(store, variant, budget):
    check_replay(store, meta_ga(VARIANTS[variant], budget=budget))


def test_a_run_ends_at_its_target(store):
    [run] = store.run(meta_ga(SMALL, target=12, budget=50_000)).table().to_dicts()
    assert run["best_fitness"] >= 12 and run["hit_at"] == run["evaluations"] < 50_000


def test_random_search_draws_lengths_and_digits_uniformly(store):
    engine = {"name": "random-digits", "batch_size": 1000, "min_length": 3, "max_length": 7}
    runs = store.run({"engine": engine, "problem": "count-f", "budget": 2500})
    assert runs.fitness()["size"].to_list() == [1000, 1000, 500]
    genomes = store.population(runs.ids[0], 1).genomes
    for values, expected in (map(len, genomes), range(3, 8)), (np.concatenate(genomes), range(16)):
        found = pl.Series("value", list(values)).value_counts().sort("value")
        assert found["value"].to_list() == list(expected)
        assert stats.chisquare(found["count"]).pvalue > 0.001


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            meta_ga({}, {"name": negative, "maximize": False}),
            "meta-ga .* needs a problem that is maximised",
        ),
        (meta_ga({"locked": "nrd"}), "Did you mean 'ndr'"),
        (meta_ga({"min_length": 9, "max_length": 8}), "cannot exceed max_length"),
        (meta_ga({"archive_size": 2000, "max_length": 10**5}), "lower max_length"),
        (meta_ga({"elitism": 1.5}), "elitism cannot be 1.5"),
        (meta_ga({}, {"name": "png", "n": 10}), "takes no n"),
        (meta_ga({}, controller="cerf"), "meta-ga does not have"),
    ],
)
def test_bad_settings_are_refused_before_any_run(store, given, message):
    with pytest.raises(SpecError, match=message):
        store.run(given)
    assert len(store.runs()) == 0
