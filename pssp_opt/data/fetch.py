"""Download of the CullPDB and CB513 arrays from Zenodo."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pooch
import requests

from pssp_opt.data.importing import import_files
from pssp_opt.data.parquet import Dataset
from pssp_opt.utils.errors import UserError

ZENODO_URL = "https://zenodo.org"
ZENODO_RECORD_ID = 7764556
# Only the filtered CullPDB is free of CB513's close relatives.
ARRAY_FILE_NAMES = {
    "cullpdb": "cullpdb+profile_6133_filtered.npy.gz",
    "cb513": "cb513+profile_split1.npy.gz",
}

_TIMEOUT_SECONDS = 60
# Zenodo answers the default User-Agent of `requests` with status 403.
_HEADERS = {"User-Agent": f"pssp-opt/{version('pssp-opt')}"}


def download_array(name: str, output_directory: Path, server: str = ZENODO_URL) -> Path:
    """Download the array `name` into `output_directory`, and verify its checksum.

    An existing file with the expected checksum is not downloaded again.
    """
    file_name, server = ARRAY_FILE_NAMES[name], server.rstrip("/")
    with _translate_download_errors(server):
        response = requests.get(
            f"{server}/api/records/{ZENODO_RECORD_ID}", headers=_HEADERS, timeout=_TIMEOUT_SECONDS
        )
        response.raise_for_status()
        # Zenodo's API has used both `key` and `filename`.
        checksums = {f.get("key") or f["filename"]: f["checksum"] for f in response.json()["files"]}
        checksum = "md5:" + checksums[file_name].removeprefix("md5:")
    path = output_directory / file_name
    if path.exists() and f"md5:{pooch.file_hash(str(path), 'md5')}" != checksum:
        raise UserError(
            f"{path} exists, and is not Zenodo's file. Move it, or choose another --out."
        )
    pooch.get_logger().setLevel("WARNING")
    with _translate_download_errors(server):
        pooch.retrieve(
            f"{server}/records/{ZENODO_RECORD_ID}/files/{quote(file_name)}?download=1",
            checksum,
            file_name,
            output_directory,
            downloader=pooch.HTTPDownloader(
                progressbar=True, headers=_HEADERS, timeout=_TIMEOUT_SECONDS
            ),
        )
    return path


def import_array(name: str, path: Path) -> tuple[Dataset, list[str]]:
    """Import the downloaded array `name`. Return the dataset and lines that summarise the import.

    The record's CullPDB repeats some chains, as its authors note, so only the first copy of each
    sequence is kept. CB513 is a benchmark, and stays as published.
    """
    imported = import_files([path])
    if name != "cullpdb":
        return imported.dataset, imported.summary
    sequences = imported.dataset.chains.get_sequences()
    first_indices = np.unique(sequences, return_index=True)[1]
    is_first = np.isin(np.arange(len(sequences)), first_indices)
    note = f"Left out {np.count_nonzero(~is_first):,} repeated sequence(s)."
    return imported.dataset.select(is_first), [*imported.summary, note]


@contextmanager
def _translate_download_errors(server: str) -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, ValueError, KeyError) as error:
        raise UserError(
            f"cannot fetch record {ZENODO_RECORD_ID} from {server}: {error}\nTry again, or "
            "download its files in a browser and give them to `pssp-opt data import`."
        ) from None
