"""Simulated studies with a known ground truth, driven by the product's schedulers."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from pssp_opt.cache.records import StageRecord
from pssp_opt.config.documents import read_document
from pssp_opt.config.task import Params
from pssp_opt.confirmation.ranking import rank_finalists
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.study_file import check_study
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.budget import Budget, Limits
from pssp_opt.search.confirmation import Confirmation, list_study_split_runs, select_finalists
from pssp_opt.search.decisions import Continue, get_terminal_state
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Outcome, Trial
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS
from pssp_opt.search.schedulers.base import Resume, Scheduler, Start
from pssp_opt.utils.hashing import compute_digest, derive_seed

SPACES = ("quickstart", "oclstm-quick", "dlbls-ss", "conv-lstm")
"""Built-in studies, whose stages, search spaces and samplers are used unchanged."""
EFFECT, FAINT_EFFECT = 5, 2
"""The sizes of simulated effects, in standard deviations over seeds."""

Shape = Callable[[float], float]
SHAPES: dict[str, Shape] = {
    "none": lambda position: 0.0,
    "faint": lambda position: position,
    "slope": lambda position: position,
    "plateau": lambda position: min(position, 0.5),
    "peak": lambda position: -((position - 0.65) ** 2),
}
_FINE_GRID = [index / 100 for index in range(101)]


@dataclass(frozen=True)
class RungBias:
    """How the scores at ASHA's rungs, at 1/16 and 1/4 of the steps, differ from the final ones."""

    effect_multiplier: float
    """How many times larger the true effect is at the first rung. At 0 it is absent there."""
    slow_hyperparameter: str
    """One end of its range starts slowly and then catches up. It may be the true effect's too."""
    is_slow_at_top: bool
    lag: float
    """That end's deficit at the first rung, in standard deviations over seeds. It may be 0."""
    remaining_lag_fraction: float
    """The fraction of the lag that remains at the second rung."""

    @staticmethod
    def sample(definition: StudyDefinition, rng: random.Random) -> "RungBias":
        candidates = [n for n in definition.space if _has_rungs(definition, n.partition(".")[0])]
        return RungBias(
            effect_multiplier=0.0 if rng.random() < 0.2 else rng.uniform(1, 6),
            slow_hyperparameter=rng.choice(candidates),
            is_slow_at_top=rng.random() < 0.5,
            lag=0.0 if rng.random() < 0.25 else 10 ** rng.uniform(1, 1.7),
            remaining_lag_fraction=rng.uniform(0.1, 0.5),
        )


def _has_rungs(definition: StudyDefinition, stage: str) -> bool:
    """Return whether `stage` trains in epochs. A closed-form stage has no rungs."""
    return f"{stage}.epochs" in definition.fixed


