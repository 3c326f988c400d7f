-- Which runs the statistics count, and how far each is known. docs/statistics.md gives the rules.

-- Higher is better.
CREATE OR REPLACE MACRO _score(fitness, maximize) AS
CASE WHEN maximize THEN fitness ELSE -fitness END;

-- Why a run is no sample, whatever other runs there are of the same draw.
CREATE OR REPLACE VIEW _exclusions AS
SELECT *, CASE
    WHEN uuid IN (SELECT resumed_from FROM _runs ANTI JOIN _retractions USING (run_id))
        THEN 'resumed'
    WHEN status != 'finished' THEN status
    WHEN is_misrecorded THEN 'misrecorded' END AS exclusion
FROM _catalog;

CREATE OR REPLACE VIEW _finished AS
SELECT run_id, label AS algorithm, problem, n, instance, maximize, seed, sample, budget, target,
    optimum, stop_reason, evaluations, generations, best_fitness, best_at, improvement_count,
    hit_at, resolution, started_at, experiment, source_file, source_location, source_index,
    _exclusions.algorithm AS name, engine = 'imported' AS is_imported
FROM _exclusions JOIN _labels USING (run_id) WHERE exclusion IS NULL
-- An export names its sample, so it needs no comparison of events. The longest copy counts.
QUALIFY NOT is_imported OR started_at = arg_max(started_at, (evaluations, NOT is_imported, started_at))
    OVER (PARTITION BY source_sample, label, problem, n, maximize);

-- The next four macros are the stages of `_draws`, and take the names of its tables.

-- A pair (shorter, longer) claims that the first run is a prefix of the second. Cheap joins propose
-- pairs, so that events are read only for the few that remain.
CREATE OR REPLACE MACRO _propose_prefixes(candidates) AS TABLE
WITH rounded AS MATERIALIZED (
    -- To the ten decimals of ioh's files. `opening` stands for the first three improvements.
    SELECT run_id, group_id, evaluation, round(fitness, 10) AS fitness, opening,
        evaluation = best_at AS is_best
    FROM query_table(candidates) c JOIN _improvements USING (run_id) JOIN (
        SELECT run_id, hash(arg_min((evaluation, round(fitness, 10)), evaluation, 3)) AS opening
        FROM _improvements SEMI JOIN query_table(candidates) c USING (run_id)
        GROUP BY run_id HAVING count(*) >= 3
    ) USING (run_id)
)
-- The same index in a file, or the same seed, is evidence beyond the trajectory.
SELECT a.run_id AS shorter, b.run_id AS longer, true AS has_same_origin
FROM query_table(candidates) a
JOIN query_table(candidates) b USING (group_id, source_location, source_index)
WHERE b.resolution != 'final'
UNION ALL
-- Release 1 stored only the file's name.
SELECT a.run_id, b.run_id, true FROM query_table(candidates) a
JOIN query_table(candidates) b USING (group_id, experiment, source_file, best_at, best_fitness)
WHERE a.source_location IS NULL AND b.source_location IS NOT NULL
UNION ALL
SELECT a.run_id, b.run_id, true
FROM query_table(candidates) a JOIN query_table(candidates) b USING (group_id, seed)
UNION ALL
SELECT run_id, latest_copy, false FROM query_table(candidates)
UNION ALL
SELECT a.run_id, b.run_id, false
FROM rounded a JOIN rounded b USING (group_id, opening, evaluation, fitness) WHERE a.is_best;

-- The pairs whose improvements agree. Equal rows cancel in the XOR of their hashes.
CREATE OR REPLACE MACRO _match_improvements(candidates) AS TABLE
-- Independent runs can be equal too, unless their values are distinctive.
SELECT pairs.*, bool_or(has_same_origin)
    OR count(*) FILTER (fitness != round(fitness, 4)) >= 2 * 3
    OR (bool_or(is_imported) AND count(fitness) >= 2 * 20) AS is_distinctive
