import numpy as np
import pytest
from scipy import signal, stats

from evostore.studies.coevolution import lab, rhythm, study
from wiegand import value


@pytest.mark.slow
def test_the_study_agrees_with_replay(store, monkeypatch):
    # Members that never met are replayed, which would be most of this test's time.
    for name in "R", "RR", "RRR", "RRRRR", "T", "TT", "RR hedge", "RR pessimistic":
        monkeypatch.setitem(lab.ENGINES, name, lab.ENGINES["B"])
    size = lab.Size(seeds=3, budget=3000)
    findings = study(store, size, 1)
    findings.plot("figure.svg")
    claims = {claim.statement: claim for claim in findings.claims}
    runs, finals = lab.run_all(store, size, 1), {}

    for name in "BR", "RW", "BWR hedge":
        finals[name] = []
        for row in lab.ends(store, runs[name]).filter(problem="offaxis").to_dicts():
            species = [store.population(row["run_id"], population=p) for p in (0, 1)]
            team = np.concatenate([own.genomes[own.fitness.argmin()] for own in species])
            assert row["champion"] == pytest.approx(value("offaxis", team))
            last = max(species, key=lambda own: own.ids.max())
            assert row["final"] == last.fitness.min()
            finals[name].append(row["final"])

    wins = stats.mannwhitneyu(finals["RW"], finals["BR"]).statistic
    assert claims["A best collaborator helps on offaxis"].ours.value == wins / 9
    assert claims["Only B is used on rastrigin"].ours.value > 0.95  # as it is separable


def test_persistence_is_neither_a_cycle_nor_a_shift_and_planted_ones_are_found():
    rng, time = np.random.default_rng(0), np.arange(225)
    wandering = signal.lfilter([1], [1, -0.9], rng.normal(size=(40, 225)))
    wandering += rng.normal(size=wandering.shape)
    for test, planted in (rhythm.cycle, 2 * np.sin(time / 2)), (rhythm.shift, 8 * (time > 90)):
        assert np.mean([test(x) < 0.05 for x in wandering]) < 0.15
        assert np.mean([test(x + planted) < 0.05 for x in wandering]) > 0.8
        assert test(np.ones(50)) == 1
    x = wandering[0]
    assert rhythm.autocorrelation(x)[2] == pytest.approx(np.corrcoef(x[2:], x[:-2])[0, 1], abs=0.03)
