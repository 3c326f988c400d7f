from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import ioh
import numpy as np
import pytest

from evostore import RecordError

PBO = ioh.ProblemClass.PBO


def search(problem, seed):
    points = np.random.default_rng(seed).uniform(-5, 5, (12, 3))
    return points, [problem(x) for x in points]


def test_the_log_agrees_with_iohs_own_which_is_unchanged(store):
    files, results = [], []
    for recorded in False, True:
        problem = ioh.get_problem("Rastrigin", 2, 3)
        always = [ioh.logger.trigger.ALWAYS]
        theirs = ioh.logger.Analyzer(always, root=str(recorded), store_positions=True)
        problem.attach_logger(theirs)
        with store.record_ioh("random", problem, theirs) if recorded else nullcontext() as runs:
            for seed in range(2):
                results.append(search(problem, seed))
                problem.reset()
        theirs.close()
        files.append([path.read_text() for path in sorted(Path(str(recorded)).rglob("*.*"))])
    assert files[0] == files[1]
    assert [values for _, values in results[:2]] == [values for _, values in results[2:]]

    table = store.runs().table()
    assert table["uuid"].to_list() == runs.uuids
    described = table.select("problem", "n", "instance", "function_id", "maximize", "parentage")
    assert described.rows() == [("Rastrigin", 3, 2, 3, False, "unknown")] * 2
    [data] = Path("True").rglob("*.dat")
    logged = [float(row.split()[1]) for row in data.read_text().splitlines() if row[0].isdigit()]
    ours = store.sql("SELECT fitness FROM evaluations ORDER BY run_id, seq")["fitness"]
    assert ours.to_list() == pytest.approx(logged)
    assert (store.individual(runs.uuids[1], 11).genome == results[1][0][11]).all()


def test_a_suite_gives_a_run_for_each_problem(store):
    suite, algorithm = ioh.suite.PBO([1, 2], [1], [4]), SimpleNamespace(rate=0.5)
    with store.record_ioh("mine", suite) as runs:
        runs.watch(algorithm, "rate")
        for problem in suite:
            for algorithm.rate in 0.5, 0.25:
                problem([1, 0, 1, 1])
    table = store.runs().table().select("problem", "evaluations", "best_fitness", "status")
    assert table.rows() == [("onemax", 2, 3, "finished"), ("leadingones", 2, 1, "finished")]
    changes = store.sql("SELECT new_value FROM parameter_changes ORDER BY run_id, seq")
    assert changes["new_value"].to_list() == [0.5, 0.25] * 2


def test_a_penalised_point_is_never_the_best(store):
    problem = ioh.get_problem("MaxCoverage2100", problem_class=ioh.ProblemClass.GRAPH)
    with store.record_ioh("mine", problem):
        for chosen in 1, 300:
            problem([int(i < chosen) for i in range(problem.meta_data.n_variables)])
    assert store.runs().table()["best_fitness"].item() == problem.state.current_best.y > 0


def test_a_problem_in_mid_run_is_refused(store):
    problem = ioh.get_problem("OneMax", 1, 2, PBO)
    problem([0, 1])
    with pytest.raises(RecordError, match="reset"):
        store.record_ioh("mine", problem)
