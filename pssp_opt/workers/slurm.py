"""Submitting workers as a Slurm job array."""

import logging
import math
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pssp_opt.database.single_host import MULTI_HOST_ADVICE
from pssp_opt.database.studies import create_or_join_study
from pssp_opt.database.workspace import STORAGE_VARIABLE, Workspace
from pssp_opt.models.user_networks import get_user_networks
from pssp_opt.planning.workload import estimate_max_checkpoint_bytes, format_long_study_notice
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.files import sanitize_file_name, write_text
from pssp_opt.utils.units import parse_duration
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.publisher import share_data

# Slurm may signal up to a minute earlier than requested.
_WARNING_SECONDS = 60
_MAX_WARNING_SECONDS = 65_535
# A conservative write rate for one job on a shared file system.
_SAVED_BYTES_PER_SECOND = 40e6
_MIN_MINUTES = 3
_NO_GPUS = ("0", "none")
# sbatch options and variables that may allocate a GPU. The job itself checks that it has one.
_GPU_OPTIONS = ("--gres", "--gpus", "-G", "--tres", "--exclusive", "--constraint", "-C")
_GPU_VARIABLES = ("SBATCH_GRES", "SBATCH_GPUS", "SBATCH_TRES", "SBATCH_EXCL", "SBATCH_CONSTRAINT")
# Under train_time, `trials` is only an upper bound, so a study is sized as one of typical length.
_TYPICAL_CONFIG_COUNT = 40
_AWS_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

_log = logging.getLogger(__name__)

_SCRIPT = """\
#!/bin/bash
{directives}

# Slurm sends USR1 shortly before the time limit: save a checkpoint, then requeue.
# It sends TERM on scancel, and when it ends a pre-empted job, which it then requeues itself.
job="${{SLURM_ARRAY_JOB_ID}}_${{SLURM_ARRAY_TASK_ID}}"
trap 'requeue=yes; kill -TERM "$run"' USR1
trap 'terminated=yes; kill -TERM "$run"' TERM
trap 'preempted=yes; kill -TERM "$run"' USR2

# At the start of a pre-emption's GraceTime, Slurm signals job steps only. This idle step relays
# that. The run is not itself a step, since srun kills its step when it receives TERM.
(
    srun --ntasks=1 --job-name=preemption-notice /bin/sleep infinity
    scontrol show job "$job" | grep -q 'PreemptTime=[0-9]' && kill -USR2 $$
) &>/dev/null &

{command} &
run=$!

# A signal interrupts `wait`, so wait again until the run has exited.
wait "$run"
status=$?
while kill -0 "$run" 2>/dev/null; do
    wait "$run"
    status=$?
done

# Slurm would record a job that exits within its GraceTime as failed, and not requeue it.
if [[ $status != 0 && ($requeue || ($preempted && ! $terminated)) ]]; then
    scontrol requeue "$job"
fi
exit "$status"
"""


@dataclass(frozen=True)
class ResourceRequest:
    """The number of Slurm jobs, the resources of each, and extra sbatch options."""

    jobs: int
    partition: str | None = None
    gpus: str | None = None
    cpus: int | None = None
    memory: str | None = None
    time: str | None = None
    extra: Sequence[str] = ()

    @property
    def specifies_device(self) -> bool:
        """Whether the user has requested GPUs, or explicitly none."""
        return (
            self.gpus is not None
            or any(word.startswith(_GPU_OPTIONS) for text in self.extra for word in text.split())
            or any(name.startswith(_GPU_VARIABLES) for name in os.environ)
        )


