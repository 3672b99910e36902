"""The unit of work that a trainer receives. Importing this module loads no PyTorch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pssp_opt.config.task import Params, Task

if TYPE_CHECKING:
    from pssp_opt.config.model_config import Config


@dataclass(frozen=True)
class Job:
    """The request to a trainer: a complete config, and the digest of its data."""

    task: Task
    values: Params
    data_digest: str

    def build_config(self) -> "Config":
        """Build the job's config. Raise `UserError` if its hyperparameters are incompatible."""
        from pssp_opt.config.model_config import make_config

        return make_config(self.task, self.values)
