"""The learning task of a config. This module imports no PyTorch, so that `status` starts fast."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

from pssp_opt.config.toml_parsing import Table
from pssp_opt.utils.hashing import compute_digest

DEFAULT_INPUTS = ("pssm", "one_hot")
LANGUAGE_MODEL_KEYS = (
    "language_model",
    "language_model_digest",
    "language_model_width",
    "language_model_bits",
)
EMBEDDING_WIDTH_KEY = "embedding_width"

Params = dict[str, Any]
"""Values by full hyperparameter name, such as `blstm.units`. The model declares their types."""

CHOICE_NAMES = ("model", "inputs")
"""The top-level keys that a study may search. Each combination of their values is a *variant*."""


def remove_choices(params: Mapping[str, Any]) -> Params:
    """Return `params` without `model` and `inputs`."""
    return {name: value for name, value in params.items() if name not in CHOICE_NAMES}


@dataclass(frozen=True)
class LanguageModelId:
    """Identifies the language model that embeds chains. Loading it sets `digest` and `width`."""

    name: str
    """A name on the Hugging Face hub, or a directory's absolute path."""
    digest: str | None
    width: int
    """The embedding dimension."""
    bits: int = 32

    def to_header(self) -> Table:
        values = zip(LANGUAGE_MODEL_KEYS, astuple(self), strict=True)
        return {key: value for key, value in values if value}

    @property
    def cache_key(self) -> str:
        return compute_digest("embeddings", self.digest, self.bits)


@dataclass(frozen=True)
class Task:
    """A config without its hyperparameters: the model, its inputs and the objective."""

    model: str
    states: int
    """The number of classes: 3 or 8 secondary-structure states."""
    seed: int
    objective: str
    last_stage: str
    inputs: tuple[str, ...] = DEFAULT_INPUTS
    language_model: LanguageModelId | None = None
    source_digest: str | None = None
    """The digest of a plug-in's code. Studies stored without one are not checked against it."""
    embedding_width: int | None = None
    """The channel count of the data's precomputed embeddings, if `inputs` holds them."""

    def to_header(self) -> Table:
        """Return the task as the top-level keys of a config file."""
        names = ("model", "states", "seed", "objective", "last_stage")
        header = {name: getattr(self, name) for name in names}
        if self.inputs != DEFAULT_INPUTS:
            header["inputs"] = list(self.inputs)
        if self.embedding_width:
            header[EMBEDDING_WIDTH_KEY] = self.embedding_width
        return header | (self.language_model.to_header() if self.language_model else {})

    @property
    def language_model_location(self) -> str | None:
        return self.language_model.name if self.language_model else None

    def replace_language_model_location(self, location: str | None) -> Self:
        if not (location and self.language_model):
            return self
        return replace(self, language_model=replace(self.language_model, name=location))
