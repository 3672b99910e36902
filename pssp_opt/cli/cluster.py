"""Commands that check a node, estimate a study's resources and submit it to Slurm."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from pssp_opt.api import MAX_SEEDS, ConfirmOptions, SweepOptions, parse_overrides
from pssp_opt.cli import options
from pssp_opt.cli.output import print_json
from pssp_opt.utils.errors import UserError


def estimate_resources(
    study: options.AnyStudy = None,
    data: options.Data = None,
    name: options.Name = None,
    workers: options.Workers = None,
    gpus: options.Gpus = None,
    trials: options.Trials = None,
    changes: options.Changes = None,
    as_json: options.AsJson = False,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Validate a study, and estimate its time, memory and disk from a short probe."""
    from pssp_opt.api.cluster import plan_study

    estimates, text = plan_study(
        study,
        data=data or (),
        name=name,
        workers=workers,
        gpus=gpus,
        trials=trials,
        changes=parse_overrides(changes or ()),
        state_directory=state_directory,
        storage=storage,
    )
    if as_json:
        print_json(asdict(estimates))
    else:
        print(text)


def submit_job_array(
    study: options.Study,
    workers: Annotated[int, Option(min=1, help="Jobs in the array, each with one worker per GPU.")],
    partition: Annotated[str | None, Option(help="Slurm's partition.")] = None,
    gpus: Annotated[str | None, Option(help="For each job: 1, a100:1 or none.")] = None,
    cpus: Annotated[int | None, Option(min=1, help="Cores for each job.")] = None,
    memory: Annotated[str | None, Option("--mem", help="For each job, such as 32G.")] = None,
    time: Annotated[str | None, Option(help="Each job's limit: 12h, or Slurm's 1-00:00.")] = None,
    sbatch_options: Annotated[
        list[str] | None,
        Option(
            "--sbatch", metavar="OPTION", help="An sbatch option, as in --sbatch=--account=lab."
        ),
    ] = None,
    confirm: Annotated[
        bool, Option("--confirm", help="Submit `confirm` of the study that STUDY names.")
    ] = False,
    sweep: Annotated[bool, Option("--sweep", help="Submit `sweep` of STUDY.")] = False,
    top: options.Top = 5,
    seeds: Annotated[
        int | None,
        Option(metavar="N", min=2, max=MAX_SEEDS, help="New seeds. [default: 5; 3 in a sweep]"),
    ] = None,
    max_seeds: options.MaxSeeds = None,
    over: options.Over = None,
    values: options.Values = None,
    folds: options.Folds = None,
    within: options.Within = None,
    trial: options.Finalists = None,
    test: options.Tests = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the script.")] = False,
    data: options.Data = None,
    name: options.Name = None,
    trials: options.Trials = None,
    changes: options.Changes = None,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
    cache_size: options.CacheSize = None,
) -> None:
    """Run a study's workers as a Slurm job array."""
    from pssp_opt.api.cluster import ResourceRequest, submit_study

    shared: dict[str, Any] = {"tests": test or ()} | ({"seeds": seeds} if seeds else {})
    work: ConfirmOptions | SweepOptions
    if sweep:
        if confirm or top != ConfirmOptions.top or folds or within or len(trial or ()) > 1:
            raise UserError(
                "--sweep takes one --trial, and no --confirm, --top, --folds or --within."
            )
        swept_values = parse_overrides(values or (), "--values ")
        center = trial[0] if trial else None
        work = SweepOptions(over or (), swept_values, max_seeds=max_seeds, trial=center, **shared)
    elif over or values or max_seeds:
        raise UserError("--over, --values and --max-seeds go with --sweep.")
    else:
        work = ConfirmOptions(top, folds=folds, within=within, trials=trial or (), **shared)
    message = submit_study(
        study,
        ResourceRequest(workers, partition, gpus, cpus, memory, time, sbatch_options or ()),
        work,
        confirm=confirm,
        dry_run=dry_run,
        data=data or (),
        name=name,
        trials=trials,
        changes=parse_overrides(changes or ()),
        state_directory=state_directory,
        storage=storage,
        cache_size=cache_size,
    )
    print(message)


def run_node_checks(as_json: options.AsJson = False) -> None:
    """Check in a minute that every model trains correctly on each GPU here, or else on the CPU."""
    from pssp_opt.api.doctor import check_node

    checks = []
    for check in check_node():
        checks.append(check)
        if not as_json:
            print(f"{'ok' if check.ok else 'FAILED':6}  {check.name}: {check.detail}", flush=True)
    failed_count = sum(not check.ok for check in checks)
    if as_json:
        print_json({"checks": [asdict(check) for check in checks]})
    else:
        print(
            f"\n{failed_count} of {len(checks)} checks failed."
            if failed_count
            else "\nAll checks passed."
        )
    if failed_count:
        raise SystemExit(1)


COMMANDS = {"doctor": run_node_checks, "plan": estimate_resources, "submit": submit_job_array}
