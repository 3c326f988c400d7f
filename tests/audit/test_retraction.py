import hashlib
import json

import pytest

from evostore import EvostoreWarning, QueryError
from helpers import held_by_another_process, record_values, recording, spec


def test_a_retracted_run_leaves_comparisons_until_its_spec_is_run_again(store, cli):
    before = store.run(spec(seeds=3)).table()
    events = store.events(2)
    assert cli('retract 2 --reason "it\'s wrong"')[0] == 0
    after = store.runs().table()
    assert after["status"].to_list() == ["finished", "retracted", "finished"]
    assert after["retraction"].to_list() == [None, "it's wrong", None]
    assert store.events(2)[:-1].equals(events)
    with pytest.warns(EvostoreWarning, match="1 retracted"):
        assert store.runs().ert()["runs"].to_list() == [2]

    [last] = store.events(2, kind="retracted").rows(named=True)
    mark = [len(events), last["generation"], "retracted", {"reason": "it's wrong"}]
    link = f"evostore digest 1{before['digest'][1]}{json.dumps(mark, separators=(',', ':'))}"
    assert after["digest"][1] == hashlib.sha256(link.encode()).hexdigest()

    store.rebuild()
    assert store.runs().table().equals(after)
    assert store.run(spec(seeds=3)).ids == [1, 3, 4]


def test_a_retraction_waits_in_the_inbox_while_the_file_is_read(store):
    record_values(store, [1.0])
    with held_by_another_process(store.path, read_only=True):
        store.retract(1, "a bug")
        assert store.runs().table()["status"].item() == "retracted"
    with pytest.raises(QueryError, match="retracted already: a bug"):
        store.retract(1, "again")


def test_a_retraction_needs_a_reason_and_a_run_that_has_ended(store):
    with recording(store) as run:
        for name, reason, message in (1, " ", "Say why"), (1, "x", "still"), (2, "x", "no run 2"):
            with pytest.raises(QueryError, match=message):
                store.retract(name, reason)
        run.create([0], 1.0)
    assert store.runs().table()["status", "evaluations"].row(0) == ("finished", 1)
