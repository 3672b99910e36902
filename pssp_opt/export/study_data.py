"""A study's training and validation chains, for the exports that read them again."""

from pssp_opt.config.model_config import Config
from pssp_opt.data.splits import DataSources, TrainingData
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.workspace import Workspace
from pssp_opt.utils.errors import UserError
from pssp_opt.workers.resumption import load_search_data


def load_study_data(
    study: StoredStudy, config: Config, workspace: Workspace, purpose: str
) -> TrainingData:
    """Read the study's data files. If they have moved, the error says that `purpose` needs them."""
    sources = DataSources.from_table(study.metadata.sources)
    try:
        return load_search_data(study, sources, (), config.data_requirements, workspace)
    except UserError as error:
        raise UserError(
            f"{error} {purpose} needs that data. Give those options to `pssp-opt confirm`, which "
            "records the new paths."
        ) from None
