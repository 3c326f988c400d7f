"""What the comparative report says of itself, and the SQL that it quotes."""

HINT = "Point at a chart for its values. Click a name in a legend to pick it out."
SOME_PROBLEMS = (
    "The charts show {} of the {} problems, evenly spaced by name and size. The verdicts, the "
    "ranks and the runtime tables cover all. Select runs with --where to chart others."
)
METHOD = (
    "Statistics count one finished run for each independent draw. Unlike problems, sizes, "
    "directions and configurations are never pooled. Instances of a problem are. All intervals "
    "are 95%, each on its own.",
    "Two runs are judged where the first of them was cut off. A run that stopped by its own rule "
    "keeps its last best. Runs that had hit by then rank by their time, and the rest below them by "
    "their best fitness. The "
    "effect (A12) is the chance that a run of a beats one of b, with ties counting half, and has "
    "Newcombe's interval. The test is Mann and Whitney's, two-sided, with Holm's correction over "
    "all pairs and problems, so the chance of any false winner is 5% at most. Undecided does not "
    "mean equal.",
    "Across problems, sides are ranked on each by the mean rank of their runs. Friedman's test, "
    "or the sign test for two sides, is followed by Nemenyi's critical difference.",
    "The expected running time (ERT) is all evaluations spent, those of runs that missed "
    "included, divided by the successes. Its interval is a seeded, studentised bootstrap of its "
    "logarithm, and needs five runs. The curves' targets are even steps through the fitness "
    "levels that the runs passed. A curve ends where a budget cut its algorithm off. Means have "
    "Student's interval.",
    "The SQL under a table or chart gives its numbers. Intervals and tests are added in Python. "
    "runs.sql(query) repeats a query on the runs of this report alone.",
)
DIGESTS = (
    "A digest is the SHA-256 chain over a run's settings and events. A rerun with the same "
    "settings and seed has the same one."
)
COMPARE_SQL = """
-- runs.compare(by={by!r}, level={level}) ranks and tests the runs by these rows.
SELECT run_id, algorithm, problem, n, instance, target, hit_at, evaluations, stop_reason,
    evaluation, fitness
FROM samples LEFT JOIN improvements USING (run_id)"""
ERT_SQL = """
-- NULL stands for each run's own target. runs.ert() adds the intervals and the median.
SELECT problem, n, algorithm, target, runs, successes, ert, reason FROM ert(NULL)"""
FINAL_SQL = """
SELECT problem, n, algorithm, count(*) AS runs, round(avg(evaluations))::BIGINT AS mean_evaluations,
    CASE WHEN maximize THEN min(best_fitness) ELSE max(best_fitness) END AS worst,
    median(best_fitness) AS median, avg(best_fitness) AS mean,
    CASE WHEN maximize THEN max(best_fitness) ELSE min(best_fitness) END AS best
FROM samples GROUP BY problem, n, maximize, algorithm ORDER BY problem, n, maximize, algorithm"""
