-- Projections that are too large to be worth a primary key. The rest are in catalog.py.

-- How far each run got in each segment.
CREATE OR REPLACE TABLE _progress (
    run_id INTEGER, evaluations BIGINT, generations INTEGER, first_length INTEGER,
    best_at BIGINT, best_fitness DOUBLE, improvement_count BIGINT, hit_at BIGINT,
    hit_generation INTEGER, problem_suffix VARCHAR, is_misrecorded BOOLEAN
);

CREATE OR REPLACE TABLE _improvements (
    run_id INTEGER, generation INTEGER, evaluation BIGINT, individual INTEGER, fitness DOUBLE
);

-- A cache that engines fill as they run. See events/keyframes.py.
CREATE OR REPLACE TABLE _keyframes (
    run_id INTEGER, population INTEGER, generation INTEGER, individual INTEGER, words UINTEGER[]
);

CREATE OR REPLACE TABLE _diversity (
    run_id INTEGER, window_size INTEGER, population INTEGER, generation INTEGER,
    evaluations BIGINT, size INTEGER, unique_fraction DOUBLE, unique_fitness_fraction DOUBLE,
    mean_edit_distance DOUBLE, normalized_edit_distance DOUBLE,
    mean_hamming DOUBLE, normalized_hamming DOUBLE, locus_entropy DOUBLE,
    coordinate_std DOUBLE, rms_distance DOUBLE, centroid_distance DOUBLE, reason VARCHAR
);

-- All estimators at once, since they share the distances. `reason` holds for all of them.
CREATE OR REPLACE TABLE _dimension (
    run_id INTEGER, window_size INTEGER, population INTEGER, generation INTEGER,
    evaluations BIGINT, size INTEGER, distinct_count INTEGER, points_used INTEGER,
    default_estimator VARCHAR, participation DOUBLE, capped BOOLEAN, tie_fraction DOUBLE,
    twonn DOUBLE, twonn_paper DOUBLE, twonn_origin DOUBLE, twonn_mle DOUBLE,
    reason VARCHAR, twonn_reason VARCHAR
);
