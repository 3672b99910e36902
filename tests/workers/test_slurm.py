import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pssp_opt import UserError, run_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import Cause, Outcome
from pssp_opt.workers import slurm
from pssp_opt.workers.preparation import prepare_study
from pssp_opt.workers.slurm import ResourceRequest, Submission
from tests.support.commands import invoke_command, read_history, run_command, wait_until
from tests.support.inputs import write_study
from tests.support.slurm import run_slurm_cluster, run_slurm_command

STUDY = Path("study.toml")
NAME = "a 'b' $(touch injected) 100%"


@pytest.fixture
def make_submission(tiny_file):
    prepared = prepare_study(write_study(STUDY, tiny_file), Workspace.locate(), NAME)
    return lambda storage=None, **options: Submission(
        prepared, Workspace.locate(storage=storage), ResourceRequest(3, **options), 10**9
    )


def test_resource_options_become_directives_of_valid_script(make_submission):
    script = make_submission(
        partition="gpu", gpus="a100:1", time="12h", extra=["--account=lab"]
    ).render_script()
    for directive in ("array=0-2", "partition=gpu", "gres=gpu:a100:1", "time=720", "account=lab"):
        assert f"\n#SBATCH --{directive}\n" in script
    assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0


@pytest.mark.parametrize(
    ("study", "time", "seconds"),
    [
        ("quickstart", "12h", range(60, 63)),
        ("dlbls-ss", "12h", range(175, 300)),
        ("dlbls-ss", "6m", [120]),
    ],
)
def test_signal_lead_time_covers_largest_checkpoint(study, time, seconds, tiny_file):
    workspace = Workspace.locate()
    prepared = prepare_study(study, workspace, data=[tiny_file])
    script = Submission(
        prepared, workspace, ResourceRequest(1, gpus="1", time=time), 10**9
    ).render_script()
    assert int(re.search(r"--signal=B:USR1@(\d+)", script)[1]) in seconds


@pytest.mark.parametrize(
    "options", [{"extra": ["--x\ntouch injected"]}, {"time": "1:30"}, {"time": "soon"}]
)
def test_invalid_options_raise_user_error(make_submission, options):
    with pytest.raises(UserError):
        make_submission(**options).render_script()


@pytest.mark.parametrize(
    ("storage", "expected_advice"),
    [(None, "storage copy"), ("postgresql://localhost/pssp", "--listen")],
)
def test_storage_unreachable_from_other_nodes_is_rejected(
    make_submission, monkeypatch, storage, expected_advice
):
    monkeypatch.setattr(slurm, "_run_slurm_command", lambda *_: "node1\nnode2\n")
    with pytest.raises(UserError, match=expected_advice):
        make_submission(storage).submit()


@pytest.mark.parametrize("option", ["--test=sample:test", "--top=2"])
def test_confirmation_options_without_confirm_are_rejected(option):
    result = run_command("submit", "quickstart", "--workers=1", "--dry-run", option, status=2)
    assert "go with --confirm" in result.stderr


def test_large_study_is_submitted_only_with_an_explicit_device(tiny_file):
    arguments = ["submit", "oclstm", f"--data={tiny_file}", "--trials=9000", "--workers=8"]
    arguments.append("--dry-run")
    with pytest.raises(UserError, match="request no GPU"):
        invoke_command(*arguments)
    assert "#SBATCH --gpus-per-node=1" in invoke_command(*arguments, "--sbatch=--gpus-per-node=1")
    assert "--gpus=none" in invoke_command(*arguments, "--gpus=none")


