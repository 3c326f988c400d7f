-- Runtime analysis. It reads improvements, not events, and counts only `samples`.

-- Even steps through the levels that the runs passed, so no scale of fitness has to be guessed.
-- They end at the runs' own target, or at the easiest that stopped an algorithm, since a run that
-- stops there says nothing of harder ones.
-- It is stored as text for the same reason as `_draws`.
CREATE OR REPLACE VIEW default_targets AS FROM query($$targets$$
WITH own AS MATERIALIZED (
    SELECT run_id, problem, n, maximize, shared_optimum AS optimum,
        _score(target, maximize) AS goal,
        CASE WHEN censoring = 'target' AND isfinite(usual_goal) THEN usual_goal END AS ceiling,
        dense_rank() OVER (ORDER BY problem, n, maximize, shared_optimum) AS kind
    FROM _samples
), passed AS (
    SELECT run_id, kind, _score(fitness, maximize) AS score
    FROM _improvements JOIN own USING (run_id) WHERE isfinite(fitness)
), spans AS (
    SELECT kind, quantile_disc(start, 0.5) AS easiest,
        coalesce(min(ceiling), max(goal)) AS hardest
    FROM (SELECT run_id, min(score) AS start FROM passed GROUP BY 1) JOIN own USING (run_id)
    GROUP BY kind
), levels AS (
    SELECT kind, list_sort(list(DISTINCT score)) AS scores FROM passed JOIN spans USING (kind)
    WHERE score >= easiest AND score <= coalesce(hardest, score) GROUP BY kind
), chosen AS (
    SELECT kind, scores[1 + i * (len(scores) - 1) // 49] AS score FROM levels, range(50) steps(i)
    UNION SELECT kind, goal FROM own LEFT JOIN spans USING (kind)
    WHERE goal <= coalesce(hardest, goal)
)
SELECT problem, n, maximize, optimum, _score(score, maximize) AS target
FROM chosen JOIN (SELECT DISTINCT kind, problem, n, maximize, optimum FROM own) USING (kind)
ORDER BY kind, score
$$targets$$);

-- Each line with its budgets. NULL stands for a logarithmic grid to its problem's longest run, which
-- ends sooner for a line that a budget cut off.
CREATE OR REPLACE MACRO _budgeted(budgets) AS TABLE
SELECT * EXCLUDE (longest, known_until), list_sort(list_distinct(coalesce(budgets::BIGINT[],
    list_transform(range(50), lambda i: least(round(longest ** (i / 49))::BIGINT, known_until))
))) AS grid
FROM (
    SELECT line, algorithm, problem, n, maximize, max(known_until) AS known_until,
        greatest(1, max(max(evaluations)) OVER (PARTITION BY problem, n, maximize)) AS longest
    FROM _samples GROUP BY line, algorithm, problem, n, maximize
);

-- A NULL goal stands for the targets that the runs of each sample had themselves, and NULL in
-- place of the list for the default targets.
-- The searches here are windows. An ASOF join would be quadratic whenever DuckDB takes its left
-- side for a small one, which it does after an unnest.
CREATE OR REPLACE MACRO _hits(goals) AS TABLE
WITH own AS MATERIALIZED (FROM _samples), timed AS (FROM own WHERE resolution != 'final'), given AS (
    SELECT DISTINCT unnest(goals::DOUBLE[]) AS goal
), asked AS MATERIALIZED (
    SELECT run_id, maximize, goal FROM timed, given WHERE goal IS NOT NULL
    UNION ALL
    SELECT run_id, maximize, NULL FROM own WHERE resolution = 'final'
    UNION ALL
    SELECT DISTINCT own.run_id, own.maximize, c.target FROM timed own
    JOIN _catalog c ON (own.sample, own.problem) = (c.sample, c.problem)
        AND own.n IS NOT DISTINCT FROM c.n
    WHERE status = 'finished' AND list_count(goals::DOUBLE[]) < len(goals::DOUBLE[])
        AND NOT coalesce(list_contains(goals::DOUBLE[], c.target), false)
    UNION ALL
    SELECT run_id, own.maximize, d.target FROM timed own JOIN default_targets d
        ON (own.problem, own.maximize) = (d.problem, d.maximize)
            AND own.n IS NOT DISTINCT FROM d.n AND own.shared_optimum IS NOT DISTINCT FROM d.optimum
    WHERE goals::DOUBLE[] IS NULL
), firsts AS (
    SELECT run_id, goal, last_value(evaluation IGNORE NULLS) OVER (
        PARTITION BY run_id ORDER BY score DESC NULLS FIRST, evaluation DESC NULLS LAST
        ROWS UNBOUNDED PRECEDING) AS first
    FROM (
        SELECT run_id, goal, _score(goal, maximize) AS score FROM asked
        UNION ALL BY NAME
        SELECT run_id, evaluation, _score(fitness, maximize) AS score
        FROM _improvements JOIN own USING (run_id)
        WHERE score >= (SELECT min(_score(goal, maximize)) FROM asked)
    ) QUALIFY evaluation IS NULL
)
SELECT run_id, algorithm, problem, n, maximize, seed, goal AS target,
    -- The producer judged its own target exactly, where a double may not.
    CASE WHEN goal = target THEN hit_at ELSE first END AS hitting_time, evaluations, line,
    budget, censoring, counted_until,
    -- Instances that each ran to an optimum of their own share a row. No target is NaN.
    CASE WHEN goal = shared_optimum AND list_count(goals::DOUBLE[]) = 0 THEN 'NaN' ELSE goal END
        AS aim
FROM firsts JOIN own USING (run_id);

CREATE OR REPLACE MACRO _hitting_times(goals) AS TABLE
SELECT * EXCLUDE (line, aim, budget, censoring, counted_until) FROM _hits(goals)
ORDER BY run_id, _score(target, maximize);

-- A run that missed is charged all that it spent. Intervals are worked out from the lists.
CREATE OR REPLACE MACRO _attempts(goals) AS TABLE
SELECT algorithm, problem, n, maximize, a.* EXCLUDE (line) REPLACE (
    CASE WHEN reason = 'no_target' AND resolution = 'final' THEN 'final_values_only' ELSE reason END
        AS reason
) FROM (
    SELECT line, CASE WHEN min(goal) = max(goal) THEN min(goal) END AS target,
        count(*) AS runs, count(hitting_time) AS successes, successes / runs AS success_rate,
        sum(coalesce(hitting_time, evaluations)) / nullif(successes, 0) AS ert,
        CASE WHEN count(goal) = 0 THEN 'no_target' WHEN successes = 0 THEN 'no_success' END
            AS reason,
        coalesce(list(hitting_time) FILTER (hitting_time IS NOT NULL), []) AS hits,
        coalesce(list(evaluations) FILTER (hitting_time IS NULL), []) AS misses,
        coalesce(list(evaluations) FILTER (hitting_time IS NULL AND censoring IS NOT NULL), [])
            AS censored_misses,
        max(budget)::BIGINT AS budget
    FROM (SELECT * RENAME (target AS goal) FROM _hits(goals)) GROUP BY line, aim
) a JOIN (SELECT run_id AS line, algorithm, problem, n, maximize, resolution FROM _samples)
    USING (line)
ORDER BY problem, n, maximize, _score(a.target, maximize), algorithm;

CREATE OR REPLACE MACRO _ert(goals) AS TABLE
SELECT * EXCLUDE (hits, misses, censored_misses, budget) FROM _attempts(goals);

-- A run that ended before the budget keeps its final best.
CREATE OR REPLACE MACRO _fixed_budget(budgets) AS TABLE
WITH own AS MATERIALIZED (FROM _samples), lines AS MATERIALIZED (FROM _budgeted(budgets)), bests AS (
    SELECT run_id, spent, last_value(fitness IGNORE NULLS) OVER (
        PARTITION BY run_id ORDER BY coalesce(spent, evaluation), spent NULLS FIRST
        ROWS UNBOUNDED PRECEDING) AS fitness
    FROM (
        SELECT run_id, unnest(grid) AS spent FROM own JOIN lines USING (line)
        UNION ALL BY NAME SELECT run_id, evaluation, fitness FROM _improvements
    ) QUALIFY spent IS NOT NULL
), groups AS (
    SELECT line, spent AS budget, count(*) AS runs,
        count(fitness) = runs AS complete, avg(fitness) AS mean,
        quantile_cont(fitness, [0.25, 0.5, 0.75]) AS quartiles,
        -- DuckDB raises an error where a variance overflows.
        CASE WHEN max(abs(fitness)) < 1e150
            THEN stddev_samp(CASE WHEN abs(fitness) < 1e150 THEN fitness END) END AS spread,
        count(CASE WHEN evaluations < spent AND censoring IS NOT NULL THEN 1 END) AS ended_short
    FROM bests JOIN own USING (run_id) WHERE spent <= coalesce(counted_until, spent)
    GROUP BY line, spent
)
SELECT algorithm, problem, n, maximize, budget, runs,
    CASE WHEN complete THEN mean END AS mean_best, CASE WHEN complete THEN spread END AS sd,
    CASE WHEN complete THEN quartiles[1] END AS q25,
    CASE WHEN complete THEN quartiles[2] END AS median_best,
    CASE WHEN complete THEN quartiles[3] END AS q75, ended_short,
    CASE WHEN complete THEN NULL ELSE 'no_fitness_yet' END AS reason
FROM groups JOIN lines USING (line) ORDER BY problem, n, maximize, budget, algorithm;

CREATE OR REPLACE MACRO _up_to(bins, last) AS
coalesce(list_sum(map_values(bins)[:last]), 0)::BIGINT;

-- A run that was cut off before the budget without a hit counts as a miss, so the share is a bound.
CREATE OR REPLACE MACRO _shares(goals, budgets, by_target) AS TABLE
WITH lines AS MATERIALIZED (FROM _budgeted(budgets)), binned AS (
    SELECT line, CASE WHEN by_target THEN aim END AS row_aim, counted_until, count(*) AS pairs,
        min(target) AS lowest, max(target) AS highest, histogram(hitting_time, grid) AS hits,
        histogram(CASE WHEN hitting_time IS NULL AND censoring IS NOT NULL THEN evaluations + 1 END,
            grid) AS misses
    FROM _hits(goals) JOIN lines USING (line) WHERE target IS NOT NULL
    GROUP BY line, row_aim, counted_until
), totals AS (
    SELECT line, CASE WHEN min(lowest) = max(highest) THEN min(lowest) END AS goal,
        budget, sum(pairs)::BIGINT AS pairs, sum(_up_to(hits, i)) / sum(pairs) AS share,
        sum(_up_to(misses, i))::BIGINT AS ended_short
    FROM (
        SELECT *, unnest(grid) AS budget, generate_subscripts(grid, 1) AS i
        FROM binned JOIN lines USING (line)
    ) WHERE budget <= coalesce(counted_until, budget) GROUP BY line, row_aim, budget
)
SELECT algorithm, problem, n, maximize, CASE WHEN by_target THEN goal END AS target,
    totals.* EXCLUDE (line, goal)
FROM totals JOIN lines USING (line)
ORDER BY problem, n, maximize, algorithm, _score(target, maximize), budget;

CREATE OR REPLACE MACRO attainment(targets := NULL, budgets := NULL) AS TABLE
SELECT * RENAME (pairs AS runs) FROM _shares(targets, budgets, true);

CREATE OR REPLACE MACRO ecdf(targets := NULL, budgets := NULL) AS TABLE
SELECT * EXCLUDE (target) FROM _shares(targets, budgets, false);

CREATE OR REPLACE MACRO hitting_times(goal) AS TABLE FROM _hitting_times([goal]);
CREATE OR REPLACE MACRO ert(goal) AS TABLE FROM _ert([goal]);
CREATE OR REPLACE MACRO fixed_target(targets := NULL) AS TABLE FROM _ert(targets);
CREATE OR REPLACE MACRO fixed_budget(spent) AS TABLE
FROM _fixed_budget(CASE WHEN spent IS NOT NULL THEN [spent] END);
