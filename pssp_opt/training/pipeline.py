"""Training a config: each stage is read from the cache, resumed, or trained from the start."""

import logging
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry, compute_stage_key
from pssp_opt.cache.leases import DEFAULT_LEASE_TIMEOUT_SECONDS, Lease, LeaseLostError, hold_lease
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.stage_sync import has_shared_timing, publish_if_missing, synchronize_stage
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.config.model_config import Config
from pssp_opt.data.chains import Chains
from pssp_opt.data.splits import TrainingData
from pssp_opt.models.registry import get_model
from pssp_opt.models.stages import EMBEDDING, DivergenceError, Stage
from pssp_opt.training.batches import Features, StageInputs, get_feature_width
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.training.devices.memory import Attempt, iter_attempts, release_memory
from pssp_opt.training.devices.runtime import select_device, use_cpu_threads
from pssp_opt.training.devices.shared_gpu import SharedGpu
from pssp_opt.training.esm.embeddings import get_embeddings
from pssp_opt.training.esm.language_model import unload_language_models
from pssp_opt.training.networks import build_meta_networks, build_network, derive_stage_seed
from pssp_opt.training.refit_plan import RefitPlan
from pssp_opt.training.stage_trainer import NestedStage, StageTrainer
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.threads import run_with_heartbeat, start_in_background, wait_with_heartbeat

Records = Mapping[str, StageRecord]
FeaturesBySplit = Mapping[str, Features]
"""Features under the keys "train" and "valid"."""

_MAX_CORRUPT_FILE_COUNT = 5

_log = logging.getLogger(__name__)


