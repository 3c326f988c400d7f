-- Measures of behaviour for any client. Python computes the last two in one pass over the log.

CREATE OR REPLACE VIEW generation_metrics AS
SELECT n.run_id, _population(code) AS population, generation, max(evaluation) AS evaluations,
    t.text AS name, count(*) AS count,
    coalesce(avg(value) FILTER (NOT isnan(value)), 'NaN'::DOUBLE) AS mean
FROM _notes n JOIN _texts t ON t.run_id = n.run_id AND t.id = _name(code)
WHERE code & $KIND IN ($METRIC, $TRUE_FITNESS) GROUP BY ALL;

CREATE OR REPLACE VIEW takeover AS
SELECT run_id, population, generation, evaluations, size, best,
    coalesce(sum(copies), 0)::INTEGER AS best_copies, sum(copies) / size AS best_share
FROM _fitness
LEFT JOIN (SELECT * EXCLUDE (fitness), fitness AS best FROM members)
    USING (run_id, population, generation, best)
GROUP BY run_id, population, generation, evaluations, size, best;

CREATE OR REPLACE VIEW parent_selection AS
WITH elders AS (
    SELECT run_id, population, generation + 1 AS generation, individual, copies, fitness
    FROM members WHERE NOT isnan(fitness)
), pools AS (
    SELECT run_id, population, generation, avg(fitness) AS pool_mean,
        CASE WHEN isfinite(avg(fitness * fitness))
            THEN stddev_pop(CASE WHEN abs(fitness) < 1e150 THEN fitness END) END AS pool_sd
    FROM (SELECT *, unnest(range(copies)) FROM elders) GROUP BY run_id, population, generation
), chosen AS (
    SELECT run_id, population, generation, count(*) AS parents, avg(fitness) AS parent_mean
    FROM selections JOIN elders USING (run_id, population, generation, individual)
    WHERE outcome = 'parent' GROUP BY ALL
)
SELECT run_id, population, generation, parents, parent_mean, pool_mean, pool_sd,
    _score(parent_mean - pool_mean, maximize) / nullif(pool_sd, 0) AS parent_intensity
FROM chosen JOIN pools USING (run_id, population, generation) JOIN _runs USING (run_id);
