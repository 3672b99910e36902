"""Counting a config's parameters without training it. PyTorch is loaded on the first count."""

from dataclasses import replace
from functools import lru_cache

import msgspec

from pssp_opt.config.job import Job
from pssp_opt.models.registry import BUILT_IN
from pssp_opt.utils.errors import UserError


def count_parameters(job: Job) -> int:
    """Count the parameters of all the job's stages, or return 0 if its config is invalid."""
    if job.task.model in BUILT_IN:
        # Their real-valued hyperparameters do not affect size, and would make every key distinct.
        job = replace(job, values={k: v for k, v in job.values.items() if not isinstance(v, float)})
    return _count_encoded_job(msgspec.json.encode(job))


@lru_cache(maxsize=10_000)
def _count_encoded_job(job_json: bytes) -> int:
    from pssp_opt.training.networks import build_meta_networks

    try:
        networks = build_meta_networks(msgspec.json.decode(job_json, type=Job).build_config())
    except UserError:
        # The trainer reports the error.
        return 0
    return sum(network.count_parameters() for network in networks.values())