@dataclass(frozen=True)
class GroundTruth:
    """One hyperparameter changes the score along a curve of `shape`; the others have no effect."""

    definition: StudyDefinition
    hyperparameter: str
    shape: str
    is_mirrored: bool
    seed_deviation: float
    variance_fractions: Mapping[str, float]
    """Each stage's fraction of the variance over seeds. A shared stage has the same noise."""
    rung_bias: RungBias

    @staticmethod
    def sample(definition: StudyDefinition, shape: str, seed: int) -> "GroundTruth":
        rng = random.Random(derive_seed(shape, seed, *definition.space))
        weights = {stage: rng.expovariate(1) for stage in definition.stages}
        return GroundTruth(
            replace(definition, task=replace(definition.task, seed=100 * seed)),
            rng.choice(list(definition.space)),
            shape,
            is_mirrored=rng.random() < 0.5,
            seed_deviation=10 ** rng.uniform(-1, 0.2),
            variance_fractions={stage: w / sum(weights.values()) for stage, w in weights.items()},
            rung_bias=RungBias.sample(definition, rng),
        )

    def get_effect(self, name: str) -> float:
        size = {"none": 0, "faint": FAINT_EFFECT}.get(self.shape, EFFECT)
        return size * self.seed_deviation * (name == self.hyperparameter)

    def compute_gain(self, params: Params) -> float:
        """Return the expected score minus that of the worst config."""
        dimension, position = (
            self.definition.space[self.hyperparameter],
            self._get_position(self.hyperparameter, params),
        )
        size = int(min(dimension.size, len(_FINE_GRID)))
        heights = [self._evaluate_shape(index / (size - 1)) for index in range(size)]
        fraction = (self._evaluate_shape(position) - min(heights)) / (
            max(heights) - min(heights) or 1
        )
        return self.get_effect(self.hyperparameter) * fraction

    def is_best_at_bound(self, name: str, *, is_upper: bool) -> bool:
        """Return whether that bound of the hyperparameter's range beats every other value."""
        if not self.get_effect(name):
            return False
        size = int(min(self.definition.space[name].size, len(_FINE_GRID)))
        *others, end = (
            self._evaluate_shape(i / (size - 1)) for i in range(size)[:: 1 if is_upper else -1]
        )
        return end > max(others)

    def _get_position(self, name: str, params: Params) -> float:
        dimension = self.definition.space[name]
        if dimension.choices:
            return dimension.choices.index(params[name]) / (dimension.size - 1)
        return dimension.encode_value(params[name])[0]

    def _sample_deficits(self, stage: str, params: Params, rng: random.Random) -> Iterator[float]:
        """Yield, for each rung, the final score minus the score there, with proportional noise."""
        bias, lag, regret = self.rung_bias, 0.0, 0.0
        if bias.slow_hyperparameter.startswith(f"{stage}."):
            position = self._get_position(bias.slow_hyperparameter, params)
            lag = (
                bias.lag
                * self.seed_deviation
                * (position if bias.is_slow_at_top else 1 - position) ** 2
            )
        if self.hyperparameter.startswith(f"{stage}."):
            regret = self.get_effect(self.hyperparameter) - self.compute_gain(params)
        for base_deficit, lag_fraction, power in (
            (10, 1, 1),
            (5, bias.remaining_lag_fraction, 0.5),
        ):
            deficit = lag * lag_fraction + regret * (bias.effect_multiplier**power - 1)
            yield (base_deficit * self.seed_deviation + deficit) * rng.gauss(1, 0.2)

    def _evaluate_shape(self, position: float) -> float:
        return SHAPES[self.shape](1 - position if self.is_mirrored else position)

    def simulate_stages(self, params: Params, seed: int) -> list[StageRecord]:
        """Return complete stages, whose scores differ only by seed noise and the true effect."""
        records, level = [], 70.0
        for index, name in enumerate(self.definition.stages):
            key = str((seed, self.shape, self.definition.get_prefix_key(params, index)))
            rng = random.Random(key)
            level += rng.gauss(0, self.seed_deviation * math.sqrt(self.variance_fractions[name]))
            level += self.compute_gain(params) if self.hyperparameter.startswith(f"{name}.") else 0
            epochs = self.definition.fixed.get(f"{name}.epochs", 1)
            curve = [
                level
                - abs(rng.gauss(1, 0.2)) * 10 * self.seed_deviation * (1 - epoch / epochs) ** 2
                for epoch in range(1, epochs + 1)
            ]
            seconds = 20 / 3**index
            records.append(StageRecord(name, key, epochs, curve, seconds=seconds, weights=key))
            if self.definition.pruner == "race" and _has_rungs(self.definition, name):
                rung_deficits = zip(
                    DEFAULT_RUNGS[-2:], self._sample_deficits(name, params, rng), strict=True
                )
                records[-1].early_scores = [
                    (at * epochs, level - less) for at, less in rung_deficits
                ]
        return records


def load_builtin_definition(name: str, pruner: str = "race") -> StudyDefinition:
    document = read_document(name)
    return check_study(replace(document, search=document.search | {"pruner": pruner})).definition


