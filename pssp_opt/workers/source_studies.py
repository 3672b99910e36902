"""Reading the earlier studies that `from_study` and `warm_start` name."""

from dataclasses import replace

from pssp_opt.config.documents import Document
from pssp_opt.config.task import Params, Task
from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.database.studies import StoredStudy, open_search, read_latest_confirmation_result
from pssp_opt.database.study_metadata import InheritedHyperparameters
from pssp_opt.search.comparison import to_variant_trial
from pssp_opt.search.definition import StudyDefinition, WarmStart
from pssp_opt.search.history import History, rank_complete_trials
from pssp_opt.search.warm_start import build_warm_start
from pssp_opt.utils.errors import UserError, prefix_errors


def load_inherited_params(
    document: Document, database: Database | None, definition: StudyDefinition
) -> InheritedHyperparameters | None:
    """Return the best hyperparameters of the study that `from_study` names, if any.

    Those of each model of `definition` come from that model's best trial.
    """
    if "from_study" not in document.header:
        return None
    with prefix_errors("from_study"):
        other, ranked = _load_study(str(document.header["from_study"]), database, definition)
    numbers = {
        trial.number
        for task in definition.tasks
        for trial in _select_trials(other.definition, ranked, task)[:1]
    }
    best = [trial for trial in ranked if trial.number in numbers]
    params: Params = {}
    for trial in reversed(best):
        params |= other.definition.build_job(trial.params).values
    return InheritedHyperparameters(other.name, best[0].number, params)


def add_warm_start(
    document: Document,
    database: Database | None,
    definition: StudyDefinition,
    stored: StudyDefinition | None,
) -> StudyDefinition:
    """Return `definition` with the warm start of the `stored` study, or else that of `document`."""
    if stored:
        definition = definition.map_variants(
            lambda variant, choices: _set_warm_start(
                variant, stored.select_variant(choices).warm_start
            )
        )
        return _set_warm_start(definition, stored.warm_start)
    if "warm_start" not in document.search:
        return definition
    with prefix_errors("warm_start"):
        other, ranked = _load_study(str(document.search["warm_start"]), database, definition)

    def transfer_trials(variant: StudyDefinition, _: Params) -> StudyDefinition:
        trials = _select_trials(other.definition, ranked, variant.task)
        source = other.definition.select_variant(trials[0].params if trials else {})
        history = list(map(to_variant_trial, trials))
        return _set_warm_start(
            variant, build_warm_start(other.name, source, history, variant.space)
        )

    if not definition.variants:
        return transfer_trials(definition, {})
    return _set_warm_start(definition.map_variants(transfer_trials), WarmStart(other.name, [], []))


def _set_warm_start(definition: StudyDefinition, warm_start: WarmStart | None) -> StudyDefinition:
    prior = definition.prior
    if prior and warm_start and warm_start.best:
        prior = definition.space.complete_params(warm_start.best[0], prior)
    return replace(definition, warm_start=warm_start, prior=prior)


def _select_trials(source: StudyDefinition, ranked: History, task: Task) -> History:
    """Return the `ranked` trials of one variant with the model of `task`.

    That is the variant with the same inputs if it has a trial, and otherwise the best one.
    """
    pairs = [(trial, source.select_variant(trial.params).task) for trial in ranked]
    inputs = [other.inputs for _, other in pairs if other.model == task.model]
    selected = task.inputs if task.inputs in inputs else next(iter(inputs), None)
    return [t for t, other in pairs if (other.model, other.inputs) == (task.model, selected)]


def _load_study(
    name: str, database: Database | None, definition: StudyDefinition
) -> tuple[StoredStudy, History]:
    """Return study `name` and its complete trials of the models of `definition`.

    The confirmed winner comes first, and the rest are ordered by score.
    """
    if database is None:
        raise UserError(f"there is no study {name!r} yet. Run it first.")
    other, models = open_search(database, name), {task.model for task in definition.tasks}
    if models.isdisjoint(task.model for task in other.definition.tasks):
        raise UserError(f"study {name!r} uses another model, {other.definition.task.model}.")
    best = [
        trial
        for trial in rank_complete_trials(retry_while_locked(other.read_snapshot).history)
        if other.definition.select_variant(trial.params).task.model in models
    ]
    if not best:
        raise UserError(f"study {name!r} has no complete trial yet. Run it first.")
    if confirmation := read_latest_confirmation_result(other):
        best.sort(key=lambda trial: trial.number != confirmation["winner"]["trial"])
    return other, best
