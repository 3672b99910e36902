"""Starts pssp-opt's processes by forking a server that has already imported the package.

A launcher, its worker and its trainer together spend about five seconds on imports. After
`install_fork_server`, `subprocess.Popen` forks them from the server, in milliseconds. Each is still
a real child of its caller, with the requested arguments, environment, working directory, standard
streams, session and signal mask. So it can be awaited, signalled and killed.

A new interpreter is started as usual for any other command, for a terminal, for a change to one of
`_STARTUP_VARIABLES`, within `bypass_fork_server`, and on systems other than Linux.
"""

import atexit
import ctypes
import gc
import importlib.util
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import contextmanager, suppress
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("pssp-opt"))

HOOK_VARIABLE = "PSSP_TEST_STARTUP_HOOK"
"""Names a module that needs its own server, which imports it first.

Each child then calls its `configure_process`, as a new interpreter's `sitecustomize` would.
"""

_WORKER, _TRAINER = "pssp_opt.workers.worker", "pssp_opt.workers.trainer"
# Prefixes of the variables that the interpreter or a library reads only once, as it is loaded.
_STARTUP_VARIABLES = ("PYTHON", "LD_", "LANG", "LC_", "TZ", "OMP_", "GOMP_", "HOME")
# Those that `_apply_environment` applies to a running interpreter.
_APPLIED_VARIABLES = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
# Imported on first use, by the package or by its dependencies.
_LAZY_MODULES = (
    "pyhmmer",
    "typer._adapters",
    "sqlalchemy.dialects.postgresql",
)
_MAX_COMMAND_LINE_BYTES = 4096
_MAX_REQUEST_BYTES = 2**17
_PR_SET_CHILD_SUBREAPER = 36

_fork_exec = getattr(subprocess, "_fork_exec", None)


class _Client:
    """Replaces `subprocess._fork_exec`. It starts each server that it lacks on first use."""

    def __init__(self, connection=None):
        self._environment = dict(os.environ)
        self._connections_by_hook = {os.environ.get(HOOK_VARIABLE): connection}
        self._servers = []
        self._lock = threading.Lock()

    def __call__(self, *parameters):
        arguments, _, _, kept_fds, directory, variables, *pipes = parameters[:12]
        is_new_session, process_group, *credentials, umask, preexec_fn = parameters[15:22]
        arguments = list(map(os.fsdecode, arguments))
        environment = dict(os.environ)
        if variables is not None:
            environment = dict(os.fsdecode(variable).split("=", 1) for variable in variables)
        stdin, _, _, stdout, _, stderr = pipes
        streams = [fd if fd >= 0 else own for own, fd in enumerate((stdin, stdout, stderr))]
        # Popen always keeps one descriptor, for the errors of `exec`.
        has_default_options = len(kept_fds) == 1 and process_group == umask == -1
        if (
            _parse_command(arguments) is None
            or not has_default_options
            or any(option is not None for option in (*credentials, preexec_fn))
            or any(map(os.isatty, streams))
            or _get_startup_variables(environment) != _get_startup_variables(self._environment)
        ):
            return _fork_exec(*parameters)
        request = {
            "arguments": arguments,
            "environment": environment,
            "directory": str(Path(os.fsdecode(directory or ".")).absolute()),
            "is_new_session": is_new_session,
            "blocked_signals": list(signal.pthread_sigmask(signal.SIG_BLOCK, ())),
        }
        return self._request_child(request, streams)

    def _request_child(self, request, streams):
        """Return the child's pid. The server orphans it, and a subreaper adopts orphans."""
        with self._lock:
            hook = request["environment"].get(HOOK_VARIABLE)
            if not self._connections_by_hook.get(hook):
                environment = request["environment"] if hook else self._environment
                self._connections_by_hook[hook] = self._start_server(environment)
            connection = self._connections_by_hook[hook]
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
            try:
                socket.send_fds(connection, [json.dumps(request).encode()], streams)
                return int(connection.recv(32))
            finally:
                ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 0)

    def _start_server(self, environment):
        connection, server_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # A child overwrites the padding with its own command line.
        padding = " " * _MAX_COMMAND_LINE_BYTES
        with server_end:
            server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(server_end.fileno()), padding],
                # Pipes, since Python remembers that a stream was seekable.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[server_end.fileno()],
                env=environment | {"CUDA_VISIBLE_DEVICES": ""},
            )
        self._servers.append(server)
        return connection


def install_fork_server():
    """Make `subprocess.Popen` use a fork server, which has the current environment."""
    if sys.platform == "linux" and _fork_exec:
        subprocess._fork_exec = _Client()


@contextmanager
def bypass_fork_server():
    client, subprocess._fork_exec = subprocess._fork_exec, _fork_exec
    try:
        yield
    finally:
        subprocess._fork_exec = client


