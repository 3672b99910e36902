"""Reading and writing a model directory, which needs no database or cache."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w
import torch
from numpy.typing import NDArray

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.cache.records import StageRecord, ValidationScores
from pssp_opt.cache.tensor_files import (
    CorruptFileError,
    flatten_groups,
    read_tensors,
    select_group,
    write_tensors,
)
from pssp_opt.config.documents import WRITTEN_IN, resolve_language_model_location
from pssp_opt.config.model_config import Config, parse_config
from pssp_opt.data.chains import Chains
from pssp_opt.data.formats.outputs import format_fasta_entry
from pssp_opt.inference.config_copies import list_config_copies
from pssp_opt.inference.description import (
    Header,
    ModelDescription,
    Provenance,
    StageSummary,
    TrainingSummary,
    WeightedMember,
)
from pssp_opt.inference.member_list import format_member_file_name, format_member_list
from pssp_opt.inference.model_card import format_model_card, format_weighted_ensemble_card
from pssp_opt.inference.refitted_model import RefittedModel
from pssp_opt.inference.trained_model import (
    LoadedMember,
    TrainedModel,
    Weights,
    average_probabilities,
    load_networks,
)
from pssp_opt.inference.training_sequences import find_training_sequences
from pssp_opt.metrics.scores import score_chains
from pssp_opt.models.registry import validate_source_digest
from pssp_opt.models.user_networks import Plugins, load_plugins, select_version
from pssp_opt.training.devices.runtime import select_device
from pssp_opt.training.esm.language_model import open_language_model
from pssp_opt.training.schedule import format_undertraining_advice
from pssp_opt.utils.errors import UserError, prefix_errors, validate_format_version
from pssp_opt.utils.files import write_text
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.utils.moved_paths import resolve_moved_path
from pssp_opt.utils.typed_json import from_json

FORMAT_VERSION = 3
"""Version 3 adds weighted ensembles, and 2 `average_weights`. None needs a migration."""
_UNWEIGHTED_FORMAT_VERSION = 2
"""The version written for any other model, which earlier releases read correctly."""
CONFIG_FILE, DESCRIPTION_FILE = "config.toml", "model.json"
CARD_FILE, SEQUENCES_FILE = "MODEL_CARD.md", "training.fasta"
ONNX_FILE, ONNX_DATA_FILE = "model.onnx", "model.onnx.data"
TABLE_FILES = ("top.json", "top.csv")

_CHANGED_SOURCE_ADVICE = (
    "train again. If the change cannot affect the outputs, remove source_digest from "
    + DESCRIPTION_FILE
)
_REFIT_CONFIG_NOTE = """\
# `train` does not give this directory's weights from this file. It gives the search's, which did
# not train on the validation chains. To repeat the refit, run `pssp-opt export --refit`.
"""


class EnsembleMember(NamedTuple):
    """One training run of a config: a whole model, or one member of an ensemble."""

    config: Config
    records: Sequence[StageRecord]

    @property
    def collapsed(self) -> bool:
        return self.records[-1].collapsed

    def list_convergence_warnings(self) -> list[str]:
        """Return a warning for each stage that more epochs would probably have improved."""
        warnings = (
            format_undertraining_advice(r, self.config.settings[r.name]) for r in self.records
        )
        return [warning for warning in warnings if warning]

    def read_weights(self, cache: Cache) -> Weights:
        """Read the recorded weights from `cache`. Raise `CorruptFileError` if it lacks them."""
        return {r.name: CacheEntry(cache, r.key).read_weights(r.weights) for r in self.records}

    def load_model(
        self, cache: Cache, device: torch.device, weights: Weights | None = None
    ) -> TrainedModel:
        """Load this member alone, with `weights` or else with those in `cache`."""
        self.config.validate_source()
        networks = load_networks(self.config, weights or self.read_weights(cache), device)
        return TrainedModel([LoadedMember(self.config, networks)], device, None, None, cache)


class Weighting(NamedTuple):
    """The weights of an ensemble whose members have their own configs, and its scores."""

    mixing_weights: Sequence[int]
    validation: ValidationScores

    @staticmethod
    def from_predictions(
        mixing_weights: Sequence[int], chains: Chains, probabilities: Iterable[NDArray[np.float32]]
    ) -> "Weighting":
        """Score the weighted mean of the members' `probabilities` for the validation `chains`."""
        scores = score_chains(chains, average_probabilities(probabilities, mixing_weights))
        return Weighting(mixing_weights, {**scores})


def select_exportable_members(members: Sequence[EnsembleMember]) -> Sequence[EnsembleMember]:
    """Return the members that did not collapse, or all of them if every one did."""
    return [member for member in members if not member.collapsed] or members


def _get_weights_path(directory: Path, index: int) -> Path:
    return directory / (f"weights-{index + 1}.safetensors" if index else "weights.safetensors")


def is_model_directory(path: Path) -> bool:
    return (path / DESCRIPTION_FILE).exists() or _get_weights_path(path, 0).exists()


