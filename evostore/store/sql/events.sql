-- The public views of the log. Names that start with an underscore are private.

CREATE OR REPLACE MACRO _name(code) AS ((code >> $NAME_SHIFT) & $MAX_ID)::INTEGER;
CREATE OR REPLACE MACRO _population(code) AS (code >> $POPULATION_SHIFT)::INTEGER;

CREATE OR REPLACE MACRO _has_objectives(code) AS code & ($BIRTH | $GENE) = $OBJECTIVES;
-- Through BIT, a cast keeps the bits and not the value.
CREATE OR REPLACE MACRO _objective(words, i) AS
(words[2 * i + 1]::UBIGINT * 4294967296 + words[2 * i])::UBIGINT::BIT::DOUBLE;

CREATE OR REPLACE MACRO _both(steps, trials) AS TABLE
FROM query_table(steps) UNION ALL BY NAME
SELECT *, individual AS generation, individual::BIGINT + 1 AS evaluation FROM query_table(trials);

CREATE OR REPLACE VIEW _all_steps AS FROM _both('_steps', '_trials');

CREATE OR REPLACE VIEW creations AS
SELECT run_id, seq, generation, _population(code) AS population, individual,
    words[1]::INTEGER AS length
FROM _all_steps WHERE code & $BIRTH = $CREATION;

