"""A real S3-compatible server on loopback: `rclone serve s3`."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.commands import wait_until
from tests.support.servers import find_free_port

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"


class S3Server:
    """Serves each subdirectory of `directory` as a bucket. It can be stopped and restarted."""

    def __init__(self, directory):
        self.directory, self.port = directory, find_free_port()
        self._program = shutil.which(os.environ.get("PSSP_TEST_RCLONE", "rclone"))
        self._process = None
        if not self._program or "Available commands" in self._run_help():
            reason = "rclone 1.65 or later is not on the PATH or in PSSP_TEST_RCLONE"
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
        self.environment = {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    def _run_help(self):
        """Return the help of `serve s3`. An older rclone lists the protocols that it has."""
        command = [self._program, "serve", "s3", "--help"]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def start(self):
        options = [f"--addr=127.0.0.1:{self.port}", f"--auth-key={ACCESS_KEY},{SECRET_KEY}"]
        self._process = subprocess.Popen(
            [self._program, "serve", "s3", self.directory, "--config=", *options],
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._is_listening, timeout=30)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def run_s3_server(directory, monkeypatch):
    """Yield a server with the bucket `lab`, and point the AWS variables at it."""
    (directory / "lab").mkdir(parents=True)
    server = S3Server(directory)
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    server.start()
    try:
        yield server
    finally:
        server.stop()
