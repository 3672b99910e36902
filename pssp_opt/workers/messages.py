"""The messages between a launcher, its workers and their trainers."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from pssp_opt.cache.records import StageRecord
from pssp_opt.config.job import Job
from pssp_opt.models.user_networks import PickledNetwork
from pssp_opt.search.budget import Limits
from pssp_opt.workers.placement import Placement

JobStatus = Literal[
    "complete",
    "stopped",
    "diverged",
    "invalid",
    "out of memory",
    "error",
    "crashed",
    "gpu contention",
    "disk error",
    "host error",
]
"""How a job ended.

The config does not cause the last three: other processes hold the GPU's memory, the cache cannot be
written, or the host lacks a requirement such as the language model. All others but "complete" are
values of `Cause`.
"""


class _Message(Struct, frozen=True, tag=True):
    pass


class Closed(_Message, frozen=True):
    """Never sent. It is received when the other process has exited."""


class Fatal(_Message, frozen=True):
    """Child to parent: an error that restarting the child would not fix."""

    reason: str
    is_user_error: bool = True
    """Whether the user can correct it, so that the command exits with status 2."""
    is_device_error: bool = False
    """Whether a trainer could not open its GPU."""


class Activity(_Message, frozen=True):
    """Child to parent, several times a second: its current state, which is also its heartbeat."""

    kind: Literal[
        "starting", "idle", "training", "embedding", "saving", "waiting", "blocked", "disabled"
    ]
    """`waiting` is for another trainer's stage, and `blocked` for a GPU that others use."""
    stage: str = ""
    done: float = 0
    """Epochs trained or chains embedded, out of `total`."""
    total: int = 0
    seconds: float = 0
    """Seconds that the stage has trained for."""
    trial: int | None = None
    stop_timeout: float = 0
    """Seconds that the trainer may take to begin saving after a stop request."""


class WorkerConfig(_Message, frozen=True):
    """Launcher to worker: the study to run, and the worker's resources."""

    storage: str
    """The database's URL, with its password."""
    study: str
    cache: str
    language_model: str | None
    """The language model's name on the hub, or its directory on this host."""
    first_trial_number: int
    """The number of this run's first trial."""
    limits: Limits
    placement: Placement
    networks: Sequence[PickledNetwork] = ()
    """The code of the study's plain networks."""
    run_id: str = ""
    """Common to the workers of one run."""
    artifacts: str | None = None
    """The artifact store's URL."""

    def __repr__(self) -> str:
        """Omit `storage`, which contains the password."""
        return f"WorkerConfig(study={self.study!r}, placement={self.placement})"


class StudyDone(_Message, frozen=True):
    """Worker to launcher: the study needs no more work."""


class Unhealthy(_Message, frozen=True):
    """Worker to launcher: its device cannot train, although other workers' may."""

    reason: str


class Ready(_Message, frozen=True):
    """Trainer to worker: its device works, and it awaits a job."""

    device: str


class Train(_Message, frozen=True):
    """Worker to trainer: train this job. The other fields are `Pipeline`'s parameters."""

    job: Job
    cache: str
    nested_values: dict[str, list[int]]
    rungs: Sequence[float]
    micro_batch_count: int
    lease_timeout: float
    is_timed: bool
    gpu_lock_directory: str | None
    """The lock directory of a GPU that this run's trainers share."""
    is_exclusive: bool
    """Whether the job waits for exclusive use of that GPU."""
    networks: Sequence[PickledNetwork] = ()
    artifacts: str | None = None


class Report(_Message, frozen=True):
    """Trainer to worker: a stage has begun, ended an epoch, finished, or been found cached."""

    record: StageRecord
    number: int | None
    """Set if the report has a new score.

    The trainer then awaits `Proceed` with this number, or `Halt`.
    """
    peak_gpu_bytes: int | None


class Proceed(_Message, frozen=True):
    """Worker to trainer: continue training after report `number`."""

    number: int


class Halt(_Message, frozen=True):
    """Worker to trainer: save a checkpoint and end the job."""


class JobEnded(_Message, frozen=True):
    """Trainer to worker: the job has ended."""

    status: JobStatus
    reason: str
    peak_gpu_bytes: int | None
    is_gpu_overcommitted: bool = False
    """Whether a stage ran out of memory while other trainers used the GPU."""


Message = (
    Closed
    | Fatal
    | Activity
    | WorkerConfig
    | StudyDone
    | Unhealthy
    | Ready
    | Train
    | Report
    | Proceed
    | Halt
    | JobEnded
)
