"""One chain's prediction as text, in each format that `predict` writes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import STATES, decode_letters, reduce_probabilities
from pssp_opt.utils.tables import format_csv_table

_LINE_LENGTH = 60


class Prediction(NamedTuple):
    """One chain, and the predicted probability of each state at each of its residues."""

    id: str
    sequence: str
    probabilities: NDArray[np.float32]
    """(residues, 3) or (residues, 8)."""

    def decode_states(self, state_count: int) -> tuple[str, NDArray[np.float32]]:
        values = (
            self.probabilities if state_count == 8 else reduce_probabilities(self.probabilities)
        )
        return decode_letters(values.argmax(axis=1), STATES[state_count]), values


def _format_ss2(prediction: Prediction) -> str:
    letters, values = prediction.decode_states(3)
    rows = zip(prediction.sequence, letters, values.tolist(), strict=True)
    return "# PSIPRED VFORMAT (pssp-opt)\n\n" + "".join(
        f"{position:4} {residue} {state}  {coil:6.3f} {helix:6.3f} {strand:6.3f}\n"
        for position, (residue, state, (helix, strand, coil)) in enumerate(rows, start=1)
    )


def _format_horiz(prediction: Prediction) -> str:
    letters, values = prediction.decode_states(3)
    # As in PSIPRED: ten times the margin between the two highest probabilities.
    _, second, best = np.sort(values, axis=1).T
    confidence = "".join(map(str, np.minimum(9, (10 * (best - second)).astype(int))))
    blocks = []
    for start in range(0, len(letters), _LINE_LENGTH):
        part = slice(start, min(start + _LINE_LENGTH, len(letters)))
        ruler = "".join(f"{position:10}" for position in range(start + 10, part.stop + 1, 10))
        blocks.append(
            f"\nConf: {confidence[part]}\nPred: {letters[part]}\n"
            f"  AA: {prediction.sequence[part]}\n      {ruler}\n\n"
        )
    return "# PSIPRED HFORMAT (pssp-opt)\n" + "".join(blocks)


def _format_fasta(prediction: Prediction) -> str:
    return format_fasta_entry(prediction.id, prediction.decode_states(3)[0])


def format_fasta_entry(name: str, letters: str) -> str:
    return f">{'_'.join(name.split())}\n{letters}\n"


def build_residue_columns(prediction: Prediction) -> dict[str, list[object]]:
    """Return table columns with a row per residue, under NetSurfP's column names."""
    length = len(prediction.sequence)
    columns: dict[str, list[object]] = {
        "id": [prediction.id] * length,
        "seq": list(prediction.sequence),
        "n": list(range(1, length + 1)),
    }
    for state_count in sorted({3, prediction.probabilities.shape[1]}):
        letters, values = prediction.decode_states(state_count)
        columns[f"q{state_count}"] = list(letters)
        for letter, column in zip(STATES[state_count], values.T.tolist(), strict=True):
            columns[f"p[q{state_count}_{letter}]"] = column
    return columns


def _format_csv(prediction: Prediction) -> str:
    columns = build_residue_columns(prediction)
    cells = (
        [f"{value:.4f}" for value in column] if isinstance(column[0], float) else column
        for column in columns.values()
    )
    return format_csv_table([list(columns), *zip(*cells, strict=True)])


FORMATTERS: dict[str, Callable[[Prediction], str]] = {
    "ss2": _format_ss2,
    "horiz": _format_horiz,
    "fasta": _format_fasta,
    "csv": _format_csv,
}