@dataclass(frozen=True)
class Submission:
    """Writes the sbatch script of a study of any kind, and submits it as a job array."""

    prepared: PreparedStudy
    workspace: Workspace
    request: ResourceRequest
    cache_size_limit: int
    confirmed_study: str | None = None
    """The name of the study, if `prepared` is its confirmation."""

    def _get_file_path(self, suffix: str) -> Path:
        file_name = f"{sanitize_file_name(self.prepared.name)}.{suffix}"
        return self.workspace.directory / "slurm" / file_name

    def render_script(self) -> str:
        """Return the sbatch script. Raises `UserError` for an invalid request."""
        name, config_count = self.prepared.name, self.prepared.limits.trials
        if not self.request.specifies_device and is_gpu_required(self.prepared, config_count):
            raise UserError(
                "this study would take days or more on a CPU core, and its jobs request no GPU. "
                "Pass --gpus 1, or --gpus none to train on the CPU."
            )
        if self.prepared.definition.kind == "sweep":
            command, options, positionals = "sweep", [], [name]
        elif self.confirmed_study is None:
            command, options = "run", ["--set=search.workers=1", f"--name={name}"]
            # A study with no file runs from its stored definition.
            positionals = [str(self._get_file_path("toml"))] if self.prepared.document else []
        else:
            command, options = "confirm", [f"--resume={name}"]
            positionals = [self.confirmed_study]
        networks = get_user_networks(task.model for task in self.prepared.definition.tasks)
        arguments = [
            *options,
            *dict.fromkeys(f"--plugin={network.path}" for network in networks),
            *(["--gpus=none"] if self.request.gpus in _NO_GPUS else []),
            f"--cache-size={self.cache_size_limit}",
            f"--dir={self.workspace.directory}",
            f"--storage=@{self.workspace.url_file or self._get_file_path('url')}",
            *([f"--artifacts={store.url}"] if (store := self.workspace.store) else []),
            "--wait-for-storage=10m",
            f"--stops-seen={self.prepared.stop_count}",
            "--",
            *positionals,
        ]
        program = shlex.join([sys.executable, "-P", "-m", "pssp_opt", command])
        return _SCRIPT.format(
            directives="\n".join(f"#SBATCH {directive}" for directive in self._build_directives()),
            command=" \\\n    ".join([program, *map(shlex.quote, arguments)]),
        )

    def _build_directives(self) -> list[str]:
        request = self.request
        log_directory = str(self.workspace.get_log_directory(self.prepared.name)).replace("%", "%%")
        with prefix_errors("--time"):
            time, minutes = _parse_time_limit(request.time) if request.time else (None, math.inf)
        checkpoint_bytes = estimate_max_checkpoint_bytes(self.prepared.definition)
        signal_seconds = _WARNING_SECONDS + checkpoint_bytes / _SAVED_BYTES_PER_SECOND
        # Two thirds of even a short job are left for training.
        signal_seconds = int(min(signal_seconds, 60 * minutes / 3, _MAX_WARNING_SECONDS))
        values = {
            "job-name": f"pssp-{sanitize_file_name(self.prepared.name)}",
            "array": f"0-{request.jobs - 1}",
            "output": f"{log_directory}/slurm-%A_%a.log",
            "open-mode": "append",
            "signal": f"B:USR1@{signal_seconds}",
            "partition": request.partition,
            "gres": f"gpu:{request.gpus}" if request.gpus not in (None, *_NO_GPUS) else None,
            "cpus-per-task": request.cpus,
            "mem": request.memory,
            "time": time,
        }
        options = [f"--{name}={shlex.quote(str(value))}" for name, value in values.items() if value]
        for directive in (*options, *request.extra):
            if not directive.startswith("-") or not directive.isprintable():
                raise UserError(
                    f"expected an sbatch option such as --account=lab, got {directive!r}."
                )
        return [*options, "--requeue", *request.extra]

    def _split_directives(self) -> list[str]:
        """Return the directives as sbatch arguments, which `SBATCH_*` variables cannot override."""
        directives = self._build_directives()
        try:
            return [word for directive in directives for word in shlex.split(directive)]
        except ValueError as error:
            raise UserError(f"--sbatch: {error}, in {' '.join(self.request.extra)}") from None

    def submit(self) -> tuple[str, Path]:
        """Create the study and queue its jobs. Returns the array's id and its script."""
        script, options, prepared = self.render_script(), self._split_directives(), self.prepared
        self._validate_storage_reachable()
        share_data(prepared.data, self.workspace.cache)
        with self.workspace.open_writable_database() as database:
            create_or_join_study(
                database,
                prepared.name,
                prepared.definition,
                prepared.metadata,
                prepared.overridden_keys,
            )
        if self.workspace.url_file is None:
            url = self.workspace.url.format_with_password()
            write_text(self._get_file_path("url"), f"{url}\n", private=True)
        self.workspace.get_log_directory(prepared.name).mkdir(parents=True, exist_ok=True)
        # A copy, so that a later edit of the study file does not affect queued jobs.
        if prepared.document:
            write_text(self._get_file_path("toml"), prepared.document.to_toml())
        script_path = self._get_file_path("sbatch")
        write_text(script_path, script)
        output = _run_slurm_command(
            "sbatch", "--parsable", *options, str(script_path), withheld=self._find_credentials()
        )
        return output.strip().partition(";")[0], script_path

    def _find_credentials(self) -> list[str]:
        """Return the variables that hold the artifact store's credentials, with a warning."""
        if not (self.workspace.store and self.workspace.store.is_s3):
            return []
        if names := [name for name in _AWS_CREDENTIAL_VARIABLES if name in os.environ]:
            _log.warning(
                f"The jobs do not get {', '.join(names)}, since Slurm stores their environment. "
                "Keep the credentials in ~/.aws/credentials."
            )
        return names

    def _validate_storage_reachable(self) -> None:
        url = self.workspace.url
        partition = [f"--partition={self.request.partition}"] if self.request.partition else []
        nodes = _run_slurm_command(
            "sinfo", "--Node", "--noheader", "--format=%n", *partition
        ).split()
        if {_strip_domain(node) for node in nodes} <= {_strip_domain(socket.gethostname())}:
            return
        if url.sqlite_path:
            raise UserError(
                f"jobs run on other hosts, which cannot share SQLite. {MULTI_HOST_ADVICE}"
            )
        if url.is_local:
            raise UserError(
                f"jobs on other hosts cannot reach {url}. Name the server's host in the URL; "
                "for your own, run `storage stop`, then `storage start --listen HOST`."
            )


