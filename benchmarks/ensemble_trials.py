"""Measure the gain of `export --ensemble-trials` over a study's winner, on `sample:test`.

The studies and each result are kept in --dir, so the same command resumes. Test scores select
nothing. Set OMP_NUM_THREADS=1 to time one core.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

import pssp_opt
from pssp_opt.utils.files import write_text
from pssp_opt.utils.tables import format_markdown_table, format_with_interval


def time_export(*arguments: object) -> float:
    """Run `pssp-opt export`, and return its CPU seconds, including start-up."""

    def read_child_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started = read_child_seconds()
    subprocess.run([sys.executable, "-m", "pssp_opt", "export", *map(str, arguments)], check=True)
    return read_child_seconds() - started


def measure_ensemble(name: str, directory: Path, out: Path, max_members: int) -> dict[str, object]:
    """Export the winner and the ensemble of study `name` into `out`, and return a table row."""
    study, ensemble = pssp_opt.Study(name, directory), out / "ensemble"
    winner = study.export(out / "winner", force=True)
    seconds = time_export(
        name,
        f"--dir={directory}",
        f"--out={ensemble}",
        f"--ensemble-trials={max_members}",
        "--force",
    )
    description = json.loads((ensemble / "model.json").read_text())
    models = {"ensemble": ensemble, "winner": winner}
    comparison = pssp_opt.compare("sample:test", models, measures="q3", folder=directory)
    (test,), gain = comparison["tests"], description.get("selection", {}).get("gain")
    estimate = gain and format_with_interval(gain["difference"], gain["interval"])
    return {
        "Study": out.name,
        "Members": description["members"],
        "Estimated gain": f"{estimate} {description['objective'].upper()}" if gain else "none",
        "Winner's Q3": comparison["models"]["winner"]["q3"],
        "Test gain in Q3": format_with_interval(test["difference"], test["interval"]),
        "CPU seconds": round(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", type=Path, required=True)
    parser.add_argument("--studies", nargs="+", default=["quickstart", "oclstm-quick"])
    parser.add_argument("--seeds", type=int, default=1, help="Searches of each study.")
    parser.add_argument("--members", type=int, default=5)
    parser.add_argument(
        "--confirm", type=int, metavar="TOP", help="Then retrain TOP finalists with two seeds."
    )
    options = parser.parse_args()
    rows = []
    for study in options.studies:
        for seed in range(options.seeds):
            name = f"{study}-{seed}"
            for top in dict.fromkeys([None, options.confirm]):
                out = options.dir / f"members-{options.members}" / name
                out = out.with_name(f"{name}-confirmed-{top}") if top else out
                if not (result_path := out / "result.json").exists():
                    if top:
                        pssp_opt.confirm_study(name, top=top, seeds=2, folder=options.dir)
                    else:
                        changes = {"seed": seed}
                        pssp_opt.run_study(
                            study, name=name, workers=1, changes=changes, folder=options.dir
                        )
                        if pssp_opt.Study(name, options.dir).verdict:
                            parser.error(f"{name} is already confirmed. Choose another --dir.")
                    row = measure_ensemble(name, options.dir, out, options.members)
                    write_text(result_path, json.dumps(row))
                rows.append(json.loads(result_path.read_text()))
    print(format_markdown_table([list(rows[0]), *(list(row.values()) for row in rows)]))


if __name__ == "__main__":
    main()
