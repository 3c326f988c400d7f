import hashlib
import json
import struct

from helpers import recording

STEP = "seq, code, evaluation, rate_seq, fitness, generation, individual, parent, len(words)"
NOTE = (
    "seq, code, value, generation, individual, text, reason, evidence, evaluation, before, after, "
    "trend, offspring, successes, child, best_rate"
)
OF_THE_ATTEMPT = {
    "experiment",
    "uuid",
    "key",
    "sample",
    "started_at",
    "provenance",
    "seconds",
    "error",
    "resumed_from",
    "open_generation",
}


def record(store, gene=0.5, fitness=1.0, reason="é", **options):
    with recording(store, **options) as run:
        run.select([run.create([gene, 2.0], fitness)])
        run.flush()
        run.parameter("step", 0.1, reason=reason)
        run.select([run.mutate(0, [gene, 3.0], 2.0)])
    return store.runs(run_id=run.id).table()["digest"].item()


def test_the_digest_is_what_the_format_page_says(store):
    digest = record(store)

    def rows(columns, table, order="seq"):
        return store.sql(f"SELECT {columns} FROM {table} ORDER BY {order}").rows()

    marks = ""
    for *place, detail in rows("seq, generation, kind, detail", "_marks"):
        facts = {k: v for k, v in json.loads(detail).items() if k not in OF_THE_ATTEMPT}
        marks += json.dumps([*place, facts], sort_keys=True, separators=(",", ":"))
    streams = [
        marks.encode(),
        "".join(json.dumps(text) for (text,) in rows("text", "_texts", "id")).encode(),
        b"".join(struct.pack("<4qd4i", *row) for row in rows(STEP, "_all_steps")),
        b"".join(
            struct.pack(f"<{len(words)}I", *words) for (words,) in rows("words", "_all_steps")
        ),
        b"".join(struct.pack("<2qd5iq2d4id", *row) for row in rows(NOTE, "_notes")),
    ]
    parts = b"".join(hashlib.sha256(stream).digest() for stream in streams)
    assert digest == hashlib.sha256(b"evostore digest 1" + parts).hexdigest()


def test_any_change_but_the_experiments_name_changes_the_digest(store):
    changes = [
        {},
        {"gene": 0.25},
        {"fitness": 0.0},
        {"reason": "e"},
        {"seed": 1},
        {"settings": {"a": 1}},
    ]
    digests = [record(store, **change) for change in changes]
    assert len(set(digests)) == len(changes)
    assert record(store, experiment="renamed") == digests[0]
