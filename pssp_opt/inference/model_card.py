"""The model card: a Markdown summary of an exported model's data, scores and config."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION, ValidationScores
from pssp_opt.config.model_config import Config
from pssp_opt.data.chains import DataRequirements
from pssp_opt.data.sources import Source, is_sample_only
from pssp_opt.inference.description import (
    ConfirmedScore,
    EnsembleGain,
    EnsembleSelection,
    ModelDescription,
    Refit,
)
from pssp_opt.inference.member_list import format_member_file_name
from pssp_opt.metrics.family_messages import format_interval_note
from pssp_opt.metrics.score_types import FullScores
from pssp_opt.metrics.scores import MEASURES, get_measure
from pssp_opt.models.user_networks import find_network
from pssp_opt.utils.tables import escape_markdown, format_markdown_table, format_with_interval

Row = tuple[object, ...]

_EMBEDDING_NOTE = (
    "The training embeddings came with the training files. Predict with those of the same language "
    "model and layer: only their width can be checked."
)
_PLUGIN_NOTE = (
    "This directory holds no code. FILE.py must define the network that it was trained with, "
    "whose digest is in `model.json`."
)
_RELATED_NOTE = (
    "Related chains have a duplicate or homologue in the training or validation data; where there "
    "are any, publish the unrelated row."
)


def format_model_card(
    config: Config,
    description: ModelDescription,
    sources: Mapping[str, list[str]],
    advice: Sequence[str] = (),
) -> str:
    """Format the card of one config, with one or several seeds."""
    n_members, study = description["members"], description.get("study")
    refit = description.get("refit")
    origin = f"Trial {study['trial']} of the study {study['name']}. " if study else ""
    ensemble = f" It is the mean of {n_members} seeds' probabilities." if n_members > 1 else ""
    values = config.to_header() | config.values
    sections = [
        *(
            _format_refit_sections(description, refit)
            if refit
            else _format_scores_section(description)
        ),
        *map(escape_markdown, advice),
        "## Config",
        format_markdown_table([("Key", "Value"), *((k, str(v)) for k, v in values.items())]),
    ]
    return _format_card([config], description, sources, origin, ensemble, sections)


def format_weighted_ensemble_card(
    configs: Sequence[Config], description: ModelDescription, sources: Mapping[str, list[str]]
) -> str:
    """Format the card of a weighted ensemble, whose members have `configs`."""
    study, selection = description.get("study"), description.get("selection")
    origin = f"An ensemble from the study {study['name']}. " if study else ""
    ensemble = f" It is a weighted mean of {len(configs)} models' probabilities."
    values = [config.to_header() | config.values for config in configs]
    config_rows = [
        (key, *(str(member.get(key, "-")) for member in values))
        for key in dict.fromkeys(key for member in values for key in member)
    ]
    sections = [
        *_format_scores_section(description),
        *([_format_selection_note(selection, description["objective"])] if selection else []),
        "## Members",
        _format_member_table(description),
        "## Config",
        format_markdown_table(
            [("Key", *map(format_member_file_name, range(len(configs)))), *config_rows]
        ),
    ]
    return _format_card(configs, description, sources, origin, ensemble, sections)


def _format_card(
    configs: Sequence[Config],
    description: ModelDescription,
    sources: Mapping[str, list[str]],
    origin: str,
    ensemble_note: str,
    body_sections: Sequence[str],
) -> str:
    names = " + ".join(dict.fromkeys(config.model for config in configs))
    requirements = DataRequirements.merge([config.data_requirements for config in configs])
    inputs = requirements.format_inputs() or "the sequence alone"
    needs_embeddings = bool(requirements.embedding_width)
    needs_plugin = any(find_network(config.model) for config in configs)
    options = " --embeddings FILE" * needs_embeddings + " --plugin FILE.py" * needs_plugin
    sections = [
        f"# {escape_markdown(names)}, {description['states']} states",
        f"{escape_markdown(origin)}It predicts secondary structure from {inputs}.{ensemble_note}",
        *[f"**This model has collapsed: {COLLAPSE_DESCRIPTION}.**"]
        * description.get("collapsed", False),
        *["It is a refit: it trained on the validation chains too."] * ("refit" in description),
        f"```sh\npssp-opt predict THIS_DIRECTORY INPUT{options} --out predictions\n```",
        *[_PLUGIN_NOTE] * needs_plugin,
        "## Data",
        _format_data_section(description, sources),
        *[_format_profile_note(sources)] * requirements.profiles,
        *[_EMBEDDING_NOTE] * needs_embeddings,
        *body_sections,
        "## Versions",
        format_markdown_table(
            [
                ("Part", "Version"),
                ("Directory format", description["format_version"]),
                *description["versions"].items(),
                ("Trained on", description["device"]),
            ]
        ),
    ]
    return "\n\n".join(sections) + "\n"


def format_ensemble_gain(gain: EnsembleGain, objective: str) -> str:
    """Format the sentence that states an ensemble's cross-validated gain over the winner."""
    difference = format_with_interval(gain["difference"], gain["interval"])
    return (
        f"On validation families that did not select it, the ensemble's gain over the winner is "
        f"{difference} {objective.upper()} (95% interval; {gain['folds']} folds of "
        f"{gain['families']:,} families)."
    )


def _format_selection_note(selection: EnsembleSelection, objective: str) -> str:
    note = (
        f"The validation chains also selected the members, from {selection['candidates']} models. "
        + format_ensemble_gain(selection["gain"], objective)
    )
    if missing := ", ".join(selection["missing"]):
        note += f" These were not candidates, since their weights were missing: {missing}."
    return note


