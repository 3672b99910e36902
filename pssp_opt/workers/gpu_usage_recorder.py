"""A launcher's background thread, which samples its GPUs' utilisation and stores it."""

import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from pssp_opt.database.gpu_usage import GpuUsage, sum_gpu_usage
from pssp_opt.database.studies import StoredStudy
from pssp_opt.training.devices.gpus import get_gpu_properties
from pssp_opt.training.devices.nvidia_smi import query_utilisation
from pssp_opt.utils.errors import UserError

_SAMPLE_SECONDS = 2.0
_STORE_SECONDS = 30.0


class GpuUsageRecorder(threading.Thread):
    """Adds samples to the study's GPU usage, except for GPUs that nvidia-smi does not report."""

    def __init__(self, study: StoredStudy, gpus: Iterable[str]) -> None:
        super().__init__(daemon=True)
        self._study = study
        self._gpus = set(gpus)
        self._pending_usage: list[GpuUsage] = []
        self._stop_event = threading.Event()

    def run(self) -> None:
        # The trainers report an unusable GPU.
        with suppress(UserError):
            self._sample_until_stopped({get_gpu_properties(gpu).uuid: gpu for gpu in self._gpus})

    def stop(self, timeout: float) -> None:
        self._stop_event.set()
        self.join(timeout)

    def _sample_until_stopped(self, names_by_uuid: dict[str, str]) -> None:
        sampled_at = stored_at = time.monotonic()
        while not self._stop_event.wait(_SAMPLE_SECONDS):
            percentages, now = query_utilisation(), time.monotonic()
            seconds, sampled_at = now - sampled_at, now
            samples = (
                GpuUsage(socket.gethostname(), gpu, seconds, seconds * percentages[uuid] / 100)
                for uuid, gpu in names_by_uuid.items()
                if uuid in percentages
            )
            self._pending_usage = sum_gpu_usage([*self._pending_usage, *samples])
            if now - stored_at > _STORE_SECONDS:
                stored_at = now
                self._store_usage()
        self._store_usage()

    def _store_usage(self) -> None:
        # During a database outage, the samples are kept for the next call.
        with suppress(UserError):
            if self._pending_usage:
                self._study.add_gpu_usage(self._pending_usage)
            self._pending_usage = []
