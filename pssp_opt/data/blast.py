"""Profiles from a local PSI-BLAST installation and database."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.formats.outputs import format_fasta_entry
from pssp_opt.data.formats.pssm import read_pssm
from pssp_opt.data.profiles import build_single_sequence_profile
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_text
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.processes import count_usable_cores

_SEARCH_OPTIONS = ["-num_iterations", "3", "-evalue", "0.001", "-inclusion_ethresh", "0.001"]


class PsiBlast:
    """Computes a sequence's profile by running PSI-BLAST on a local database.

    A search of a large database takes minutes, so each result is saved in `cache_directory`.
    """

    def __init__(self, database: str, cache_directory: Path) -> None:
        # BLAST reads a space as the start of a second database, unless the name is quoted.
        self._database = ["-db", f'"{Path(database).expanduser()}"']
        self._database_info = _run_program(
            "blastdbcmd", *self._database, "-dbtype", "prot", "-info"
        )
        self._cache_directory = cache_directory
        self.n_without_hits = 0

    def compute_profile(self, sequence: str) -> NDArray[np.int8]:
        key = compute_digest(self._database_info, _SEARCH_OPTIONS, sequence)
        path = self._cache_directory / f"{key}.pssm"
        if not path.exists():
            write_text(path, self._run_search(sequence))
        if not path.stat().st_size:
            self.n_without_hits += 1
            return build_single_sequence_profile(sequence)
        pssm = next(read_pssm(path)).pssm
        assert pssm is not None
        return pssm

    def _run_search(self, sequence: str) -> str:
        """Run psiblast, and return the PSSM's text. It is empty if there were no hits."""
        # psiblast fails on a query that has no standard residue.
        if set(sequence) == {"X"}:
            return ""
        with tempfile.TemporaryDirectory() as directory:
            query, pssm = Path(directory, "query.fasta"), Path(directory, "query.pssm")
            query.write_text(format_fasta_entry("query", sequence))
            files = ["-query", str(query), "-out_ascii_pssm", str(pssm), "-out", os.devnull]
            threads = ["-num_threads", count_usable_cores()]
            _run_program("psiblast", *self._database, *_SEARCH_OPTIONS, *files, *threads)
            return pssm.read_text() if pssm.exists() else ""


def _run_program(program: str, *arguments: object) -> str:
    if shutil.which(program) is None:
        raise UserError(f"{program} is not on the PATH. Install BLAST+ (Debian's ncbi-blast+).")
    # BLAST+ otherwise reports each run to the NCBI.
    environment = {"BLAST_USAGE_REPORT": "false", **os.environ}
    command = [program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode:
        message = " ".join(result.stderr.split()) or f"status {result.returncode}"
        raise UserError(f"--blast-db: {program} failed: {message}")
    return result.stdout
