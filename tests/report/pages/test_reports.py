import re
from html import unescape
from pathlib import Path

import polars as pl
import pytest

import evostore
from evostore import EvostoreWarning, QueryError
from evostore.api.reports import behaviour, comparative, single
from evostore.api.reports.subsets import affordable
from evostore.report.pages.verdicts import verdicts
from helpers import record_values, recording, spec
from reporting import charted, climb, packed, prose

NOTES = """# Mine

Text with <b>HTML</b>.

```sql
SELECT algorithm, hit_at FROM runs ORDER BY 2
```

- in a list:

  ```SQL chart title="Two words"
  SELECT hit_at AS "a.b[0]", 2 * hit_at AS "^y$" FROM runs
  ```

```sql code
not run
```
"""


@pytest.fixture
def two(store):
    climb(store, "a", 3)
    climb(store, "b", 7)
    return store


def test_a_report_has_verdicts_digests_and_sql_that_runs(store, cli):
    runs = store.run(spec(controller=[{"name": "static", "c": [1, 8]}], seeds=6, budget=600))
    assert cli("report") == (0, "", "Wrote evostore-report.html.\n")
    text = prose("evostore-report.html")
    assert text.index(runs.compare()["verdict"].item()) < text.index('id="runtime"')
    assert all(digest in text for digest in runs.table()["digest"])
    html = Path("evostore-report.html").read_text("utf-8")
    queries = re.findall(r"SQL</summary><pre><code>(.*?)</code>", html, re.DOTALL)
    assert len(queries) >= html.count("<table>") >= 4
    assert all(len(runs.sql(unescape(query))) for query in queries)

    assert cli("report --by c --where 'seed > 0' -o c.html")[0] == 0
    assert "10 runs of 2" in prose("c.html") and "1 beats 8" in prose("c.html")
    condition = re.search(r'where="(.*?)"', prose("c.html"))[1]
    assert store.runs(condition).ids == store.runs("seed > 0").ids


def test_a_report_says_what_it_left_out(store, monkeypatch):
    for n, seed in (1, 0), (1, 1), (2, 0), (3, 0), (3, 1):
        climb(store, "a", 10, seed, n=n)
    with pytest.raises(ZeroDivisionError), recording(store):
        raise ZeroDivisionError
    monkeypatch.setattr(comparative, "MOST_PROBLEMS", 2)
    monkeypatch.setattr(behaviour, "READING_BUDGET", 30)
    monkeypatch.setattr(behaviour, "REPLAY_BUDGET", 1)
    with pytest.warns(EvostoreWarning, match="1 failed"):
        text, full = (prose(store.runs().report(full=full)) for full in (False, True))
    assert "2 of the 3 problems" in full and "--full" not in full
    for part in (
        "1 failed",
        "2 of the 3 problems",
        "the first seed",
        "too long",
        "Nothing to compare",
    ):
        assert part in text


def test_a_subset_takes_the_same_first_seeds_of_every_algorithm():
    every = [(a, n, seed) for a in "ab" for n in (1, 2, 3) for seed in (7, 3, 5)]
    runs = pl.DataFrame(every, schema=["algorithm", "n", "seed"], orient="row")
    runs = runs.with_row_index("run_id").with_columns(problem=0, maximize=True, instance=0)
    for budget, sizes, seeds in (17, [1, 2, 3], [3, 5]), (5, [1, 3], [3]), (1, [], []):
        chosen = affordable(runs, pl.lit(1), budget, 4).select("algorithm", "n", "seed")
        assert sorted(chosen.rows()) == [(a, n, s) for a in "ab" for n in sizes for s in seeds]


@pytest.mark.parametrize(
    ("winners", "sentence"),
    [
        (["a", "a", None], "a beats all 2 others."),
        ([None, None, None], "undecided."),
        ([None, "a", None], "no single winner. a beats 1 of the 2 others, and none beats more. "),
        ([None, "a", None], "Unbeaten: a; b."),
    ],
)
def test_a_problem_is_summed_up_from_its_decided_pairs(winners, sentence):
    pairs = pl.DataFrame({"a": list("aab"), "b": list("bcc"), "winner": winners})
    pairs = pairs.with_columns(problem=pl.lit("p"), n=5, maximize=True, context=None)
    pairs = pairs.with_columns(runs_needed=None)
    [summary] = verdicts(pairs)
    assert summary.startswith("On p, n = 5: ") and sentence in summary


def test_a_summary_says_when_no_result_could_be_significant(store):
    for name, value in zip("abc", range(3), strict=True):
        record_values(store, [value], name=name)
    [summary] = verdicts(store.runs().compare())
    # With 3 pairs, 2 / C(10, 5) is the first that stays below 0.05 / 3.
    assert summary.endswith("at least 5 runs a side are needed.")


