"""A private PostgreSQL server in the state directory."""

import ipaddress
import json
import os
import pwd
import re
import secrets
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from pssp_opt.database.team_sql import set_up_for_team
from pssp_opt.database.tls import create_certificate, format_tls_query
from pssp_opt.database.urls import StorageUrl
from pssp_opt.database.workspace import OWNER_FILE, STORAGE_FILE
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_text
from pssp_opt.utils.typed_json import from_json, to_json

LOOPBACK = "127.0.0.1"
URL_FILES = {
    "pssp_worker": STORAGE_FILE,
    "pssp_reader": "storage-reader.url",
    "pssp_admin": OWNER_FILE,
}

_WILDCARD_ADDRESSES = ("*", "0.0.0.0", "::")
_ADMIN = "pssp_admin"
_DATABASE = "pssp"
_START_TIMEOUT_SECONDS = 120
_MAX_CONNECTIONS = 300
# Debian and Red Hat keep the server's programs off the PATH.
_SYSTEM_DIRECTORIES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin")


@dataclass(frozen=True)
class _ServerState:
    """The server's most recent address, and its roles' passwords."""

    host: str
    listen: str
    port: int
    passwords: dict[str, str] = field(repr=False)
    requires_tls: bool = False


@dataclass(frozen=True)
class PostgresServer:
    """Creates, starts and stops a private PostgreSQL server in the state directory."""

    state_directory: Path

    @property
    def data_directory(self) -> Path:
        return self.state_directory / "postgres" / "data"

    @property
    def log_path(self) -> Path:
        return self.state_directory / "postgres" / "server.log"

    @property
    def _state_file(self) -> Path:
        return self.state_directory / "postgres" / "server.json"

    def start(
        self, listen: str | None = None, port: int | None = None, *, force: bool = False
    ) -> StorageUrl:
        """Create the server if necessary, start it, and return the workers' URL."""
        if listen and not re.fullmatch(r"[\w.:*-]+", listen):
            raise UserError(f"--listen takes one host name or address, not {listen!r}.")
        state = self._load_state()
        if not force:
            self._reject_other_host(state)
        # Workers on other hosts expect a restarted server at its previous address.
        previous_listen = state.listen if state.host == socket.gethostname() else LOOPBACK
        requested = replace(state, listen=listen or previous_listen, port=port or state.port)
        if self.is_running():
            if (listen or port) and requested != state:
                raise UserError("the server runs on another address. Run `storage stop` first.")
            if state.listen != LOOPBACK and not state.requires_tls:
                raise UserError(
                    "an earlier release started the server without TLS. "
                    "Run `storage stop`, then `storage start`."
                )
        else:
            # Resolve first, so that an invalid host name is not stored.
            addresses = _get_listen_addresses(requested.listen)
            requires_tls = requested.listen != LOOPBACK
            state = replace(requested, host=socket.gethostname(), requires_tls=requires_tls)
            write_text(self._state_file, json.dumps(to_json(state)), private=True)
            if not self.data_directory.exists():
                self._initialise_cluster(state)
            self._configure_access(state)
            self._launch_process(state, addresses)
        self._set_up_database(state)
        host = socket.gethostname() if state.listen in _WILDCARD_ADDRESSES else state.listen
        for role, name in URL_FILES.items():
            url = self._get_url(state, role, host)
            write_text(self.state_directory / name, url.format_with_password() + "\n", private=True)
        return self._get_url(state, "pssp_worker", host)

    def stop(self) -> bool:
        """Stop the server. Returns False if it was not running."""
        self._reject_other_host(self._load_state())
        if not self.is_running():
            return False
        self._run_program(
            "pg_ctl", "stop", "--mode=fast", "--wait", f"--pgdata={self.data_directory}"
        )
        return True

    def is_running(self) -> bool:
        if not (self.data_directory / "postmaster.pid").exists():
            return False
        command = [find_program("pg_ctl"), "status", f"--pgdata={self.data_directory}"]
        return subprocess.run(command, capture_output=True, **_get_owner_options()).returncode == 0

    def _load_state(self) -> _ServerState:
        if self._state_file.exists():
            return from_json(json.loads(self._state_file.read_bytes()), _ServerState)
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port = probe.getsockname()[1]
        passwords = {role: secrets.token_urlsafe(24) for role in URL_FILES}
        return _ServerState(socket.gethostname(), LOOPBACK, port, passwords)

    def _reject_other_host(self, state: _ServerState) -> None:
        """Raise `UserError` if the server may be running on another host.

        PostgreSQL sees only this host's processes, and two servers would corrupt one data
        directory.
        """
        if state.host != socket.gethostname() and (self.data_directory / "postmaster.pid").exists():
            raise UserError(
                f"this directory's server was started on {state.host}. Run `storage stop` there. "
                "Only if it has surely died, run `storage start --force` here."
            )

    def _initialise_cluster(self, state: _ServerState) -> None:
        server_directory = self.data_directory.parent
        partial, password = server_directory / "data.partial", server_directory / "password"
        shutil.rmtree(partial, ignore_errors=True)
        write_text(password, state.passwords[_ADMIN], private=True)
        try:
            if owner := _get_owner_options().get("user"):
                for path in (server_directory, password):
                    shutil.chown(path, owner)
            options = ["--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--data-checksums"]
            self._run_program(
                "initdb", f"--username={_ADMIN}", f"--pwfile={password}", *options, str(partial)
            )
        finally:
            password.unlink()
        (partial / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
        partial.rename(self.data_directory)

    def _configure_access(self, state: _ServerState) -> None:
        if state.requires_tls:
            create_certificate(self.data_directory)
        connection_type = "hostssl" if state.requires_tls else "host"
        # Edited in place, since the user may have restricted its addresses.
        rules = self.data_directory / "pg_hba.conf"
        rules.write_text(re.sub(r"(?m)^host(ssl)?\b", connection_type, rules.read_text()))

    def _launch_process(self, state: _ServerState, listen_addresses: str) -> None:
        parameters = {
            "listen_addresses": listen_addresses,
            "port": state.port,
            "unix_socket_directories": "",
            "ssl": state.requires_tls,
            # At logout, systemd's RemoveIPC deletes the default kind, which is in /dev/shm.
            "dynamic_shared_memory_type": "mmap",
            "max_connections": _MAX_CONNECTIONS,
            # Close the connections of an unreachable host within minutes, not hours.
            "tcp_keepalives_idle": 60,
        }
        command = [find_program("postgres"), "-D", str(self.data_directory)]
        command += [f"--{name}={value}" for name, value in parameters.items()]
        with self.log_path.open("ab") as log:
            server = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **_get_owner_options(),
            )
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            try:
                return self._connect(state).close()
            except psycopg.OperationalError:
                time.sleep(0.1)
        server.terminate()
        last_lines = "\n".join(self.log_path.read_text(errors="replace").splitlines()[-4:])
        raise UserError(f"PostgreSQL did not start. {self.log_path} ends:\n{last_lines}")

    def _set_up_database(self, state: _ServerState) -> None:
        with self._connect(state) as admin:
            if not admin.execute(
                "SELECT FROM pg_database WHERE datname = %s", [_DATABASE]
            ).rowcount:
                admin.execute(f"CREATE DATABASE {_DATABASE}")
            set_up_for_team(self._get_url(state, _ADMIN, LOOPBACK))
            for role in URL_FILES.keys() - {_ADMIN}:
                # Hashed here, so that no password can reach the server's log.
                hashed = admin.pgconn.encrypt_password(
                    state.passwords[role].encode(), role.encode()
                )
                statement = sql.SQL("ALTER ROLE {} LOGIN PASSWORD {}")
                admin.execute(statement.format(sql.Identifier(role), hashed.decode()))

    def _get_url(self, state: _ServerState, role: str, host: str) -> StorageUrl:
        address = f"[{host}]" if ":" in host else host
        query = f"?{format_tls_query(self.data_directory)}" if state.requires_tls else ""
        login = f"{role}:{state.passwords[role]}"
        return StorageUrl.parse(f"postgresql://{login}@{address}:{state.port}/{_DATABASE}{query}")

    def _connect(self, state: _ServerState) -> psycopg.Connection[Any]:
        arguments = self._get_url(state, _ADMIN, LOOPBACK).to_connect_arguments()
        arguments["dbname"] = "postgres"
        return psycopg.connect(**arguments, autocommit=True, connect_timeout=5)

    def _run_program(self, program: str, *arguments: str) -> None:
        command = [find_program(program), *arguments]
        result = subprocess.run(command, capture_output=True, text=True, **_get_owner_options())
        if result.returncode:
            raise UserError(f"{program} failed: {result.stderr.strip()}")


