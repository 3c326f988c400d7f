import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logs import read, records, write

CLEAN = "algorithm,run,evaluations,loss\nga,1,1,1234.5\nga,1,2000,0.25\nga,2,1,-7\nga,2,1500,-8\n"
RECORDS = [[(1, 1234.5), (2000, 0.25)], [(1, -7), (1500, -8)]]
LOGBOOK = "gen\tnevals\tavg \tmin\tmax\n0  \t30    \t5.5 \t1  \t9  \n1  \t18    \t7.25\t4  \t12 \n"
NEVERGRAD = """loss,elapsed_budget,error,seed,name,noise_level,dimension,budget,optimizer_name
0.5,422,,-1,sphere,0,2,200,NM
0.5,422,,-1,sphere,0,2,200,NM
0.25,622,,-1,sphere,0.2,2,400,NM
,,ValueError,-1,sphere,0,2,200,DE
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "My results, final\n\n" + CLEAN.replace("\nga,2", "\n,,,\n\nga,2"),
        CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
        CLEAN.replace(",", "\t").replace("1234.5", "1,234.5").replace("1500", "1 500"),
        CLEAN.replace("1234.5", '"1,234.5"').replace("2000", '"2,000"').replace("1500", '"1,500"'),
        CLEAN.replace(",", ", ").replace("-7", '"\N{MINUS SIGN}7"').replace("\n", ",\n"),
        CLEAN.replace("evaluations,loss", "Function Evaluations,LOSS").replace("2000", "2e3"),
        CLEAN.replace("\nga,2,1,", "\nalgorithm,run,evaluations,loss\nga,2,1,"),
        CLEAN + "ga,2,1500,-8\n",
        "algorithm,run,evaluations,loss\nga,1,2000,0.25\nga,2,1,-7\nga,1,1,1234.5\nga,2,1500,-8\n",
        ",evaluations,loss\n0,1,1234.5\n1,2000,0.25\n2,1,-7\n3,1500,-8\n",
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(text):
    assert records(write("a.csv", text)) == RECORDS


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=9), st.sampled_from(",\t"))
def test_any_double_is_read_exactly(values, separator):
    rows = "".join(f"{i}{separator}{x!r}\n" for i, x in enumerate(values, 1))
    path = write("a.csv", f"evaluation{separator}loss\n{rows}")
    assert records(path) == [list(enumerate(values, 1))]


def test_parquet_reads_as_csv():
    pl.read_csv(CLEAN.encode()).write_parquet("a.parquet")
    assert records("a.parquet") == RECORDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("loss", "fitness"), "--maximize or --minimize"),
        (CLEAN.replace("loss", "quality"), "--column fitness=NAME"),
        (CLEAN.replace("algorithm", "cost"), "--column fitness=cost or --column fitness=loss"),
        (CLEAN.replace("evaluations", "generation"), "--set spent=N"),
        (CLEAN.replace("0.25", "0,25"), "Line 3 has more cells"),
        (CLEAN.replace("0.25", "25%"), "Line 3 has '25%'"),
        (CLEAN.replace("2000", "2.5"), "Line 3 has '2.5' as its evaluations"),
        (CLEAN + "Total,,,5\n", "Line 6 has nothing as its evaluations"),
        (CLEAN[:-4], "truncated: line 5"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("evaluation;loss\n1;1.250\n", "--set decimal="),
        ("evaluations,loss\n100,1\n100,2\n", "--column budget=evaluations"),
        ("run,evaluations,loss\n1,1,5\n1,1,6\n", "--column run="),
        ("nevals,loss\n" + "".join(f"{i}0,1\n" for i in range(1, 8)), "--column evaluation=nevals"),
        ("evaluation,loss\n", "no rows"),
        ("", "empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_remedy(text, message):
    runs, reading = read(write("a.csv", text))
    assert not runs and message in reading.faults[0]


def test_a_name_spelled_in_two_ways_is_pointed_out():
    composed = CLEAN.replace("ga", "\u00e9").replace("\u00e9", "e\u0301", 1)
    assert records(write("a.csv", composed)) == RECORDS
    _, reading = read(write("a.csv", CLEAN.replace("ga", "GA", 1)))
    assert "both 'GA' and 'ga'" in reading.notes[0]


def test_a_logbook_sums_its_evaluations_and_takes_the_best_of_each_generation():
    path = write("ga.txt", LOGBOOK * 2)
    assert "--maximize or --minimize" in read(path)[1].faults[0]
    assert records(path, True) == [[(30, 9), (48, 12)]] * 2
    assert records(path, False) == [[(30, 1), (48, 4)]] * 2
    wrapped = write("wrapped.txt", LOGBOOK.replace("9  ", "[ 9.]").replace("12 ", "(12.0,)"))
    assert records(wrapped, True) == [[(30, 9), (48, 12)]]
    assert records(path, True, {"fitness": ["avg"]}, spent="5")[0] == [(5, 5.5), (10, 7.25)]


def test_each_row_of_nevergrad_is_a_run_and_noise_makes_another_problem():
    runs, _ = read(write("a.csv", NEVERGRAD))
    found = [(r.identity.problem, r.identity.seed, r.length, r.status) for r, _ in runs]
    assert found == [
        ("sphere", None, 200, "finished"),
        ("sphere", None, 200, "finished"),
        ("sphere(noise_level=0.2)", None, 400, "finished"),
        ("sphere", None, 200, "failed"),
    ]
    assert {(run.identity.resolution, run.identity.n) for run, _ in runs} == {("final", 2)}


def test_further_columns_become_settings_parameters_metrics_and_genomes(store, cli):
    write(
        "a.csv",
        "who,size,t,q,sigma,avg,x0,x1\nes,4,1,5,1,6,0.5,1\nes,4,2,3,1,7,2,1\nes,4,3,4,2,8,3,1\n",
    )
    options = "--column algorithm=who,size --column evaluation=t --column fitness=q"
    assert cli(f"import a.csv {options} --minimize --set problem=p --set n=2")[0] == 0
    run = store.runs().table().select("algorithm", "problem", "n", "resolution", "best_fitness")
    assert run.rows() == [("es(size=4)", "p", 2, "full", 3)]
    assert store.sql("SELECT new_value FROM parameter_changes ORDER BY seq").rows() == [(1,), (2,)]
    assert store.runs().metrics()["avg"].to_list() == [6, 7, 8]
    assert store.best(1).genome.tolist() == [2, 1]