@dataclass
class Pipeline:
    """Trains a config's stages in order, reusing the cache's results and checkpoints."""

    config: Config
    data: TrainingData
    cache: Cache
    callback: TrainingCallback = field(default_factory=TrainingCallback)
    device: torch.device = field(default_factory=select_device)
    thread_counts: Mapping[str, int] = field(default_factory=dict)
    """CPU threads by stage. They affect rounding, so an exact repeat needs the same counts."""
    nested_values: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By stage: other values of its `nested` hyperparameter. The smaller ones are cached too."""
    rungs: Sequence[float] = ()
    """The fractions of each stage's training after which it is also evaluated, for ASHA."""
    micro_batch_count: int = 1
    """The initial number of micro-batches per batch. Out-of-memory errors increase it."""
    lease_timeout: float = DEFAULT_LEASE_TIMEOUT_SECONDS
    """Seconds after which another trainer's lease expires, unless it is renewed."""
    verifies_weights: bool = False
    """Whether to verify cached weights and retrain corrupt ones, for a caller that loads them."""
    refit_plans: Mapping[str, RefitPlan] = field(default_factory=dict)
    """By stage. If given, this is a refit, which also trains on the validation chains."""
    shared_gpu: SharedGpu | None = None
    """Set if other trainers of this run use the same GPU."""
    is_timed: bool = False
    """Whether a time is an objective. If so, `nested_values` is ignored, and cached stages that
    shared a GPU or a solve are not reused."""
    _initial_seconds: dict[str, float] = field(default_factory=dict, init=False)
    _uploads: list[Future[object]] = field(default_factory=list, init=False)
    _nested_keys: list[str] = field(default_factory=list, init=False)

    def run(self) -> list[StageRecord]:
        """Return each stage's record, after training the stages that are not in the cache."""
        self.config.validate_source()
        try:
            return self._run_stages()
        finally:
            while self._uploads:
                wait_with_heartbeat(self._uploads.pop(), self.callback.on_save_start)

    def _run_stages(self) -> list[StageRecord]:
        corrupt_file_count = 0
        while True:
            records: dict[str, StageRecord] = {}
            try:
                for stage in self.config.stages:
                    record = records[stage.name] = self._run_stage(stage, records)
                    if self.verifies_weights and record.cached:
                        CacheEntry(self.cache, record.key).read_weights(record.weights)
                    self.callback.on_stage_update(record)
                return list(records.values())
            except LeaseLostError:
                _log.warning("Another trainer took over a stage; waiting for its result.")
            except CorruptFileError as error:
                corrupt_file_count += 1
                if corrupt_file_count == _MAX_CORRUPT_FILE_COUNT:
                    message = f"{corrupt_file_count} files in {self.cache.root} were corrupt"
                    raise OSError(f"{message}: {error}") from error

    def _run_stage(self, stage: Stage, parents: Records) -> StageRecord:
        key = self._compute_key(stage, parents)
        entry = CacheEntry(self.cache, key)
        if record := entry.read_record():
            if self.cache.store:
                publish = partial(publish_if_missing, self.cache, key, record.weights)
                run_with_heartbeat(publish, self.callback.on_save_start)
            return self._mark_cached(record)
        with self._lock_stage(stage, entry) as lease:
            if record := entry.read_record():
                return self._mark_cached(record)
            entry.remove_partial_files()
            features = self._load_features(stage, parents)
            create_trainer = partial(self._create_trainer, stage, parents, features, entry, lease)
            try:
                with (
                    use_cpu_threads(self.thread_counts.get(stage.name)),
                    closing(self._iter_attempts(stage)) as attempts,
                ):
                    for attempt in attempts:
                        with attempt:
                            # Not assigned to a variable, so that a failed attempt frees its memory.
                            create_trainer(attempt.micro_batch_count).run()
            except DivergenceError as error:
                raise DivergenceError(f"{stage.name} diverged: {error}") from None
            except OSError:
                # A trainer that takes over an expired lease deletes the holder's partial files.
                lease.renew(0)
                lease.raise_if_lost()
                raise
        # The first writer wins, and later stages must use its weights, whichever process it was.
        if record := entry.read_record():
            return record
        raise CorruptFileError(f"the result of {stage.name} cannot be read back")

    @contextmanager
    def _lock_stage(self, stage: Stage, entry: CacheEntry) -> Iterator[Lease]:
        """Hold the stage's lease and, if there is an artifact store, its claim.

        Both are then released in the background after the upload, while the next stage trains.
        """
        on_wait = partial(self.callback.on_lease_wait, stage.name)
        self._nested_keys = []
        with ExitStack() as locks:
            lease = locks.enter_context(hold_lease(entry.directory, self.lease_timeout, on_wait))
            if self.cache.store:
                locks.enter_context(
                    synchronize_stage(
                        self.cache,
                        entry.directory.name,
                        needs_features=get_model(self.config.model).is_read(stage),
                        nested_keys=self._nested_keys,
                        claim_timeout=self.lease_timeout,
                        on_wait=on_wait,
                    )
                )
            try:
                yield lease
            finally:
                if self.cache.store:
                    self._uploads.append(start_in_background(locks.pop_all().close))

    def _mark_cached(self, record: StageRecord) -> StageRecord:
        """Return `record` as a cache hit, with the operation count that an older entry lacks."""
        count = (
            record.multiply_adds
            or build_meta_networks(self.config)[record.name].count_multiply_adds()
        )
        return replace(record, cached=True, multiply_adds=count)

    def _compute_key(self, stage: Stage, parents: Records) -> str:
        key = compute_stage_key(self.config, stage, self.data.digest, parents)
        if self.is_timed and has_shared_timing(self.cache, key):
            return compute_digest("timed", key)
        return self.refit_plans[stage.name].compute_key(key) if self.refit_plans else key

    @cached_property
    def _chains(self) -> Mapping[str, Chains]:
        train, valid = self.data.train, self.data.valid
        if self.refit_plans:
            train = Chains.concatenate([train, valid])
        return {"train": train, "valid": valid}

    def _load_features(self, stage: Stage, parents: Records) -> dict[str, FeaturesBySplit]:
        """Return the outputs of earlier stages and the embeddings that `stage` reads."""
        features: dict[str, FeaturesBySplit] = {
            name: CacheEntry(self.cache, parent.key).map_features(parent.weights)
            for name, parent in parents.items()
            if name in stage.reads
        }
        if EMBEDDING in stage.reads:
            features[EMBEDDING] = self._embeddings
        return features

    @cached_property
    def _embeddings(self) -> FeaturesBySplit:
        assert self.config.language_model
        model, sequences = self.config.language_model, self.data.get_sequences()
        by_chain = get_embeddings(
            sequences, model, self.device, self.cache, self.callback, self.lease_timeout
        )
        unload_language_models()
        release_memory(self.device)
        train, valid = by_chain[: len(self._chains["train"])], by_chain[len(self.data.train) :]
        return {"train": train, "valid": valid}

    def _iter_attempts(self, stage: Stage) -> Generator[Attempt, None, None]:
        def get_min_bytes() -> int:
            return build_meta_networks(self.config)[stage.name].estimate_training_bytes()

        count, on_wait = self.micro_batch_count, self.callback.on_gpu_wait
        attempts = iter_attempts(stage.name, self.device, count, get_min_bytes, on_wait)
        if self.shared_gpu:
            return self.shared_gpu.iter_attempts(count, attempts, on_wait)
        return attempts

    def _create_trainer(
        self,
        stage: Stage,
        parents: Records,
        features: Mapping[str, FeaturesBySplit],
        entry: CacheEntry,
        lease: Lease,
        micro_batch_count: int,
    ) -> StageTrainer:
        config = self.config
        train, valid = (
            StageInputs(
                self._chains[split],
                config.states,
                stage.reads,
                {name: by_split[split] for name, by_split in features.items()},
                self.device,
            )
            for split in ("train", "valid")
        )
        widths = {name: get_feature_width(by_split["valid"]) for name, by_split in features.items()}
        nested_stages = list(self._build_nested_stages(stage, parents, widths))
        is_gpu_shared = self.shared_gpu is not None and not self.shared_gpu.is_exclusive
        if is_gpu_shared or nested_stages:
            for shared_entry in (entry, *(nested.entry for nested in nested_stages)):
                shared_entry.mark_shared_timing()
        key, thread_count = entry.directory.name, torch.get_num_threads()
        return StageTrainer(
            network=build_network(config, stage, widths).to(self.device),
            settings=config.settings[stage.name],
            seed=derive_stage_seed(config, stage),
            objective=config.objective,
            train=train,
            valid=valid,
            record=StageRecord(
                stage.name, key, epochs=1, threads=thread_count, pieces=micro_batch_count
            ),
            entry=entry,
            lease=lease,
            callback=self.callback,
            # This includes readers after `last_stage`, which a later study may train.
            stores_features=get_model(config.model).is_read(stage),
            nested_stages=nested_stages,
            rungs=self.rungs,
            refit_plan=self.refit_plans.get(stage.name),
            shared_gpu=self.shared_gpu if is_gpu_shared else None,
            is_timed=self.is_timed,
            initial_seconds=self._initial_seconds,
        )

    def _build_nested_stages(
        self, stage: Stage, parents: Records, widths: Mapping[str, int]
    ) -> Iterator[NestedStage]:
        """Yield the uncached variants of `stage` whose `nested` value is smaller."""
        if stage.nested is None or self.is_timed:
            return
        settings = self.config.settings[stage.name]
        for value in self.nested_values.get(stage.name, ()):
            if value < getattr(settings, stage.nested):
                override = {stage.name: replace(settings, **{stage.nested: value})}
                config = replace(self.config, settings={**self.config.settings, **override})
                key = compute_stage_key(config, stage, self.data.digest, parents)
                if not (entry := CacheEntry(self.cache, key)).has_result():
                    self._nested_keys.append(key)
                    yield NestedStage(build_network(config, stage, widths).to(self.device), entry)
