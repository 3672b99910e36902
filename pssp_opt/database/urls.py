"""Storage URLs, whose passwords are masked everywhere except in the database driver."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from pssp_opt.utils.errors import UserError

_SECRET_KEYS = ("password", "sslpassword")
# Left out of messages only for brevity.
_TLS_KEYS = ("channel_binding", "sslrootcert")
_URL_SYNTAX_ADVICE = "Write sqlite:///FILE or postgresql://USER:PASSWORD@HOST:PORT/DATABASE."


@dataclass(frozen=True, repr=False)
class StorageUrl:
    """The address of a SQLite or PostgreSQL database, which prints without its password."""

    _url: URL

    @staticmethod
    def parse(text: str) -> "StorageUrl":
        # No message quotes the text, since a malformed one may hold its password anywhere.
        try:
            url = make_url(text.strip())
        except (ArgumentError, ValueError):
            raise UserError(f"the storage is not a URL. {_URL_SYNTAX_ADVICE}") from None
        if url.get_backend_name() == "sqlite":
            if url.host or url.port or url.username:
                raise UserError(
                    "a SQLite URL has no host, so it needs three slashes: sqlite:///relative/FILE, "
                    "or sqlite:////absolute/FILE."
                )
            if url.database in (None, "", ":memory:"):
                raise UserError(f"workers cannot share an in-memory database. {_URL_SYNTAX_ADVICE}")
            return StorageUrl.from_sqlite_path(Path(url.database or ""))
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise UserError(f"the storage must be SQLite or PostgreSQL. {_URL_SYNTAX_ADVICE}")
        if text.count("@") > (url.username is not None):
            raise UserError("the storage URL has a misplaced @. In a password, write it as %40.")
        return StorageUrl(url.set(drivername="postgresql+psycopg"))

    @staticmethod
    def from_sqlite_path(path: Path) -> "StorageUrl":
        return StorageUrl(URL.create("sqlite", database=str(path.expanduser().resolve())))

    @property
    def sqlite_path(self) -> Path | None:
        return Path(self._url.database or "") if self._url.drivername == "sqlite" else None

    @property
    def is_local(self) -> bool:
        """Whether it names a file, a Unix socket or loopback, which other hosts cannot reach."""
        host = str(self.to_connect_arguments().get("host", ""))
        return host in ("", "localhost", "::1") or host.startswith(("127.", "/"))

    def is_same_database(self, other: "StorageUrl") -> bool:
        """Return whether the two URLs differ only in their login."""
        parts = ("drivername", "host", "port", "database")
        return all(getattr(self._url, part) == getattr(other._url, part) for part in parts)

    def to_connect_arguments(self) -> dict[str, Any]:
        address = self._url.translate_connect_args(username="user", database="dbname")
        return {**address, **self._url.query}

    def format_with_password(self) -> str:
        """Format the URL with its password. Write the result only to a pipe or a private file."""
        return self._url.render_as_string(hide_password=False)

    def format_without_password(self) -> str:
        """Format the URL for a command, with every option that authenticates the server.

        libpq then looks for the password in PGPASSWORD and ~/.pgpass.
        """
        if self.sqlite_path:
            return repr(self)
        masked = self._url.difference_update_query(_SECRET_KEYS).render_as_string()
        return masked.replace(":***@", "@", 1)

    def mask_secrets(self, text: str) -> str:
        arguments = self.to_connect_arguments()
        for secret in (str(arguments[key]) for key in _SECRET_KEYS if arguments.get(key)):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text

    def __repr__(self) -> str:
        if self.sqlite_path:
            return f"sqlite:///{self.sqlite_path}"
        return self._url.difference_update_query((*_SECRET_KEYS, *_TLS_KEYS)).render_as_string()
