"""The distinct trainings that a sweep's first round needs, and their estimated time."""

from collections.abc import Mapping, Sequence
from typing import Any

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry, compute_stage_key
from pssp_opt.cache.records import StageRecord
from pssp_opt.config.model_config import Config
from pssp_opt.planning.workload import ConfigSample, count_stage_multiply_adds
from pssp_opt.search.history import Trial
from pssp_opt.search.sweep import Sweep
from pssp_opt.training.networks import build_meta_networks

Trainings = Mapping[str, Sequence[ConfigSample]]
"""By stage: a config for each distinct training or solve."""


def list_trainings(sweep: Sweep, cache: Cache | None) -> Trainings:
    """Return the first round's trainings, except those whose result is in `cache`."""
    trainings: dict[str, dict[tuple[Any, ...], ConfigSample]] = {s: {} for s in sweep.stages}
    networks = {}
    for run in sweep.list_required_runs([]):
        config, config_key = sweep.build_job(run).build_config(), sweep.space.get_key(run)[:-1]
        if config_key not in networks:
            networks[config_key] = build_meta_networks(config)
        cached_count = _count_cached_stages(config, sweep.data_digest, cache) if cache else 0
        for index, stage in list(enumerate(sweep.stages))[cached_count:]:
            sample = ConfigSample(config, networks[config_key])
            trainings[stage].setdefault(sweep.get_stage_prefix_key(run, index), sample)
    return {stage: list(samples.values()) for stage, samples in trainings.items()}


def _count_cached_stages(config: Config, data_digest: str, cache: Cache) -> int:
    records: dict[str, StageRecord] = {}
    for stage in config.stages:
        key = compute_stage_key(config, stage, data_digest, records)
        if (record := CacheEntry(cache, key).read_record()) is None:
            break
        records[stage.name] = record
    return len(records)


def estimate_seconds_from_trial(sweep: Sweep, trainings: Trainings, trial: Trial) -> float:
    """Scale each stage's time in `trial`, the sweep's centre, by the trainings' multiply-adds."""
    config = sweep.build_job(sweep.center).build_config()
    networks, seconds = build_meta_networks(config), 0.0
    for record in trial.stages:
        name = record.name
        total = sum(count_stage_multiply_adds(c, name, n[name]) for c, n in trainings[name])
        reference = count_stage_multiply_adds(config, name, networks[name])
        seconds += record.seconds * (total / reference if reference else len(trainings[name]))
    return seconds
