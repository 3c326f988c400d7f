import numpy as np
import pytest

from evostore.studies import cerf, witt
from evostore.studies.witt.lab import Size


@pytest.mark.slow
def test_witts_claims_come_from_the_stored_runs(store):
    size = Size(seeds=6, few_seeds=3, lengths=(20, 100), doublings=(8, 16, 32))
    findings = witt.study(store, size, 1)
    claims = {row["claim"]: row for row in findings.table().to_dicts()}
    binval = store.runs(algorithm="one-plus-one + static", problem="binval", n=100).table()
    assert claims["Theorem 5 bounds the mean on BinVal"]["ours"] == binval["hit_at"].mean() - 1
    assert claims["RLS escapes that bound"]["verdict"] == "holds"
    assert "Theorem 4: upper bound" in findings.figure.to_json(validate=False)


@pytest.mark.slow
def test_cerfs_claims_come_from_the_stored_runs(store):
    findings = cerf.study(store, cerf.Size(seeds=2, large_seeds=1), 1)
    claims = {row["claim"]: row for row in findings.table().to_dicts()}
    assert claims["At 0.5 times the threshold the peak is held"]["ours"] == pytest.approx(
        0.33, abs=0.02
    )
    assert claims["At 1.1 times the threshold the peak is lost"]["verdict"] == "undecided"
    a, b = (
        store.runs(problem="onemax", algorithm=name).table()["hit_at"].to_numpy()
        for name in ("ga + cerf-population", "ga(elitism=true) + static")
    )
    found = claims["cerf-population is faster than elitist 1/n on OneMax"]["ours"]
    assert found == np.mean(a[:, None] < b)
    findings.plot("cerf.svg")
