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
-- Name: pssp_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pssp_format (
    version integer NOT NULL
);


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
-- Name: studies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.studies (
    study_id integer NOT NULL,
    study_name character varying(512) NOT NULL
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
-- Name: trial_system_attributes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trial_system_attributes (
    trial_system_attribute_id integer NOT NULL,
    trial_id integer,
    key character varying(512),
    value_json text
);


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
	(1);


--
-- Data for Name: pssp_workers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.pssp_workers VALUES
	('553720c521a94595b556f58df718c7cc', 5, 'node1', 24268, '["33b70746-e668-4307-8b16-be4bf02e505f pid:[4026531836]", 24268]', 'cpu', 120, 1798878101.697311, 1798878103.520058, NULL, true),
	('121c19068a1b45da86231c8dd10442e0', 1, 'node1', 23064, '["33b70746-e668-4307-8b16-be4bf02e505f pid:[4026531836]", 23064]', 'cpu', 120, 1798878022.068234, 1798878025.547891, NULL, true),
	('71332086c0114632871eb8cc2189bde6', 2, 'node1', 23373, '["33b70746-e668-4307-8b16-be4bf02e505f pid:[4026531836]", 23373]', 'cpu', 120, 1798878036.368263, 1798878039.938255, NULL, true),
	('73ed7d8847514b209f2f83d0592b3d9b', 3, 'node1', 23578, '["33b70746-e668-4307-8b16-be4bf02e505f pid:[4026531836]", 23578]', 'cpu', 120, 1798878049.475647, 1798878056.64387, NULL, true),
	('c68afa35411a47fe9fc7d3fa1548018c', 4, 'node1', 23845, '["33b70746-e668-4307-8b16-be4bf02e505f pid:[4026531836]", 23845]', 'cpu', 120, 1798878079.777271, 1798878080.335659, NULL, true);


--
-- Data for Name: studies; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.studies VALUES
	(1, 'dlbls-tiny'),
	(2, 'dlbls-tiny.confirm-1'),
	(3, 'oclstm-tiny'),
	(4, 'oclstm'),
	(5, 'stopped');


--
-- Data for Name: study_directions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.study_directions VALUES
	(1, 'MAXIMIZE', 1, 0),
	(2, 'MAXIMIZE', 2, 0),
	(3, 'MAXIMIZE', 3, 0),
	(4, 'MAXIMIZE', 4, 0),
	(5, 'MAXIMIZE', 5, 0);


--
-- Data for Name: study_system_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.study_system_attributes VALUES
	(1, 1, 'pssp_opt', '{"uid": "ffc6cbc7f42e4624b62dfd75c8e2a3e4", "definition": {"format_version": 1, "top": {"model": "dlbls_ss", "states": 8, "seed": 0, "objective": "q8", "last_stage": "bls"}, "stage_versions": {"blstm": 1, "sebtcn": 1, "bls": 1}, "fixed": {"blstm.batch_residues": 150, "blstm.epochs": 4, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}, "dimensions": {"blstm.learning_rate": {"low": 1e-05, "high": 0.05, "step": null, "log": true}, "bls.enhancement_nodes": {"low": 20, "high": 40, "step": 20, "log": false}}, "nested": {"bls": "bls.enhancement_nodes"}, "queue": [{"blstm.learning_rate": 0.03}, {"blstm.learning_rate": 0.02}, {"blstm.learning_rate": 1e-05}], "sampler": "gp", "pruner": "halving", "startup_trials": 1, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": {}, "max_parameters": null, "max_predict_ms": null}, "origin": {"sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}, "data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}}}'),
	(2, 1, 'pssp_opt.trials', '4'),
	(3, 1, 'pssp_opt.stops', '0'),
	(4, 1, 'study:metric_names', '["validation q8"]'),
	(5, 1, 'pssp_opt.latest_run', '{"limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}}'),
	(6, 2, 'pssp_opt', '{"uid": "73949fe8cd92422f89bf176d3be9c7e0", "definition": {"format_version": 1, "top": {"model": "dlbls_ss", "states": 8, "seed": 0, "objective": "q8", "last_stage": "bls"}, "stage_versions": {"blstm": 1, "sebtcn": 1, "bls": 1}, "fixed": {"blstm.batch_residues": 150, "blstm.epochs": 4, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}, "dimensions": {"trial": {"choices": [0, 1]}, "seed": {"choices": [1, 2]}, "fold": {"choices": [0]}}, "nested": {}, "queue": [], "sampler": "confirm", "pruner": "none", "startup_trials": 1, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": {}, "max_parameters": null, "max_predict_ms": null, "finalists": [{"trial": 0, "params": {"blstm.learning_rate": 0.03, "bls.enhancement_nodes": 20}, "search_score": 67.32495511669659}, {"trial": 1, "params": {"blstm.learning_rate": 0.02, "bls.enhancement_nodes": 20}, "search_score": 66.42728904847397}], "fold_digests": [], "test_sets": ["held-out", "proteins"]}, "origin": {"sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}, "data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "confirms": "ffc6cbc7f42e4624b62dfd75c8e2a3e4"}}'),
	(7, 2, 'pssp_opt.trials', '4'),
	(8, 2, 'pssp_opt.stops', '0'),
	(9, 2, 'study:metric_names', '["validation q8"]'),
	(10, 2, 'pssp_opt.latest_run', '{"limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}}'),
	(11, 2, 'pssp_opt.verdict', '{"study": "dlbls-tiny", "confirmation": "dlbls-tiny.confirm-1", "objective": "q8", "seeds": [1, 2], "folds": null, "winner": {"trial": 0, "params": {"blstm.learning_rate": 0.03, "bls.enhancement_nodes": 20}, "search_score": 67.32495511669659, "scores": [57.450628366247756, 61.57989228007181], "mean": 59.51526032315978, "interval": [6.966868013894569, 85.74889667253301], "dropped": null, "tied": true, "train_seconds": 0.7455439069990462, "parameters": 4838, "predict_ms": 6.9162073637171995, "own_split_mean": 59.51526032315978, "overstated": 7.809694793536806}, "best_search_score": 67.32495511669659, "tied": [0, 1], "cheapest": 0, "finalists": [{"trial": 0, "params": {"blstm.learning_rate": 0.03, "bls.enhancement_nodes": 20}, "search_score": 67.32495511669659, "scores": [57.450628366247756, 61.57989228007181], "mean": 59.51526032315978, "interval": [6.966868013894569, 85.74889667253301], "dropped": null, "tied": true, "train_seconds": 0.7455439069990462, "parameters": 4838, "predict_ms": 6.9162073637171995}, {"trial": 1, "params": {"blstm.learning_rate": 0.02, "bls.enhancement_nodes": 20}, "search_score": 66.42728904847397, "scores": [54.937163375224415, 61.759425493716336], "mean": 58.348294434470375, "interval": [15.00576481376676, 100.0], "dropped": null, "tied": true, "train_seconds": 0.8083004295021965, "parameters": 4838, "predict_ms": 6.7027962297086}], "test": {"held-out": {"chains": 10, "residues": 563, "q3": 54.706927175843695, "sov3": 37.538834776339925, "sov3_pooled": 37.800372499871955, "per_state3": {"H": 85.65891472868218, "E": 25.862068965517242, "C": 30.158730158730158}, "q8": 48.66785079928952, "sov8": 36.55685064574554, "sov8_pooled": 36.261511431052206, "per_state8": {"H": 86.1344537815126, "G": 0.0, "I": 0.0, "E": 30.90909090909091, "B": 0.0, "T": 0.0, "S": 0.0, "C": 31.25}, "intervals": {"q3": [36.50772207171323, 76.17739282699253], "sov3": [28.801174274970283, 46.63436557775873], "q8": [28.332751765879305, 71.87792225555727], "sov8": [22.123374508034154, 51.22048638535975]}, "confusion3": {"H": {"H": 221, "E": 27, "C": 10}, "E": {"H": 65, "E": 30, "C": 21}, "C": {"H": 92, "E": 40, "C": 57}}, "confusion8": {"H": {"H": 205, "G": 0, "I": 0, "E": 30, "B": 0, "T": 0, "S": 0, "C": 3}, "G": {"H": 6, "G": 0, "I": 0, "E": 4, "B": 0, "T": 0, "S": 0, "C": 0}, "I": {"H": 6, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 1}, "E": {"H": 63, "G": 0, "I": 0, "E": 34, "B": 0, "T": 0, "S": 0, "C": 13}, "B": {"H": 1, "G": 0, "I": 0, "E": 5, "B": 0, "T": 0, "S": 0, "C": 0}, "T": {"H": 31, "G": 0, "I": 0, "E": 15, "B": 0, "T": 0, "S": 0, "C": 2}, "S": {"H": 13, "G": 0, "I": 0, "E": 13, "B": 0, "T": 0, "S": 0, "C": 3}, "C": {"H": 51, "G": 0, "I": 0, "E": 26, "B": 0, "T": 0, "S": 0, "C": 35}}, "seeds": {"q3": {"scores": [54.706927175843695, 63.0550621669627], "mean": 58.8809946714032, "interval": [5.844438490212212, 100.0]}, "sov3": {"scores": [37.538834776339925, 53.370061208434166], "mean": 45.454447992387045, "interval": [0.0, 100.0]}, "q8": {"scores": [48.66785079928952, 52.57548845470693], "mean": 50.62166962699823, "interval": [25.796047584738588, 75.44729166925787]}, "sov8": {"scores": [36.55685064574554, 49.355012025681575], "mean": 42.95593133571356, "interval": [0.0, 100.0]}}, "ensemble": {"chains": 10, "residues": 563, "q3": 58.43694493783304, "sov3": 47.63246510814183, "sov3_pooled": 44.71646202478738, "per_state3": {"H": 91.47286821705427, "E": 31.896551724137932, "C": 29.62962962962963}, "q8": 52.39786856127886, "sov8": 46.621106979808374, "sov8_pooled": 43.69028296753956, "per_state8": {"H": 92.01680672268908, "G": 0.0, "I": 0.0, "E": 40.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 28.571428571428573}, "intervals": {"q3": [40.195299510239785, 78.75166878841773], "sov3": [33.93781322364302, 65.11773171978923], "q8": [32.771843193499805, 74.26632801755396], "sov8": [29.37569988044824, 65.98391714642942]}, "confusion3": {"H": {"H": 236, "E": 14, "C": 8}, "E": {"H": 66, "E": 37, "C": 13}, "C": {"H": 95, "E": 38, "C": 56}}, "confusion8": {"H": {"H": 219, "G": 0, "I": 0, "E": 19, "B": 0, "T": 0, "S": 0, "C": 0}, "G": {"H": 8, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 1}, "I": {"H": 8, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 61, "G": 0, "I": 0, "E": 44, "B": 0, "T": 0, "S": 0, "C": 5}, "B": {"H": 1, "G": 0, "I": 0, "E": 5, "B": 0, "T": 0, "S": 0, "C": 0}, "T": {"H": 32, "G": 0, "I": 0, "E": 13, "B": 0, "T": 0, "S": 0, "C": 3}, "S": {"H": 15, "G": 0, "I": 0, "E": 12, "B": 0, "T": 0, "S": 0, "C": 2}, "C": {"H": 50, "G": 0, "I": 0, "E": 30, "B": 0, "T": 0, "S": 0, "C": 32}}}}, "proteins": {"chains": 4, "residues": 215, "q3": 64.18604651162791, "sov3": 33.71909007815652, "sov3_pooled": 32.207398554410155, "per_state3": {"H": 76.62337662337663, "E": 25.0, "C": 35.55555555555556}, "q8": 58.604651162790695, "sov8": 30.401984395381167, "sov8_pooled": 31.32860585667303, "per_state8": {"H": 74.14965986394557, "G": 0.0, "I": null, "E": 45.45454545454545, "B": 0.0, "T": 0.0, "S": 0.0, "C": 48.0}, "intervals": {"q3": [40.476190476190474, 88.88888888888889], "sov3": [14.08336046890264, 46.94053432921574], "q8": [33.333333333333336, 88.88888888888889], "sov8": [13.243243243243244, 46.94053432921574]}, "confusion3": {"H": {"H": 118, "E": 24, "C": 12}, "E": {"H": 11, "E": 4, "C": 1}, "C": {"H": 26, "E": 3, "C": 16}}, "confusion8": {"H": {"H": 109, "G": 0, "I": 0, "E": 30, "B": 0, "T": 0, "S": 0, "C": 8}, "G": {"H": 5, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 1}, "I": {"H": 0, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 6, "G": 0, "I": 0, "E": 5, "B": 0, "T": 0, "S": 0, "C": 0}, "B": {"H": 3, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 0}, "T": {"H": 10, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 2}, "S": {"H": 7, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 0}, "C": {"H": 11, "G": 0, "I": 0, "E": 2, "B": 0, "T": 0, "S": 0, "C": 12}}, "seeds": {"q3": {"scores": [64.18604651162791, 69.30232558139535], "mean": 66.74418604651163, "interval": [34.239941372576354, 99.2484307204469]}, "sov3": {"scores": [33.71909007815652, 48.47697155579077], "mean": 41.09803081697365, "interval": [0.0, 100.0]}, "q8": {"scores": [58.604651162790695, 62.7906976744186], "mean": 60.69767441860465, "interval": [34.10329241265761, 87.29205642455169]}, "sov8": {"scores": [30.401984395381167, 44.26916697906563], "mean": 37.3355756872234, "interval": [0.0, 100.0]}}, "ensemble": {"chains": 4, "residues": 215, "q3": 69.76744186046511, "sov3": 65.18511556669452, "sov3_pooled": 50.636313004734056, "per_state3": {"H": 80.51948051948052, "E": 62.5, "C": 35.55555555555556}, "q8": 64.18604651162791, "sov8": 63.40571594356742, "sov8_pooled": 57.60094681147312, "per_state8": {"H": 80.95238095238095, "G": 0.0, "I": null, "E": 63.63636363636363, "B": 0.0, "T": 0.0, "S": 0.0, "C": 48.0}, "intervals": {"q3": [30.952380952380953, 100.0], "sov3": [13.64522417153996, 100.0], "q8": [26.19047619047619, 100.0], "sov8": [22.494592645998555, 100.0]}, "confusion3": {"H": {"H": 124, "E": 27, "C": 3}, "E": {"H": 6, "E": 10, "C": 0}, "C": {"H": 23, "E": 6, "C": 16}}, "confusion8": {"H": {"H": 119, "G": 0, "I": 0, "E": 27, "B": 0, "T": 0, "S": 0, "C": 1}, "G": {"H": 3, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 1}, "I": {"H": 0, "G": 0, "I": 0, "E": 0, "B": 0, "T": 0, "S": 0, "C": 0}, "E": {"H": 4, "G": 0, "I": 0, "E": 7, "B": 0, "T": 0, "S": 0, "C": 0}, "B": {"H": 2, "G": 0, "I": 0, "E": 3, "B": 0, "T": 0, "S": 0, "C": 0}, "T": {"H": 10, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 1}, "S": {"H": 6, "G": 0, "I": 0, "E": 1, "B": 0, "T": 0, "S": 0, "C": 1}, "C": {"H": 9, "G": 0, "I": 0, "E": 4, "B": 0, "T": 0, "S": 0, "C": 12}}}}}, "mistakes": {"data": "the test chains of held-out", "states": 8, "confusion": [[205, 0, 0, 30, 0, 0, 0, 3], [6, 0, 0, 4, 0, 0, 0, 0], [6, 0, 0, 3, 0, 0, 0, 1], [63, 0, 0, 34, 0, 0, 0, 13], [1, 0, 0, 5, 0, 0, 0, 0], [31, 0, 0, 15, 0, 0, 0, 2], [13, 0, 0, 13, 0, 0, 0, 3], [51, 0, 0, 26, 0, 0, 0, 35]], "examples": [{"kind": "good", "id": "2XUSA", "accuracy": 90.2439024390244, "sequence": "ERRRSECVSEMLDLEKQFSELKEKLFRERLSQLRLRLEEVG", "observed": "CHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHHC", "predicted": "CHHHHHEHHHEEHHHHHHHHHHHHHEHHHHHHHHHHHHHHC"}, {"kind": "typical", "id": "2XI8B", "accuracy": 47.69230769230769, "sequence": "MIINNLKLIREKKKISQSELAALLEVSRQTINGIEKNKYNPSLQLALKIAYYLNTPLEDIFQWQP", "observed": "CCEECHHHHHHHTTCCHHHHHHHHTSCHHHHHHHHTTSCCCCHHHHHHHHHHHTSCHHHHEECCC", "predicted": "CCHHHEHHHHHHHHHHHHHHHHHEHHHHHEEHHHEEHHHEEEEHHHHHHEEHHHHHHEEEHCHCC"}, {"kind": "bad", "id": "2R2CA", "accuracy": 17.91044776119403, "sequence": "NHVLRGAVNGIWGEEFVNLKDYLYTYAVEPLSGMSFVAENYSIVAFVYDVQTFEVYDVVHVKINPQS", "observed": "CEEEEEETTCTTCEECCTTCCEEEEEECCCCTTCCCCGGGEEEEEEEEETTTCCEEEEEEEEEECCC", "predicted": "CCCHHHEEHHEEHHHEHHHHHHEHEHEHHHHHEEEEHHHHHEEHEEEHHHHHHHHHHHHHHHHHHCC"}]}, "members": [{"params": {"trial": 0, "seed": 1, "fold": 0}, "stages": [{"name": "blstm", "key": "8be096ef67b1de6215d2920e58ad1fb6", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 51.166965888689404, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 54.398563734290846, "sov3": 32.899756539670385, "sov3_pooled": 35.87984170524868, "per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}, "q8": 51.166965888689404, "sov8": 32.47103278737164, "sov8_pooled": 35.41285019281278, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 0.0}}, "progress": 4, "seconds": 0.36093450599946664, "threads": 1, "pieces": 1, "weights": "006c01576900d8a1b2a69a6e2b0afeb2", "cached": false, "parameters": 2011, "predict_ms": 2.318921006383722}, {"name": "sebtcn", "key": "2ed14d9c645f3ce5383c2d171481434f", "epochs": 3, "curve": [37.70197486535009, 51.70556552962298, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 55.296229802513466, "sov3": 36.6505919883911, "sov3_pooled": 39.53249872412069, "per_state3": {"H": 99.66996699669967, "E": 0.0, "C": 3.7037037037037037}, "q8": 51.70556552962298, "sov8": 34.55098259224338, "sov8_pooled": 37.7653966507467, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 3.3333333333333335}}, "progress": 3, "seconds": 0.23962449799910246, "threads": 1, "pieces": 1, "weights": "7f76bfe766e2facce02c185aff80d514", "cached": false, "parameters": 1933, "predict_ms": 3.0882980269455156}, {"name": "bls", "key": "4f2de265245e9cf86f5ad4c626e5d936", "epochs": 1, "curve": [57.450628366247756], "scores": {"chains": 10, "residues": 557, "q3": 59.605026929982046, "sov3": 41.16837073236642, "sov3_pooled": 41.48979454503879, "per_state3": {"H": 89.76897689768977, "E": 22.82608695652174, "C": 24.074074074074073}, "q8": 57.450628366247756, "sov8": 40.54746065573375, "sov8_pooled": 38.205837038022196, "per_state8": {"H": 90.17543859649123, "G": 0.0, "I": null, "E": 35.22727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 35.55555555555556}}, "progress": 1, "seconds": 0.007868980001148884, "threads": 1, "pieces": 1, "weights": "5d167fc9824cdfea6dfd0359e5a16acb", "cached": false, "parameters": 894, "predict_ms": 0.7697019763240721}]}, {"params": {"trial": 0, "seed": 2, "fold": 0}, "stages": [{"name": "blstm", "key": "c1c09de0bc3188c4f8fd1bd700a349b4", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 51.166965888689404, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 48.29443447037702, "sov3": 14.705577424998356, "sov3_pooled": 14.837529997703568, "per_state3": {"H": 40.92409240924093, "E": 0.0, "C": 89.50617283950618}, "q8": 51.166965888689404, "sov8": 34.744937662616586, "sov8_pooled": 37.56657366003292, "per_state8": {"H": 99.64912280701755, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 1.1111111111111112}}, "progress": 4, "seconds": 0.35016021599949454, "threads": 1, "pieces": 1, "weights": "ee6dc5a1e44d66b2c2fdea5a9e8ac938", "cached": false, "parameters": 2011, "predict_ms": 2.2028043090595313}, {"name": "sebtcn", "key": "52510ba8ec4fbe0dd1f9d3880bf773dd", "epochs": 3, "curve": [21.903052064631957, 52.06463195691203, 51.34649910233393], "scores": {"chains": 10, "residues": 557, "q3": 57.450628366247756, "sov3": 45.081831503500815, "sov3_pooled": 47.48895895303441, "per_state3": {"H": 96.6996699669967, "E": 0.0, "C": 16.666666666666668}, "q8": 52.06463195691203, "sov8": 39.782819829882044, "sov8_pooled": 43.09772668825614, "per_state8": {"H": 97.19298245614036, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 14.444444444444445}}, "progress": 3, "seconds": 0.5109914349995961, "threads": 1, "pieces": 1, "weights": "11538705f431468d9e7932d11bdaf160", "cached": false, "parameters": 1933, "predict_ms": 4.4594039495784}, {"name": "bls", "key": "62d580fe6060a9435c6cb395f8aa0b47", "epochs": 1, "curve": [61.57989228007181], "scores": {"chains": 10, "residues": 557, "q3": 66.78635547576302, "sov3": 51.950258131996165, "sov3_pooled": 51.35850383304049, "per_state3": {"H": 88.44884488448845, "E": 63.04347826086956, "C": 28.395061728395063}, "q8": 61.57989228007181, "sov8": 50.44921124091506, "sov8_pooled": 51.93564009639051, "per_state8": {"H": 89.82456140350877, "G": 0.0, "I": null, "E": 69.31818181818181, "B": 0.0, "T": 0.0, "S": 0.0, "C": 28.88888888888889}}, "progress": 1, "seconds": 0.0215081789992837, "threads": 1, "pieces": 1, "weights": "46ba62e42dd0e541fdbc0d8b658a253b", "cached": false, "parameters": 894, "predict_ms": 0.9932854591431581}]}], "scored_on": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache"}}'),
	(12, 1, 'pssp_opt.confirmed_by', '"dlbls-tiny.confirm-1"'),
	(13, 3, 'pssp_opt', '{"uid": "5d83c2db1e1b41e9994f7a0eb8a8bcc1", "definition": {"format_version": 1, "top": {"model": "oclstm", "states": 3, "seed": 0, "objective": "q3", "last_stage": "bilstm"}, "stage_versions": {"cnn": 1, "bilstm": 1}, "fixed": {"cnn.batch_residues": 150, "cnn.epochs": 8, "cnn.optimizer": "sgd", "cnn.schedule": "constant", "cnn.l2": 0.000452, "cnn.weight_decay": 0.0, "cnn.gradient_clip": "none", "cnn.mixed_precision": true, "cnn.window": 7, "cnn.form": "window", "cnn.sections": 2, "cnn.depth": 1, "cnn.width": 6, "cnn.kernel": 3, "cnn.section_filters": [], "cnn.section_kernels": [], "cnn.features": 8, "bilstm.batch_residues": 150, "bilstm.epochs": 8, "bilstm.optimizer": "adam", "bilstm.learning_rate": 0.02, "bilstm.schedule": "constant", "bilstm.momentum": 0.9, "bilstm.l2": 1e-06, "bilstm.weight_decay": 0.0, "bilstm.gradient_clip": 1.0, "bilstm.mixed_precision": true, "bilstm.units1": 6, "bilstm.units2": 4, "bilstm.dropout": 0.0}, "dimensions": {"cnn.learning_rate": {"choices": [0.03, 0.1, 1000000000000.0]}, "cnn.momentum": {"low": 0.6, "high": 0.9, "step": null, "log": false}, "cnn.pooling": {"choices": ["max", "average"]}}, "nested": {}, "queue": [{"cnn.learning_rate": 0.03}, {"cnn.learning_rate": 1000000000000.0}, {"cnn.learning_rate": 0.1}], "sampler": "tpe", "pruner": "halving", "startup_trials": 2, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": {}, "max_parameters": null, "max_predict_ms": null}, "origin": {"sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}, "data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}}}'),
	(14, 3, 'pssp_opt.trials', '4'),
	(15, 3, 'pssp_opt.stops', '0'),
	(16, 3, 'study:metric_names', '["validation q3"]'),
	(17, 3, 'pssp_opt.latest_run', '{"limits": {"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}}'),
	(18, 4, 'pssp_opt', '{"uid": "14f3f51856094b83ac1a141d81452304", "definition": {"format_version": 1, "top": {"model": "oclstm", "states": 3, "seed": 0, "objective": "q3", "last_stage": "cnn"}, "stage_versions": {"cnn": 1}, "fixed": {"cnn.batch_residues": 500, "cnn.epochs": 1, "cnn.optimizer": "sgd", "cnn.schedule": "constant", "cnn.weight_decay": 0.0, "cnn.gradient_clip": "none", "cnn.mixed_precision": true, "cnn.form": "window", "cnn.sections": 2, "cnn.width": 4, "cnn.kernel": 3, "cnn.section_filters": [], "cnn.section_kernels": [], "cnn.features": 8}, "dimensions": {"cnn.learning_rate": {"low": 0.0005, "high": 0.05, "step": null, "log": true}, "cnn.momentum": {"low": 0.5, "high": 0.98, "step": null, "log": false}, "cnn.l2": {"low": 1e-10, "high": 0.01, "step": null, "log": true}, "cnn.window": {"choices": [13, 19]}, "cnn.depth": {"low": 1, "high": 7, "step": 1, "log": false}, "cnn.pooling": {"choices": ["max", "average"]}}, "nested": {}, "queue": [{"cnn.learning_rate": 0.0035, "cnn.momentum": 0.7594, "cnn.l2": 6.46e-05, "cnn.window": 19, "cnn.depth": 1, "cnn.pooling": "max"}, {"cnn.learning_rate": 0.0016, "cnn.momentum": 0.9455, "cnn.l2": 7.11e-09, "cnn.window": 19, "cnn.depth": 2, "cnn.pooling": "max"}, {"cnn.learning_rate": 0.0024, "cnn.momentum": 0.6354, "cnn.l2": 3.52e-07, "cnn.window": 19, "cnn.depth": 3, "cnn.pooling": "max"}, {"cnn.learning_rate": 0.0041, "cnn.momentum": 0.872, "cnn.l2": 0.000452, "cnn.window": 19, "cnn.depth": 4, "cnn.pooling": "max"}], "sampler": "gp", "pruner": "halving", "startup_trials": 2, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": {}, "max_parameters": null, "max_predict_ms": null}, "origin": {"sources": {"train": ["/mnt/postgres-own/proteins.parquet"]}, "data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "limits": {"trials": 1, "workers": 1, "trial_timeout": 86400.0, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}}}'),
	(19, 4, 'pssp_opt.trials', '1'),
	(20, 4, 'pssp_opt.stops', '0'),
	(21, 4, 'study:metric_names', '["validation q3"]'),
	(22, 4, 'pssp_opt.latest_run', '{"limits": {"trials": 1, "workers": 1, "trial_timeout": 86400.0, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-own/proteins.parquet"]}}'),
	(23, 5, 'pssp_opt', '{"uid": "1601c3856583485c8dfe662f99f0ea9f", "definition": {"format_version": 1, "top": {"model": "dlbls_ss", "states": 8, "seed": 0, "objective": "q8", "last_stage": "bls"}, "stage_versions": {"blstm": 1, "sebtcn": 1, "bls": 1}, "fixed": {"blstm.batch_residues": 150, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_nodes": 20, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}, "dimensions": {"blstm.epochs": {"choices": [2, 30]}, "blstm.learning_rate": {"low": 0.005, "high": 0.05, "step": null, "log": true}}, "nested": {}, "queue": [{"blstm.epochs": 2}, {"blstm.epochs": 30}, {"blstm.epochs": 2}], "sampler": "random", "pruner": "none", "startup_trials": 5, "data_digest": "4d00f497ba3bbd4c4233590d7559062e", "warm_start": {}, "max_parameters": null, "max_predict_ms": null}, "origin": {"sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}, "data": {"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}, "inherited": null, "limits": {"trials": 3, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}}}'),
	(24, 5, 'pssp_opt.trials', '3'),
	(25, 5, 'pssp_opt.stops', '0'),
	(26, 5, 'study:metric_names', '["validation q8"]'),
	(27, 5, 'pssp_opt.latest_run', '{"limits": {"trials": 3, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}, "sources": {"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}}');


--
-- Data for Name: study_user_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.study_user_attributes VALUES
	(1, 1, 'model', '"dlbls_ss"'),
	(2, 1, 'states', '8'),
	(3, 1, 'seed', '0'),
	(4, 1, 'objective', '"q8"'),
	(5, 1, 'last_stage', '"bls"'),
	(6, 1, 'fixed', '{"blstm.batch_residues": 150, "blstm.epochs": 4, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}'),
	(7, 1, 'sources', '{"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}'),
	(8, 1, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(9, 1, 'inherited', 'null'),
	(10, 1, 'limits', '{"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(11, 2, 'model', '"dlbls_ss"'),
	(12, 2, 'states', '8'),
	(13, 2, 'seed', '0'),
	(14, 2, 'objective', '"q8"'),
	(15, 2, 'last_stage', '"bls"'),
	(16, 2, 'fixed', '{"blstm.batch_residues": 150, "blstm.epochs": 4, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}'),
	(17, 2, 'sources', '{"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}'),
	(18, 2, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(19, 2, 'inherited', 'null'),
	(20, 2, 'limits', '{"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(21, 2, 'confirms', '"ffc6cbc7f42e4624b62dfd75c8e2a3e4"'),
	(22, 3, 'model', '"oclstm"'),
	(23, 3, 'states', '3'),
	(24, 3, 'seed', '0'),
	(25, 3, 'objective', '"q3"'),
	(26, 3, 'last_stage', '"bilstm"'),
	(27, 3, 'fixed', '{"cnn.batch_residues": 150, "cnn.epochs": 8, "cnn.optimizer": "sgd", "cnn.schedule": "constant", "cnn.l2": 0.000452, "cnn.weight_decay": 0.0, "cnn.gradient_clip": "none", "cnn.mixed_precision": true, "cnn.window": 7, "cnn.form": "window", "cnn.sections": 2, "cnn.depth": 1, "cnn.width": 6, "cnn.kernel": 3, "cnn.section_filters": [], "cnn.section_kernels": [], "cnn.features": 8, "bilstm.batch_residues": 150, "bilstm.epochs": 8, "bilstm.optimizer": "adam", "bilstm.learning_rate": 0.02, "bilstm.schedule": "constant", "bilstm.momentum": 0.9, "bilstm.l2": 1e-06, "bilstm.weight_decay": 0.0, "bilstm.gradient_clip": 1.0, "bilstm.mixed_precision": true, "bilstm.units1": 6, "bilstm.units2": 4, "bilstm.dropout": 0.0}'),
	(28, 3, 'sources', '{"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}'),
	(29, 3, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(30, 3, 'inherited', 'null'),
	(31, 3, 'limits', '{"trials": 4, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(32, 4, 'model', '"oclstm"'),
	(33, 4, 'states', '3'),
	(34, 4, 'seed', '0'),
	(35, 4, 'objective', '"q3"'),
	(36, 4, 'last_stage', '"cnn"'),
	(37, 4, 'fixed', '{"cnn.batch_residues": 500, "cnn.epochs": 1, "cnn.optimizer": "sgd", "cnn.schedule": "constant", "cnn.weight_decay": 0.0, "cnn.gradient_clip": "none", "cnn.mixed_precision": true, "cnn.form": "window", "cnn.sections": 2, "cnn.width": 4, "cnn.kernel": 3, "cnn.section_filters": [], "cnn.section_kernels": [], "cnn.features": 8}'),
	(38, 4, 'sources', '{"train": ["/mnt/postgres-own/proteins.parquet"]}'),
	(39, 4, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(40, 4, 'inherited', 'null'),
	(41, 4, 'limits', '{"trials": 1, "workers": 1, "trial_timeout": 86400.0, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}'),
	(42, 5, 'model', '"dlbls_ss"'),
	(43, 5, 'states', '8'),
	(44, 5, 'seed', '0'),
	(45, 5, 'objective', '"q8"'),
	(46, 5, 'last_stage', '"bls"'),
	(47, 5, 'fixed', '{"blstm.batch_residues": 150, "blstm.optimizer": "adam", "blstm.schedule": "constant", "blstm.momentum": 0.9, "blstm.l2": 1e-06, "blstm.weight_decay": 0.0, "blstm.gradient_clip": 1.0, "blstm.mixed_precision": true, "blstm.units": 4, "blstm.layers": 2, "blstm.bidirectional": true, "blstm.input_dropout": 0.0, "blstm.dropout": 0.2, "blstm.features": 3, "sebtcn.batch_residues": 300, "sebtcn.epochs": 3, "sebtcn.optimizer": "adam", "sebtcn.learning_rate": 0.02, "sebtcn.schedule": "constant", "sebtcn.momentum": 0.9, "sebtcn.l2": 1e-06, "sebtcn.weight_decay": 0.0, "sebtcn.gradient_clip": 1.0, "sebtcn.mixed_precision": true, "sebtcn.blocks": 1, "sebtcn.filters": 4, "sebtcn.kernel": 3, "sebtcn.norm": "instance", "sebtcn.dropout": 0.005, "sebtcn.reduction": 4, "sebtcn.bidirectional": true, "sebtcn.features": 3, "bls.batch_residues": 4000, "bls.window": 3, "bls.feature_groups": 3, "bls.feature_nodes": 5, "bls.enhancement_nodes": 20, "bls.enhancement_scale": 0.8, "bls.sparsity": 0.001, "bls.admm_steps": 50, "bls.ridge": 0.0001}'),
	(48, 5, 'sources', '{"train": ["/mnt/postgres-own/proteins.parquet"], "test": ["/mnt/postgres-own/held-out.parquet"]}'),
	(49, 5, 'data', '{"digest": "4d00f497ba3bbd4c4233590d7559062e", "train_chains": 26, "train_residues": 1521, "valid_chains": 10, "valid_residues": 557, "left_out_chains": 0}'),
	(50, 5, 'inherited', 'null'),
	(51, 5, 'limits', '{"trials": 3, "workers": 1, "trial_timeout": null, "hang_timeout": 1800.0, "grace": 120.0, "train_time": null}');


--
-- Data for Name: trial_heartbeats; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: trial_intermediate_values; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_intermediate_values VALUES
	(1, 1, 1, 51.166965888689404, 'FINITE'),
	(2, 1, 2, 51.166965888689404, 'FINITE'),
	(3, 1, 3, 57.98922800718133, 'FINITE'),
	(4, 1, 4, 55.47576301615799, 'FINITE'),
	(5, 1, 1001, 51.166965888689404, 'FINITE'),
	(6, 1, 1002, 55.11669658886894, 'FINITE'),
	(7, 1, 1003, 57.450628366247756, 'FINITE'),
	(8, 1, 2001, 67.32495511669659, 'FINITE'),
	(9, 2, 1, 15.798922800718133, 'FINITE'),
	(10, 2, 2, 51.166965888689404, 'FINITE'),
	(11, 2, 3, 51.166965888689404, 'FINITE'),
	(12, 2, 4, 56.73249551166966, 'FINITE'),
	(13, 2, 1001, 51.34649910233393, 'FINITE'),
	(14, 2, 1002, 55.11669658886894, 'FINITE'),
	(15, 2, 1003, 56.193895870736085, 'FINITE'),
	(16, 2, 2001, 66.42728904847397, 'FINITE'),
	(17, 3, 1, 16.87612208258528, 'FINITE'),
	(18, 3, 2, 16.51705565529623, 'FINITE'),
	(19, 4, 2, 51.166965888689404, 'FINITE'),
	(20, 4, 4, 55.47576301615799, 'FINITE'),
	(21, 4, 3, 57.98922800718133, 'FINITE'),
	(22, 4, 1, 51.166965888689404, 'FINITE'),
	(23, 4, 1003, 57.450628366247756, 'FINITE'),
	(24, 4, 1002, 55.11669658886894, 'FINITE'),
	(25, 4, 1001, 51.166965888689404, 'FINITE'),
	(26, 4, 2001, 66.96588868940754, 'FINITE'),
	(27, 5, 1, 51.166965888689404, 'FINITE'),
	(28, 5, 2, 51.166965888689404, 'FINITE'),
	(29, 5, 3, 51.166965888689404, 'FINITE'),
	(30, 5, 4, 51.166965888689404, 'FINITE'),
	(31, 5, 1001, 37.70197486535009, 'FINITE'),
	(32, 5, 1002, 51.70556552962298, 'FINITE'),
	(33, 5, 1003, 51.166965888689404, 'FINITE'),
	(34, 5, 2001, 57.450628366247756, 'FINITE'),
	(35, 6, 1, 51.166965888689404, 'FINITE'),
	(36, 6, 2, 51.166965888689404, 'FINITE'),
	(37, 6, 3, 51.166965888689404, 'FINITE'),
	(38, 6, 4, 51.166965888689404, 'FINITE'),
	(39, 6, 1001, 33.03411131059246, 'FINITE'),
	(40, 6, 1002, 49.91023339317774, 'FINITE'),
	(41, 6, 1003, 51.166965888689404, 'FINITE'),
	(42, 6, 2001, 54.937163375224415, 'FINITE'),
	(43, 7, 1, 51.166965888689404, 'FINITE'),
	(44, 7, 2, 51.166965888689404, 'FINITE'),
	(45, 7, 3, 51.166965888689404, 'FINITE'),
	(46, 7, 4, 51.166965888689404, 'FINITE'),
	(47, 7, 1001, 21.903052064631957, 'FINITE'),
	(48, 7, 1002, 52.06463195691203, 'FINITE'),
	(49, 7, 1003, 51.34649910233393, 'FINITE'),
	(50, 7, 2001, 61.57989228007181, 'FINITE'),
	(51, 8, 1, 16.15798922800718, 'FINITE'),
	(52, 8, 2, 51.166965888689404, 'FINITE'),
	(53, 8, 3, 51.166965888689404, 'FINITE'),
	(54, 8, 4, 57.63016157989228, 'FINITE'),
	(55, 8, 1001, 20.46678635547576, 'FINITE'),
	(56, 8, 1002, 50.628366247755835, 'FINITE'),
	(57, 8, 1003, 51.34649910233393, 'FINITE'),
	(58, 8, 2001, 61.759425493716336, 'FINITE'),
	(59, 9, 1, 39.138240574506284, 'FINITE'),
	(60, 9, 2, 64.09335727109516, 'FINITE'),
	(61, 9, 3, 64.09335727109516, 'FINITE'),
	(62, 9, 4, 65.1705565529623, 'FINITE'),
	(63, 9, 5, 68.76122082585279, 'FINITE'),
	(64, 9, 6, 66.24775583482945, 'FINITE'),
	(65, 9, 7, 69.12028725314183, 'FINITE'),
	(66, 9, 8, 68.76122082585279, 'FINITE'),
	(67, 9, 1001, 54.398563734290846, 'FINITE'),
	(68, 9, 1002, 55.11669658886894, 'FINITE'),
	(69, 9, 1003, 70.55655296229803, 'FINITE'),
	(70, 9, 1004, 73.24955116696589, 'FINITE'),
	(71, 9, 1005, 74.32675044883304, 'FINITE'),
	(72, 9, 1006, 74.50628366247756, 'FINITE'),
	(73, 9, 1007, 74.1472172351885, 'FINITE'),
	(74, 9, 1008, 75.04488330341113, 'FINITE'),
	(75, 11, 1, 54.398563734290846, 'FINITE'),
	(76, 11, 2, 54.398563734290846, 'FINITE'),
	(77, 11, 3, 54.57809694793537, 'FINITE'),
	(78, 11, 4, 54.398563734290846, 'FINITE'),
	(79, 11, 5, 54.398563734290846, 'FINITE'),
	(80, 11, 6, 54.398563734290846, 'FINITE'),
	(81, 11, 7, 54.398563734290846, 'FINITE'),
	(82, 11, 8, 54.398563734290846, 'FINITE'),
	(83, 11, 1001, 54.398563734290846, 'FINITE'),
	(84, 11, 1002, 54.398563734290846, 'FINITE'),
	(85, 11, 1003, 54.398563734290846, 'FINITE'),
	(86, 11, 1004, 54.398563734290846, 'FINITE'),
	(87, 11, 1005, 54.398563734290846, 'FINITE'),
	(88, 11, 1006, 54.398563734290846, 'FINITE'),
	(89, 11, 1007, 54.398563734290846, 'FINITE'),
	(90, 11, 1008, 54.398563734290846, 'FINITE'),
	(91, 12, 1, 57.450628366247756, 'FINITE'),
	(92, 12, 2, 59.245960502692995, 'FINITE'),
	(93, 13, 1, 29.982046678635548, 'FINITE'),
	(94, 14, 1, 15.798922800718133, 'FINITE'),
	(95, 14, 2, 51.166965888689404, 'FINITE'),
	(96, 14, 1001, 51.166965888689404, 'FINITE'),
	(97, 14, 1002, 54.75763016157989, 'FINITE'),
	(98, 14, 1003, 54.75763016157989, 'FINITE'),
	(99, 14, 2001, 60.861759425493716, 'FINITE'),
	(100, 15, 1, 51.166965888689404, 'FINITE'),
	(101, 15, 2, 51.34649910233393, 'FINITE'),
	(102, 15, 3, 58.16876122082585, 'FINITE'),
	(103, 15, 4, 62.657091561938955, 'FINITE');


--
-- Data for Name: trial_params; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_params VALUES
	(1, 1, 'blstm.learning_rate', 0.03, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-05, "high": 0.05, "log": true}}'),
	(2, 1, 'bls.enhancement_nodes', 20, '{"name": "IntDistribution", "attributes": {"log": false, "step": 20, "low": 20, "high": 40}}'),
	(3, 2, 'blstm.learning_rate', 0.02, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-05, "high": 0.05, "log": true}}'),
	(4, 2, 'bls.enhancement_nodes', 20, '{"name": "IntDistribution", "attributes": {"log": false, "step": 20, "low": 20, "high": 40}}'),
	(5, 3, 'blstm.learning_rate', 1e-05, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-05, "high": 0.05, "log": true}}'),
	(6, 3, 'bls.enhancement_nodes', 20, '{"name": "IntDistribution", "attributes": {"log": false, "step": 20, "low": 20, "high": 40}}'),
	(7, 4, 'blstm.learning_rate', 0.03, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-05, "high": 0.05, "log": true}}'),
	(8, 4, 'bls.enhancement_nodes', 40, '{"name": "IntDistribution", "attributes": {"log": false, "step": 20, "low": 20, "high": 40}}'),
	(9, 5, 'trial', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}'),
	(10, 5, 'seed', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(11, 5, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(12, 6, 'trial', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}'),
	(13, 6, 'seed', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(14, 6, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(15, 7, 'trial', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}'),
	(16, 7, 'seed', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(17, 7, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(18, 8, 'trial', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}'),
	(19, 8, 'seed', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}'),
	(20, 8, 'fold', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0]}}'),
	(21, 9, 'cnn.learning_rate', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0.03, 0.1, 1000000000000.0]}}'),
	(22, 9, 'cnn.momentum', 0.7571050957632692, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.6, "high": 0.9, "log": false}}'),
	(23, 9, 'cnn.pooling', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": ["max", "average"]}}'),
	(24, 10, 'cnn.learning_rate', 2, '{"name": "CategoricalDistribution", "attributes": {"choices": [0.03, 0.1, 1000000000000.0]}}'),
	(25, 10, 'cnn.momentum', 0.8486935292968549, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.6, "high": 0.9, "log": false}}'),
	(26, 10, 'cnn.pooling', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": ["max", "average"]}}'),
	(27, 11, 'cnn.learning_rate', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [0.03, 0.1, 1000000000000.0]}}'),
	(28, 11, 'cnn.momentum', 0.7687854721747392, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.6, "high": 0.9, "log": false}}'),
	(29, 11, 'cnn.pooling', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": ["max", "average"]}}'),
	(30, 12, 'cnn.learning_rate', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [0.03, 0.1, 1000000000000.0]}}'),
	(31, 12, 'cnn.momentum', 0.6103925574687722, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.6, "high": 0.9, "log": false}}'),
	(32, 12, 'cnn.pooling', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": ["max", "average"]}}'),
	(33, 13, 'cnn.learning_rate', 0.0035, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0005, "high": 0.05, "log": true}}'),
	(34, 13, 'cnn.momentum', 0.7594, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.5, "high": 0.98, "log": false}}'),
	(35, 13, 'cnn.l2', 6.46e-05, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-10, "high": 0.01, "log": true}}'),
	(36, 13, 'cnn.window', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [13, 19]}}'),
	(37, 13, 'cnn.depth', 1, '{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 7}}'),
	(38, 13, 'cnn.pooling', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": ["max", "average"]}}'),
	(39, 14, 'blstm.epochs', 0, '{"name": "CategoricalDistribution", "attributes": {"choices": [2, 30]}}'),
	(40, 14, 'blstm.learning_rate', 0.016697584766901735, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.05, "log": true}}'),
	(41, 15, 'blstm.epochs', 1, '{"name": "CategoricalDistribution", "attributes": {"choices": [2, 30]}}'),
	(42, 15, 'blstm.learning_rate', 0.03372472642223468, '{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.005, "high": 0.05, "log": true}}');


