"""TLS for a private PostgreSQL server that accepts other hosts."""

import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_atomically

# PostgreSQL's default names, in its data directory.
_CERTIFICATE_FILE, _KEY_FILE = "server.crt", "server.key"
_VALID_DAYS = 36_500


def create_certificate(data_directory: Path) -> None:
    """Write a self-signed certificate and its key, unless the certificate exists."""
    if (data_directory / _CERTIFICATE_FILE).exists():
        return
    if shutil.which("openssl") is None:
        raise UserError(
            "--listen needs the openssl command, to create a certificate. Load its module, or "
            "install it without root: conda install -c conda-forge openssl"
        )
    with (
        write_atomically(data_directory / _CERTIFICATE_FILE) as certificate,
        write_atomically(data_directory / _KEY_FILE, private=True) as key,
    ):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:3072", "-sha256", "-nodes"]
        command += ["-subj", "/CN=pssp-opt", "-days", str(_VALID_DAYS)]
        command += ["-keyout", str(key), "-out", str(certificate)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise UserError(f"openssl could not create a certificate: {result.stderr.strip()}")
        for path in (certificate, key):
            shutil.chown(path, data_directory.stat().st_uid)


def format_tls_query(data_directory: Path) -> str:
    """Format the URL query with which a client requires TLS and authenticates the server.

    SCRAM channel binding proves that the certificate's holder knows the password, so a client needs
    no copy of the certificate. libpq verifies `sslrootcert` only if that file exists. Without the
    parameter it would use `~/.postgresql/root.crt`, which does not match.
    """
    certificate = data_directory / _CERTIFICATE_FILE
    return urlencode(
        {"sslmode": "require", "channel_binding": "require", "sslrootcert": str(certificate)}
    )
