"""The callback interface, through which a training reports progress and is stopped."""

from pssp_opt.cache.records import StageRecord


class StopTraining(Exception):
    """Raised by a callback to stop training, which saves a checkpoint and re-raises it."""


class TrainingCallback:
    """Hooks for scores, stops and checkpoints. Each does nothing by default.

    Any hook except `on_save_start` may raise `StopTraining`.
    """

    def on_lease_wait(self, stage: str) -> None:
        """Called repeatedly while another process holds the cache lease of `stage`."""

    def on_gpu_wait(self) -> None:
        """Called repeatedly while other processes hold the GPU's lock or memory."""

    def on_embedding_batch(self, done_count: int, chain_count: int) -> None:
        """Called before each batch of chains is embedded."""

    def on_batch_start(self, record: StageRecord) -> None:
        """Called before each training or inference batch."""

    def on_save_start(self) -> None:
        """Called before a checkpoint or a result is written, and repeatedly during its upload."""

    def on_stage_update(self, record: StageRecord) -> None:
        """Called when a stage starts, resumes, has a new score, finishes or is a cache hit."""
