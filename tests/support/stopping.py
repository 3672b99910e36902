"""Stopping a pipeline part-way."""

from dataclasses import dataclass, replace

import pytest

from pssp_opt.training.callbacks import StopTraining, TrainingCallback


@dataclass
class StopAtBatch(TrainingCallback):
    """Counts training and validation batches, and stops before batch `limit`."""

    limit: int
    batch_count: int = 0

    def on_batch_start(self, record):
        self.batch_count += 1
        if self.batch_count == self.limit:
            raise StopTraining

    def run(self, pipeline):
        with pytest.raises(StopTraining):
            replace(pipeline, callback=self).run()
