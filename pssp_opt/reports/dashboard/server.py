"""Serve optuna-dashboard read-only on the loopback interface."""

import gzip
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard

from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.database.optuna_internals import add_trial_cache
from pssp_opt.database.studies import StoredStudy
from pssp_opt.reports.dashboard.annotator import Annotator, Json
from pssp_opt.reports.dashboard.bundle import build_bundle
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import get_resource_directory

_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_STUDY_PATH = re.compile(
    r"/api/studies/(\d{1,9})(?:/(param_importances|plot/(?:slice|contour|rank|timeline)))?/*"
)
_CONFIG_PATH = re.compile(r"/artifacts/(\d{1,9})/\d+/c0f-(\d{1,9})")
_PAGE_PATH = re.compile(r"/dashboard(/.*)?")
_JAVASCRIPT = "text/javascript; charset=utf-8"
_STATIC_FILES = {
    "/pssp-opt/dashboard.css": "text/css; charset=utf-8",
    "/pssp-opt/dashboard.js": _JAVASCRIPT,
    "/pssp-opt/report.js": _JAVASCRIPT,
}
_UPSTREAM_BUNDLE_PATH, _BUNDLE_PATH = "/static/bundle.js", "/pssp-opt/bundle.js"
# The scripts are not deferred, so that they run before optuna-dashboard's bundle.
_INJECTED_TAGS = (
    b'<link rel="stylesheet" href="/pssp-opt/dashboard.css">'
    b'<script src="/pssp-opt/report.js"></script>'
    b'<script src="/pssp-opt/dashboard.js"></script>'
)
_PAGE_HEADERS = ("Content-Type", "Content-Security-Policy")
_CONDITIONAL_HEADERS = ("HTTP_IF_MODIFIED_SINCE", "HTTP_IF_NONE_MATCH", "HTTP_RANGE")


class _Response(NamedTuple):
    status: str
    headers: list[tuple[str, str]]
    body: bytes


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def create_dashboard_server(
    database: Database, port: int, state_directory: Path, location_options: Sequence[str] = ()
) -> WSGIServer:
    """Bind a server to `port` on loopback, or to a free port if `port` is 0.

    `location_options` are appended to the suggested commands.
    """
    application = _Application(database, Annotator(database, state_directory, location_options))
    try:
        return make_server("127.0.0.1", port, application, _Server, _QuietHandler)
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}. Pass --port.") from None


def _make_text_response(status: str, content_type: str, text: str) -> _Response:
    headers = [("Content-Type", content_type), ("X-Content-Type-Options", "nosniff")]
    return _Response(status, headers, text.encode())


def _make_json_response(status: str, value: object) -> _Response:
    return _make_text_response(status, "application/json", json.dumps(value))


def _serve_bundle(environ: WSGIEnvironment) -> _Response:
    body, entity_tag = build_bundle()
    headers = [("Content-Type", _JAVASCRIPT), ("ETag", entity_tag), ("Vary", "Accept-Encoding")]
    if environ.get("HTTP_IF_NONE_MATCH") == entity_tag:
        return _Response("304 Not Modified", headers, b"")
    if "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
        return _Response("200 OK", [*headers, ("Content-Encoding", "gzip")], body)
    return _Response("200 OK", headers, gzip.decompress(body))


