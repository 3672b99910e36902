--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: studydirection; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.studydirection AS ENUM (
    'NOT_SET',
    'MINIMIZE',
    'MAXIMIZE'
);


--
-- Name: trialintermediatevaluetype; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.trialintermediatevaluetype AS ENUM (
    'FINITE',
    'INF_POS',
    'INF_NEG',
    'NAN'
);


--
-- Name: trialstate; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.trialstate AS ENUM (
    'RUNNING',
    'COMPLETE',
    'PRUNED',
    'FAIL',
    'WAITING'
);


--
-- Name: trialvaluetype; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.trialvaluetype AS ENUM (
    'FINITE',
    'INF_POS',
    'INF_NEG'
);


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: alembic_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: studies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.studies (
    study_id integer NOT NULL,
    study_name character varying(512) NOT NULL
);


--
-- Name: trial_params; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_params (
    param_id integer NOT NULL,
    trial_id integer,
    param_name character varying(512),
    param_value double precision,
    distribution_json text
);


--
-- Name: trial_system_attributes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_system_attributes (
    trial_system_attribute_id integer NOT NULL,
    trial_id integer,
    key character varying(512),
    value_json text
);


--
-- Name: trial_values; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_values (
    trial_value_id integer NOT NULL,
    trial_id integer NOT NULL,
    objective integer NOT NULL,
    value double precision,
    value_type public.trialvaluetype NOT NULL
);


--
-- Name: trials; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trials (
    trial_id integer NOT NULL,
    number integer,
    study_id integer,
    state public.trialstate NOT NULL,
    datetime_start timestamp without time zone,
    datetime_complete timestamp without time zone
);


