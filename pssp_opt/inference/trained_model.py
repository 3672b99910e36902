"""Prediction and evaluation with trained networks."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.tensor_files import Tensors
from pssp_opt.config.model_config import Config
from pssp_opt.config.task import LanguageModelId
from pssp_opt.data.chains import Chains, DataRequirements
from pssp_opt.data.embedding_arrays import parse_cells
from pssp_opt.data.formats.embedding_files import attach_embeddings
from pssp_opt.data.formats.outputs import Prediction, build_residue_columns
from pssp_opt.data.frames import Data, as_dataset, format_dataset_name, load_labelled_chains
from pssp_opt.data.profiles import parse_profile
from pssp_opt.data.records import Record, clean_sequence, pack_records
from pssp_opt.inference.description import ModelDescription
from pssp_opt.metrics.families import FamilyIds, find_families
from pssp_opt.metrics.score_types import Evaluation
from pssp_opt.metrics.scores import LabelledPredictions
from pssp_opt.models.plain_network import PlainNetwork
from pssp_opt.models.stages import EMBEDDING, Network
from pssp_opt.training.batches import Features, StageInputs
from pssp_opt.training.devices.memory import retry_on_out_of_memory
from pssp_opt.training.devices.runtime import use_cpu_threads
from pssp_opt.training.esm.embeddings import get_embeddings
from pssp_opt.training.networks import build_networks, compute_probabilities, run_inference
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.files import FileNames

if TYPE_CHECKING:
    import pandas as pd

Weights = Mapping[str, Tensors]
"""State dictionaries by stage name."""

# In the unit of `Network.count_multiply_adds`. Below this, threads save a few milliseconds at most,
# and on a busy machine their synchronisation makes a prediction ten times slower.
_MAX_SINGLE_THREAD_MULTIPLY_ADDS = 1e9

_log = logging.getLogger(__name__)


class LoadedMember(NamedTuple):
    """The networks of a whole model, or of one member of an ensemble, by stage name."""

    config: Config
    networks: Mapping[str, Network]
    mixing_weight: int = 1
    """Its relative weight in the mean of the members' probabilities."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """A model that can predict and be evaluated, as `load_model` returns it."""

    members: Sequence[LoadedMember]
    """One member, or those of an ensemble. They share only their state count and their data."""
    device: torch.device
    description: ModelDescription | None
    """The content of its model.json, or None if it was loaded from the cache."""
    find_seen_sequences: Callable[[], Sequence[str] | None] | None
    """Returns `seen_sequences`. It may read whole datasets, so it is called only for scoring."""
    cache: Cache | None = None
    """The cache for embeddings and homology searches, if any."""

    @property
    def config(self) -> Config:
        """The config of the first member."""
        return self.members[0].config

    @property
    def modules(self) -> list[dict[str, nn.Module]]:
        """For each member, its modules by stage name. A plain network is the user's own module."""
        return [
            {
                name: network.module if isinstance(network, PlainNetwork) else network
                for name, network in member.networks.items()
            }
            for member in self.members
        ]

    @property
    def input_requirements(self) -> DataRequirements:
        """What the members read of the chains to predict."""
        merged = DataRequirements.merge([m.config.data_requirements for m in self.members])
        return replace(merged, state_count=3)

    @property
    def needs_profiles(self) -> bool:
        return self.input_requirements.profiles

    @property
    def language_models(self) -> list[LanguageModelId]:
        """The distinct language models whose embeddings the members read."""
        configs = (member.config for member in self.members)
        return list(dict.fromkeys(c.language_model for c in configs if c.language_model))

    @cached_property
    def seen_sequences(self) -> Sequence[str] | None:
        """The training and validation sequences, or None if they cannot be found."""
        return self.find_seen_sequences() if self.find_seen_sequences else None

    def __repr__(self) -> str:
        names = " + ".join(dict.fromkeys(member.config.model for member in self.members))
        inputs = self.input_requirements.format_inputs() or "a sequence alone"
        seeds = f", as an ensemble of {n}" if (n := len(self.members)) > 1 else ""
        return f"<Model {names}: {self.config.states} states from {inputs}{seeds}>"

    def predict(
        self,
        sequence: "str | pd.DataFrame",
        pssm: object = None,
        *,
        embedding: object = None,
        id: str = "chain",
    ) -> "pd.DataFrame":
        """Return a row for each residue, with the columns of `pssp-opt predict --format csv`.

        `pssm` is the chain's (residues, 20) log-odds, in the order ARNDCQEGHILKMFPSTWYV, and
        `embedding` is its (residues, width) array. `sequence` may also be a DataFrame of chains.
        """
        import pandas as pd

        if isinstance(sequence, str):
            chains = self._add_embedding(self._build_single_chain(id, sequence, pssm), embedding)
        elif not isinstance(sequence, pd.DataFrame):
            kind = type(sequence).__name__
            raise UserError(
                f"give one sequence as a string, or a DataFrame of chains, not a {kind}."
            )
        elif pssm is not None:
            raise UserError("a DataFrame's profiles belong in its pssm column. Leave out pssm=.")
        elif embedding is not None:
            raise UserError("a DataFrame's embeddings belong in its embedding column.")
        else:
            chains = as_dataset(sequence).chains
        with use_cpu_threads(1 if self._should_use_one_thread(chains) else None):
            frames = [
                pd.DataFrame(build_residue_columns(prediction))
                for prediction in self.predict_chains(chains)
            ]
        return pd.concat(frames, ignore_index=True)

    def _should_use_one_thread(self, chains: Chains) -> bool:
        if self.language_models:
            return False
        multiply_adds = max(
            sum(network.count_multiply_adds() for network in member.networks.values())
            for member in self.members
        )
        return multiply_adds * len(chains.residues) < _MAX_SINGLE_THREAD_MULTIPLY_ADDS

    def _build_single_chain(self, name: str, text: str, pssm: object) -> Chains:
        with prefix_errors("sequence"):
            sequence = clean_sequence(text)
        if pssm is None and self.needs_profiles:
            raise UserError(
                f"this model reads profiles. Pass pssm=, with {len(sequence):,} rows of 20 scores."
            )
        if pssm is not None and not self.needs_profiles:
            _log.warning("pssm is not used, since this model reads no profiles.")
        profile = None if pssm is None else parse_profile(pssm, len(sequence))
        return pack_records([Record(name, "", sequence, profile)])

    def _add_embedding(self, chain: Chains, embedding: object) -> Chains:
        lengths, width = chain.lengths.tolist(), self.input_requirements.embedding_width
        if not width:
            if embedding is not None:
                _log.warning("embedding is not used, since this model reads none.")
            return chain
        if embedding is None:
            raise UserError(
                f"this model reads embeddings. Pass embedding=, of shape ({lengths[0]}, {width})."
            )
        return replace(chain, embeddings=parse_cells(chain.ids, [embedding], lengths))

    def predict_chains(self, chains: Chains) -> list[Prediction]:
        parts = np.split(self.predict_probabilities(chains), chains.starts[1:])
        return list(map(Prediction, chains.ids, chains.get_sequences(), parts))

    def predict_probabilities(self, chains: Chains) -> NDArray[np.float32]:
        """Return the (residues, states) probabilities of the concatenated chains."""
        self.input_requirements.validate_chains(chains)
        embeddings = {
            model_id: get_embeddings(chains.get_sequences(), model_id, self.device, self.cache)
            for model_id in self.language_models
        }
        return average_probabilities(
            (predict_member(m, chains, embeddings, self.device) for m in self.members),
            [member.mixing_weight for member in self.members],
        )

    def predict_labelled(self, chains: Chains) -> LabelledPredictions:
        return LabelledPredictions.from_probabilities(chains, self.predict_probabilities(chains))

    def score_predictions(
        self, predictions: LabelledPredictions, family_ids: FamilyIds
    ) -> Evaluation:
        """Return all scores, both with and without the chains related to `seen_sequences`."""
        from pssp_opt.metrics.relatives import Relatives, compute_evaluation

        seen, cache = self.seen_sequences, self.cache.homology if self.cache else None
        relatives = None if seen is None else Relatives.find(predictions.chains, seen, cache)
        return compute_evaluation(predictions, family_ids, relatives)

    def evaluate(self, data: Data, embeddings: FileNames = ()) -> Evaluation:
        """Return all scores on a DataFrame, or on a file or `sample` with an optional `:split`.

        The files `embeddings` replace any embeddings that the dataset has.
        """
        chains = load_labelled_chains(data)
        with prefix_errors(format_dataset_name(data)):
            chains = attach_embeddings(chains, embeddings)
            predictions = self.predict_labelled(chains)
            cache = self.cache.homology if self.cache else None
            return self.score_predictions(predictions, find_families(data, cache))