def _get_listen_addresses(listen: str) -> str:
    if listen in _WILDCARD_ADDRESSES or _is_loopback_alias(listen):
        return "*"
    return ",".join({listen, LOOPBACK})


def _is_loopback_alias(listen: str) -> bool:
    """Return whether the host name `listen` resolves only to loopback here, as on Debian.

    Other hosts resolve that name to a network address, and this host cannot tell to which.
    """
    try:
        addresses = {str(info[4][0]) for info in socket.getaddrinfo(listen, None)}
    except (OSError, UnicodeError):
        raise UserError(f"--listen: cannot resolve the host name {listen!r}.") from None
    if re.search(r"localhost|loopback|:|^[\d.]+$", listen, re.IGNORECASE):
        return False
    return all(ipaddress.ip_address(address).is_loopback for address in addresses)


def find_program(name: str) -> str:
    """Return the path of a PostgreSQL program, from the PATH or else the newest installation."""
    installed = [
        path for pattern in _SYSTEM_DIRECTORIES for path in Path("/").glob(f"{pattern}/initdb")
    ]
    initdb = shutil.which("initdb") or max(
        installed, key=lambda path: [int(n) for n in re.findall(r"\d+", str(path))], default=None
    )
    if initdb is None:
        raise UserError(
            "PostgreSQL's initdb is not on the PATH. Load its module, or install it without root: "
            "conda install -c conda-forge postgresql"
        )
    return str(Path(initdb).resolve().with_name(name))


def _get_owner_options() -> dict[str, Any]:
    """Return subprocess options that run PostgreSQL as an unprivileged user, if this is root.

    PostgreSQL refuses to run as root, which is common in a container.
    """
    if os.geteuid() != 0:
        return {}
    accounts = {account.pw_name: account for account in pwd.getpwall()}
    account = accounts.get("postgres") or accounts["nobody"]
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "cwd": "/"}
