"""One step of the experiments: its commands, and the file that records their results."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas

from pssp_opt.database.study_metadata import Environment
from pssp_opt.metrics.scores import MEASURES
from pssp_opt.utils.files import write_text

Result = dict[str, Any]


@dataclass(frozen=True)
class HeldOutSets:
    """Test sets that are scored together."""

    names: Sequence[str]
    directory: str = "data"

    @property
    def files(self) -> list[str]:
        return [f"{self.directory}/{name}.parquet" for name in self.names]

    @property
    def against_options(self) -> list[str]:
        return repeat_option("--against", self.files)

    @property
    def strict_options(self) -> list[str]:
        return ["--set", f"data.test={json.dumps(self.files)}"]


CASP = HeldOutSets(("casp10", "casp11", "casp12"))
WITH_PROFILES = HeldOutSets((*CASP.names, "cb513", "25pdb"))
SEQUENCE_ONLY = HeldOutSets(
    ("cb513_netsurfp", "ts115", "casp12_netsurfp", "new364", "casp13", "casp14"),
    "data/sequence_only",
)
# It holds each test sequence once, since some are in two sets.
_POOLED = "public.parquet"


@dataclass
class Experiment:
    """Runs one step's commands in `directory`, and records them in one result file."""

    directory: Path
    step: str
    on_one_core: bool = False
    workers: Sequence[str] = ()
    """The `--workers` option, if our two searches have one."""
    commands: list[str] = field(default_factory=list)

    def run_command(self, *arguments: str) -> str:
        self.commands.append(shlex.join(["pssp-opt", *arguments]))
        print(self.commands[-1], file=sys.stderr, flush=True)
        output = subprocess.PIPE if "--json" in arguments else sys.stderr
        program = [sys.executable, "-m", "pssp_opt", *arguments]
        limits = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""} if self.on_one_core else {}
        return subprocess.run(
            program,
            cwd=self.directory,
            env=os.environ | limits,
            stdout=output,
            text=True,
            check=True,
        ).stdout

    def run_json_command(self, *arguments: str) -> Any:
        return json.loads(self.run_command(*arguments, "--json"))

    def run_search(self, study: str, *options: str) -> Result:
        self.run_command("run", study, *options)
        status = self.run_json_command("status", Path(study).stem)
        if status["state"] != "finished":
            sys.exit(f"{study} was stopped. Run this again to resume it.")
        # A paused config resumes under a new number, and only its last trial is recorded.
        latest = {json.dumps(trial["params"]): trial for trial in status["trials"]}
        trials = [
            {key: trial[key] for key in ("number", "outcome", "value", "params", "parameters")}
            | {"stages": {name: stage["score"] for name, stage in trial["stages"].items()}}
            for trial in latest.values()
        ]
        return {key: status[key] for key in ("train_time", "train_seconds")} | {"trials": trials}

    def confirm(self, study: str, *options: str) -> Result:
        """Confirm a study, which scores its test sets, and export the winner."""
        confirmation = self.run_json_command("confirm", study, *options)
        self.run_command("export", study, "--out", study, "--no-sequences", "--force")
        finalists = {key: confirmation[key] for key in ("winner", "finalists")}
        return (
            self._describe_model(study)
            | finalists
            | {"test": _select_scores_by_name(confirmation["test"])}
        )

    def train(self, out: str, *arguments: str) -> Result:
        self.run_command("train", *arguments, "--out", out, "--no-sequences", "--force")
        return self._describe_model(out)

    def evaluate(self, model: str, sets: HeldOutSets) -> Result:
        return {
            "test": _select_scores_by_name(self.run_json_command("evaluate", model, *sets.files))
        }

    def compare(self, models: Iterable[str], sets: HeldOutSets) -> Result:
        tables = (pandas.read_parquet(self.directory / path) for path in sets.files)
        chains = pandas.concat(tables, ignore_index=True).drop_duplicates("sequence")
        chains.assign(id=chains.index.astype(str)).to_parquet(self.directory / _POOLED, index=False)
        comparison = self.run_json_command("compare", _POOLED, *models)
        return {
            "models": _select_scores_by_name(comparison["models"]),
            "tests": comparison["tests"],
        }

    def load_result(self, step: str) -> Result:
        try:
            result: Result = json.loads(self._get_result_path(step).read_text())
        except FileNotFoundError:
            sys.exit(f"Run the step {step} before {self.step}.")
        return result

    def _get_result_path(self, step: str) -> Path:
        return self.directory / "results" / f"{step}.json"

    def _describe_model(self, model: str) -> Result:
        description = json.loads((self.directory / model / "model.json").read_text())
        selected = {
            key: description[key] for key in ("members", "stages", "data", "device", "versions")
        }
        return selected | {"validation": _select_scores(description["validation"])}

    def store(self, result: Result) -> None:
        record = {"commands": self.commands, "processor": Environment.detect().processor, **result}
        rounded = json.loads(
            json.dumps(record), parse_float=lambda text: float(f"{float(text):.7g}")
        )
        write_text(self._get_result_path(self.step), json.dumps(rounded) + "\n")


def _select_scores(scores: Result) -> Result:
    selected = ("chains", "families", "residues", "related", *MEASURES, "intervals", "seeds")
    ensemble = {"ensemble": _select_scores(scores["ensemble"])} if "ensemble" in scores else {}
    return {key: scores[key] for key in selected if key in scores} | ensemble


def _select_scores_by_name(by_name: Result) -> Result:
    return {name: _select_scores(scores) for name, scores in by_name.items()}


def repeat_option(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def build_set_options(changes: dict[str, Any]) -> list[str]:
    return repeat_option("--set", (f"{key}={value}" for key, value in changes.items()))
