"""Write 400 chains of the built-in `sample` as the tutorial's input: `python example_files.py`.

It fills `pssm/` and `dssp/` in the current directory, and puts the profiles of three more chains
in `new/`. The sequences and states are those of real structures. The scores come from real HHblits
profiles, converted to PSI-BLAST's scale as NOTICE describes. The files only have the layouts of
PSI-BLAST and DSSP: residues are numbered from 1, and all other numbers are placeholders, which
pssp-opt does not read.
"""

import sys
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Any

import pssp_opt
from pssp_opt.data.alphabets import AMINO_ACIDS

N_LABELLED = 400
N_NEW = 3
DIRECTORIES = PSSM, DSSP, NEW = Path("pssm"), Path("dssp"), Path("new")

Residue = tuple[int, str, str]
"""Its number in the structure, its amino acid and its state."""


def format_pssm(sequence: str, scores: Iterable[Iterable[int]], width: int = 4) -> str:
    """Format a profile as `psiblast -out_ascii_pssm` does, in columns of `width` characters."""
    header = " " * 9 + "".join(f"{a:>{width}}" for a in AMINO_ACIDS) + "   ".join(" " + AMINO_ACIDS)
    rows = (
        f"{position:5} {letter}  "
        + "".join(f"{score:{width}}" for score in row)
        + " "
        + "   5" * 20
        + "  0.50 inf\n"
        for position, (letter, row) in enumerate(zip(sequence, scores, strict=True), start=1)
    )
    return (
        f"\nLast position-specific scoring matrix computed\n{header}\n{''.join(rows)}\n"
        "                      K         Lambda\nPSI Gapped           0.0410     0.2670\n"
    )


def format_dssp(chains: Mapping[str, list[Residue]]) -> str:
    """Format named chains in DSSP's classic layout. A gap in residue numbers is a chain break."""
    rows: list[str] = []
    for name, residues in chains.items():
        previous = None
        rows += ["        !*"] if rows else []
        for number, letter, state in residues:
            rows += ["        ! "] if previous is not None and number != previous + 1 else []
            rows.append(f"{number:5} {name} {letter}  {state.replace('C', ' ')}")
            previous = number
    count = sum(map(len, chains.values()))
    return (
        "==== Secondary Structure Definition by the program DSSP\n"
        f"{count:5}  1  0  0  0 TOTAL NUMBER OF RESIDUES, NUMBER OF CHAINS\n"
        "  #  RESIDUE AA STRUCTURE BP1 BP2  ACC\n"
        + "".join(f"{n:5}{row:30}0   0   64\n" for n, row in enumerate(rows, start=1))
    )


def list_observed_residues(
    row: Mapping[str, Any], hidden: Container[int] = (), first_number: int = 1
) -> list[Residue]:
    """List the residues of a dataset row, except those at the indices in `hidden`."""
    pairs = enumerate(zip(row["sequence"], row["ss8"], strict=True))
    return [(i + first_number, letter, state) for i, (letter, state) in pairs if i not in hidden]


def main() -> None:
    for directory in DIRECTORIES:
        if directory.exists():
            sys.exit(f"{directory}/ already exists. Run this in an empty directory.")
    for directory in DIRECTORIES:
        directory.mkdir()
    chains = pssp_opt.read_data("sample:train").sample(N_LABELLED + N_NEW, random_state=0)
    for index, chain in enumerate(chains.to_dict("records")):
        name = chain["id"]
        profile = format_pssm(chain["sequence"], chain["pssm"])
        if index < N_LABELLED:
            entry, chain_name = name[:4], name[4:]
            (PSSM / f"{name}.pssm").write_text(profile)
            (DSSP / f"{entry}.dssp").write_text(
                format_dssp({chain_name: list_observed_residues(chain)})
            )
        else:
            (NEW / f"{name}.pssm").write_text(profile)
    print(f"Wrote {N_LABELLED} chains to {PSSM}/ and {DSSP}/, and {N_NEW} more profiles to {NEW}/.")


if __name__ == "__main__":
    main()
