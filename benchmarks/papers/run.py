"""Run the experiments and store their results. Running it again resumes them."""

import argparse
from functools import partial
from pathlib import Path

import tomli_w

from benchmarks.papers import best, compared_models
from benchmarks.papers.experiment import WITH_PROFILES, Experiment, Result, build_set_options
from pssp_opt.utils.files import write_text

_COMPARISONS = {f"compare-{table}": names for table, names in compared_models.TABLES.items()}
_GROUPS = {"papers": [*compared_models.NAMES, *_COMPARISONS], **best.GROUPS}


def tune(experiment: Experiment, size: compared_models.Size, train_time: str) -> Result:
    name = experiment.step
    start = compared_models.build_initial_config(name, size)
    write_text(experiment.directory / f"{name}.toml", tomli_w.dumps(start))
    search = experiment.run_search(
        f"{name}.toml",
        *("--data", "data/cullpdb25.parquet", *WITH_PROFILES.strict_options),
        *("--trials", "1" if name == compared_models.UNTUNED else "1000"),
        *build_set_options(
            {**compared_models.get_fixed_overrides(name, size), "search.train_time": train_time}
        ),
    )
    finalists = ("--top", "3", "--seeds", "3") if size == "small" else ()
    return {"start": start, "search": search} | experiment.confirm(name, *finalists)


def main() -> None:
    known = [step for steps in _GROUPS.values() for step in steps]
    parser = argparse.ArgumentParser(description=__doc__)
    choices = f"{', '.join(_GROUPS)}, or one of their steps: {', '.join(known)}"
    parser.add_argument("steps", nargs="*", default=[*_GROUPS], metavar="STEP", help=choices)
    parser.add_argument("--data", type=Path, required=True, help="The directory of Parquet files")
    parser.add_argument("--scratch", type=Path, required=True, help="For studies and models")
    parser.add_argument("--size", choices=("small", "paper"), default="small")
    parser.add_argument("--train-time", default="4m", help="The budget of each model's search")
    parser.add_argument("--workers", help="For our own two searches. The default is one a GPU")
    arguments = parser.parse_args()
    steps = [step for name in arguments.steps for step in _GROUPS.get(name, [name])]
    if unknown := set(steps) - set(known):
        parser.error(f"there is no step {min(unknown)}")
    scratch, data = arguments.scratch, arguments.data.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    if (link := scratch / "data").resolve() != data:
        link.unlink(missing_ok=True)
        link.symlink_to(data)
    runners = {
        **dict.fromkeys(
            compared_models.NAMES,
            partial(tune, size=arguments.size, train_time=arguments.train_time),
        ),
        **{
            step: partial(Experiment.compare, models=names, sets=WITH_PROFILES)
            for step, names in _COMPARISONS.items()
        },
        **best.STEPS,
    }
    workers = ("--workers", arguments.workers) if arguments.workers else ()
    for step in steps:
        # The models are given equal time, and with one thread that is CPU time.
        on_one_core = arguments.size == "small" and step not in best.STEPS
        experiment = Experiment(scratch, step, on_one_core, workers)
        experiment.store(runners[step](experiment))


if __name__ == "__main__":
    main()
