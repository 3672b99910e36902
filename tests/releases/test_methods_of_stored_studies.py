"""The `paper` output of a study that release 0.1.0 ran."""

from pathlib import Path

from tests.support.commands import invoke_command
from tests.support.releases import parametrize_databases


@parametrize_databases("sqlite")
def test_methods_paragraph_states_what_was_not_recorded(project):
    invoke_command("paper", "dlbls-tiny", "--out", "paper", "--figures", "none")
    text = Path("paper/methods.txt").read_text()
    assert "fresh seeds" in text
    assert "relatives among the training chains were not counted" in text
    assert text.endswith("the software's versions were not recorded.\n")
    assert "polynomial-decay average" not in text
    assert "& not counted &" in Path("paper/tables/tests.tex").read_text()
