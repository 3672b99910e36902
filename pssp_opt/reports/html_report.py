"""Render one or more studies as a self-contained HTML page."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.shared_data import open_shared_data
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.metrics.error_analysis import ErrorAnalysis, analyze_errors
from pssp_opt.reports import confirmation_text, sweep_text
from pssp_opt.reports.advice.commands import format_paper_command
from pssp_opt.reports.advice.next_steps import Advice, build_advice
from pssp_opt.reports.figures import error_analysis, scores
from pssp_opt.reports.overview import (
    Headline,
    Plot,
    describe_result,
    generate_plots,
    get_test_headline,
    get_validation_headline,
)
from pssp_opt.reports.paper.citations import Methods
from pssp_opt.reports.paper.methods import build_methods
from pssp_opt.reports.pareto_front import build_pareto_front_rows
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.sweep_plots import SWEEP_PLOT_NAME, generate_sweep_plots
from pssp_opt.reports.variants import build_variant_rows, summarize_variants
from pssp_opt.search.confirmation import get_budget_unit
from pssp_opt.search.history import count_finished_configs, count_outcomes
from pssp_opt.search.sweep import Sweep
from pssp_opt.training.devices.runtime import select_device
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import get_resource_directory, sanitize_file_name
from pssp_opt.utils.tables import Rows, format_cell
from pssp_opt.utils.units import format_duration

# Limits validation inference to a few seconds on one core, so that it can run on a login node.
_MAX_PARAMETERS_TIMES_RESIDUES = 2e11

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _StudySection:
    """The template context of one study."""

    name: str
    summary: str
    headline: Headline
    sentences: list[str]
    params_label: str
    params: Mapping[str, object]
    effects: Rows
    sweep_plots: list[Plot]
    advice: list[Advice]
    tests: Rows
    tests_note: str
    finalists: Rows
    front: Rows
    variants: Rows
    plots: list[Plot]
    methods: Methods | None
    paper_command: str


@dataclass(frozen=True)
class _ComparisonSection:
    """The template context of the comparison of several studies."""

    rows: Rows
    is_comparable: bool
    """Whether the studies have the same data, objective and folds."""
    plots: list[Plot]


def render_report(views: Sequence[StudyView], cache: Cache, *, with_sequences: bool = False) -> str:
    loader = jinja2.FileSystemLoader(get_resource_directory("dashboards"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "format_cell": format_cell,
        "sanitize_file_name": sanitize_file_name,
        "to_plotly_json": lambda figure: json.loads(figure.to_json()),
    }
    return environment.get_template("report.html").render(
        studies=[
            _build_study_section(view, cache, with_sequences=with_sequences) for view in views
        ],
        comparison=_build_comparison_section(views) if views[1:] else None,
        effect_note=sweep_text.EFFECT_NOTE,
        plotly=get_plotlyjs(),
        version=version("pssp-opt"),
    )


def _build_study_section(view: StudyView, cache: Cache, *, with_sequences: bool) -> _StudySection:
    result, winner, data = view.confirmation_result, view.winner, view.metadata.data
    counts = ", ".join(
        f"{count} {outcome}" for outcome, count in count_outcomes(view.history).items()
    )
    devices = ", ".join(dict.fromkeys(trial.machine.device for trial in view.history))
    params_label = "Chosen config" if result and result.get("within") else "Best config"
    params, total = winner.params if winner else {}, view.budget.trials
    if isinstance(view.definition, Sweep):
        params_label, params = "Varied config", view.definition.center
        total = len(view.definition.list_required_runs(view.history))
    unit = get_budget_unit(view.definition.sampler)
    plots = build_report_plots(view, cache, with_sequences=with_sequences)
    return _StudySection(
        name=view.name,
        summary=f"{view.definition.task.model}, {view.definition.task.states} states. "
        f"{count_finished_configs(view.history)} of {total} {unit}"
        + (f" ({counts}) on {devices}. " if counts else ". ")
        + f"{data['train_chains']:,} training and {data['valid_chains']:,} validation chains."
        + "".join(
            f" GPU {usage.gpu} of {usage.host} had {usage.utilisation:.0f}% utilisation over "
            f"{format_duration(usage.seconds)}."
            for usage in view.gpu_usage
        ),
        headline=get_test_headline(view) or get_validation_headline(view),
        sentences=describe_result(view),
        params_label=params_label,
        params={k: f"{v:.4g}" if isinstance(v, float) else v for k, v in params.items()},
        effects=sweep_text.build_effect_rows(view.sweeps),
        sweep_plots=[plot for plot in plots if plot.name.startswith(SWEEP_PLOT_NAME)],
        advice=build_advice(view),
        tests=confirmation_text.build_test_rows(result) if result else [],
        tests_note=confirmation_text.format_test_note(result) if result else "",
        finalists=confirmation_text.build_finalist_rows(result) if result else [],
        front=build_pareto_front_rows(view.definition, view.history),
        variants=build_variant_rows(
            summarize_variants(view.definition, view.history), view.objective
        ),
        plots=[plot for plot in plots if not plot.name.startswith(SWEEP_PLOT_NAME)],
        methods=build_methods(view) if view.has_result else None,
        paper_command=format_paper_command(view),
    )


def build_report_plots(view: StudyView, cache: Cache, *, with_sequences: bool) -> list[Plot]:
    """Return a study's plots in page order.

    The plot `chains` holds the ids, sequences and labels of three chains, and is included only if
    `with_sequences`. No other plot holds per-chain data.
    """
    all_plots = [
        *generate_sweep_plots(view.sweeps),
        *generate_plots(view),
        *_build_error_analysis_plots(view, cache),
    ]
    return [plot for plot in all_plots if with_sequences or plot.name != "chains"]


def _build_error_analysis_plots(view: StudyView, cache: Cache) -> list[Plot]:
    try:
        analysis = (
            view.confirmation_result["mistakes"]
            if view.confirmation_result
            else _compute_validation_error_analysis(view, cache)
        )
    except (CorruptFileError, OSError, UserError) as error:
        cause = str(error) if isinstance(error, UserError) else f"{cache.root} lacks its files."
        _log.warning(f"{view.name}: no confusion matrix, as the best trial cannot be run: {cause}")
        caption = "The best trial cannot be run from this cache. Run confirm."
        return [Plot("confusion", "Confusion matrix", caption, None)]
    if analysis is None:
        return []
    confusion = Plot(
        "confusion",
        "Confusion matrix",
        f"On {analysis['data']}, as percentages of each observed state.",
        error_analysis.plot_confusion_matrix(analysis),
    )
    # A confirmation renamed in optuna-dashboard has no examples until `confirm` runs again.
    if not analysis["examples"]:
        return [confusion]
    chains = Plot(
        "chains",
        "Example chains",
        f"At the 90th, 50th and 10th percentiles of {analysis['data']}. Blank is unlabelled.",
        error_analysis.plot_example_chains(analysis),
    )
    return [confusion, chains]


def _compute_validation_error_analysis(view: StudyView, cache: Cache) -> ErrorAnalysis | None:
    """Analyse the best trial's errors on validation chains. Only `confirm` reads test sets."""
    if view.winner is None:
        return None
    job = view.definition.build_job(view.winner.params)
    chains = open_shared_data(cache, job.data_digest).valid
    model = EnsembleMember(job.build_config(), view.winner.stages).load_model(
        cache, select_device()
    )
    max_residues = _MAX_PARAMETERS_TIMES_RESIDUES / max(1, view.winner.parameters)
    predictions = model.predict_labelled(chains.select(np.asarray(chains.starts < max_residues)))
    if not predictions.chains.n_labelled:
        return None
    return analyze_errors(predictions, f"{len(predictions.chains):,} validation chains")


