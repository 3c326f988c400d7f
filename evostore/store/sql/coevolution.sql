-- Who collaborated with whom. All of it follows from evaluations, credits and the run's settings.

-- Lower is better, and NULL is worst.
CREATE OR REPLACE MACRO _loss(fitness, maximize) AS
CASE WHEN isnan(fitness) THEN NULL WHEN maximize THEN -fitness ELSE fitness END;

-- One row for each evaluation with collaborators.
CREATE OR REPLACE VIEW _teams AS
SELECT run_id, seq, generation, population, evaluation, individual, fitness, collaborators,
    (row_number() OVER (member ORDER BY evaluation) - 1)::INTEGER AS slot,
    row_number() OVER (member ORDER BY _loss(fitness, maximize) NULLS LAST, evaluation) = 1 AS used
FROM evaluations JOIN _runs USING (run_id) WHERE collaborators IS NOT NULL
WINDOW member AS (PARTITION BY run_id, generation, individual);

-- The rules of the built-in engine. A recorded loop has none.
CREATE OR REPLACE VIEW _rules AS
SELECT run_id, json_extract_string(settings, '$$.engine.collaborators[*]') AS rules,
    json_extract_string(settings, '$$.engine.tournament_size') AS tournament
FROM _runs;

CREATE OR REPLACE MACRO _rule(rules, generation, slot) AS
CASE WHEN len(rules) > 0 THEN
    CASE WHEN generation = 0 THEN 'random' ELSE rules[least(slot + 1, len(rules))] END
END;

CREATE OR REPLACE VIEW collaborations AS
WITH credits AS (
    SELECT run_id, seq, individual, value, rank() OVER (
        PARTITION BY run_id, generation, population ORDER BY _loss(value, maximize) NULLS LAST
    )::INTEGER AS rank
    FROM metrics JOIN _runs USING (run_id) WHERE name = 'credit'
)
SELECT t.run_id, t.seq, generation, population, evaluation, t.individual, slot,
    _rule(rules, generation, slot) AS rule,
    CASE WHEN rule = 'tournament' THEN try_cast(tournament AS INTEGER) END AS tournament_size,
    collaborator, c.value AS collaborator_credit, c.rank AS collaborator_rank, fitness, used
FROM (SELECT *, unnest(collaborators) AS collaborator FROM _teams) t
JOIN _rules r ON r.run_id = t.run_id
ASOF LEFT JOIN credits c ON c.run_id = t.run_id AND c.individual = collaborator AND t.seq > c.seq;

CREATE OR REPLACE VIEW collaborator_usage AS
SELECT run_id, generation, population, evaluations, slot, _rule(rules, generation, slot) AS rule,
    uses, uses / sum(uses) OVER (PARTITION BY run_id, generation, population) AS share
FROM (
    SELECT run_id, generation, population, slot, count(*) FILTER (used) AS uses,
        max(max(evaluation)) OVER (PARTITION BY run_id, generation, population) AS evaluations
    FROM _teams WHERE generation > 0 GROUP BY run_id, generation, population, slot
) JOIN _rules USING (run_id);
