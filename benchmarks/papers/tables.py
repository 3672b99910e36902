"""Fill the marked blocks of docs/results.md from the stored results."""

import argparse
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.papers.best import ALL_DATA, EMBEDDING_DATASETS
from benchmarks.papers.best_tables import LABELS, build_best_tables
from benchmarks.papers.claim_tables import build_claim_tables
from benchmarks.papers.experiment import CASP, SEQUENCE_ONLY, WITH_PROFILES, Result
from benchmarks.papers.search_tables import build_search_tables
from pssp_opt.utils.files import write_text
from pssp_opt.utils.tables import format_markdown_table

PAGE = Path(__file__).parents[2] / "docs/results.md"
RESULTS_DIRECTORY = Path(__file__).with_name("results")

_BLOCK = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _build_arrays(results: Result) -> dict[str, Sequence[str]]:
    """Return the long lists of files that the page names once, as the stored commands had them."""
    sequence_sets = replace(SEQUENCE_ONLY, names=list(results["best-sequence"]["test"]))
    return {
        "ALL": ALL_DATA,
        "EMBEDDED": EMBEDDING_DATASETS,
        "TESTS": WITH_PROFILES.files,
        "STRICT": WITH_PROFILES.strict_options,
        "AGAINST": WITH_PROFILES.against_options,
        "STRICT_CASP": CASP.strict_options,
        "SEQUENCE_TESTS": sequence_sets.files,
        "SEQUENCE_STRICT": sequence_sets.strict_options,
        "SEQUENCE_AGAINST": sequence_sets.against_options,
    }


def _format_shell_block(lines: Iterable[str]) -> str:
    return "\n".join(["```sh", *lines, "```"])


def _format_commands(results: Result, *steps: str) -> str:
    text = _format_shell_block(line for step in steps for line in results[step]["commands"])
    for name, words in _build_arrays(results).items():
        text = text.replace(shlex.join(words), f'"${{{name}[@]}}"')
    return text


def _format_hardware(results: Result) -> str:
    processors = sorted({result["processor"] for result in results.values()})
    devices = sorted({results[name]["device"] for name in LABELS})
    return f"Processor: {', '.join(processors)}. Networks ran on: {', '.join(devices)}."


def build_blocks(directory: Path) -> dict[str, str]:
    results = {path.stem: json.loads(path.read_text()) for path in directory.glob("*.json")}
    tables = build_claim_tables(results) | build_best_tables(results) | build_search_tables(results)
    return {name: format_markdown_table(rows) for name, rows in tables.items()} | {
        "comparison-commands": _format_commands(results, "dcrnn", "compare-rivals"),
        "best-commands": _format_commands(
            results, "best-sequence", "best-esm", "best-pssm", "pssm-papers-rule"
        ),
        "pssm-commands": _format_commands(results, "search-pssm", "single-pssm"),
        "sequence-commands": _format_commands(results, "search-sequence", "single-sequence"),
        "arrays": _format_shell_block(
            f"{name}=({shlex.join(words)})" for name, words in _build_arrays(results).items()
        ),
        "hardware": _format_hardware(results),
    }


def render_page(page: str, directory: Path = RESULTS_DIRECTORY) -> str:
    texts = build_blocks(directory)
    return _BLOCK.sub(lambda block: f"{block[1]}{texts[block[2]]}\n{block[3]}", page)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results",
        nargs="?",
        type=Path,
        default=RESULTS_DIRECTORY,
        help="A directory of result files",
    )
    write_text(PAGE, render_page(PAGE.read_text(), parser.parse_args().results))
