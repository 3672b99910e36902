"""The methods paragraph's sentences on the data, the homology rule, the model and its training."""

from collections import defaultdict
from collections.abc import Iterator

from pssp_opt.config.task import Params, Task
from pssp_opt.data.frames import is_frame_copy
from pssp_opt.data.homology.phmmer import E_VALUE
from pssp_opt.data.sources import SAMPLE_PATH, Source
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.models.registry import get_model
from pssp_opt.models.stages import EMBEDDING, INPUTS, PRECOMPUTED
from pssp_opt.reports.paper.citations import cite
from pssp_opt.reports.paper.formatting import format_count, format_list, sanitize_name
from pssp_opt.reports.study_view import StudyView
from pssp_opt.utils.errors import UserError

PHMMER = f"phmmer{cite('eddy2011accelerated', 'larralde2023pyhmmer')}"
HIT = f"hit at E ≤ {E_VALUE:g}"

_MODELS = {
    "dlbls_ss": f"pssp-opt's implementation of DLBLS_SS{cite('yuan2022dlbls')}",
    "oclstm": f"pssp-opt's implementation of OCLSTM{cite('zhao2021oclstm')}",
    "sebtcn": f"pssp-opt's implementation of SEBTCN{cite('yuan2022dlbls')}",
    "dcrnn": f"pssp-opt's adaptation of DCRNN{cite('li2016protein')}",
    "cnn_bigru": f"pssp-opt's adaptation of CNN_BIGRU{cite('drori2018high')}",
    "deepaclstm": f"pssp-opt's adaptation of DeepACLSTM{cite('guo2019deepaclstm')}",
    "mufold_ss": f"pssp-opt's adaptation of MUFOLD-SS{cite('fang2018mufold')}",
    "shufflenet_ss": f"pssp-opt's adaptation of ShuffleNet_SS{cite('yang2022protein')}",
    "conv_lstm": "pssp-opt's conv_lstm, whose residual blocks are a convolution and a BiLSTM each",
}
_OPTIMIZERS = {
    "adam": f"Adam{cite('kingma2015adam')}",
    "sgd": "stochastic gradient descent",
    "muon": f"Muon and Adam{cite('jordan2024muon', 'kingma2015adam')}",
}


def describe_data(view: StudyView) -> Iterator[str]:
    metadata, data = view.metadata, view.metadata.data
    sources = [*_get_sources(metadata, "train"), *_get_sources(metadata, "valid")]
    # A DataFrame has no name, and a partial list would attribute its chains to the other sources.
    is_named = not any(is_frame_copy(source.path) for source in sources)
    provenance = (
        f", from {format_list(dict.fromkeys(map(_format_source, sources)))}" if is_named else ""
    )
    yield (
        f"We used {format_count(data['train_chains'], 'protein chain')} "
        f"({data['train_residues']:,} residues) for training and {data['valid_chains']:,} "
        f"({data['valid_residues']:,} residues) for validation{provenance}."
    )
    all_sources = [*sources, *_get_sources(metadata, "test")]
    is_sample = [source.path == SAMPLE_PATH for source in all_sources]
    if any(is_sample):
        yield (
            "The sample holds Protein Data Bank chains from the structure database of "
            f"ProMod3{cite('studer2021promod3')}, one from each family that "
            f"MMseqs2{cite('steinegger2017mmseqs2')} finds at E ≤ 0.001."
        )
    if not all(is_sample):
        yield from _describe_homology(metadata, has_sample=any(is_sample))
    dssp = f"DSSP{cite('kabsch1983dictionary')}"
    if view.definition.task.states == 8:
        yield f"Each residue was classified into the eight states of {dssp}."
    else:
        yield (
            "Each residue was classified as helix, strand or coil. Any labels in the eight states "
            f"of {dssp} were reduced to these: H, G and I to helix, and E and B to strand."
        )


def _get_sources(metadata: StudyMetadata, role: str) -> list[Source]:
    return [Source.from_stored(text) for text in metadata.sources.get(role, [])]


def _format_source(source: Source) -> str:
    is_sample = source.path == SAMPLE_PATH
    return "the sample dataset of pssp-opt" if is_sample else sanitize_name(source.path.name)


