import base64
import json
import shutil

import polars as pl
import pytest
import vl_convert

import evostore
from evostore import QueryError
from evostore.report.drawing.charts import Panel, grid, save
from evostore.report.plots import comparisons
from reporting import AWKWARD, climb, rows, svg_texts

STATISTICS = ["ert", "fixed_target", "fixed_budget", "hitting_times", "kaplan_meier", "ecdf"]
STATISTICS += ["attainment", "area", "scaling"]


@pytest.fixture(scope="module")
def runs(empty_store, tmp_path_factory):
    """`fast` takes n evaluations and `slow` n², give or take; `slow` misses once at n = 8."""
    store = evostore.open(shutil.copy(empty_store, tmp_path_factory.mktemp("runs") / "a.duckdb"))
    for n, seeds in (4, 1), (6, 1), (8, 5):
        for seed in range(seeds):
            climb(store, "<fast>", n + seed % 2, seed, n=n)
            climb(store, "slow & co", n * n + seed % 2, seed, top=2.0 if seed == 4 else 3.0, n=n)
    return store.runs()


@pytest.mark.parametrize("name", [*STATISTICS, "compare", "ranks"])
def test_each_statistic_draws_its_algorithms(runs, name):
    runs.plot(name, "a.svg")
    text = " ".join(svg_texts("a.svg"))
    assert "<fast>" in text and "slow & co" in text and "NaN" not in text


def test_the_ert_chart_holds_the_estimates_and_counts_the_misses(runs):
    chart = runs.only(runs.table().filter(n=8)["run_id"]).plot("ert")
    drawn = {row["algorithm"]: row for row in rows(chart)}
    assert drawn["<fast>"]["x"] == 42 / 5 and drawn["slow & co"]["x"] == 322 / 4
    assert [row["remark"] for row in drawn.values()] == [None, "4/5 hit"]
    assert all(row["low"] < row["x"] < row["high"] for row in drawn.values())


def test_scaling_draws_the_model_or_else_the_power_law(store):
    for n in 10, 20, 40:
        for seed in range(3):
            climb(store, "exact", n * n, seed, n=n)
            climb(store, "noisy", n * 5**seed, seed, n=n)
    chart = store.runs().plot("scaling")
    formulas = {row["algorithm"]: row["formula"] for row in rows(chart) if row["row"]}
    low, high = store.runs().scaling()["exponent_low", "exponent_high"].row(1)
    assert formulas == {"exact": "1 n²", "noisy": f"exponent {low:.2f} to {high:.2f}"}


def test_an_effect_is_drawn_from_the_side_of_the_better(runs):
    assert {(row["a"], row["x"]) for row in rows(runs.plot("compare"))} == {("<fast>", 1)}


def test_a_bar_joins_each_widest_group_of_sides_that_are_not_told_apart():
    beats = {"a": ["c", "d"], "b": ["d"], "c": ["d"], "d": []}
    ranks = pl.DataFrame(
        {"name": [*beats], "beats": [*beats.values()], "mean_rank": [1.0, 1.75, 2.5, 4]}
    )
    ranks = ranks.with_columns(problems=30, critical_difference=1.0, p=0.001)
    bars = comparisons.ranks(ranks, 0.05).vconcat[0].hconcat[0].layer[1]["data"]["values"]
    assert [(bar["x"] + 3, bar["x2"] - 3) for bar in bars] == [(0, 80), (80, 160)]  # of 320


def lines(slopes):
    points = [(name, x, slope * x) for name, slope in slopes.items() for x in range(1, 60)]
    frame = pl.DataFrame(points, schema=["algorithm", "x", "y"], orient="row")
    return grid(Panel("", frame.with_columns(problem=pl.lit("p")), "y", log_x=False), "")


def test_lines_that_cover_each_other_are_named(tmp_path):
    save(lines({"a": 1.0, "b": 2.0, "c": 1.0001}), tmp_path / "a.svg")
    assert [text for text in svg_texts("a.svg") if "coincide" in text] == ["a and c coincide"]


def test_twenty_lines_have_twenty_looks_and_numbers_in_natural_order(tmp_path):
    save(chart := lines({f"c={i}": float(i) for i in range(1, 21)}), tmp_path / "a.svg")
    assert svg_texts("a.svg") >= {f"{i}\u2002c={i}" for i in range(1, 21)}
    look = chart.vconcat[0].hconcat[0].layer[0]["encoding"]
    colours, dashes = (look[key]["scale"]["range"] for key in ("color", "strokeDash"))
    assert len(set(zip(colours, map(str, dashes), strict=True))) == 20
    assert sorted(row["badge"] for row in rows(chart) if row["badge"]) == [*range(1, 21)]


def test_many_sides_make_a_matrix_in_which_names_stay_text(store):
    for time, name in enumerate(AWKWARD, 2):
        climb(store, name, time)
    store.runs().plot("compare", "a.svg")
    assert svg_texts("a.svg") >= {f"{name}\u2002{i}" for i, name in enumerate(AWKWARD, 1)}


def test_runs_with_no_target_get_a_curve_for_their_ert(store):
    climb(store, "a", 5, target=None)
    store.runs().plot("ert", "a.svg")
    assert "target fitness" in svg_texts("a.svg")
    with pytest.raises(QueryError, match="no finished run has a target"):
        store.runs().plot("hitting_times")


def test_a_target_that_no_run_reached_is_drawn_as_its_misses(runs):
    runs.plot("ert", "a.svg", targets=9)
    assert svg_texts("a.svg") >= {"0/1 hit", "0/5 hit"}


@pytest.mark.parametrize("name", [*STATISTICS, "compare", "ranks"])
def test_no_runs_are_nothing_to_draw(runs, name):
    with pytest.raises(QueryError, match="nothing to draw"):
        runs.only([]).plot(name)


def test_a_notebook_gets_forms_that_need_no_network(runs):
    shown = runs.plot("ecdf")._repr_mimebundle_()
    spec = json.dumps(shown.pop("application/vnd.vegalite.v5+json"))
    assert "&lt;fast&gt;" in vl_convert.vegalite_to_svg(spec, vl_version="5.20")
    assert base64.b64decode(shown.pop("image/png")).startswith(b"\x89PNG") and not shown
    assert "<td>&lt;fast&gt;</td>" in runs._repr_html_() and "14 runs" in runs._repr_html_()