def _build_comparison_section(views: Sequence[StudyView]) -> _ComparisonSection:
    header = (
        "Study",
        "Model",
        "Configs",
        "Score",
        "Confirmed",
        "Parameters",
        "ms / 1,000 residues",
    )
    rows = [
        (
            view.name,
            view.definition.task.model,
            count_finished_configs(view.history),
            view.winner and f"{view.objective} {get_validation_headline(view).score}",
            "yes" if view.confirmation_result else "no",
            view.winner and f"{view.winner.parameters:,}",
            view.winner and view.winner.predict_ms,
        )
        for view in views
    ]
    evaluation_setups = {
        (
            view.definition.data_digest,
            view.objective,
            (view.confirmation_result and view.confirmation_result["folds"]) or 0,
        )
        for view in views
    }
    plots = (
        Plot(
            "progress",
            "Best score against time",
            "Each score is from one seed.",
            scores.plot_optimization_history(*views),
        ),
        Plot(
            "costs",
            "Accuracy against cost",
            "Timed on each trial's own device, unless it shared a GPU with others.",
            scores.plot_costs(*views),
        ),
    )
    return _ComparisonSection(
        rows=[header, *rows],
        is_comparable=len(evaluation_setups) == 1,
        plots=[plot for plot in plots if plot.figure is not None],
    )
