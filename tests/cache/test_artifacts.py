"""Hosts that exchange data, stages and checkpoints through an artifact store."""

import json
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import pssp_opt
from pssp_opt.cache.artifact_store import ArtifactStore, open_store, parse_artifacts_url
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry, find_cached_weights
from pssp_opt.cache.shared_data import fetch_data, load_sequences, publish_data
from pssp_opt.cache.stage_sync import publish_stage
from pssp_opt.cache.store_claims import hold_claim
from pssp_opt.cache.tensor_files import compute_tensors_digest
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.embeddings import store_embeddings
from pssp_opt.search.history import Outcome
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import compute_digest
from tests.support.commands import invoke_command, read_history, run_command, wait_until
from tests.support.documentation import run_example_command, write_example_files
from tests.support.inputs import TINY, write_study
from tests.support.s3_server import ACCESS_KEY, SECRET_KEY, run_s3_server
from tests.support.stopping import StopAtBatch

URL, KEY = "s3://lab/pssp", "0" * 32
STORE = Path("store")


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with run_s3_server(tmp_path / "s3", monkeypatch) as server:
        yield server
    # A store keeps its client, and so this server's port.
    open_store.cache_clear()


@pytest.fixture(params=["directory", "s3"])
def url(request):
    if request.param == "s3":
        request.getfixturevalue("s3")
    return URL if request.param == "s3" else str(STORE.resolve())


@pytest.fixture
def make_pipeline(tiny_data):
    def make_host_pipeline(host, url=None, model="stub", values=None):
        config = parse_config({"model": model}, values or {"first.batch_residues": 300})
        return Pipeline(config, tiny_data, make_cache(host, url), device=torch.device("cpu"))

    return make_host_pipeline


def make_cache(host, url=None):
    return Cache(Path(host).resolve(), ArtifactStore(url or str(STORE.resolve())))


def get_weights(records):
    return [record.weights for record in records]


def flip_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:100])


def test_stopped_stage_continues_on_another_host_and_third_reads_weights(make_pipeline, url):
    uninterrupted, resumed = StopAtBatch(10**6), StopAtBatch(10**6)
    expected = replace(make_pipeline("a"), cache=Cache(Path("c")), callback=uninterrupted).run()
    StopAtBatch(5).run(make_pipeline("a", url))
    records = replace(make_pipeline("b", url), callback=resumed).run()
    assert resumed.batch_count == uninterrupted.batch_count - 4
    assert (get_weights(records), records[0].losses) == (get_weights(expected), expected[0].losses)
    assert all(record.cached for record in make_pipeline("a", url).run())
    third = make_cache("third", url)
    weights = CacheEntry(third, records[0].key).read_weights(records[0].weights)
    assert compute_tensors_digest(weights) == records[0].weights
    assert find_cached_weights(third, get_weights(records)) == {records[0].weights}
    assert not list(third.root.rglob("features*"))
    assert not list(Path().rglob("checkpoint-*"))


def test_claim_excludes_simultaneous_hosts_while_it_is_renewed(url):
    spans = []

    def hold_briefly(store):
        with hold_claim(store, KEY, 0.9, lambda: None):
            started_at = time.monotonic()
            time.sleep(0.1 if spans else 2)
            spans.append((started_at, time.monotonic()))

    stores = [ArtifactStore(url) for _ in range(3)]
    for store in stores:
        store.validate_access()
    with ThreadPoolExecutor() as pool:
        list(pool.map(hold_briefly, stores))
    assert spans[0][1] < spans[1][0] and spans[1][1] < spans[2][0]


def test_next_stage_trains_during_upload_and_run_waits_for_it(make_pipeline, monkeypatch):
    pipeline, upload = make_pipeline("a"), ArtifactStore.upload

    def upload_after_both_stages(store, path, name):
        wait_until(lambda: len(list(Path("a").glob("stages/*/result"))) == 2, timeout=20)
        time.sleep(0.1)
        upload(store, path, name)

    monkeypatch.setattr(ArtifactStore, "upload", upload_after_both_stages)
    pipeline.run()
    assert len(list(STORE.rglob("weights-*"))) == 2
    assert pipeline.cache.list_pending_uploads() == set()


def test_dead_hosts_claim_expires():
    store = make_cache("a").store
    store.write_bytes(f"claims/{KEY}/{KEY}", b'["another host", 1]\n7')
    started_at = time.monotonic()
    with hold_claim(store, KEY, 0.5, lambda: None):
        assert time.monotonic() - started_at > 0.5
    assert store.list_names(f"claims/{KEY}", ".*") == []


