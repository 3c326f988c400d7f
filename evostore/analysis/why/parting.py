"""Where two runs first part. The session sees both."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evostore.analysis.edit_distance import compute_edit_distance
from evostore.analysis.why import words
from evostore.analysis.why.spans import Explanation, changes
from evostore.analysis.why.words import Row, count
from evostore.events import rows
from evostore.replay.frames import get_sequence_runs
from evostore.replay.pedigree import pedigrees
from evostore.store.session import Session

FIRST_STRETCH, LONGEST_STRETCH = 2**12, 2**21
PLACE = "seq, generation, population"
# Only what was done. Reasons, evidence and targets may differ between runs that do the same.
BIRTHS = f"""
    SELECT {{}}, code & {rows.BIRTH | rows.FORM | rows.GENE}, parent, words
    FROM _all_steps WHERE code & {rows.BIRTH} != 0"""
DEEDS = (
    BIRTHS.format("seq, generation, _population(code)"),
    f"SELECT {PLACE}, individual, fitness, objectives, collaborators FROM evaluations",
    f"SELECT {PLACE}, individual, outcome FROM selections",
    f"SELECT {PLACE}, individual, name, value FROM metrics",
    f"SELECT {PLACE}, name, new_value, new_text FROM parameter_changes",
)
UNPAIRED = "SELECT min({key}) FROM (FROM ({query}) WHERE {key} BETWEEN {low} AND {high} \
    GROUP BY ALL HAVING count(*) = 1)"
SETTINGS = "engine", "controller", "problem", "n", "instance", "seed", "budget", "target"


def parting(session: Session, runs: Sequence[Row]) -> Explanation:
    paragraphs = [" ".join(f"Run {run['run_id']} is {words.title(run)}." for run in runs)]
    a, b = map(_settings, runs)
    if unlike := [key for key in a if key in b and a[key] != b[key]]:
        pairs = ["{} ({} and {})".format(key, *words.pair(a[key], b[key])) for key in unlike]
        paragraphs[0] += f" They differ in {words.listed(pairs)}."

    dated = all(run["generations"] is not None for run in runs)  # An imported log may not be.
    [(events,)] = session.rows("SELECT max(events) FROM _ledger")
    seq = _first_unpaired(session, DEEDS, "seq", events)
    found = session.frame("FROM events WHERE seq = ?", [-1 if seq is None else seq])
    if seq is None:
        paragraphs.append("They never part: every birth, fitness, selection and parameter agrees.")
    else:
        at = {event["run_id"]: event for event in found.to_dicts()}
        when = f", in generation {found['generation'].min()!s}" * dated
        lines = [f"They first part at event {seq:,}{when}."]
        lines += (f"- Run {r['run_id']}: {_deed(session, r, at.get(r['run_id']))}" for r in runs)
        paragraphs += ["\n".join(lines), *_search(session, events, dated)]
    paragraphs.append(" ".join(f"Run {run['run_id']} {words.outcome(run)}" for run in runs))
    return Explanation(paragraphs, found)


def _settings(run: Row) -> dict[str, Any]:
    flat = {key: run[key] for key in SETTINGS}
    for key, setting in json.loads(run["settings"]).items():
        if isinstance(setting, dict):
            flat |= {f"{key}.{name}": item for name, item in setting.items()}
        else:
            flat[f"settings.{key}"] = setting
    return flat


def _first_unpaired(session: Session, queries: Sequence[str], key: str, end: int) -> int | None:
    """In growing stretches, since most runs part early and memory must stay bounded."""
    low, size = 0, FIRST_STRETCH
    while low <= end:
        bounds = {"key": key, "low": low, "high": low + size - 1}
        each = " UNION ALL ".join(UNPAIRED.format(query=query, **bounds) for query in queries)
        if (first := session.frame(f"SELECT min(#1) FROM ({each})").item()) is not None:
            return int(first)
        low, size = low + size, min(32 * size, LONGEST_STRETCH)
    return None


def _deed(session: Session, run: Row, event: Row | None) -> str:
    if event is None or event["kind"] in ("ended", "retracted"):
        return "Its log ends here."
    kind, who, facts = event["kind"], event["individual"], json.loads(event["detail"])
    if kind == "parameter_change":
        [change] = changes(session, f"run_id = {run['run_id']} AND seq = {event['seq']}").to_dicts()
        return words.decision([change], run["maximize"])
    if kind == "creation":
        return f"It created individual {who}, with {count(facts['length'], 'gene')}."
    if kind == "mutation":
        loci = words.listed([*map(str, facts["loci"])])
        where = f"{'locus' if len(facts['loci']) == 1 else 'loci'} {loci}" if loci else "no locus"
        extent = f"changing {where}"
        if run["run_id"] in get_sequence_runs(session):  # One insertion shifts all later loci.
            births = dict(pedigrees(session, who))[run["run_id"]]
            parent, child = births.genomes(np.array([facts["parent"], who])).decode()
            extent = f"at an edit distance of {compute_edit_distance(parent, child):,}"
        rate = "" if facts["rate"] is None else f", at the rate {words.value(facts['rate'])}"
        return f"It mutated individual {facts['parent']} into {who}, {extent}{rate}."
    if kind == "crossover":
        return f"It crossed {words.listed([*map(str, facts['parents'])])} into individual {who}."
    if kind == "evaluation":
        result = facts.get("objectives") or facts["fitness"]
        subject = "a point" if who is None else f"individual {who}"
        return f"It evaluated {subject} as {words.value(result, 17)}."
    if kind == "selection":
        return f"Selection marked individual {who} as {words.value(facts['outcome'])}."
    if kind == "metric":
        return f"It measured {facts['name']} = {words.value(facts['value'], 17)}."
    return "It kept its population as it was."


def _search(session: Session, end: int, dated: bool) -> Iterator[str]:
    """A parameter may differ long before a genome does."""
    first = _first_unpaired(session, [BIRTHS.format("individual")], "individual", end)
    births = f"SELECT generation FROM _all_steps WHERE individual = ? AND code & {rows.BIRTH} != 0"
    if len(born := session.rows(births, [first])) < 2:
        if session.rows("SELECT count(DISTINCT run_id) FROM creations") == [(2,)]:
            yield "All the individuals that both have are the same."
        return
    a, b = (own.genomes(np.array([first])).decode()[0] for _, own in pedigrees(session, first or 0))
    if get_sequence_runs(session) and (distance := compute_edit_distance(a, b)):
        how = f"by an edit distance of {distance:,}"
    elif len(a) != len(b):
        how = f"it has {len(a):,} genes in one run and {len(b):,} in the other"
    else:
        differing = int(np.count_nonzero((a != b) & ((a == a) | (b == b))))
        how = f"in {differing:,} of its {count(len(a), 'gene')}" if differing else "in its descent"
    generations = words.listed([*map(str, sorted({g for (g,) in born}))])
    when = f", of generation {generations}" * dated
    yield f"The first individual to differ is {first}{when}: {how}."