FROM (
    SELECT shorter, longer, a.evaluations AS length, a.generations AS last_generation,
        bool_or(has_same_origin) AS has_same_origin, a.is_imported OR b.is_imported AS is_imported,
        a.digest = b.digest AS has_same_digest, b.recency - a.recency AS distance,
        -- An imported log may hold nothing but the improvements of a recorded run.
        a.digest != b.digest AND a.is_imported = b.is_imported AS compares_events
    FROM _propose_prefixes(candidates)
    JOIN query_table(candidates) a ON a.run_id = shorter
    JOIN query_table(candidates) b ON b.run_id = longer
    WHERE a.started_at != b.started_at AND coalesce(a.seed = b.seed, true)
        AND (a.algorithm = b.algorithm OR (a.is_imported AND b.is_imported))
        AND (a.evaluations, NOT a.is_imported, a.recency)
            < (b.evaluations, NOT b.is_imported, b.recency)
    GROUP BY ALL
) pairs CROSS JOIN (VALUES (true), (false)) sides(is_shorter)
LEFT JOIN _improvements i
    ON i.run_id = CASE WHEN is_shorter THEN shorter ELSE longer END AND evaluation <= length
GROUP BY ALL
HAVING bit_xor(hash(evaluation, round(fitness, 10))) = 0
    AND (count(fitness) > 0 OR has_same_digest);

-- The pairs whose events agree: of those `matches`, and of each latest attempt with a longer one.
CREATE OR REPLACE MACRO _match_events(matches, attempts) AS TABLE
SELECT shorter, longer FROM _all_steps JOIN (
    SELECT *, unnest([shorter, longer]) AS run_id FROM (
        SELECT shorter, longer, length, last_generation FROM query_table(matches)
        WHERE compares_events
        UNION
        SELECT a.run_id, b.run_id, a.evaluations, a.generations
        FROM query_table(attempts) b JOIN query_table(attempts) a ON a.run_id = b.latest
        WHERE a.evaluations < b.evaluations AND a.stop_reason != 'algorithm')
) USING (run_id)
-- A budget may cut the last generation's births short, so there only evaluations are compared.
WHERE evaluation <= length AND (code & $EVALUATED != 0
    OR (code & $BIRTH != 0 AND generation < last_generation))
GROUP BY ALL HAVING bit_xor(hash(evaluation, individual, fitness, words)) = 0;

CREATE OR REPLACE MACRO _find_repeats(candidates, matches, event_matches) AS TABLE
WITH certain AS MATERIALIZED (
    FROM query_table(matches)
    WHERE (NOT compares_events OR (shorter, longer) IN (FROM query_table(event_matches)))
        AND (is_distinctive OR shorter IN (
            SELECT run_id FROM _all_steps
            WHERE seq < 256 AND code & ($BIRTH | $EVALUATED) != 0 AND run_id IN (
                SELECT shorter FROM query_table(matches) WHERE NOT (is_distinctive OR is_imported))
            GROUP BY run_id
            HAVING greatest(count(DISTINCT words), list_unique(flatten(list(words)))) >= 8))
)
SELECT shorter AS run_id FROM certain
UNION ALL
-- A script repeats its short runs too, each as many runs later as its distinctive ones.
SELECT a.run_id FROM query_table(candidates) a
JOIN (SELECT DISTINCT distance FROM certain WHERE has_same_digest AND NOT is_imported)
    ON NOT a.is_imported
JOIN query_table(candidates) b ON (b.recency, b.digest) = (a.recency + distance, a.digest);

-- One run for each draw. Of one configuration and seed the latest run counts, or a longer one of
-- which it is a prefix. The query is stored as text, since DuckDB 1.3 loses MATERIALIZED from a
-- view that a later version stored, and then takes minutes to plan a hundred copies of the catalog.
CREATE OR REPLACE VIEW _draws AS FROM query($$draws$$
WITH all_attempts AS MATERIALIZED (
    SELECT *, arg_max(run_id, recency) OVER (PARTITION BY group_id, algorithm, sample) AS latest,
        arg_max(run_id, recency) OVER (PARTITION BY group_id, digest) AS latest_copy
    FROM (
        SELECT *, row_number() OVER (ORDER BY started_at, run_id) AS recency,
            dense_rank() OVER (ORDER BY name, problem, n, instance, maximize) AS group_id
        FROM _finished JOIN _digests USING (run_id))
), matchable AS MATERIALIZED (
    -- The runs of one import share `started_at`, and are all independent.
    FROM all_attempts WHERE run_id = latest
    WINDOW own AS (PARTITION BY group_id)
    QUALIFY min(started_at) OVER own < max(started_at) OVER own
        AND bool_or(is_imported OR seed IS NULL) OVER own
), prefixes AS MATERIALIZED (
    FROM _match_improvements('matchable')
), event_prefixes AS MATERIALIZED (
    FROM _match_events('prefixes', 'all_attempts')
)
SELECT all_attempts.* FROM all_attempts
LEFT JOIN event_prefixes m ON (m.shorter, m.longer) = (latest, run_id)
WHERE (run_id = latest OR m.longer IS NOT NULL)
    AND latest NOT IN (FROM _find_repeats('matchable', 'prefixes', 'event_prefixes'))
QUALIFY row_number() OVER (PARTITION BY latest ORDER BY evaluations DESC, recency DESC) = 1
$$draws$$);

