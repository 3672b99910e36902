"""A study's paper directory, compiled with pdfLaTeX."""

import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from pssp_opt import run_study
from pssp_opt.api.reports import build_study_methods, write_paper
from pssp_opt.reports import paper
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.tables import format_latex_table
from tests.support.commands import invoke_command
from tests.support.inputs import make_homologue, sample_rows, write_rows, write_study

NAME = r"[a_b%c&d#e$f{g}~h^i\input <j|k> --Søren-Müller-β-字"


def require_programs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def compile_latex(directory, stem):
    """Compile `stem`.tex, and return the text of the PDF without whitespace."""
    latex = ("pdflatex", "-interaction=nonstopmode", "-halt-on-error")
    for step in (latex, ("bibtex",), latex, latex):
        process = subprocess.run([*step, stem], cwd=directory, capture_output=True)
        assert process.returncode == 0, process.stdout[-2000:].decode(errors="replace")
        assert step == latex or b"Warning" not in process.stdout
    assert not re.search(rb"undefined|Missing character", (directory / f"{stem}.log").read_bytes())
    text = subprocess.check_output(["pdftotext", "-raw", directory / f"{stem}.pdf", "-"], text=True)
    return unicodedata.normalize("NFKC", "".join(text.split()))


def test_latex_table_escapes_text_and_right_aligns_numbers():
    rows = [("Name", "Q3 %", "p"), ("[a_b]", "-0.50 [-1.00, 0.25]", None), ("é-1", 2.0, "<0.0001")]
    assert format_latex_table(rows).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Name & Q3 \% & p \\",
        r"\midrule",
        r"{[{}}a\_b] & $-$0.50 [$-$1.00, 0.25] & - \\",
        r"\'{e}-1 & 2.00 & \textless{}0.0001 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.slow
@require_programs("pdflatex", "bibtex", "pdftotext")
def test_unicode_characters_and_all_references_compile(tmp_path):
    characters = [chr(code) for code in (*range(33, 0x250), *range(0x370, 0x460), 0x5B57, 0x1F9EC)]
    tables = (
        format_latex_table([("Sign",), *zip(characters[n : n + 40])])
        for n in range(0, len(characters), 40)
    )
    shutil.copy(Path(paper.__file__).with_name("references.bib"), tmp_path)
    (tmp_path / "all.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        + "\n\n".join(tables)
        + r"\nocite{*}\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    text = compile_latex(tmp_path, "all")
    assert all(part in text for part in ("#$%&", "<=>?@ABC", "[\\]", "{|}", "αβγ", "[U+5B57]"))


@pytest.fixture(scope="module")
def state_directory(tmp_path_factory):
    """A confirmed study with two equally named test files, one of which holds a homologue."""
    directory, rows = tmp_path_factory.mktemp("private"), sample_rows()
    data, tests = write_rows(directory / "data.parquet", rows), []
    for name, extra in (("a", [make_homologue(rows[0]) | {"split": "test"}]), ("b", [])):
        (directory / name).mkdir()
        tests.append(write_rows(directory / name / f"{NAME}.parquet", [*rows[-5:], *extra]))
    run_study(write_study(directory / "study.toml", data, trials=3), name=NAME, folder=directory)
    invoke_command(
        "confirm", NAME, "--top=2", "--seeds=2", *(f"--test={t}" for t in tests), "--dir", directory
    )
    return directory


@pytest.mark.slow
@require_programs("pdflatex", "bibtex", "pdftotext", "chromium")
def test_paper_compiles_with_study_values_and_no_private_paths(state_directory):
    invoke_command("paper", NAME, "--out", "paper", "--dir", state_directory)
    output_directory = Path("paper")
    assert (output_directory / "methods.txt").read_text().strip() == build_study_methods(
        NAME, folder=state_directory
    ).text
    assert (
        f"numbered 1 in {NAME}.parquet:test (1);" in (output_directory / "methods.txt").read_text()
    )
    assert not (output_directory / "figures/workers.pdf").exists()
    text = compile_latex(output_directory, "preview")
    assert state_directory.name not in text
    assert re.search(r"b%c&d#e\$f\{g\}..?h.i\\input<j\|k>--Søren-Müller-β-\[U\+5B57\]", text)
    assert all(part in text for part in ("(1),unrelated", "thebestsofar", "Optuna5.", "Zemla"))
    size = subprocess.check_output(
        ["pdfinfo", output_directory / "figures/progress.pdf"], text=True
    )
    assert re.search(r"Pages: +1\n.*Page size: +252 x", size, re.DOTALL)


@pytest.mark.slow
@require_programs("chromium")
def test_force_replaces_generated_files_and_failure_preserves_them(state_directory, monkeypatch):
    output_directory = write_paper(NAME, "paper", figures="svg", folder=state_directory)
    assert "Validation Q8" in (output_directory / "figures/progress.svg").read_text()
    (output_directory / "figures/mine.svg").touch()
    before = sorted(output_directory.rglob("*"))
    with pytest.raises(UserError, match="not empty"):
        write_paper(NAME, output_directory, folder=state_directory)
    monkeypatch.setenv("BROWSER_PATH", "no-such-browser")
    with pytest.raises(UserError, match=r"need Chrome or Chromium.*--figures none"):
        write_paper(NAME, output_directory, force=True, folder=state_directory)
    monkeypatch.setitem(sys.modules, "kaleido", None)
    with pytest.raises(UserError, match=r"pssp-opt\[figures\]"):
        write_paper(NAME, output_directory, force=True, folder=state_directory)
    assert sorted(output_directory.rglob("*")) == before
    write_paper(NAME, output_directory, figures="none", force=True, folder=state_directory)
    assert [path.name for path in (output_directory / "figures").iterdir()] == ["mine.svg"]
