"""Checks each step of the algorithm against what the log says happened."""

from collections import Counter, defaultdict

import numba
import numpy as np
import polars as pl
import pytest
from scipy import stats

from evostore import SpecError
from evostore.replay import moments
from evostore.store.database import Database
from helpers import recording, spec
from replaying import check_replay
from wiegand import value

BWR = ["best", "worst", "random"]


def cca(problem="rosenbrock", n=32, budget=2000, keys=None, **settings):
    engine = {"name": "coevolution", "population_size": 10} | settings
    return spec(engine, problem, n, budget=budget, **keys or {})


def genomes(store, runs):
    with Database(store.path, create=False).read(runs.ids) as session:
        look_up = moments.everyone(session)
    return lambda *ids: np.concatenate(
        [g for g, _ in sorted(map(look_up, ids), key=lambda x: x[1])]
    )


@pytest.mark.parametrize(
    ("credit", "rule"), [("optimistic", min), ("hedge", np.mean), ("pessimistic", max)]
)
def test_collaborators_values_credits_and_usage_follow_the_paper(store, credit, rule):
    runs = store.run(cca(collaborators=BWR, credit=credit, budget=20 + 30 * 21))
    joined = genomes(store, runs)
    logged = dict(runs.sql("SELECT individual, value FROM metrics WHERE name = 'credit'").rows())
    steps = runs.sql("FROM evaluations ORDER BY seq").partition_by("generation", "population")
    assert [step["population"][0] for step in steps] == [0, 1] * 11 + [0]

    others, uses, picks = {}, {}, []
    for step in steps:
        generation, population = step.select("generation", "population").row(0)
        values, partners = defaultdict(list), defaultdict(list)
        for i, [other], fitness in step.select("individual", "collaborators", "fitness").rows():
            assert fitness == pytest.approx(value("rosenbrock", joined(i, other)))
            values[i].append(fitness)
            partners[i].append(other)
        assert all(logged[i] == pytest.approx(rule(own)) for i, own in values.items())
        if generation:
            extremes = [min(others, key=others.get), max(others, key=others.get)]
            assert all(own[:2] == extremes and own[2] in others for own in partners.values())
            used = Counter(BWR[np.argmin(own)] for own in values.values())
            uses |= {(generation, population, name): used[name] / 10 for name in BWR}
            for other in (other for own in partners.values() for other in own):
                rank = 1 + sum(credit < others[other] for credit in others.values())
                picks.append((BWR[len(picks) % 3], other, others[other], rank))
        others = {i: logged[i] for i in values}

    usage = runs.sql("SELECT generation, population, rule, share FROM collaborator_usage")
    assert {row[:3]: row[3] for row in usage.rows()} == uses
    columns = "rule, collaborator, collaborator_credit, collaborator_rank"
    query = f"SELECT {columns} FROM collaborations WHERE generation > 0 ORDER BY seq"
    assert runs.sql(query).rows() == picks


def test_a_tournament_picks_the_ranks_that_its_size_implies(store):
    settings = {"collaborators": ["best", "tournament"], "tournament_size": [1, 4], "pool_size": 3}
    runs = store.run(cca(population_size=50, budget=9000, **settings))
    found = runs.sql(
        "SELECT tournament_size, slot, avg(collaborator_rank) FROM collaborations "
        "WHERE rule = 'tournament' GROUP BY ALL ORDER BY ALL"
    )
    least_of = {t: sum((k / 50) ** t for k in range(1, 51)) for t in (1, 4)}
    assert found.rows() == [
        (t, slot, pytest.approx(least_of[t], rel=0.05)) for t in (1, 4) for slot in (1, 2)
    ]


def test_parents_are_drawn_by_their_lead_over_the_worst_of_five_generations(store):
    runs = store.run(cca("rastrigin", budget=20_000, keys={"stop_at_target": False}))
    members = runs.sql("FROM members WHERE population = 1 ORDER BY generation, fitness")
    parents = runs.sql("FROM selections WHERE population = 1 AND outcome = 'parent'")
    counts = Counter(parents["individual"])
    seen, expected, worst = np.zeros(10), np.zeros(10), []
    for generation in members.partition_by("generation")[:-1]:
        worst.append(max(generation["fitness"]))
        lead = max(worst[-5:]) - generation["fitness"].to_numpy()
        expected += 10 * lead / lead.sum()
        seen += [counts[i] for i in generation["individual"]]
    assert stats.chisquare(seen, expected).pvalue > 0.001
    assert stats.chisquare(seen).pvalue < 1e-9
    query = "SELECT value FROM metrics WHERE name = 'scaling_reference' AND population = 1"
    references = runs.sql(f"{query} ORDER BY seq")["value"].to_list()
    assert references == [max(worst[max(0, g - 4) : g + 1]) for g in range(len(worst))]


@pytest.mark.parametrize(("species", "length"), [(2, 16), (1, 32)])
def test_pairs_swap_an_inner_stretch_and_then_one_bit_flips_on_average(store, species, length):
    runs = store.run(cca(species=species, budget=6000))
    genome = genomes(store, runs)
    crossings = runs.sql("SELECT individual, parents FROM crossovers ORDER BY seq").rows()
    loci = np.arange(length)
    stretches = np.array([(a <= loci) & (loci < b) for b in range(2, length) for a in range(1, b)])
    for (one, parents), (other, swapped) in zip(crossings[:200:2], crossings[1:200:2], strict=True):
        x, y = map(genome, parents)
        assert swapped == parents[::-1] and (genome(one) + genome(other) == x + y).all()
        assert (np.where(stretches, y, x) == genome(one)).all(axis=1).any()
    children, flips, rate = runs.sql(
        "SELECT count(*), avg(len(loci)), max(rate) FROM mutations"
    ).row(0)
    assert len(crossings) / children == pytest.approx(0.6, abs=0.03)
    assert (flips, rate) == (pytest.approx(1, abs=0.05), 1 / length)


