"""The schema of a model directory's model.json."""

from typing import NotRequired, TypedDict

from pssp_opt.cache.records import ValidationScores
from pssp_opt.config.task import Params
from pssp_opt.data.summary import DataSummary
from pssp_opt.metrics.score_types import Evaluation, Interval


class Header(TypedDict):
    """A config file's top-level keys, as `Task.to_header` returns them."""

    model: str
    states: int
    seed: int
    objective: str
    last_stage: str
    inputs: NotRequired[list[str]]
    embedding_width: NotRequired[int]
    language_model: NotRequired[str]
    language_model_digest: NotRequired[str]
    language_model_width: NotRequired[int]
    language_model_bits: NotRequired[int]


class ExportedTrial(TypedDict):
    """The study and the trial that a model was exported from."""

    name: str
    trial: int
    params: Params
    finished_trials: int


class ConfirmedScore(TypedDict):
    """The validation score of a confirmed winner over fresh seeds."""

    mean: float | None
    interval: Interval | None
    scores: list[float]
    overstated: float
    """The selection bias: its search score minus its mean score on the same split."""
    folds: int | None


class ConfirmationScores(TypedDict, total=False):
    """The keys that only the winner of a confirmation has."""

    confirmed: ConfirmedScore
    test: dict[str, Evaluation]
    """By the test set's name."""


class EnsembleGain(TypedDict):
    """The cross-validated gain of ensemble selection over the winner, in score points."""

    difference: float
    interval: Interval | None
    """The 95% interval of `difference`, over families."""
    families: int
    folds: int


class EnsembleSelection(TypedDict):
    """How the members of a weighted ensemble were selected from a study's models."""

    candidates: int
    """The number of models that they were selected from."""
    missing: list[str]
    """The models that were not candidates, because the cache lacked their weights."""
    trials: list[int]
    """For each member, the trial whose config it has."""
    gain: EnsembleGain


class Provenance(ConfirmationScores):
    """The data, host and device that a model was trained with."""

    data: DataSummary
    host: NotRequired[str]
    device: str
    study: NotRequired[ExportedTrial]
    """Absent for a model from `train`."""
    selection: NotRequired[EnsembleSelection]


class StageSummary(TypedDict):
    """One stage's best validation score, its score after each epoch, and its training time."""

    score: float | None
    curve: list[float]
    seconds: float


class SearchWeights(TypedDict):
    """The scores of a refit's config when it was trained on the training chains alone."""

    validation: ValidationScores
    stages: dict[str, StageSummary]
    confirmed: NotRequired[ConfirmedScore]


class Refit(TypedDict):
    """A training on the training and validation chains together."""

    chains: int
    epochs: list[dict[str, int]]
    """The epoch count by stage, for each ensemble member."""
    search_weights: SearchWeights
    """These weights are not in the directory."""


class WeightedMember(Header):
    """One member of a weighted ensemble. Its hyperparameters are in its config file."""

    weight: int
    """Its relative weight in the mean of the members' probabilities."""
    validation: ValidationScores
    source_digest: NotRequired[str]


class OnnxSummary(TypedDict):
    """A directory's ONNX model, and the result of comparing it with the PyTorch one."""

    opset: int
    has_data_file: bool
    """Whether the weights are in model.onnx.data."""
    verified_lengths: list[int]
    max_difference: float
    """The largest difference in any probability, on random chains of `verified_lengths`."""


class TrainingSummary(TypedDict):
    """The scores and learning curves of a directory's weights."""

    validation: NotRequired[ValidationScores]
    """The scores of the first seed, or of the whole of a weighted ensemble."""
    stages: dict[str, StageSummary]
    refit: NotRequired[Refit]
    weighted_members: NotRequired[list[WeightedMember]]
    """Present only for a weighted ensemble, in the order of its weights files."""
    source_digest: NotRequired[str]
    """The digest of the code of a plug-in, which loading checks."""
    onnx: NotRequired[OnnxSummary]


class ModelDescription(Header, Provenance, TrainingSummary):
    """The content of model.json. Release 0.1.0 did not write `collapsed` or `written_in`.

    Every score outside `refit` is of the directory's own weights. So a refit has no `validation` or
    `confirmed`, and its `stages` have no scores. In a weighted ensemble, the header, `stages` and
    the trial in `study` are the first member's.
    """

    format_version: int
    members: int
    """The number of weights files, which is more than one for an ensemble."""
    collapsed: NotRequired[bool]
    """Whether a member predicts one state for nearly every residue."""
    written_in: NotRequired[str]
    """The directory's original path, for locating a language model that moved with it."""
    training_sequences: str | None
    """The digest of the sequences in training.fasta, or None if it was not written."""
    versions: dict[str, str]
