"""The model that a trial trained."""

from typing import TYPE_CHECKING

from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import Trial

if TYPE_CHECKING:
    from pssp_opt.inference.model_directory import EnsembleMember


def build_member(definition: StudyDefinition, trial: Trial) -> "EnsembleMember":
    """Return the config and stages of a complete `trial`. The first call loads PyTorch."""
    from pssp_opt.inference.model_directory import EnsembleMember

    return EnsembleMember(definition.build_job(trial.params).build_config(), trial.stages)