def is_gpu_required(prepared: PreparedStudy, config_count: int) -> bool:
    """Return whether `config_count` configs would take two days or more on one CPU core."""
    if prepared.limits.train_time:
        config_count = min(config_count, _TYPICAL_CONFIG_COUNT)
    notice = format_long_study_notice(prepared.definition, prepared.data, config_count, cores=1)
    return notice is not None


def reject_cpu_job(prepared: PreparedStudy, config_count: int) -> None:
    """Raise `UserError` if a Slurm job requires a GPU, since a warning would go unread there."""
    if "SLURM_JOB_ID" in os.environ and config_count and is_gpu_required(prepared, config_count):
        raise UserError(
            "this study would take days or more on a CPU core, and this Slurm job has no usable "
            "GPU. Request one with sbatch's --gres=gpu:1, or pass --gpus none to train on the CPU."
        )


def _strip_domain(host: str) -> str:
    return host.partition(".")[0]


def _parse_time_limit(text: str) -> tuple[str, float]:
    """Return a time limit in Slurm's format, and in minutes. Slurm's own formats are kept."""
    if re.fullmatch(r"\d+-\d+(:\d+){0,2}|\d+(:\d+){0,2}", text):
        slurm_text = text
        days, _, clock = text.rpartition("-")
        parts = [int(part) for part in clock.split(":")]
        units = (60, 1, 1 / 60) if days or len(parts) == 3 else (1, 1 / 60)
        minutes = 1440 * int(days or 0) + sum(map(lambda n, unit: n * unit, parts, units))
    else:
        minutes = round(parse_duration(text) / 60)
        slurm_text = str(minutes)
    if minutes < _MIN_MINUTES:
        raise UserError(
            f"expected at least {_MIN_MINUTES} minutes, got {text!r}. "
            "A shorter job would requeue before it had trained."
        )
    return slurm_text, minutes


def _run_slurm_command(program: str, *arguments: str, withheld: Sequence[str] = ()) -> str:
    if shutil.which(program) is None:
        raise UserError(
            f"{program} is not on the PATH. Submit from a login node, or use --dry-run."
        )
    # sbatch stores its environment with the job, where administrators can read it.
    secret_names = (STORAGE_VARIABLE, *withheld)
    environment = {name: value for name, value in os.environ.items() if name not in secret_names}
    result = subprocess.run([program, *arguments], capture_output=True, text=True, env=environment)
    if result.returncode:
        raise UserError(result.stderr.strip())
    return result.stdout
