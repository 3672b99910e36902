"""The calls in a Jupyter kernel, and in a thread of a script with no `__main__` guard."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from pssp_opt.search.history import Outcome
from tests.support.commands import read_history, wait_until

pytestmark = pytest.mark.slow

CREATE = """
import pandas as pd, pssp_opt
data, fixed = pd.read_parquet({file!r}), {{"first.sleep": 0.15, "first.epochs": 20}}
study = pssp_opt.create_study(
    name="study", model="stub", data=data, fixed=fixed, space={{"first.features": [3, 4]}},
    search={{"sampler": "random", "pruner": "none"}}, trials=1,
)
"""


@pytest.fixture
def run_cell():
    """A function that runs a cell, and interrupts it once a bar matches `interrupt_at`."""
    manager, client = start_new_kernel()

    def execute(code, interrupt_at=None):
        bars, texts = [], []

        def on_output(message):
            nonlocal interrupt_at
            content = message["content"]
            texts.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            if "<progress" in (html := content.get("data", {}).get("text/html", "")):
                bars.append(html)
                if interrupt_at and re.search(interrupt_at, html):
                    interrupt_at = None
                    manager.interrupt_kernel()

        reply = client.execute_interactive(
            code, output_hook=on_output, stop_on_error=False, timeout=180
        )
        return reply["content"], bars, "".join(texts)

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_kernel_shows_progress_bars_and_interrupt_saves_checkpoint(run_cell, tiny_file):
    assert run_cell(CREATE.format(file=str(tiny_file)))[2].count("Data: 30 training chains") == 1
    stopped = ["Stopped by SIGINT. The work is saved, and the same call resumes it."]

    reply, bars, _ = run_cell("study.run()", interrupt_at=r"first epoch ([3-9]|1\d)/")
    assert reply["traceback"] == stopped
    assert "0 of 1 configs, stopped" in bars[-1]
    (first,) = read_history()
    assert first.outcome == Outcome.INTERRUPTED
    assert first.progress >= 2
    assert run_cell("import psutil; psutil.Process().children()")[2] == "[]"

    reply, bars, text = run_cell("study.run()")
    assert "<RunResult 'study': finished, 1 config(s)" in text
    assert 'value="1" max="1"' in bars[-1]
    assert not any("first epoch 2/" in bar for bar in bars)
    assert read_history()[1].stages[0].curve[:2] == first.stages[0].curve[:2]

    train = "pssp_opt.train(out='model', model='stub', data=data, fixed=fixed, seed=5)"
    assert run_cell(train, interrupt_at=r"first epoch ([3-9]|1\d)/")[0]["traceback"] == stopped
    reply, bars, text = run_cell(train)
    assert "<Model stub" in text
    assert "first epoch 1/" not in text


def test_sigint_saves_study_running_in_thread_of_unguarded_script(tiny_file):
    Path("script.py").write_text(
        CREATE.format(file=str(tiny_file))
        + """
from concurrent.futures import ThreadPoolExecutor
running = ThreadPoolExecutor().submit(study.run)
try:
    running.result()
except KeyboardInterrupt:
    print(repr(running.exception()))
"""
    )
    with subprocess.Popen(
        [sys.executable, "script.py"], stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as script:
        wait_until(lambda: read_history() and read_history()[0].progress >= 1)
        os.killpg(script.pid, signal.SIGINT)
        assert "Interrupted('SIGINT')" in script.communicate(timeout=120)[0]
    assert [trial.outcome for trial in read_history()] == [Outcome.INTERRUPTED]