class _Application:
    """WSGI middleware around the upstream optuna-dashboard application."""

    def __init__(self, database: Database, annotator: Annotator) -> None:
        self._database = database
        self._upstream = self._create_upstream()
        self._annotator = annotator
        self._uids: dict[int, str | None] = {}

    def _create_upstream(self) -> WSGIApplication:
        upstream: WSGIApplication = optuna_dashboard.wsgi(add_trial_cache(self._database.storage))
        return upstream

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            response = self._handle_request(environ)
        except UserError as error:
            response = _make_json_response("503 Service Unavailable", {"reason": str(error)})
        if response is None:
            return self._upstream(environ, start_response)
        start_response(response.status, response.headers)
        return [response.body]

    def _handle_request(self, environ: WSGIEnvironment) -> _Response | None:
        """Return the response, or None to delegate the request upstream."""
        path = environ["PATH_INFO"]
        # Check the Host header to prevent DNS rebinding, which would expose every study.
        if not _LOOPBACK_HOST.fullmatch(environ.get("HTTP_HOST", "")):
            return _make_json_response(
                "403 Forbidden", {"reason": "Open this dashboard as localhost."}
            )
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _make_json_response(
                "405 Method Not Allowed", {"reason": "This dashboard is read-only."}
            )
        if content_type := _STATIC_FILES.get(path):
            file = get_resource_directory("dashboards") / path.rpartition("/")[2]
            return _make_text_response("200 OK", content_type, file.read_text(encoding="utf-8"))
        if path == _BUNDLE_PATH:
            return _serve_bundle(environ)
        if _PAGE_PATH.fullmatch(path):
            status, headers, page = self._request_upstream(environ)
            page = page.replace(_UPSTREAM_BUNDLE_PATH.encode(), _BUNDLE_PATH.encode())
            page_headers = [pair for pair in headers if pair[0] in _PAGE_HEADERS]
            return _Response(
                status, page_headers, page.replace(b"</title>", b"</title>" + _INJECTED_TAGS, 1)
            )
        if match := _CONFIG_PATH.fullmatch(path):
            study = self._find_study(int(match[1]))
            if text := study and self._annotator.render_trial_config(study, int(match[2])):
                return _make_text_response("200 OK", "text/plain; charset=utf-8", text)
            return _make_json_response("404 Not Found", {"reason": "There is no such trial."})
        if path == "/api/meta":
            status, _, meta = self._request_upstream(environ)
            return _make_json_response(status, json.loads(meta) | {"artifact_is_available": True})
        if (match := _STUDY_PATH.fullmatch(path)) and (study := self._find_study(int(match[1]))):
            return (
                self._serve_plot(study, match[2])
                if match[2]
                else self._serve_study_detail(study, environ)
            )
        return None

    def _find_study(self, study_id: int) -> StoredStudy | None:
        """Return the study, or None if it does not exist or another tool created it."""

        def read_name() -> str | None:
            with self._database.open_transaction(), suppress(KeyError):
                return self._database.storage.get_study_name_from_id(study_id)
            return None

        study = (
            self._annotator.find_study(name) if (name := retry_while_locked(read_name)) else None
        )
        uid = study.uid if study else None
        if self._uids.setdefault(study_id, uid) != uid:
            # SQLite reuses a deleted study's id, and the upstream caches are keyed by id.
            self._upstream, self._uids = self._create_upstream(), {study_id: uid}
        return study

    def _serve_study_detail(self, study: StoredStudy, environ: WSGIEnvironment) -> _Response:
        def fetch_trial(number: int) -> Json | None:
            response = self._request_upstream(environ | {"QUERY_STRING": f"after={number}"})
            return next(iter(json.loads(response.body).get("trials", ())), None)

        status, _, body = self._request_upstream(environ)
        detail = json.loads(body)
        if status.startswith("200"):
            self._annotator.annotate_study_detail(study, detail, fetch_trial)
        return _make_json_response(status, detail)

    def _serve_plot(self, study: StoredStudy, endpoint: str) -> _Response:
        """Return a slice or contour plot, or an empty response for the plots that are hidden."""
        if endpoint == "param_importances":
            return _make_json_response("200 OK", {"param_importances": []})
        if endpoint in ("plot/rank", "plot/timeline"):
            return _make_json_response("200 OK", {"data": [], "layout": {}})
        graph = self._annotator.render_graph(study, endpoint.removeprefix("plot/"))
        return _make_text_response("200 OK", "application/json", graph)

    def _request_upstream(self, environ: WSGIEnvironment) -> _Response:
        """Return the full upstream response to an unconditional GET, for the caller to modify."""
        status_and_headers: list[Any] = []

        def start_response(status: str, headers: Any, _: Any = None, /) -> Any:
            status_and_headers.extend((status, headers))

        request = {key: value for key, value in environ.items() if key not in _CONDITIONAL_HEADERS}
        body = b"".join(self._upstream(request | {"REQUEST_METHOD": "GET"}, start_response))
        return _Response(status_and_headers[0], status_and_headers[1], body)
