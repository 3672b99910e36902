"""The trainer process: it runs jobs, and has no database connection."""

import gc
import logging
import os
import signal
import time
from functools import cache
from pathlib import Path

import torch

from pssp_opt.cache.artifact_store import open_store
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.shared_data import open_shared_data
from pssp_opt.models.stages import DivergenceError
from pssp_opt.models.user_networks import receive_networks
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices.memory import (
    GpuMemoryContentionError,
    is_out_of_memory,
    release_memory,
)
from pssp_opt.training.devices.runtime import get_device_name, is_responsive, select_device
from pssp_opt.training.devices.shared_gpu import SharedGpu
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.utils.errors import UserError
from pssp_opt.workers.channels import Channel, connect_to_parent
from pssp_opt.workers.messages import (
    Activity,
    Closed,
    Fatal,
    Halt,
    JobEnded,
    JobStatus,
    Message,
    Proceed,
    Ready,
    Report,
    Train,
)
from pssp_opt.workers.mps import PIPE_VARIABLE

_ACTIVITY_INTERVAL_SECONDS = 0.25
_HEALTH_CHECK_SECONDS = 1.0
# A worker that takes longer is blocked on the database, so training continues without a decision.
_DECISION_TIMEOUT_SECONDS = 3.0
_MAX_REASON_LENGTH = 500

_log = logging.getLogger(__name__)
_open_data = cache(open_shared_data)


class Trainer(TrainingCallback):
    """Trains the jobs that its worker sends, one at a time, and reports their progress."""

    def __init__(self) -> None:
        self._is_signalled = False
        self._worker: Channel = connect_to_parent(self._on_signal, signal.SIGKILL)
        self._activity_sent_at = 0.0
        self._report_count = 0

    def _on_signal(self, _: int) -> None:
        self._is_signalled = True

    def serve(self) -> None:
        try:
            self._device = select_device()
        except UserError as error:
            self._worker.send(Fatal(str(error)))
            return
        # Each job ends with a garbage collection, which would otherwise scan PyTorch's objects.
        gc.freeze()
        self._worker.send(Ready(get_device_name(self._device)))
        timeout = _HEALTH_CHECK_SECONDS if PIPE_VARIABLE in os.environ else None
        while not isinstance(message := self._worker.receive(timeout), Closed):
            if isinstance(message, Train):
                self._worker.send(self._run_and_clean_up(message))
            elif message is None and not is_responsive(self._device):
                # After a fault, MPS admits no new trainer until all the affected ones have exited.
                return

    def _run_and_clean_up(self, request: Train) -> JobEnded:
        shared_gpu = None
        if request.gpu_lock_directory:
            directory = Path(request.gpu_lock_directory)
            shared_gpu = SharedGpu(directory, self._device, is_exclusive=request.is_exclusive)
        status, reason = self._run_job(request, shared_gpu)
        if is_responsive(self._device):
            release_memory(self._device)
        elif status in ("error", "out of memory"):
            status = "crashed"
        is_overcommitted = shared_gpu is not None and shared_gpu.has_run_out_of_memory
        return JobEnded(
            status, reason[:_MAX_REASON_LENGTH], self._get_peak_gpu_bytes(), is_overcommitted
        )

    def _run_job(self, request: Train, shared_gpu: SharedGpu | None) -> tuple[JobStatus, str]:
        if self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        try:
            receive_networks(request.networks)
        except UserError as error:
            return "host error", str(error)
        try:
            config = request.job.build_config()
        except UserError as error:
            return "invalid", str(error)
        try:
            store = open_store(request.artifacts) if request.artifacts else None
            stage_cache = Cache(Path(request.cache), store)
            Pipeline(
                config,
                _open_data(stage_cache, request.job.data_digest),
                stage_cache,
                self,
                self._device,
                nested_values=request.nested_values,
                rungs=request.rungs,
                micro_batch_count=request.micro_batch_count,
                lease_timeout=request.lease_timeout,
                shared_gpu=shared_gpu,
                is_timed=request.is_timed,
            ).run()
        except StopTraining:
            return "stopped", ""
        except DivergenceError as error:
            return "diverged", str(error)
        except GpuMemoryContentionError as error:
            return "gpu contention", str(error)
        except OSError as error:
            return "disk error", str(error)
        except UserError as error:
            return "host error", str(error)
        except Exception as error:
            _log.exception("The job failed.")
            if is_out_of_memory(error):
                return "out of memory", str(error) or "it ran out of memory"
            return "error", f"{type(error).__name__}: {error}"
        return "complete", ""

    def on_lease_wait(self, stage: str) -> None:
        self._report_blocked(Activity("waiting", stage))

    def on_gpu_wait(self) -> None:
        self._report_blocked(Activity("blocked"))

    def on_save_start(self) -> None:
        self._worker.send(Activity("saving"))
        # Make the next batch send its activity immediately, which marks the end of the save.
        self._activity_sent_at = 0.0

    def on_embedding_batch(self, done_count: int, chain_count: int) -> None:
        self._send_activity(Activity("embedding", done=done_count, total=chain_count))

    def on_batch_start(self, record: StageRecord) -> None:
        self._send_activity(
            Activity("training", record.name, record.progress, record.epochs, record.seconds)
        )

    def on_stage_update(self, record: StageRecord) -> None:
        self._report_count += 1
        has_new_score = bool(record.curve or record.early_scores) and (
            record.weights is None or record.cached
        )
        number = self._report_count if has_new_score else None
        self._worker.send(Report(record, number, self._get_peak_gpu_bytes()))
        while number and (message := self._worker.receive(_DECISION_TIMEOUT_SECONDS)):
            self._handle_control_message(message)
            if message == Proceed(number):
                return

    def _report_blocked(self, activity: Activity) -> None:
        self._send_activity(activity)
        if PIPE_VARIABLE in os.environ and not is_responsive(self._device):
            raise StopTraining

    def _send_activity(self, activity: Activity) -> None:
        """Send `activity` at a limited rate, and raise `StopTraining` after a stop request."""
        if time.monotonic() - self._activity_sent_at > _ACTIVITY_INTERVAL_SECONDS:
            self._activity_sent_at = time.monotonic()
            self._worker.send(activity)
        for message in self._worker.drain():
            self._handle_control_message(message)
        if self._is_signalled:
            raise StopTraining

    def _handle_control_message(self, message: Message) -> None:
        if isinstance(message, Closed):
            raise SystemExit
        if isinstance(message, Halt):
            raise StopTraining

    def _get_peak_gpu_bytes(self) -> int | None:
        return torch.cuda.max_memory_allocated() if self._device.type == "cuda" else None


if __name__ == "__main__":
    Trainer().serve()