@pytest.mark.parametrize("damage", [flip_last_byte, truncate_file])
@pytest.mark.parametrize("kind", ["weights", "features", "checkpoint"])
def test_corrupt_object_is_retrained_and_replaced(make_pipeline, kind, damage, caplog):
    if kind == "checkpoint":
        StopAtBatch(5).run(make_pipeline("a"))
    else:
        make_pipeline("a").run()
    for path in STORE.rglob(f"{kind}-*"):
        damage(path)
    records = make_pipeline("b").run()
    assert "does not match its digest" in caplog.text
    assert not records[0].cached and records[0].resumed_seconds == 0
    assert [(r.cached, r.weights) for r in make_pipeline("c").run()] == [
        (True, record.weights) for record in records
    ]


def test_object_of_another_stage_is_not_used(make_pipeline):
    first, second = (STORE / "trained-stages" / r.key for r in make_pipeline("a").run())
    shutil.rmtree(second)
    shutil.copytree(first, second)
    assert [record.cached for record in make_pipeline("b").run()] == [True, False]


def test_nested_stages_and_stages_cached_without_a_store_are_published(make_pipeline):
    values = TINY["dlbls_ss"]
    pipeline = make_pipeline("a", model="dlbls_ss", values=values)
    replace(pipeline, cache=Cache(pipeline.cache.root)).run()
    wider = make_pipeline("a", model="dlbls_ss", values=values | {"bls.enhancement_nodes": 130})
    replace(wider, nested_values={"bls": [50]}).run()
    nested = make_pipeline("b", model="dlbls_ss", values=values | {"bls.enhancement_nodes": 50})
    assert [record.cached for record in nested.run()] == [True, True, True]


def test_upload_stays_pending_and_is_not_evicted_during_outage(make_pipeline, s3):
    s3.stop()
    pipeline = make_pipeline("a", URL)
    records, cache = pipeline.run(), pipeline.cache
    assert cache.list_pending_uploads() == {record.key for record in records}
    assert cache.evict(0, min_idle_seconds=0) == 0
    s3.start()
    for record in records:
        publish_stage(make_cache("a", URL), record.key)
    assert cache.evict(0, min_idle_seconds=0) > 0
    assert all(record.cached for record in make_pipeline("b", URL).run())


def test_data_with_embeddings_is_fetched_and_corrupt_data_is_republished(tiny_data):
    train, valid = (
        replace(
            c,
            embeddings=store_embeddings(("", np.full((n, 4), n, "f4")) for n in c.lengths.tolist()),
        )
        for c in (tiny_data.train, tiny_data.valid)
    )
    data = replace(tiny_data, train=train, valid=valid, n_excluded=3)
    publish_data(data, make_cache("a"))
    flip_last_byte(next(STORE.rglob("embeddings-*")))
    with pytest.raises(UserError, match="is corrupt"):
        fetch_data(make_cache("b"), data.digest)
    publish_data(data, make_cache("a"))
    fetched = fetch_data(make_cache("b"), data.digest)
    assert (fetched.digest, fetched.n_excluded, fetched.families) == (data.digest, 3, data.families)
    assert fetched.valid.embeddings[0].file.path.is_relative_to(Path("b").resolve())
    assert fetched.valid.embeddings[0].load_values()[0, 0] == valid.lengths[0]
    assert load_sequences(make_cache("c"), data.digest) == data.get_sequences()


def test_manifest_cannot_name_another_path(tiny_data):
    publish_data(tiny_data, make_cache("a"))
    (path,) = STORE.rglob("manifest.json")
    _, manifest = json.loads(path.read_text())
    manifest["files"]["../outside"] = manifest["files"]["sequences.txt"]
    shutil.copy(path.with_name("sequences.txt"), path.parents[1] / "outside")
    path.write_text(json.dumps([compute_digest(manifest), manifest]))
    with pytest.raises(UserError, match="is not in"):
        fetch_data(make_cache("b"), tiny_data.digest)
    assert not list(Path("b").rglob("outside"))


@pytest.mark.parametrize(
    "invalid",
    [
        *("s3://id:hunter2@lab/x", "s3://id:hunter2/x@lab", "s3://lab?secret=hunter2", "s3://"),
        *("s3://lab/../x", "s3:/lab", "ftp://id:hunter2@host", "simplecache::s3://lab"),
    ],
)
def test_invalid_url_is_rejected_and_not_repeated(invalid):
    with pytest.raises(UserError, match="--artifacts") as error:
        parse_artifacts_url(invalid)
    assert "hunter2" not in str(error.value)


def test_slurm_script_names_the_store(tiny_file, monkeypatch):
    monkeypatch.setenv("PSSP_OPT_ARTIFACTS", "store")
    study = write_study(Path("study.toml"), tiny_file)
    assert f"--artifacts={STORE.resolve()} " in invoke_command(
        "submit", study, "--workers=1", "--dry-run"
    )


@pytest.mark.slow
def test_wrong_credentials_exit_with_status_2_and_are_not_printed(s3, tiny_file):
    study, env = write_study(Path("study.toml"), tiny_file), {"AWS_SECRET_ACCESS_KEY": "hunter2"}
    message = run_command("run", study, "--artifacts", URL, env=env, status=2).stderr
    assert "credentials allow writing" in message
    assert "hunter2" not in message and ACCESS_KEY not in message


