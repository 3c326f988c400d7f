-- One row for each generation in which something happened to a population.
CREATE OR REPLACE VIEW _timeline AS
SELECT run_id, _population(code) AS population, generation, max(evaluation) AS evaluations
FROM _all_steps GROUP BY ALL;

-- Each time that an individual's fitness was set. A credit follows the evaluations that it sums up.
CREATE OR REPLACE VIEW _scores AS
SELECT run_id, seq, generation, individual, fitness FROM evaluations
UNION ALL
SELECT run_id, seq, generation, individual, value FROM metrics WHERE name = 'credit';

-- Who was in a population from generation `since` up to, not including, `until`. A stay ends when
-- the number of copies changes, or when the individual gets another score.
CREATE OR REPLACE VIEW _stays AS
WITH moves AS NOT MATERIALIZED (
    SELECT run_id, population, individual, generation,
        CASE WHEN outcome = 'survived' THEN 1 ELSE -1 END AS change
    FROM selections WHERE outcome IN ('survived', 'removed')
), points AS (
    SELECT run_id, population, individual, generation,
        coalesce(sum(change), 0) AS change, arg_max(fitness, seq) AS fitness
    FROM (
        FROM moves
        UNION ALL BY NAME
        SELECT run_id, m.population, individual, generation, seq, fitness
        FROM _scores
        JOIN (SELECT DISTINCT run_id, population, individual FROM moves) m
            USING (run_id, individual)
    ) GROUP BY ALL
)
SELECT run_id, population, individual, generation AS since,
    lead(generation, 1, $MAX_ID) OVER life AS until,
    (sum(change) OVER life)::INTEGER AS copies,
    last_value(fitness IGNORE NULLS) OVER life AS fitness
FROM points
WINDOW life AS (
    PARTITION BY run_id, population, individual ORDER BY generation ROWS UNBOUNDED PRECEDING
)
QUALIFY copies > 0;

CREATE OR REPLACE VIEW members AS
SELECT run_id, population,
    unnest(range(since, least(until, generations + 1)))::INTEGER AS generation,
    individual, copies, fitness
FROM _stays
JOIN (SELECT run_id, max(generations) AS generations FROM _progress GROUP BY run_id) USING (run_id);

-- NaN is greater than every number in DuckDB, so it is filtered out, never compared.
CREATE OR REPLACE VIEW _fitness AS
SELECT t.run_id, t.population, t.generation, t.evaluations, coalesce(size, 0) AS size,
    CASE WHEN maximize THEN highest ELSE lowest END AS best, mean,
    CASE WHEN maximize THEN lowest ELSE highest END AS worst,
    i.fitness AS best_so_far
FROM _timeline t
JOIN _runs USING (run_id)
LEFT JOIN (
    SELECT run_id, population, generation, sum(copies)::INTEGER AS size,
        max(number) AS highest, min(number) AS lowest,
        sum(copies * number) / sum(CASE WHEN number IS NULL THEN 0 ELSE copies END) AS mean
    FROM (SELECT *, CASE WHEN isnan(fitness) THEN NULL ELSE fitness END AS number FROM members)
    GROUP BY ALL
) USING (run_id, population, generation)
ASOF LEFT JOIN _improvements i ON i.run_id = t.run_id AND t.evaluations >= i.evaluation;

-- The value of each parameter at the end of each generation.
CREATE OR REPLACE VIEW parameters AS
WITH last_changes AS (
    SELECT run_id, population, name, generation,
        arg_max_null(new_value, seq) AS value, arg_max_null(new_text, seq) AS text
    FROM parameter_changes GROUP BY ALL
), spans AS (
    SELECT *, lead(generation, 1, $MAX_ID) OVER (
        PARTITION BY run_id, population, name ORDER BY generation) AS until
    FROM last_changes
), spread AS (
    SELECT run_id, population, name, value, text,
        unnest(range(generation, least(until, generations + 1)))::INTEGER AS generation
    FROM spans
    JOIN (SELECT run_id, max(generations) AS generations FROM _progress GROUP BY 1) USING (run_id)
)
SELECT run_id, population, generation, evaluations, name, value, text
FROM _timeline JOIN spread USING (run_id, population, generation);

CREATE OR REPLACE VIEW generations AS
FROM _fitness LEFT JOIN (
    SELECT run_id, population, generation,
        to_json(map_from_entries(
            list((name, coalesce(to_json(text), to_json(value))) ORDER BY name))) AS parameters
    FROM parameters GROUP BY ALL
) USING (run_id, population, generation)
ORDER BY run_id, population, generation;

CREATE OR REPLACE MACRO _not_built(which, span) AS TABLE
SELECT run_id, 'not built' AS reason
FROM _runs ANTI JOIN (FROM _built WHERE curve = which AND window_size = span) USING (run_id);

CREATE OR REPLACE MACRO diversity_over(span) AS TABLE
SELECT * EXCLUDE (window_size) FROM _diversity WHERE window_size = span
UNION ALL BY NAME FROM _not_built('diversity', span);

CREATE OR REPLACE VIEW diversity AS FROM diversity_over(0);

CREATE OR REPLACE MACRO intrinsic_dimension_by(method, span := 0, min_distinct := 10) AS TABLE
WITH chosen AS (
    SELECT *, coalesce(method::VARCHAR, default_estimator) AS estimator,
        coalesce(reason, CASE WHEN distinct_count < min_distinct THEN 'too_few_distinct' END)
            AS refusal
    FROM _dimension WHERE window_size = span
)
SELECT run_id, population, generation, evaluations, estimator,
    CASE WHEN refusal IS NULL THEN CASE estimator
        WHEN 'participation' THEN participation WHEN 'twonn' THEN chosen.twonn
        WHEN 'twonn_paper' THEN twonn_paper WHEN 'twonn_origin' THEN twonn_origin
        WHEN 'twonn_mle' THEN twonn_mle END
    END AS dimension,
    CASE WHEN dimension IS NULL THEN coalesce(
        refusal, CASE WHEN estimator = 'participation' THEN 'too_few_distinct'
            WHEN estimator IN ('twonn', 'twonn_paper', 'twonn_origin', 'twonn_mle')
                THEN twonn_reason
            ELSE error('Unknown estimator ' || estimator) END)
    END AS reason,
    CASE WHEN refusal IS NULL THEN twonn END AS twonn,
    size, distinct_count, points_used,
    CASE WHEN refusal IS NULL THEN tie_fraction END AS tie_fraction,
    CASE WHEN refusal IS NULL AND estimator = 'participation' THEN capped END AS capped
FROM chosen
UNION ALL BY NAME FROM _not_built('dimension', span);

CREATE OR REPLACE VIEW intrinsic_dimension AS FROM intrinsic_dimension_by(NULL);
