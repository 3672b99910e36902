"""Training one config into a model directory, without a study."""

import logging
import socket
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.shared_data import save_sequences
from pssp_opt.config.documents import (
    Document,
    log_local_copy,
    read_document,
    reject_unused_overrides,
)
from pssp_opt.config.embedding_width import drop_unread_input_keys, pin_embedding_width
from pssp_opt.config.model_config import Config, get_model_hyperparameters, make_config, parse_task
from pssp_opt.config.task import Params
from pssp_opt.data.chains import DataRequirements
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.export.foreground_training import (
    ForegroundCallback,
    read_trained_weights,
    run_interruptibly,
    train_seeds,
)
from pssp_opt.inference.description import Provenance
from pssp_opt.inference.existing_export import ExistingExport
from pssp_opt.inference.member_list import ListedMember, read_member_list
from pssp_opt.inference.model_directory import (
    DESCRIPTION_FILE,
    EnsembleMember,
    Weighting,
    list_exported_files,
    select_exportable_members,
    write_model,
)
from pssp_opt.models.registry import get_model
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.training.devices.runtime import CPU, get_device_name, select_device
from pssp_opt.training.esm.language_model import pin_language_model
from pssp_opt.training.networks import validate_network_sizes
from pssp_opt.training.padding_check import validate_max_length, validate_plain_network
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.tensorboard_callback import add_tensorboard_logging
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.output_directory import lock_output_directory, replace_files
from pssp_opt.utils.processes import count_usable_cores

MAX_ENSEMBLE_SIZE = 100

_log = logging.getLogger(__name__)


class _TrainingRequest(NamedTuple):
    """A validated config file, with the `name` that error messages use."""

    name: str | Path
    sources: DataSources
    config: Config
    thread_counts: dict[str, int]
    seeds: range


def train_model(
    config_name: str | Path | None,
    out: Path,
    cache: Cache,
    *,
    data: Sequence[str | Path] = (),
    changes: Mapping[str, object] | None = None,
    with_sequences: bool = False,
    force: bool = False,
    progress: TrainingCallback | None = None,
    tensorboard: str | Path | None = None,
) -> list[StageRecord]:
    """Train the config into the model directory `out`, and return its first member's stages.

    The config may be the member list of a weighted ensemble. On a stop signal, it saves a
    checkpoint and raises `Interrupted`.
    """
    if listed_members := read_member_list(config_name):
        requests = _read_member_requests(listed_members, data, changes or {})
    else:
        requests = [_read_request(config_name, data, changes)]
    first = requests[0]
    requirements = DataRequirements.merge([r.config.data_requirements for r in requests])
    with lock_output_directory(out, force=force):
        device = select_device()
        training_data = assemble_training_data(first.sources, cache.homology, requirements)
        for request in requests:
            validate_max_length(request.config, training_data)
        _log.info(f"Data: {training_data.format_summary()}.")
        _log.info(f"Training on {'the CPU' if device == CPU else get_device_name(device)}.")
        identities = [part for r in requests for part in (r.config.to_header(), r.config.values)]
        owner = compute_digest(*identities, training_data.digest, *first.seeds[1:])
        callback = ForegroundCallback(cache, owner, progress or TrainingCallback())
        members: list[EnsembleMember] = []
        for number, request in enumerate(requests, start=1):
            if listed_members:
                _log.info(f"Training {request.name} ({number} of {len(requests)}).")
            if request.config.language_model:
                callback.pin(request.config.language_model.cache_key)
            pipeline = Pipeline(
                request.config,
                training_data,
                cache,
                callback,
                device,
                thread_counts=request.thread_counts,
                verifies_weights=True,
            )
            with prefix_errors(request.name):
                members += _train_ensemble(pipeline, callback, request.seeds, tensorboard)
        weights = [read_trained_weights(member, cache) for member in members]
        weighting = None
        if listed_members:
            mixing_weights = [entry.mixing_weight for entry in listed_members]
            valid = training_data.valid
            models = (m.load_model(cache, device, w) for m, w in zip(members, weights, strict=True))
            probabilities = (model.predict_probabilities(valid) for model in models)
            weighting = Weighting.from_predictions(mixing_weights, valid, probabilities)
        provenance: Provenance = {
            "data": training_data.to_summary(),
            "host": socket.gethostname(),
            "device": get_device_name(device),
        }
        save_sequences(training_data, cache)
        sequences = training_data.get_sequences() if with_sequences else None
        sources = first.sources.to_table()
        with replace_files(out, list_exported_files(out), marker_name=DESCRIPTION_FILE) as scratch:
            write_model(
                scratch, out, members, weights, sources, provenance, sequences, weighting=weighting
            )
            ExistingExport(out).reject_weight_loss(scratch, cache)
    cache.unpin(owner)
    return list(members[0].records)


