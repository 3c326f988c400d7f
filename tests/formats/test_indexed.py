"""The formats of IOHprofiler and COCO."""

from pathlib import Path

import numpy as np
import pytest

from logs import read, records, write, write_ioh

RUNS = [[(1, 9.0), (4, 2.5), (10, 7.0)], [(1, 8.0), (3, 1.25), (7, 0.5), (12, 3.0)]]
COCO_INFO = (
    "funcId = 8, DIM = 2, Precision = 1.000e-008, algId = 'my, es'\r\n% it's \\LaTeX, = 1\r\n"
    "data_f8\\bbobexp_f8_DIM2.dat, 3:50|-1.0e-008, 4"
)
OLD = "% function evaluation | noise-free fitness - Fopt (1.0e+001) | best | m | b | x1 | x2...\n"
NEW = "% f evaluations | g evaluations | best noise-free fitness - Fopt (1.0e+01) | m | b | x1\n"


@pytest.mark.parametrize(("suite", "always"), [("BBOB", False), ("PBO", True)])
def test_a_log_that_ioh_writes_has_the_values_and_genomes_it_was_given(store, suite, always):
    import ioh

    class Search:
        sigma, seed = 1.0, 0.0

    rng, search, given = np.random.default_rng(0), Search(), []
    problem = ioh.get_problem(1, 1, 19, getattr(ioh.ProblemClass, suite))
    trigger = ioh.logger.trigger.ALWAYS if always else ioh.logger.trigger.ON_IMPROVEMENT
    logger = ioh.logger.Analyzer(
        [trigger], root=str(Path.cwd()), algorithm_name='a "b"\\', store_positions=True
    )
    logger.watch(search, "sigma")
    logger.add_run_attributes(search, ["seed"])
    logger.set_experiment_attributes({"size": "10"})
    problem.attach_logger(logger)
    for search.seed in 0.0, 1.0:
        xs = rng.integers(2, size=(40, 19)) if suite == "PBO" else rng.normal(size=(40, 19))
        ys = []
        for search.sigma, x in zip(np.arange(40) // 15 + 1.0, xs, strict=True):
            ys.append(problem(x.tolist()) - (problem.optimum.y if suite == "BBOB" else 0))
        given.append((xs, np.array(ys)))
        problem.reset()
    logger.close()

    runs = store.import_logs("ioh_data")
    sign, query = 1 if suite == "PBO" else -1, "FROM {} WHERE run_id = ? ORDER BY ALL"
    for seed, (run, (xs, ys)) in enumerate(zip(runs.table().to_dicts(), given, strict=True)):
        assert (run["algorithm"], run["evaluations"], run["maximize"]) == ('a "b"\\', 40, sign > 0)
        assert run["resolution"] == ("full" if always else "improvements")
        assert run["settings"] == f'{{"size":10,"seed":{seed}}}'
        assert (run["generations"], run["parentage"]) == (None, "unknown")
        times = [i for i in range(40) if (sign * ys[i] > sign * ys[:i]).all()]
        found = store.sql(query.format("improvements"), [run["run_id"]])
        assert (found["evaluation"] - 1).to_list() == times
        np.testing.assert_allclose(found["fitness"], ys[times], atol=1e-9)
        np.testing.assert_allclose(store.best(run["run_id"]).genome, xs[times[-1]], atol=1e-6)
        sigmas = store.sql(query.format("parameter_changes"), [run["run_id"]])["new_value"]
        assert sigmas.to_list() == sorted(
            {i // 15 + 1 for i in (range(40) if always else [*times, 39])}
        )


@pytest.mark.parametrize("header", [OLD, NEW])
def test_coco_merges_its_files_and_counts_an_unfinished_run(header):
    def block(*rows):
        return header + "".join(
            f"{e} {now if header is OLD else 0:+e} {best:+e} {now + 10:+e} {best + 10:+e} 1 2\n"
            for e, now, best in rows
        )

    write("x/f8.info", COCO_INFO)
    data = "x/data_f8/bbobexp_f8_DIM2"
    write(f"{data}.dat", block((1, 9, 9), (8, -1e-13, -1e-13)) + block((1, 7, 7)))
    write(f"{data}.tdat", block((1, 9, 9), (5, 30, 8)) + block((1, 7, 7), (20, 6, 6)))
    (first, second), reading = read("x")
    assert first[1] == [(1, 9), (5, 8), (8, -1e-13)] and second[1] == [(1, 7), (20, 6)]
    assert (first[0].length, second[0].length) == (50, 20)
    run = first[0].identity
    assert (run.algorithm, run.problem, run.instance) == ("my, es", "Rosenbrock", 3)
    assert (run.maximize, run.target, run.resolution) == (False, 1e-8, "sampled")
    [fault] = reading.faults
    assert fault.startswith("x/f8.info: It is truncated")


def test_cocos_six_columns_do_not_shift_the_position(store):
    write("x/a.info", "funcId = 1, DIM = 2, algId = 'a'\n%\na.dat, 1:1|3\n")
    head = "% f evaluations | g evaluations | best noise-free fitness - Fopt | noise-free fitness"
    for suffix in "dat", "tdat":
        write(
            f"x/a.{suffix}", f"{head} | measured | best measured | x1 | x2...\n1 0 3 3 13 13 7 8\n"
        )
    store.import_logs("x")
    assert (store.best(1).fitness, store.best(1).genome.tolist()) == (3, [7, 8])


def test_a_legacy_log_gives_raw_values_and_its_direction_by_their_course():
    head = '"function evaluation" "current f(x)" "best-so-far f(x)" "a" "b" "No parameters"\n'
    group = "funcId = bla, DIM = 4, algId = 'rls'\n%\nd/a.dat, 2:{}|-20.3\n"
    write("x/a.info", group.format(50) + group.format(3))
    write(
        "x/d/a.dat",
        f"{head}1 1 1 -30 -30\n6 4 4 -20.3 -20.3\n{head}1 4  4 -20.3 -20.3 \n9 0 4 -9 -20.3",
    )
    runs, reading = read("x")
    assert [(run.length, own) for run, own in runs] == [
        (50, [(1, 1), (6, 4)]),
        (9, [(1, 4), (9, 0)]),
    ]
    assert runs[0][0].identity.maximize and runs[0][0].identity.problem == "bla"
    assert not reading.faults
    assert "without --minimize" in read("x", False)[1].faults[0]


def test_a_data_file_cut_anywhere_is_reported_and_gives_only_whole_runs():
    data = write_ioh("x", RUNS)
    assert records("x") == RUNS
    whole = data.read_bytes()
    for size in range(len(whole) - 1):
        data.write_bytes(whole[:size])
        runs, reading = read("x")
        assert reading.faults and all("x/data/f1.dat: " in fault for fault in reading.faults), size
        assert [own for _, own in runs] in ([], RUNS[:1]), size


@pytest.mark.parametrize("name", ["data/f1.dat", "IOHprofiler_f1.json"])
def test_a_missing_file_is_named_and_the_rest_is_imported(name, store, cli):
    write_ioh("x/good", RUNS)
    write_ioh("x/bad", RUNS[:1])
    Path("x/bad", name).unlink()
    status, _, errors = cli("import x")
    assert status == 1 and "x/bad/data/f1.dat: " in errors and "missing" in errors
    assert len(store.runs()) == 2


def test_a_run_that_ioh_does_not_list_shifts_no_other():
    data = write_ioh("x", RUNS)
    write(data, "evaluations raw_y\n10 99.0000000000\n" + data.read_text())
    runs, reading = read("x")
    assert [(run.length, own) for run, own in runs] == [(10, RUNS[0]), (12, RUNS[1])]
    assert "1 of its 3 runs are not in its index" in reading.faults[0]


def test_an_index_cannot_name_a_file_outside_of_the_import():
    write("x/a.info", "funcId = 1, DIM = 2, algId = 'a'\n%\n../other.dat, 1:5|1\n")
    write("other.dat", OLD + "1 1 1 1 1\n")
    runs, reading = read("x")
    assert not runs and "outside" in reading.faults[0]
