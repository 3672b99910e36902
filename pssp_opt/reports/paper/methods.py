"""Build the methods paragraph. A sentence is omitted if the study did not store its data."""

from pssp_opt.reports.paper.citations import Methods
from pssp_opt.reports.paper.data_and_model import describe_data, describe_model
from pssp_opt.reports.paper.environment import describe_environment
from pssp_opt.reports.paper.scoring import describe_metrics, describe_scoring
from pssp_opt.reports.paper.search import describe_search
from pssp_opt.reports.paper.sweeps import describe_sweep_methods
from pssp_opt.reports.study_view import StudyView
from pssp_opt.utils.errors import UserError

_SEARCH_SECTIONS = (describe_search, describe_scoring, describe_sweep_methods)
_SWEEP_SECTIONS = (describe_sweep_methods, lambda view: [describe_metrics(view)])


def build_methods(view: StudyView) -> Methods:
    if not view.has_result:
        raise UserError(f"study {view.name!r} has no complete trial yet. See `pssp-opt status`.")
    middle = _SEARCH_SECTIONS if view.definition.is_search else _SWEEP_SECTIONS
    sections = (describe_data, describe_model, *middle, describe_environment)
    return Methods.from_sentences(sentence for describe in sections for sentence in describe(view))
