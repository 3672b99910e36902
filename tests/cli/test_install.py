"""Installing the package, and what its entry points import."""

import re
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The two trials differ only in `bls.feature_nodes`, so they share the other stages.
SMALL_QUICKSTART = (
    "blstm.units=4",
    "blstm.epochs=1",
    "sebtcn.blocks=1",
    "sebtcn.filters=4",
    "sebtcn.epochs=1",
    "bls.window=1",
    "bls.feature_groups=1",
    "bls.enhancement_nodes=10",
)


def run_process(*arguments):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_package(target, environment):
    """Install `target` in a new virtual environment, and return its site-packages directory.

    It reuses this environment's libraries, to avoid a download.
    """
    run_process(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", f"{environment}/bin/python"]
    run_process(*pip, "install", "--no-deps", "--no-compile", target)
    (packages,) = Path(environment, "lib").glob("*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return packages


def read_installed_files(packages):
    """Return the contents of the package's files, and of the metadata that affects a run."""
    metadata_patterns = ("*.dist-info/METADATA", "*.dist-info/entry_points.txt")
    return {
        path.relative_to(packages): path.read_bytes()
        for pattern in ("pssp_opt/**/*", *metadata_patterns)
        for path in packages.glob(pattern)
        if path.is_file()
    }


@pytest.mark.slow
@pytest.mark.long
def test_wheel_and_git_install_the_same_files_and_quickstart_runs_outside_the_checkout(
    tmp_path, monkeypatch
):
    """Installs the latest commit."""
    monkeypatch.delenv("PYTHONPATH")
    run_process("git", "clone", ROOT, "clone")
    # The installation from Git checks that the package also builds in isolation.
    run_process(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "clone")
    (wheel,) = Path("dist").glob("*.whl")
    packages = install_package(wheel, "env")
    git_packages = install_package(f"git+{ROOT.as_uri()}", "git-env")
    assert read_installed_files(git_packages) == read_installed_files(packages)
    assert run_process("git-env/bin/pssp-opt", "--version").startswith("pssp-opt ")

    for environment in ("env", "git-env"):
        module_path = run_process(
            f"{environment}/bin/python", "-c", "import pssp_opt.sql; print(pssp_opt.sql.__file__)"
        )
        assert module_path.startswith(str(tmp_path / environment))
    assert (packages / "pssp_opt/sql/roles.sql").exists()
    options = ["--trials=2", "--workers=1", *(f"--set={value}" for value in SMALL_QUICKSTART)]
    assert "Finished with 2" in run_process("env/bin/pssp-opt", "run", "quickstart", *options)
    run_process(
        "env/bin/pssp-opt", "report", "quickstart", "--with-sequences", "--out", "report.html"
    )
    assert "Example chains" in Path("report.html").read_text()


@pytest.mark.slow
def test_kernel_benchmarks_need_only_torch_numpy_and_pyarrow():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = {
        re.match(r"[\w-]+", line)[0].lower().replace("-", "_") for line in project["dependencies"]
    }
    absent = names - {"torch", "numpy", "pyarrow"} | {"sklearn", "transformers"}
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); "
        f"sys.path.insert(0, {str(ROOT)!r}); "
        "runpy.run_module('benchmarks.kernels', run_name='__main__')"
    )
    assert "sebtcn, residues a second" in run_process(
        sys.executable, "-c", script, "training", "--chains=2"
    )


def test_workers_and_status_start_without_pytorch():
    modules = "pssp_opt.workers.work_loop, pssp_opt.reports.status_text, pssp_opt.api.study"
    code = f"import sys, {modules}; print('torch' in sys.modules)"
    assert run_process(sys.executable, "-c", code).strip() == "False"


def test_command_line_starts_without_pytorch_or_optuna():
    code = "import sys, pssp_opt.cli.main; print(sorted({'torch', 'optuna'} & set(sys.modules)))"
    assert run_process(sys.executable, "-c", code).strip() == "[]"