def simulate_search(truth: GroundTruth, trial_count: int) -> StudyView:
    scheduler, history = make_scheduler(truth.definition, Budget(trial_count)), []
    while isinstance(action := scheduler.select_action(history), Start | Resume):
        params, by = (
            action.proposal if isinstance(action, Resume) else scheduler.propose_config(history)
        )
        trial = Trial(len(history), params, Outcome.RUNNING, proposed_by=by)
        history.append(_simulate_trial(truth, scheduler, history, trial))
    metadata = make_fake_metadata(trial_count)
    return StudyView("simulated", truth.definition, metadata, history, scheduler.budget, {}, None)


def make_fake_metadata(trial_count: int) -> StudyMetadata:
    counts = {
        "train_chains": 30,
        "train_residues": 3000,
        "valid_chains": 10,
        "valid_residues": 1000,
    }
    return StudyMetadata(
        data={"digest": compute_digest(), "left_out_chains": 0, **counts},
        limits=Limits(trial_count, workers=1, trial_timeout=None, hang_timeout=1800, grace=60),
        sources={"train": ["sample"]},
    )


def _simulate_trial(
    truth: GroundTruth, scheduler: Scheduler, history: History, trial: Trial
) -> Trial:
    complete_stages = truth.simulate_stages(trial.params, truth.definition.task.seed)
    cached = {stage.key for earlier in history for stage in earlier.stages if stage.weights}
    for index, stage in enumerate(complete_stages):
        for record in _iter_reports(stage):
            record.cached = stage.key in cached
            trial = replace(trial, stages=[*trial.stages[:index], record])
            if not isinstance(decision := scheduler.on_report(history, trial), Continue):
                outcome, cause, reason = get_terminal_state(decision)
                return replace(trial, outcome=outcome, cause=cause, reason=reason)
    return replace(trial, outcome=Outcome.COMPLETE)


def _iter_reports(stage: StageRecord) -> Iterator[StageRecord]:
    """Yield the stage's record at each rung and at the end of each epoch."""
    for progress in sorted({*range(1, stage.epochs + 1), *(at for at, _ in stage.early_scores)}):
        yield replace(
            stage,
            curve=stage.curve[: int(progress)],
            progress=progress,
            weights=stage.weights if progress == stage.epochs else None,
            early_scores=[
                evaluation for evaluation in stage.early_scores if evaluation[0] <= progress
            ],
        )


def propose_next_run(confirmation: Confirmation, runs: History) -> Params | None:
    """Return the parameters of the confirmation's next run, or None if it is finished."""
    scheduler = make_scheduler(confirmation, Budget(confirmation.max_job_count))
    return (
        scheduler.propose_config(runs).params if scheduler.select_action(runs) == Start() else None
    )


def simulate_confirmation(truth: GroundTruth, view: StudyView) -> StudyView:
    """Return `view` as after `confirm --top 3 --seeds 3`, with no test set."""
    finalists = select_finalists(view.definition, view.history, 3)
    confirmation = Confirmation.from_study(view.definition, finalists, 3, [])
    runs: list[Trial] = []
    while job := propose_next_run(confirmation, runs):
        stages = truth.simulate_stages(view.history[job["trial"]].params, job["seed"])
        runs.append(Trial(len(runs), job, Outcome.COMPLETE, stages))
    return replace(view, confirmation_result=build_confirmation_result(confirmation, runs))


def build_confirmation_result(
    confirmation: Confirmation, runs: History
) -> StoredConfirmationResult:
    ranking = rank_finalists(confirmation, runs)
    members = [
        {"params": run.params, "stages": list(run.stages)}
        for run in list_study_split_runs(runs, ranking["winner"]["trial"])
    ]
    return {
        "study": "simulated",
        "confirmation": "simulated.confirm-1",
        **ranking,
        "test": {},
        "mistakes": None,
        "members": members,
        "scored_on": {"host": "", "device": "", "cache": ""},
    }
