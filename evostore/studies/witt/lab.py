"""The study's one spec, and the functions that it compares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evostore.api.runs import Runs
from evostore.api.store import Store
from evostore.jit import Array

N = 100
WEIGHTS = {
    "OneMax": [1] * N,
    "random weights": np.random.default_rng(0).integers(1, 10**6, N, endpoint=True).tolist(),
    "BinVal": [2**i for i in range(N)],
}
FUNCTIONS: dict[str, dict[str, Any]] = {
    "OneMax": {"name": "onemax"},
    "BinVal": {"name": "binval"},
    "random weights": {"name": "linear", "weights": WEIGHTS["random weights"]},
}
LEADINGONES = {"name": "leadingones"}


@dataclass(frozen=True)
class Size:
    seeds: int
    few_seeds: int  # for drift, and where a run is long
    lengths: tuple[int, ...]  # of the runtime against n
    doublings: tuple[int, int, int]  # the lengths of the phase transition


@dataclass(frozen=True)
class Lab:
    store: Store
    size: Size
    jobs: int | None

    def runs(self, problem: dict[str, Any], n: int = N, few: bool = False, **changes: Any) -> Runs:
        spec = {
            "name": "witt",
            "seeds": self.size.few_seeds if few else self.size.seeds,
            "budget": 10**9,  # so that no run is cut off
            "engine": "one-plus-one",
            "problem": problem | {"n": n},
        }
        return self.store.run(spec | changes, self.jobs)

    def times(
        self, problem: dict[str, Any], n: int = N, few: bool = False, **changes: Any
    ) -> Array:
        """Witt's T of each run."""
        return (self.runs(problem, n, few, **changes).table()["hit_at"] - 1).to_numpy()


def static(c: float) -> dict[str, Any]:
    return {"name": "static", "c": c}