@use_default_logging
def load_model(
    folder: str | Path,
    language_model: str | Path | None = None,
    cache: Cache | None = None,
    *,
    plugin: Plugins = None,
) -> TrainedModel:
    """Load a model directory that `export` or `train` wrote, onto a GPU if there is one.

    `language_model` is the new location of the model's language model, if that has moved.
    `plugin` is its plain network, or a file that defines it.
    """
    load_plugins(plugin)
    folder = Path(folder).expanduser()
    with prefix_errors(folder):
        description, device = read_description(folder), select_device()
        weighted = "weighted_members" in description
        members = [
            m._replace(config=_locate_language_model(m.config, language_model, folder, description))
            for m in load_members(folder, description, device, has_plugin=plugin is not None)
        ]
        sequences = _read_sequences(folder / SEQUENCES_FILE, description["training_sequences"])
    model_class = RefittedModel if "refit" in description else TrainedModel
    config_path = folder.resolve() / (format_member_file_name(0) if weighted else CONFIG_FILE)
    find_sequences = (
        partial(list, sequences)
        if sequences
        else partial(find_training_sequences, description["data"]["digest"], config_path, cache)
    )
    return model_class(members, device, description, find_sequences, cache)


def load_members(
    directory: Path, description: ModelDescription, device: torch.device, *, has_plugin: bool
) -> Iterator[LoadedMember]:
    """Load a directory's members one at a time, without opening any language model.

    Unless the caller was given a plug-in, a plain network is the version that was trained.
    """
    weighted = description.get("weighted_members", [])
    entries: Sequence[ModelDescription | WeightedMember] = weighted or [description]
    for entry in entries:
        if not has_plugin:
            select_version(entry["model"], entry.get("source_digest"))
        validate_source_digest(entry["model"], entry.get("source_digest"), _CHANGED_SOURCE_ADVICE)
    for index in range(description["members"]):
        try:
            config, weights = read_weights(_get_weights_path(directory, index))
        except CorruptFileError as error:
            raise UserError(f"{error}. Copy or export the model again.") from None
        mixing_weight = weighted[index]["weight"] if weighted else 1
        yield LoadedMember(config, load_networks(config, weights, device), mixing_weight)


def _locate_language_model(
    config: Config, location: str | Path | None, directory: Path, description: ModelDescription
) -> Config:
    """Return `config` with its language model, if any, at `location` or moved with `directory`."""
    if (expected := config.language_model) is None:
        return config
    name = expected.name
    if location:
        name = resolve_language_model_location(str(location))
    elif Path(name).is_absolute():
        original_directory = Path(description.get("written_in", directory.resolve()))
        name = str(resolve_moved_path(Path(name), original_directory, directory.resolve()))
    return replace(config, language_model=open_language_model(replace(expected, name=name)).id)