def test_a_long_run_keeps_its_rare_reason_and_its_extremes(store, cli, monkeypatch):
    with recording(store) as run:
        for step in range(1, 401):
            run.select([run.create([0.0], float(step))])
            why = "restart" if step == 123 else "drift"
            run.parameter("rate", 9000 if step == 201 else step, reason=why, evidence={"at": step})
    monkeypatch.setattr(single, "EVERY_DECISION", 100)
    monkeypatch.setattr(single, "STRETCHES", 10)
    assert cli(f"report --run {store.runs().table()['uuid'].item()}")[0] == 0
    dots = [row for row in charted("evostore-run-1.html", 0) if row.get("why")]
    assert len(dots) <= 12 and sum(dot["alike"] for dot in dots) == 400
    [rare] = [dot for dot in dots if dot["reason"] == "restart"]
    assert [rare[key] for key in ("x", "old", "new", "evidence")] == [123, 122, 123, "at = 123"]
    assert max(dot["high"] for dot in dots) == 9000


def test_a_run_with_no_events_has_a_report(store):
    with pytest.raises(ZeroDivisionError), recording(store):
        raise ZeroDivisionError
    assert "its status is failed" in prose(store.runs().report())


@pytest.mark.parametrize("saved", [NOTES, "\ufeff" + NOTES.replace("\n", "\r\n") + "\r\n\r\n"])
def test_markdown_blocks_become_tables_and_charts(two, cli, saved):
    Path("notes.md").write_bytes(saved.encode())
    assert cli("report notes.md")[0] == 0
    html = Path("notes.html").read_text("utf-8")
    for part in "<title>Mine</title>", "<h1>Mine</h1>", "&lt;b&gt;HTML", "not run", "Two words":
        assert part in html + str(packed("notes.html"))
    assert packed("notes.html")["files"][0][".csv"] == "algorithm,hit_at\na,3\nb,7\n"
    assert [(row["x"], row["y"]) for row in charted("notes.html", 0)] == [(3, 6), (7, 14)]


@pytest.mark.parametrize(
    ("options", "query", "message"),
    [
        ("", "SELECT nothing FROM runs", "nothing"),
        ("", "DELETE FROM _runs", "cannot change the store"),
        ("", "FROM read_text('notes.md')", "notes.md"),
        ("lien", "FROM runs", "Did you mean 'line'"),
        ("line z=1", "FROM runs", "Unknown option"),
        ("line x=hitat", "FROM runs", "Did you mean 'hit_at'"),
        ("line x=algorithm", "FROM runs", "column of numbers"),
        ("line", "SELECT 1, hit_at FROM runs", "Several rows"),
        ("point", "SELECT i, i FROM range(30000) t(i)", "holds 20,000 rows"),
        ("title='a", "FROM runs", "quotation"),
    ],
)
def test_an_error_names_its_block_and_keeps_the_old_report(store, options, query, message):
    store.run(spec(seeds=2, budget=1000))
    Path("notes.md").write_text(f"```sql code\nx\n```\n\n```sql {options}\n{query}\n```\n")
    Path("notes.html").write_text("old")
    with pytest.raises(QueryError, match=f"(?s)^notes.md, line 5, SQL block 2: .*{message}"):
        store.runs().report("notes.html", source="notes.md")
    assert Path("notes.html").read_text() == "old"


def test_only_pictures_beside_the_source_are_embedded(store):
    Path("in").mkdir()
    for name in "out.png", "in/a b.png":
        Path(name).write_bytes(b"abc")
    Path("in/a.md").write_text("![x](<a b.png>) ![y](https://example.org/y.png)")
    text = prose(store.runs().report(source="in/a.md"))
    assert text.count("<img") == 1 and "data:image/png;base64,YWJj" in text
    Path("in/a.md").write_text("![x](../out.png)")
    with pytest.raises(QueryError, match="not a picture in or below"):
        store.runs().report(source="in/a.md")


def test_neither_the_source_nor_the_store_is_overwritten(two, cli):
    Path("notes.md").write_text(NOTES)
    Path("source.html").symlink_to("notes.md")
    Path("store.html").symlink_to(two.path)
    for line in "notes.md -o notes.md", "notes.md -o source.html", "-o store.html", "-o notes.md":
        code, _, error = cli(f"report {line}")
        assert code == 1 and "Cannot write" in error
    assert Path("notes.md").read_text() == NOTES and len(evostore.open().runs()) == 2


def test_growth_is_reported_even_if_no_model_is_named(store, monkeypatch):
    monkeypatch.setattr("evostore.api.reports.behaviour.add", lambda *_, **__: None)  # for speed
    for n in 10, 20, 40:
        for seed in range(3):
            climb(store, "noisy", n * 5**seed, seed, n=n)
    text = prose(store.runs().report("report.html"))
    assert "Growth with n" in text and "several_models_fit" in text