CREATE OR REPLACE VIEW _counted AS
WITH draws AS (
    SELECT *, min(run_id) OVER line AS line,
        -- A rounded fitness can equal the optimum too soon. The producer's hit is exact.
        coalesce(CASE WHEN target = optimum THEN hit_at > 0 ELSE best_fitness = optimum END, false)
            AS solved,
        -- A length that most runs of unknown ending share, and that none exceeds, is a budget.
        stop_reason = 'unknown' AND count(*) OVER alike > 1 AND (
            (evaluations = max(evaluations) OVER alike
                AND evaluations = quantile_disc(evaluations, 0.5) OVER alike)
            OR (generations > 0 AND generations = max(generations) OVER alike
                AND generations = quantile_disc(generations, 0.5) OVER alike)
        ) IS TRUE AS has_fixed_length,
        -- The target of most runs of the line, where none ranks as the hardest.
        -quantile_disc(-coalesce(_score(target, maximize), 'Infinity'), 0.5)
            OVER (PARTITION BY algorithm, problem, n, maximize, instance) AS usual_goal,
        budget < max(coalesce(budget, 9223372036854775807)) OVER line AS has_smaller_budget,
        -- A run that states no optimum is on the same problem as those that do.
        CASE WHEN min(optimum) OVER same_problem = max(optimum) OVER same_problem
            THEN min(optimum) OVER same_problem
            ELSE coalesce(optimum, min(optimum) OVER same_instance) END AS shared_optimum
    FROM _draws
    WINDOW line AS (PARTITION BY algorithm, problem, n, maximize),
        alike AS (PARTITION BY algorithm, problem, n, maximize, stop_reason),
        same_problem AS (PARTITION BY problem, n, maximize),
        same_instance AS (PARTITION BY problem, n, maximize, instance)
), censored AS (
    -- What may have kept a run from improving further. NULL if its last best holds for ever.
    SELECT *, CASE WHEN solved OR stop_reason = 'algorithm' THEN NULL
        WHEN has_fixed_length THEN 'budget' ELSE stop_reason END AS censoring,
        _score(target, maximize) < usual_goal AS has_easier_target
    FROM draws
)
SELECT run_id, line, algorithm, problem, n, maximize, seed, sample, budget, target, optimum,
    shared_optimum, evaluations, hit_at, resolution, solved, censoring, usual_goal,
    -- Beyond its budget, a run gives way to runs of its line with a larger one. Hits give way too,
    -- or only the lucky runs would remain. So does, everywhere, a run with an easier target.
    CASE WHEN has_easier_target
        AND bool_or(has_easier_target AND censoring = 'target') OVER (PARTITION BY line) THEN 0
    WHEN has_smaller_budget
        AND bool_or(has_smaller_budget AND censoring = 'budget') OVER (PARTITION BY line)
        THEN greatest(budget, evaluations) END AS counted_until,
    -- Where the line's curves end, if a budget cut it off.
    CASE WHEN bool_or(has_smaller_budget IS NOT TRUE AND censoring = 'budget')
        OVER (PARTITION BY line) THEN max(evaluations) OVER (PARTITION BY line) END AS known_until
FROM censored;

-- Those of them that have a fitness, and not several objectives. The samples that share a row of a
-- statistic share a `line`, which groups faster than their names.
CREATE OR REPLACE VIEW _samples AS FROM _counted WHERE maximize IS NOT NULL;

CREATE OR REPLACE VIEW samples AS
SELECT runs.* REPLACE (_counted.algorithm AS algorithm) FROM runs JOIN _counted USING (run_id)
ORDER BY run_id;
