"""The audit of a store, beside the engine that filled it."""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.full_logging import SPEC
from benchmarks.measuring import measure, peak_mb, with_evostore

CACHE_MB = 40
ENDLESS = SPEC | {"stop_at_target": False}
GA = ENDLESS | {
    "engine": {"name": "ga", "population_size": 500},
    "problem": {"name": "onemax", "n": 256},
}
CASES = {
    "(1+1) EA, n = 1000, 300 seeds": SPEC | {"seeds": 300},
    "ga, 500 x 256 bits": GA | {"budget": 10**6, "seeds": 2},
    "one run of 5 million evaluations": ENDLESS | {"budget": 5 * 10**6},
    "one run of 25 million": ENDLESS | {"budget": 25 * 10**6},
}


def logging(folder, spec, kept):
    logged = with_evostore(folder, spec)
    shutil.copy(folder / "benchmark.duckdb", kept)
    return logged


def auditing(folder, path, runs, integrity_only):
    import evostore

    warm = evostore.open(folder / "warm.duckdb")
    warm.run(SPEC | {"budget": 10})
    warm.audit(integrity_only=integrity_only)
    store = evostore.open(path)
    began = time.perf_counter()
    audit = store.audit(runs, integrity_only=integrity_only)
    seconds = time.perf_counter() - began
    audited = store.runs(run_id=runs) if runs else store.runs()
    table = audited.table()
    assert audit and audit.digests["digest"].equals(table["digest"]), "the digests differ"
    return table["evaluations"].sum() / seconds, peak_mb()


def with_small_cache(folder, path):
    """DuckDB keeps the blocks that it reads, up to 512 MB. Only a longer run would fill that."""
    from evostore.audit.integrity import definitions

    definitions.SMALL = f"SET memory_limit = '{CACHE_MB}MB'"
    return auditing(folder, path, None, True)[1]


def targets():
    print(f"\n{'Audit, in evaluations/s':40}{'logging':>12}{'integrity':>12}{'peak MB':>9}")
    ratios = []
    with tempfile.TemporaryDirectory(dir=".") as folder:
        paths = [Path(folder, f"{i}.duckdb").resolve() for i in range(len(CASES))]
        for path, (label, spec) in zip(paths, CASES.items(), strict=True):
            logged = measure(logging, spec, path)["rate"]
            rate, peak = measure(auditing, path, None, True)
            print(f"{label:40}{logged:>12,.0f}{rate:>12,.0f}{peak:>9,.0f}", flush=True)
            ratios.append(rate / logged)
        rate, peak = measure(auditing, paths[0], list(range(1, 101)), False)
        print(f"{'with consistency, 100 of those 300 seeds':52}{rate:>12,.0f}{peak:>9,.0f}")
        short, long = (measure(with_small_cache, path) for path in paths[-2:])
    speed = f"integrity audit: {min(ratios):.1f} times the speed of logging, or more (target: 1)"
    memory = f"{short:.0f} MB at 5 million evaluations, {long:.0f} MB at 25 (target: within 20%)"
    return {
        speed: min(ratios) >= 1,
        f"its memory with a {CACHE_MB} MB cache: {memory}": long <= 1.2 * short,
    }
