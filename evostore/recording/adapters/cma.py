"""Records pycma. Its samples come from a distribution, so they have no parents."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evostore.errors import RecordError
from evostore.recording.adapters import cma_facts
from evostore.recording.adapters.adapter import Adapter
from evostore.recording.checkpoints import Checkpoint, Solution
from evostore.recording.opener import RunOpener

Call = tuple[Any, float]  # a point, and what the objective function returned for it


class CmaRun(Adapter):
    def __init__(self, opener: RunOpener, strategy: Any) -> None:
        super().__init__(opener)
        self._strategy = strategy  # the latest, if there are restarts
        self._samples: list[int] = []  # of a generation that has not ended yet
        self._chosen: list[int] = []  # whose weighted mean is the next distribution's
        self._restarts, self._telling = 0, False
        self._calls: list[Call] = []  # that `ask_and_eval` has made since the last `tell`
        self._optimized_until: list[int] = []  # the evaluation count after each `optimize`
        self._noise_handler: Any = None

    def watch(self, strategy: Any) -> None:
        """Records this strategy from now on. As `init_callback` of `fmin2`, it follows restarts."""
        if not hasattr(strategy, "tell2"):
            kind = type(strategy).__name__
            raise RecordError(f"Expected a CMAEvolutionStrategy of pycma 4.6, not this {kind}.")
        if self._recorder is None:
            self._begin_run(strategy)
        else:
            self._restarts, self._chosen = self._restarts + 1, []
        self._strategy = strategy
        self._hooks.set(strategy, "optimize", self._track_optimize_call)
        self._hooks.set(strategy, "ask_and_eval", self._ask_and_evaluate)
        handler = getattr(strategy, "noise_handler", None)
        if hasattr(handler, "reeval") and handler is not self._noise_handler:
            self._noise_handler = handler  # Restarts may share one.
            self._hooks.set(handler, "reeval", partial(self._record_reevaluations, handler))
        self._hooks.set(strategy, "tell2", partial(self._tell, strategy))  # `tell` calls it.
        self._hooks.set(strategy.best, "update", self._offer)

    def _attach(self) -> None:
        if self._strategy is not None:
            self.watch(self._strategy)

    def _begin_run(self, strategy: Any) -> None:
        checkpoint, last = None, strategy.best.last
        if strategy.countiter:
            count, hints = int(strategy.countevals), [strategy.countiter - 1]
            checkpoint = Checkpoint([Solution(last.x, float(last.f))], (), False, count, hints)
        match = self._start(
            checkpoint,
            strategy.N_pheno,
            maximize=False,
            genome="reals",
            parentage="unknown",
            configuration=cma_facts.read_configuration(strategy),
            **cma_facts.read_limits(strategy),
        )
        # A new strategy that continues a run is a restart.
        restarts = self._run.resumed_parameters.get("restarts")
        self._restarts = 0 if restarts is None else int(restarts) + (match is None)
        if match:
            samples = match.generation_ids[: len(strategy.fit.idx)]
            self._samples = samples if match.is_open else []
            if len(samples) == len(strategy.fit.idx):
                self._chosen = [samples[i] for i in strategy.fit.idx[: strategy.sp.weights.mu]]
        elif checkpoint:
            self._record_partial_start(strategy)

    def _record_partial_start(self, strategy: Any) -> None:
        """Of its earlier evaluations, a strategy remembers the best."""
        run, best, count, members = self._run, strategy.best, int(strategy.countevals), []
        # With constraints, that one may be infeasible.
        if best.x is not None and not hasattr(strategy, "augmented_lagrangian"):
            run.skip_evaluations(min(int(best.evals or count), count) - 1)
            members = [run.create(np.array(best.x, float), float(best.f))]
        run.skip_evaluations(count - run.evaluation_count)
        run.select(members)

    def _ask_and_evaluate(self, ask_and_eval: Any, func: Any, *args: Any, **keywords: Any) -> Any:
        """It evaluates more points than it returns, if it draws some again or averages noise."""
        if not keywords.get("parallel_mode"):
            func = partial(_observe_call, func, self._calls.append)
        return ask_and_eval(func, *args, **keywords)

    def _record_reevaluations(
        self, handler: Any, reeval: Any, points: Any, fit: Any, func: Any, *args: Any, **kw: Any
    ) -> Any:
        def record_evaluation(x: Any, *more: Any) -> Any:
            batch = np.array(x if handler.parallel else [x], float)
            result = func(x, *more)
            self._run.create(batch, _numbers(result if handler.parallel else [result]))
            return result

        return reeval(points, fit, record_evaluation, *args, **kw)

    def _find_stop_reason(self) -> str | None:
        # Unless a criterion was met, `optimize` returns at its `iterations` or `maxfun`.
        is_limited = self._optimized_until == [self._run.evaluation_count]
        if is_limited and not self._strategy.stop(check=False):
            return "budget"
        return cma_facts.find_stop_reason(self._strategy)

    def _track_optimize_call(self, optimize: Any, *args: Any, **keywords: Any) -> Any:
        result = optimize(*args, **keywords)
        self._optimized_until.append(self._run.evaluation_count)
        return result

    def _catch_up(self) -> None:
        if self._samples:
            self._run.select(self._samples)
            self._samples = []

    def _tell(
        self,
        strategy: Any,
        tell: Any,
        solutions: Any,
        function_values: Any,
        constraints_values: Any = None,
        *args: Any,
        **keywords: Any,
    ) -> Any:
        # Copies: pycma puts the median in the place of NaN and None.
        genomes, fitness = np.array(solutions, float), _numbers(function_values)
        sampled_with = {
            "sigma": strategy.sigma,
            "axis_ratio": np.max(strategy.D) / np.min(strategy.D),
            "min_std": np.min(strategy.stds),
            "max_std": np.max(strategy.stds),
            "popsize": strategy.popsize,
            "restarts": self._restarts,
        }
        self._telling = True
        try:
            result = tell(solutions, function_values, constraints_values, *args, **keywords)
        finally:
            self._telling = False
        self._catch_up()
        self._note(sampled_with, "strategy")
        self._run.parents(self._chosen)
        excess = None
        if constraints_values is not None:
            excess = [float(np.maximum(np.asarray(g, float), 0).sum()) for g in constraints_values]
        calls, self._calls = self._calls, []
        if len(calls) > len(genomes):
            self._samples = self._record_calls(calls, genomes, fitness, excess)
        else:
            self._samples = self._run.create(genomes, fitness).tolist()
            if excess is not None:
                self._constrain(self._samples, fitness, excess)
        self._chosen = [self._samples[i] for i in strategy.fit.idx[: strategy.sp.weights.mu]]
        return result

    def _record_calls(
        self, calls: list[Call], genomes: Any, fitness: list[float], excess: list[float] | None
    ) -> list[int]:
        """Records each call in its order, and returns the ids of the told `genomes`."""
        indices = {genome.tobytes(): index for index, genome in enumerate(genomes)}
        called = {point.tobytes() for point, _ in calls}
        others = [
            call for call in zip(genomes, fitness, strict=True) if call[0].tobytes() not in called
        ]
        ids: dict[bytes, int] = {}
        for point, value in calls + others:
            if (key := point.tobytes()) in ids:
                self._run.evaluate(ids[key], value)
            else:
                ids[key] = self._run.create(point, value)
            if excess is not None and key in indices:
                self._constrain([ids[key]], [value], [excess[indices[key]]])
            elif excess is not None:  # Nothing says that it is feasible.
                self._run.metric("true_fitness", math.nan, ids[key])
        return [ids[genome.tobytes()] for genome in genomes]

    def _offer(self, update: Any, solutions: Any, *args: Any, **keywords: Any) -> Any:
        """`fmin2` evaluates the final mean, and tells only the keeper of the best."""
        if not self._telling and isinstance(solutions, list) and len(args) > 1:
            self._run.create(np.array(solutions, float), _numbers(args[1]))
        return update(solutions, *args, **keywords)


def _observe_call(function: Any, report: Callable[[Call], None], x: Any, *args: Any) -> Any:
    point, result = np.array(x, float), function(x, *args)
    report((point, _numbers([result])[0]))
    return result


def _numbers(values: Any) -> list[float]:
    return [math.nan if value is None else float(np.ravel(value)[0]) for value in values]