def read_description(directory: Path) -> ModelDescription:
    try:
        stored = dict(json.loads((directory / DESCRIPTION_FILE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        raise UserError(
            f"it has no readable {DESCRIPTION_FILE}. Give a directory that export or train wrote."
        ) from None
    validate_format_version(stored.get("format_version"), FORMAT_VERSION)
    with prefix_errors(DESCRIPTION_FILE):
        description = from_json(stored, ModelDescription)
        if "weighted_members" in description:
            weights = [member["weight"] for member in description["weighted_members"]]
            if len(weights) != description["members"] or min(weights, default=0) < 1:
                raise UserError(
                    f"weighted_members must hold {description['members']} positive weights, got "
                    f"{weights}. Copy or export the model again."
                )
    return description


def _read_sequences(path: Path, expected: str | None) -> list[str] | None:
    if not (expected and path.exists()):
        return None
    sequences = [word for word in path.read_text(errors="replace").split() if word[0] != ">"]
    if compute_digest(sequences) != expected:
        raise UserError(f"{path.name} has been altered. Copy it again, or delete it.")
    return sequences


def list_exported_files(directory: Path) -> list[Path]:
    """List the files that `export` or `train` wrote in `directory`, including its ranks."""
    ranks = [
        rank
        for rank in directory.glob("rank-*")
        if re.fullmatch(r"rank-\d+", rank.name) and (rank / CONFIG_FILE).exists()
    ]
    files = [directory / name for name in TABLE_FILES if ranks]
    files += [rank / CONFIG_FILE for rank in ranks]
    for model in filter(is_model_directory, [directory, *ranks]):
        count, weighted_count = 1, 0
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads((model / DESCRIPTION_FILE).read_bytes())
            count, weighted_count = int(stored["members"]), len(stored.get("weighted_members", ()))
            files += [model / name for name in (ONNX_FILE, ONNX_DATA_FILE) if "onnx" in stored]
        files += [model / format_member_file_name(index) for index in range(weighted_count)]
        files += takewhile(Path.exists, (_get_weights_path(model, index) for index in range(count)))
        files += [
            model / name for name in (DESCRIPTION_FILE, CARD_FILE, SEQUENCES_FILE, CONFIG_FILE)
        ]
    files += list_config_copies([directory / CONFIG_FILE, *files])
    return [path for path in dict.fromkeys(files) if path.exists()]


def read_weights(path: Path) -> tuple[Config, Weights]:
    """Read a weights file and its embedded config, which is independent of config.toml."""
    tensors, metadata = read_tensors(path)
    # The file format calls a config's header "top".
    config = parse_config(metadata["top"], metadata["fixed"])
    return config, {name: select_group(tensors, name) for name in config.settings}


def format_config(
    members: Sequence[EnsembleMember],
    data: Mapping[str, list[str]],
    destination: Path | None = None,
) -> str:
    """Format the config.toml that reproduces `members`, to be stored in `destination`."""
    member = members[0]
    # Count the collapsed seeds between the members, since `train` also drops them.
    n_seeds = members[-1].config.seed - member.config.seed + 1
    ensemble = {"ensemble": n_seeds} if n_seeds > 1 else {}
    threads = {record.name: record.threads for record in member.records}
    tables = {"data": data, "fixed": member.config.values, "threads": threads}
    location = {WRITTEN_IN: str(destination.resolve())} if destination else {}
    return tomli_w.dumps(member.config.to_header() | ensemble | location | tables)


def write_model(
    directory: Path,
    destination: Path,
    members: Sequence[EnsembleMember],
    weights: Sequence[Weights],
    data: Mapping[str, list[str]],
    provenance: Provenance,
    sequences: Sequence[str] | None,
    refits: Sequence[EnsembleMember] = (),
    weighting: Weighting | None = None,
) -> None:
    """Write a model to the temporary `directory`, whose files will be moved to `destination`.

    If `members` were retrained as `refits`, then `weights` and the test scores are the refits'.
    Without a `weighting`, the members must be seeds of one config.
    """
    config, records = members[0]
    training: TrainingSummary = {
        "validation": records[-1].scores,
        "stages": {
            r.name: {"score": r.score, "curve": r.curve, "seconds": r.seconds} for r in records
        },
    }
    description: ModelDescription = {
        "format_version": FORMAT_VERSION if weighting else _UNWEIGHTED_FORMAT_VERSION,
        **from_json(config.to_header(), Header),
        "members": len(members),
        "collapsed": any(member.collapsed for member in refits or members),
        "written_in": str(destination.resolve()),
        **training,
        **provenance,
        "training_sequences": compute_digest(sequences) if sequences else None,
        "versions": {name: version(name) for name in ("pssp-opt", "torch", "numpy")},
    }
    if config.source_digest:
        description["source_digest"] = config.source_digest
    if refits:
        _describe_refits(description, refits)
    for index, (member, tensors) in enumerate(zip(members, weights, strict=True)):
        metadata = {"top": member.config.to_header(), "fixed": member.config.values}
        write_tensors(_get_weights_path(directory, index), flatten_groups(tensors), metadata)
    if sequences:
        entries = (
            format_fasta_entry(str(n), sequence) for n, sequence in enumerate(sequences, start=1)
        )
        write_text(directory / SEQUENCES_FILE, "".join(entries))
    if weighting:
        description["validation"] = weighting.validation
        description["weighted_members"] = list(
            map(_describe_weighted_member, members, weighting.mixing_weights)
        )
        for index, member in enumerate(members):
            member_path = directory / format_member_file_name(index)
            write_text(member_path, format_config([member], data, destination))
        config_text = format_member_list(weighting.mixing_weights)
        card = format_weighted_ensemble_card([m.config for m in members], description, data)
    else:
        note = _REFIT_CONFIG_NOTE if refits else ""
        config_text = note + format_config(members, data, destination)
        card = format_model_card(config, description, data, members[0].list_convergence_warnings())
    write_text(directory / CONFIG_FILE, config_text)
    write_text(directory / CARD_FILE, card)
    write_text(directory / DESCRIPTION_FILE, json.dumps(description, indent=2) + "\n")


def _describe_weighted_member(member: EnsembleMember, mixing_weight: int) -> WeightedMember:
    values = {"weight": mixing_weight, "validation": member.records[-1].scores}
    entry = from_json(member.config.to_header() | values, WeightedMember)
    if member.config.source_digest:
        entry["source_digest"] = member.config.source_digest
    return entry


def _describe_refits(description: ModelDescription, refits: Sequence[EnsembleMember]) -> None:
    """Move the search's scores under `refit`, since they do not describe the exported weights."""
    data = description["data"]
    description["refit"] = {
        "chains": data["train_chains"] + data["valid_chains"],
        "epochs": [{record.name: record.epochs for record in refit.records} for refit in refits],
        "search_weights": {
            "validation": description.pop("validation"),
            "stages": description["stages"],
        },
    }
    if "confirmed" in description:
        description["refit"]["search_weights"]["confirmed"] = description.pop("confirmed")
    description["stages"] = {
        record.name: StageSummary(score=None, curve=[], seconds=record.seconds)
        for record in refits[0].records
    }
