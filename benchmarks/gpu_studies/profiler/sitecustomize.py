"""With this directory on PYTHONPATH, each worker and trainer samples its main thread's stack.

It needs no hook in the package, so it profiles an earlier release in the same way. Each process
rewrites a file of seconds by stack in the directory that PSSP_PROFILE_DIRECTORY names.
"""

import collections
import json
import os
import sys
import threading
import time
import traceback
from pathlib import Path

SAMPLE_SECONDS = 0.02
WRITE_SECONDS = 1.0


def sample_stacks(path):
    seconds_by_stack = collections.Counter()
    sampled_at = written_at = time.monotonic()
    while True:
        time.sleep(SAMPLE_SECONDS)
        frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident])
        stack = " ".join(f.f_code.co_name for f, _ in frames if "pssp_opt/" in f.f_code.co_filename)
        now = time.monotonic()
        seconds_by_stack[stack] += now - sampled_at
        sampled_at = now
        if now - written_at > WRITE_SECONDS:
            written_at = now
            path.with_suffix(".partial").write_text(json.dumps(seconds_by_stack))
            path.with_suffix(".partial").replace(path)


package, _, role = sys.orig_argv[-1].rpartition(".")
if package == "pssp_opt.workers":
    output_path = Path(os.environ["PSSP_PROFILE_DIRECTORY"], f"{role}-{os.getpid()}.json")
    threading.Thread(target=sample_stacks, args=(output_path,), daemon=True).start()
