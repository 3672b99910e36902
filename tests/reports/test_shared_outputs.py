"""Test chains and their intervals in a confirmed study's report and paper."""

import re
from pathlib import Path

import pytest

from pssp_opt import confirm_study, run_study
from pssp_opt.api.reports import build_study_methods, write_paper, write_report
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import find_latest_confirmation, open_search
from pssp_opt.database.workspace import Workspace
from tests.reports.test_paper import require_programs
from tests.support.commands import invoke_command
from tests.support.inputs import make_homologue, sample_rows, write_rows, write_study

FAMILY_KEYS = ("families", "effective_families", "largest_family_fraction")


@pytest.fixture(scope="module")
def state_directory(tmp_path_factory):
    """A confirmed and an unconfirmed study, whose test set has 10 pairs of homologues."""
    directory = tmp_path_factory.mktemp("state")
    rows = [row | {"id": f"private-{row['id']}"} for row in sample_rows()]
    rows += [
        make_homologue(row) | {"family": -index} for index, row in enumerate(rows[-10:], start=1)
    ]
    study = write_study(directory / "study.toml", write_rows(directory / "data.parquet", rows))
    for name in ("confirmed", "unconfirmed"):
        run_study(study, name=name, trials=1, folder=directory)
    confirm_study("confirmed", seeds=2, folder=directory)
    return directory


@pytest.mark.parametrize("name", ["confirmed", "unconfirmed"])
def test_report_includes_chains_only_with_sequences(state_directory, name):
    def count_leaks(*options):
        invoke_command(
            "report", name, "--out=report.html", "--force", "--dir", state_directory, *options
        )
        page = Path("report.html").read_text()
        assert "Confusion matrix" in page
        # The plot's hover text pairs each residue with its state, as in "M: H".
        return page.count("chain: private-"), len(re.findall(r'(?:"[A-Z]: [A-Z?]", ?){20}', page))

    assert count_leaks() == (0, 0)
    assert "private-" not in Path("report.html").read_text()
    id_count, track_count = count_leaks("--with-sequences")
    assert id_count == 3
    assert track_count >= 6


@pytest.mark.slow
@require_programs("chromium")
def test_paper_includes_chains_only_with_sequences(state_directory):
    def find_files_with_ids(**options):
        paper_directory = write_paper(
            "confirmed", "paper", figures="svg", force=True, folder=state_directory, **options
        )
        return [
            path.name for path in paper_directory.rglob("*.*") if "private-" in path.read_text()
        ]

    assert find_files_with_ids(with_sequences=True) == ["chains.svg"]
    assert find_files_with_ids() == []


def test_per_chain_intervals_are_labelled_and_replaced_by_new_confirmation(state_directory):
    with Database(Workspace.locate(state_directory).url) as database:
        confirmation = find_latest_confirmation(open_search(database, "confirmed"))
        result = confirmation.read_confirmation_result()
        for key in FAMILY_KEYS:
            del result["test"]["data"][key]
        confirmation.write_confirmation_result(result)
    page = write_report("confirmed", "old.html", folder=state_directory).read_text()
    assert "The intervals of data treat its chains as independent" in page
    assert (
        "resamples of the chains" in build_study_methods("confirmed", folder=state_directory).text
    )

    scores = confirm_study("confirmed", seeds=2, folder=state_directory)["test"]["data"]
    assert (scores["chains"], scores["families"], scores["ensemble"]["families"]) == (20, 10, 10)
    page = write_report("confirmed", "new.html", folder=state_directory).read_text()
    assert "Its interval is over 10 families." in page
    assert "as independent" not in build_study_methods("confirmed", folder=state_directory).text
    assert (
        "data (20 chains in 10 families)"
        in build_study_methods("confirmed", folder=state_directory).text
    )