def test_an_elite_is_a_new_copy_of_the_best_so_that_cca1_never_falls_back(store):
    runs = store.run(cca(elitism=True))
    elites = runs.sql(
        "SELECT loci, rate, m.fitness = best FROM mutations e "
        "JOIN members m ON m.individual = parent "
        "JOIN generations g ON (g.generation, g.population) = (m.generation, m.population) "
        "WHERE operator = 'elite-copy'"
    )
    assert elites.rows() == [([], None, True)] * 198
    assert runs.fitness().sort("evaluations")["best"][2:].is_sorted(descending=True)


def test_the_best_and_the_hitting_time_are_those_of_a_whole_solution(store):
    given = cca(collaborators=BWR, credit="hedge", keys={"target": 0.5, "seeds": 4})
    runs = store.run(given)
    for run_id, time in runs.hitting_times().select("run_id", "hitting_time").rows():
        values = runs.only([run_id]).sql("FROM evaluations ORDER BY seq")["fitness"]
        assert time == len(values) and values[-1] <= 0.5 < values[:-1].min()
        best = store.best(run_id)
        assert best.fitness == values[-1] == pytest.approx(value("rosenbrock", best.solution))
        assert {best.population, best.collaborators[0].population} == {0, 1}


def test_many_species_share_a_long_string_that_doubles_cannot_order(store):
    runs = store.run(cca("binval", n=150, species=3, elitism=True, budget=30_000))
    assert runs.table()["hit_at"].item() and store.best(runs.ids[0]).solution.tolist() == [1] * 150


def test_replay_holds_for_every_setting_and_wherever_the_budget_ends(store):
    engines = [
        {"species": 1, "elitism": True},
        {"population_size": 1, "elitism": True},
        {"species": 4, "collaborators": BWR, "credit": "hedge", "population_size": 7},
        {"collaborators": "tournament", "pool_size": 2, "credit": "pessimistic", "elitism": True},
    ]
    engines = [{"name": "coevolution", "population_size": 6} | engine for engine in engines]
    check_replay(store, spec(engines, "offaxis", 32, budget=331))
    check_replay(store, spec(engines[2], "rastrigin", 32, budget=9))


def test_each_species_has_its_own_controller(store):
    def by_progress(seen, params, state, rng):
        params.population_size = 4 + 3 * (seen.trend > 0)
        params.mutation_rate = 1 / (2 + seen.successes)
        return "progress"

    runs = store.run(cca(budget=400, keys={"controller": by_progress}))
    curve = runs.fitness().join(runs.parameters(), on=["population", "generation"])
    whole = curve.filter(pl.col("evaluations") < 400)
    assert (whole["size"] == whole["population_size"]).all()
    assert whole.group_by("generation").agg(pl.col("size").n_unique())["size"].max() == 2
    rates = "FROM mutations JOIN parameters USING (population, generation)"
    assert runs.sql(f"SELECT bool_and(rate = value) {rates} WHERE name = 'mutation_rate'").item()


def test_a_python_function_and_its_compiled_twin_see_the_whole_string(store):
    def weighted(x):
        return np.nan if x[0] and x[-1] else float((x * np.arange(len(x))).sum())

    twins = [store.run(cca({"name": f}, 10, 300)) for f in (weighted, numba.njit(weighted))]
    one, other = (runs.sql("SELECT fitness FROM evaluations ORDER BY seq") for runs in twins)
    assert one.equals(other) and one["fitness"].is_nan().any()
    assert weighted(store.best(twins[0].ids[0]).solution) == 45


def test_a_recorded_loop_has_usage_by_slot(store):
    with recording(store) as run:
        x, y, z = run.create([0.5]), *run.create([[0.1], [0.2]], population=1)
        run.select([x])
        for other, fitness in (y, np.nan), (z, 1.0), (y, 0.5):
            run.evaluate(x, fitness, collaborators=[other])
        run.metric("credit", 0.75, individual=x)
        run.select([x])
    usage = store.sql("SELECT slot, rule, share FROM collaborator_usage ORDER BY slot")
    assert usage.rows() == [(0, None, 0), (1, None, 1), (2, None, 0)]
    assert store.best(run.id).solution.tolist() == [0.5, 0.2]
    assert store.individual(run.id, x).fitness == store.population(run.id).fitness[0] == 0.75


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"species": 3}, "cannot share 32 bits"),
        ({"collaborators": BWR, "pool_size": 2}, "no room for 3"),
        ({"collaborators": ["bets"]}, "'best', 'worst'"),
        ({"species": 1, "pool_size": 2}, "no collaborators"),
        ({"population_size": 10**6, "pool_size": 1000}, "at most 500"),
    ],
)
def test_settings_that_do_not_fit_are_refused(store, settings, message):
    with pytest.raises(SpecError, match=message):
        store.run(cca(**settings))
    assert not len(store.runs())