@pytest.mark.slow
def test_two_hosts_train_no_stage_twice_and_third_exports(s3, tiny_file, empty_postgres, start):
    data, location = Path(shutil.copy(tiny_file, ".")).resolve(), {"storage": empty_postgres}
    space = {"first.features": [3, 4], "second.learning_rate": {"low": 0.01, "high": 0.1}}
    fixed = {"first.sleep": 0.1, "first.batch_residues": 300, "second.batch_residues": 300}
    path = write_study(Path("s.toml"), data, space=space, fixed=fixed, pruner="race", trials=8)
    pssp_opt.create_study(path, name="study", folder="origin", artifacts=URL, **location)
    data.unlink()
    shutil.rmtree("origin")
    options = ("--storage", empty_postgres, "--artifacts", URL)
    for host in [start("run", "study", "--dir", name, *options) for name in "ab"]:
        host.wait_for_exit()
    history = read_history(**location)
    assert len({trial.machine.cache for trial in history}) == 2
    stages = [stage for trial in history for stage in trial.stages if not stage.cached]
    for key in {stage.key for stage in stages}:
        # Only one trial starts a stage from nothing, and only one finishes it.
        attempts = [stage for stage in stages if stage.key == key]
        assert sum(stage.resumed_seconds == 0 for stage in attempts) == 1
        assert sum(stage.weights is not None for stage in attempts) <= 1
    assert Outcome.PAUSED in {trial.outcome for trial in history}
    confirmed = run_command("confirm", "study", "--top=1", "--seeds=2", "--dir=b", *options)
    assert "cannot be read, so it is not scored" in confirmed.stderr
    study = pssp_opt.load_study("study", folder="c", artifacts=URL, **location)
    model = pssp_opt.load_model(study.export("model", ensemble=True, no_sequences=False))
    assert (len(model.members), len(model.seen_sequences)) == (2, 40)
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not [path for path in files if SECRET_KEY.encode() in path.read_bytes()]


@pytest.mark.slow
def test_run_continues_through_outage_and_later_run_uploads(s3, tiny_file, start, monkeypatch):
    monkeypatch.setenv("PSSP_OPT_ARTIFACTS", URL)
    path = write_study(Path("study.toml"), tiny_file, fixed={"first.sleep": 0.2}, trials=4)
    command = start("run", path)
    wait_until(lambda: list(s3.directory.rglob("weights-*")))
    s3.stop()
    assert f"are not yet in {URL}" in command.wait_for_exit()
    history = read_history()
    assert [trial.outcome for trial in history] == [Outcome.COMPLETE] * 4
    s3.start()
    assert "not yet" not in run_command("run", path).stderr
    for stage in (stage for trial in history for stage in trial.stages):
        weights = CacheEntry(make_cache("b", URL), stage.key).read_weights(stage.weights)
        assert compute_tensors_digest(weights) == stage.weights


@pytest.mark.slow
def test_documented_example_runs(s3, tiny_file, monkeypatch):
    monkeypatch.setenv("PSSP_OPT_STORAGE", f"sqlite:///{Path.cwd()}/studies.db")
    path = write_study(Path("study.toml"), tiny_file, trials=1)
    lines = write_example_files("artifacts.md", {"small.toml": path, "chains.parquet": tiny_file})
    for line in lines:
        if line.startswith("#"):
            monkeypatch.setenv("PSSP_OPT_DIR", line.split()[-1])
        elif line:
            run_example_command(line)
    assert pssp_opt.load_model("model").description["study"]["name"] == "shared"
    assert not list(Path("node3").rglob("result"))


@pytest.mark.slow
def test_killed_hosts_checkpoint_continues_on_another_host(tiny_file, start, monkeypatch):
    monkeypatch.setenv("PSSP_OPT_STORAGE", f"sqlite:///{Path.cwd()}/studies.db")
    monkeypatch.setenv("PSSP_OPT_ARTIFACTS", str(STORE))
    data = Path(shutil.copy(tiny_file, ".")).resolve()
    fixed = {"first.sleep": 0.3, "first.epochs": 20}
    path = write_study(Path("study.toml"), data, fixed=fixed, trials=1, grace="2s")
    # A built-in study that names no data, whose name must not keep a host from joining.
    host = start("run", path, "--name=dlbls-ss", "--dir=a")
    wait_until(lambda: list(STORE.rglob("checkpoint-*")), timeout=60)
    host.send_group_signal(signal.SIGKILL)
    data.unlink()
    run_command("run", "dlbls-ss", "--dir=b")
    lost, resumed = read_history("dlbls-ss")
    assert (lost.outcome, resumed.outcome) == (Outcome.INTERRUPTED, Outcome.COMPLETE)
    assert resumed.stages[0].resumed_seconds > 0
    assert [epoch for epoch, _ in resumed.stages[0].losses] == list(range(1, 21))
