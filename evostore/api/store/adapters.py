"""Records the algorithms of other frameworks. Each adapter loads only when it is used."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import TYPE_CHECKING, Any

from evostore.api.store.base import RunName
from evostore.api.store.recording import WithRecording
from evostore.errors import QueryError, RecordError, unknown

if TYPE_CHECKING:
    from evostore.recording.adapters.cma import CmaRun
    from evostore.recording.adapters.deap import DeapRun
    from evostore.recording.adapters.ioh import IohRuns
    from evostore.recording.adapters.pygad import PygadRun
    from evostore.recording.adapters.pymoo import PymooRun
    from evostore.recording.opener import RunOpener


class WithAdapters(WithRecording):
    """Each `record_*` is for a `with` block, and also takes the options of `record`."""

    record: Callable[..., Any]

    def record_deap(
        self,
        name: str,
        toolbox: Any,
        population: Sequence[Any] | None = None,
        *,
        problem: str,
        encode: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> "DeapRun":
        """Records the loop that uses this toolbox. `eaGenerateUpdate` needs no population."""
        from evostore.recording.adapters.deap import DeapRun

        return DeapRun(self._opener(name, problem=problem, **options), toolbox, population, encode)

    def record_pymoo(self, name: str, algorithm: Any, **options: Any) -> "PymooRun":
        """Records one `minimize` of this algorithm, or a loop that asks and tells it."""
        from evostore.recording.adapters.pymoo import PymooRun

        return PymooRun(self._opener(name, **options), algorithm)

    def record_pygad(self, name: str, ga: Any, *, problem: str, **options: Any) -> "PygadRun":
        """Records `ga.run()`."""
        from evostore.recording.adapters.pygad import PygadRun

        return PygadRun(self._opener(name, problem=problem, **options), ga)

    def record_cma(
        self, name: str, strategy: Any = None, *, problem: str, **options: Any
    ) -> "CmaRun":
        """Records a CMAEvolutionStrategy, or those that `fmin2` hands to the run's `watch`."""
        from evostore.recording.adapters.cma import CmaRun

        return CmaRun(self._opener(name, problem=problem, **options), strategy)

    def record_ioh(self, name: str, source: Any, logger: Any = None, **options: Any) -> "IohRuns":
        """Records each run on an ioh problem or suite. Your own `logger` sees them too."""
        from evostore.recording.adapters.ioh import IohRuns

        if "seed" in options:
            raise RecordError("Leave out `seed`: runs that share one would count as a single run.")
        return IohRuns(self._opener(name, **options), source, logger)

    def tree(self, run: RunName, individual: int) -> str:
        """A tree of a DEAP run, as text that `gp.PrimitiveTree.from_string` reads."""
        from evostore.recording.adapters import trees

        nodes = self.parameters(run).get(trees.NODES)
        if not isinstance(nodes, str):
            raise QueryError(f"Run {run} holds no trees of DEAP's.")
        return trees.expression(self.individual(run, individual).genome.tolist(), nodes)

    def _opener(self, name: str, **options: Any) -> "RunOpener":
        known = [*signature(self.record).parameters][1:]
        for option in options.keys() - known:
            raise RecordError(unknown("option", option, known))
        return self._create_opener(name, **options)