--
-- Name: pssp_trials; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.pssp_trials AS
 SELECT s.study_name AS study,
    t.number AS trial,
    (a.stored ->> 'outcome'::text) AS outcome,
    v.value AS score,
    ( SELECT jsonb_object_agg(p.param_name, COALESCE(((p.distribution_json)::jsonb #> ARRAY['attributes'::text, 'choices'::text, (p.param_value)::text]), to_jsonb(p.param_value))) AS jsonb_object_agg
           FROM public.trial_params p
          WHERE (p.trial_id = t.trial_id)) AS params,
    (a.stored ->> 'cause'::text) AS cause,
    (a.stored ->> 'reason'::text) AS reason,
    (a.stored ->> 'worker'::text) AS worker_id,
    (a.stored #>> '{facts,host}'::text[]) AS host,
    t.datetime_start AS started,
    t.datetime_complete AS ended,
    c.value AS cost
   FROM ((((public.trials t
     JOIN public.studies s USING (study_id))
     JOIN ( SELECT trial_system_attributes.trial_id,
            (trial_system_attributes.value_json)::json AS stored
           FROM public.trial_system_attributes
          WHERE ((trial_system_attributes.key)::text = 'pssp_opt'::text)) a USING (trial_id))
     LEFT JOIN public.trial_values v ON (((v.trial_id = t.trial_id) AND (v.objective = 0))))
     LEFT JOIN public.trial_values c ON (((c.trial_id = t.trial_id) AND (c.objective = 1))));


--
-- Name: pssp_failures; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.pssp_failures AS
 SELECT pssp_trials.study,
    pssp_trials.trial,
    pssp_trials.outcome,
    pssp_trials.cause,
    pssp_trials.reason,
    pssp_trials.host,
    pssp_trials.params,
    pssp_trials.ended
   FROM public.pssp_trials
  WHERE (pssp_trials.outcome = ANY (ARRAY['failed'::text, 'interrupted'::text]));


--
-- Name: pssp_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pssp_format (
    version integer NOT NULL
);


--
-- Name: pssp_leaderboard; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.pssp_leaderboard AS
 SELECT pssp_trials.study,
    row_number() OVER (PARTITION BY pssp_trials.study ORDER BY pssp_trials.score DESC, pssp_trials.trial) AS place,
    pssp_trials.trial,
    pssp_trials.score,
    pssp_trials.params,
    pssp_trials.cost
   FROM public.pssp_trials
  WHERE (pssp_trials.outcome = 'complete'::text);


--
-- Name: pssp_worker_activity; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.pssp_worker_activity AS
SELECT
    NULL::character varying(512) AS study,
    NULL::text AS host,
    NULL::integer AS pid,
    NULL::text AS device,
    NULL::boolean AS is_alive,
    NULL::timestamp without time zone AS last_heard,
    NULL::integer AS running_trial,
    NULL::bigint AS finished_trials;


--
-- Name: pssp_workers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pssp_workers (
    worker_id character varying(32) NOT NULL,
    study_id integer NOT NULL,
    host text NOT NULL,
    pid integer NOT NULL,
    identity text NOT NULL,
    device text NOT NULL,
    grace double precision NOT NULL,
    started double precision NOT NULL,
    heartbeat double precision NOT NULL,
    proposing_since double precision,
    has_left boolean NOT NULL
);


--
-- Name: studies_study_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.studies_study_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: studies_study_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.studies_study_id_seq OWNED BY public.studies.study_id;


--
-- Name: study_directions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.study_directions (
    study_direction_id integer NOT NULL,
    direction public.studydirection NOT NULL,
    study_id integer NOT NULL,
    objective integer NOT NULL
);


--
-- Name: study_directions_study_direction_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.study_directions_study_direction_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: study_directions_study_direction_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.study_directions_study_direction_id_seq OWNED BY public.study_directions.study_direction_id;


--
-- Name: study_system_attributes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.study_system_attributes (
    study_system_attribute_id integer NOT NULL,
    study_id integer,
    key character varying(512),
    value_json text
);


--
-- Name: study_system_attributes_study_system_attribute_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.study_system_attributes_study_system_attribute_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: study_system_attributes_study_system_attribute_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.study_system_attributes_study_system_attribute_id_seq OWNED BY public.study_system_attributes.study_system_attribute_id;


--
-- Name: study_user_attributes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.study_user_attributes (
    study_user_attribute_id integer NOT NULL,
    study_id integer,
    key character varying(512),
    value_json text
);


--
-- Name: study_user_attributes_study_user_attribute_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.study_user_attributes_study_user_attribute_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: study_user_attributes_study_user_attribute_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.study_user_attributes_study_user_attribute_id_seq OWNED BY public.study_user_attributes.study_user_attribute_id;


--
-- Name: trial_heartbeats; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_heartbeats (
    trial_heartbeat_id integer NOT NULL,
    trial_id integer NOT NULL,
    heartbeat timestamp without time zone NOT NULL
);


--
-- Name: trial_heartbeats_trial_heartbeat_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trial_heartbeats_trial_heartbeat_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trial_heartbeats_trial_heartbeat_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trial_heartbeats_trial_heartbeat_id_seq OWNED BY public.trial_heartbeats.trial_heartbeat_id;


--
-- Name: trial_intermediate_values; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_intermediate_values (
    trial_intermediate_value_id integer NOT NULL,
    trial_id integer NOT NULL,
    step integer NOT NULL,
    intermediate_value double precision,
    intermediate_value_type public.trialintermediatevaluetype NOT NULL
);


--
-- Name: trial_intermediate_values_trial_intermediate_value_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trial_intermediate_values_trial_intermediate_value_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trial_intermediate_values_trial_intermediate_value_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trial_intermediate_values_trial_intermediate_value_id_seq OWNED BY public.trial_intermediate_values.trial_intermediate_value_id;


--
-- Name: trial_params_param_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trial_params_param_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trial_params_param_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trial_params_param_id_seq OWNED BY public.trial_params.param_id;


--
-- Name: trial_system_attributes_trial_system_attribute_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trial_system_attributes_trial_system_attribute_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trial_system_attributes_trial_system_attribute_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trial_system_attributes_trial_system_attribute_id_seq OWNED BY public.trial_system_attributes.trial_system_attribute_id;


--
-- Name: trial_user_attributes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_user_attributes (
    trial_user_attribute_id integer NOT NULL,
    trial_id integer,
    key character varying(512),
    value_json text
);


--
-- Name: trial_user_attributes_trial_user_attribute_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trial_user_attributes_trial_user_attribute_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trial_user_attributes_trial_user_attribute_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trial_user_attributes_trial_user_attribute_id_seq OWNED BY public.trial_user_attributes.trial_user_attribute_id;


--
-- Name: trial_values_trial_value_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trial_values_trial_value_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trial_values_trial_value_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trial_values_trial_value_id_seq OWNED BY public.trial_values.trial_value_id;


--
-- Name: trials_trial_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.trials_trial_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: trials_trial_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.trials_trial_id_seq OWNED BY public.trials.trial_id;


--
-- Name: version_info; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.version_info (
    version_info_id integer NOT NULL,
    schema_version integer,
    library_version character varying(256),
    CONSTRAINT version_info_version_info_id_check CHECK ((version_info_id = 1))
);


--
-- Name: studies study_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.studies ALTER COLUMN study_id SET DEFAULT nextval('public.studies_study_id_seq'::regclass);


--
-- Name: study_directions study_direction_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_directions ALTER COLUMN study_direction_id SET DEFAULT nextval('public.study_directions_study_direction_id_seq'::regclass);


--
-- Name: study_system_attributes study_system_attribute_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_system_attributes ALTER COLUMN study_system_attribute_id SET DEFAULT nextval('public.study_system_attributes_study_system_attribute_id_seq'::regclass);


--
-- Name: study_user_attributes study_user_attribute_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_user_attributes ALTER COLUMN study_user_attribute_id SET DEFAULT nextval('public.study_user_attributes_study_user_attribute_id_seq'::regclass);


--
-- Name: trial_heartbeats trial_heartbeat_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_heartbeats ALTER COLUMN trial_heartbeat_id SET DEFAULT nextval('public.trial_heartbeats_trial_heartbeat_id_seq'::regclass);


--
-- Name: trial_intermediate_values trial_intermediate_value_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_intermediate_values ALTER COLUMN trial_intermediate_value_id SET DEFAULT nextval('public.trial_intermediate_values_trial_intermediate_value_id_seq'::regclass);


--
-- Name: trial_params param_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_params ALTER COLUMN param_id SET DEFAULT nextval('public.trial_params_param_id_seq'::regclass);


--
-- Name: trial_system_attributes trial_system_attribute_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_system_attributes ALTER COLUMN trial_system_attribute_id SET DEFAULT nextval('public.trial_system_attributes_trial_system_attribute_id_seq'::regclass);


--
-- Name: trial_user_attributes trial_user_attribute_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_user_attributes ALTER COLUMN trial_user_attribute_id SET DEFAULT nextval('public.trial_user_attributes_trial_user_attribute_id_seq'::regclass);


--
-- Name: trial_values trial_value_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_values ALTER COLUMN trial_value_id SET DEFAULT nextval('public.trial_values_trial_value_id_seq'::regclass);


--
-- Name: trials trial_id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trials ALTER COLUMN trial_id SET DEFAULT nextval('public.trials_trial_id_seq'::regclass);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.alembic_version VALUES
	('v3.2.0.a');


--
-- Data for Name: pssp_format; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.pssp_format VALUES
	(2);


--
-- Data for Name: pssp_workers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.pssp_workers VALUES
	('ae3dd882580e4fc5a475cef3cc6958a9', 1, 'node1', 11364, '["1d71d146-0f78-44c3-a43d-92e9989233f7 pid:[4026531836]", 11364]', 'cpu', 120, 1799543852.973083, 1799543855.845455, NULL, true),
	('b03135d4660944789be8fc884304c419', 2, 'node1', 11476, '["1d71d146-0f78-44c3-a43d-92e9989233f7 pid:[4026531836]", 11476]', 'cpu', 120, 1799543863.501174, 1799543867.752038, NULL, true),
	('9b621472750d47329d213f6c3f67cf3d', 3, 'node1', 11616, '["1d71d146-0f78-44c3-a43d-92e9989233f7 pid:[4026531836]", 11616]', 'cpu', 120, 1799543877.257031, 1799543877.759261, NULL, true),
	('c8b4d7249d2e43758d02b318fa2b15c3', 4, 'node1', 11671, '["1d71d146-0f78-44c3-a43d-92e9989233f7 pid:[4026531836]", 11671]', 'cpu', 120, 1799543887.017024, 1799543889.282365, NULL, true);


--
-- Data for Name: studies; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.studies VALUES
	(1, 'confirmed'),
	(2, 'confirmed.confirm-1'),
	(3, 'window'),
	(4, 'paused');


--
-- Data for Name: study_directions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.study_directions VALUES
	(1, 'MAXIMIZE', 1, 0),
	(2, 'MAXIMIZE', 2, 0),
	(3, 'MAXIMIZE', 3, 0),
	(4, 'MAXIMIZE', 4, 0);


--
-- Data for Name: study_system_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.study_system_attributes VALUES
	(1, 1, 'pssp_opt', '{"format_version": 2, "uid": "6292f10585084b2fb0b364217f4a3978", "definition": {"task": {"model": "conv_lstm", "states": 8, "seed": 0, "objective": "q8", "last_stage": "conv_lstm", "inputs": ["pssm", "one_hot"], "language_model": null}, "stage_versions": {"conv_lstm": 1}, "fixed": {"conv_lstm.batch_residues": 150, "conv_lstm.epochs": 6, "conv_lstm.optimizer": "adam", "conv_lstm.schedule": "constant", "conv_lstm.momentum": 0.9, "conv_lstm.l2": 1e-06, "conv_lstm.weight_decay": 0.0, "conv_lstm.gradient_clip": 1.0, "conv_lstm.mixed_precision": true, "conv_lstm.average_weights": true, "conv_lstm.units": 6, "conv_lstm.blocks": 1, "conv_lstm.reach": 2, "conv_lstm.input_dropout": 0.0, "conv_lstm.dropout": 0.1}, "dimensions": {"conv_lstm.learning_rate": {"choices": [], "low": 0.005, "high": 0.03, "step": null, "log": true}}, "nested": {}, "queue": [], "sampler": "gp", "pruner": "race", "startup_trials": 9, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": null, "max_parameters": null, "max_predict_ms": null, "scheduler": "race", "prior": {"conv_lstm.learning_rate": 0.01}, "objectives": [], "sampler_options": {}, "pruner_options": {}}}'),
	(2, 1, 'pssp_opt.origin', '{"data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "edition": 2, "confirms": null, "limits": {"trials": 3, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}, "added_tests": [], "language_model": null, "state_folder": "/mnt/postgres-team/pssp-runs", "working_folder": "/mnt/postgres-team", "environments": [{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]}'),
	(3, 1, 'pssp_opt.stops', '0'),
	(4, 1, 'study:metric_names', '["validation q8"]'),
	(5, 2, 'pssp_opt', '{"format_version": 2, "uid": "b2f761364f9f43288acaae3a68d6c187", "definition": {"task": {"model": "conv_lstm", "states": 8, "seed": 0, "objective": "q8", "last_stage": "conv_lstm", "inputs": ["pssm", "one_hot"], "language_model": null}, "stage_versions": {"conv_lstm": 1}, "fixed": {"conv_lstm.batch_residues": 150, "conv_lstm.epochs": 6, "conv_lstm.optimizer": "adam", "conv_lstm.schedule": "constant", "conv_lstm.momentum": 0.9, "conv_lstm.l2": 1e-06, "conv_lstm.weight_decay": 0.0, "conv_lstm.gradient_clip": 1.0, "conv_lstm.mixed_precision": true, "conv_lstm.average_weights": true, "conv_lstm.units": 6, "conv_lstm.blocks": 1, "conv_lstm.reach": 2, "conv_lstm.input_dropout": 0.0, "conv_lstm.dropout": 0.1}, "dimensions": {"trial": {"choices": [4, 0], "low": 0, "high": 0, "step": null, "log": false}, "seed": {"choices": [1, 2], "low": 0, "high": 0, "step": null, "log": false}, "fold": {"choices": [0], "low": 0, "high": 0, "step": null, "log": false}}, "nested": {}, "queue": [], "sampler": "confirm", "pruner": "none", "startup_trials": 1, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": null, "max_parameters": null, "max_predict_ms": null, "scheduler": "confirmation", "prior": null, "objectives": [], "sampler_options": {}, "pruner_options": {}, "finalists": [{"trial": 4, "params": {"conv_lstm.learning_rate": 0.013628752978961213}, "search_score": 62.29802513464991, "cost": null}, {"trial": 0, "params": {"conv_lstm.learning_rate": 0.01}, "search_score": 61.93895870736086, "cost": null}], "fold_digests": [], "within": null, "cost_name": null, "best_score": 62.29802513464991}}'),
	(6, 2, 'pssp_opt.origin', '{"data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "edition": 2, "confirms": "6292f10585084b2fb0b364217f4a3978", "limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}, "added_tests": [], "language_model": null, "state_folder": "/mnt/postgres-team/pssp-runs", "working_folder": "/mnt/postgres-team", "environments": [{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]}'),
	(7, 2, 'pssp_opt.stops', '0'),
	(8, 2, 'study:metric_names', '["validation q8"]'),
	(9, 2, 'pssp_opt.verdict', '{"study": "confirmed", "confirmation": "confirmed.confirm-1", "objective": "q8", "seeds": [1, 2], "folds": null, "winner": {"trial": 0, "params": {"conv_lstm.learning_rate": 0.01}, "search_score": 61.93895870736086, "scores": [62.657091561938955, 64.27289048473968], "mean": 63.464991023339316, "interval": [42.90257664145288, 73.73032698613756], "dropped": null, "tied": true, "collapsed": [], "train_seconds": 0.7739992814999823, "parameters": 2684, "predict_ms": 4.12152154400194, "own_split_mean": 63.464991023339316, "overstated": -1.5260323159784548}, "best_search_score": 62.29802513464991, "tied": [0, 4], "cheapest": 0, "finalists": [{"trial": 0, "params": {"conv_lstm.learning_rate": 0.01}, "search_score": 61.93895870736086, "scores": [62.657091561938955, 64.27289048473968], "mean": 63.464991023339316, "interval": [42.90257664145288, 73.73032698613756], "dropped": null, "tied": true, "collapsed": [], "train_seconds": 0.7739992814999823, "parameters": 2684, "predict_ms": 4.12152154400194}, {"trial": 4, "params": {"conv_lstm.learning_rate": 0.013628752978961213}, "search_score": 62.29802513464991, "scores": [63.19569120287253, 63.19569120287253], "mean": 63.19569120287253, "interval": [63.19569120287253, 63.19569120287253], "dropped": null, "tied": true, "collapsed": [], "train_seconds": 1.1276965850000806, "parameters": 2684, "predict_ms": 4.206106822146097}], "within": null, "test": {"held-out": {"chains": 10, "residues": 563, "q3": 69.09413854351688, "sov3": 54.63092319475861, "sov3_pooled": 51.41554786674649, "per_state3": {"H": 77.51937984496124, "E": 38.793103448275865, "C": 76.19047619047619}, "q8": 55.772646536412076, "sov8": 48.83924986091712, "sov8_pooled": 50.08719967771692, "per_state8": {"H": 83.19327731092437, "G": 0.0, "I": 0.0, "E": 41.81818181818182, "B": 0.0, "T": 2.0833333333333335, "S": 0.0, "C": 61.607142857142854}, "intervals": {"q3": [60.082828002555054, 79.59740642481619], "sov3": [42.83227168099812, 66.05268471888505], "q8": [40.7560761252125, 73.08882073278221], "sov8": [36.19127757969978, 60.64208381756962]}, "confusion3": {"H": {"H": 200, "E": 21, "C": 37}, "E": {"H": 41, "E": 45, "C": 30}, "C": {"H": 25, "E": 20, "C": 144}}, "confusion8": {"H": {"H": 198, "G": 0, "I": 0, "E": 20, "B": 0, "T": 0, "S": 0, "C": 20}, "G": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 7}, "I": {"H": 4, "G": 0, "I": 0, "E": 5, "B": 0, "T": 0, "S": 0, "C": 1}, "E": {"H": 43, "G": 0, "I": 0, "E": 46, "B": 0, "T": 0, "S": 0, "C": 21}, "B": {"H": 1, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 2}, "T": {"H": 12, "G": 0, "I": 0, "E": 8, "B": 0, "T": 1, "S": 0, "C": 27}, "S": {"H": 4, "G": 0, "I": 0, "E": 3, "B": 0, "T": 1, "S": 0, "C": 21}, "C": {"H": 19, "G": 0, "I": 0, "E": 23, "B": 0, "T": 1, "S": 0, "C": 69}}, "related": 0, "duplicates": 0, "unrelated": {"chains": 10, "residues": 563, "q3": 69.09413854351688, "sov3": 54.63092319475861, "sov3_pooled": 51.41554786674649, "per_state3": {"H": 77.51937984496124, "E": 38.793103448275865, "C": 76.19047619047619}, "q8": 55.772646536412076, "sov8": 48.83924986091712, "sov8_pooled": 50.08719967771692, "per_state8": {"H": 83.19327731092437, "G": 0.0, "I": 0.0, "E": 41.81818181818182, "B": 0.0, "T": 2.0833333333333335, "S": 0.0, "C": 61.607142857142854}, "intervals": {"q3": [60.082828002555054, 79.59740642481619], "sov3": [42.83227168099812, 66.05268471888505], "q8": [40.7560761252125, 73.08882073278221], "sov8": [36.19127757969978, 60.64208381756962]}, "confusion3": {"H": {"H": 200, "E": 21, "C": 37}, "E": {"H": 41, "E": 45, "C": 30}, "C": {"H": 25, "E": 20, "C": 144}}, "confusion8": {"H": {"H": 198, "G": 0, "I": 0, "E": 20, "B": 0, "T": 0, "S": 0, "C": 20}, "G": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 7}, "I": {"H": 4, "G": 0, "I": 0, "E": 5, "B": 0, "T": 0, "S": 0, "C": 1}, "E": {"H": 43, "G": 0, "I": 0, "E": 46, "B": 0, "T": 0, "S": 0, "C": 21}, "B": {"H": 1, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 2}, "T": {"H": 12, "G": 0, "I": 0, "E": 8, "B": 0, "T": 1, "S": 0, "C": 27}, "S": {"H": 4, "G": 0, "I": 0, "E": 3, "B": 0, "T": 1, "S": 0, "C": 21}, "C": {"H": 19, "G": 0, "I": 0, "E": 23, "B": 0, "T": 1, "S": 0, "C": 69}}}, "seeds": {"q3": {"scores": [69.09413854351688, 64.83126110124334], "mean": 66.9626998223801, "interval": [39.88020304900597, 94.04519659575423]}, "sov3": {"scores": [54.63092319475861, 50.84454700132453], "mean": 52.73773509804157, "interval": [28.682499537065958, 76.79297065901719]}, "q8": {"scores": [55.772646536412076, 53.99644760213144], "mean": 54.88454706927176, "interval": [43.60017341369923, 66.16892072484428]}, "sov8": {"scores": [48.83924986091712, 48.24209394972486], "mean": 48.54067190532099, "interval": [44.74687927180808, 52.3344645388339]}}, "unrelated_seeds": {"q3": {"scores": [69.09413854351688, 64.83126110124334], "mean": 66.9626998223801, "interval": [39.88020304900597, 94.04519659575423]}, "sov3": {"scores": [54.63092319475861, 50.84454700132453], "mean": 52.73773509804157, "interval": [28.682499537065958, 76.79297065901719]}, "q8": {"scores": [55.772646536412076, 53.99644760213144], "mean": 54.88454706927176, "interval": [43.60017341369923, 66.16892072484428]}, "sov8": {"scores": [48.83924986091712, 48.24209394972486], "mean": 48.54067190532099, "interval": [44.74687927180808, 52.3344645388339]}}, "ensemble": {"chains": 10, "residues": 563, "q3": 69.9822380106572, "sov3": 58.843086865173156, "sov3_pooled": 57.1746533043067, "per_state3": {"H": 81.78294573643412, "E": 37.93103448275862, "C": 73.54497354497354}, "q8": 54.88454706927176, "sov8": 50.519963743694184, "sov8_pooled": 51.14299476290426, "per_state8": {"H": 85.71428571428571, "G": 0.0, "I": 0.0, "E": 39.09090909090909, "B": 0.0, "T": 2.0833333333333335, "S": 0.0, "C": 54.464285714285715}, "intervals": {"q3": [59.17633283028633, 81.7070257591144], "sov3": [47.58511033475835, 72.76601159268343], "q8": [39.208634617479554, 73.40836161111285], "sov8": [36.142701161239295, 66.86175778919275]}, "confusion3": {"H": {"H": 211, "E": 19, "C": 28}, "E": {"H": 44, "E": 44, "C": 28}, "C": {"H": 33, "E": 17, "C": 139}}, "confusion8": {"H": {"H": 204, "G": 0, "I": 0, "E": 15, "B": 0, "T": 0, "S": 0, "C": 19}, "G": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 7}, "I": {"H": 6, "G": 0, "I": 0, "E": 4, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 47, "G": 0, "I": 0, "E": 43, "B": 0, "T": 0, "S": 0, "C": 20}, "B": {"H": 1, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 2}, "T": {"H": 17, "G": 0, "I": 0, "E": 2, "B": 0, "T": 1, "S": 0, "C": 28}, "S": {"H": 8, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 19}, "C": {"H": 27, "G": 0, "I": 0, "E": 23, "B": 0, "T": 1, "S": 0, "C": 61}}, "related": 0, "duplicates": 0, "unrelated": {"chains": 10, "residues": 563, "q3": 69.9822380106572, "sov3": 58.843086865173156, "sov3_pooled": 57.1746533043067, "per_state3": {"H": 81.78294573643412, "E": 37.93103448275862, "C": 73.54497354497354}, "q8": 54.88454706927176, "sov8": 50.519963743694184, "sov8_pooled": 51.14299476290426, "per_state8": {"H": 85.71428571428571, "G": 0.0, "I": 0.0, "E": 39.09090909090909, "B": 0.0, "T": 2.0833333333333335, "S": 0.0, "C": 54.464285714285715}, "intervals": {"q3": [59.17633283028633, 81.7070257591144], "sov3": [47.58511033475835, 72.76601159268343], "q8": [39.208634617479554, 73.40836161111285], "sov8": [36.142701161239295, 66.86175778919275]}, "confusion3": {"H": {"H": 211, "E": 19, "C": 28}, "E": {"H": 44, "E": 44, "C": 28}, "C": {"H": 33, "E": 17, "C": 139}}, "confusion8": {"H": {"H": 204, "G": 0, "I": 0, "E": 15, "B": 0, "T": 0, "S": 0, "C": 19}, "G": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 7}, "I": {"H": 6, "G": 0, "I": 0, "E": 4, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 47, "G": 0, "I": 0, "E": 43, "B": 0, "T": 0, "S": 0, "C": 20}, "B": {"H": 1, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 2}, "T": {"H": 17, "G": 0, "I": 0, "E": 2, "B": 0, "T": 1, "S": 0, "C": 28}, "S": {"H": 8, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 19}, "C": {"H": 27, "G": 0, "I": 0, "E": 23, "B": 0, "T": 1, "S": 0, "C": 61}}}}, "source": "/mnt/postgres-team/held-out.parquet", "digest": "6db9d99c9b1adb9132ed58ed4978bc0c"}, "proteins": {"chains": 4, "residues": 215, "q3": 64.65116279069767, "sov3": 32.82261827615384, "sov3_pooled": 26.241058655221746, "per_state3": {"H": 66.23376623376623, "E": 43.75, "C": 66.66666666666667}, "q8": 57.2093023255814, "sov8": 24.7775072667314, "sov8_pooled": 22.326197053406993, "per_state8": {"H": 70.06802721088435, "G": 0.0, "I": null, "E": 72.72727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 48.0}, "intervals": {"q3": [30.952380952380953, 78.57142857142857], "sov3": [15.04424778761062, 67.84810126582278], "q8": [26.19047619047619, 80.95238095238095], "sov8": [11.41025641025641, 43.513513513513516]}, "confusion3": {"H": {"H": 102, "E": 27, "C": 25}, "E": {"H": 3, "E": 7, "C": 6}, "C": {"H": 9, "E": 6, "C": 30}}, "confusion8": {"H": {"H": 103, "G": 0, "I": 0, "E": 30, "B": 0, "T": 1, "S": 0, "C": 13}, "G": {"H": 5, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 2}, "I": {"H": 0, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 3, "G": 0, "I": 0, "E": 8, "B": 0, "T": 0, "S": 0, "C": 0}, "B": {"H": 1, "G": 0, "I": 0, "E": 4, "B": 0, "T": 0, "S": 0, "C": 0}, "T": {"H": 2, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 9}, "S": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 5}, "C": {"H": 5, "G": 0, "I": 0, "E": 7, "B": 0, "T": 1, "S": 0, "C": 12}}, "related": 0, "duplicates": 0, "unrelated": {"chains": 4, "residues": 215, "q3": 64.65116279069767, "sov3": 32.82261827615384, "sov3_pooled": 26.241058655221746, "per_state3": {"H": 66.23376623376623, "E": 43.75, "C": 66.66666666666667}, "q8": 57.2093023255814, "sov8": 24.7775072667314, "sov8_pooled": 22.326197053406993, "per_state8": {"H": 70.06802721088435, "G": 0.0, "I": null, "E": 72.72727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 48.0}, "intervals": {"q3": [30.952380952380953, 78.57142857142857], "sov3": [15.04424778761062, 67.84810126582278], "q8": [26.19047619047619, 80.95238095238095], "sov8": [11.41025641025641, 43.513513513513516]}, "confusion3": {"H": {"H": 102, "E": 27, "C": 25}, "E": {"H": 3, "E": 7, "C": 6}, "C": {"H": 9, "E": 6, "C": 30}}, "confusion8": {"H": {"H": 103, "G": 0, "I": 0, "E": 30, "B": 0, "T": 1, "S": 0, "C": 13}, "G": {"H": 5, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 2}, "I": {"H": 0, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 3, "G": 0, "I": 0, "E": 8, "B": 0, "T": 0, "S": 0, "C": 0}, "B": {"H": 1, "G": 0, "I": 0, "E": 4, "B": 0, "T": 0, "S": 0, "C": 0}, "T": {"H": 2, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 9}, "S": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 5}, "C": {"H": 5, "G": 0, "I": 0, "E": 7, "B": 0, "T": 1, "S": 0, "C": 12}}}, "seeds": {"q3": {"scores": [64.65116279069767, 74.88372093023256], "mean": 69.76744186046511, "interval": [4.758952512594561, 100.0]}, "sov3": {"scores": [32.82261827615384, 52.77026440136196], "mean": 42.7964413387579, "interval": [0.0, 100.0]}, "q8": {"scores": [57.2093023255814, 66.04651162790698], "mean": 61.627906976744185, "interval": [5.484211630855995, 100.0]}, "sov8": {"scores": [24.7775072667314, 46.77455660788994], "mean": 35.77603193731067, "interval": [0.0, 100.0]}}, "unrelated_seeds": {"q3": {"scores": [64.65116279069767, 74.88372093023256], "mean": 69.76744186046511, "interval": [4.758952512594561, 100.0]}, "sov3": {"scores": [32.82261827615384, 52.77026440136196], "mean": 42.7964413387579, "interval": [0.0, 100.0]}, "q8": {"scores": [57.2093023255814, 66.04651162790698], "mean": 61.627906976744185, "interval": [5.484211630855995, 100.0]}, "sov8": {"scores": [24.7775072667314, 46.77455660788994], "mean": 35.77603193731067, "interval": [0.0, 100.0]}}, "ensemble": {"chains": 4, "residues": 215, "q3": 72.55813953488372, "sov3": 44.02300344037632, "sov3_pooled": 41.23502623502623, "per_state3": {"H": 77.27272727272727, "E": 56.25, "C": 62.22222222222222}, "q8": 65.5813953488372, "sov8": 38.751796994734846, "sov8_pooled": 37.2269807280514, "per_state8": {"H": 82.99319727891157, "G": 0.0, "I": null, "E": 72.72727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 44.0}, "intervals": {"q3": [38.095238095238095, 90.47619047619048], "sov3": [15.555555555555555, 64.08008658008657], "q8": [35.714285714285715, 90.47619047619048], "sov8": [13.975308641975309, 51.85185185185185]}, "confusion3": {"H": {"H": 119, "E": 18, "C": 17}, "E": {"H": 4, "E": 9, "C": 3}, "C": {"H": 10, "E": 7, "C": 28}}, "confusion8": {"H": {"H": 122, "G": 0, "I": 0, "E": 19, "B": 0, "T": 1, "S": 0, "C": 5}, "G": {"H": 4, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 2}, "I": {"H": 0, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 3, "G": 0, "I": 0, "E": 8, "B": 0, "T": 0, "S": 0, "C": 0}, "B": {"H": 1, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 2}, "T": {"H": 2, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 9}, "S": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 5}, "C": {"H": 8, "G": 0, "I": 0, "E": 6, "B": 0, "T": 0, "S": 0, "C": 11}}, "related": 0, "duplicates": 0, "unrelated": {"chains": 4, "residues": 215, "q3": 72.55813953488372, "sov3": 44.02300344037632, "sov3_pooled": 41.23502623502623, "per_state3": {"H": 77.27272727272727, "E": 56.25, "C": 62.22222222222222}, "q8": 65.5813953488372, "sov8": 38.751796994734846, "sov8_pooled": 37.2269807280514, "per_state8": {"H": 82.99319727891157, "G": 0.0, "I": null, "E": 72.72727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 44.0}, "intervals": {"q3": [38.095238095238095, 90.47619047619048], "sov3": [15.555555555555555, 64.08008658008657], "q8": [35.714285714285715, 90.47619047619048], "sov8": [13.975308641975309, 51.85185185185185]}, "confusion3": {"H": {"H": 119, "E": 18, "C": 17}, "E": {"H": 4, "E": 9, "C": 3}, "C": {"H": 10, "E": 7, "C": 28}}, "confusion8": {"H": {"H": 122, "G": 0, "I": 0, "E": 19, "B": 0, "T": 1, "S": 0, "C": 5}, "G": {"H": 4, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 2}, "I": {"H": 0, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 3, "G": 0, "I": 0, "E": 8, "B": 0, "T": 0, "S": 0, "C": 0}, "B": {"H": 1, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 2}, "T": {"H": 2, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 9}, "S": {"H": 3, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 5}, "C": {"H": 8, "G": 0, "I": 0, "E": 6, "B": 0, "T": 0, "S": 0, "C": 11}}}}, "source": "/mnt/postgres-team/proteins.parquet:test", "digest": "5acce5342ad0a880288cf87c732b7744"}}, "mistakes": {"data": "the test chains of held-out", "states": 8, "confusion": [[198, 0, 0, 20, 0, 0, 0, 20], [3, 0, 0, 0, 0, 0, 0, 7], [4, 0, 0, 5, 0, 0, 0, 1], [43, 0, 0, 46, 0, 0, 0, 21], [1, 0, 0, 3, 0, 0, 0, 2], [12, 0, 0, 8, 0, 1, 0, 27], [4, 0, 0, 3, 0, 1, 0, 21], [19, 0, 0, 23, 0, 1, 0, 69]], "examples": [{"kind": "good", "id": "2QUPA", "accuracy": 91.04477611940298, "sequence": "GVSFSEVMGKQRDEKAYERLQALMSKIDDQGKLLSETRTIEELRKYKELVKEFVGDAVELGLRLEER", "observed": "CCCHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHCCHHHHHHHHHHHHHHHHHHHHHHHHHHTC", "predicted": "CCCCHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHCCEHHHHHHHHHHHHHHHHHHHHHHHEHHHH"}, {"kind": "typical", "id": "2XVCA", "accuracy": 55.357142857142854, "sequence": "HHHHHMITERELLDYIVNNGGFLDIEHFSKVYGVEKQEVVKLLEALKNKGLIAVES", "observed": "CCCSCCCCHHHHHHHHHHTTSEEEHHHHHHHHCCCHHHHHHHHHHHHHTTSEEEEC", "predicted": "HCCCHCEEHHHHHHHEEEECCEEEHHHECEEEECCCHHHHHHHHHHHHHHHHHHHC"}, {"kind": "bad", "id": "2W2NB", "accuracy": 32.6530612244898, "sequence": "NLYFQGAMGTNECLDNNGGCSYVCNDLKIGYECLCPDGFQLVAQRRCED", "observed": "CCCCSCCBSCCGGGTGGGGCSSEEECCSBSCEEECCTTCEEETTTEEEC", "predicted": "CEEECCEEEEECCCCCCCCCCCEEEECCCCEEEECCCCCCCCCCEEECC"}]}, "members": [{"params": {"trial": 0, "seed": 1, "fold": 0}, "stages": [{"name": "conv_lstm", "key": "9dcf3d5f630db0013bbc8a50d92f678c", "epochs": 6, "curve": [52.06463195691203, 53.50089766606822, 55.11669658886894, 61.22082585278277, 62.657091561938955, 55.11669658886894], "scores": {"chains": 10, "residues": 557, "q3": 71.27468581687612, "sov3": 54.94599440273843, "sov3_pooled": 40.48012894135343, "per_state3": {"H": 78.54785478547855, "E": 60.869565217391305, "C": 63.58024691358025}, "q8": 62.657091561938955, "sov8": 47.7330336025539, "sov8_pooled": 39.59690500504947, "per_state8": {"H": 82.10526315789474, "G": 0.0, "I": null, "E": 70.45454545454545, "B": 0.0, "T": 1.8867924528301887, "S": 0.0, "C": 57.77777777777778}}, "progress": 6.0, "seconds": 0.9623474219999935, "threads": 1, "pieces": 1, "weights": "a84b4f65bf6a6fcb43646a6feafc2c0d", "cached": false, "parameters": 2684, "predict_ms": 4.290922800887521, "diverged": false, "early_scores": [], "max_epochs": null}]}, {"params": {"trial": 0, "seed": 2, "fold": 0}, "stages": [{"name": "conv_lstm", "key": "4a402e58f777d35e591f8d1600398939", "epochs": 6, "curve": [51.34649910233393, 51.166965888689404, 51.34649910233393, 53.680430879712745, 61.57989228007181, 64.27289048473968], "scores": {"chains": 10, "residues": 557, "q3": 72.89048473967684, "sov3": 65.794653734455, "sov3_pooled": 58.13209305047826, "per_state3": {"H": 87.7887788778878, "E": 65.21739130434783, "C": 49.382716049382715}, "q8": 64.27289048473968, "sov8": 55.14369213972269, "sov8_pooled": 53.104580424706825, "per_state8": {"H": 91.2280701754386, "G": 0.0, "I": null, "E": 69.31818181818181, "B": 0.0, "T": 0.0, "S": 0.0, "C": 41.111111111111114}}, "progress": 6.0, "seconds": 0.5856511409999712, "threads": 1, "pieces": 1, "weights": "4273a0a79c90d87d51e5028550bd48d3", "cached": false, "parameters": 2684, "predict_ms": 3.9521202871163585, "diverged": false, "early_scores": [], "max_epochs": null}]}], "scored_on": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache"}}'),
	(10, 1, 'pssp_opt.confirmed_by', '"confirmed.confirm-1"'),
	(11, 3, 'pssp_opt', '{"format_version": 2, "uid": "d3521a2f6e0843d197a0093dbcd46c0f", "definition": {"task": {"model": "window_net", "states": 8, "seed": 0, "objective": "q8", "last_stage": "window", "inputs": ["pssm", "one_hot"], "language_model": null}, "stage_versions": {"window": 1}, "fixed": {"window.batch_residues": 150, "window.epochs": 6, "window.optimizer": "adam", "window.schedule": "constant", "window.momentum": 0.9, "window.l2": 1e-06, "window.weight_decay": 0.0, "window.gradient_clip": 1.0, "window.mixed_precision": true, "window.average_weights": true, "window.filters": 4}, "dimensions": {"window.learning_rate": {"choices": [], "low": 0.005, "high": 0.03, "step": null, "log": true}}, "nested": {}, "queue": [], "sampler": "gp", "pruner": "race", "startup_trials": 9, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": null, "max_parameters": null, "max_predict_ms": null, "scheduler": "race", "prior": {"window.learning_rate": 0.005}, "objectives": [], "sampler_options": {}, "pruner_options": {}}}'),
	(12, 3, 'pssp_opt.origin', '{"data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "edition": 2, "confirms": null, "limits": {"trials": 1, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}, "added_tests": [], "language_model": null, "state_folder": "/mnt/postgres-team/pssp-runs", "working_folder": "/mnt/postgres-team", "environments": [{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]}'),
	(13, 3, 'pssp_opt.stops', '0'),
	(14, 3, 'study:metric_names', '["validation q8"]'),
	(15, 4, 'pssp_opt', '{"format_version": 2, "uid": "757c5dfae0ec48c6bfbbe2daf65565f9", "definition": {"task": {"model": "dlbls_ss", "states": 8, "seed": 0, "objective": "q8", "last_stage": "bls", "inputs": ["pssm", "one_hot"], "language_model": null}, "stage_versions": {"blstm": 1, "sebtcn": 1, "bls": 1}, "fixed": {"blstm.batch_residues": 150, "blstm.epochs": 16, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.average_weights": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.average_weights": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_nodes": 20, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}, "dimensions": {"blstm.learning_rate": {"choices": [], "low": 0.0001, "high": 0.05, "step": null, "log": true}}, "nested": {}, "queue": [{"blstm.learning_rate": 0.03}], "sampler": "gp", "pruner": "race", "startup_trials": 9, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": null, "max_parameters": null, "max_predict_ms": null, "scheduler": "race", "prior": {"blstm.learning_rate": 0.03}, "objectives": [], "sampler_options": {}, "pruner_options": {}}}'),
	(16, 4, 'pssp_opt.origin', '{"data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "edition": 2, "confirms": null, "limits": {"trials": 12, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}, "added_tests": [], "language_model": null, "state_folder": "/mnt/postgres-team/pssp-runs", "working_folder": "/mnt/postgres-team", "environments": [{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]}'),
	(17, 4, 'pssp_opt.stops', '0'),
	(18, 4, 'study:metric_names', '["validation q8"]');


--
-- Data for Name: study_user_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.study_user_attributes VALUES
	(1, 1, 'model', '"conv_lstm"'),
	(2, 1, 'states', '8'),
	(3, 1, 'seed', '0'),
	(4, 1, 'objective', '"q8"'),
	(5, 1, 'last_stage', '"conv_lstm"'),
	(6, 1, 'fixed', '{"conv_lstm.batch_residues": 150, "conv_lstm.epochs": 6, "conv_lstm.optimizer": "adam", "conv_lstm.schedule": "constant", "conv_lstm.momentum": 0.9, "conv_lstm.l2": 1e-06, "conv_lstm.weight_decay": 0.0, "conv_lstm.gradient_clip": 1.0, "conv_lstm.mixed_precision": true, "conv_lstm.average_weights": true, "conv_lstm.units": 6, "conv_lstm.blocks": 1, "conv_lstm.reach": 2, "conv_lstm.input_dropout": 0.0, "conv_lstm.dropout": 0.1}'),
	(7, 1, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(8, 1, 'inherited', 'null'),
	(9, 1, 'edition', '2'),
	(10, 1, 'confirms', 'null'),
	(11, 1, 'limits', '{"trials": 3, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(12, 1, 'sources', '{"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}'),
	(13, 1, 'added_tests', '[]'),
	(14, 1, 'language_model', 'null'),
	(15, 1, 'state_folder', '"/mnt/postgres-team/pssp-runs"'),
	(16, 1, 'working_folder', '"/mnt/postgres-team"'),
	(17, 1, 'environments', '[{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]'),
	(18, 2, 'model', '"conv_lstm"'),
	(19, 2, 'states', '8'),
	(20, 2, 'seed', '0'),
	(21, 2, 'objective', '"q8"'),
	(22, 2, 'last_stage', '"conv_lstm"'),
	(23, 2, 'fixed', '{"conv_lstm.batch_residues": 150, "conv_lstm.epochs": 6, "conv_lstm.optimizer": "adam", "conv_lstm.schedule": "constant", "conv_lstm.momentum": 0.9, "conv_lstm.l2": 1e-06, "conv_lstm.weight_decay": 0.0, "conv_lstm.gradient_clip": 1.0, "conv_lstm.mixed_precision": true, "conv_lstm.average_weights": true, "conv_lstm.units": 6, "conv_lstm.blocks": 1, "conv_lstm.reach": 2, "conv_lstm.input_dropout": 0.0, "conv_lstm.dropout": 0.1}'),
	(24, 2, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(25, 2, 'inherited', 'null'),
	(26, 2, 'edition', '2'),
	(27, 2, 'confirms', '"6292f10585084b2fb0b364217f4a3978"'),
	(28, 2, 'limits', '{"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(29, 2, 'sources', '{"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}'),
	(30, 2, 'added_tests', '[]'),
	(31, 2, 'language_model', 'null'),
	(32, 2, 'state_folder', '"/mnt/postgres-team/pssp-runs"'),
	(33, 2, 'working_folder', '"/mnt/postgres-team"'),
	(34, 2, 'environments', '[{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]'),
	(35, 3, 'model', '"window_net"'),
	(36, 3, 'states', '8'),
	(37, 3, 'seed', '0'),
	(38, 3, 'objective', '"q8"'),
	(39, 3, 'last_stage', '"window"'),
	(40, 3, 'fixed', '{"window.batch_residues": 150, "window.epochs": 6, "window.optimizer": "adam", "window.schedule": "constant", "window.momentum": 0.9, "window.l2": 1e-06, "window.weight_decay": 0.0, "window.gradient_clip": 1.0, "window.mixed_precision": true, "window.average_weights": true, "window.filters": 4}'),
	(41, 3, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(42, 3, 'inherited', 'null'),
	(43, 3, 'edition', '2'),
	(44, 3, 'confirms', 'null'),
	(45, 3, 'limits', '{"trials": 1, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(46, 3, 'sources', '{"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}'),
	(47, 3, 'added_tests', '[]'),
	(48, 3, 'language_model', 'null'),
	(49, 3, 'state_folder', '"/mnt/postgres-team/pssp-runs"'),
	(50, 3, 'working_folder', '"/mnt/postgres-team"'),
	(51, 3, 'environments', '[{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]'),
	(52, 4, 'model', '"dlbls_ss"'),
	(53, 4, 'states', '8'),
	(54, 4, 'seed', '0'),
	(55, 4, 'objective', '"q8"'),
	(56, 4, 'last_stage', '"bls"'),
	(57, 4, 'fixed', '{"blstm.batch_residues": 150, "blstm.epochs": 16, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.average_weights": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.average_weights": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_nodes": 20, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}'),
	(58, 4, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(59, 4, 'inherited', 'null'),
	(60, 4, 'edition', '2'),
	(61, 4, 'confirms', 'null'),
	(62, 4, 'limits', '{"trials": 12, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(63, 4, 'sources', '{"train": ["/mnt/postgres-team/proteins.parquet"], "test": ["/mnt/postgres-team/held-out.parquet"]}'),
	(64, 4, 'added_tests', '[]'),
	(65, 4, 'language_model', 'null'),
	(66, 4, 'state_folder', '"/mnt/postgres-team/pssp-runs"'),
	(67, 4, 'working_folder', '"/mnt/postgres-team"'),
	(68, 4, 'environments', '[{"host": "node1", "processor": "Intel(R) Xeon(R) Processor", "versions": {"pssp-opt": "0.2.0.dev0", "Optuna": "5.1.0", "PyTorch": "2.13.0+cpu", "PyHMMER": "0.12.3", "Python": "3.11.7"}, "first_trial": 0}]');


--
-- Data for Name: trial_heartbeats; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: trial_intermediate_values; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_intermediate_values VALUES
	(1, 1, 1, 51.34649910233393, 'FINITE'),
	(2, 1, 2, 54.21903052064632, 'FINITE'),
	(3, 1, 3, 56.552962298025136, 'FINITE'),
	(4, 1, 4, 58.348294434470375, 'FINITE'),
	(5, 1, 5, 61.93895870736086, 'FINITE'),
	(6, 1, 6, 60.861759425493716, 'FINITE'),
	(7, 3, 1, 51.34649910233393, 'FINITE'),
	(8, 4, 1, 51.34649910233393, 'FINITE'),
	(9, 4, 2, 51.34649910233393, 'FINITE'),
	(10, 4, 3, 55.11669658886894, 'FINITE'),
	(11, 4, 4, 54.21903052064632, 'FINITE'),
	(12, 4, 5, 57.63016157989228, 'FINITE'),
	(13, 4, 6, 56.01436265709156, 'FINITE'),
	(14, 5, 1, 51.34649910233393, 'FINITE'),
	(15, 5, 2, 53.3213644524237, 'FINITE'),
	(16, 5, 3, 55.65529622980252, 'FINITE'),
	(17, 5, 4, 54.75763016157989, 'FINITE'),
	(18, 5, 5, 59.78456014362657, 'FINITE'),
	(19, 5, 6, 62.29802513464991, 'FINITE'),
	(20, 6, 1, 48.65350089766607, 'FINITE'),
	(21, 6, 2, 54.21903052064632, 'FINITE'),
	(22, 6, 3, 56.552962298025136, 'FINITE'),
	(23, 6, 4, 60.502692998204665, 'FINITE'),
	(24, 6, 5, 63.19569120287253, 'FINITE'),
	(25, 6, 6, 52.782764811490125, 'FINITE'),
	(26, 7, 1, 52.06463195691203, 'FINITE'),
	(27, 7, 2, 53.50089766606822, 'FINITE'),
	(28, 7, 3, 55.11669658886894, 'FINITE'),
	(29, 7, 4, 61.22082585278277, 'FINITE'),
	(30, 7, 5, 62.657091561938955, 'FINITE'),
	(31, 7, 6, 55.11669658886894, 'FINITE'),
	(32, 8, 1, 51.166965888689404, 'FINITE'),
	(33, 8, 2, 51.166965888689404, 'FINITE'),
	(34, 8, 3, 51.166965888689404, 'FINITE'),
	(35, 8, 4, 53.85996409335727, 'FINITE'),
	(36, 8, 5, 57.091561938958705, 'FINITE'),
	(37, 8, 6, 63.19569120287253, 'FINITE'),
	(38, 9, 1, 51.34649910233393, 'FINITE'),
	(39, 9, 2, 51.166965888689404, 'FINITE'),
	(40, 9, 3, 51.34649910233393, 'FINITE'),
	(41, 9, 4, 53.680430879712745, 'FINITE'),
	(42, 9, 5, 61.57989228007181, 'FINITE'),
	(43, 9, 6, 64.27289048473968, 'FINITE'),
	(44, 10, 1, 51.166965888689404, 'FINITE'),
	(45, 10, 2, 52.423698384201074, 'FINITE'),
	(46, 10, 3, 52.244165170556556, 'FINITE'),
	(47, 10, 4, 56.01436265709156, 'FINITE'),
	(48, 10, 5, 57.450628366247756, 'FINITE'),
	(49, 10, 6, 57.809694793536806, 'FINITE'),
	(50, 11, 1, 51.166965888689404, 'FINITE'),
	(51, 11, 2, 51.166965888689404, 'FINITE'),
	(52, 11, 3, 52.782764811490125, 'FINITE'),
	(53, 11, 4, 61.22082585278277, 'FINITE'),
	(54, 11, 5, 58.16876122082585, 'FINITE'),
	(55, 11, 6, 65.52962298025135, 'FINITE'),
	(56, 11, 7, 67.32495511669659, 'FINITE'),
	(57, 11, 8, 66.78635547576302, 'FINITE'),
	(58, 11, 9, 66.06822262118492, 'FINITE'),
	(59, 11, 10, 64.81149012567325, 'FINITE'),
	(60, 11, 11, 65.1705565529623, 'FINITE'),
	(61, 11, 12, 64.63195691202873, 'FINITE'),
	(62, 11, 13, 63.73429084380611, 'FINITE'),
	(63, 11, 14, 62.83662477558348, 'FINITE'),
	(64, 11, 15, 63.016157989228006, 'FINITE'),
	(65, 11, 16, 63.016157989228006, 'FINITE'),
	(66, 11, 1001, 51.166965888689404, 'FINITE'),
	(67, 11, 1002, 57.809694793536806, 'FINITE'),
	(68, 11, 1003, 61.759425493716336, 'FINITE'),
	(69, 11, 2001, 69.29982046678636, 'FINITE'),
	(70, 12, 1, 16.696588868940754, 'FINITE'),
	(71, 13, 1, 16.15798922800718, 'FINITE'),
	(72, 14, 1, 16.87612208258528, 'FINITE'),
	(73, 15, 1, 51.166965888689404, 'FINITE');


--
-- Data for Name: trial_params; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_params VALUES
	(1, 1, 'conv_lstm.learning_rate', 0.01, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.03, "log": true}}'),
	(2, 2, 'conv_lstm.learning_rate', 0.023230340401849067, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.03, "log": true}}'),
	(3, 3, 'conv_lstm.learning_rate', 0.013628752978961213, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.03, "log": true}}'),
	(4, 4, 'conv_lstm.learning_rate', 0.023230340401849067, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.03, "log": true}}'),
	(5, 5, 'conv_lstm.learning_rate', 0.013628752978961213, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.03, "log": true}}'),
	(6, 6, 'trial', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [4, 0]}}'),
	(7, 6, 'seed', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(8, 6, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(9, 7, 'trial', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [4, 0]}}'),
	(10, 7, 'seed', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(11, 7, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(12, 8, 'trial', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [4, 0]}}'),
	(13, 8, 'seed', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(14, 8, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(15, 9, 'trial', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [4, 0]}}'),
	(16, 9, 'seed', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(17, 9, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(18, 10, 'window.learning_rate', 0.005, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.03, "log": true}}'),
	(19, 11, 'blstm.learning_rate', 0.03, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.05, "log": true}}'),
	(20, 12, 'blstm.learning_rate', 0.0009210018077226591, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.05, "log": true}}'),
	(21, 13, 'blstm.learning_rate', 0.005144447255631357, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.05, "log": true}}'),
	(22, 14, 'blstm.learning_rate', 0.00019476816901255032, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.05, "log": true}}'),
	(23, 15, 'blstm.learning_rate', 0.05, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.05, "log": true}}');


--
-- Data for Name: trial_system_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_system_attributes VALUES
	(1, 1, 'pssp_opt', '{"params": {"conv_lstm.learning_rate": 0.01}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "9354d6f493aefeb5ff4f176d145b4a80", "epochs": 6, "curve": [51.34649910233393, 54.21903052064632, 56.552962298025136, 58.348294434470375, 61.93895870736086, 60.861759425493716], "scores": {"chains": 10, "residues": 557, "q3": 69.47935368043088, "sov3": 50.350280005837575, "sov3_pooled": 37.31994710700457, "per_state3": {"H": 80.52805280528052, "E": 48.91304347826087, "C": 60.49382716049383}, "q8": 61.93895870736086, "sov8": 41.14648257376244, "sov8_pooled": 31.651511544516477, "per_state8": {"H": 83.15789473684211, "G": 0.0, "I": null, "E": 60.22727272727273, "B": 0.0, "T": 7.547169811320755, "S": 0.0, "C": 56.666666666666664}}, "progress": 6.0, "seconds": 0.8106432659999427, "threads": 1, "pieces": 1, "weights": "0492533dac8d1db90746b6d9a3a1e274", "cached": false, "parameters": 2684, "predict_ms": 3.9326696587098207, "diverged": false, "early_scores": [[0.38461538461538464, 45.601436265709154], [1.5384615384615383, 52.06463195691203]], "max_epochs": null}], "proposed_by": "prior", "cause": null, "reason": "", "worker": "ae3dd882580e4fc5a475cef3cc6958a9", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 343, "peak_gpu_memory_mb": null}}'),
	(11, 2, 'pssp_opt', '{"params": {"conv_lstm.learning_rate": 0.023230340401849067}, "outcome": "paused", "stages": [{"name": "conv_lstm", "key": "876e49f128ce35f36611d6af07328170", "epochs": 6, "curve": [], "scores": {}, "progress": 0.38461538461538464, "seconds": 0.05200836500011974, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2684, "predict_ms": 6.791531418286004, "diverged": false, "early_scores": [[0.38461538461538464, 25.314183123877918]], "max_epochs": null}], "proposed_by": "random", "cause": null, "reason": "conv_lstm was 2 of 2 at 1/16 of its steps", "worker": "ae3dd882580e4fc5a475cef3cc6958a9", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 343, "peak_gpu_memory_mb": null}}'),
	(29, 5, 'pssp_opt', '{"params": {"conv_lstm.learning_rate": 0.013628752978961213}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "159bce4a30794e0350f15b0a16986c82", "epochs": 6, "curve": [51.34649910233393, 53.3213644524237, 55.65529622980252, 54.75763016157989, 59.78456014362657, 62.29802513464991], "scores": {"chains": 10, "residues": 557, "q3": 69.12028725314183, "sov3": 56.80096242373808, "sov3_pooled": 54.409424100769904, "per_state3": {"H": 87.7887788778878, "E": 27.17391304347826, "C": 58.02469135802469}, "q8": 62.29802513464991, "sov8": 50.71078744736179, "sov8_pooled": 49.47655687099063, "per_state8": {"H": 93.6842105263158, "G": 0.0, "I": null, "E": 36.36363636363637, "B": 0.0, "T": 1.8867924528301887, "S": 0.0, "C": 52.22222222222222}}, "progress": 6.0, "seconds": 0.8691762920000201, "threads": 1, "pieces": 1, "weights": "fffbbe4f4f36bc2d548e8ac3ec69ea54", "cached": false, "parameters": 2684, "predict_ms": 6.519737881591718, "diverged": false, "early_scores": [[0.38461538461538464, 51.166965888689404], [1.5384615384615383, 52.06463195691203]], "max_epochs": null}], "proposed_by": "near prior", "cause": null, "reason": "", "worker": "ae3dd882580e4fc5a475cef3cc6958a9", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 344, "peak_gpu_memory_mb": null}}'),
	(14, 3, 'pssp_opt', '{"params": {"conv_lstm.learning_rate": 0.013628752978961213}, "outcome": "paused", "stages": [{"name": "conv_lstm", "key": "159bce4a30794e0350f15b0a16986c82", "epochs": 6, "curve": [51.34649910233393], "scores": {"chains": 10, "residues": 557, "q3": 60.68222621184919, "sov3": 40.562332371864684, "sov3_pooled": 34.96068828993763, "per_state3": {"H": 93.72937293729373, "E": 0.0, "C": 33.333333333333336}, "q8": 51.34649910233393, "sov8": 32.683798744818446, "sov8_pooled": 35.59238340645731, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 1.1111111111111112}}, "progress": 1.5384615384615383, "seconds": 0.22620581199998924, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2684, "predict_ms": 6.519737881591718, "diverged": false, "early_scores": [[0.38461538461538464, 51.166965888689404], [1.5384615384615383, 52.06463195691203]], "max_epochs": null}], "proposed_by": "near prior", "cause": null, "reason": "conv_lstm was 2 of 2 at 1/4 of its steps", "worker": "ae3dd882580e4fc5a475cef3cc6958a9", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 343, "peak_gpu_memory_mb": null}}'),
	(19, 4, 'pssp_opt', '{"params": {"conv_lstm.learning_rate": 0.023230340401849067}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "876e49f128ce35f36611d6af07328170", "epochs": 6, "curve": [51.34649910233393, 51.34649910233393, 55.11669658886894, 54.21903052064632, 57.63016157989228, 56.01436265709156], "scores": {"chains": 10, "residues": 557, "q3": 65.35008976660683, "sov3": 49.9997333032549, "sov3_pooled": 41.36604753889888, "per_state3": {"H": 83.16831683168317, "E": 16.304347826086957, "C": 59.876543209876544}, "q8": 57.63016157989228, "sov8": 42.612498597584334, "sov8_pooled": 42.92858562507284, "per_state8": {"H": 90.87719298245614, "G": 0.0, "I": null, "E": 21.59090909090909, "B": 0.0, "T": 0.0, "S": 0.0, "C": 47.77777777777778}}, "progress": 6.0, "seconds": 0.8159901530002571, "threads": 1, "pieces": 1, "weights": "a1861d646cfc86c3a0a72f1916b8c4e5", "cached": false, "parameters": 2684, "predict_ms": 6.791531418286004, "diverged": false, "early_scores": [[0.38461538461538464, 25.314183123877918], [1.5384615384615383, 51.34649910233393]], "max_epochs": null}], "proposed_by": "random", "cause": null, "reason": "", "worker": "ae3dd882580e4fc5a475cef3cc6958a9", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 344, "peak_gpu_memory_mb": null}}'),
	(37, 6, 'pssp_opt', '{"params": {"trial": 4, "seed": 1, "fold": 0}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "657df34eaf058c50920030b35f9d4b14", "epochs": 6, "curve": [48.65350089766607, 54.21903052064632, 56.552962298025136, 60.502692998204665, 63.19569120287253, 52.782764811490125], "scores": {"chains": 10, "residues": 557, "q3": 71.27468581687612, "sov3": 56.356119056748966, "sov3_pooled": 44.83573686047908, "per_state3": {"H": 79.86798679867987, "E": 64.1304347826087, "C": 59.25925925925926}, "q8": 63.19569120287253, "sov8": 49.311126234293155, "sov8_pooled": 43.86410257110958, "per_state8": {"H": 83.50877192982456, "G": 0.0, "I": null, "E": 72.72727272727273, "B": 0.0, "T": 1.8867924528301887, "S": 0.0, "C": 54.44444444444444}}, "progress": 6.0, "seconds": 0.9884151420001217, "threads": 1, "pieces": 1, "weights": "2f35e984f93b83dc8112686191797291", "cached": false, "parameters": 2684, "predict_ms": 4.299836624566302, "diverged": false, "early_scores": [], "max_epochs": null}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "b03135d4660944789be8fc884304c419", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 343, "peak_gpu_memory_mb": null}}'),
	(45, 7, 'pssp_opt', '{"params": {"trial": 0, "seed": 1, "fold": 0}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "9dcf3d5f630db0013bbc8a50d92f678c", "epochs": 6, "curve": [52.06463195691203, 53.50089766606822, 55.11669658886894, 61.22082585278277, 62.657091561938955, 55.11669658886894], "scores": {"chains": 10, "residues": 557, "q3": 71.27468581687612, "sov3": 54.94599440273843, "sov3_pooled": 40.48012894135343, "per_state3": {"H": 78.54785478547855, "E": 60.869565217391305, "C": 63.58024691358025}, "q8": 62.657091561938955, "sov8": 47.7330336025539, "sov8_pooled": 39.59690500504947, "per_state8": {"H": 82.10526315789474, "G": 0.0, "I": null, "E": 70.45454545454545, "B": 0.0, "T": 1.8867924528301887, "S": 0.0, "C": 57.77777777777778}}, "progress": 6.0, "seconds": 0.9623474219999935, "threads": 1, "pieces": 1, "weights": "a84b4f65bf6a6fcb43646a6feafc2c0d", "cached": false, "parameters": 2684, "predict_ms": 4.290922800887521, "diverged": false, "early_scores": [], "max_epochs": null}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "b03135d4660944789be8fc884304c419", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 344, "peak_gpu_memory_mb": null}}'),
	(53, 8, 'pssp_opt', '{"params": {"trial": 4, "seed": 2, "fold": 0}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "ab8529407c8f91d1a2606ea0199af13b", "epochs": 6, "curve": [51.166965888689404, 51.166965888689404, 51.166965888689404, 53.85996409335727, 57.091561938958705, 63.19569120287253], "scores": {"chains": 10, "residues": 557, "q3": 69.12028725314183, "sov3": 53.679740408232135, "sov3_pooled": 46.37850068743545, "per_state3": {"H": 88.44884488448845, "E": 50.0, "C": 43.82716049382716}, "q8": 63.19569120287253, "sov8": 49.8765661893169, "sov8_pooled": 45.46636845499726, "per_state8": {"H": 93.33333333333333, "G": 0.0, "I": null, "E": 55.68181818181818, "B": 0.0, "T": 20.754716981132077, "S": 0.0, "C": 28.88888888888889}}, "progress": 6.0, "seconds": 1.2669780280000396, "threads": 1, "pieces": 1, "weights": "a582cdd7d234f70e4fa974285da0dc78", "cached": false, "parameters": 2684, "predict_ms": 4.112377019725893, "diverged": false, "early_scores": [], "max_epochs": null}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "b03135d4660944789be8fc884304c419", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 344, "peak_gpu_memory_mb": null}}'),
	(61, 9, 'pssp_opt', '{"params": {"trial": 0, "seed": 2, "fold": 0}, "outcome": "complete", "stages": [{"name": "conv_lstm", "key": "4a402e58f777d35e591f8d1600398939", "epochs": 6, "curve": [51.34649910233393, 51.166965888689404, 51.34649910233393, 53.680430879712745, 61.57989228007181, 64.27289048473968], "scores": {"chains": 10, "residues": 557, "q3": 72.89048473967684, "sov3": 65.794653734455, "sov3_pooled": 58.13209305047826, "per_state3": {"H": 87.7887788778878, "E": 65.21739130434783, "C": 49.382716049382715}, "q8": 64.27289048473968, "sov8": 55.14369213972269, "sov8_pooled": 53.104580424706825, "per_state8": {"H": 91.2280701754386, "G": 0.0, "I": null, "E": 69.31818181818181, "B": 0.0, "T": 0.0, "S": 0.0, "C": 41.111111111111114}}, "progress": 6.0, "seconds": 0.5856511409999712, "threads": 1, "pieces": 1, "weights": "4273a0a79c90d87d51e5028550bd48d3", "cached": false, "parameters": 2684, "predict_ms": 3.9521202871163585, "diverged": false, "early_scores": [], "max_epochs": null}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "b03135d4660944789be8fc884304c419", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 344, "peak_gpu_memory_mb": null}}'),
	(69, 10, 'pssp_opt', '{"params": {"window.learning_rate": 0.005}, "outcome": "complete", "stages": [{"name": "window", "key": "e071774151113c90bee8cfaefb2903a1", "epochs": 6, "curve": [51.166965888689404, 52.423698384201074, 52.244165170556556, 56.01436265709156, 57.450628366247756, 57.809694793536806], "scores": {"chains": 10, "residues": 557, "q3": 68.40215439856374, "sov3": 58.418908901699, "sov3_pooled": 59.884983009535766, "per_state3": {"H": 96.6996699669967, "E": 0.0, "C": 54.32098765432099}, "q8": 57.809694793536806, "sov8": 43.75330867920867, "sov8_pooled": 46.149725600374595, "per_state8": {"H": 99.29824561403508, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 43.333333333333336}}, "progress": 6.0, "seconds": 0.41213308199985477, "threads": 1, "pieces": 1, "weights": "0de6c35bc4c6d71c7f486b29f7f7b6eb", "cached": false, "parameters": 2680, "predict_ms": 2.5180377019710356, "diverged": false, "early_scores": [[0.38461538461538464, 50.44883303411131], [1.5384615384615383, 51.34649910233393]], "max_epochs": null}], "proposed_by": "prior", "cause": null, "reason": "", "worker": "9b621472750d47329d213f6c3f67cf3d", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 329, "peak_gpu_memory_mb": null}}'),
	(108, 13, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.005144447255631357}, "outcome": "paused", "stages": [{"name": "blstm", "key": "581da3d40a0652687f0499de0e23d07e", "epochs": 16, "curve": [16.15798922800718], "scores": {"chains": 10, "residues": 557, "q3": 29.084380610412925, "sov3": 4.445777105382232, "sov3_pooled": 4.103255938428551, "per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}, "q8": 16.15798922800718, "sov8": 6.936870951455735, "sov8_pooled": 6.075686138786806, "per_state8": {"H": 0.0, "G": 0.0, "I": null, "E": 98.86363636363636, "B": 0.0, "T": 0.0, "S": 0.0, "C": 3.3333333333333335}}, "progress": 1.0, "seconds": 0.10591761500018038, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2011, "predict_ms": 4.588894075390487, "diverged": false, "early_scores": [[1.0, 16.15798922800718]], "max_epochs": null}], "proposed_by": "near prior", "cause": null, "reason": "blstm was 3 of 3 at 1/16 of its steps", "worker": "c8b4d7249d2e43758d02b318fa2b15c3", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 328, "peak_gpu_memory_mb": null}}'),
	(112, 14, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.00019476816901255032}, "outcome": "paused", "stages": [{"name": "blstm", "key": "a96413064eab0906f85ce540ad39ed00", "epochs": 16, "curve": [16.87612208258528], "scores": {"chains": 10, "residues": 557, "q3": 29.084380610412925, "sov3": 4.445777105382232, "sov3_pooled": 4.103255938428551, "per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}, "q8": 16.87612208258528, "sov8": 13.09510725696956, "sov8_pooled": 13.034198501626374, "per_state8": {"H": 0.0, "G": 0.0, "I": null, "E": 44.31818181818182, "B": 0.0, "T": 0.0, "S": 0.0, "C": 61.111111111111114}}, "progress": 1.0, "seconds": 0.11222550999991654, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2011, "predict_ms": 6.448120287081424, "diverged": false, "early_scores": [[1.0, 16.87612208258528]], "max_epochs": null}], "proposed_by": "random", "cause": null, "reason": "blstm was 2 of 4 at 1/16 of its steps", "worker": "c8b4d7249d2e43758d02b318fa2b15c3", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 328, "peak_gpu_memory_mb": null}}'),
	(116, 15, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.05}, "outcome": "interrupted", "stages": [{"name": "blstm", "key": "6dc875a22a3c86511739de4348d8a8db", "epochs": 16, "curve": [51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 54.398563734290846, "sov3": 32.899756539670385, "sov3_pooled": 35.87984170524868, "per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}, "q8": 51.166965888689404, "sov8": 32.47103278737164, "sov8_pooled": 35.41285019281278, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 0.0}}, "progress": 1.0, "seconds": 0.08865897800001221, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2011, "predict_ms": 6.030675044965643, "diverged": false, "early_scores": [], "max_epochs": null}], "proposed_by": "near prior", "cause": "stopped", "reason": "the run was stopped", "worker": "c8b4d7249d2e43758d02b318fa2b15c3", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 328, "peak_gpu_memory_mb": null}}'),
	(104, 12, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.0009210018077226591}, "outcome": "paused", "stages": [{"name": "blstm", "key": "28a425cf2e0d669362b99ca5441a80ea", "epochs": 16, "curve": [16.696588868940754], "scores": {"chains": 10, "residues": 557, "q3": 29.084380610412925, "sov3": 4.445777105382232, "sov3_pooled": 4.103255938428551, "per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}, "q8": 16.696588868940754, "sov8": 13.495271724743414, "sov8_pooled": 13.416031188485059, "per_state8": {"H": 0.0, "G": 0.0, "I": null, "E": 47.72727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 56.666666666666664}}, "progress": 1.0, "seconds": 0.10819756899991262, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2011, "predict_ms": 5.13392998200321, "diverged": false, "early_scores": [[1.0, 16.696588868940754]], "max_epochs": null}], "proposed_by": "random", "cause": null, "reason": "blstm was 2 of 2 at 1/16 of its steps", "worker": "c8b4d7249d2e43758d02b318fa2b15c3", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 328, "peak_gpu_memory_mb": null}}'),
	(79, 11, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.03}, "outcome": "complete", "stages": [{"name": "blstm", "key": "d7ac8dd1286843490f03e0fa72774aa3", "epochs": 16, "curve": [51.166965888689404, 51.166965888689404, 52.782764811490125, 61.22082585278277, 58.16876122082585, 65.52962298025135, 67.32495511669659, 66.78635547576302, 66.06822262118492, 64.81149012567325, 65.1705565529623, 64.63195691202873, 63.73429084380611, 62.83662477558348, 63.016157989228006, 63.016157989228006], "scores": {"chains": 10, "residues": 557, "q3": 72.53141831238779, "sov3": 67.71443485415165, "sov3_pooled": 68.76579467829603, "per_state3": {"H": 91.41914191419141, "E": 36.95652173913044, "C": 57.407407407407405}, "q8": 67.32495511669659, "sov8": 60.6294853463905, "sov8_pooled": 62.26541346335371, "per_state8": {"H": 96.84210526315789, "G": 0.0, "I": null, "E": 59.09090909090909, "B": 0.0, "T": 0.0, "S": 0.0, "C": 52.22222222222222}}, "progress": 16.0, "seconds": 1.344561419999991, "threads": 1, "pieces": 1, "weights": "41f363e1e26850833a9bb6ab33f7afd3", "cached": false, "parameters": 2011, "predict_ms": 3.753493716509343, "diverged": false, "early_scores": [[1.0, 51.166965888689404], [4.0, 61.22082585278277]], "max_epochs": null}, {"name": "sebtcn", "key": "df04d3f3a59e441736b0a2519f1aec43", "epochs": 3, "curve": [51.166965888689404, 57.809694793536806, 61.759425493716336], "scores": {"chains": 10, "residues": 557, "q3": 68.04308797127469, "sov3": 52.876114037545484, "sov3_pooled": 48.978225850980664, "per_state3": {"H": 94.38943894389439, "E": 25.0, "C": 43.20987654320987}, "q8": 61.759425493716336, "sov8": 48.62308823208603, "sov8_pooled": 45.88344125949814, "per_state8": {"H": 97.19298245614036, "G": 0.0, "I": null, "E": 40.90909090909091, "B": 0.0, "T": 0.0, "S": 0.0, "C": 34.44444444444444}}, "progress": 3.0, "seconds": 0.2746782350000103, "threads": 1, "pieces": 1, "weights": "c46a66092586c13425bc78c94a5473bc", "cached": false, "parameters": 1933, "predict_ms": 4.954213644421387, "diverged": false, "early_scores": [[0.3333333333333333, 19.389587073608617], [0.8333333333333334, 51.166965888689404]], "max_epochs": null}, {"name": "bls", "key": "02181cd1a7e5c3b51cf700a4fdb04da6", "epochs": 1, "curve": [69.29982046678636], "scores": {"chains": 10, "residues": 557, "q3": 76.66068222621185, "sov3": 71.49853070962779, "sov3_pooled": 71.97448144517597, "per_state3": {"H": 91.41914191419141, "E": 60.869565217391305, "C": 58.02469135802469}, "q8": 69.29982046678636, "sov8": 63.462553727546585, "sov8_pooled": 65.2874991616268, "per_state8": {"H": 95.43859649122807, "G": 0.0, "I": null, "E": 68.18181818181819, "B": 0.0, "T": 11.320754716981131, "S": 0.0, "C": 53.333333333333336}}, "progress": 1.0, "seconds": 0.012629290999939258, "threads": 1, "pieces": 1, "weights": "94e60e69e5a117a5268480c52e3d5ac7", "cached": false, "parameters": 894, "predict_ms": 1.639186714585562, "diverged": false, "early_scores": [], "max_epochs": null}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "c8b4d7249d2e43758d02b318fa2b15c3", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-team/pssp-runs/cache", "peak_memory_mb": 328, "peak_gpu_memory_mb": null}}');


--
-- Data for Name: trial_user_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_user_attributes VALUES
	(1, 1, 'proposed_by', '"prior"'),
	(2, 1, 'host', '"node1"'),
	(3, 1, 'device', '"cpu"'),
	(4, 1, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(108, 7, 'conv_lstm.score', '62.657091561938955'),
	(8, 1, 'conv_lstm.cached', 'false'),
	(220, 11, 'sebtcn.seconds', '0.27'),
	(5, 1, 'peak_memory_mb', '343'),
	(110, 7, 'peak_memory_mb', '344'),
	(232, 11, 'bls.seconds', '0.01'),
	(109, 7, 'conv_lstm.seconds', '0.96'),
	(122, 7, 'parameters', '2684'),
	(123, 7, 'predict_ms', '4.29'),
	(124, 8, 'proposed_by', '"confirm"'),
	(125, 8, 'host', '"node1"'),
	(6, 1, 'conv_lstm.score', '61.93895870736086'),
	(126, 8, 'device', '"cpu"'),
	(9, 1, 'conv_lstm.seconds', '0.81'),
	(22, 1, 'predict_ms', '3.93'),
	(23, 1, 'parameters', '2684'),
	(24, 2, 'proposed_by', '"random"'),
	(25, 2, 'host', '"node1"'),
	(26, 2, 'device', '"cpu"'),
	(27, 2, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(28, 2, 'peak_memory_mb', '343'),
	(29, 2, 'outcome', '"paused"'),
	(30, 2, 'reason', '"conv_lstm was 2 of 2 at 1/16 of its steps"'),
	(31, 3, 'proposed_by', '"near prior"'),
	(32, 3, 'host', '"node1"'),
	(33, 3, 'device', '"cpu"'),
	(34, 3, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(35, 3, 'peak_memory_mb', '343'),
	(36, 3, 'conv_lstm.score', '51.34649910233393'),
	(37, 3, 'conv_lstm.cached', 'false'),
	(38, 3, 'conv_lstm.seconds', '0.23'),
	(40, 3, 'outcome', '"paused"'),
	(41, 3, 'reason', '"conv_lstm was 2 of 2 at 1/4 of its steps"'),
	(42, 4, 'proposed_by', '"random"'),
	(43, 4, 'host', '"node1"'),
	(44, 4, 'device', '"cpu"'),
	(45, 4, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(49, 4, 'conv_lstm.cached', 'false'),
	(127, 8, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(46, 4, 'peak_memory_mb', '344'),
	(128, 8, 'conv_lstm.cached', 'false'),
	(131, 8, 'peak_memory_mb', '344'),
	(237, 12, 'peak_memory_mb', '328'),
	(47, 4, 'conv_lstm.score', '57.63016157989228'),
	(238, 12, 'blstm.score', '16.696588868940754'),
	(59, 4, 'predict_ms', '6.79'),
	(48, 4, 'conv_lstm.seconds', '0.82'),
	(61, 4, 'parameters', '2684'),
	(62, 5, 'proposed_by', '"near prior"'),
	(63, 5, 'host', '"node1"'),
	(64, 5, 'device', '"cpu"'),
	(65, 5, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(68, 5, 'conv_lstm.cached', 'false'),
	(69, 5, 'peak_memory_mb', '344'),
	(218, 11, 'sebtcn.score', '61.759425493716336'),
	(191, 11, 'peak_memory_mb', '328'),
	(227, 11, 'bls.cached', 'false'),
	(228, 11, 'parameters', '4838'),
	(129, 8, 'conv_lstm.score', '63.19569120287253'),
	(170, 10, 'window.score', '57.809694793536806'),
	(130, 8, 'conv_lstm.seconds', '1.27'),
	(66, 5, 'conv_lstm.score', '62.29802513464991'),
	(141, 8, 'predict_ms', '4.11'),
	(67, 5, 'conv_lstm.seconds', '0.87'),
	(80, 5, 'predict_ms', '6.52'),
	(81, 5, 'parameters', '2684'),
	(82, 6, 'proposed_by', '"confirm"'),
	(83, 6, 'host', '"node1"'),
	(84, 6, 'device', '"cpu"'),
	(85, 6, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(86, 6, 'conv_lstm.cached', 'false'),
	(142, 8, 'parameters', '2684'),
	(143, 9, 'proposed_by', '"confirm"'),
	(144, 9, 'host', '"node1"'),
	(87, 6, 'peak_memory_mb', '343'),
	(145, 9, 'device', '"cpu"'),
	(146, 9, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(147, 9, 'conv_lstm.cached', 'false'),
	(88, 6, 'conv_lstm.score', '63.19569120287253'),
	(100, 6, 'predict_ms', '4.3'),
	(101, 6, 'parameters', '2684'),
	(89, 6, 'conv_lstm.seconds', '0.99'),
	(103, 7, 'proposed_by', '"confirm"'),
	(104, 7, 'host', '"node1"'),
	(105, 7, 'device', '"cpu"'),
	(106, 7, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(107, 7, 'conv_lstm.cached', 'false'),
	(150, 9, 'peak_memory_mb', '344'),
	(189, 11, 'blstm.seconds', '1.34'),
	(169, 10, 'window.seconds', '0.41'),
	(182, 10, 'predict_ms', '2.52'),
	(183, 10, 'parameters', '2680'),
	(184, 11, 'proposed_by', '"queue"'),
	(185, 11, 'host', '"node1"'),
	(186, 11, 'device', '"cpu"'),
	(187, 11, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(148, 9, 'conv_lstm.score', '64.27289048473968'),
	(149, 9, 'conv_lstm.seconds', '0.59'),
	(160, 9, 'parameters', '2684'),
	(161, 9, 'predict_ms', '3.95'),
	(162, 10, 'proposed_by', '"prior"'),
	(163, 10, 'host', '"node1"'),
	(164, 10, 'device', '"cpu"'),
	(165, 10, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(166, 10, 'peak_memory_mb', '329'),
	(168, 10, 'window.cached', 'false'),
	(190, 11, 'blstm.cached', 'false'),
	(229, 11, 'predict_ms', '10.35'),
	(230, 11, 'bls.score', '69.29982046678636'),
	(233, 12, 'proposed_by', '"random"'),
	(188, 11, 'blstm.score', '67.32495511669659'),
	(234, 12, 'host', '"node1"'),
	(235, 12, 'device', '"cpu"'),
	(219, 11, 'sebtcn.cached', 'false'),
	(236, 12, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(240, 12, 'blstm.cached', 'false'),
	(239, 12, 'blstm.seconds', '0.11'),
	(242, 12, 'outcome', '"paused"'),
	(243, 12, 'reason', '"blstm was 2 of 2 at 1/16 of its steps"'),
	(244, 13, 'proposed_by', '"near prior"'),
	(245, 13, 'host', '"node1"'),
	(246, 13, 'device', '"cpu"'),
	(247, 13, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(248, 13, 'blstm.score', '16.15798922800718'),
	(249, 13, 'peak_memory_mb', '328'),
	(250, 13, 'blstm.cached', 'false'),
	(251, 13, 'blstm.seconds', '0.11'),
	(253, 13, 'outcome', '"paused"'),
	(254, 13, 'reason', '"blstm was 3 of 3 at 1/16 of its steps"'),
	(259, 14, 'peak_memory_mb', '328'),
	(260, 14, 'blstm.score', '16.87612208258528'),
	(262, 14, 'blstm.cached', 'false'),
	(261, 14, 'blstm.seconds', '0.11'),
	(264, 14, 'outcome', '"paused"'),
	(265, 14, 'reason', '"blstm was 2 of 4 at 1/16 of its steps"'),
	(270, 15, 'reason', '"the run was stopped"'),
	(271, 15, 'peak_memory_mb', '328'),
	(272, 15, 'blstm.score', '51.166965888689404'),
	(273, 15, 'blstm.seconds', '0.09'),
	(274, 15, 'blstm.cached', 'false'),
	(275, 15, 'outcome', '"interrupted"'),
	(255, 14, 'proposed_by', '"random"'),
	(256, 14, 'host', '"node1"'),
	(257, 14, 'device', '"cpu"'),
	(258, 14, 'cache', '"/mnt/postgres-team/pssp-runs/cache"'),
	(266, 15, 'proposed_by', '"near prior"'),
	(267, 15, 'host', '"node1"'),
	(268, 15, 'device', '"cpu"'),
	(269, 15, 'cache', '"/mnt/postgres-team/pssp-runs/cache"');


--
-- Data for Name: trial_values; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_values VALUES
	(1, 1, 0, 61.93895870736086, 'FINITE'),
	(2, 4, 0, 57.63016157989228, 'FINITE'),
	(3, 5, 0, 62.29802513464991, 'FINITE'),
	(4, 6, 0, 63.19569120287253, 'FINITE'),
	(5, 7, 0, 62.657091561938955, 'FINITE'),
	(6, 8, 0, 63.19569120287253, 'FINITE'),
	(7, 9, 0, 64.27289048473968, 'FINITE'),
	(8, 10, 0, 57.809694793536806, 'FINITE'),
	(9, 11, 0, 69.29982046678636, 'FINITE');


--
-- Data for Name: trials; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trials VALUES
	(1, 0, 1, 'COMPLETE', '2027-01-10 01:17:32.993787', '2027-01-10 01:17:33.881898'),
	(2, 1, 1, 'PRUNED', '2027-01-10 01:17:33.894079', '2027-01-10 01:17:34.013951'),
	(3, 2, 1, 'PRUNED', '2027-01-10 01:17:34.025612', '2027-01-10 01:17:34.317504'),
	(4, 3, 1, 'COMPLETE', '2027-01-10 01:17:34.325281', '2027-01-10 01:17:35.133781'),
	(5, 4, 1, 'COMPLETE', '2027-01-10 01:17:35.142782', '2027-01-10 01:17:35.842653'),
	(6, 0, 2, 'COMPLETE', '2027-01-10 01:17:43.51683', '2027-01-10 01:17:44.633217'),
	(7, 1, 2, 'COMPLETE', '2027-01-10 01:17:44.649735', '2027-01-10 01:17:45.682743'),
	(8, 2, 2, 'COMPLETE', '2027-01-10 01:17:45.696559', '2027-01-10 01:17:47.048865'),
	(9, 3, 2, 'COMPLETE', '2027-01-10 01:17:47.070128', '2027-01-10 01:17:47.749542'),
	(10, 0, 3, 'COMPLETE', '2027-01-10 01:17:57.270592', '2027-01-10 01:17:57.75665'),
	(11, 0, 4, 'COMPLETE', '2027-01-10 01:18:07.031723', '2027-01-10 01:18:08.769157'),
	(12, 1, 4, 'PRUNED', '2027-01-10 01:18:08.776867', '2027-01-10 01:18:08.934609'),
	(13, 2, 4, 'PRUNED', '2027-01-10 01:18:08.942141', '2027-01-10 01:18:09.101064'),
	(14, 3, 4, 'PRUNED', '2027-01-10 01:18:09.114907', '2027-01-10 01:18:09.279973'),
	(15, 4, 4, 'FAIL', '2027-01-10 01:18:09.290624', '2027-01-10 01:18:09.44382');


--
-- Data for Name: version_info; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.version_info VALUES
	(1, 12, '5.1.0');


--
-- Name: studies_study_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.studies_study_id_seq', 4, true);


--
-- Name: study_directions_study_direction_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.study_directions_study_direction_id_seq', 4, true);


--
-- Name: study_system_attributes_study_system_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.study_system_attributes_study_system_attribute_id_seq', 18, true);


--
-- Name: study_user_attributes_study_user_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.study_user_attributes_study_user_attribute_id_seq', 68, true);


--
-- Name: trial_heartbeats_trial_heartbeat_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_heartbeats_trial_heartbeat_id_seq', 1, false);


--
-- Name: trial_intermediate_values_trial_intermediate_value_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_intermediate_values_trial_intermediate_value_id_seq', 73, true);


--
-- Name: trial_params_param_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_params_param_id_seq', 23, true);


--
-- Name: trial_system_attributes_trial_system_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_system_attributes_trial_system_attribute_id_seq', 117, true);


--
-- Name: trial_user_attributes_trial_user_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_user_attributes_trial_user_attribute_id_seq', 275, true);


--
-- Name: trial_values_trial_value_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_values_trial_value_id_seq', 9, true);


--
-- Name: trials_trial_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trials_trial_id_seq', 15, true);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: pssp_workers pssp_workers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pssp_workers
    ADD CONSTRAINT pssp_workers_pkey PRIMARY KEY (worker_id);


--
-- Name: studies studies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.studies
    ADD CONSTRAINT studies_pkey PRIMARY KEY (study_id);


--
-- Name: study_directions study_directions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_directions
    ADD CONSTRAINT study_directions_pkey PRIMARY KEY (study_direction_id);


--
-- Name: study_directions study_directions_study_id_objective_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_directions
    ADD CONSTRAINT study_directions_study_id_objective_key UNIQUE (study_id, objective);


--
-- Name: study_system_attributes study_system_attributes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_system_attributes
    ADD CONSTRAINT study_system_attributes_pkey PRIMARY KEY (study_system_attribute_id);


--
-- Name: study_system_attributes study_system_attributes_study_id_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_system_attributes
    ADD CONSTRAINT study_system_attributes_study_id_key_key UNIQUE (study_id, key);


--
-- Name: study_user_attributes study_user_attributes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_user_attributes
    ADD CONSTRAINT study_user_attributes_pkey PRIMARY KEY (study_user_attribute_id);


--
-- Name: study_user_attributes study_user_attributes_study_id_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_user_attributes
    ADD CONSTRAINT study_user_attributes_study_id_key_key UNIQUE (study_id, key);


--
-- Name: trial_heartbeats trial_heartbeats_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_heartbeats
    ADD CONSTRAINT trial_heartbeats_pkey PRIMARY KEY (trial_heartbeat_id);


--
-- Name: trial_heartbeats trial_heartbeats_trial_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_heartbeats
    ADD CONSTRAINT trial_heartbeats_trial_id_key UNIQUE (trial_id);


--
-- Name: trial_intermediate_values trial_intermediate_values_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_intermediate_values
    ADD CONSTRAINT trial_intermediate_values_pkey PRIMARY KEY (trial_intermediate_value_id);


--
-- Name: trial_intermediate_values trial_intermediate_values_trial_id_step_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_intermediate_values
    ADD CONSTRAINT trial_intermediate_values_trial_id_step_key UNIQUE (trial_id, step);


--
-- Name: trial_params trial_params_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_params
    ADD CONSTRAINT trial_params_pkey PRIMARY KEY (param_id);


--
-- Name: trial_params trial_params_trial_id_param_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_params
    ADD CONSTRAINT trial_params_trial_id_param_name_key UNIQUE (trial_id, param_name);


--
-- Name: trial_system_attributes trial_system_attributes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_system_attributes
    ADD CONSTRAINT trial_system_attributes_pkey PRIMARY KEY (trial_system_attribute_id);


--
-- Name: trial_system_attributes trial_system_attributes_trial_id_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_system_attributes
    ADD CONSTRAINT trial_system_attributes_trial_id_key_key UNIQUE (trial_id, key);


--
-- Name: trial_user_attributes trial_user_attributes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_user_attributes
    ADD CONSTRAINT trial_user_attributes_pkey PRIMARY KEY (trial_user_attribute_id);


--
-- Name: trial_user_attributes trial_user_attributes_trial_id_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_user_attributes
    ADD CONSTRAINT trial_user_attributes_trial_id_key_key UNIQUE (trial_id, key);


--
-- Name: trial_values trial_values_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_values
    ADD CONSTRAINT trial_values_pkey PRIMARY KEY (trial_value_id);


--
-- Name: trial_values trial_values_trial_id_objective_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_values
    ADD CONSTRAINT trial_values_trial_id_objective_key UNIQUE (trial_id, objective);


--
-- Name: trials trials_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trials
    ADD CONSTRAINT trials_pkey PRIMARY KEY (trial_id);


--
-- Name: version_info version_info_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.version_info
    ADD CONSTRAINT version_info_pkey PRIMARY KEY (version_info_id);


--
-- Name: ix_pssp_workers_study_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_pssp_workers_study_id ON public.pssp_workers USING btree (study_id);


--
-- Name: ix_studies_study_name; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX ix_studies_study_name ON public.studies USING btree (study_name);


--
-- Name: ix_trials_study_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_trials_study_id ON public.trials USING btree (study_id);


--
-- Name: pssp_worker_activity _RETURN; Type: RULE; Schema: public; Owner: -
--

CREATE OR REPLACE VIEW public.pssp_worker_activity AS
 SELECT s.study_name AS study,
    w.host,
    w.pid,
    w.device,
    ((NOT w.has_left) AND (((EXTRACT(epoch FROM now()))::double precision - w.heartbeat) <= w.grace)) AS is_alive,
    (to_timestamp(w.heartbeat) AT TIME ZONE 'UTC'::text) AS last_heard,
    max(t.trial) FILTER (WHERE (t.outcome = 'running'::text)) AS running_trial,
    count(*) FILTER (WHERE (t.outcome = ANY (ARRAY['complete'::text, 'pruned'::text, 'failed'::text]))) AS finished_trials
   FROM ((public.pssp_workers w
     JOIN public.studies s USING (study_id))
     LEFT JOIN public.pssp_trials t USING (worker_id))
  GROUP BY s.study_name, w.worker_id;


--
-- Name: study_directions study_directions_study_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_directions
    ADD CONSTRAINT study_directions_study_id_fkey FOREIGN KEY (study_id) REFERENCES public.studies(study_id);


--
-- Name: study_system_attributes study_system_attributes_study_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_system_attributes
    ADD CONSTRAINT study_system_attributes_study_id_fkey FOREIGN KEY (study_id) REFERENCES public.studies(study_id);


--
-- Name: study_user_attributes study_user_attributes_study_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.study_user_attributes
    ADD CONSTRAINT study_user_attributes_study_id_fkey FOREIGN KEY (study_id) REFERENCES public.studies(study_id);


--
-- Name: trial_heartbeats trial_heartbeats_trial_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_heartbeats
    ADD CONSTRAINT trial_heartbeats_trial_id_fkey FOREIGN KEY (trial_id) REFERENCES public.trials(trial_id);


--
-- Name: trial_intermediate_values trial_intermediate_values_trial_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_intermediate_values
    ADD CONSTRAINT trial_intermediate_values_trial_id_fkey FOREIGN KEY (trial_id) REFERENCES public.trials(trial_id);


--
-- Name: trial_params trial_params_trial_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_params
    ADD CONSTRAINT trial_params_trial_id_fkey FOREIGN KEY (trial_id) REFERENCES public.trials(trial_id);


--
-- Name: trial_system_attributes trial_system_attributes_trial_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_system_attributes
    ADD CONSTRAINT trial_system_attributes_trial_id_fkey FOREIGN KEY (trial_id) REFERENCES public.trials(trial_id);


--
-- Name: trial_user_attributes trial_user_attributes_trial_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_user_attributes
    ADD CONSTRAINT trial_user_attributes_trial_id_fkey FOREIGN KEY (trial_id) REFERENCES public.trials(trial_id);


--
-- Name: trial_values trial_values_trial_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trial_values
    ADD CONSTRAINT trial_values_trial_id_fkey FOREIGN KEY (trial_id) REFERENCES public.trials(trial_id);


--
-- Name: trials trials_study_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trials
    ADD CONSTRAINT trials_study_id_fkey FOREIGN KEY (study_id) REFERENCES public.studies(study_id);


--
-- Name: TABLE alembic_version; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.alembic_version TO pssp_reader;
GRANT SELECT ON TABLE public.alembic_version TO pssp_worker;


--
-- Name: TABLE studies; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.studies TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.studies TO pssp_worker;


--
-- Name: TABLE trial_params; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trial_params TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.trial_params TO pssp_worker;


--
-- Name: TABLE trial_system_attributes; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trial_system_attributes TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.trial_system_attributes TO pssp_worker;


--
-- Name: TABLE trial_values; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trial_values TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.trial_values TO pssp_worker;


--
-- Name: TABLE trials; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trials TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.trials TO pssp_worker;


--
-- Name: TABLE pssp_trials; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.pssp_trials TO pssp_reader;
GRANT SELECT ON TABLE public.pssp_trials TO pssp_worker;


--
-- Name: TABLE pssp_failures; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.pssp_failures TO pssp_reader;
GRANT SELECT ON TABLE public.pssp_failures TO pssp_worker;


--
-- Name: TABLE pssp_format; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.pssp_format TO pssp_reader;
GRANT SELECT ON TABLE public.pssp_format TO pssp_worker;


--
-- Name: TABLE pssp_leaderboard; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.pssp_leaderboard TO pssp_reader;
GRANT SELECT ON TABLE public.pssp_leaderboard TO pssp_worker;


--
-- Name: TABLE pssp_worker_activity; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.pssp_worker_activity TO pssp_reader;
GRANT SELECT ON TABLE public.pssp_worker_activity TO pssp_worker;


--
-- Name: TABLE pssp_workers; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.pssp_workers TO pssp_reader;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.pssp_workers TO pssp_worker;


--
-- Name: SEQUENCE studies_study_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.studies_study_id_seq TO pssp_worker;


--
-- Name: TABLE study_directions; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.study_directions TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.study_directions TO pssp_worker;


--
-- Name: SEQUENCE study_directions_study_direction_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.study_directions_study_direction_id_seq TO pssp_worker;


--
-- Name: TABLE study_system_attributes; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.study_system_attributes TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.study_system_attributes TO pssp_worker;


--
-- Name: SEQUENCE study_system_attributes_study_system_attribute_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.study_system_attributes_study_system_attribute_id_seq TO pssp_worker;


--
-- Name: TABLE study_user_attributes; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.study_user_attributes TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.study_user_attributes TO pssp_worker;


--
-- Name: SEQUENCE study_user_attributes_study_user_attribute_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.study_user_attributes_study_user_attribute_id_seq TO pssp_worker;


--
-- Name: TABLE trial_heartbeats; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trial_heartbeats TO pssp_reader;
GRANT SELECT ON TABLE public.trial_heartbeats TO pssp_worker;


--
-- Name: SEQUENCE trial_heartbeats_trial_heartbeat_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trial_heartbeats_trial_heartbeat_id_seq TO pssp_worker;


--
-- Name: TABLE trial_intermediate_values; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trial_intermediate_values TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.trial_intermediate_values TO pssp_worker;


--
-- Name: SEQUENCE trial_intermediate_values_trial_intermediate_value_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trial_intermediate_values_trial_intermediate_value_id_seq TO pssp_worker;


--
-- Name: SEQUENCE trial_params_param_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trial_params_param_id_seq TO pssp_worker;


--
-- Name: SEQUENCE trial_system_attributes_trial_system_attribute_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trial_system_attributes_trial_system_attribute_id_seq TO pssp_worker;


--
-- Name: TABLE trial_user_attributes; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.trial_user_attributes TO pssp_reader;
GRANT SELECT,INSERT,UPDATE ON TABLE public.trial_user_attributes TO pssp_worker;


--
-- Name: SEQUENCE trial_user_attributes_trial_user_attribute_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trial_user_attributes_trial_user_attribute_id_seq TO pssp_worker;


--
-- Name: SEQUENCE trial_values_trial_value_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trial_values_trial_value_id_seq TO pssp_worker;


--
-- Name: SEQUENCE trials_trial_id_seq; Type: ACL; Schema: public; Owner: -
--

GRANT USAGE ON SEQUENCE public.trials_trial_id_seq TO pssp_worker;


--
-- Name: TABLE version_info; Type: ACL; Schema: public; Owner: -
--

GRANT SELECT ON TABLE public.version_info TO pssp_reader;
GRANT SELECT ON TABLE public.version_info TO pssp_worker;


--
-- PostgreSQL database dump complete
--