def _read_request(
    config_name: str | Path | None, data: Sequence[str | Path], changes: Mapping[str, object] | None
) -> _TrainingRequest:
    document, name = read_document(config_name, data, changes), config_name or "the config"
    log_local_copy(config_name, document)
    with prefix_errors(name):
        if document.space or document.search or document.queue or "from_study" in document.header:
            raise UserError(
                "it is a study, not a config. Use `run`, then train what `export` writes."
            )
        drop_unread_input_keys(document)
        pin_embedding_width(document)
        task = parse_task(pin_language_model(document.header))
        config = make_config(task, _read_values(document, task.model))
        reject_unused_overrides(document, config.settings)
        validate_network_sizes(config)
        validate_plain_network([config])
        threads, seeds = _get_thread_counts(document, config), _get_ensemble_seeds(document, config)
    return _TrainingRequest(name, document.sources, config, threads, seeds)


def _read_member_requests(
    listed_members: Sequence[ListedMember],
    data: Sequence[str | Path],
    changes: Mapping[str, object],
) -> list[_TrainingRequest]:
    """Read the members of a weighted ensemble, which must be single seeds of the same problem."""
    if keys := [key for key in changes if not key.startswith("data.")]:
        raise UserError(
            f"--set {keys[0]}: each member of a weighted ensemble has its own config. Edit or "
            f"train a member's file, such as {listed_members[0].config_path}."
        )
    requests = [_read_request(entry.config_path, data, changes) for entry in listed_members]
    problems = [(r.sources, r.config.states, r.config.objective) for r in requests]
    for request, problem in zip(requests, problems, strict=True):
        if len(request.seeds) > 1:
            raise UserError(
                f"{request.name}: a member must have ensemble = 1, got {len(request.seeds)}."
            )
        if problem != problems[0]:
            raise UserError(
                f"{request.name}: its [data], states and objective must equal those of "
                f"{requests[0].name}."
            )
    return requests


def _read_values(document: Document, model: str) -> Params:
    """Return the config's values. An export of format version 1 was trained without averaging.

    Every export has `[threads]`, and later ones name `average_weights`.
    """
    names = get_model_hyperparameters(model)
    exported_stages = {f"{stage}.average_weights" for stage in document.threads}
    return {name: False for name in names if name in exported_stages} | document.fixed


def _get_ensemble_seeds(document: Document, config: Config) -> range:
    with prefix_errors("ensemble"):
        count = HyperparameterSpec(int, low=1, high=MAX_ENSEMBLE_SIZE).parse_value(
            document.header.get("ensemble", 1)
        )
    return range(config.seed, config.seed + count)


def _train_ensemble(
    pipeline: Pipeline, callback: ForegroundCallback, seeds: range, tensorboard: str | Path | None
) -> Sequence[EnsembleMember]:
    """Train each seed. Those that diverge or collapse are left out, unless all do."""

    def train_seed(seed: int) -> EnsembleMember:
        if len(seeds) > 1:
            _log.info(f"Training seed {seed} ({seeds.index(seed) + 1} of {len(seeds)}).")
        config = replace(pipeline.config, seed=seed)
        with prefix_errors(f"seed {seed}") if len(seeds) > 1 else nullcontext():
            logged = add_tensorboard_logging(replace(pipeline, config=config), tensorboard)
            return run_interruptibly(logged, callback)

    members = train_seeds(seeds, train_seed)
    exportable = select_exportable_members(members)
    if collapsed_count := len(members) - len(exportable):
        _log.warning(f"{collapsed_count} of the {len(seeds)} seeds collapsed, and are left out.")
    for advice in exportable[0].list_convergence_warnings():
        _log.info(advice)
    return exportable


def _get_thread_counts(document: Document, config: Config) -> dict[str, int]:
    stages = [stage.name for stage in get_model(config.model).stages]
    with prefix_errors("[threads]"):
        validate_names("stage", document.threads, stages)
        counts = {
            stage: HyperparameterSpec(int, low=1).parse_value(n)
            for stage, n in document.threads.items()
        }
    return {stage: min(count, count_usable_cores()) for stage, count in counts.items()}
