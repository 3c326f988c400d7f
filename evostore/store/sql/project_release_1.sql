-- Marks the runs to which release 1 gave another fitness scale, direction or evaluation count than
-- they get now. It follows project.sql, and reads the same new_ tables.

CREATE OR REPLACE TEMP TABLE release_1_runs AS
FROM _runs WHERE NOT json_exists(provenance, '$$.release')
    AND run_id IN (SELECT run_id FROM new_ledger);

-- A spec ran on its PBO instance's shifted and scaled fitness. That is a problem of its own.
INSERT INTO _progress BY NAME
SELECT run_id, format(' [transformed instance {}]', instance) AS problem_suffix FROM release_1_runs
WHERE stops_at_target IS NOT NULL AND function_id BETWEEN 1 AND 25
    AND (instance > 1 OR NOT maximize) AND NOT json_exists(settings, '$$.code.problem');

INSERT INTO _progress BY NAME
SELECT run_id, true AS is_misrecorded FROM release_1_runs
WHERE parentage = 'unknown' AND (
    (starts_with(problem, 'CEC2013') AND maximize)
    OR (engine = 'imported' AND contains(settings ->> 'suite', 'constrained')));

-- A spec counted a fitness beyond its declared optimum, such as a lucky draw, as a hit.
INSERT INTO _progress BY NAME
SELECT DISTINCT run_id, true AS is_misrecorded FROM new_milestones JOIN release_1_runs USING (run_id)
WHERE stops_at_target IS NOT NULL AND json_exists(settings, '$$.code.problem')
    AND (CASE WHEN maximize THEN fitness - optimum ELSE optimum - fitness END)
        > 1e-6 * greatest(1, abs(optimum));

-- The ioh adapter, whose runs have no generations, logged a penalized BBOB point with its offset.
INSERT INTO _progress BY NAME
SELECT run_id, true AS is_misrecorded FROM new_steps SEMI JOIN (
    FROM release_1_runs WHERE parentage = 'unknown' AND engine != 'imported' AND genome = 'reals'
        AND function_id IN (4, 16, 17, 18, 23, 24)
) USING (run_id)
GROUP BY run_id
HAVING max(generation) = 0 AND bool_or(CASE WHEN code & $BIRTH = $CREATION THEN list_bool_or(
    list_transform(range(1, words[1] + 1), lambda i: abs(_objective(words, i)) > 5)) END);
