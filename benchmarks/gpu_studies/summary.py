"""Print tables from the results of `run` and `plain_epochs`, and plot them."""

import argparse
import json
import statistics
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

from benchmarks.gpu_studies.breakdown import ACTIVITIES
from benchmarks.search.peers import PlainScript
from benchmarks.search.summary import compute_target_score
from benchmarks.search.tables import ProteinTable, RecordedTraining
from pssp_opt.config.task import Params
from pssp_opt.utils.tables import format_markdown_table

REPLAY_SEED_COUNT = 30


@dataclass
class RetimedTable(ProteinTable):
    """Recorded curves whose epochs take the plain script's mean time at the papers' sizes."""

    seconds_by_stage: dict[str, dict[str, float]] = field(default_factory=dict)

    # Proposals and the BLS are not charged.
    startup_seconds = 0.0

    def get_training(
        self, params: Params, index: int, *, with_narrower: bool = False
    ) -> RecordedTraining:
        seconds = self.seconds_by_stage.get(self.definition.stages[index], {"": 0.0})
        return replace(
            super().get_training(params, index), epoch_seconds=statistics.mean(seconds.values())
        )


def estimate_plain_time_to_target(study: str, seconds_by_stage: dict) -> tuple[float, float]:
    """Return the plain script's median seconds to its target, and the table's seed noise.

    The recorded curves have fewer epochs than the built-in study's ten, and are not stretched.
    """
    table = RetimedTable(f"{study}-plain", seconds_by_stage)
    runs = [PlainScript(table, seed, padded=False).run(1) for seed in range(REPLAY_SEED_COUNT)]
    target = compute_target_score(runs, table.seed_noise)
    return statistics.median(run.find_arrival(target).seconds for run in runs), table.seed_noise


def list_best_scores(result: dict) -> list[tuple[float, float]]:
    """Return each complete trial's end in seconds, with the best score until then."""
    ends = sorted((t["span"][1], t["score"]) for t in result["trials"] if t["score"] is not None)
    best_scores = accumulate((score for _, score in ends), max)
    return [(seconds, best) for (seconds, _), best in zip(ends, best_scores, strict=True)]


def print_tables(results: dict[str, dict], plain: dict | None) -> None:
    keys = ["workers", "is_finished", "seconds", "configs", "configs_per_hour", "best_score"]
    keys += ["gpu_utilisation", "device"]
    rows = [[label, *(str(result[key]) for key in keys)] for label, result in results.items()]
    print(format_markdown_table([["run", *keys], *rows]), end="\n\n")
    rows = []
    for label, result in results.items():
        total = result["seconds"] * result["workers"]
        seconds = result["breakdown"].copy()
        # The launcher's own start precedes the processes that are profiled.
        seconds["start-up"] += total - sum(seconds.values())
        rows.append([label, *(f"{seconds[name] / total:.0%}" for name in ACTIVITIES)])
    print(format_markdown_table([["run", *ACTIVITIES], *rows]), end="\n\n")
    for study in sorted({"dlbls-ss", "oclstm"} & results.keys()) if plain else ():
        plain_seconds, seed_noise = estimate_plain_time_to_target(study, plain["epoch_seconds"])
        scores = list_best_scores(results[study])
        seconds = next(seconds for seconds, best in scores if best >= scores[-1][1] - seed_noise)
        print(
            f"{study}: within {seed_noise} of its final score after {seconds:.0f} s. The plain "
            f"script is estimated at {plain_seconds:.0f} s, {plain_seconds / seconds:.1f}x."
        )


def plot_scores(results: dict[str, dict], path: Path) -> None:
    from matplotlib.figure import Figure

    studies = list(dict.fromkeys(result["study"] for result in results.values()))
    figure = Figure(figsize=(3.2 * len(studies), 3), layout="constrained")
    panels = dict(zip(studies, figure.subplots(1, len(studies), squeeze=False)[0], strict=True))
    for result in results.values():
        if scores := list_best_scores(result):
            seconds, best = zip(*scores, (result["seconds"], scores[-1][1]), strict=True)
            release = "earlier release" if result["is_baseline"] else "this release"
            label = f"{release}, {result['workers']} worker(s)"
            label += "" if result["is_finished"] else ", stopped"
            style = {"color": "grey" if result["is_baseline"] else "C0", "label": label}
            panels[result["study"]].step(seconds, best, "o-", where="post", markevery=[-1], **style)
    for study, axes in panels.items():
        axes.set(title=study, xlabel="Seconds", ylabel="Best validation score", xlim=(0, None))
        axes.legend(frameon=False, fontsize="small", loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--plot", type=Path, help="An SVG or PNG of the best score against time.")
    options = parser.parse_args()
    paths = sorted(options.directory.glob("*.json"), key=lambda path: path.stem)
    results = {path.stem: json.loads(path.read_bytes()) for path in paths}
    plain = results.pop("plain-epochs", None)
    print_tables(results, plain)
    if options.plot:
        plot_scores(results, options.plot)


if __name__ == "__main__":
    main()
