"""With this directory on PYTHONPATH, each process with a visible GPU gets a fake one."""

import os

if os.environ.get("CUDA_VISIBLE_DEVICES"):
    import fake_cuda

    fake_cuda.configure_process()