CREATE OR REPLACE VIEW mutations AS
SELECT s.run_id, s.seq, s.generation, _population(s.code) AS population, s.individual, s.parent,
    o.text AS operator,
    (CASE s.code & $FORM
        WHEN $LOCI THEN CASE s.code & $GENE
            WHEN $BIT THEN words
            WHEN $INTEGER THEN words[:len(words) // 2]
            ELSE words[:len(words) // 3] END
        WHEN $MASK THEN list_filter(
            range($MASK_BITS * words[1]),
            lambda i: (words[2 + i // $MASK_BITS] >> (i % $MASK_BITS)) & 1 = 1)
        WHEN $WHOLE THEN range(words[1])
        ELSE range(words[1], words[1] + greatest(words[2], words[3]))
    END)::INTEGER[] AS loci,
    r.value AS rate
FROM _all_steps s
LEFT JOIN _texts o ON o.run_id = s.run_id AND o.id = _name(s.code)
LEFT JOIN _notes r ON r.run_id = s.run_id AND r.seq = s.rate_seq
WHERE s.code & $BIRTH = $MUTATION;

CREATE OR REPLACE VIEW crossovers AS
SELECT s.run_id, seq, generation, _population(code) AS population, individual,
    [parent] || list_transform(words[2:1 + words[1]], lambda back: individual - back::INTEGER)
        AS parents,
    o.text AS operator
FROM _all_steps s
LEFT JOIN _texts o ON o.run_id = s.run_id AND o.id = _name(code)
WHERE code & $BIRTH = $CROSSOVER;

CREATE OR REPLACE VIEW evaluations AS
SELECT run_id, seq + (code & $BIRTH != 0)::BIGINT AS seq, generation,
    _population(code) AS population, evaluation, nullif(individual, $NONE) AS individual,
    CASE WHEN code & $INVALID = 0 AND NOT (_has_objectives(code) AND isnan(fitness))
        THEN fitness END AS fitness,
    code & $IMPROVED != 0 AS improved, code & $HIT != 0 AS hit,
    CASE WHEN _has_objectives(code)
        THEN list_transform(range(1, words[1] + 1), lambda i: _objective(words, i))
    END AS objectives,
    CASE WHEN _has_objectives(code) THEN nullif(words[2 * words[1] + 2:], [])::INTEGER[]
        WHEN code & $BIRTH = 0 AND len(words) > 0 THEN words::INTEGER[] END AS collaborators,
    CASE WHEN code & $INVALID != 0 THEN 'no_phenotype'
        WHEN _has_objectives(code) AND isnan(fitness) THEN 'several_objectives' END AS reason
FROM _all_steps WHERE code & $EVALUATED != 0;

CREATE OR REPLACE VIEW selections AS
SELECT run_id, seq + 2 AS seq, generation, _population(code) AS population, individual,
    CASE WHEN code & $OUTCOME = $REPLACES THEN 'survived' ELSE 'rejected' END AS outcome
FROM _all_steps WHERE code & $BIRTH != 0 AND code & $OUTCOME != 0
UNION ALL
SELECT run_id, seq + 3, generation, _population(code), parent, 'removed'
FROM _all_steps WHERE code & $OUTCOME = $REPLACES
UNION ALL
SELECT run_id, seq + unnest(range(len(words))), generation, _population(code),
    individual - unnest(words)::INTEGER,
    CASE code & $OUTCOME
        WHEN $PARENT THEN 'parent' WHEN $SURVIVED THEN 'survived'
        WHEN $REMOVED THEN 'removed' ELSE 'rejected' END
FROM _all_steps WHERE code & $BIRTH = 0 AND code & $OUTCOME != 0;

CREATE OR REPLACE VIEW metrics AS
SELECT n.run_id, seq, generation, _population(code) AS population,
    nullif(individual, $NONE) AS individual, t.text AS name, value
FROM _notes n JOIN _texts t ON t.run_id = n.run_id AND t.id = _name(code)
WHERE code & $KIND IN ($METRIC, $TRUE_FITNESS);

CREATE OR REPLACE VIEW parameter_changes AS
SELECT n.run_id, seq, generation, _population(code) AS population, name.text AS name,
    lag(CASE WHEN n.text = $NONE THEN value END) OVER earlier AS old_value,
    CASE WHEN n.text = $NONE THEN value END AS new_value,
    lag(new.text) OVER earlier AS old_text,
    new.text AS new_text,
    why.text AS reason,
    CASE WHEN code & $KIND = $DECISION THEN json_object(
        'n', r.n, 'generation', generation - 1, 'evaluations', evaluation,
        'before', n.before, 'after', n.after,
        'fitness', CASE WHEN code & $KEPT != 0 THEN n.before ELSE n.after END,
        'trend', trend, 'offspring', offspring, 'successes', successes,
        'child', CASE WHEN code & $CHILD != 0 THEN child END,
        'best_rate', CASE WHEN code & $CHILD != 0 THEN best_rate END
    ) ELSE given.text::JSON END AS evidence
FROM _notes n
LEFT JOIN (SELECT run_id, max(first_length) AS n FROM _progress GROUP BY 1) r ON r.run_id = n.run_id
JOIN _texts name ON name.run_id = n.run_id AND name.id = _name(code)
LEFT JOIN _texts new ON new.run_id = n.run_id AND new.id = n.text
LEFT JOIN _texts why ON why.run_id = n.run_id AND why.id = n.reason
LEFT JOIN _texts given ON given.run_id = n.run_id AND given.id = n.evidence
WHERE code & $KIND IN ($PARAMETER, $DECISION)
WINDOW earlier AS (PARTITION BY n.run_id, _population(code), _name(code) ORDER BY seq);

CREATE OR REPLACE VIEW events AS
SELECT run_id, seq, generation, 0 AS population, kind, NULL::INTEGER AS individual,
    detail::JSON AS detail
FROM _marks
UNION ALL
SELECT run_id, seq, generation, population, 'creation', individual, json_object('length', length)
FROM creations
UNION ALL
SELECT run_id, seq, generation, population, 'mutation', individual,
    json_object('parent', parent, 'operator', operator, 'loci', loci, 'rate', rate)
FROM mutations
UNION ALL
SELECT run_id, seq, generation, population, 'crossover', individual,
    json_object('parents', parents, 'operator', operator)
FROM crossovers
UNION ALL
SELECT run_id, seq, generation, population, 'evaluation', individual, json_object(
    'evaluation', evaluation, 'fitness', fitness, 'improved', improved, 'hit', hit,
    'objectives', objectives, 'collaborators', collaborators, 'reason', reason)
FROM evaluations
UNION ALL
SELECT run_id, seq, generation, population, 'selection', individual, json_object('outcome', outcome)
FROM selections
UNION ALL
SELECT run_id, seq, generation, _population(code), 'standstill', NULL, json_object()
FROM _all_steps WHERE code & $OUTCOME = $UNCHANGED
UNION ALL
SELECT run_id, seq, generation, population, 'metric', individual,
    json_object('name', name, 'value', value)
FROM metrics
UNION ALL
SELECT run_id, seq, generation, population, 'parameter_change', NULL, json_object(
    'name', name, 'old_value', old_value, 'new_value', new_value, 'new_text', new_text,
    'reason', reason, 'evidence', evidence)
FROM parameter_changes
ORDER BY run_id, seq;
