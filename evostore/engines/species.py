"""Lets one compiled loop switch between the Runs of any number of populations.

A list of Runs will not do: numba would copy their records into it, and lose what is written there.
"""

from typing import Any, NamedTuple

from numba.typed import List

from evostore.engines.run import Run, enter
from evostore.jit import Array, inlined, kernel


class Species(NamedTuple):
    """What a population does not share with the others. A record is an array of one."""

    n: int
    rate: Array
    seen: Array
    params: Array
    rule_settings: Array
    state: Array
    values: Array
    ledger: Array
    reasons: Array


def listed(runs: list[Run]) -> list[Species]:
    species: list[Species] = _list_of(_own(runs[0]))
    for run in runs[1:]:
        _append(species, _own(run))
    return species


def _own(run: Run) -> Species:
    records = run.rate.base, run.seen.base, run.params.base
    return Species(
        run.n, *records, run.rule_settings, run.state, run.values, run.ledger, run.reasons
    )


# Called from Python, a typed list's own methods would be compiled anew in every process.
@kernel
def _list_of(first: Species) -> Any:
    species = List()
    species.append(first)
    return species


@kernel
def _append(species: list[Species], other: Species) -> None:
    species.append(other)


@inlined
def turn_to(shared: Run, species: list[Species], population: int) -> Run:
    """The Run of this population, which the events that follow belong to."""
    own = species[population]
    run = Run(
        n=own.n,
        population=population,
        budget=shared.budget,
        stop_at_target=shared.stop_at_target,
        rng=shared.rng,
        log=shared.log,
        rate=own.rate[0],
        fitness=shared.fitness,
        problem_n=shared.problem_n,
        data=shared.data,
        exact=shared.exact,
        order=shared.order,
        champion=shared.champion,
        goal=shared.goal,
        true_fitness=shared.true_fitness,
        true_data=shared.true_data,
        true_fitness_name=shared.true_fitness_name,
        verify=shared.verify,
        verify_data=shared.verify_data,
        verification=shared.verification,
        rule=shared.rule,
        rule_settings=own.rule_settings,
        per_child=shared.per_child,
        seen=own.seen[0],
        state=own.state,
        params=own.params[0],
        values=own.values,
        ledger=own.ledger,
        reasons=own.reasons,
    )
    enter(run)
    return run
