"""Opening a stored study by its name."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pssp_opt.database.connection import Database, NoStudiesError
from pssp_opt.database.moved_paths import resolve_moved_study_paths
from pssp_opt.database.studies import StoredStudy, list_study_names, open_search, open_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.utils.errors import UserError


@contextmanager
def connect_to_study(
    name: str, workspace: Workspace, *, allow_any_kind: bool = False
) -> Iterator[StoredStudy]:
    """Yield the study, with its database open and its paths resolved if the project has moved."""
    with Database(workspace.url) as database:
        study = (open_study if allow_any_kind else open_search)(database, name)
        yield resolve_moved_study_paths(study, workspace.directory)


def is_study_stored(name: str, workspace: Workspace) -> bool:
    with suppress(NoStudiesError), Database(workspace.url) as database:
        return name in list_study_names(database)
    return False


def reject_confirmation(study: StoredStudy) -> None:
    """Raise `UserError` for a confirmation, whose results belong to its study."""
    if study.definition.kind == "confirmation":
        raise UserError(f"{study.name!r} is a confirmation. Give the name of its study.")
