"""The summary of its data that a study or a model stores."""

from typing import TypedDict

SourceTable = dict[str, list[str]]
"""The files of "train", "valid" and "test", as a config's [data] table names them."""


class DataSummary(TypedDict):
    """The digest and size of the training and validation chains."""

    digest: str
    train_chains: int
    train_residues: int
    valid_chains: int
    valid_residues: int
    left_out_chains: int
