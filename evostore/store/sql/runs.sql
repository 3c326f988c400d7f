CREATE OR REPLACE VIEW _catalog AS
SELECT run_id, uuid, key, experiment, algorithm, engine, controller,
    concat(problem, problem_suffix) AS problem,
    coalesce(n, CASE WHEN genome = 'sequence' THEN NULL ELSE first_length END) AS n,
    instance, function_id, seed, budget, target, optimum, maximize,
    list_transform(coalesce(maximize_each, [maximize]),
        lambda up: CASE WHEN up THEN 'maximize' ELSE 'minimize' END) AS directions,
    CASE WHEN retraction IS NULL THEN coalesce(status, 'running') ELSE 'retracted' END AS status,
    CASE WHEN e.status = 'finished' AND retraction IS NULL THEN coalesce(stop_reason, CASE
        -- A loop may test its target only after a generation,
        WHEN hit_at > 0 AND coalesce(stops_at_target, hit_at = p.evaluations
            OR (has_generations AND hit_generation = nullif(p.generations, 0))) THEN 'target'
        WHEN budget IS NULL THEN 'unknown'
        WHEN p.evaluations >= budget THEN 'budget'
        -- and may stop before a generation that its budget would not cover.
        WHEN has_generations AND p.generations > 0 THEN
            CASE WHEN p.evaluations + p.evaluations / (p.generations + 1) > budget
                THEN 'budget' ELSE 'algorithm' END
        -- Without generations, the log does not show how many evaluations it makes at a time.
        WHEN hit_at > 0 THEN 'target'
        WHEN p.evaluations > 0.9 * budget THEN 'unknown'
        ELSE 'algorithm' END) END AS stop_reason,
    coalesce(evaluations, 0) AS evaluations,
    CASE WHEN has_generations THEN coalesce(generations, 0) END AS generations,
    best_fitness, hit_at, resolution, parentage, started_at, seconds, error, retraction, sample,
    resumed_from, settings::JSON AS settings, configuration::JSON AS configuration,
    provenance::JSON AS provenance, source_file, source_location, source_index, source_sample,
    best_at, improvement_count, is_misrecorded
FROM _runs
LEFT JOIN _endings e USING (run_id)
LEFT JOIN _retractions USING (run_id)
LEFT JOIN (
    SELECT run_id, max(evaluations) AS evaluations, max(generations) AS generations,
        max(first_length) AS first_length, arg_max(best_fitness, best_at) AS best_fitness,
        max(best_at) AS best_at, sum(improvement_count) AS improvement_count,
        min(hit_at) AS hit_at, min(hit_generation) AS hit_generation,
        max(problem_suffix) AS problem_suffix, bool_or(is_misrecorded) AS is_misrecorded
    FROM _progress GROUP BY run_id
) p USING (run_id);

CREATE OR REPLACE VIEW _digests AS
SELECT run_id, arg_max(digest, events) AS digest FROM _ledger GROUP BY run_id;

CREATE OR REPLACE VIEW runs AS
SELECT * EXCLUDE (source_file, source_location, source_index, source_sample, best_at,
    improvement_count, is_misrecorded)
FROM _catalog JOIN _digests USING (run_id) ORDER BY run_id;

CREATE OR REPLACE MACRO _get_component(setting) AS
CASE WHEN contains(setting, '.') THEN regexp_replace(setting, '[.][^.]*$$', '') ELSE 'class' END;

-- Each run's algorithm, with the settings that tell its configuration from others of that name.
CREATE OR REPLACE VIEW _labels AS
WITH configurations AS MATERIALIZED (
    SELECT *, json_transform(configuration, '"MAP(VARCHAR, VARCHAR)"') AS settings FROM (
        SELECT DISTINCT algorithm, problem, coalesce(n, length) AS n, configuration FROM _runs
        SEMI JOIN (FROM _endings WHERE status = 'finished') USING (run_id)
        ANTI JOIN _retractions USING (run_id)
        LEFT JOIN (SELECT run_id, max(first_length) AS length FROM _progress GROUP BY 1) p
            ON p.run_id = _runs.run_id AND genome IS DISTINCT FROM 'sequence'
        WHERE configuration IS NOT NULL)
), differences AS (
    -- "a.b" belongs to the component "a". Of two unlike components, only the names are shown.
    SELECT a.algorithm, unnest(list_filter(map_keys(a.settings), lambda name:
        a.settings[name] IS DISTINCT FROM b.settings[name] AND (name = 'class'
            OR a.settings[_get_component(name)] IS NOT DISTINCT FROM b.settings[_get_component(name)]
        ))) AS name
    FROM configurations a JOIN configurations b ON a.algorithm = b.algorithm
        AND a.problem = b.problem AND a.n IS NOT DISTINCT FROM b.n
), suffixes AS (
    SELECT algorithm, configuration, string_agg(
        DISTINCT name || '=' || settings[name], ', ' ORDER BY name || '=' || settings[name]) AS suffix
    FROM configurations JOIN (SELECT DISTINCT * FROM differences) USING (algorithm) GROUP BY ALL
)
SELECT run_id, coalesce(CASE WHEN ends_with(algorithm, ')')
    THEN algorithm[:-2] || ', ' ELSE algorithm || '(' END || suffix || ')', algorithm) AS label
FROM _runs LEFT JOIN suffixes USING (algorithm, configuration);

CREATE OR REPLACE VIEW improvements AS
SELECT * REPLACE (nullif(individual, $NONE) AS individual) FROM _improvements;
