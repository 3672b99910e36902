"""The `data` commands."""

import gzip
import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet as pq
import pytest

from pssp_opt.data.fetch import ARRAY_FILE_NAMES
from tests.support.commands import run_command
from tests.support.files import build_icml_array
from tests.support.inputs import make_homologue, sample_rows, strip_optional_columns, write_rows


def test_split_keeps_families_together_and_filter_removes_relatives():
    rows = strip_optional_columns(sample_rows(30, 0, 0))
    write_rows("all.parquet", [*rows, *map(make_homologue, rows), rows[0] | {"id": "duplicate"}])
    run_command("data", "split", "all.parquet", "--out", "split.parquet", "--test", 0.2)
    info = json.loads(run_command("data", "info", "split.parquet", "--json").stdout)
    assert (info["chains"], info["families"], info["duplicates"]) == (61, 30, 1)
    assert info["splits"] == pytest.approx({"train": 43, "valid": 6, "test": 12}, abs=1)
    assert sum(info["state_frequencies"].values()) == pytest.approx(100)
    splits = {row["id"]: row["split"] for row in pq.read_table("split.parquet").to_pylist()}
    assert all(splits[row["id"]] == splits[row["id"] + "-like"] for row in rows)

    write_rows("test.parquet", rows[:2])
    arguments = ("data", "filter", "all.parquet", "--against", "test.parquet", "--out")
    assert "--force" in run_command(*arguments, "split.parquet", status=2).stderr
    assert "Left out 5 of 61" in run_command(*arguments, "kept.parquet").stdout
    assert pq.read_table("kept.parquet")["id"].to_pylist()[0] == rows[2]["id"]


@pytest.fixture
def zenodo():
    """The URL of a fake Zenodo on loopback, and the files that it serves."""
    array = io.BytesIO()
    rows = [row for row in sample_rows(6, 0, 0) if "?" not in row["ss8"]][:3]
    np.save(array, build_icml_array([rows[0], *rows]))
    files = dict.fromkeys(ARRAY_FILE_NAMES.values(), gzip.compress(array.getvalue()))
    listing = [
        {"key": n, "checksum": f"md5:{hashlib.md5(b).hexdigest()}"} for n, b in files.items()
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["User-Agent"].startswith("python-requests"):
                self.send_error(403)
                return
            name = unquote(self.path).removeprefix("/records/7764556/files/").partition("?")[0]
            is_record = self.path == "/api/records/7764556"
            body = json.dumps({"files": listing}).encode() if is_record else files[name]
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", files
        server.shutdown()


def test_fetch_verifies_checksum_and_imports(zenodo):
    url, files = zenodo
    no_proxy_env = {"no_proxy": "127.0.0.1"}
    assert (
        "100%"
        in run_command("data", "fetch", "--server", url, "--out", "valid", env=no_proxy_env).stderr
    )
    assert [pq.read_table(f"valid/{name}.parquet").num_rows for name in ARRAY_FILE_NAMES] == [3, 4]
    assert len(set(pq.read_table("valid/cullpdb.parquet")["sequence"].to_pylist())) == 3
    files[ARRAY_FILE_NAMES["cb513"]] += b"corrupt"
    arguments = ("data", "fetch", "cb513", "--server", url, "--out", "corrupt")
    assert "does not match" in run_command(*arguments, env=no_proxy_env, status=2).stderr
    assert not list(Path("corrupt").iterdir())