--
-- Data for Name: trial_system_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_system_attributes VALUES
	(10, 2, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.02, "bls.enhancement_nodes": 20}, "outcome": "complete", "stages": [{"name": "blstm", "key": "a671ae2f1d68093fdb771c22634007f7", "epochs": 4, "curve": [15.798922800718133, 51.166965888689404, 51.166965888689404, 56.73249551166966], "scores": {"chains": 10, "residues": 557, "q3": 65.35008976660683, "sov3": 47.8591590754407, "sov3_pooled": 49.63631245876018, "per_state3": {"H": 95.7095709570957, "E": 0.0, "C": 45.67901234567901}, "q8": 56.73249551166966, "sov8": 41.14127236772102, "sov8_pooled": 43.162272621330054, "per_state8": {"H": 99.64912280701755, "G": 0.0, "I": null, "E": 4.545454545454546, "B": 0.0, "T": 0.0, "S": 0.0, "C": 31.11111111111111}}, "progress": 4, "seconds": 0.7909804660012014, "threads": 1, "pieces": 1, "weights": "e2e17d7374a742946808119ece585059", "cached": false, "parameters": 2011, "predict_ms": 2.740107718659724}, {"name": "sebtcn", "key": "05b83fe25d3afd61d31e63dd06b5dd6e", "epochs": 3, "curve": [51.34649910233393, 55.11669658886894, 56.193895870736085], "scores": {"chains": 10, "residues": 557, "q3": 63.73429084380611, "sov3": 53.600864678661665, "sov3_pooled": 54.195461517242364, "per_state3": {"H": 96.36963696369637, "E": 3.260869565217391, "C": 37.03703703703704}, "q8": 56.193895870736085, "sov8": 46.47459292978844, "sov8_pooled": 47.77396711940472, "per_state8": {"H": 98.24561403508773, "G": 0.0, "I": null, "E": 9.090909090909092, "B": 0.0, "T": 0.0, "S": 0.0, "C": 27.77777777777778}}, "progress": 3, "seconds": 0.5004520830007095, "threads": 1, "pieces": 1, "weights": "73aafd0e24badef82e4d5c65686a35f8", "cached": false, "parameters": 1933, "predict_ms": 3.05246140152012}, {"name": "bls", "key": "234c89eb1591eb3913b7fa7e3a83e484", "epochs": 1, "curve": [66.42728904847397], "scores": {"chains": 10, "residues": 557, "q3": 73.60861759425494, "sov3": 65.52267337163542, "sov3_pooled": 66.69887570427626, "per_state3": {"H": 94.05940594059406, "E": 47.82608695652174, "C": 50.0}, "q8": 66.42728904847397, "sov8": 57.078214320846826, "sov8_pooled": 58.170722300899186, "per_state8": {"H": 96.49122807017544, "G": 0.0, "I": null, "E": 60.22727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 46.666666666666664}}, "progress": 1, "seconds": 0.016181745000722003, "threads": 1, "pieces": 1, "weights": "6ca90ce35fb71bac10b8d6892e715dde", "cached": false, "parameters": 894, "predict_ms": 0.9480466799636219}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "121c19068a1b45da86231c8dd10442e0", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(45, 7, 'pssp_opt', '{"params": {"trial": 0, "seed": 2, "fold": 0}, "outcome": "complete", "stages": [{"name": "blstm", "key": "c1c09de0bc3188c4f8fd1bd700a349b4", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 51.166965888689404, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 48.29443447037702, "sov3": 14.705577424998356, "sov3_pooled": 14.837529997703568, "per_state3": {"H": 40.92409240924093, "E": 0.0, "C": 89.50617283950618}, "q8": 51.166965888689404, "sov8": 34.744937662616586, "sov8_pooled": 37.56657366003292, "per_state8": {"H": 99.64912280701755, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 1.1111111111111112}}, "progress": 4, "seconds": 0.35016021599949454, "threads": 1, "pieces": 1, "weights": "ee6dc5a1e44d66b2c2fdea5a9e8ac938", "cached": false, "parameters": 2011, "predict_ms": 2.2028043090595313}, {"name": "sebtcn", "key": "52510ba8ec4fbe0dd1f9d3880bf773dd", "epochs": 3, "curve": [21.903052064631957, 52.06463195691203, 51.34649910233393], "scores": {"chains": 10, "residues": 557, "q3": 57.450628366247756, "sov3": 45.081831503500815, "sov3_pooled": 47.48895895303441, "per_state3": {"H": 96.6996699669967, "E": 0.0, "C": 16.666666666666668}, "q8": 52.06463195691203, "sov8": 39.782819829882044, "sov8_pooled": 43.09772668825614, "per_state8": {"H": 97.19298245614036, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 14.444444444444445}}, "progress": 3, "seconds": 0.5109914349995961, "threads": 1, "pieces": 1, "weights": "11538705f431468d9e7932d11bdaf160", "cached": false, "parameters": 1933, "predict_ms": 4.4594039495784}, {"name": "bls", "key": "62d580fe6060a9435c6cb395f8aa0b47", "epochs": 1, "curve": [61.57989228007181], "scores": {"chains": 10, "residues": 557, "q3": 66.78635547576302, "sov3": 51.950258131996165, "sov3_pooled": 51.35850383304049, "per_state3": {"H": 88.44884488448845, "E": 63.04347826086956, "C": 28.395061728395063}, "q8": 61.57989228007181, "sov8": 50.44921124091506, "sov8_pooled": 51.93564009639051, "per_state8": {"H": 89.82456140350877, "G": 0.0, "I": null, "E": 69.31818181818181, "B": 0.0, "T": 0.0, "S": 0.0, "C": 28.88888888888889}}, "progress": 1, "seconds": 0.0215081789992837, "threads": 1, "pieces": 1, "weights": "46ba62e42dd0e541fdbc0d8b658a253b", "cached": false, "parameters": 894, "predict_ms": 0.9932854591431581}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "71332086c0114632871eb8cc2189bde6", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(19, 3, 'pssp_opt', '{"params": {"blstm.learning_rate": 1e-05, "bls.enhancement_nodes": 20}, "outcome": "pruned", "stages": [{"name": "blstm", "key": "a9841558adf0a3d17b523e9914e17507", "epochs": 4, "curve": [16.87612208258528, 16.51705565529623], "scores": {"chains": 10, "residues": 557, "q3": 29.26391382405745, "sov3": 5.1331243366692645, "sov3_pooled": 4.856006048096575, "per_state3": {"H": 0.33003300330033003, "E": 0.0, "C": 100.0}, "q8": 16.87612208258528, "sov8": 13.130712924204929, "sov8_pooled": 13.071840541511252, "per_state8": {"H": 0.0, "G": 0.0, "I": null, "E": 44.31818181818182, "B": 0.0, "T": 0.0, "S": 0.0, "C": 61.111111111111114}}, "progress": 2, "seconds": 0.31896963200051687, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2011, "predict_ms": 16.950016157691998}], "proposed_by": "queue", "cause": null, "reason": "blstm was behind 2 of 2 others after epoch 2", "worker": "121c19068a1b45da86231c8dd10442e0", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(27, 5, 'pssp_opt', '{"params": {"trial": 0, "seed": 1, "fold": 0}, "outcome": "complete", "stages": [{"name": "blstm", "key": "8be096ef67b1de6215d2920e58ad1fb6", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 51.166965888689404, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 54.398563734290846, "sov3": 32.899756539670385, "sov3_pooled": 35.87984170524868, "per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}, "q8": 51.166965888689404, "sov8": 32.47103278737164, "sov8_pooled": 35.41285019281278, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 0.0}}, "progress": 4, "seconds": 0.36093450599946664, "threads": 1, "pieces": 1, "weights": "006c01576900d8a1b2a69a6e2b0afeb2", "cached": false, "parameters": 2011, "predict_ms": 2.318921006383722}, {"name": "sebtcn", "key": "2ed14d9c645f3ce5383c2d171481434f", "epochs": 3, "curve": [37.70197486535009, 51.70556552962298, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 55.296229802513466, "sov3": 36.6505919883911, "sov3_pooled": 39.53249872412069, "per_state3": {"H": 99.66996699669967, "E": 0.0, "C": 3.7037037037037037}, "q8": 51.70556552962298, "sov8": 34.55098259224338, "sov8_pooled": 37.7653966507467, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 3.3333333333333335}}, "progress": 3, "seconds": 0.23962449799910246, "threads": 1, "pieces": 1, "weights": "7f76bfe766e2facce02c185aff80d514", "cached": false, "parameters": 1933, "predict_ms": 3.0882980269455156}, {"name": "bls", "key": "4f2de265245e9cf86f5ad4c626e5d936", "epochs": 1, "curve": [57.450628366247756], "scores": {"chains": 10, "residues": 557, "q3": 59.605026929982046, "sov3": 41.16837073236642, "sov3_pooled": 41.48979454503879, "per_state3": {"H": 89.76897689768977, "E": 22.82608695652174, "C": 24.074074074074073}, "q8": 57.450628366247756, "sov8": 40.54746065573375, "sov8_pooled": 38.205837038022196, "per_state8": {"H": 90.17543859649123, "G": 0.0, "I": null, "E": 35.22727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 35.55555555555556}}, "progress": 1, "seconds": 0.007868980001148884, "threads": 1, "pieces": 1, "weights": "5d167fc9824cdfea6dfd0359e5a16acb", "cached": false, "parameters": 894, "predict_ms": 0.7697019763240721}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "71332086c0114632871eb8cc2189bde6", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 344}}'),
	(1, 1, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.03, "bls.enhancement_nodes": 20}, "outcome": "complete", "stages": [{"name": "blstm", "key": "afbf4593f3e5501176e95431187cbde0", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 57.98922800718133, 55.47576301615799], "scores": {"chains": 10, "residues": 557, "q3": 68.9407540394973, "sov3": 52.74198416172313, "sov3_pooled": 55.13261819854994, "per_state3": {"H": 96.6996699669967, "E": 0.0, "C": 56.17283950617284}, "q8": 57.98922800718133, "sov8": 44.34653452359707, "sov8_pooled": 44.87763466465376, "per_state8": {"H": 99.64912280701755, "G": 0.0, "I": null, "E": 42.04545454545455, "B": 0.0, "T": 0.0, "S": 0.0, "C": 2.2222222222222223}}, "progress": 4, "seconds": 0.6437425430012809, "threads": 1, "pieces": 1, "weights": "352a6eb242c52b1e0a751a0b97e4df05", "cached": false, "parameters": 2011, "predict_ms": 2.6264380617338925}, {"name": "sebtcn", "key": "30429d6ea4fe16ad25972b8826280001", "epochs": 3, "curve": [51.166965888689404, 55.11669658886894, 57.450628366247756], "scores": {"chains": 10, "residues": 557, "q3": 64.27289048473968, "sov3": 47.37804099385886, "sov3_pooled": 48.244854348708444, "per_state3": {"H": 95.04950495049505, "E": 3.260869565217391, "C": 41.358024691358025}, "q8": 57.450628366247756, "sov8": 48.12711125665278, "sov8_pooled": 51.06689068178179, "per_state8": {"H": 96.84210526315789, "G": 0.0, "I": null, "E": 7.954545454545454, "B": 0.0, "T": 0.0, "S": 0.0, "C": 41.111111111111114}}, "progress": 3, "seconds": 0.4849081100001058, "threads": 1, "pieces": 1, "weights": "4d28d9197b3a8086ace5acc214dc9b4c", "cached": false, "parameters": 1933, "predict_ms": 3.239818671878128}, {"name": "bls", "key": "ceb38fc1266ff351e07a05b6f07b1d80", "epochs": 1, "curve": [67.32495511669659], "scores": {"chains": 10, "residues": 557, "q3": 76.12208258527828, "sov3": 70.82410609905396, "sov3_pooled": 71.41624224269923, "per_state3": {"H": 92.73927392739274, "E": 54.34782608695652, "C": 57.407407407407405}, "q8": 67.32495511669659, "sov8": 55.54609091184555, "sov8_pooled": 55.931873589146505, "per_state8": {"H": 95.08771929824562, "G": 0.0, "I": null, "E": 61.36363636363637, "B": 0.0, "T": 0.0, "S": 0.0, "C": 55.55555555555556}}, "progress": 1, "seconds": 0.00961267599996063, "threads": 1, "pieces": 1, "weights": "6735c962644ccda8ed7fafc90d3f16fd", "cached": false, "parameters": 894, "predict_ms": 8.426614002923646}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "121c19068a1b45da86231c8dd10442e0", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 343}}'),
	(115, 15, 'pssp_opt', '{"params": {"blstm.epochs": 30, "blstm.learning_rate": 0.03372472642223468}, "outcome": "interrupted", "stages": [{"name": "blstm", "key": "aa7c1754182fe226994a3ebd59d2fa29", "epochs": 30, "curve": [51.166965888689404, 51.34649910233393, 58.16876122082585, 62.657091561938955], "scores": {"chains": 10, "residues": 557, "q3": 67.14542190305207, "sov3": 52.133029097574, "sov3_pooled": 54.598484485355364, "per_state3": {"H": 90.42904290429043, "E": 0.0, "C": 61.72839506172839}, "q8": 62.657091561938955, "sov8": 53.22759442126397, "sov8_pooled": 55.37447483686422, "per_state8": {"H": 95.78947368421052, "G": 0.0, "I": null, "E": 35.22727272727273, "B": 0.0, "T": 0.0, "S": 0.0, "C": 50.0}}, "progress": 4, "seconds": 0.6358049899990874, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 2011, "predict_ms": 2.379603230931982}], "proposed_by": "queue", "cause": "stopped", "reason": "the run was stopped", "worker": "553720c521a94595b556f58df718c7cc", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 344}}'),
	(23, 4, 'pssp_opt', '{"params": {"blstm.learning_rate": 0.03, "bls.enhancement_nodes": 40}, "outcome": "complete", "stages": [{"name": "blstm", "key": "afbf4593f3e5501176e95431187cbde0", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 57.98922800718133, 55.47576301615799], "scores": {"chains": 10, "residues": 557, "q3": 68.9407540394973, "sov3": 52.74198416172313, "sov3_pooled": 55.13261819854994, "per_state3": {"H": 96.6996699669967, "E": 0.0, "C": 56.17283950617284}, "q8": 57.98922800718133, "sov8": 44.34653452359707, "sov8_pooled": 44.87763466465376, "per_state8": {"H": 99.64912280701755, "G": 0.0, "I": null, "E": 42.04545454545455, "B": 0.0, "T": 0.0, "S": 0.0, "C": 2.2222222222222223}}, "progress": 4, "seconds": 0.6437425430012809, "threads": 1, "pieces": 1, "weights": "352a6eb242c52b1e0a751a0b97e4df05", "cached": true, "parameters": 2011, "predict_ms": 2.6264380617338925}, {"name": "sebtcn", "key": "30429d6ea4fe16ad25972b8826280001", "epochs": 3, "curve": [51.166965888689404, 55.11669658886894, 57.450628366247756], "scores": {"chains": 10, "residues": 557, "q3": 64.27289048473968, "sov3": 47.37804099385886, "sov3_pooled": 48.244854348708444, "per_state3": {"H": 95.04950495049505, "E": 3.260869565217391, "C": 41.358024691358025}, "q8": 57.450628366247756, "sov8": 48.12711125665278, "sov8_pooled": 51.06689068178179, "per_state8": {"H": 96.84210526315789, "G": 0.0, "I": null, "E": 7.954545454545454, "B": 0.0, "T": 0.0, "S": 0.0, "C": 41.111111111111114}}, "progress": 3, "seconds": 0.4849081100001058, "threads": 1, "pieces": 1, "weights": "4d28d9197b3a8086ace5acc214dc9b4c", "cached": true, "parameters": 1933, "predict_ms": 3.239818671878128}, {"name": "bls", "key": "52c20f59e8d603ee8cae437cd5966a7f", "epochs": 1, "curve": [66.96588868940754], "scores": {"chains": 10, "residues": 557, "q3": 75.58348294434471, "sov3": 63.61375557983259, "sov3_pooled": 60.23367951684765, "per_state3": {"H": 91.41914191419141, "E": 48.91304347826087, "C": 61.111111111111114}, "q8": 66.96588868940754, "sov8": 55.314755978999905, "sov8_pooled": 55.56442692022811, "per_state8": {"H": 95.43859649122807, "G": 0.0, "I": null, "E": 59.09090909090909, "B": 0.0, "T": 0.0, "S": 0.0, "C": 54.44444444444444}}, "progress": 1, "seconds": 0.012526808999609784, "threads": 1, "pieces": 1, "weights": "aacd0aeff21a0bed7cb4ade69b19f529", "cached": false, "parameters": 1374, "predict_ms": 8.46262836680017}], "proposed_by": "gp", "cause": null, "reason": "", "worker": "121c19068a1b45da86231c8dd10442e0", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(36, 6, 'pssp_opt', '{"params": {"trial": 1, "seed": 1, "fold": 0}, "outcome": "complete", "stages": [{"name": "blstm", "key": "2b6fcd350ba3f4a8b963ec34c204c51e", "epochs": 4, "curve": [51.166965888689404, 51.166965888689404, 51.166965888689404, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 54.398563734290846, "sov3": 32.899756539670385, "sov3_pooled": 35.87984170524868, "per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}, "q8": 51.166965888689404, "sov8": 32.47103278737164, "sov8_pooled": 35.41285019281278, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 0.0}}, "progress": 4, "seconds": 0.3416697730008309, "threads": 1, "pieces": 1, "weights": "f11916cbd420e44a140f0961c2bdbce7", "cached": false, "parameters": 2011, "predict_ms": 2.200698383058224}, {"name": "sebtcn", "key": "2e5488d52fe32326a9d1868fb88b4e1e", "epochs": 3, "curve": [33.03411131059246, 49.91023339317774, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 56.01436265709156, "sov3": 35.363586210278754, "sov3_pooled": 42.11420330422696, "per_state3": {"H": 97.6897689768977, "E": 0.0, "C": 9.876543209876543}, "q8": 51.166965888689404, "sov8": 32.47103278737164, "sov8_pooled": 35.41285019281278, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 0.0}}, "progress": 3, "seconds": 0.3914559620006912, "threads": 1, "pieces": 1, "weights": "0744f4ee8c888bc67db061bd88845c01", "cached": false, "parameters": 1933, "predict_ms": 3.353524238332651}, {"name": "bls", "key": "265e0a2ede8924b6dd3e9c8e013dbc79", "epochs": 1, "curve": [54.937163375224415], "scores": {"chains": 10, "residues": 557, "q3": 61.22082585278277, "sov3": 41.111302978277095, "sov3_pooled": 35.232161482674776, "per_state3": {"H": 86.79867986798679, "E": 15.217391304347826, "C": 39.50617283950617}, "q8": 54.937163375224415, "sov8": 36.784363703924306, "sov8_pooled": 34.056815154279754, "per_state8": {"H": 87.71929824561404, "G": 0.0, "I": null, "E": 25.0, "B": 0.0, "T": 3.7735849056603774, "S": 0.0, "C": 35.55555555555556}}, "progress": 1, "seconds": 0.00913669200053846, "threads": 1, "pieces": 1, "weights": "252366fbf973fbdc10b133ff4de01e5b", "cached": false, "parameters": 894, "predict_ms": 0.9966660689109438}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "71332086c0114632871eb8cc2189bde6", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(54, 8, 'pssp_opt', '{"params": {"trial": 1, "seed": 2, "fold": 0}, "outcome": "complete", "stages": [{"name": "blstm", "key": "78c30baa7a21e05e22a66696ad5df2e6", "epochs": 4, "curve": [16.15798922800718, 51.166965888689404, 51.166965888689404, 57.63016157989228], "scores": {"chains": 10, "residues": 557, "q3": 64.63195691202873, "sov3": 46.44434804300001, "sov3_pooled": 44.99449381404588, "per_state3": {"H": 79.20792079207921, "E": 3.260869565217391, "C": 72.22222222222223}, "q8": 57.63016157989228, "sov8": 47.84254427403313, "sov8_pooled": 44.2260045443243, "per_state8": {"H": 85.26315789473684, "G": 0.0, "I": null, "E": 75.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 13.333333333333334}}, "progress": 4, "seconds": 0.46397066800091125, "threads": 1, "pieces": 1, "weights": "e74fa2b40ad4fa5153ac7571fb973f3b", "cached": false, "parameters": 2011, "predict_ms": 2.728061041693559}, {"name": "sebtcn", "key": "923f8b0c6d0144b533513734a0fd1a77", "epochs": 3, "curve": [20.46678635547576, 50.628366247755835, 51.34649910233393], "scores": {"chains": 10, "residues": 557, "q3": 55.47576301615799, "sov3": 37.412395373573, "sov3_pooled": 40.32438463186531, "per_state3": {"H": 99.33993399339934, "E": 0.0, "C": 4.938271604938271}, "q8": 51.34649910233393, "sov8": 32.98614190430446, "sov8_pooled": 35.93435143244687, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 1.1111111111111112}}, "progress": 3, "seconds": 0.3982035780009028, "threads": 1, "pieces": 1, "weights": "e298e04d1fbe62700e8ac0f19164b2e7", "cached": false, "parameters": 1933, "predict_ms": 3.1154847372759256}, {"name": "bls", "key": "d7354a793c7851ba707bdb35f883ba9b", "epochs": 1, "curve": [61.759425493716336], "scores": {"chains": 10, "residues": 557, "q3": 66.6068222621185, "sov3": 49.84658522599061, "sov3_pooled": 41.182839242232305, "per_state3": {"H": 85.14851485148515, "E": 44.56521739130435, "C": 44.44444444444444}, "q8": 61.759425493716336, "sov8": 46.40295710990398, "sov8_pooled": 40.99426533835897, "per_state8": {"H": 90.17543859649123, "G": 0.0, "I": null, "E": 55.68181818181818, "B": 0.0, "T": 5.660377358490566, "S": 0.0, "C": 38.888888888888886}}, "progress": 1, "seconds": 0.012164186000518384, "threads": 1, "pieces": 1, "weights": "e625309cfe5ed05f62ed2429c09db694", "cached": false, "parameters": 894, "predict_ms": 1.011157990145895}], "proposed_by": "confirm", "cause": null, "reason": "", "worker": "71332086c0114632871eb8cc2189bde6", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(63, 9, 'pssp_opt', '{"params": {"cnn.learning_rate": 0.03, "cnn.momentum": 0.7571050957632692, "cnn.pooling": "max"}, "outcome": "complete", "stages": [{"name": "cnn", "key": "b02e8ff85029a369a4c8a09b07698218", "epochs": 8, "curve": [39.138240574506284, 64.09335727109516, 64.09335727109516, 65.1705565529623, 68.76122082585279, 66.24775583482945, 69.12028725314183, 68.76122082585279], "scores": {"chains": 10, "residues": 557, "q3": 69.12028725314183, "sov3": 46.8099401391982, "sov3_pooled": 36.547423549161884, "per_state3": {"H": 79.20792079207921, "E": 26.08695652173913, "C": 74.69135802469135}, "q8": null, "sov8": null, "sov8_pooled": null, "per_state8": null}, "progress": 8, "seconds": 1.2320924139985436, "threads": 1, "pieces": 1, "weights": "4466526fd8ee82dd730ceeac73de5c4d", "cached": false, "parameters": 665, "predict_ms": 17.631719930059212}, {"name": "bilstm", "key": "586dd3b02342e92264173fcd67a205bc", "epochs": 8, "curve": [54.398563734290846, 55.11669658886894, 70.55655296229803, 73.24955116696589, 74.32675044883304, 74.50628366247756, 74.1472172351885, 75.04488330341113], "scores": {"chains": 10, "residues": 557, "q3": 75.04488330341113, "sov3": 69.53784684950398, "sov3_pooled": 70.70596967813185, "per_state3": {"H": 82.50825082508251, "E": 73.91304347826087, "C": 61.72839506172839}, "q8": null, "sov8": null, "sov8_pooled": null, "per_state8": null}, "progress": 8, "seconds": 2.0368268559996068, "threads": 1, "pieces": 1, "weights": "70742c3bbf4eddc2a552f9d735bfa191", "cached": false, "parameters": 1371, "predict_ms": 2.550847396768481}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "73ed7d8847514b209f2f83d0592b3d9b", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 333}}'),
	(81, 10, 'pssp_opt', '{"params": {"cnn.learning_rate": 1000000000000.0, "cnn.momentum": 0.8486935292968549, "cnn.pooling": "max"}, "outcome": "failed", "stages": [{"name": "cnn", "key": "dfd5dd96ced50a900dcacdcd651554f3", "epochs": 8, "curve": [], "scores": {}, "progress": 0.0, "seconds": 0.0, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 665, "predict_ms": null}], "proposed_by": "queue", "cause": "diverged", "reason": "cnn diverged: the loss is not finite in epoch 1", "worker": "73ed7d8847514b209f2f83d0592b3d9b", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 334}}'),
	(101, 12, 'pssp_opt', '{"params": {"cnn.learning_rate": 0.03, "cnn.momentum": 0.6103925574687722, "cnn.pooling": "max"}, "outcome": "pruned", "stages": [{"name": "cnn", "key": "541a59f244ebce795c56cec6b2449c35", "epochs": 8, "curve": [57.450628366247756, 59.245960502692995], "scores": {"chains": 10, "residues": 557, "q3": 59.245960502692995, "sov3": 33.751646392257726, "sov3_pooled": 21.73738383080777, "per_state3": {"H": 62.37623762376238, "E": 13.043478260869565, "C": 79.62962962962963}, "q8": null, "sov8": null, "sov8_pooled": null, "per_state8": null}, "progress": 2, "seconds": 0.15774578899981861, "threads": 1, "pieces": 1, "weights": null, "cached": false, "parameters": 665, "predict_ms": 5.246671455907276}], "proposed_by": "tpe", "cause": null, "reason": "cnn was behind 1 of 2 others after epoch 2", "worker": "73ed7d8847514b209f2f83d0592b3d9b", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(83, 11, 'pssp_opt', '{"params": {"cnn.learning_rate": 0.1, "cnn.momentum": 0.7687854721747392, "cnn.pooling": "max"}, "outcome": "complete", "stages": [{"name": "cnn", "key": "59a21d83eb072a357641db96e404804b", "epochs": 8, "curve": [54.398563734290846, 54.398563734290846, 54.57809694793537, 54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846], "scores": {"chains": 10, "residues": 557, "q3": 54.57809694793537, "sov3": 33.05360269351654, "sov3_pooled": 36.059374918893205, "per_state3": {"H": 100.0, "E": 0.0, "C": 0.6172839506172839}, "q8": null, "sov8": null, "sov8_pooled": null, "per_state8": null}, "progress": 8, "seconds": 1.5915044039993518, "threads": 1, "pieces": 1, "weights": "45cc975ef1ed3f6d2da6ca108ae94776", "cached": false, "parameters": 665, "predict_ms": 16.581904848954345}, {"name": "bilstm", "key": "70e6425795e82a7dcd096351a65114a4", "epochs": 8, "curve": [54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846, 54.398563734290846], "scores": {"chains": 10, "residues": 557, "q3": 54.398563734290846, "sov3": 32.899756539670385, "sov3_pooled": 35.87984170524868, "per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}, "q8": null, "sov8": null, "sov8_pooled": null, "per_state8": null}, "progress": 8, "seconds": 1.2192624190010974, "threads": 1, "pieces": 1, "weights": "49028f9c990e970163696775b042ddb4", "cached": false, "parameters": 1371, "predict_ms": 2.175617592197741}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "73ed7d8847514b209f2f83d0592b3d9b", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 345}}'),
	(105, 13, 'pssp_opt', '{"params": {"cnn.learning_rate": 0.0035, "cnn.momentum": 0.7594, "cnn.l2": 6.46e-05, "cnn.window": 19, "cnn.depth": 1, "cnn.pooling": "max"}, "outcome": "complete", "stages": [{"name": "cnn", "key": "af5b8f48ea78fa97f4b13226f08241ff", "epochs": 1, "curve": [29.982046678635548], "scores": {"chains": 10, "residues": 557, "q3": 29.982046678635548, "sov3": 14.09304907050294, "sov3_pooled": 12.972920785363145, "per_state3": {"H": 8.58085808580858, "E": 0.0, "C": 87.03703703703704}, "q8": null, "sov8": null, "sov8_pooled": null, "per_state8": null}, "progress": 1, "seconds": 0.29976658699888503, "threads": 1, "pieces": 1, "weights": "764ba9391a9ff20a8894708634841361", "cached": false, "parameters": 863, "predict_ms": 17.492947935249408}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "c68afa35411a47fe9fc7d3fa1548018c", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 334}}'),
	(108, 14, 'pssp_opt', '{"params": {"blstm.epochs": 2, "blstm.learning_rate": 0.016697584766901735}, "outcome": "complete", "stages": [{"name": "blstm", "key": "2b2712a5e7da59af2e004d671ec59d82", "epochs": 2, "curve": [15.798922800718133, 51.166965888689404], "scores": {"chains": 10, "residues": 557, "q3": 54.75763016157989, "sov3": 33.31233598302948, "sov3_pooled": 36.263639897361, "per_state3": {"H": 100.0, "E": 0.0, "C": 1.2345679012345678}, "q8": 51.166965888689404, "sov8": 32.47103278737164, "sov8_pooled": 35.41285019281278, "per_state8": {"H": 100.0, "G": 0.0, "I": null, "E": 0.0, "B": 0.0, "T": 0.0, "S": 0.0, "C": 0.0}}, "progress": 2, "seconds": 0.7498288019996835, "threads": 1, "pieces": 1, "weights": "be874eab5049932db3fba1d051064f3e", "cached": false, "parameters": 2011, "predict_ms": 2.6226247741491324}, {"name": "sebtcn", "key": "68bffd907f3460fb764f84a293d10653", "epochs": 3, "curve": [51.166965888689404, 54.75763016157989, 54.75763016157989], "scores": {"chains": 10, "residues": 557, "q3": 58.707360861759426, "sov3": 30.570626170435496, "sov3_pooled": 29.657197429195172, "per_state3": {"H": 92.73927392739274, "E": 0.0, "C": 28.395061728395063}, "q8": 54.75763016157989, "sov8": 36.74443730319864, "sov8_pooled": 38.15770536303682, "per_state8": {"H": 95.78947368421052, "G": 0.0, "I": null, "E": 11.363636363636363, "B": 0.0, "T": 0.0, "S": 0.0, "C": 24.444444444444443}}, "progress": 3, "seconds": 0.6344659459991817, "threads": 1, "pieces": 1, "weights": "2dcb01314780d843d4eeb814804748bb", "cached": false, "parameters": 1933, "predict_ms": 10.56145062666245}, {"name": "bls", "key": "7d6f6d9d8a554c4f4176dbc37d26934c", "epochs": 1, "curve": [60.861759425493716], "scores": {"chains": 10, "residues": 557, "q3": 67.50448833034112, "sov3": 48.30635220376391, "sov3_pooled": 45.50602711419583, "per_state3": {"H": 86.46864686468646, "E": 50.0, "C": 41.97530864197531}, "q8": 60.861759425493716, "sov8": 45.644669829394644, "sov8_pooled": 42.91584918672433, "per_state8": {"H": 87.01754385964912, "G": 0.0, "I": null, "E": 55.68181818181818, "B": 0.0, "T": 0.0, "S": 0.0, "C": 46.666666666666664}}, "progress": 1, "seconds": 0.010200148000876652, "threads": 1, "pieces": 1, "weights": "549c859db2a49c608ea1c9f8b3f1a271", "cached": false, "parameters": 894, "predict_ms": 0.8869156189636148}], "proposed_by": "queue", "cause": null, "reason": "", "worker": "553720c521a94595b556f58df718c7cc", "facts": {"host": "node1", "device": "cpu", "cache": "/mnt/postgres-own/pssp-runs/cache", "peak_memory_mb": 344}}');


--
-- Data for Name: trial_user_attributes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_user_attributes VALUES
	(1, 1, 'proposed_by', '"queue"'),
	(2, 1, 'host', '"node1"'),
	(3, 1, 'device', '"cpu"'),
	(4, 1, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(6, 1, 'blstm.cached', 'false'),
	(171, 8, 'blstm.cached', 'false'),
	(7, 1, 'blstm.score', '57.98922800718133'),
	(172, 8, 'peak_memory_mb', '345'),
	(128, 6, 'sebtcn.cached', 'false'),
	(15, 1, 'sebtcn.cached', 'false'),
	(5, 1, 'blstm.seconds', '0.64'),
	(123, 6, 'blstm.seconds', '0.34'),
	(181, 8, 'sebtcn.seconds', '0.4'),
	(127, 6, 'sebtcn.score', '51.166965888689404'),
	(16, 1, 'sebtcn.score', '57.450628366247756'),
	(8, 1, 'peak_memory_mb', '343'),
	(26, 1, 'bls.score', '67.32495511669659'),
	(27, 1, 'predict_ms', '14.29'),
	(28, 1, 'parameters', '4838'),
	(29, 1, 'bls.cached', 'false'),
	(18, 1, 'sebtcn.seconds', '0.48'),
	(31, 1, 'bls.seconds', '0.01'),
	(32, 2, 'proposed_by', '"queue"'),
	(33, 2, 'host', '"node1"'),
	(34, 2, 'device', '"cpu"'),
	(35, 2, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(38, 2, 'blstm.cached', 'false'),
	(189, 8, 'bls.seconds', '0.01'),
	(122, 6, 'peak_memory_mb', '345'),
	(136, 6, 'bls.seconds', '0.01'),
	(137, 6, 'bls.cached', 'false'),
	(36, 2, 'blstm.score', '56.73249551166966'),
	(45, 2, 'sebtcn.cached', 'false'),
	(39, 2, 'blstm.seconds', '0.79'),
	(129, 6, 'sebtcn.seconds', '0.39'),
	(37, 2, 'peak_memory_mb', '345'),
	(139, 6, 'predict_ms', '6.55'),
	(140, 6, 'parameters', '4838'),
	(48, 2, 'sebtcn.score', '56.193895870736085'),
	(54, 2, 'bls.score', '66.42728904847397'),
	(55, 2, 'parameters', '4838'),
	(56, 2, 'bls.seconds', '0.02'),
	(57, 2, 'bls.cached', 'false'),
	(58, 2, 'predict_ms', '6.74'),
	(46, 2, 'sebtcn.seconds', '0.5'),
	(60, 3, 'proposed_by', '"queue"'),
	(61, 3, 'host', '"node1"'),
	(62, 3, 'device', '"cpu"'),
	(63, 3, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(64, 3, 'blstm.cached', 'false'),
	(65, 3, 'peak_memory_mb', '345'),
	(66, 3, 'blstm.score', '16.87612208258528'),
	(67, 3, 'blstm.seconds', '0.32'),
	(69, 3, 'reason', '"blstm was behind 2 of 2 others after epoch 2"'),
	(70, 3, 'outcome', '"pruned"'),
	(71, 4, 'proposed_by', '"gp"'),
	(72, 4, 'host', '"node1"'),
	(73, 4, 'device', '"cpu"'),
	(74, 4, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(75, 4, 'blstm.cached', 'true'),
	(76, 4, 'blstm.score', '57.98922800718133'),
	(77, 4, 'peak_memory_mb', '345'),
	(78, 4, 'blstm.seconds', '0.64'),
	(79, 4, 'sebtcn.cached', 'true'),
	(80, 4, 'sebtcn.seconds', '0.48'),
	(81, 4, 'sebtcn.score', '57.450628366247756'),
	(82, 4, 'parameters', '5318'),
	(83, 4, 'bls.score', '66.96588868940754'),
	(84, 4, 'predict_ms', '14.33'),
	(85, 4, 'bls.cached', 'false'),
	(86, 4, 'bls.seconds', '0.01'),
	(87, 5, 'proposed_by', '"confirm"'),
	(88, 5, 'host', '"node1"'),
	(89, 5, 'device', '"cpu"'),
	(90, 5, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(91, 5, 'blstm.score', '51.166965888689404'),
	(92, 5, 'blstm.cached', 'false'),
	(141, 6, 'bls.score', '54.937163375224415'),
	(142, 7, 'proposed_by', '"confirm"'),
	(143, 7, 'host', '"node1"'),
	(144, 7, 'device', '"cpu"'),
	(145, 7, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(101, 5, 'sebtcn.cached', 'false'),
	(94, 5, 'blstm.seconds', '0.36'),
	(146, 7, 'blstm.score', '51.166965888689404'),
	(102, 5, 'sebtcn.score', '51.70556552962298'),
	(148, 7, 'blstm.cached', 'false'),
	(149, 7, 'peak_memory_mb', '345'),
	(109, 5, 'predict_ms', '6.18'),
	(110, 5, 'bls.score', '57.450628366247756'),
	(111, 5, 'bls.seconds', '0.01'),
	(93, 5, 'peak_memory_mb', '344'),
	(113, 5, 'bls.cached', 'false'),
	(114, 5, 'parameters', '4838'),
	(99, 5, 'sebtcn.seconds', '0.24'),
	(116, 6, 'proposed_by', '"confirm"'),
	(117, 6, 'host', '"node1"'),
	(118, 6, 'device', '"cpu"'),
	(119, 6, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(120, 6, 'blstm.score', '51.166965888689404'),
	(121, 6, 'blstm.cached', 'false'),
	(173, 8, 'blstm.score', '57.63016157989228'),
	(170, 8, 'blstm.seconds', '0.46'),
	(147, 7, 'blstm.seconds', '0.35'),
	(156, 7, 'sebtcn.cached', 'false'),
	(155, 7, 'sebtcn.score', '52.06463195691203'),
	(154, 7, 'sebtcn.seconds', '0.51'),
	(161, 7, 'predict_ms', '7.66'),
	(162, 7, 'bls.score', '61.57989228007181'),
	(163, 7, 'bls.seconds', '0.02'),
	(164, 7, 'bls.cached', 'false'),
	(165, 7, 'parameters', '4838'),
	(166, 8, 'proposed_by', '"confirm"'),
	(167, 8, 'host', '"node1"'),
	(168, 8, 'device', '"cpu"'),
	(169, 8, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(182, 8, 'sebtcn.cached', 'false'),
	(180, 8, 'sebtcn.score', '51.34649910233393'),
	(187, 8, 'bls.score', '61.759425493716336'),
	(190, 8, 'bls.cached', 'false'),
	(191, 8, 'parameters', '4838'),
	(192, 8, 'predict_ms', '6.85'),
	(193, 9, 'proposed_by', '"queue"'),
	(194, 9, 'host', '"node1"'),
	(195, 9, 'device', '"cpu"'),
	(196, 9, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(198, 9, 'cnn.cached', 'false'),
	(197, 9, 'cnn.score', '69.12028725314183'),
	(214, 9, 'bilstm.seconds', '2.04'),
	(199, 9, 'cnn.seconds', '1.23'),
	(200, 9, 'peak_memory_mb', '333'),
	(236, 10, 'proposed_by', '"queue"'),
	(237, 10, 'host', '"node1"'),
	(238, 10, 'device', '"cpu"'),
	(239, 10, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(243, 11, 'proposed_by', '"queue"'),
	(244, 11, 'host', '"node1"'),
	(245, 11, 'device', '"cpu"'),
	(246, 11, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(260, 11, 'bilstm.score', '54.398563734290846'),
	(262, 11, 'bilstm.cached', 'false'),
	(272, 11, 'predict_ms', '18.76'),
	(273, 11, 'parameters', '2036'),
	(261, 11, 'bilstm.seconds', '1.22'),
	(280, 12, 'peak_memory_mb', '345'),
	(281, 12, 'cnn.cached', 'false'),
	(282, 12, 'cnn.seconds', '0.16'),
	(279, 12, 'cnn.score', '59.245960502692995'),
	(285, 12, 'outcome', '"pruned"'),
	(286, 12, 'reason', '"cnn was behind 1 of 2 others after epoch 2"'),
	(216, 9, 'bilstm.cached', 'false'),
	(215, 9, 'bilstm.score', '75.04488330341113'),
	(234, 9, 'parameters', '2036'),
	(235, 9, 'predict_ms', '20.18'),
	(240, 10, 'reason', '"cnn diverged: the loss is not finite in epoch 1"'),
	(241, 10, 'outcome', '"failed"'),
	(242, 10, 'peak_memory_mb', '334'),
	(249, 11, 'cnn.cached', 'false'),
	(248, 11, 'cnn.score', '54.57809694793537'),
	(250, 11, 'peak_memory_mb', '345'),
	(247, 11, 'cnn.seconds', '1.59'),
	(275, 12, 'proposed_by', '"tpe"'),
	(276, 12, 'host', '"node1"'),
	(277, 12, 'device', '"cpu"'),
	(278, 12, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(287, 13, 'proposed_by', '"queue"'),
	(288, 13, 'host', '"node1"'),
	(289, 13, 'device', '"cpu"'),
	(290, 13, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(293, 13, 'cnn.score', '29.982046678635548'),
	(294, 13, 'cnn.cached', 'false'),
	(295, 13, 'parameters', '863'),
	(296, 13, 'predict_ms', '17.49'),
	(291, 13, 'cnn.seconds', '0.3'),
	(292, 13, 'peak_memory_mb', '334'),
	(299, 14, 'proposed_by', '"queue"'),
	(300, 14, 'host', '"node1"'),
	(301, 14, 'device', '"cpu"'),
	(302, 14, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(303, 14, 'blstm.cached', 'false'),
	(304, 14, 'blstm.score', '51.166965888689404'),
	(305, 14, 'blstm.seconds', '0.75'),
	(314, 14, 'sebtcn.cached', 'false'),
	(311, 14, 'sebtcn.score', '54.75763016157989'),
	(312, 14, 'sebtcn.seconds', '0.63'),
	(319, 14, 'predict_ms', '14.07'),
	(320, 14, 'bls.score', '60.861759425493716'),
	(321, 14, 'parameters', '4838'),
	(322, 14, 'bls.cached', 'false'),
	(323, 14, 'bls.seconds', '0.01'),
	(306, 14, 'peak_memory_mb', '344'),
	(325, 15, 'proposed_by', '"queue"'),
	(326, 15, 'host', '"node1"'),
	(327, 15, 'device', '"cpu"'),
	(328, 15, 'cache', '"/mnt/postgres-own/pssp-runs/cache"'),
	(329, 15, 'blstm.cached', 'false'),
	(332, 15, 'peak_memory_mb', '344'),
	(330, 15, 'blstm.seconds', '0.64'),
	(331, 15, 'blstm.score', '62.657091561938955'),
	(339, 15, 'outcome', '"interrupted"'),
	(340, 15, 'reason', '"the run was stopped"');


--
-- Data for Name: trial_values; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trial_values VALUES
	(1, 1, 0, 67.32495511669659, 'FINITE'),
	(2, 2, 0, 66.42728904847397, 'FINITE'),
	(3, 4, 0, 66.96588868940754, 'FINITE'),
	(4, 5, 0, 57.450628366247756, 'FINITE'),
	(5, 6, 0, 54.937163375224415, 'FINITE'),
	(6, 7, 0, 61.57989228007181, 'FINITE'),
	(7, 8, 0, 61.759425493716336, 'FINITE'),
	(8, 9, 0, 75.04488330341113, 'FINITE'),
	(9, 11, 0, 54.398563734290846, 'FINITE'),
	(10, 13, 0, 29.982046678635548, 'FINITE'),
	(11, 14, 0, 60.861759425493716, 'FINITE');


--
-- Data for Name: trials; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trials VALUES
	(1, 0, 1, 'COMPLETE', '2027-01-02 08:20:22.08881', '2027-01-02 08:20:23.441287'),
	(2, 1, 1, 'COMPLETE', '2027-01-02 08:20:23.467429', '2027-01-02 08:20:24.895812'),
	(3, 2, 1, 'PRUNED', '2027-01-02 08:20:24.904631', '2027-01-02 08:20:25.289053'),
	(4, 3, 1, 'COMPLETE', '2027-01-02 08:20:25.406194', '2027-01-02 08:20:25.543242'),
	(5, 0, 2, 'COMPLETE', '2027-01-02 08:20:36.399959', '2027-01-02 08:20:37.120325'),
	(6, 1, 2, 'COMPLETE', '2027-01-02 08:20:37.12381', '2027-01-02 08:20:37.955872'),
	(7, 2, 2, 'COMPLETE', '2027-01-02 08:20:37.960061', '2027-01-02 08:20:38.95297'),
	(8, 3, 2, 'COMPLETE', '2027-01-02 08:20:38.963112', '2027-01-02 08:20:39.933111'),
	(9, 0, 3, 'COMPLETE', '2027-01-02 08:20:49.484901', '2027-01-02 08:20:52.979657'),
	(10, 1, 3, 'FAIL', '2027-01-02 08:20:52.991756', '2027-01-02 08:20:53.335394'),
	(11, 2, 3, 'COMPLETE', '2027-01-02 08:20:53.380635', '2027-01-02 08:20:56.377913'),
	(12, 3, 3, 'PRUNED', '2027-01-02 08:20:56.405807', '2027-01-02 08:20:56.642834'),
	(13, 0, 4, 'COMPLETE', '2027-01-02 08:21:19.819757', '2027-01-02 08:21:20.30867'),
	(14, 0, 5, 'COMPLETE', '2027-01-02 08:21:41.76226', '2027-01-02 08:21:43.513521'),
	(15, 1, 5, 'FAIL', '2027-01-02 08:21:43.523662', '2027-01-02 08:21:44.235399');


--
-- Data for Name: version_info; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.version_info VALUES
	(1, 12, '5.1.0');


--
-- Name: studies_study_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.studies_study_id_seq', 5, true);


--
-- Name: study_directions_study_direction_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.study_directions_study_direction_id_seq', 5, true);


--
-- Name: study_system_attributes_study_system_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.study_system_attributes_study_system_attribute_id_seq', 27, true);


--
-- Name: study_user_attributes_study_user_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.study_user_attributes_study_user_attribute_id_seq', 51, true);


--
-- Name: trial_heartbeats_trial_heartbeat_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_heartbeats_trial_heartbeat_id_seq', 1, false);


--
-- Name: trial_intermediate_values_trial_intermediate_value_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_intermediate_values_trial_intermediate_value_id_seq', 103, true);


--
-- Name: trial_params_param_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_params_param_id_seq', 42, true);


--
-- Name: trial_system_attributes_trial_system_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_system_attributes_trial_system_attribute_id_seq', 120, true);


--
-- Name: trial_user_attributes_trial_user_attribute_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_user_attributes_trial_user_attribute_id_seq', 340, true);


--
-- Name: trial_values_trial_value_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.trial_values_trial_value_id_seq', 11, true);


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
-- PostgreSQL database dump complete
--