def _format_member_table(description: ModelDescription) -> str:
    members, objective = description["weighted_members"], get_measure(description["objective"])
    selection, total_weight = description.get("selection"), sum(m["weight"] for m in members)
    rows = [
        (
            format_member_file_name(index),
            member["model"],
            member["last_stage"],
            selection["trials"][index] if selection else None,
            member["seed"],
            f"{member['weight']}/{total_weight}",
            member["validation"][objective],
        )
        for index, member in enumerate(members)
    ]
    header = (
        "Config",
        "Model",
        "Last stage",
        "Trial",
        "Seed",
        "Weight",
        f"Validation {objective.upper()}",
    )
    return format_markdown_table([header, *rows])


def _format_data_section(description: ModelDescription, sources: Mapping[str, list[str]]) -> str:
    data = description["data"]
    files = "; ".join(
        f"{role}: {', '.join(Path(name).name for name in names)}" for role, names in sources.items()
    )
    config_name = format_member_file_name(0) if "weighted_members" in description else "config.toml"
    sequences = (
        "`training.fasta` holds the training and validation sequences, so that `evaluate` can "
        "find their homologues. Delete it before you share a model of unpublished data."
        if description["training_sequences"]
        else "This directory holds none of their sequences. `evaluate` counts their homologues "
        f"where the cache of the training, or the data files that `{config_name}` names, can be "
        "read."
    )
    return (
        f"{data['train_chains']:,} training chains ({data['train_residues']:,} residues) and "
        f"{data['valid_chains']:,} validation chains ({escape_markdown(files)}). "
        f"{data['left_out_chains']:,} were left out as relatives of held-out chains. "
        f"The data's digest is {data['digest']}.\n\n{sequences}"
    )


def _format_profile_note(sources: Mapping[str, list[str]]) -> str:
    """Describe the source of the training profiles, which is known only for the sample dataset."""
    is_sample = is_sample_only(map(Source.from_stored, sources["train"]))
    origin = "were converted from HHblits" if is_sample else "came with the training files"
    return (
        f"The training profiles {origin}. Profiles differ between programs and databases, so "
        "predict with the same kind."
    )


def _format_scores_section(description: ModelDescription) -> list[str]:
    tests = _build_test_rows(description)
    return [
        "## Scores",
        _format_score_table(
            [_build_validation_row(description, description["validation"]), *tests]
        ),
        _format_validation_note(description, description.get("confirmed"))
        + (f" {_format_test_note(description)}" if tests else " No test set was scored."),
    ]


def _format_refit_sections(description: ModelDescription, refit: Refit) -> list[str]:
    tests, search = _build_test_rows(description), refit["search_weights"]
    lengths = "; ".join(
        ", ".join(f"{escape_markdown(stage)} {count}" for stage, count in epochs.items())
        for epochs in refit["epochs"]
    )
    return [
        "## Scores of these weights",
        f"They trained on all {refit['chains']:,} training and validation chains, so they have no "
        f"validation score. Each stage stopped at its best epoch in the search ({lengths}). "
        "`config.toml` trains the search's weights, not these.",
        *(
            [_format_score_table(tests), _format_test_note(description)]
            if tests
            else ["No test set was scored."]
        ),
        "## Scores of the search's weights",
        "Those have the same hyperparameters, trained on the training chains alone, and are not in "
        "this directory.",
        _format_score_table([_build_validation_row(description, search["validation"])]),
        _format_validation_note(description, search.get("confirmed")),
    ]


def _format_test_note(description: ModelDescription) -> str:
    interval_note = escape_markdown(format_interval_note(description["test"]))
    return f"Brackets hold 95% intervals. {interval_note} {_RELATED_NOTE}"


def _format_score_table(rows: Sequence[Row]) -> str:
    return format_markdown_table([("Data", "Chains", "Related", *map(str.upper, MEASURES)), *rows])


def _build_validation_row(description: ModelDescription, scores: ValidationScores) -> Row:
    is_first_seed = description["members"] > 1 and "weighted_members" not in description
    label = "Validation" + ", first seed" * is_first_seed
    return (label, description["data"]["valid_chains"], None, *(scores[m] for m in MEASURES))


def _format_validation_note(description: ModelDescription, confirmed: ConfirmedScore | None) -> str:
    note = (
        "The validation chains chose the epochs and hyperparameters, so their score is optimistic."
    )
    if not confirmed:
        return note
    return (
        f"Over {len(confirmed['scores'])} fresh seeds, this config's "
        f"{'cross-validated' if confirmed['folds'] else 'validation'} "
        f"{description['objective'].upper()} is "
        f"{format_with_interval(confirmed['mean'], confirmed['interval'])}. {note}"
    )


def _build_test_rows(description: ModelDescription) -> list[Row]:
    rows = []
    for name, scores in description.get("test", {}).items():
        rows.append(_build_test_row(f"Test: {name}", scores.get("related", "not counted"), scores))
        if scores.get("related") and (unrelated := scores["unrelated"]):
            rows.append(_build_test_row(f"Test: {name}, unrelated", 0, unrelated))
    return rows


def _build_test_row(label: str, n_related: object, scores: FullScores) -> Row:
    cells = (format_with_interval(scores[m], scores["intervals"].get(m)) for m in MEASURES)
    return (label, scores["chains"], n_related, *cells)