def test_large_study_is_rejected_in_a_job_without_a_gpu(tiny_file, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    with pytest.raises(UserError, match="has no usable GPU"):
        run_study("oclstm", data=[tiny_file], trials=9000, timeout=0.001)
    assert not read_history("oclstm")


@pytest.mark.slow
@pytest.mark.root
@pytest.mark.skipif(not shutil.which("slurmctld"), reason="Slurm is not installed")
def test_job_keeps_its_options_and_saves_within_the_grace_time(tiny_file, monkeypatch):
    def get_job_fields(fields):
        return run_slurm_command(
            "squeue", "--noheader", f"--jobs={job}", f"--format={fields}"
        ).split()

    write_study(STUDY, tiny_file, trials=1, fixed={"first.sleep": 0.2, "first.epochs": 999})
    with run_slurm_cluster(monkeypatch.setenv, grace_seconds=3600), monkeypatch.context() as patch:
        patch.setenv("SBATCH_PARTITION", "urgent")
        patch.setenv("SBATCH_TIMELIMIT", "5")
        patch.setenv("SBATCH_ACCOUNT", "lab")
        options = ["--workers=1", "--partition=main", "--time=2h", "--mem=2G"]
        job = invoke_command("submit", STUDY, *options, "--sbatch=--comment='a b'").split()[3]
        assert get_job_fields("%P %l %a %k") == ["main", "2:00:00", "lab", "a", "b"]
        wait_until(lambda: any(trial.progress for trial in read_history()))
        run_slurm_command("sbatch", "--partition=urgent", "--exclusive", "--mem=1G", "--wrap=true")
        wait_until(lambda: get_job_fields("%T") == ["PENDING"], 60)
        assert [trial.cause for trial in read_history()] == [Cause.STOPPED]


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.root
@pytest.mark.skipif(not shutil.which("slurmctld"), reason="Slurm is not installed")
def test_job_array_resumes_after_time_limit_and_preemption(empty_postgres, tiny_file, monkeypatch):
    def read_trials():
        return read_history(NAME, storage=empty_postgres)

    def list_training_trials():
        return [t for t in read_trials() if t.outcome == Outcome.RUNNING and t.progress]

    def release_jobs():
        """Shorten Slurm's delay of requeued jobs. With no delay, it revokes their credentials."""
        wait_until(
            lambda: run_slurm_command("squeue", "-h", "-r", "-o", "%T").split() == ["PENDING"] * 2
        )
        run_slurm_command("scontrol", "update", f"JobId={job}", "StartTime=now+4", "TimeLimit=10")

    write_study(STUDY, tiny_file, trials=2, fixed={"first.sleep": 0.5, "first.epochs": 80})
    directory = Path("my runs%j")
    with run_slurm_cluster(monkeypatch.setenv):
        options = [
            "--workers",
            2,
            "--time",
            "10m",
            "--mem",
            "2G",
            "--name",
            NAME,
            "--dir",
            directory,
        ]
        job = run_command(
            "submit", STUDY, *options, env={"PSSP_OPT_STORAGE": empty_postgres}
        ).stdout.split()[3]
        STUDY.unlink()
        wait_until(lambda: len(list_training_trials()) == 2)
        run_slurm_command("sbatch", "--partition=urgent", "--exclusive", "--mem=1G", "--wrap=true")
        release_jobs()
        wait_until(lambda: len(read_trials()) == 4 and len(list_training_trials()) == 2)
        run_slurm_command("scontrol", "update", f"JobId={job}", "TimeLimit=1")
        release_jobs()
        wait_until(lambda: not run_slurm_command("squeue", "-h"), 400)

        database = ["--storage", empty_postgres, "--dir", "confirming"]
        run_command("run", write_study(STUDY, tiny_file, trials=3), "--name=-quick", *database)
        options = ["--confirm", "--top", 2, "--seeds", 2, "--workers", 2, "--mem", "2G"]
        run_command("submit", *options, *database, "--", "-quick")
        wait_until(lambda: not run_slurm_command("squeue", "-h"))
        assert (
            "confirmed winner"
            in run_command("export", "--out", "m", *database, "--", "-quick").stdout
        )
        options = ["--sweep", "--seeds", 2, "--max-seeds", 2, "--workers", 2, "--mem", "2G"]
        options += ["--values", "second.dropout=[0.0, 0.2]"]
        run_command("submit", *options, *database, "--", "-quick")
        wait_until(lambda: not run_slurm_command("squeue", "-h"))
        runs = read_history("-quick.sweep-1", "confirming", empty_postgres)
        assert [run.outcome for run in runs] == ["complete"] * 4
        shutil.rmtree("confirming")

    assert [trial.cause for trial in read_trials()] == [Cause.STOPPED] * 4 + [None] * 2
    assert len({str(trial.params) for trial in read_trials()}) == 2
    assert len(list(directory.glob("logs/*/slurm-*.log"))) == 2
    assert not Path("injected").exists()
    password = empty_postgres.split(":")[2].partition("@")[0].encode()
    (url_file,) = [p for p in Path().rglob("*") if p.is_file() and password in p.read_bytes()]
    assert url_file.stat().st_mode & 0o777 == 0o600
