-- Runs with several objectives.

-- The evaluations that can be a best, or on a front.
CREATE OR REPLACE VIEW _feasible AS
SELECT run_id, seq, generation, population, evaluation, individual, objectives FROM evaluations
ANTI JOIN (FROM metrics WHERE name = 'violation' AND value > 0) USING (run_id, individual)
WHERE objectives IS NOT NULL;

CREATE OR REPLACE MACRO objective_improvements(objective) AS TABLE
SELECT * EXCLUDE (score) FROM (
    SELECT run_id, generation, evaluation, individual, objectives[objective] AS fitness,
        _score(fitness, maximize_each[objective]) AS score
    FROM _feasible JOIN _runs USING (run_id) WHERE NOT isnan(objectives[objective])
) QUALIFY coalesce(score > max(score) OVER (
    PARTITION BY run_id ORDER BY evaluation ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true);
