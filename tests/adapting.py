"""Compares a run's log with what its framework had."""

from collections import Counter

import numpy as np

from evostore.replay import moments


def check_populations(store, run, expected):
    """`expected` has each generation's members, as pairs of genes and fitness values.

    It adds up the public `selections` itself, and takes the last population from the store too.
    """
    with store._read(run.id) as session:
        genome_of = moments.everyone(session)
        moves = session.rows("SELECT generation, individual, outcome FROM selections ORDER BY seq")
        scores = session.rows(
            "SELECT generation, individual, coalesce(objectives, [fitness]) FROM evaluations "
            "ORDER BY seq"
        )
        last = moments.population(session, None, 0, False)
    assert last.generation == len(expected) - 1
    members, fitness = Counter(), {}
    for generation, own in enumerate(expected):
        for when, individual, outcome in moves:
            if when == generation:
                members[individual] += {"survived": 1, "removed": -1}.get(outcome, 0)
        fitness |= {i: values for when, i, values in scores if when == generation}
        replayed = [(genome_of(i)[0], fitness[i]) for i in members.elements()]
        assert _exact(replayed) == _exact(own), f"generation {generation}"
    values = last.fitness if last.objectives is None else last.objectives
    assert _exact(zip(last.genomes, values, strict=True)) == _exact(expected[-1])
    return lambda individual: genome_of(individual)[0]


def _exact(members):
    return sorted(tuple(np.array(part, float).tobytes() for part in member) for member in members)


def births(store, run):
    """Each individual that has parents, with them and its operator."""
    return store.sql(
        "SELECT individual, parents, operator FROM crossovers WHERE run_id = $1 UNION ALL "
        "SELECT individual, [parent], operator FROM mutations WHERE run_id = $1 ORDER BY 1",
        [run.id],
    ).rows()


def facts(store, run, *columns):
    return store.sql(f"SELECT {', '.join(columns)} FROM runs WHERE run_id = {run.id}").row(0)


def check_genes_come_from_parents(store, run, genome_of, operator):
    crossed = [(child, parents) for child, parents, by in births(store, run) if by == operator]
    assert crossed
    for child, parents in crossed:
        assert (np.array([genome_of(i) for i in parents]) == genome_of(child)).any(axis=0).all()