def _describe_homology(metadata: StudyMetadata, *, has_sample: bool) -> Iterator[str]:
    """Yield the homology rule with and without a family column, whose presence is not stored."""
    if metadata.trusts_families:
        yield (
            "Chains counted as related if they were identical or, within a file that named each "
            f"chain's family, shared one; elsewhere a {PHMMER} {HIT} related them."
        )
    else:
        yield (
            f"Chains counted as related if they were identical, had a {PHMMER} {HIT}, or lay "
            "in one dataset that gave them the same family"
            + "; within the sample, its families replaced phmmer" * has_sample
            + "."
        )
    yield (
        "Relatives of the validation chains were kept out of training, and relatives of any test "
        "chains known before the search were kept out of both, which removed "
        f"{format_count(metadata.data['left_out_chains'], 'chain')}."
    )


def describe_model(view: StudyView) -> Iterator[str]:
    task, stages = view.winner_view.definition.task, view.winner_view.definition.stages
    if variants := view.definition.variants:
        yield f"We compared {format_list(dict.fromkeys(_format_model(v.task) for v in variants))}."
        choices = (variant for variant in variants if "inputs" in variant.choices)
        phrases = (_describe_inputs(v.task, len(v.stage_versions)) for v in choices)
        if inputs := list(dict.fromkeys(map(format_list, filter(None, phrases)))):
            yield f"The inputs compared were {'; or '.join(inputs)}."
    yield f"The {'selected ' * bool(variants)}predictor was {_format_model(task)}."
    if inputs := _describe_inputs(task, len(stages)):
        yield f"It read {format_list(inputs)}."
    if stages[1:]:
        yield f"Its stages {format_list(stages)} were trained in turn, each frozen before the next."
    if task.model in _MODELS and (rest := get_model(task.model).stages[len(stages) :]):
        yield f"It ended at {stages[-1]}, without {format_list(stage.name for stage in rest)}."


def _format_model(task: Task) -> str:
    return _MODELS.get(task.model) or f"the model {sanitize_name(task.model)}"


def _describe_inputs(task: Task, stage_count: int) -> list[str]:
    """Return a phrase for each model input, or [] if the model's plug-in is not installed."""
    try:
        inputs = {
            name for stage in get_model(task.model).stages[:stage_count] for name in stage.reads
        }
    except UserError:
        return []
    inputs |= set(task.inputs) if INPUTS in inputs else set()
    phrases = {"pssm": "a position-specific scoring matrix", "one_hot": "the one-hot sequence"}
    if model := task.language_model:
        phrases[EMBEDDING] = (
            f"embeddings from the frozen ESM-2{cite('lin2023evolutionary')} model "
            + sanitize_name(model.name)
            + ", run with 8-bit integers" * (model.bits == 8)
        )
    if width := task.embedding_width:
        phrases[PRECOMPUTED] = f"precomputed per-residue embeddings of {width:,} dimensions"
    return [phrase for name, phrase in phrases.items() if name in inputs]


def describe_training(view: StudyView) -> Iterator[str]:
    """Yield sentences on the winner's training, grouping stages with the same schedule."""
    assert view.winner
    values, stages_by_schedule = view.definition.fixed | view.winner.params, defaultdict(list)
    for stage in view.definition.stages:
        params = {k.partition(".")[2]: v for k, v in values.items() if k.startswith(f"{stage}.")}
        if params.get("optimizer") in _OPTIMIZERS and "epochs" in params:
            stages_by_schedule[_format_training_schedule(params)].append(stage)
    clauses = [
        f"{format_list(stages)} {'were' if stages[1:] else 'was'} trained {schedule}"
        for schedule, stages in stages_by_schedule.items()
    ]
    if clauses:
        yield f"In the selected configuration, {'; '.join(clauses)}."
        records = (record for stages in view.winner_runs for record in stages)
        if diverged := dict.fromkeys(record.name for record in records if record.diverged):
            yield f"In at least one run, {format_list(diverged)} diverged and so stopped sooner."
        yield "The weights of the epoch with the best validation score were kept."
    names = (stage for stage in view.definition.stages if values.get(f"{stage}.average_weights"))
    if averaged := list(names):
        yield (
            f"For {format_list(averaged)}, these were a polynomial-decay average over the training "
            f"steps{cite('shamir2013stochastic')}."
        )


def _format_training_schedule(hyperparameters: Params) -> str:
    optimizer = _OPTIMIZERS[hyperparameters["optimizer"]]
    epochs = format_count(hyperparameters["epochs"], "epoch")
    if isinstance(patience := hyperparameters.get("patience"), int):
        ending = (
            "with a final learning rate decay"
            if hyperparameters.get("schedule") == "cosine"
            else "early"
        )
        return (
            f"with {optimizer} for at most {epochs}, ending {ending} after "
            f"{format_count(patience, 'epoch')} with no gain in validation"
        )
    return f"with {optimizer} for {epochs}"
