-- pssp_worker runs studies but cannot delete one; pssp_reader is read-only.
-- `pssp-opt storage setup` installs them. Neither logs in until it is given a password, so a team
-- may instead give each person a login:  CREATE ROLE name LOGIN IN ROLE pssp_worker;

DO $$
BEGIN
    IF to_regrole('pssp_reader') IS NULL THEN
        CREATE ROLE pssp_reader;
    END IF;
    IF to_regrole('pssp_worker') IS NULL THEN
        CREATE ROLE pssp_worker;
    END IF;
END
$$;

GRANT SELECT ON
    alembic_version, version_info, pssp_format, pssp_workers,
    studies, study_directions, study_system_attributes, study_user_attributes,
    trials, trial_heartbeats, trial_intermediate_values, trial_params,
    trial_system_attributes, trial_user_attributes, trial_values,
    pssp_trials, pssp_leaderboard, pssp_failures, pssp_worker_activity
TO pssp_reader, pssp_worker;

GRANT INSERT, UPDATE ON
    pssp_workers,
    studies, study_directions, study_system_attributes, study_user_attributes,
    trials, trial_intermediate_values, trial_params,
    trial_system_attributes, trial_user_attributes, trial_values
TO pssp_worker;

GRANT DELETE ON pssp_workers TO pssp_worker;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO pssp_worker;
