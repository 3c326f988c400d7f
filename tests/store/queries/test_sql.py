"""The user's own SQL: what it may do, and how its answer comes back."""

import csv
import io
import json
import socket
import subprocess
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from evostore import QueryError
from evostore.store.queries import sandbox
from helpers import record_values, spec

COMMAND = [sys.executable, "-c", "from evostore_cli.main import main; main()", "sql"]
ENDLESS = "FROM range(1000000000000000) t(i)"
REFUSED = [
    "DELETE FROM _steps",
    "CREATE TABLE t AS SELECT 1; SELECT 1",
    "CREATE TEMP TABLE t AS PIVOT runs ON n",
    "COPY (SELECT 1) TO 'out.csv'",
    "COPY (PIVOT runs ON n) TO 'out.csv'",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO 'out.csv'",
    "EXPORT DATABASE 'out'",
    "IMPORT DATABASE '.'",
    "ATTACH 'out.duckdb'",
    "FROM read_csv('in.csv')",
    "FROM read_text('in.csv')",
    "FROM glob('*')",
    "FROM query('FROM ''in.csv''')",
    "FROM diversity WHERE run_id IN (FROM 'in.csv')",
    "FROM enable_logging(storage = 'file', storage_path = 'out')",
    "FROM enable_profiling(format := 'json', save_location := 'out.json')",
    "SET enable_external_access = true; FROM 'in.csv'",
    "SELEC 1",
    "-- nothing",
]


def test_sql_reads_the_store_and_nothing_else(store):
    record_values(store, [1.0])
    Path("in.csv").write_text("a\n1\n")
    before = store.path.read_bytes(), set(Path().iterdir())
    for query in REFUSED:
        with pytest.raises(QueryError):
            store.sql(query)
        with pytest.raises(QueryError):
            list(store.stream(query))
    with pytest.raises(QueryError, match="disabled"):
        store.runs("run_id IN (FROM 'in.csv')")
    assert (store.path.read_bytes(), set(Path().iterdir())) == before


def test_sql_opens_no_connection(store):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        for query in f"FROM read_csv('{url}/a.csv')", f"INSTALL a FROM '{url}'", f"ATTACH '{url}'":
            with pytest.raises(QueryError, match=r"disabled|cannot change"):
                store.sql(query)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT INTERVAL 90 SECONDS, union_value(x := 1), '101'::BIT", [("00:01:30", "1", "101")]),
        (f"SELECT {2**127 - 1}, {2**128 - 1}, sum(2)", [(2**127 - 1, str(2**128 - 1), 2)]),
        ("SELECT i, -i AS i FROM range(3) t(i) ORDER BY 2", [(2, -2), (1, -1), (0, 0)]),
        (
            "SELECT 'infinity'::TIMESTAMP, ['-infinity'::DATE], "
            "DATE '12345-01-02', DATE '2020-01-02'",
            [("infinity", "[-infinity]", "12345-01-02", date(2020, 1, 2))],
        ),
        ("SELECT 'éé; --'; -- a;\n; /* ; */", [("éé; --",)]),
        ('SELECT sum(1) AS "^a$", sum(2) AS "*"', [(1, 2)]),
        ("PIVOT (SELECT 1 AS a, 5 AS n) ON n USING count(*); -- a; b", [(1, 1)]),
    ],
)
def test_sql_returns_every_type_faithfully(store, query, rows):
    assert store.sql(query).rows() == rows


def test_the_extremes_of_every_type_can_be_printed(store, cli):
    query = "FROM test_all_types()"
    frame = store.sql(query)
    assert len(frame.rows()) == 3
    assert [len(row) for row in json.loads(cli(f"sql '{query}' --format json")[1])] == [
        frame.width
    ] * 3
    for form in "table", "csv", "markdown", "latex":
        assert cli(f"sql '{query}' --format {form}")[::2] == (0, "")


def test_a_stream_has_the_rows_of_the_whole_answer_in_order(store):
    runs = store.run(spec(seeds=3), jobs=1).only([2, 3])
    query = "FROM events WHERE seq > ?"
    parts = list(runs.stream(query, [3], rows=100))
    assert len(parts) > 2 and {len(part) for part in parts[:-1]} == {100}
    assert pl.concat(parts).equals(runs.sql(query, [3]))
    assert pl.concat(runs.stream(query, [3], limit=7)).equals(parts[0].head(7))
    [empty] = store.stream(query, [10**9])
    assert empty.is_empty() and empty.schema == parts[0].schema


