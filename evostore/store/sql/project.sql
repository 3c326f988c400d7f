-- Fills the projections from the new_ twins of the log's tables: one segment, or the whole log.

INSERT INTO _runs BY NAME
SELECT run_id, maximize_each, started.* REPLACE (
        -- On the raw scale, these two problems of ioh are built-in ones.
        CASE WHEN (lower(started.problem), started.function_id, started.maximize)
            IN (('onemax', 1, true), ('leadingones', 2, true))
        THEN lower(started.problem) ELSE started.problem END AS problem),
    origin.provenance.file AS source_file, origin.provenance.index AS source_index,
    origin.provenance.location AS source_location,
    coalesce(origin.provenance.source_sample, started.sample) AS source_sample,
    -- In an imported log that has no generations, the events count its records instead.
    origin.provenance.generations IS NOT FALSE AS has_generations,
    CASE WHEN origin.settings.engine IS NOT NULL THEN origin.settings.stop_at_target END
        AS stops_at_target
FROM (
    SELECT run_id, json_transform(json_extract(detail, 'maximize'), '["BOOLEAN"]') AS maximize_each,
        json_transform(detail, '{
        "uuid": "VARCHAR", "key": "VARCHAR", "sample": "VARCHAR", "experiment": "VARCHAR",
        "engine": "VARCHAR", "controller": "VARCHAR", "algorithm": "VARCHAR", "problem": "VARCHAR",
        "n": "INTEGER", "instance": "BIGINT", "function_id": "BIGINT", "seed": "BIGINT",
        "budget": "BIGINT", "target": "DOUBLE", "optimum": "DOUBLE", "maximize": "BOOLEAN",
        "genome": "VARCHAR", "resolution": "VARCHAR", "parentage": "VARCHAR",
        "started_at": "TIMESTAMP", "settings": "JSON", "provenance": "JSON",
        "configuration": "JSON", "resumed_from": "VARCHAR"}') AS started,
        json_transform(detail, '{
        "provenance": {
            "file": "VARCHAR", "location": "VARCHAR", "index": "INTEGER", "generations": "BOOLEAN",
            "source_sample": "VARCHAR"},
        "settings": {"engine": "JSON", "stop_at_target": "BOOLEAN"}}') AS origin
    FROM new_marks WHERE kind = 'started'
);

INSERT INTO _endings BY NAME
SELECT run_id, unnest(json_transform(detail,
    '{"status": "VARCHAR", "stop_reason": "VARCHAR", "seconds": "DOUBLE", "error": "VARCHAR"}'))
FROM new_marks WHERE kind = 'ended';

INSERT INTO _retractions BY NAME
SELECT run_id, detail ->> 'reason' AS retraction FROM new_marks WHERE kind = 'retracted';

-- A true_fitness is always in the same segment as its evaluation.
CREATE OR REPLACE TEMP TABLE new_milestones AS
SELECT s.run_id, s.generation, s.evaluation, s.individual,
    coalesce(t.value, s.fitness) AS fitness
FROM (FROM _both('new_steps', 'new_trials') WHERE code & $IMPROVED != 0) s
LEFT JOIN (FROM new_notes WHERE code & $KIND = $TRUE_FITNESS) t USING (run_id, evaluation);

INSERT INTO _improvements BY NAME
FROM new_milestones ORDER BY run_id, evaluation;

INSERT INTO _progress BY NAME
FROM (
    SELECT run_id, max(evaluation) AS evaluations, max(generation) AS generations,
        max(CASE WHEN individual = 0 AND code & $BIRTH = $CREATION THEN words[1] END)
            AS first_length,
        min(evaluation) FILTER (code & $HIT != 0) AS hit_at,
        min(generation) FILTER (code & $HIT != 0) AS hit_generation
    FROM _both('new_steps', 'new_trials') GROUP BY run_id
) LEFT JOIN (
    SELECT run_id, max(evaluation) AS best_at, arg_max(fitness, evaluation) AS best_fitness,
        count(*) AS improvement_count
    FROM new_milestones GROUP BY run_id
) USING (run_id);
