"""The command that retrains a study's best trials, and selects a winner."""

from typing import Annotated

from typer import Option

from pssp_opt.cli import options
from pssp_opt.cli.output import exit_if_signalled, print_json, print_stop_message


def confirm_finalists(
    name: options.StudyName,
    top: options.Top = 5,
    seeds: options.Seeds = 5,
    folds: options.Folds = None,
    within: options.Within = None,
    trial: options.Finalists = None,
    as_json: options.AsJson = False,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    timeout: options.Timeout = None,
    data: Annotated[
        list[str] | None, Option(metavar="DATA", help="The training files, if they have moved.")
    ] = None,
    test: options.Tests = None,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
    cache_size: options.CacheSize = None,
    wait_for_storage: options.WaitForStorage = None,
    tensorboard: options.TensorBoard = None,
    stops_seen: options.StopsSeen = None,
    resume: Annotated[str | None, Option(hidden=True)] = None,
) -> None:
    """Retrain the best trials with new seeds, select the winner, and score it on the test sets."""
    from pssp_opt.api.confirm import confirm_study, format_confirmation_summary

    result = confirm_study(
        name,
        top=top,
        seeds=seeds,
        folds=folds,
        within=within,
        trials=trial or (),
        test=test or (),
        data=data or (),
        workers=workers,
        gpus=gpus,
        timeout=timeout,
        folder=state_directory,
        storage=storage,
        cache_size=cache_size,
        wait_for_storage=wait_for_storage,
        stops_seen=stops_seen,
        tensorboard=tensorboard,
        resume=resume,
        progress="stderr" if as_json else True,
    )
    if as_json:
        print_json(result)
    elif "winner" in result:
        print(format_confirmation_summary(name, result, state_directory, storage))
    else:
        print_stop_message(result["stopped_by"])
    if "winner" not in result:
        exit_if_signalled(result["stopped_by"])


COMMANDS = {"confirm": confirm_finalists}
