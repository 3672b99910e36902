"""A study's metadata: the provenance of its data and hyperparameters, and its latest run."""

import platform
import re
import socket
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from pssp_opt.config.task import Params
from pssp_opt.data.summary import DataSummary, SourceTable
from pssp_opt.search.budget import Limits
from pssp_opt.search.history import Trial
from pssp_opt.utils.files import EDITION

_PACKAGES = {"pssp-opt": "pssp-opt", "Optuna": "optuna", "PyTorch": "torch", "PyHMMER": "pyhmmer"}
_CPU_INFO = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class InheritedHyperparameters:
    """The hyperparameter values that `from_study` copied from another study's best trial."""

    study: str
    trial: int
    settings: Params


@dataclass(frozen=True)
class Environment:
    """The processor and software of a host on which a study was run."""

    host: str
    processor: str
    versions: dict[str, str]
    """Versions by the software's display name."""
    first_trial: int = 0
    """The number of the study's next trial when the host first used this environment."""

    @staticmethod
    def detect() -> "Environment":
        cpu_info = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
        model = re.search(r"^model name\s*:(.+)", cpu_info, re.MULTILINE)
        processor = " ".join(model[1].split()) if model else platform.machine()
        versions = {name: version(package) for name, package in _PACKAGES.items()}
        versions["Python"] = platform.python_version()
        return Environment(socket.gethostname(), processor, versions)


@dataclass(frozen=True, kw_only=True)
class StudyMetadata:
    """The values stored with a study in addition to its definition."""

    # These are set when the study is created.
    data: DataSummary
    inherited: InheritedHyperparameters | None = None
    edition: int = EDITION
    """The version of the built-in studies and data-splitting rules that it was created with."""
    confirms: str | None = None
    """For a confirmation, the uid of its study."""
    sweeps: str | None = None
    """For a sweep of a study, the uid of that study."""

    # Each run replaces these, since files may move and limits change.
    limits: Limits
    sources: SourceTable
    added_tests: list[str] = field(default_factory=list)
    """Test sets that `--test` has added to a confirmation or a sweep."""
    language_model: str | None = None
    state_folder: str | None = None
    working_folder: str | None = None

    environments: list[Environment] = field(default_factory=list)
    """Oldest first. A run appends its host's environment if that has changed. Empty in 0.1.0."""

    @property
    def parent_uid(self) -> str | None:
        return self.confirms or self.sweeps

    @property
    def trusts_families(self) -> bool:
        """Whether its data was split by a family column alone, as release 0.1.0 did."""
        return self.edition == 1

    def record_environment(self, state_directory: Path) -> "StudyMetadata":
        """Return a copy with this host's environment, and the directories for detecting a move."""
        return replace(
            self,
            state_folder=str(state_directory),
            working_folder=str(Path.cwd()),
            environments=[Environment.detect()],
        )

    def replace_paths(self, other: "StudyMetadata") -> "StudyMetadata":
        names = ("sources", "language_model", "state_folder", "working_folder")
        return replace(self, **{name: getattr(other, name) for name in names})

    def merge_run(self, run: "StudyMetadata", first_trial: int = 0) -> "StudyMetadata":
        """Return a copy updated by `run`, whose first trial has the number `first_trial`."""
        latest = {env.host: replace(env, first_trial=0) for env in self.environments}
        new = [env for env in run.environments if env != latest.get(env.host)]
        return replace(
            self.replace_paths(run),
            limits=run.limits,
            added_tests=run.added_tests,
            environments=[*self.environments, *(replace(e, first_trial=first_trial) for e in new)],
        )

    def get_trial_environments(self, trial: Trial) -> list[Environment]:
        """Return the environment of `trial`, or several if its host began several runs at once."""
        on_host = [env for env in self.environments if env.host == trial.machine.host]
        earlier = [env for env in on_host if env.first_trial <= trial.number]
        return [env for env in earlier if env.first_trial == earlier[-1].first_trial]