def predict_member(
    member: LoadedMember,
    chains: Chains,
    embeddings: Mapping[LanguageModelId, Features],
    device: torch.device,
) -> NDArray[np.float32]:
    """Return one member's (residues, states) probabilities of the concatenated chains."""
    config = member.config
    outputs = {EMBEDDING: embeddings[config.language_model]} if config.language_model else {}
    for stage in config.stages:
        inputs = StageInputs(chains, config.states, stage.reads, outputs, device)
        network, is_last = member.networks[stage.name], stage == config.stages[-1]
        run = partial(run_inference, network, inputs, "logits" if is_last else "features")
        values = outputs[stage.name] = retry_on_out_of_memory(run, stage.name, device)
    return compute_probabilities(values)


def average_probabilities(
    probabilities: Iterable[NDArray[np.float32]], mixing_weights: Sequence[int]
) -> NDArray[np.float32]:
    """Return the weighted mean of the members' (residues, states) `probabilities`."""
    total = sum(w * values for w, values in zip(mixing_weights, probabilities, strict=True))
    return np.asarray(total / sum(mixing_weights), dtype=np.float32)


def load_networks(config: Config, weights: Weights, device: torch.device) -> dict[str, Network]:
    networks = build_networks(config)
    for name, network in networks.items():
        network.load_state_dict(weights[name])
        network.to(device).eval()
    return networks
