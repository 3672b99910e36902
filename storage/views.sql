-- Views over Optuna's tables and pssp-opt's. `pssp-opt storage setup` installs them.
-- Times are in UTC.

CREATE OR REPLACE VIEW pssp_trials AS
SELECT
    s.study_name AS study,
    t.number AS trial,
    a.stored ->> 'outcome' AS outcome,
    v.value AS score,
    (
        SELECT jsonb_object_agg(
            p.param_name,
            -- Optuna stores a choice as its index in the list.
            coalesce(
                p.distribution_json::jsonb #> ARRAY['attributes', 'choices', p.param_value::text],
                to_jsonb(p.param_value)
            )
        )
        FROM trial_params AS p
        WHERE p.trial_id = t.trial_id
    ) AS params,
    a.stored ->> 'cause' AS cause,
    a.stored ->> 'reason' AS reason,
    a.stored ->> 'worker' AS worker_id,
    a.stored #>> '{facts,host}' AS host,
    t.datetime_start AS started,
    t.datetime_complete AS ended,
    -- Null unless the study has a cost among its objectives.
    c.value AS cost
FROM trials AS t
JOIN studies AS s USING (study_id)
JOIN (
    SELECT trial_id, value_json::json AS stored FROM trial_system_attributes WHERE key = 'pssp_opt'
) AS a USING (trial_id)
LEFT JOIN trial_values AS v ON v.trial_id = t.trial_id AND v.objective = 0
    -- A paused trial's value is an early score.
    AND t.state = 'COMPLETE'
LEFT JOIN trial_values AS c ON c.trial_id = t.trial_id AND c.objective = 1;

CREATE OR REPLACE VIEW pssp_leaderboard AS
SELECT
    study,
    row_number() OVER (PARTITION BY study ORDER BY score DESC, trial) AS place,
    trial,
    score,
    params,
    cost
FROM pssp_trials
WHERE outcome = 'complete';

CREATE OR REPLACE VIEW pssp_failures AS
SELECT study, trial, outcome, cause, reason, host, params, ended
FROM pssp_trials
WHERE outcome IN ('failed', 'interrupted');

CREATE OR REPLACE VIEW pssp_worker_activity AS
SELECT
    s.study_name AS study,
    w.host,
    w.pid,
    w.device,
    NOT w.has_left AND extract(EPOCH FROM now()) - w.heartbeat <= w.grace AS is_alive,
    to_timestamp(w.heartbeat) AT TIME ZONE 'UTC' AS last_heard,
    max(t.trial) FILTER (WHERE t.outcome = 'running') AS running_trial,
    count(*) FILTER (WHERE t.outcome IN ('complete', 'pruned', 'failed')) AS finished_trials
FROM pssp_workers AS w
JOIN studies AS s USING (study_id)
LEFT JOIN pssp_trials AS t USING (worker_id)
GROUP BY s.study_name, w.worker_id;
