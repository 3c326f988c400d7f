import csv
import io
import json
import math
import re
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import evostore
from evostore.report import tables
from evostore.report.numbers import for_print
from helpers import recording

TEXTS = ["<script>", "=1+1", "a_b & 50%", "'; drop", "a|b", "a\\|b\\", "two\nlines", '"x", [y](z)']
TEXTS += ["*", "^a$", "_a_ **b** `c` ~~d~~ &amp;"]


def markdown_cells(source):
    """What a Markdown reader shows in each cell. Anything but text and line breaks fails."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert all(x.type == "text" or x.content == "<br>" for cell in cells for x in cell)
    return ["".join(x.content if x.type == "text" else "\n" for x in cell) for cell in cells]


@pytest.mark.parametrize("text", TEXTS)
def test_a_text_stays_text_in_a_cell_and_as_a_title(text):
    frame = pl.DataFrame({text: [text], "n": [-1]})
    assert markdown_cells(tables.to_markdown(frame)) == [text, "n", text, "-1"]
    guarded = f"'{text}" if text == "=1+1" else text
    assert list(csv.reader(io.StringIO(tables.to_csv(frame)))) == [[guarded, "n"], [guarded, "-1"]]
    assert json.loads("".join(tables.json_pieces([frame]))) == [{text: text, "n": -1}]


@given(st.lists(st.text("a1_*\\|`[]()<>&!#~$;", min_size=1), min_size=1))
def test_markdown_shows_any_text_as_it_is(texts):
    assert markdown_cells(tables.to_markdown(pl.DataFrame({"x": texts}))) == ["x", *texts]


@pytest.mark.parametrize(
    ("value", "source"),
    [
        ("<script>", r"\textless{}script\textgreater{}"),
        ("a_b & 50%", r"a\_b \& 50\%"),
        ("'; drop", r"\textquotesingle{}; drop"),
        ("\\input{a|b}", r"\textbackslash{}input\{a\textbar{}b\}"),
        ("[1]--*", "{[}1]-{}-{*}"),
        ("(μ+λ)\x1b", r"($\mu$+$\lambda$)\textbackslash{}x1b"),
        ("a\r\nb", r"\begin{tabular}[t]{@{}l@{}}a\\b\end{tabular}"),
        (-12345.6, "$-12{,}346$"),
        (1.234e-7, r"$1.23 \times 10^{-7}$"),
        (-math.inf, r"$-\infty$"),
        (math.nan, "NaN"),
        (None, "--"),
    ],
)
def test_latex_writes(value, source):
    lines = tables.to_latex(pl.DataFrame({"x": [value]})).splitlines()
    assert re.fullmatch(r"\\begin\{tabular\}\{[lr]\}", lines[0])
    assert lines[1::2] == [r"\toprule", r"\midrule", r"\bottomrule"]
    assert lines[4].removesuffix(r"\\").strip() == source


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        ([1234.56, 98.76, None], ["1234.6", "98.8", None]),
        ([0.5, 0.25, -0.0], ["0.50", "0.25", "0.00"]),
        ([99.871, 99.934], ["99.87", "99.93"]),
        ([100.0, 90.0], ["100", "90"]),
        ([0.04321, 2e-9, 1e20], ["0.04321", "2.00e-9", "1.00e20"]),
        ([2**63 - 1, 0], ["9,223,372,036,854,775,807", "0"]),
    ],
)
def test_a_column_of_numbers_lines_up(values, printed):
    assert for_print(pl.Series(values)) == printed


def test_a_table_is_saved_by_its_suffix_whole_or_not_at_all(monkeypatch):
    frame = pl.DataFrame({"x": [0.1 + 0.2], "loci": [[1, 2]]})
    for name, write in {"a.CSV": tables.to_csv, "a.md": tables.to_markdown}.items():
        evostore.save_table(frame, name)
        assert Path(name).read_text() == write(frame)
    for name, cause in {"a.xls": "must end in", "no/a.tex": "no folder"}.items():
        with pytest.raises(evostore.QueryError, match=cause):
            evostore.save_table(frame, name)
    monkeypatch.setattr(tables, "_json", lambda _: 1 / 0)  # after the header is written
    with pytest.raises(ZeroDivisionError):
        evostore.save_table(frame, "a.CSV")
    assert Path("a.CSV").read_text() == 'x,loci\n0.30000000000000004,"[1, 2]"\n'
    assert sorted(path.name for path in Path().iterdir()) == ["a.CSV", "a.md"]


def test_commands_print_markdown_and_latex(store, cli):
    with recording(store, "a_b & 50%") as run:
        run.select(run.create([[1.0]], [2.0]))
    cells = markdown_cells(cli("runs --format markdown")[1])
    assert cells[1] == "algorithm" and cells[len(cells) // 2 + 1] == "a_b & 50%"
    assert r"$1$ & a\_b \& 50\% &" in cli("runs --format latex")[1]
    assert len(cli("runs --where false --format markdown")[1].splitlines()) == 2
