import duckdb
import pytest

from evostore import QueryError, StoreError
from helpers import spec


def test_a_run_is_named_by_its_id_or_its_uuid(store):
    [_, run] = store.run(spec(seeds=2)).table().to_dicts()
    best = store.best(run["uuid"])
    assert (best.id, best.generation, best.fitness) == (run["hit_at"] - 1, run["generations"], 20)
    assert (best.genome.tolist(), best.operator) == ([1] * 20, "bit-flip")
    assert store.population(2).ids.tolist() == [best.id]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda store: store.population(2), "no run 2"),
        (lambda store: store.population(1, 10), "no generation 10. It has 0 to 9"),
        (lambda store: store.parameters(1, -1), "no generation -1"),
        (lambda store: store.population(1, population=1), "no population 1"),
        (lambda store: store.individual(1, 10), "no individual 10: it has 10"),
        (lambda store: store.events(1, kind="mutations"), "Did you mean 'mutation'"),
    ],
)
def test_what_does_not_exist_is_named(store, ask, message):
    store.run(spec(n=100, budget=10))
    with pytest.raises(QueryError, match=message):
        ask(store)


def test_a_member_much_older_than_the_rest_is_found(store, monkeypatch):
    monkeypatch.setattr("evostore.replay.moments.RECENT", 1)
    with store.record("a", problem="p", maximize=True) as run:
        elder = young = run.create([0, 0], fitness=0.5)
        for i in range(1, 300):
            young = run.mutate(young, [0, i], fitness=i)
            run.select([elder, young, young] if i < 200 else [young])
    for generation, genes in (150, [0, 151, 151]), (250, [251]):
        found = store.population(run.id, generation)
        assert found.genomes[:, 1].tolist() == found.ids.tolist() == genes
        assert found.fitness.tolist() == [gene or 0.5 for gene in genes]


@pytest.mark.parametrize("edit", ["DELETE FROM _trials", "UPDATE _trials SET parent = 99"])
def test_damaged_births_are_not_replayed(store, edit):
    store.run(spec(n=100, budget=10))
    with duckdb.connect(store.path) as db:
        db.execute(f"{edit} WHERE individual = 5")
    with pytest.raises(StoreError, match="evostore audit"):
        store.individual(1, 9)
