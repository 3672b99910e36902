"""Commands that create, run, inspect and stop studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pssp_opt.api import parse_overrides
from pssp_opt.cli import options
from pssp_opt.cli.output import exit_if_signalled, print_json


def init_study_file(
    study: Annotated[str, Argument(metavar="STUDY", help="A built-in study or config.")],
    out: Annotated[Path | None, Option(help="The file to write. [default: STUDY.toml]")] = None,
    force: options.Force = False,
) -> None:
    """Write an editable copy of a built-in study."""
    from pssp_opt.api.builtin_studies import copy_builtin_study

    print(f"Wrote {copy_builtin_study(study, out, force=force)}")


def run_search(
    study: options.AnyStudy = None,
    data: options.Data = None,
    name: options.Name = None,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    trials: options.Trials = None,
    timeout: options.Timeout = None,
    changes: options.Changes = None,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
    cache_size: options.CacheSize = None,
    wait_for_storage: options.WaitForStorage = None,
    tensorboard: options.TensorBoard = None,
    stops_seen: options.StopsSeen = None,
) -> None:
    """Create, resume or join a study."""
    from pssp_opt.api.run import format_run_summary, run_study

    result = run_study(
        study,
        data=data or (),
        name=name,
        workers=workers,
        gpus=gpus,
        trials=trials,
        timeout=timeout,
        changes=parse_overrides(changes or ()),
        folder=state_directory,
        storage=storage,
        cache_size=cache_size,
        wait_for_storage=wait_for_storage,
        stops_seen=stops_seen,
        tensorboard=tensorboard,
        progress=True,
    )
    print(format_run_summary(result, state_directory, storage))
    exit_if_signalled(result.stopped_by)


def show_status(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="One study, in full.")] = None,
    as_json: options.AsJson = False,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Show studies, workers, best trials and why trials failed."""
    from pssp_opt.api.study import Study, format_status, list_studies

    if name is None:
        studies = list_studies(folder=state_directory, storage=storage)
    else:
        studies = [Study(name, state_directory, storage).status()]
    if as_json:
        print_json({"studies": studies} if name is None else studies[0])
    else:
        print(format_status(studies, state_directory, storage))


def stop_workers(
    name: options.StudyName,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Ask a study's workers, on every host, to save and exit."""
    from pssp_opt.api.study import Study

    worker_count = Study(name, state_directory, storage).stop()
    print(f"Asked {worker_count} worker(s) to save and exit. `run` or `submit` resumes the study.")


def enqueue_trial(
    name: options.StudyName,
    assignments: Annotated[
        list[str],
        Argument(metavar="KEY=VALUE...", help="Omitted hyperparameters are the best trial's."),
    ],
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Add your config to a study, as its next trial."""
    from pssp_opt.api.enqueue import enqueue_config

    params = parse_overrides(assignments, option="")
    _, message = enqueue_config(name, params, folder=state_directory, storage=storage)
    print(message)


COMMANDS = {
    "init": init_study_file,
    "run": run_search,
    "status": show_status,
    "stop": stop_workers,
    "enqueue": enqueue_trial,
}
