"""Child processes that exchange JSON lines with their parent, and do not outlive it.

A child's configuration, which may contain a password, is sent on its standard input, not in argv.
"""

import ctypes
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import IO

import msgspec

from pssp_opt.utils.processes import reduce_garbage_collection
from pssp_opt.utils.signals import STOP_SIGNALS, block_stop_signals, handle_stop_signals
from pssp_opt.workers.messages import Closed, Message

_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)
_PR_SET_PDEATHSIG = 1


class Channel:
    """Writes messages to one pipe, and queues the messages read from another."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._writer = writer
        self._write_lock = threading.Lock()
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.is_closed = False
        threading.Thread(target=self._read_messages, args=(reader,), daemon=True).start()

    def _read_messages(self, reader: IO[bytes]) -> None:
        try:
            for line in reader:
                # A line with no newline was truncated when its sender was killed.
                if line.endswith(b"\n"):
                    self._inbox.put(_DECODER.decode(line))
        finally:
            reader.close()
            self.is_closed = True
            self._inbox.put(Closed())

    def send(self, message: Message) -> None:
        """Send a message. If the peer has exited, it is dropped and `receive` returns `Closed`."""
        with self._write_lock, suppress(BrokenPipeError):
            self._writer.write(msgspec.json.encode(message) + b"\n")
            self._writer.flush()

    def receive(self, timeout: float | None) -> Message | None:
        """Return the next message, or None if none arrives within `timeout` seconds."""
        try:
            return self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None

    def drain(self) -> Iterator[Message]:
        while message := self.receive(0):
            yield message


class ChildProcess(Channel):
    """A Python module run as a child of this process, and the channel to it."""

    def __init__(
        self, module: str, environment: Mapping[str, str], log: IO[bytes] | None = None
    ) -> None:
        # The child inherits the signal mask, so SIGINT stays pending until it has a handler.
        with block_stop_signals():
            # -P: a file in the working directory must not shadow a library.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
            )
        assert self.process.stdin and self.process.stdout
        super().__init__(self.process.stdout, self.process.stdin)

    @property
    def is_running(self) -> bool:
        return not self.is_closed and self.process.poll() is None

    def kill(self, timeout: float = 0) -> int:
        """Kill the process unless it exits within `timeout` seconds, and return its exit status."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        self.process.kill()
        with suppress(BrokenPipeError):
            self._writer.close()
        return self.process.wait()


def connect_to_parent(on_stop: Callable[[int], None], on_parent_death: signal.Signals) -> Channel:
    """In a child process, set up its signals and open the channel to its parent.

    Standard output is then redirected to standard error, which is the log file.
    """
    reduce_garbage_collection()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(on_parent_death))
    handle_stop_signals(on_stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(process)d %(message)s")
    return channel


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


class InactivityTimer:
    """Measures the time since the last `reset`, excluding time while this process was suspended."""

    _MAX_POLL_INTERVAL = 1.0

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds, self._polled_at = 0.0, time.monotonic()

    def get_elapsed_seconds(self) -> float:
        """Return the elapsed time. It undercounts unless it is called at least once a second."""
        previous_poll, self._polled_at = self._polled_at, time.monotonic()
        self._seconds += min(self._polled_at - previous_poll, self._MAX_POLL_INTERVAL)
        return self._seconds
