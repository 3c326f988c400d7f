from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import deriving
from evostore.studies import dimension

SIZE = dimension.Size(levels=(2, 4), runs=2, population=60)


def twonn(genomes):
    """As the paper words it."""
    distances = np.sort(squareform(pdist(np.unique(genomes, axis=0), "cityblock")))
    x = np.log(np.sort(distances[:, 2] / distances[:, 1]))
    return np.polyfit(x, -np.log(1 - np.arange(len(x)) / len(x)), 1)[0]


@pytest.mark.slow
def test_the_studys_numbers_follow_from_the_replayed_populations(store, tmp_path):
    findings = dimension.study(store, SIZE, jobs=1)
    ours = {claim.statement: claim.ours.value for claim in findings.claims}
    table = store.runs().table()
    assert table["seed"].n_unique() == 8 and table["generations"].to_list() == [50] * 8
    population = cache(store.population)

    def ids(problem):
        return table.filter(problem=problem)["run_id"].to_list()

    def genomes(run, generation):
        return {deriving.text(x) for x in population(run, generation).genomes}

    initial = np.mean([twonn(population(run, 0).genomes) for run in table["run_id"]])
    assert ours["ID starts near 1, in the initial population"] == pytest.approx(initial)

    small, large = ([store.best(run).fitness for run in ids(f"klandscapes(k={k})")] for k in (2, 4))
    assert ours["A smaller k is easier"] == pytest.approx(np.mean(small) - np.mean(large))

    runs = ids("klandscapes(k=2)")
    counts = store.runs(run_id=runs).diversity()["unique_fraction"].to_numpy().reshape(2, 51)
    low = int(counts.mean(axis=0).argmin())
    grown = np.mean([len(genomes(run, 50)) - len(genomes(run, low)) for run in runs])
    assert grown > 0
    assert ours["Diversity recovers once fitness stalls, at k = 2"] == pytest.approx(grown / 60)

    def synonyms(run, generation):
        distinct = genomes(run, generation)
        return len(distinct) / len({tuple(deriving.whge(deriving.LANDSCAPE, x)) for x in distinct})

    filled = np.mean([synonyms(run, 50) - synonyms(run, low) for run in runs])
    statement = "Genomes with one phenotype fill the population meanwhile, at k = 2"
    assert ours[statement] == pytest.approx(filled)

    findings.plot(tmp_path / "figure.svg")
    assert "dimension by TWO-NN" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
