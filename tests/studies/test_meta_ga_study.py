import json

import numpy as np
import pytest

from evostore.studies.meta_ga import Size, study


@pytest.mark.slow
def test_a_tiny_study_agrees_with_counts_on_the_raw_evaluations(store, tmp_path):
    findings = study(store, Size(seeds=2, brief=4, short=6, long=16), jobs=1)
    ours = dict(findings.table().select("claim", "ours").rows())

    def values(query, algorithm, problem="png", budget=640):
        runs = store.runs(algorithm=algorithm, problem=problem, budget=budget)
        return np.array([runs.only([i]).sql(query).to_series().to_list() for i in runs.ids])

    path = "SELECT fitness FROM evaluations ORDER BY evaluation"
    usual = (values(path, "random-digits") == 197).mean()
    assert ours["197 is the usual fitness"] == pytest.approx(usual)
    fixed = values(path, "meta-ga(mode=fixed)")
    assert ours["Fixed: batches hover at 197"] == pytest.approx(fixed.mean())
    assert ours["Fixed: many minima are low"] == (fixed.reshape(-1, 40).min(1) < 160).mean()
    stalled = fixed[:, :240].max(1) == fixed.max(1)
    assert ours["Fixed: no gain follows up to batch 16"] == stalled.mean()

    meta, random = (values(path, a, "count-f") for a in ("meta-ga", "meta-ga(mode=random)"))
    for length, end in ("short", 240), ("long", 640):
        wins = np.sign(meta[:, :end].max(1)[:, None] - random[:, :end].max(1)) / 2 + 0.5
        assert ours[f"On count-f, meta beats random parameters in {length} runs"] == wins.mean()

    # Seed 3 reuses the parameters of the newest of seed 1's best batches.
    [tuned] = store.runs(algorithm="meta-ga", budget=160, seed=1).ids
    scores = values(path, "meta-ga", budget=160)[1].reshape(4, 40).max(1)
    top = max(range(1, 4), key=lambda batch: (scores[batch], batch))
    reused = json.loads(store.runs(seed=3).table()["settings"][0])["engine"]
    assert reused["mode"] == "fixed" and store.parameters(tuned, top).items() <= reused.items()

    findings.plot(tmp_path / "figure.svg")
    assert "Meta against random parameters" in (tmp_path / "figure.svg").read_text()