def test_a_stream_reports_a_late_error_and_a_bad_size(store):
    with pytest.raises(QueryError, match="late"):
        list(store.stream("SELECT if(i = 900000, error('late'), i) FROM range(1000000) t(i)"))
    with pytest.raises(QueryError, match="rows must"):
        next(store.stream("SELECT 1", rows=0))


def test_a_stream_spares_memory_unless_its_query_needs_it(store, monkeypatch):
    limit = "SELECT current_setting('memory_limit')"
    assert next(store.stream(limit)).item() != store.sql(limit).item()
    tiny = [plan.replace("* 128", "* 1") for plan in sandbox.MEMORY_PLANS]
    monkeypatch.setattr(sandbox, "MEMORY_PLANS", tiny)
    [part] = store.stream(f"{limit}, len(list(i)) FROM range(3000000) t(i)")
    assert part.row(0) == (store.sql(limit).item(), 3_000_000)


def test_a_table_fetches_only_what_it_shows(store, cli):
    code, out, err = cli(f"sql '{ENDLESS}'")
    assert code == 0 and out.split()[2:] == list(map(str, range(200))) and "first 200" in err


@pytest.mark.parametrize(("form", "first"), [("csv", b"i\n"), ("json", b'[{"i": 0},\n')])
def test_an_endless_result_streams_until_the_pipe_closes(store, form, first):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, ENDLESS, "--format", form], **pipes) as process:
        assert process.stdout.readline() == first
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_stops_a_query(store):
    script = f"""
import evostore, os, signal, threading
store = evostore.open()
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
store.sql("SELECT count(*) {ENDLESS} WHERE i % 7 = 3")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert ended.stderr.strip().endswith(b"KeyboardInterrupt")


def test_a_file_is_read_as_editors_save_it(store, cli, monkeypatch):
    text = "\ufeff-- a; b?\r\n\r\nSELECT $N + 1 AS x, 'é' AS y /* $c */;\r\n-- end\r\n"
    Path("my query.SQL").write_bytes(text.encode())
    assert store.sql(Path("my query.SQL"), {"n": 1}).rows() == [(2, "é")]
    monkeypatch.setattr("sys.stdin", io.StringIO(text))
    for source in "'my query.SQL'", "-":
        assert cli(f"sql {source} --param n=1 --format csv")[:2] == (0, "x,y\n2,é\n")


def test_a_parameter_is_a_number_a_list_or_a_text(store, cli):
    given = {"7": 7, "-1e-3": -0.001, ".5": 0.5, "[1,2]": [1, 2], "null": None, '"7"': "7"}
    given |= {text: text for text in ("007", "a=b", "", "{}")}
    names = [f"p{i}" for i in range(len(given))]
    options = " ".join(f"--param '{name}={x}'" for name, x in zip(names, given, strict=True))
    [row] = json.loads(cli(f"sql 'SELECT ${', $'.join(names)}' {options} --format json")[1])
    assert list(row.values()) == list(given.values())


def test_a_name_stays_text_in_sql(store, cli):
    names = ["<script>", "=1+1", "a_b & 50%", "'; drop", "a|b", "a\\", "two\nlines"]
    for run_id, name in enumerate(names, 1):
        record_values(store, [1.0], name=name)
        query = "SELECT run_id FROM runs WHERE algorithm = ?"
        assert store.sql(query, [name]).item() == run_id and store.runs(algorithm=name).ids == [
            run_id
        ]
    assert cli(f"""sql '{query}' --param "1='; drop" --format csv""")[1] == "run_id\n4\n"
    out = cli("sql 'SELECT algorithm FROM runs' --where 'run_id > 2' --format csv")[1]
    assert [name for [name] in csv.reader(io.StringIO(out))] == ["algorithm", *names[2:]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("no.sql", "Cannot read no.sql"),
        ("wide.sql", "not UTF-8"),
        ("'SELECT 1; SELECT 2'", "not 2 statements"),
        ("'SELECT $n' --param m=1", "$n has no value, and it has no $m"),
        ("'SELECT $n' --param n", "NAME=VALUE"),
        ("'SELECT $n' --param n=1 --param N=2", "twice"),
        ("'FROM nothing' --format json", "nothing"),
    ],
)
def test_a_mistake_gets_a_message_and_no_output(store, cli, line, message):
    Path("wide.sql").write_text("SELECT 1", encoding="utf-16")
    code, out, err = cli(f"sql {line}")
    assert code in (1, 2) and message in err and out == ""
