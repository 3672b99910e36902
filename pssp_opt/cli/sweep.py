"""The command that measures each hyperparameter's effect."""

from typing import Annotated, Any

from typer import Argument, Option

from pssp_opt.api import MAX_SEEDS, parse_overrides
from pssp_opt.cli import options
from pssp_opt.cli.output import exit_if_signalled, print_json, print_stop_message


def sweep_hyperparameters(
    study: Annotated[
        str, Argument(metavar="NAME", help="A stored study, a config file, or a sweep to resume.")
    ],
    over: options.Over = None,
    values: options.Values = None,
    seeds: Annotated[
        int, Option(metavar="N", min=2, max=MAX_SEEDS, help="Seeds for each value, at first.")
    ] = 3,
    max_seeds: options.MaxSeeds = None,
    trial: Annotated[int | None, Option(help="Vary this trial, and not the winner.")] = None,
    test: Annotated[
        list[str] | None,
        Option("--test", metavar="DATA", help="Also draw the curves on this test set. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the cost.")] = False,
    as_json: options.AsJson = False,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    timeout: options.Timeout = None,
    data: options.Data = None,
    changes: options.Changes = None,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
    cache_size: options.CacheSize = None,
    wait_for_storage: options.WaitForStorage = None,
    tensorboard: options.TensorBoard = None,
    stops_seen: options.StopsSeen = None,
) -> None:
    """Vary each hyperparameter around the winner on new seeds, and test which ones matter."""
    from pssp_opt.api.sweep import format_sweep_cost, format_sweep_summary, sweep_study

    result: Any = sweep_study(
        study,
        over=over or (),
        values=parse_overrides(values or (), "--values "),
        seeds=seeds,
        max_seeds=max_seeds,
        trial=trial,
        test=test or (),
        dry_run=dry_run,
        data=data or (),
        changes=parse_overrides(changes or ()),
        workers=workers,
        gpus=gpus,
        timeout=timeout,
        folder=state_directory,
        storage=storage,
        cache_size=cache_size,
        wait_for_storage=wait_for_storage,
        stops_seen=stops_seen,
        tensorboard=tensorboard,
        progress="stderr" if as_json else True,
    )
    if as_json:
        print_json(result)
    elif dry_run:
        print(format_sweep_cost(result))
    elif "stopped_by" in result:
        print_stop_message(result["stopped_by"])
    else:
        print(format_sweep_summary(study, result, state_directory, storage))
    exit_if_signalled(result.get("stopped_by"))


COMMANDS = {"sweep": sweep_hyperparameters}