def cache_optuna_migrations():
    """Make Optuna load its migration scripts once, and not whenever a database is opened.

    Loading them is 80% of the time to open or create a database.
    """
    from optuna.storages import RDBStorage

    manager = RDBStorage("sqlite://")._version_manager
    scripts = manager._create_alembic_script()
    scripts.get_current_head()
    type(manager)._create_alembic_script = lambda _: scripts


def is_fork_server(command_line):
    return __file__ in command_line


def _parse_command(arguments):
    """Return the module and the arguments of a command that the server can run, or else None."""
    if len(os.fsencode(" ".join(arguments))) >= _MAX_COMMAND_LINE_BYTES:
        return None
    match arguments:
        case [program, *options] if program == PROGRAM:
            return "pssp_opt", options
        case [sys.executable, "-P", "-m", module, *options] if module.startswith("pssp_opt"):
            return module, options
    return None


def _get_startup_variables(environment):
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(_STARTUP_VARIABLES) and name not in _APPLIED_VARIABLES
    }


def _list_python_path():
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [str(Path(entry).absolute()) for entry in entries if entry]


def _apply_environment(environment):
    """Replace this process's variables, and the state that Python has derived from them."""
    server_path = _list_python_path()
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    sys.path[:] = [*_list_python_path(), *(entry for entry in sys.path if entry not in server_path)]
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    importlib.invalidate_caches()
    tempfile.tempdir = None
    if hook := os.environ.get(HOOK_VARIABLE):
        sys.modules[hook].configure_process()


def _import_sibling(name):
    """Import a module of this directory, which is not on the server's `sys.path`."""
    spec = importlib.util.spec_from_file_location(name, Path(__file__).with_name(f"{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_package():
    gc.disable()
    if hook := os.environ.get(HOOK_VARIABLE):
        importlib.import_module(hook)
    import pssp_opt

    names = [module.name for module in pkgutil.walk_packages(pssp_opt.__path__, "pssp_opt.")]
    for name in (*names, *_LAZY_MODULES):
        # A child that needs a module that cannot be imported raises the error itself.
        with suppress(Exception):
            if name not in ("pssp_opt.__main__", _WORKER, _TRAINER):
                importlib.import_module(name)
    assert "huggingface_hub" not in sys.modules, "add HF_ to _STARTUP_VARIABLES"
    cache_optuna_migrations()
    _import_sibling("homology_cache").install_homology_cache()
    # PyTorch's finalizers unregister its operators, which would slow every child's exit.
    for finalizer in list(weakref.finalize._registry):
        finalizer.atexit = False
    # A collection in a child would write to every inherited object, and so copy its page.
    gc.freeze()
    gc.enable()


def _serve_requests(connection):
    """Fork a child for each request, and exit when the client does. Returns only in a child."""
    while True:
        message, streams, _, _ = socket.recv_fds(connection, _MAX_REQUEST_BYTES, 3)
        if not message:
            os._exit(0)
        if (intermediate_pid := os.fork()) == 0:
            intermediate_pid = os.getpid()
            if os.fork():
                os._exit(0)
            while os.getppid() == intermediate_pid:
                time.sleep(0.001)
            return json.loads(message), streams
        os.waitpid(intermediate_pid, 0)
        for fd in streams:
            os.close(fd)


def _fork_next_child(connection):
    """Serve `connection`. Returns the request and streams in a child, or in any descendant.

    A process can adopt only its own descendants, so each child gets a server of its own.
    """
    while True:
        request, streams = _serve_requests(connection)
        if request["is_new_session"]:
            os.setsid()
        with connection:
            connection.send(str(os.getpid()).encode())
        if request["arguments"][-1] == _TRAINER:
            return request, streams
        client_end, connection = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if os.fork():
            connection.close()
            subprocess._fork_exec = _Client(client_end)
            return request, streams
        client_end.close()
        for fd in streams:
            os.close(fd)


def _set_command_line(arguments):
    """Overwrite the memory that /proc/self/cmdline shows. Empty arguments pad the end."""
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:47])
    ctypes.memmove(start, os.fsencode("\0".join(arguments)).ljust(end - start, b"\0"), end - start)


def _run_request(request, streams):
    """Run the requested command in this process, and return its exit status."""
    for target, fd in enumerate(streams):
        os.dup2(fd, target)
        os.close(fd)
    os.chdir(request["directory"])
    _apply_environment(request["environment"])
    _set_command_line(request["arguments"])
    # As in a new interpreter. `random` reseeds itself after a fork.
    importlib.import_module("numpy.random").seed()
    importlib.import_module("torch").default_generator.seed()
    module, sys.argv[1:] = _parse_command(request["arguments"])
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, request["blocked_signals"])
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as error:
        if isinstance(error.code, int | None):
            return error.code or 0
        raise
    return 0


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    _import_package()
    status = _run_request(*_fork_next_child(socket.socket(fileno=int(sys.argv[1]))))
    # Exit as the interpreter does, but without unloading the modules, which takes a second.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
